"""Turns a diff into one module to draw: the newer one, with clones of the removed ops where they stood."""

from explorer.diff.changes import Diff
from explorer.graph.leaves import is_single_op_island
from ir.core import Block, Op, Value
from ir.module import Module, clone_tree
from ir.text.terms import quote


class DiffOverlay:
    """A DiffOverlay shows both sides of a diff in one module. It edits `diff.after`, which nothing else may hold."""

    def __init__(self, diff: Diff) -> None:
        self.module: Module = diff.after
        self.marks: dict[Op, str] = {}  # It gives the kind of each change, in their order.
        self.details: dict[Op, tuple[str, ...]] = {}
        self.old_texts: dict[Op, str] = {}  # The removed ops and the changed ones have these.
        self._diff = diff
        self._counterparts = _matched_ops(diff)
        self.clones: dict[Op, Op] = {}  # It leads from each removed op to the one that is drawn for it.
        self._cloned_values: dict[Value, Value] = {}
        for change in diff.changes:
            old, new = change.before, change.after
            if new:
                self.marks[new] = change.kind
                self.details[new] = change.details
            if old and new:
                text = self._old_text(old)
                self.old_texts[new] = text.partition("\n")[0] if old.regions else text
            elif old:
                if old not in self.clones:
                    self._insert_clone(_island_around(old) or old)
                self.marks[self.clones[old]] = "removed"
        for removed, clone in self.clones.items():
            clone.set_operands(self._new_value_for(value) for value in removed.operands)

    def _insert_clone(self, removed: Op) -> None:
        """Clones a removed op into the newer module, where it has a place in the order but no text."""
        clone = clone_tree(removed, self.clones, self._cloned_values)
        block = self._block_for(removed)
        block.insert(clone, after=self._insertion_point(removed, block))
        if clone.previous or not clone.next:
            preceding = clone.previous or block.region.parent
            offset, order = preceding.end, preceding.postorder
        else:
            offset, order = clone.next.start, clone.next.preorder
        for old in removed.walk():
            member = self.clones[old]
            member.start = member.end = offset
            member.preorder = member.postorder = order
            member.location = f"loc({quote(self._diff.before.syntax.scope_path(old))})"
        self.old_texts[clone] = self._old_text(removed)

    def _block_for(self, removed: Op) -> Block:
        """Returns the counterpart of a removed op's block or, if that has none, the module's body."""
        old_parent = removed.parent
        new_parent = self._counterparts.get(old_parent) if old_parent else None
        new_blocks = new_parent.blocks() if new_parent else []
        if not (old_parent and removed.block and new_blocks):
            return self.module.op.body
        position = old_parent.blocks().index(removed.block)
        return new_blocks[min(position, len(new_blocks) - 1)]

    def _insertion_point(self, removed: Op, block: Block) -> Op | None:
        """Returns the op of a new block that stands for the nearest op before a removed one."""
        earlier = removed.previous
        while earlier:
            counterpart = self.clones.get(earlier) or self._counterparts.get(earlier)
            if counterpart and counterpart.block is block:
                return counterpart
            earlier = earlier.previous
        return None

    def _new_value_for(self, value: Value) -> Value:
        """Returns the clone or the counterpart of an old value, or else a value that nothing defines."""
        if value in self._cloned_values:
            return self._cloned_values[value]
        if value.producer in self._counterparts:
            position = value.producer.results.index(value)
            results = self._counterparts[value.producer].results
            if position < len(results):
                return results[position]
        argument = self._diff.matching.forward.get(value)
        return argument if isinstance(argument, Value) else Value(value.type, value.name)

    def _old_text(self, op: Op) -> str:
        """Returns an old op's source text, with its indentation."""
        if not op.is_written:
            return ""
        text = self._diff.before.source.text
        line_start = text.rfind("\n", 0, op.start) + 1
        start = line_start if text[line_start : op.start].isspace() else op.start
        return text[start : op.end]


def _matched_ops(diff: Diff) -> dict[Op, Op]:
    """Maps the old ops to their counterparts. The islands around two matched ops match, and so do the modules."""
    matched = {}
    for old, new in diff.matching.forward.items():
        if isinstance(old, Op) and isinstance(new, Op):
            matched[old] = new
            old_island, new_island = _island_around(old), _island_around(new)
            if old_island and new_island:
                matched[old_island] = new_island
    matched[diff.before.op] = diff.after.op
    return matched


def _island_around(op: Op) -> Op | None:
    """Returns the island that wraps an op and no other, if there is one."""
    parent = op.parent
    return parent if parent and is_single_op_island(parent) else None
