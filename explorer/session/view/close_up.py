"""Picks the neighbourhood of a few ops. Drawing only that makes a step cost the same in a module of any size."""

from collections.abc import Iterable
from itertools import islice

from explorer.graph.leaves import drawn_value, is_leaf
from ir.core import Op

LARGE = 2000  # A module of more ops is stepped in close-up, unless the user says otherwise.
_HOPS = 2  # Neighbours are followed over this many edges.
_MOST_OPS = 40  # No neighbour is added past this many ops.
_MOST_NEIGHBOURS = 6  # This many operands of an op, or users of a value, are followed.
_MOST_INSIDE = 200  # This many ops of the centre, and of each of their regions, are shown.
_MOST_OPERANDS = 63  # A neighbour with more operands, such as a training step's return, is left out.


def around(centre: Iterable[Op]) -> set[Op]:
    """Returns the ops of `centre`, those nested in them, and a bounded number of their neighbours."""
    frontier = list(islice(centre, _MOST_INSIDE))
    found = {member for op in frontier for member in islice([op] if is_leaf(op) else op.walk(), _MOST_INSIDE)}
    for _ in range(_HOPS):
        neighbours = dict.fromkeys(other for op in frontier for other in _neighbours(op))
        unseen = [op for op in neighbours if op not in found and len(op.operands) <= _MOST_OPERANDS]
        frontier = unseen[: max(0, _MOST_OPS - len(found))]
        found.update(frontier)
    return found


def _neighbours(op: Op) -> list[Op]:
    producers = [producer for value in op.operands[:_MOST_NEIGHBOURS] if (producer := drawn_value(value).producer)]
    # The many users of a value such as a merged constant have little to do with one another.
    return producers + [user for value in op.results if len(value.users) <= _MOST_NEIGHBOURS for user in value.users]
