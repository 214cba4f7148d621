"""Defines TensorFlow's ops that sort and search: top k, bounds, unique and where."""

from collections.abc import Sequence

import numpy as np

from kernels.algebra import sorting
from kernels.algebra.arrays import (
    concrete_int,
    convert,
    expand_dims,
    full,
    move_axis,
    normalize_axis,
    reduce_with,
    stack,
    where,
)
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import gather_along, overwrite, scatter_flat
from kernels.algebra.scans import cumulative, shift
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, arange, constant, reshape
from kernels.primitives.dtypes import F32, I32, I64, row_major
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where


@lowers("tf.TopKV2 tf.TopK tfl.topk_v2")
def top_k(
    x: Tensor, dynamic_k: Tensor | None = None, *, context: LoweringContext, k: int = 0, sorted: bool = True
) -> list[Tensor]:
    values, indices = sorting.top_k(x, concrete_int(dynamic_k) if dynamic_k else k)
    results = [values, convert(indices, context.dtype(1, I32))]
    if sorted or values.shape[-1] < 2:
        return results
    reason = f"{context.op.name} gives them in any order"
    return [poison_where(lambda: constant(True), result, reason) for result in results]


@lowers("tf.ApproxTopK")
def approx_top_k(x: Tensor, *, k: int, reduction_dimension: int = -1, is_max_k: bool = True) -> list[Tensor]:
    axis, last_axis = normalize_axis(reduction_dimension, x.rank), x.rank - 1
    values, indices = sorting.top_k(move_axis(x, axis, last_axis), k, is_max_k)
    return [move_axis(result, last_axis, axis) for result in (values, convert(indices, I32))]


@lowers("tf.InTopKV2 tf.InTopK")
def in_top_k(scores: Tensor, targets: Tensor, dynamic_k: Tensor | None = None, *, k: int = 0) -> Tensor:
    target_scores = gather_along(scores, targets, 1, batch_rank=1)
    higher_count = reduce_with("add", convert(scores > expand_dims(target_scores, 1), I64), [1])
    is_finite = reduce_with("and", apply("abs", scores) < np.inf, [1])
    is_valid = is_finite & (targets >= 0) & (targets < scores.shape[1])
    return is_valid & (higher_count < (convert(dynamic_k, I64) if dynamic_k else k))


@lowers("tf.NthElement")
def nth_element(x: Tensor, n: Tensor, *, reverse: bool = False) -> Tensor:
    trap_outside(n, x.shape[-1], "tf.NthElement")
    ordered, _ = sorting.top_k(x, x.shape[-1], largest=reverse)
    return gather_along(ordered, n, x.rank - 1)


@lowers("tf.LowerBound tf.UpperBound")
def search_sorted(rows: Tensor, values: Tensor, *, context: LoweringContext) -> Tensor:
    indices = sorting.search_sorted(rows, values, inclusive=context.mnemonic == "UpperBound")
    return convert(indices, context.dtype(default=I32))


@lowers("tf.Bucketize tfl.bucketize")
def bucketize(x: Tensor, *, boundaries: Sequence[float]) -> Tensor:
    dtype = np.result_type(x.dtype, F32) if x.dtype.kind == "f" else F32
    values = convert(reshape(x, [x.size]), dtype)
    buckets = sorting.search_sorted(constant(boundaries, dtype), values, inclusive=True)
    return reshape(convert(buckets, I32), x.shape)


def _first_occurrences(x: Tensor) -> Tensor:
    """Returns, for each element of a vector, the index of the first element that equals it."""

    def nan_last(a: Tensor, b: Tensor, *_: Tensor) -> Tensor:
        return (a < b) | (a.equals(a) & ~b.equals(b))

    index = arange(x.size, I64)
    values, sources = sorting.sort([x, index], 0, nan_last)
    # The sort is stable, so each run of equal values starts with their first occurrence.
    repeats_previous = values.equals(shift(values, 0, 1, constant(0, x.dtype)))
    run_starts = cumulative("maximum", where(repeats_previous, 0, index), 0)
    return scatter_flat(index, sources, gather_along(sources, run_starts, 0), overwrite, lanes=x.size)


@lowers("tf.Unique tf.UniqueWithCounts tfl.unique")
def unique(x: Tensor, *, context: LoweringContext) -> list[Tensor]:
    """Returns the distinct values in order of first occurrence, and each element's index among them."""
    first_occurrences = _first_occurrences(x)
    is_first = first_occurrences.equals(arange(x.size, I64))
    kept = sorting.nonzero(is_first)
    ids = gather_along(cumulative("add", convert(is_first, I64), 0, exclusive=True), first_occurrences, 0)
    index_type = context.dtype(1, I32)
    results = [gather_along(x, kept, 0), convert(ids, index_type)]
    if context.mnemonic == "UniqueWithCounts":
        counts = scatter_flat(full(kept.shape, 0, I64), ids, constant(1, I64))
        results.append(convert(counts, index_type))
    return results


@lowers("tf.ListDiff")
def list_diff(x: Tensor, removed: Tensor, *, context: LoweringContext) -> list[Tensor]:
    is_removed = reduce_with("or", expand_dims(x, 1).equals(removed), [1])
    kept = sorting.nonzero(~is_removed)
    return [gather_along(x, kept, 0), convert(kept, context.dtype(1, I32))]


@lowers("tf.Where tfl.where")
def tf_where(x: Tensor) -> Tensor:
    """Returns the coordinates of each nonzero element, one element to a row."""
    offsets = sorting.nonzero(reshape(~x.equals(0), [x.size]))
    if not x.rank:
        return full((offsets.size, 0), 0, I64)
    axes = zip(row_major(x.shape), x.shape, strict=True)
    return stack([apply("remainder", offsets / stride, size) for stride, size in axes], 1)
