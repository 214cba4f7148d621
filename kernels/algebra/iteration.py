"""Repeats a step of an algorithm a known number of times: as one Loop in a run, and step by step in a check."""

from collections.abc import Callable, Sequence

from kernels.algebra.arrays import full, slice_in_dim, squeeze, stack
from kernels.algebra.indexing import flat_offsets, overwrite, scatter_flat
from kernels.primitives.builders import constant, materialize, runtime_scalar, take
from kernels.primitives.dtypes import I64
from kernels.primitives.regions import CannotRoll, Region, is_rolling, make_loop
from kernels.primitives.tensor import Tensor

# This takes a row of each sequence and then the carried values. It returns any rows to emit, and the next values.
ScanStep = Callable[..., Sequence[Tensor]]


def repeat(count: int, initial: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
    """Calls `step(number, *carried)` for each number below `count`, and returns the last values.

    The step returns the next carried values. Any that it returns before those are stacked along a new first axis.
    """
    if rolled := _rolled(count, initial, step):
        return rolled

    def stored(number: int, *carried: Tensor) -> list[Tensor]:
        # The number is no constant, so that all iterations share their kernels.
        return [materialize(x) for x in step(runtime_scalar(number), *carried)]

    return _unrolled(count, initial, stored)


def scan(sequences: Sequence[Tensor], initial: Sequence[Tensor], step: ScanStep) -> list[Tensor]:
    """Steps along the first axis of some sequences. Returns the emitted rows, stacked, and then the last values."""

    def at_any(number: Tensor, *carried: Tensor) -> Sequence[Tensor]:
        return step(*(take(x, _row_offsets(x, number)) for x in sequences), *carried)

    def at(number: int, *carried: Tensor) -> Sequence[Tensor]:
        return step(*(squeeze(slice_in_dim(x, 0, range(number, number + 1)), [0]) for x in sequences), *carried)

    count = sequences[0].shape[0]
    return _rolled(count, initial, at_any) or _unrolled(count, initial, at)


def _row_offsets(x: Tensor, number: Tensor) -> Tensor:
    row = flat_offsets(x.shape[1:])
    return number * row.size + row


def _rolled(count: int, initial: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor] | None:
    if count < 2 or not is_rolling():
        return None
    region = Region(is_loop=True, trip_count=count)
    parameters = [region.parameter_like(x) for x in initial]
    try:
        with region:
            results = step(region.counter, *parameters)
            emitted = results[: len(results) - len(initial)]
            blanks = [full((count, *row.shape), 0, row.dtype) for row in emitted]
            stacks = [region.parameter_like(blank) for blank in blanks]
            filled = [
                scatter_flat(rows, _row_offsets(rows, region.counter), row, overwrite, lanes=row.size)
                for rows, row in zip(stacks, emitted, strict=True)
            ]
        nexts = [*filled, *results[len(emitted) :]]
        carried = list(zip([*blanks, *initial], [*stacks, *parameters], nexts, strict=True))
        return make_loop(region, constant(count, I64), (constant(True), constant(True)), carried)
    except CannotRoll as failure:
        if failure.region is not region:
            raise
        return None


def _unrolled(count: int, initial: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
    carried, emitted = list(initial), []
    for number in range(count):
        results = list(step(number, *carried))
        emitted.append(results[: len(results) - len(initial)])
        carried = results[len(emitted[-1]) :]
    return [*(stack(rows, 0) for rows in zip(*emitted, strict=True)), *carried]
