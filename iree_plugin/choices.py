"""Chooses the values of a dispatch's push constants for each case, so that its sizes agree and pass its tiles."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

from iree_plugin.push_constants import Usage

Choice = dict[int, int]  # This maps ordinals to values.

_SMALL = (5, 3, 7, 2)
_MEDIUM = (35, 11)
_LEAST_TILE = 64
_MOST_POINTS = 1 << 16  # When all sizes grow at once, they span about so many points at most.
_OFFSET_STEP = 1 << 16  # Offsets that nothing fixes are so many bytes apart.
_MOST_CALLERS = 8
_MOST_PARTNERS = 2  # A size that needs more others to grow with it is taken to need all.


def choices(usages: Mapping[int, Usage], tile: int, runs: Callable[[Choice], bool]) -> list[Choice]:
    """Returns the values of each case. `runs` says whether the original can take some values.

    A constant that is plain data gets no value, and stays an input.
    """
    callers = max((len(usage.rows) for usage in usages.values()), default=0)
    found: list[Choice] = []
    for number in range(min(callers, _MOST_CALLERS) or 1):
        caller = _Caller(usages, number)
        partners = caller.partners(runs)
        for wanted in _patterns(partners, tile):
            if (chosen := caller.choose(wanted, partners)) not in found:
                found.append(chosen)
    return found


def _patterns(partners: Mapping[int, frozenset[int]], tile: int) -> Iterator[Choice]:
    """Yields sizes that are small, then each past a tile in turn, then all grown, and then each of two whole tiles."""
    small = {ordinal: _SMALL[k % len(_SMALL)] for k, ordinal in enumerate(partners)}
    yield small
    large = max(tile, _LEAST_TILE) + 3
    groups = dict.fromkeys(partners.values())
    for group in groups:
        yield small | dict.fromkeys(group, large)
    axes = [group for group in groups if not any(group < other for other in groups)]
    if len(axes) > 1:  # A peeled loop's main part runs only if all of its sizes pass a vector's.
        fitting = (size for size in (large, *_MEDIUM) if size ** len(axes) <= _MOST_POINTS)
        if size := next(fitting, None):
            yield {ordinal: size + 2 * (k % 3) for k, ordinal in enumerate(partners)}
    if tile > 1:  # A workgroup that starts too early makes up for it, unless its tile is whole.
        for group in axes:
            yield small | dict.fromkeys(group, 2 * tile)


class _Caller:
    """A _Caller holds what one caller of a dispatch promises of each push constant."""

    def __init__(self, usages: Mapping[int, Usage], number: int) -> None:
        self._rows = {ordinal: usage.row(number) for ordinal, usage in usages.items()}
        offsets = [ordinal for ordinal, usage in usages.items() if usage.is_offset]
        self._fixed = {ordinal: self._rows[ordinal].nearest(_OFFSET_STEP * k) for k, ordinal in enumerate(offsets, 1)}
        self._fixed |= {ordinal: 0 for ordinal, usage in usages.items() if usage.is_high_half}
        for ordinal, usage in usages.items():
            if usage.rows and self._rows[ordinal].umin == self._rows[ordinal].umax:
                self._fixed.setdefault(ordinal, self._rows[ordinal].umin)
        self._free = [k for k, usage in usages.items() if k not in self._fixed and (usage.is_index or usage.rows)]

    def choose(self, wanted: Choice, partners: Mapping[int, frozenset[int]]) -> Choice:
        """Returns allowed values near those that are wanted, where no size is larger than its partners."""
        sizes = {ordinal: self._rows[ordinal].nearest(number) for ordinal, number in wanted.items()}
        for _ in partners:
            for ordinal, group in partners.items():
                for other in group:
                    sizes[other] = self._rows[other].nearest(max(sizes[other], sizes[ordinal]))
        return dict(sorted((self._fixed | sizes).items()))

    def partners(self, runs: Callable[[Choice], bool]) -> dict[int, frozenset[int]]:
        """Returns, for each size, those that must grow with it. No dump states that, so the original is tried."""
        unit = math.lcm(*(self._rows[ordinal].udiv for ordinal in self._free))

        def can_grow(group: Sequence[int]) -> bool:
            return runs(self.choose({k: unit * (3 if k in group else 2) for k in self._free}, {}))

        if len(self._free) < 2 or not can_grow(()):
            return {ordinal: frozenset([ordinal]) for ordinal in self._free}
        found = {}
        for ordinal in self._free:
            others = [other for other in self._free if other != ordinal]
            counts = range(min(_MOST_PARTNERS + 1, len(others)))
            groups = ((ordinal, *some) for count in counts for some in combinations(others, count))
            found[ordinal] = frozenset(next(filter(can_grow, groups), self._free))
        return found
