"""A few ops and their surroundings. Drawing only these makes a step cost the same in a module of any size."""

from collections.abc import Iterable
from itertools import islice

from explorer.graph.stubs import drawn_value, is_leaf
from ir.core import Op

LARGE = 2000  # ops; a larger module is stepped in close-up unless the user says otherwise
_RINGS, _MOST_OPS, _MOST_NEIGHBOURS, _MOST_INSIDE = 2, 40, 6, 200


def around(centre: Iterable[Op]) -> set[Op]:
    ring = list(islice(centre, _MOST_INSIDE))
    found = {member for op in ring for member in islice([op] if is_leaf(op) else op.walk(), _MOST_INSIDE)}
    for _ in range(_RINGS):
        beside = (other for op in ring for other in _neighbours(op) if other not in found and len(other.operands) < 64)
        ring = list(dict.fromkeys(beside))[: max(0, _MOST_OPS - len(found))]
        found.update(ring)
    return found


def _neighbours(op: Op) -> list[Op]:
    """The users of a crowded value, such as a merged constant, have little to do with one another."""
    producers = [producer for value in op.operands[:_MOST_NEIGHBOURS] if (producer := drawn_value(value).producer)]
    return producers + [user for value in op.results if len(value.users) <= _MOST_NEIGHBOURS for user in value.users]
