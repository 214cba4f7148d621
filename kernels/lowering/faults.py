"""Compiles traps into a run, and reads from the run's results which of them went off.

A trap outside any region gives one word. Those in loops and branches share a few records, which the regions carry.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from ir.core import Op
from kernels.algebra import arrays
from kernels.algebra.arrays import broadcast_shapes, clamp, convert, where
from kernels.algebra.indexing import flat_offsets, overwrite
from kernels.lowering.scope import Iteration
from kernels.primitives.builders import Combiner, apply, broadcast_to, constant, put, reshape, take
from kernels.primitives.dtypes import BOOL, I64, Array
from kernels.primitives.graph import Graph
from kernels.primitives.regions import Cell, Region, open_regions
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import LoopGuard

NO_FAULT = 2**63 - 0x5EED  # No index is likely to be this, and it is above every packed word.
_HALF = 2**31  # A packed word has an iteration below this, and an index of 32 bits.
_FIRST_CAPACITY = 8  # The first record has room for so many sites, and each next one for four times as many.


class Digit(NamedTuple):
    """A Digit is the place of a rolled loop's counter in the number that orders the iterations of a nest."""

    loop: Op | None  # This is None if the order of its iterations means nothing.
    key: int  # This tells the loop from others, and orders it among them and the sites.
    radix: int
    is_exact: bool  # Otherwise its last value also stands for all later iterations.
    first_number: int


@dataclass
class Site:
    """A Site is one trap of a run. `loops` has those around it, the outermost first."""

    op: Op
    reason: str
    noun: str  # This names its detail, and is empty if it has none.
    is_assertion: bool
    loops: tuple[Iteration | Digit, ...]
    key: int
    region: Graph | None = None  # This is the innermost region around it.
    condition: int = 0  # This is the node in that region which decides it.


class Fault(NamedTuple):
    """A Fault is a trap that went off. Faults sort by `order` as the program meets them."""

    order: tuple[int, ...]
    site: Site
    detail: int | None
    iterations: tuple[Iteration, ...]

    def describe(self, remark: str = "") -> str:
        when = "".join(f", in iteration {number} of {loop.name}" for loop, number in reversed(self.iterations))
        detail = "" if self.detail is None else f" ({self.site.noun} {self.detail})"
        return f"{self.site.reason}{when}{remark}{detail}"


@dataclass(eq=False)
class Record:
    """A Record says how to read a tensor of faults: one word for a site outside regions, or two for each inside."""

    sites: list[Site] = field(default_factory=list)

    def faults(self, words: Array) -> Iterator[Fault]:
        if words.ndim == 0:
            (site,) = self.sites
            if words != NO_FAULT:
                yield _fault(site, int(words), 0)
            return
        for site, (packed, whole) in zip(self.sites, words.reshape(-1, 2).tolist(), strict=False):
            if packed != NO_FAULT:
                number, index = packed >> 32, (packed & (2**32 - 1)) - _HALF
                # Iterations may race, so the two words need not be of the same one.
                yield _fault(site, index, number) if -_HALF < index < _HALF - 1 else _fault(site, whole, number, False)


def _fault(site: Site, detail: int, number: int, names_iterations: bool = True) -> Fault:
    order, iterations = [site.key], []
    for loop in reversed(site.loops):
        if not isinstance(loop, Digit):
            iterations.append(loop)
            continue
        number, digit = divmod(number, loop.radix)
        order += [digit, loop.key]
        if loop.loop and names_iterations and (loop.is_exact or digit < loop.radix - 1):
            iterations.append((loop.loop, loop.first_number + digit))
    return Fault(tuple(order[::-1]), site, detail if site.noun else None, tuple(iterations[::-1]))


def first_detail(condition: Tensor, detail: Tensor | None) -> Tensor:
    """Returns the detail where the condition first holds, or `NO_FAULT`."""
    if detail is None:
        return where(_any_of(condition), constant(0, I64), NO_FAULT)
    shape, wide = broadcast_shapes(condition.shape, detail.shape), convert(detail, I64)
    if math.prod(shape) == 1:
        return reshape(_word(condition, wide), [])
    # Intel's compiler can turn a nest that keeps the first word it meets into an endless loop, so take a minimum.
    none = constant(math.prod(shape), I64)
    positions = where(condition, flat_offsets(shape), none)
    (first,) = arrays.reduce([positions], [none], range(len(shape)), _keep_least)
    return _word(first < none, take(broadcast_to(wide, shape), first))


def _word(is_fault: Tensor, detail: Tensor) -> Tensor:
    return where(is_fault, where(detail.equals(NO_FAULT), NO_FAULT + 1, detail), NO_FAULT)


def _any_of(condition: Tensor) -> Tensor:
    return reshape(condition, []) if condition.size == 1 else arrays.reduce_with("or", condition, range(condition.rank))


def _keep_first(old: Tensor, new: Tensor) -> Tensor:
    return where(old.equals(NO_FAULT), new, old)


def _keep_least(old: Tensor, new: Tensor) -> Tensor:
    return apply("minimum", old, new)


def _put_if(cell: Cell, condition: Tensor, offset: int, word: Tensor, combine: Combiner) -> None:
    offsets = reshape(where(condition, constant(offset, I64), -1), [1, 1])
    cell.write(put(cell.read(), offsets, reshape(word, [1, 1]), combine, is_unordered=True))


