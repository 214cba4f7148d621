"""Finds operands that have changed places, where the matches of their producers alone do not show it."""

from collections.abc import Callable

from explorer.diff.matching import HashedModule, Matching
from ir.core import Op, Value

_MOST_TRACED = 32  # An operand is traced back through at most so many added or removed ops.


def swapped_operands(matching: Matching, old: list[Value], new: list[Value]) -> set[int]:
    """Returns the positions of the operands whose data has gone to another position, or come from one."""
    if len(old) < 2:
        return set()
    if all(matching.forward.get(a.producer or a) is (b.producer or b) for a, b in zip(old, new, strict=True)):
        return _reordered_arguments(old, new)
    before = [_roots(value, matching.old, matching.forward.get) for value in old]
    after = [_roots(value, matching.new, lambda each: each if each in matching.backward else None) for value in new]
    unlike = [position for position in range(len(old)) if before[position] != after[position]]
    lost, gained = {before[position] for position in unlike}, {after[position] for position in unlike}
    moved = (lost & gained) - {frozenset()}
    return {position for position in unlike if before[position] in moved or after[position] in moved}


def _roots(
    value: Value, side: HashedModule, match_of: Callable[[Op | Value], Op | Value | None]
) -> frozenset[Op | Value]:
    """Returns the nearest matched definitions that a value comes from, as the newer module has them."""
    roots, pending = set(), [value.producer or value]
    for definition in pending:
        if counterpart := match_of(definition):
            roots.add(counterpart)
        elif isinstance(definition, Op) and len(pending) < _MOST_TRACED:
            pending += (each.producer or each for each in side.operands.get(definition, ()))
    return frozenset(roots)


def _reordered_arguments(old: list[Value], new: list[Value]) -> set[int]:
    """Finds arguments that are taken in another order, of a block that gained or lost some. Uses have matched those."""
    places = [
        (position, a.block, a.block.arguments.index(a), b.block.arguments.index(b))
        for position, (a, b) in enumerate(zip(old, new, strict=True))
        if a.block and b.block and len(a.block.arguments) != len(b.block.arguments)
    ]
    return {
        position
        for position, block, was, now in places
        if any(other is block and (was < other_was) != (now < other_now) for _, other, other_was, other_now in places)
    }
