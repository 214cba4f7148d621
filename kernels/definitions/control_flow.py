"""Lowers loops and branches for every dialect. A run rolls them into primitives, and otherwise the host follows them.

A body is rolled only if one graph serves all of its iterations. If a size in it changes at a few of them, as that of a
loop's last tile does, the loop is split there.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from kernels.algebra.affine import Index, as_tensor, folded, linear, static
from kernels.algebra.arrays import convert, where
from kernels.definitions import unrolling
from kernels.definitions.carrying import Part, as_carried, from_carried, parts_of, rebuilt, structure_of
from kernels.definitions.context import LoweringContext
from kernels.definitions.unrolling import Body
from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.builders import apply, constant, reshape
from kernels.primitives.dtypes import BOOL, I64, limits
from kernels.primitives.regions import CannotRoll, Region, make_case, make_loop, open_regions
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import guarding_loop

# This lowers one iteration, given its number or its induction variable, and returns the next carried values.
CountedBody = Callable[[Tensor, list[TracedValue]], list[TracedValue]]
# This lowers one iteration, given its number, and returns whether to go on and the next carried values.
_Step = Callable[[Tensor, list[TracedValue]], tuple[Tensor, list[TracedValue]]]

_MOST_PIECES = 8  # A loop that would be split into more is unrolled.
_U64 = np.dtype(np.uint64)


class _Unrollable(Exception):
    """The host has to follow this loop. It could be rolled if it were split before the iterations in `cuts`."""

    def __init__(self, cuts: Sequence[int] = (), needs_count: bool = False) -> None:
        self.cuts = cuts
        self.needs_count = needs_count


def for_loop(
    context: LoweringContext, count: Index, initial: Sequence[TracedValue], body: CountedBody, is_parallel: bool = False
) -> list[TracedValue]:
    """Runs `body` on the numbers below `count`. If it `is_parallel`, the iterations may run in any order."""
    return range_loop(context, constant(0, I64), as_tensor(count), constant(1, I64), initial, body, is_parallel)


def range_loop(
    context: LoweringContext,
    start: Tensor,
    stop: Tensor,
    step: Tensor,
    initial: Sequence[TracedValue],
    body: CountedBody,
    is_parallel: bool = False,
) -> list[TracedValue]:
    """Runs `body` on a range of 64-bit integers, which may be unsigned. The step is positive."""
    if context.may_roll:
        first, stride = folded(convert(start, I64)), folded(convert(step, I64))

        def numbered(number: Tensor, carried: list[TracedValue]) -> list[TracedValue]:
            return body(convert(as_tensor(linear([folded(number)], [stride], first)), start.dtype), carried)

        return _counted(context, _trip_count(start, stop, step), list(initial), numbered, is_parallel)
    return unrolling.range_loop(context, start, stop, step, initial, body)


def _trip_count(start: Tensor, stop: Tensor, step: Tensor) -> Index:
    first, stride = folded(convert(start, I64)), folded(convert(step, I64))
    if start.dtype == I64 and isinstance(first, int) and first == 0 and isinstance(stride, int) and stride == 1:
        count = apply("maximum", stop, 0)
    else:  # The distance may not fit in a signed integer.
        last = convert(stop - start - 1, _U64) / convert(step, _U64)
        count = where((start < stop) & (step > 0), convert(apply("minimum", last, 2**62), I64) + 1, 0)
    return folded(count)


def _counted(
    context: LoweringContext,
    count: Index,
    carried: list[TracedValue],
    body: CountedBody,
    is_parallel: bool,
    first_number: int = 0,
) -> list[TracedValue]:
    if isinstance(count, int) and count <= 1:
        return body(constant(0, I64), carried) if count else carried
    go = constant(True)

    def step(number: Tensor, values: list[TracedValue]) -> tuple[Tensor, list[TracedValue]]:
        region = open_regions()[-1]
        region.is_parallel, region.first_number = is_parallel, first_number
        return go, body(number, values)

    try:
        return _rolled(context, count, go, carried, step, is_parallel)
    except _Unrollable as failure:
        cuts, needs_count = failure.cuts, failure.needs_count
    if needs_count and not isinstance(count, int):
        return _counted(context, static(count), carried, body, is_parallel, first_number)
    if not 0 < len(cuts) < _MOST_PIECES:
        context.history.failures += 1
        return unrolling.range_loop(context, constant(0, I64), as_tensor(count), constant(1, I64), carried, body)
    for start, stop in pairwise([0, *cuts, static(count)]):
        carried = _counted(context, stop - start, carried, _starting_at(start, body), is_parallel, first_number + start)
    return carried


def _starting_at(start: int, body: CountedBody) -> CountedBody:
    return lambda number, carried: body(number + start if start else number, carried)


def while_loop(
    context: LoweringContext,
    initial: Sequence[TracedValue],
    condition: Body,
    body: Body,
    *,
    always_forwards: bool = False,
    may_diverge: bool = False,
) -> list[TracedValue]:
    """Runs `body` while `condition` holds, and returns the last carried values.

    `condition` returns a predicate and then the body's arguments. Unless it `always_forwards`, it may leave those out
    to pass on its own. If the replicas `may_diverge`, those that are done keep their values while the others go on.
    """

    def test(carried: Sequence[TracedValue]) -> tuple[TracedValue, list[TracedValue]]:
        predicate, *forwarded = condition(carried)
        return predicate, forwarded if forwarded or always_forwards else list(carried)

    def step(_: Tensor, carried: list[TracedValue]) -> tuple[Tensor, list[TracedValue]]:
        results = body(carried)
        open_regions()[-1].first_number = 1  # The test is that of the next iteration.
        predicate, forwarded = test(results)
        return guard.goes_on(_is_true(predicate)) if guard else _is_true(predicate), forwarded

    if not context.may_roll:
        return unrolling.while_loop(context, initial, test, body, may_diverge)
    predicate, carried = test(initial)
    go = _is_true(predicate)
    if go.is_fixed and not static(go):
        return carried
    with suppress(_Unrollable), guarding_loop() as guard:
        return _rolled(context, constant(limits(I64)[1], I64), guard.starts(go) if guard else go, carried, step)
    context.history.failures += 1
    return unrolling.while_loop(context, carried, test, body, first_predicate=predicate)


def _is_true(predicate: Tensor) -> Tensor:
    selector = reshape(unrolling.as_selector(predicate), [])
    return selector if selector.dtype == BOOL else ~selector.equals(0)


def _rolled(
    context: LoweringContext,
    count: Index,
    go: Tensor,
    initial: list[TracedValue],
    step: _Step,
    is_parallel: bool = False,
) -> list[TracedValue]:
    """Lowers a loop once. The parts of its values that are tensors are carried, and so are any others that change.

    A part that cannot be carried, or that a shape needs, must be the same throughout.
    """
    parts, history = parts_of(initial), context.history
    firsts = {k: part for k, part in enumerate(parts) if isinstance(part, Tensor)}
    # Starting from what the last such loop carried keeps a nest of them from doubling the attempts at each level.
    guessed = {k: part for k, part in history.changed.items() if k < len(parts) and k not in firsts}
    firsts |= {k: pair[0] for k, part in guessed.items() if (pair := as_carried([parts[k], part]))}
    pinned: set[int] = set()
    while True:
        region = Region(is_loop=True, owner=context.op, trip_count=count if isinstance(count, int) else None)
        parameters = {k: region.parameter_like(firsts[k]) for k in sorted(firsts)}
        try:
            with context.attempt(region):
                goes_on, results = step(region.counter, _with_carried(initial, parameters))
            if structure_of(results) != structure_of(initial):
                raise CannotRoll(region)
            lasts = parts_of(results)
            if changed := {k: last for k, last in enumerate(lasts) if k not in firsts and last != parts[k]}:
                if not pinned.isdisjoint(changed):
                    raise CannotRoll(region)
                firsts |= {k: _as_carried([parts[k], last], region)[0] for k, last in changed.items()}
                history.changed |= changed
                continue
            carried = [
                (firsts[k], x, _as_carried([from_carried(parts[k], x), lasts[k]], region)[1])
                for k, x in parameters.items()
            ]
            finals = make_loop(region, as_tensor(count), (go, goes_on), carried, is_parallel)
            history.failures = 0
            # A part that only passes through stays as it was, such as a list with unwritten elements.
            return _with_carried(initial, {k: x for k, x in zip(parameters, finals, strict=True) if x is not firsts[k]})
        except CannotRoll as failure:
            if failure.region is not region:
                raise
            needed = {k for k, parameter in parameters.items() if parameter in failure.parameters}
            if not needed and (not guessed or failure.cuts or failure.parameters):
                raise _Unrollable(failure.cuts, needs_count=region.counter in failure.parameters) from None
            pinned |= needed
            firsts = {k: first for k, first in firsts.items() if k not in (needed or guessed)}
            if not needed:
                guessed, history.changed = {}, {}


def _as_carried(parts: Sequence[Part], region: Region) -> list[Tensor]:
    tensors = as_carried(parts)
    if tensors is None:
        raise CannotRoll(region)
    return tensors


def _with_carried(values: Sequence[TracedValue], carried: Mapping[int, Tensor]) -> list[TracedValue]:
    """Replaces the parts of some values that have the given positions."""
    parts = (from_carried(part, carried[k]) if k in carried else part for k, part in enumerate(parts_of(values)))
    return rebuilt(values, parts)


def branch(
    context: LoweringContext, selector: Tensor | Replicated, arms: Sequence[Callable[[], list[TracedValue]]]
) -> list[TracedValue]:
    """Runs the arm whose number is `selector`. One out of range selects the last, so any true value selects 1 of 2."""
    if len(arms) == 1:
        return arms[0]()
    if context.may_roll and isinstance(selector, Tensor) and not unrolling.as_selector(selector).is_fixed:
        regions: list[Region] = []
        try:
            return _rolled_branch(context, reshape(selector, []), arms, regions)
        except CannotRoll as failure:
            if failure.region not in regions:
                raise
        context.history.failures += 1
    return arms[unrolling.uniform_branch(context, selector, len(arms))]()


def _rolled_branch(
    context: LoweringContext, selector: Tensor, arms: Sequence[Callable[[], list[TracedValue]]], regions: list[Region]
) -> list[TracedValue]:
    """Lowers every arm. A part of a result that cannot be carried must be the same in all of them."""
    rows = []
    for arm in arms:
        regions.append(Region(is_loop=False, owner=context.op))
        with context.attempt(regions[-1]):
            rows.append(arm())
    if any(structure_of(row) != structure_of(rows[0]) for row in rows):
        raise CannotRoll(regions[0])
    columns = enumerate(zip(*map(parts_of, rows), strict=True))
    differing = {k: _as_carried(parts, regions[0]) for k, parts in columns if any(part != parts[0] for part in parts)}
    last = len(arms) - 1
    if last == 1:
        number = convert(_is_true(selector), I64)
    else:
        number = convert(selector, I64)
        number = where((number < 0) | (number > last), last, number)
    results = make_case(number, [(region, [x[k] for x in differing.values()]) for k, region in enumerate(regions)])
    context.history.failures = 0
    return _with_carried(rows[0], dict(zip(differing, results, strict=True)))
