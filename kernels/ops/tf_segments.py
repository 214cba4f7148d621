"""Defines TensorFlow's segment reductions and bincounts, which reduce the rows that share an id."""

from kernels.algebra.arrays import concrete_int, concrete_ints, convert, full, iota, stack, where
from kernels.algebra.index_checks import adjacent_pairs, is_unsorted, trap_outside
from kernels.algebra.indexing import gather_along
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.tf_indexing import count_ids, scatter_nd, scatter_rows
from kernels.primitives.builders import apply, broadcast_in_dim, concatenate, constant, reshape
from kernels.primitives.dtypes import I64, ShapeError, finite_limits
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

_REDUCTIONS = ("Sum", "Prod", "Min", "Max")
_AVERAGES = ("Mean", "SqrtN")  # These divide a sum by the segment's size, or by its square root.


def _reduction_of(context: LoweringContext) -> str:
    """Finds the reduction in an op's name, such as `Max` in `tf.SegmentMaxV2` or in `tfl.unsorted_segment_max`."""
    name = context.mnemonic.lower().replace("_", "")
    return next(reduction for reduction in _REDUCTIONS + _AVERAGES if f"segment{reduction.lower()}" in name)


def _reduce_segments(reduction: str, x: Tensor, ids: Tensor, count: int) -> Tensor:
    lowest, highest = finite_limits(x.dtype)
    scatters = {"Prod": ("Mul", 1), "Min": ("Min", highest), "Max": ("Max", lowest)}
    scatter_kind, init_value = scatters.get(reduction, ("Add", 0))
    result = scatter_rows(full((count, *x.shape[ids.rank :]), init_value, x.dtype), ids, x, scatter_kind)
    if reduction not in _AVERAGES:
        return result
    sizes = apply("maximum", _segment_sizes(ids, result), 1)
    return result / (sizes if reduction == "Mean" else apply("sqrt", sizes))


def _segment_sizes(ids: Tensor, like: Tensor) -> Tensor:
    """Counts the rows of each segment, in the shape and element type of `like`."""
    sizes = scatter_rows(full(like.shape[:1], 0, ids.dtype), ids, constant(1, ids.dtype), "Add")
    return broadcast_in_dim(convert(sizes, like.dtype), like.shape, [0])


def _trap_unless_sorted(ids: Tensor, count: int, context: LoweringContext) -> None:
    trap_outside(ids, count, context.op.name)
    trap_where(lambda: is_unsorted([ids]), f"{context.op.name} is given unsorted segment ids")

    def skips_an_id() -> Tensor:
        before, after = adjacent_pairs(concatenate([constant([-1], ids.dtype), ids], 0))
        return after - before > 1

    if context.op.dialect == "tfl":  # Unlike TensorFlow, LiteRT has no empty segments.
        trap_where(skips_an_id, f"{context.op.name} is given segment ids that skip a number")


@lowers("tf.UnsortedSegmentSum tf.UnsortedSegmentProd tf.UnsortedSegmentMin tf.UnsortedSegmentMax")
@lowers("tfl.unsorted_segment_sum tfl.unsorted_segment_prod tfl.unsorted_segment_min tfl.unsorted_segment_max")
def unsorted_segment_reduce(x: Tensor, ids: Tensor, num_segments: Tensor, *, context: LoweringContext) -> Tensor:
    """Reduces the segments, and drops the rows whose ids are negative."""
    count = concrete_int(num_segments)
    trap_where(lambda: convert(ids, I64) >= count, f"{context.op.name} is given a segment id out of range")
    return _reduce_segments(_reduction_of(context), x, ids, count)


@lowers("tf.SegmentSum tf.SegmentProd tf.SegmentMin tf.SegmentMax tf.SegmentMean tfl.segment_sum")
def segment_reduce(x: Tensor, ids: Tensor, *, context: LoweringContext) -> Tensor:
    reduction, count = _reduction_of(context), count_ids(ids)
    _trap_unless_sorted(ids, count, context)
    result = _reduce_segments(reduction, x, ids, count)
    if reduction in ("Min", "Max"):
        return where(_segment_sizes(ids, result).equals(0), 0, result)
    return result


@lowers("tf.SegmentSumV2 tf.SegmentProdV2 tf.SegmentMinV2 tf.SegmentMaxV2")
def segment_reduce_v2(x: Tensor, ids: Tensor, num_segments: Tensor, *, context: LoweringContext) -> Tensor:
    count = concrete_int(num_segments)
    _trap_unless_sorted(ids, count, context)
    return _reduce_segments(_reduction_of(context), x, ids, count)


@lowers("tf.SparseSegmentSum tf.SparseSegmentMean tf.SparseSegmentSqrtN")
@lowers("tf.SparseSegmentSumWithNumSegments tf.SparseSegmentMeanWithNumSegments tf.SparseSegmentSqrtNWithNumSegments")
def sparse_segment_reduce(
    x: Tensor, indices: Tensor, ids: Tensor, num_segments: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    count = concrete_ints(num_segments)[0] if num_segments else count_ids(ids)
    _trap_unless_sorted(ids, count, context)
    trap_outside(indices, x.shape[0], context.op.name)
    return _reduce_segments(_reduction_of(context), gather_along(x, indices, 0), ids, count)


@lowers("tf.Bincount tf.DenseBincount")
def bincount(
    ids: Tensor, size: Tensor, weights: Tensor, *, context: LoweringContext, binary_output: bool = False
) -> Tensor:
    trap_where(lambda: ids < 0, f"{context.op.name} is given a negative number")
    is_dense = context.mnemonic == "DenseBincount"
    if is_dense and weights.size and weights.shape != ids.shape:
        raise ShapeError(f"the weights {weights} are not like {ids}")
    is_batched = is_dense and ids.rank == 2
    rows = ids if is_batched else reshape(ids, (1, ids.size))
    is_weighted = weights.size > 0 and not binary_output
    updates = reshape(weights, rows.shape) if is_weighted else full(rows.shape, 1, weights.dtype)
    zeros = full((rows.shape[0], *concrete_ints(size)), 0, weights.dtype)
    row_and_bin = stack([iota(rows.shape, 0, ids.dtype), rows], 2)
    totals = scatter_nd(zeros, row_and_bin, updates, "Max" if binary_output else "Add")
    return totals if is_batched else reshape(totals, totals.shape[1:])
