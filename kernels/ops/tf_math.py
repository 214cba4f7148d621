"""TensorFlow's reductions, running totals and searches."""

from collections.abc import Sequence

import numpy as np

from kernels.algebra import arrays, sequences
from kernels.algebra.arrays import average, axis_in, convert, expand, fold, full, integers, where
from kernels.algebra.complex import conjugate
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import gather_along, put_back
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, arange, as_index, constant, reshape
from kernels.primitives.tensor import I32, I64, ShapeError, Tensor, is_float, is_integer
from kernels.primitives.undefined import poison_where

_FOLDS = {
    "tf.Sum": "add",
    "tf.Prod": "multiply",
    "tf.Max": "maximum",
    "tf.Min": "minimum",
    "tf.All": "and",
    "tf.Any": "or",
    "tfl.sum": "add",
    "tfl.reduce_prod": "multiply",
    "tfl.reduce_max": "maximum",
    "tfl.reduce_min": "minimum",
    "tfl.reduce_all": "and",
    "tfl.reduce_any": "or",
}


def _axes(x: Tensor, axes: Tensor, context: LoweringContext) -> list[int]:
    if not x.rank and context.op.dialect == "tfl":  # LiteRT reduces a scalar along any axes.
        return []
    return sorted({axis_in(axis, x.rank) for axis in integers(as_index(axes, x.rank))})


@lowers(*_FOLDS)
def reduction(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    return fold(_FOLDS[context.op.name], x, _axes(x, axes, context), keep_dims)


@lowers("tf.Mean")
def mean(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    if not x.size and not is_float(x.dtype):  # Only a float's mean of nothing is NaN.
        return fold("add", x, _axes(x, axes, context), keep_dims)
    return average(x, _axes(x, axes, context), keep_dims)


@lowers("tf.EuclideanNorm")
def norm(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    squares = fold("add", x * conjugate(x), _axes(x, axes, context), keep_dims)
    if is_integer(x.dtype):  # The sum wraps, and its root is rounded down.
        return convert(apply("sqrt", convert(squares, np.dtype("f8"))), x.dtype)
    return apply("sqrt", squares)


@lowers("tf.L2Loss")
def l2_loss(x: Tensor) -> Tensor:
    return fold("add", x * x, range(x.rank)) / 2


@lowers("tf.ArgMax tf.ArgMin tfl.arg_max tfl.arg_min")
def position_of_extreme(x: Tensor, axis: Tensor, *, context: LoweringContext) -> Tensor:
    along = axis_in(axis, x.rank)
    if not x.shape[along]:
        raise ShapeError(f"axis {along} of {x} is empty")
    positions = arrays.position_of_extreme(x, along, context.kind.lower().endswith("max"))
    return convert(positions, context.dtype(default=I64))


@lowers("tf.Cumsum tf.Cumprod tfl.cumsum")
def running_total(
    x: Tensor, axis: Tensor, *, context: LoweringContext, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    function = "multiply" if context.kind == "Cumprod" else "add"
    return sequences.running_total(function, x, axis_in(axis, x.rank), exclusive, reverse)


@lowers("tf.CumulativeLogsumexp")
def running_log_sum(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    def log_sum(a: Tensor, b: Tensor) -> Tensor:
        return apply("maximum", a, b) + apply("log1p", apply("exp", where(a.equals(b), 0, -apply("abs", a - b))))

    return sequences.running(log_sum, x, axis_in(axis, x.rank), constant(-np.inf, x.dtype), exclusive, reverse)


@lowers("tf.TopKV2 tf.TopK tfl.topk_v2")
def top_k(
    x: Tensor, count: Tensor | None = None, *, context: LoweringContext, k: int = 0, sorted: bool = True
) -> list[Tensor]:
    values, positions = sequences.top_k(x, arrays.integer(count) if count else k)
    results = [values, convert(positions, context.dtype(1, I32))]
    if sorted or values.shape[-1] < 2:
        return results
    return [
        poison_where(lambda: constant(True), each, f"{context.op.name} gives them in any order") for each in results
    ]


@lowers("tf.InTopKV2 tf.InTopK")
def is_in_top_k(scores: Tensor, targets: Tensor, count: Tensor | None = None, *, k: int = 0) -> Tensor:
    own = gather_along(scores, targets, 1, batch_rank=1)
    better = fold("add", convert(scores > expand(own, 1), I64), [1])
    is_sound = fold("and", apply("abs", scores) < np.inf, [1]) & (targets >= 0) & (targets < scores.shape[1])
    return is_sound & (better < (convert(count, I64) if count else k))


@lowers("tf.LowerBound tf.UpperBound")
def search(rows: Tensor, values: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(sequences.count_below(rows, values, context.kind == "UpperBound"), context.dtype(default=I32))


@lowers("tf.Bucketize tfl.bucketize")
def bucketize(x: Tensor, *, boundaries: Sequence[float]) -> Tensor:
    values = convert(
        reshape(x, [x.size]), np.result_type(x.dtype, np.float32) if x.dtype.kind == "f" else np.dtype("f4")
    )
    return reshape(convert(sequences.count_below(constant(boundaries, values.dtype), values, True), I32), x.shape)


@lowers("tf.Unique tf.UniqueWithCounts tfl.unique")
def unique(x: Tensor, *, context: LoweringContext) -> list[Tensor]:
    """In order of first appearance. Sorting is stable, so each run of equal values starts with the first of them."""
    place = arange(x.size, I64)
    values, sources = sequences.sort([x, place], 0, lambda a, b, *_: (a < b) | (a.equals(a) & ~b.equals(b)))
    starts = where(values.equals(sequences.shifted(values, 0, 1, constant(0, x.dtype))), 0, place)
    leaders = gather_along(sources, sequences.running_total("maximum", starts, 0), 0)
    first = put_back(place, sources, leaders, lambda old, new: new, x.size)
    kept = sequences.positions_of(first.equals(place))
    ids = gather_along(sequences.running_total("add", convert(first.equals(place), I64), 0, exclusive=True), first, 0)
    counts = put_back(full(kept.shape, 0, I64), ids, constant(1, I64))
    results = [gather_along(x, kept, 0), *(convert(part, context.dtype(1, I32)) for part in (ids, counts))]
    return results if context.kind.endswith("Counts") else results[:2]


@lowers("tf.ListDiff")
def difference(x: Tensor, removed: Tensor, *, context: LoweringContext) -> list[Tensor]:
    kept = sequences.positions_of(~fold("or", expand(x, 1).equals(removed), [1]))
    return [gather_along(x, kept, 0), convert(kept, context.dtype(1, I32))]


@lowers("tf.ApproxTopK")
def approximate_top_k(x: Tensor, *, k: int, reduction_dimension: int = -1, is_max_k: bool = True) -> list[Tensor]:
    axis, last = axis_in(reduction_dimension, x.rank), x.rank - 1
    values, positions = sequences.top_k(arrays.move_axis(x, axis, last), k, is_max_k)
    return [arrays.move_axis(part, last, axis) for part in (values, convert(positions, I32))]


@lowers("tf.NthElement")
def nth_element(x: Tensor, n: Tensor, *, reverse: bool = False) -> Tensor:
    trap_outside(n, x.shape[-1], "tf.NthElement")
    return gather_along(sequences.top_k(x, x.shape[-1], reverse)[0], n, x.rank - 1)
