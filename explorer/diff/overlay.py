"""A diff as one module to draw: the newer one, with copies of the removed ops where they stood."""

from explorer.diff.changes import Diff
from explorer.graph.stubs import is_wrapped_op
from ir.core import Block, Op, Value
from ir.module import Module, clone_tree
from ir.text.terms import quote


class Overlay:
    """It changes `diff.after`, which must be its own."""

    def __init__(self, diff: Diff) -> None:
        self.module: Module = diff.after
        self.marks: dict[Op, str] = {}  # in the order of the changes
        self.details: dict[Op, tuple[str, ...]] = {}
        self.old_texts: dict[Op, str] = {}  # of the removed ops and the changed ones
        self._diff = diff
        self._twins = {
            old: new for old, new in diff.matching.forward.items() if isinstance(old, Op) and isinstance(new, Op)
        }
        self._twins |= {
            old.parent: new.parent
            for old, new in self._twins.items()
            if _is_wrapped(old) and old.parent and new.parent and _is_wrapped(new)
        }
        self._twins[diff.before.op] = diff.after.op
        self._ghosts: dict[Op, Op] = {}
        values: dict[Value, Value] = {}
        for change in diff.changes:
            if change.after:
                self.marks[change.after], self.details[change.after] = change.kind, change.details
            if change.before and change.after:
                self.old_texts[change.after] = (
                    self._text(change.before).partition("\n")[0] if change.before.regions else self._text(change.before)
                )
            elif change.before:
                self.marks[self._ghosts.get(change.before) or self._raise_ghost(change.before, values)] = "removed"
        for old, ghost in self._ghosts.items():
            ghost.set_operands(values.get(value) or self._twin_of(value) for value in old.operands)

    def _raise_ghost(self, op: Op, values: dict[Value, Value]) -> Op:
        whole = op.parent if op.parent and _is_wrapped(op) else op
        ghost = clone_tree(whole, self._ghosts, values)
        earlier = whole.previous
        block = self._block_for(whole)
        while earlier and not (
            (anchor := self._ghosts.get(earlier) or self._twins.get(earlier)) and anchor.block is block
        ):
            earlier = earlier.previous
        block.insert(ghost, after=anchor if earlier else None)
        if ghost.previous or not ghost.next:
            before = ghost.previous or block.region.parent
            offset, order = before.end, before.postorder
        else:
            offset, order = ghost.next.start, ghost.next.preorder
        for old in whole.walk():
            member = self._ghosts[old]
            member.start = member.end = offset
            member.preorder = member.postorder = order
            member.location = f"loc({quote(self._diff.before.syntax.scope_path(old))})"
        self.old_texts[ghost] = self._text(whole)
        return self._ghosts[op]

    def _block_for(self, op: Op) -> Block:
        """The twin of an op's block or, if that has none, the module's."""
        holder = op.parent
        twin = self._twins.get(holder) if holder else None
        blocks = [[block for region in h.regions for block in region.blocks] for h in (holder, twin) if h]
        position = blocks[0].index(op.block) if op.block else 0
        return blocks[1][min(position, len(blocks[1]) - 1)] if twin and blocks[1] else self.module.op.body

    def _twin_of(self, value: Value) -> Value:
        if value.producer and (twin := self._twins.get(value.producer)):
            if (position := value.producer.results.index(value)) < len(twin.results):
                return twin.results[position]
        found = self._diff.matching.forward.get(value)
        return found if isinstance(found, Value) else Value(value.type, value.name)

    def _text(self, op: Op) -> str:
        text = self._diff.before.source.text
        indent = text[text.rfind("\n", 0, op.start) + 1 : op.start]
        return (indent if indent.isspace() else "") + text[op.start : op.end] if op.is_written else ""


def _is_wrapped(op: Op) -> bool:
    return op.parent is not None and is_wrapped_op(op.parent)
