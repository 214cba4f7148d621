"""Lists the added, removed and changed ops between two modules."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from explorer.diff.bodies import hidden_ops, wiring
from explorer.diff.matching import Matching, attribute_key
from explorer.diff.motion import Motion
from explorer.diff.opaque import opaque_text
from explorer.diff.swaps import swapped_operands
from explorer.formatting import shortened
from explorer.graph.leaves import is_leaf, single_body_op
from ir.core import Op, Value
from ir.module import Module, gc_paused


class OpChange(NamedTuple):
    """An OpChange is an op that was added, removed or changed. Each of its details says one way in which it changed."""

    before: Op | None
    after: Op | None
    details: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        if self.before is None:
            return "added"
        return "removed" if self.after is None else "changed"


class Diff:
    """A Diff holds the changes between two modules, in the order of the newer one."""

    def __init__(self, before: Module, after: Module) -> None:
        self.before, self.after = before, after
        with gc_paused():
            self.matching = Matching(before, after)
            self._motion = Motion(self.matching)
            self.changes = list(self._changes())

    def _changes(self) -> Iterator[OpChange]:
        """Yields the changes. A removed op comes after the counterpart of the op that it followed."""
        matching = self.matching
        removed_after: dict[Op | Value | None, list[Op]] = {}
        last_matched = None
        for op in matching.old.ops:
            if op in matching.forward:
                last_matched = matching.forward[op]
            else:
                removed_after.setdefault(last_matched, []).append(op)
        for removed in removed_after.get(None, ()):
            yield OpChange(removed, None)
        for op in matching.new.ops:
            old = matching.backward.get(op)
            if not isinstance(old, Op):
                yield OpChange(None, op)
            elif details := tuple(self._details(old, op)):
                yield OpChange(old, op, details)
            for removed in removed_after.get(op, ()):
                yield OpChange(removed, None)

    def _details(self, old: Op, new: Op) -> Iterator[str]:
        matching = self.matching
        is_alike = matching.old.hashes[old] == matching.new.hashes[new]
        own_details = [] if is_alike else list(_own_details(old, new))
        yield from own_details or self._opaque_details(old, new)
        old_operands, new_operands = matching.old.operands[old], matching.new.operands[new]
        if len(old_operands) != len(new_operands):
            yield f"{len(old_operands)} operands → {len(new_operands)}"
        else:
            swapped = swapped_operands(matching, old_operands, new_operands)
            for position, (old_value, new_value) in enumerate(zip(old_operands, new_operands, strict=True)):
                if position in swapped or self._is_rewired(old_value, new_value):
                    yield f"operand {position}: {old_value.name} → {new_value.name}"
        if len(old.controls) != len(new.controls):
            yield f"{len(old.controls)} control inputs → {len(new.controls)}"
        elif old.controls and self._waits_for_others(old, new):
            yield f"control inputs: {', '.join(old.controls)} → {', '.join(new.controls)}"
        yield from self._motion.details(old, new)

    def _opaque_details(self, old: Op, new: Op) -> Iterator[str]:
        """Compares ops of an unknown syntax by their text, since their keywords and numbers are in no attribute."""
        for one, other in zip([old, *hidden_ops(old)], [new, *hidden_ops(new)], strict=False):
            if one.is_opaque and other.is_opaque:
                was, now = opaque_text(one, self.before), opaque_text(other, self.after)
                if was.replace(" ", "") != now.replace(" ", ""):
                    yield f"{shortened(was, 80)} → {shortened(now, 80)}"
                    return

    def _waits_for_others(self, old: Op, new: Op) -> bool:
        """Says whether a node has lost a control input that is still in the graph, under whatever name."""
        kept = {self._new_labels.get((old.parent, label)) for label in old.controls} - {None}
        return not kept <= set(new.controls)

    @cached_property
    def _new_labels(self) -> dict[tuple[Op | None, str], str]:
        pairs = self.matching.forward.items()
        return {(old.parent, old.label): new.label for old, new in pairs if isinstance(old, Op) and isinstance(new, Op)}

    def _is_rewired(self, old: Value, new: Value) -> bool:
        """Says whether an operand is now another value, in a way that no added or removed op accounts for."""
        new_definition = new.producer or new
        counterpart = self.matching.forward.get(old.producer or old)
        is_old_matched, is_new_matched = counterpart is not None, new_definition in self.matching.backward
        if (old.producer and not is_old_matched) or (new.producer and not is_new_matched):
            return False
        if not is_old_matched and not is_new_matched:
            return False  # Nothing says that two unmatched block arguments differ.
        return counterpart is not new_definition or _result_number(old) != _result_number(new)


def _own_details(old: Op, new: Op) -> Iterator[str]:
    """Says how two ops differ in their attributes, their result types, and the single op of their bodies."""
    for name in {**old.attributes, **new.attributes}:
        before, after = old.attributes.get(name), new.attributes.get(name)
        if not (before and after and attribute_key(before) == attribute_key(after)):
            yield f"{name}: {before or 'absent'} → {after or 'absent'}"
    if [value.type for value in old.results] != [value.type for value in new.results]:
        yield f"{_types_text(old)} → {_types_text(new)}"
    if _body_text(old) != _body_text(new):
        yield f"{_body_text(old)} → {_body_text(new)}"
    elif hidden_ops(old) and hidden_ops(new):
        yield from _own_details(hidden_ops(old)[0], hidden_ops(new)[0])
        for one, other, was, now in zip(hidden_ops(old), hidden_ops(new), wiring(old), wiring(new), strict=True):
            if was != now:
                yield f"{one.name} {_operands_text(one)} → {_operands_text(other)}"


def _operands_text(op: Op) -> str:
    return ", ".join(value.name for value in op.operands)


def _types_text(op: Op) -> str:
    return shortened(", ".join(str(value.type) for value in op.results), 80)


def _body_text(op: Op) -> str:
    body_op = single_body_op(op) if is_leaf(op) else None
    return body_op.name if body_op else "a region"


def _result_number(value: Value) -> int:
    return value.producer.results.index(value) if value.producer else 0
