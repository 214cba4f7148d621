"""Cuts two versions of a function down to the ops between their last equal values and their first unequal one.

Values are matched by what they hold in a run on the witness, so the two may be in different dialects. Each new
argument takes what its value held, so the slice differs on values that the original pair really computes.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from explorer.checking.locating import Divergence
from explorer.reducing.dead_code import buffer_of, buffers_written_by, erase_dead_ops
from explorer.reducing.deadline import LONGEST, Deadline, limit_after
from explorer.reducing.draft import Draft, add_results, drop_results, erase, replace_uses
from explorer.reducing.printing import Inapplicable, has_plain_signature, result_types, returns_of
from explorer.running.program import prepare
from ir.analysis.constants import is_constant
from ir.analysis.memory import is_memref
from ir.analysis.subgraph import uses
from ir.core import Op, Value
from ir.module import Module
from ir.text.source import InputError
from kernels.primitives.dtypes import Array

_MOST_ENDS = 12  # So many pairs of unequal values are tried as the end of the slice.
_MOST_POINTS = 100  # They are drawn from so many of each side's first unequal values.
_UNLIKE_USES = 10  # A pair that is used in different ways ranks as if it came so much later.
_MOST_WIDENINGS = 6


class Point(NamedTuple):
    """A Point is a value, or a buffer as one op of the function's body has left it. An argument has no op."""

    value: Value
    op: Op | None


class Run:
    """A Run has the array at each point of a function, for one input."""

    def __init__(self, module: Module, entry: str, witness: Sequence[Array]) -> None:
        self.module, self.entry, self.witness = module, entry, witness
        function = module.functions()[entry]
        is_straight = has_plain_signature(function) and len(function.blocks()) == 1 and returns_of(function)
        if not is_straight or len(function.body.arguments) != len(witness):
            raise Inapplicable
        self.arguments = [Point(value, None) for value in function.body.arguments]
        self.sources: dict[Point, list[Point]] = {point: [] for point in self.arguments}
        self.variable = set(self.arguments)  # These points depend on an argument.
        self._latest = {point.value: point for point in self.arguments}
        for op in list(function.body)[:-1]:
            self._record(op)
        self.ends = self._points_of(returns_of(function)[0].operands)
        self.ends += [self._latest[point.value] for point in self.arguments if self._latest[point.value].op]
        points = [point for point in self.sources if point.op and _is_array(point.value)]
        start = time.monotonic()
        arrays = self._arrays_at(Draft(module), points, witness, LONGEST)
        self._limit = limit_after(time.monotonic() - start, slack=1)  # A loop may never end on another array.
        self.arrays = dict(zip([*self.arguments, *points], [*witness, *arrays], strict=True))

    def _points_of(self, values: Sequence[Value]) -> list[Point]:
        """Returns the latest points of some values. A view stands for itself and for its buffer."""
        buffers = [buffer_of(value) for value in values if is_memref(value)]
        return [self._latest[value] for value in dict.fromkeys([*values, *buffers]) if value in self._latest]

    def _record(self, op: Op) -> None:
        sources = self._points_of(uses(op))
        is_release = len(op.operands) == 1 and not op.regions
        written = [] if is_release else [buffer for buffer in buffers_written_by(op) if buffer in self._latest]
        for value in (*op.results, *written):
            point = self._latest[value] = Point(value, op)
            is_view = is_memref(value) and buffer_of(value) is not value
            self.sources[point] = [each for each in sources if not (is_view and is_memref(each.value))]
            if not self.variable.isdisjoint(self.sources[point]):
                self.variable.add(point)

    def _arrays_at(self, draft: Draft, points: Sequence[Point], inputs: Sequence[Array], limit: float) -> list[Array]:
        function, values = draft.function(self.entry), []
        for value, op in points:
            copy = draft.values[value]
            if is_memref(value) and op and (following := draft.ops[op].next):
                copy = draft.create("bufferization.clone", [copy], [copy.type], following).results[0]
            values.append(copy)
        _return_only(function, values)
        erase_dead_ops(function)
        try:
            program = prepare(draft.finished(), list(inputs), entry=self.entry, device="reference")
            program.warns = False
            program.ignore_undefined_data()
            program.cancelled = Deadline(limit)
            with np.errstate(all="ignore"):
                return list(program.run().outputs) if points else []
        except InputError as error:
            raise Inapplicable from error

    def ends_given(self, point: Point, array: Array) -> list[Array]:
        """Runs the function with another array at one point, and returns what it then gives."""
        draft = Draft(self.module)
        _feed(draft, point, draft.add_argument(draft.function(self.entry), point.value.type))
        return self._arrays_at(draft, self.results, [*self.witness, array], self._limit)

    @property
    def results(self) -> list[Point]:
        return [point for point in self.ends if point in self.arrays]

    def backward_slice(self, ends: Sequence[Point], cuts: Container[Point]) -> set[Point]:
        """Returns what some points depend on, as far as the cuts and with them."""
        seen, pending = set(ends), list(ends)
        while pending:
            if (point := pending.pop()) not in cuts:
                pending += [source for source in self.sources[point] if source not in seen]
                seen.update(self.sources[point])
        return seen

    def frontier(self, ends: Sequence[Point], cuts: Container[Point]) -> list[Point]:
        """Returns the cuts at which the backward slice of some points stops."""
        reached = self.backward_slice(ends, cuts)
        return [point for point in self.sources if point in reached and point in cuts]


