"""Lowers loops and branches for every dialect. A run rolls them into primitives, and otherwise the host follows them.

A body is rolled only if one graph serves all of its iterations. If a size in it changes at a few of them, as that of a
loop's last tile does, the loop is split there.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from kernels.algebra.affine import Index, as_tensor, folded, linear, static
from kernels.algebra.arrays import convert, where
from kernels.definitions import unrolling
from kernels.definitions.context import LoweringContext
from kernels.definitions.rolling import Unrollable, is_true, roll_branch, roll_loop
from kernels.definitions.unrolling import Body
from kernels.definitions.values import Replicated, TracedValue
from kernels.primitives.builders import apply, constant, reshape
from kernels.primitives.dtypes import I64, limits
from kernels.primitives.regions import CannotRoll, Region, open_regions
from kernels.primitives.tensor import Tensor, next_serial
from kernels.primitives.undefined import guarding_loop

# This lowers one iteration, given its number or its induction variable, and returns the next carried values.
CountedBody = Callable[[Tensor, list[TracedValue]], list[TracedValue]]

_MOST_PIECES = 8  # A loop that would be split into more is unrolled.
_LONGEST_PERIOD = 6  # A body that permutes buffers is repeated up to so many times in one iteration.
_U64 = np.dtype(np.uint64)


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
    private_since: int | None = None,
) -> list[TracedValue]:
    """Rolls a counted loop, in pieces if need be. `private_since` is given once it is reshaped for its buffers."""
    if isinstance(count, int) and count <= 1:
        return body(constant(0, I64), carried) if count else carried
    go = constant(True)

    def step(number: Tensor, values: list[TracedValue]) -> tuple[Tensor, list[TracedValue]]:
        region = open_regions()[-1]
        region.is_parallel, region.first_number = is_parallel, first_number
        return go, body(number, values)

    try:
        return roll_loop(context, count, go, carried, step, is_parallel, private_since)
    except Unrollable as error:
        failure = error
    if failure.needs_count and not isinstance(count, int):
        return _counted(context, static(count), carried, body, is_parallel, first_number, private_since)
    if failure.replaces_buffers and private_since is None and failure.period <= _LONGEST_PERIOD:
        return _with_changing_buffers(context, static(count), carried, body, first_number, failure.period)
    cuts = failure.cuts
    if not can_split(cuts):
        context.history.failures += 1
        return unrolling.range_loop(context, constant(0, I64), as_tensor(count), constant(1, I64), carried, body)
    for start, stop in pairwise([0, *cuts, static(count)]):
        carried = _counted(context, stop - start, carried, _starting_at(start, body), is_parallel, first_number + start)
    return carried


def can_split(cuts: Sequence[int]) -> bool:
    """Says whether a counted loop is rolled in pieces if a size in it changes before these iterations."""
    return 0 < len(cuts) < _MOST_PIECES


def _with_changing_buffers(
    context: LoweringContext, count: int, carried: list[TracedValue], body: CountedBody, first_number: int, period: int
) -> list[TracedValue]:
    """Rolls a loop that permutes its buffers a period at a time, and any other after its first iteration."""
    since = next_serial()
    if not period:
        peeled = body(constant(0, I64), carried) if count else carried
        return _counted(context, max(count - 1, 0), peeled, _starting_at(1, body), False, first_number + 1, since)

    def whole_period(number: Tensor, values: list[TracedValue]) -> list[TracedValue]:
        if not number.is_fixed:
            open_regions()[-1].owner = None  # Its counter is not that of the op's iterations, so no report names it.
        for offset in range(period):
            values = body(number * period + offset, values)
        return values

    carried = _counted(context, count // period, carried, whole_period, False, private_since=since)
    for number in range(count - count % period, count):
        carried = body(constant(number, I64), carried)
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
        return guard.goes_on(is_true(predicate)) if guard else is_true(predicate), forwarded

    if not context.may_roll:
        return unrolling.while_loop(context, initial, test, body, may_diverge)
    predicate, carried = test(initial)
    go = is_true(predicate)
    if go.is_fixed and not static(go):
        return carried
    with suppress(Unrollable), guarding_loop() as guard:
        return roll_loop(context, constant(limits(I64)[1], I64), guard.starts(go) if guard else go, carried, step)
    context.history.failures += 1
    return unrolling.while_loop(context, carried, test, body, first_predicate=predicate)


def branch(
    context: LoweringContext, selector: Tensor | Replicated, arms: Sequence[Callable[[], list[TracedValue]]]
) -> list[TracedValue]:
    """Runs the arm whose number is `selector`. One out of range selects the last, so any true value selects 1 of 2."""
    if len(arms) == 1:
        return arms[0]()
    if context.may_roll and isinstance(selector, Tensor) and not unrolling.as_selector(selector).is_fixed:
        regions: list[Region] = []
        try:
            return roll_branch(context, reshape(selector, []), arms, regions)
        except CannotRoll as failure:
            if failure.region not in regions:
                raise
        context.history.failures += 1
    return arms[unrolling.uniform_branch(context, selector, len(arms))]()