class FaultLog:
    """A FaultLog holds the records of the traps in a run's regions, and has a fault end the `while` loops around it."""

    def __init__(self) -> None:
        self._records: list[tuple[Record, Cell]] = []
        self._taken: dict[Record, Tensor] = {}  # Each record has its value when it was last handed out.
        self._keys: dict[Region, int] = {}
        self._numbers: dict[tuple[Region, ...], Tensor] = {}
        self._next_key = 0
        self._unplaced: list[tuple[Site, Region, Tensor]] = []  # These sites do not know their conditions' nodes yet.
        self._flags: list[Cell] = []  # Each `while` loop that is being traced has one.
        self._assertions: list[tuple[Region | None, Tensor]] = []

    def key(self) -> int:
        self._next_key += 1
        return self._next_key

    def digits(self) -> dict[Region, Digit]:
        """Shares out the bits of a packed word among the open loops. Those of known length take just what they need."""
        loops = [region for region in open_regions() if region.is_loop]
        room, digits = _HALF // 2, {}
        for left, loop in zip(range(len(loops), 0, -1), sorted(loops, key=_length), strict=True):
            radix = min(_length(loop), max(math.floor(room ** (1 / left)), 1))
            room //= radix
            owner = loop.owner if isinstance(loop.owner, Op) and not loop.is_parallel else None
            digits[loop] = Digit(owner, 0, radix, radix == loop.trip_count, loop.first_number)
        for loop in loops:
            if loop not in self._keys:
                self._keys[loop] = self.key()
        return {loop: digits[loop]._replace(key=self._keys[loop]) for loop in loops}

    def write(self, site: Site, condition: Tensor, detail: Tensor | None) -> list[Cell]:
        """Records a trap in the open regions, and returns the cells that it writes."""
        if detail is None or condition.size == detail.size == 1:
            condition, index = _any_of(condition), reshape(convert(detail, I64), []) if detail else constant(0, I64)
        else:
            index = first_detail(condition, detail)
            condition = ~index.equals(NO_FAULT)
        record, cell = self._record_with_room()
        offset = 2 * len(record.sites)
        record.sites.append(site)
        # The iteration is in the upper half, so that the least word is the first fault.
        packed = self._shifted_iteration() + (clamp(index, -_HALF, _HALF - 1) if detail else index)
        _put_if(cell, condition, offset, packed, _keep_least)
        if detail:
            _put_if(cell, condition, offset + 1, index, _keep_first)
        for flag in self._flags:
            _put_if(flag, condition, 0, constant(True), overwrite)
        self._unplaced.append((site, open_regions()[-1], condition))
        return [cell, *self._flags]

    def _shifted_iteration(self) -> Tensor:
        """Returns the packed word of index 0 in the present iteration."""
        nest = tuple(open_regions())
        if nest not in self._numbers:
            number = constant(0, I64)
            for loop, digit in self.digits().items():
                counter = loop.counter if digit.is_exact else apply("minimum", loop.counter, digit.radix - 1)
                number = number * digit.radix + counter
            self._numbers[nest] = number * 2**32 + _HALF
        return self._numbers[nest]

    def _record_with_room(self) -> tuple[Record, Cell]:
        count = len(self._records)
        if not count or len(self._records[-1][0].sites) == _FIRST_CAPACITY * 4 ** (count - 1):
            # As data, it takes no launch in the usual case that all its tests are proved to pass.
            record, clean = Record(), constant(np.full(2 * _FIRST_CAPACITY * 4**count, NO_FAULT, I64))
            self._records.append((record, Cell(clean, is_global=True)))
            self._taken[record] = clean
        return self._records[-1]

    def take_changed(self) -> dict[Record, Tensor]:
        """Returns the records that were written since the last call. No region may be open."""
        for site, region, condition in self._unplaced:
            site.region, (site.condition,) = region.graph, region.add([condition])
        self._unplaced.clear()
        changed = {record: cell.read() for record, cell in self._records if cell.read() is not self._taken[record]}
        self._taken |= changed
        return changed

    def note_assertion(self, fails: Tensor) -> None:
        """Keeps the `while` loops that follow from starting if an assertion fails, as it may be what bounds them."""
        self._assertions.append((next(reversed(open_regions()), None), fails))

    @contextmanager
    def guarding(self) -> Iterator[LoopGuard]:
        visible = {None, *open_regions()}
        guard = _FlagGuard([fails for region, fails in self._assertions if region in visible])
        self._flags.append(guard.flag)
        try:
            yield guard
        finally:
            self._flags.pop()


class _FlagGuard:
    """A _FlagGuard ends one `while` loop when a trap in it sets a flag."""

    def __init__(self, earlier_failures: Sequence[Tensor]) -> None:
        self._earlier_failures = earlier_failures
        self.flag = Cell(broadcast_to(constant(False, BOOL), [1]))

    def starts(self, go: Tensor) -> Tensor:
        return go & ~reduce(Tensor.__or__, self._earlier_failures) if self._earlier_failures else go

    def goes_on(self, go: Tensor) -> Tensor:
        """Is called at the end of the loop's body."""
        entered = open_regions()[-1].entered.get(self.flag)
        return go if entered is None or entered[1] is self.flag.read() else go & ~reshape(self.flag.read(), [])


def _length(loop: Region) -> int:
    return _HALF if loop.trip_count is None else loop.trip_count