class Slicer:
    """A Slicer runs both sides once, and then offers slices of them."""

    def __init__(self, modules: Sequence[Module], entry: str, witness: Sequence[Array]) -> None:
        self._entry, self._witness = entry, witness
        self._runs = self._old, self._new = [Run(module, entry, witness) for module in modules]

    @cached_property
    def _classes(self) -> list[list[Point]]:
        """Groups the points that hold the same array, in the order of the earlier side. Each group spans both."""
        classes = [[old, new] for old, new in zip(self._old.arguments, self._new.arguments, strict=True)]
        alike: dict[object, list[Point]] = defaultdict(list)
        arrays = self._old.arrays | self._new.arrays
        for point, array in arrays.items():
            if point.op:
                alike[array.shape, array.dtype].append(point)
        group_of: dict[Point, list[Point]] = {}
        for points in alike.values():
            # Most arrays are unequal, which a few elements of each show at once.
            samples = np.stack([_sample(arrays[point]) for point in points])
            for k, point in enumerate(points):
                close = np.flatnonzero(_are_close(samples[k], samples[:k], arrays[point].dtype).all(axis=1))
                leaders = (points[j] for j in close if points[j] in group_of)
                if leader := next((other for other in leaders if agree(arrays[point], arrays[other])), None):
                    group_of[leader].append(point)
                elif point in self._old.arrays:
                    group_of[point] = [point]
        classes += [group_of[point] for point in self._old.arrays if point in group_of]
        return [points for points in classes if points[-1] in self._new.arrays]

    @cached_property
    def _matched(self) -> set[Point]:
        return {point for points in self._classes for point in points}

    def _pairs(self, old: Sequence[Point], new: Sequence[Point]) -> list[tuple[Point, Point]]:
        """Returns the likeliest pairs of points that play one role, the earliest first."""
        # A wrong constant says nothing without the op that uses it.
        old, new = (
            [each for each in side if each.op and not is_constant(each.op)][:_MOST_POINTS] for side in (old, new)
        )
        outlooks = {point: _outlook(point.value) for point in (*old, *new)}
        ranks = {
            (a, b): i + j + _UNLIKE_USES * (outlooks[a] != outlooks[b])
            for i, a in enumerate(old)
            for j, b in enumerate(new)
            if self._old.arrays[a].shape == self._new.arrays[b].shape
            and self._old.arrays[a].dtype == self._new.arrays[b].dtype
        }
        return sorted(ranks, key=ranks.__getitem__)[:_MOST_ENDS]

    def ends(self, poll: Callable[[], None]) -> Iterator[tuple[Point, Point]]:
        """Yields unequal points that play one role: given the earlier side's array there, the later side is right.

        `poll` is called before each run, and may raise.
        """
        # An unequal point that leads only to equal ones is just a part of a right rewrite.
        wrong = {point for run in self._runs for point in run.backward_slice(run.ends, self._matched)} - self._matched
        expected = [self._old.arrays[point] for point in self._old.results]
        for a, b in self._pairs(*([point for point in run.arrays if point in wrong] for run in self._runs)):
            poll()
            with suppress(Inapplicable):
                results = self._new.ends_given(b, self._old.arrays[a])
                if len(results) == len(expected) and all(map(agree, results, expected)):
                    yield a, b

    def undefined_ends(self) -> Iterator[tuple[Point, Point]]:
        """Yields points where the later side may be undefined. Its numbers may be right by chance, there or later."""
        yield from self._pairs(*([point for point in run.arrays if point not in self._matched] for run in self._runs))
        for points in self._classes[len(self._witness) :]:
            yield [point for point in points if point in self._old.arrays][-1], points[-1]

    def points_at(self, divergence: Divergence) -> tuple[Point, Point] | None:
        """Returns the points of a divergence, if both lie directly in the function's body."""
        if not (divergence.before and divergence.after):
            return None
        old = Point(buffer_of(divergence.before), divergence.op_before)
        new = Point(buffer_of(divergence.after), divergence.op_after)
        return (old, new) if old.op and old in self._old.arrays and new in self._new.arrays else None

    def arrays_at(self, ends: tuple[Point, Point]) -> tuple[Array, Array]:
        return self._old.arrays[ends[0]], self._new.arrays[ends[1]]

    def sliced(self, ends: tuple[Point, Point] | None) -> tuple[list[Draft], list[Array]]:
        """Returns both sides from their last equal points to `ends`, or to their results, with the new witness."""
        last = [[point] for point in ends] if ends else [run.ends for run in self._runs]
        frontiers, cuts = self._frontiers(last)
        numbers = sorted({cuts[point] for points in frontiers for point in points if point.op})
        drafts = [Draft(run.module) for run in self._runs]
        for side, (draft, run) in enumerate(zip(drafts, self._runs, strict=True)):
            function = draft.function(self._entry)
            if ends:
                _end_at(draft, function, ends[side])
            for number in numbers:
                points = [point for point in frontiers[side] if cuts[point] == number]
                like = points or [point for point in self._classes[number] if point in run.arrays]
                argument = draft.add_argument(function, like[0].value.type)
                for point in points:
                    _feed(draft, point, argument)
        return drafts, [*self._witness, *(self._old.arrays[self._classes[number][0]] for number in numbers)]

    def _frontiers(self, last: Sequence[Sequence[Point]]) -> tuple[list[list[Point]], dict[Point, int]]:
        """Chooses the cuts. One that only one side reads may hide what the other recomputes, so it is moved back."""
        variable = self._old.variable | self._new.variable
        nearest = {
            point: number
            for number, points in enumerate(self._classes)
            if variable.issuperset(points)
            for point in points
            if not any(point in ends for ends in last)
        }
        cuts, choices = dict(nearest), []
        for _ in range(_MOST_WIDENINGS):
            frontiers = [run.frontier(ends, cuts) for run, ends in zip(self._runs, last, strict=True)]
            old, new = ({cuts[point] for point in points} for points in frontiers)
            one_sided = [number for number in old ^ new if self._classes[number][0].op]
            choices.append((frontiers, cuts))
            if not one_sided:
                return choices[-1]
            cuts = {point: number for point, number in cuts.items() if number != max(one_sided)}
        return choices[0]


