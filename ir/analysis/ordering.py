"""Putting ops after those that they depend on."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def topological_sort(items: Iterable[T], sources: Callable[[T], Iterable[T]]) -> list[T]:
    """Depth first: each item comes just after its sources, the first source first. On a cycle, one comes too early."""
    placed: dict[T, None] = {}
    entered: set[T] = set()
    for start in items:
        pending = [start]
        while pending:
            if pending[-1] in entered:
                placed.setdefault(pending.pop())
            else:
                entered.add(pending[-1])
                pending += [source for source in sources(pending[-1]) if source not in entered][::-1]
    return list(placed)
