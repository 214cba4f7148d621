"""Traces a loop's body, or a branch's arms, once, and makes a Loop or a Case that carries what changes in them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kernels.algebra.affine import Index, as_tensor
from kernels.algebra.arrays import convert, where
from kernels.definitions.buffers import Buffer
from kernels.definitions.carrying import Part, as_carried, from_carried, parts_of, rebuilt, structure_of
from kernels.definitions.context import LoweringContext
from kernels.definitions.unrolling import as_selector
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import BOOL, I64
from kernels.primitives.regions import CannotRoll, Region, make_case, make_loop
from kernels.primitives.tensor import Tensor, next_serial

# This lowers one iteration, given its number, and returns whether to go on and the next carried values.
Step = Callable[[Tensor, list[TracedValue]], tuple[Tensor, list[TracedValue]]]


@dataclass(eq=False)
class Unrollable(Exception):
    """The loop cannot be rolled as it is. The fields say what might help."""

    cuts: Sequence[int] = ()  # It might be split before these iterations.
    needs_count: bool = False  # Its trip count might be concretized.
    period: int = 0  # It permutes its buffers, which are back in their places after so many iterations.
    replaces_buffers: bool = False  # It may pass on other buffers than it was given, so its first iteration is special.


def is_true(predicate: Tensor) -> Tensor:
    selector = reshape(as_selector(predicate), [])
    return selector if selector.dtype == BOOL else ~selector.equals(0)


def roll_loop(
    context: LoweringContext,
    count: Index,
    go: Tensor,
    initial: list[TracedValue],
    step: Step,
    is_parallel: bool = False,
    private_since: int | None = None,
) -> list[TracedValue]:
    """Lowers a loop once. The parts of its values that are tensors are carried, and so are any others that change.

    A part that cannot be carried, or that a shape needs, must be the same throughout. Nothing but `initial` may lead to
    the buffers that were made after the serial number `private_since`, so the loop can carry their contents.
    """
    parts, history = parts_of(initial), context.history
    firsts = {k: part for k, part in enumerate(parts) if isinstance(part, Tensor)}
    # Starting from what the last such loop carried keeps a nest of them from doubling the attempts at each level.
    guessed = {k: part for k, part in history.changed.items() if k < len(parts) and k not in firsts}
    guessed = {k: pair[0] for k, part in guessed.items() if (pair := as_carried([parts[k], part]))}
    firsts |= guessed
    buffers = [k for k, part in enumerate(parts) if isinstance(part, Buffer)]
    firsts |= {k: parts[k].contents for k in buffers if _are_private(parts, [k], private_since)}
    pinned: set[int] = set()
    while True:
        start = next_serial()
        region = Region(is_loop=True, owner=context.op, trip_count=count if isinstance(count, int) else None)
        parameters = {k: region.parameter_like(firsts[k]) for k in sorted(firsts)}
        try:
            with context.attempt(region):
                goes_on, results = step(region.counter, _with_carried(initial, parameters))
            if structure_of(results) != structure_of(initial):
                raise CannotRoll(region)
            lasts = parts_of(results)
            changed = {k: last for k, last in enumerate(lasts) if k not in firsts and last != parts[k]}
            moved = [k for k in buffers if k in changed or k in firsts]
            if not (_are_private(parts, moved, private_since) and _are_private(lasts, moved, start)):
                raise Unrollable(period=_period([(parts[k], lasts[k]) for k in moved]), replaces_buffers=True)
            if not pinned.isdisjoint(changed):
                raise CannotRoll(region)
            if changed:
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
            if needed:
                pinned |= needed
                firsts = {k: first for k, first in firsts.items() if k not in needed}
            elif guessed and not failure.cuts and not failure.parameters:  # The guess may be what failed.
                history.changed.clear()
                return roll_loop(context, count, go, initial, step, is_parallel, private_since)
            else:
                needs_count = region.counter in failure.parameters
                may_free = bool(buffers) and not failure.cuts  # A body that frees what it is given fails at once.
                raise Unrollable(failure.cuts, needs_count, replaces_buffers=may_free) from None


def _as_carried(parts: Sequence[Part], region: Region) -> list[Tensor]:
    tensors = as_carried(parts)
    if tensors is None:
        raise CannotRoll(region)
    return tensors


def _with_carried(values: Sequence[TracedValue], carried: Mapping[int, Tensor]) -> list[TracedValue]:
    """Replaces the parts of some values that have the given positions."""
    parts = (from_carried(part, carried[k]) if k in carried else part for k, part in enumerate(parts_of(values)))
    return rebuilt(values, parts)


def _are_private(parts: Sequence[Part], positions: Sequence[int], since: int | None) -> bool:
    """Says whether each of some parts is the only way to a buffer, so that a copy could take the buffer's place."""
    uses = Counter(part.storage for part in parts if isinstance(part, Buffer))
    return all(since is not None and uses[parts[k]] == 1 and parts[k].is_movable(since) for k in positions)


def _period(moves: Sequence[tuple[Buffer, Buffer]]) -> int:
    """Returns the order of a permutation, given as pairs, or 0 if they are none."""
    successors = dict(moves)
    if set(successors) != set(successors.values()):
        return 0
    period, buffers = 1, list(successors.values())
    while buffers != list(successors):
        period, buffers = period + 1, [successors[buffer] for buffer in buffers]
    return period


def roll_branch(
    context: LoweringContext, selector: Tensor, arms: Sequence[Callable[[], list[TracedValue]]], regions: list[Region]
) -> list[TracedValue]:
    """Lowers every arm. A part of a result that cannot be carried must be the same in all of them."""
    start, rows = next_serial(), []
    for arm in arms:
        regions.append(Region(is_loop=False, owner=context.op))
        with context.attempt(regions[-1]):
            rows.append(arm())
    if any(structure_of(row) != structure_of(rows[0]) for row in rows):
        raise CannotRoll(regions[0])
    columns = list(zip(*map(parts_of, rows), strict=True))
    changed = [k for k, parts in enumerate(columns) if any(part != parts[0] for part in parts)]
    moved = [k for k in changed if isinstance(columns[k][0], Buffer)]
    if not all(_are_private(parts_of(row), moved, start) for row in rows):
        raise CannotRoll(regions[0])
    differing = {k: _as_carried(columns[k], regions[0]) for k in changed}
    last = len(arms) - 1
    if last == 1:
        number = convert(is_true(selector), I64)
    else:
        number = convert(selector, I64)
        number = where((number < 0) | (number > last), last, number)
    results = make_case(number, [(region, [x[k] for x in differing.values()]) for k, region in enumerate(regions)])
    context.history.failures = 0
    return _with_carried(rows[0], dict(zip(differing, results, strict=True)))