def _is_array(value: Value) -> bool:
    is_view = is_memref(value) and buffer_of(value) is not value
    return value.type.dtype is not None and value.type.is_static and not is_view


def _outlook(value: Value, depth: int = 3) -> Hashable:
    """Returns a key for the kinds of ops that follow a value."""
    return frozenset(
        (user.name, *(_outlook(result, depth - 1) for result in user.results if depth > 1)) for user in value.users
    )


def _sample(array: Array) -> Array:
    return np.asarray(array.flat[:: array.size // 32 | 1])


def _are_close(a: Array, b: Array, dtype: np.dtype[Any]) -> Array:
    """Says which elements are equal but for rounding, which is relative to them and to the typical element."""
    if dtype.kind in "biuc" or not a.size:
        return np.asarray(a == b)
    tolerance = 1e-4 if dtype.itemsize >= 4 else 2e-2
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float32, copy=False), b.astype(np.float32, copy=False)
        typical = np.sort(np.abs(_sample(x)))
        bound = tolerance * (np.abs(x) + np.nan_to_num(typical[len(typical) // 2], posinf=0))
        return np.asarray((x == y) | (np.abs(x - y) < bound) | (np.isnan(x) & np.isnan(y)))


def agree(a: Array, b: Array) -> bool:
    return a.shape == b.shape and bool(np.array_equal(a, b) or _are_close(a, b, a.dtype).all())


def _return_only(function: Op, values: Sequence[Value]) -> None:
    drop_results(function, range(len(result_types(function))))
    add_results(function, values)


def _end_at(draft: Draft, function: Op, point: Point) -> None:
    assert point.op
    ops = list(function.body)
    _return_only(function, [draft.values[point.value]])
    for op in ops[ops.index(draft.ops[point.op]) + 1 : -1]:
        erase(op)


def _feed(draft: Draft, point: Point, argument: Value) -> None:
    """Has a point hold an argument, in place of what was computed for it."""
    assert point.op
    value, op = draft.values[point.value], draft.ops[point.op]
    if value.type != argument.type or not op.block:
        raise Inapplicable
    if not is_memref(value):
        replace_uses(value, argument)
        return
    ops = list(op.block)
    writers = [each for each in ops if value in buffers_written_by(each)]
    earlier = [each for each in writers if ops.index(each) <= ops.index(op)]
    if earlier != writers and op.next:
        draft.create("memref.copy", [argument, value], [], op.next)
    else:
        replace_uses(value, argument)
    for each in earlier:
        if not each.is_used and len(buffers_written_by(each)) == 1:
            erase(each)
