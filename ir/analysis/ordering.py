"""Sorts ops, or any other items, after those that they depend on."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def topological_sort(items: Iterable[T], predecessors: Callable[[T], Iterable[T]]) -> list[T]:
    """Places each item just after its predecessors, depth first. On a cycle, one comes too early.

    networkx refuses cycles, which TensorFlow's loops are, and does not keep the given order where it is free to.
    """
    placed: dict[T, None] = {}
    entered: set[T] = set()
    for start in items:
        pending = [start]
        while pending:
            if pending[-1] in entered:
                placed.setdefault(pending.pop())
            else:
                entered.add(pending[-1])
                unseen = [item for item in predecessors(pending[-1]) if item not in entered]
                pending += reversed(unseen)
    return list(placed)
