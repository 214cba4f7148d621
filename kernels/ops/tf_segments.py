"""TensorFlow's reductions of rows by their ids."""

from kernels.algebra.arrays import convert, full, integer, integers, iota, stack, where
from kernels.algebra.index_checks import descends, neighbours, trap_outside
from kernels.algebra.indexing import gather_along
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.tf_indexing import count_of_ids, scatter_nd, scatter_rows
from kernels.primitives.builders import apply, broadcast_in_dim, broadcast_to, concatenate, constant, reshape
from kernels.primitives.tensor import I64, ShapeError, Tensor, finite_limits
from kernels.primitives.undefined import trap_where

_KINDS = ("Sum", "Prod", "Min", "Max")


def _combined(kind: str, x: Tensor, ids: Tensor, count: int) -> Tensor:
    low, high = finite_limits(x.dtype)
    how, start = {"Prod": ("Mul", 1), "Min": ("Min", high), "Max": ("Max", low)}.get(kind, ("Add", 0))
    total = scatter_rows(full((count, *x.shape[ids.rank :]), start, x.dtype), ids, x, how)
    if kind in _KINDS:
        return total
    sizes = apply("maximum", _sizes(ids, total), 1)
    return total / (sizes if kind == "Mean" else apply("sqrt", sizes))


def _sizes(ids: Tensor, like: Tensor) -> Tensor:
    sizes = scatter_rows(full(like.shape[:1], 0, ids.dtype), ids, constant(1, ids.dtype), "Add")
    return broadcast_in_dim(convert(sizes, like.dtype), like.shape, [0])


def _trap_unless_sorted(ids: Tensor, count: int, context: LoweringContext) -> None:
    trap_outside(ids, count, context.op.name)
    trap_where(lambda: descends([ids]), f"{context.op.name} is given unsorted segment ids")

    def skips_an_id() -> Tensor:
        before, after = neighbours(concatenate([constant([-1], ids.dtype), ids], 0))
        return after - before > 1

    if context.op.dialect == "tfl":  # Unlike TensorFlow, LiteRT has no empty segments.
        trap_where(skips_an_id, f"{context.op.name} is given segment ids that skip a number")


def _kind(context: LoweringContext) -> str:
    return next(
        kind for kind in (*_KINDS, "Mean", "SqrtN") if f"segment{kind.lower()}" in context.kind.lower().replace("_", "")
    )


@lowers(*(f"tf.UnsortedSegment{kind} tf.Segment{kind}V2 tfl.unsorted_segment_{kind.lower()}" for kind in _KINDS))
def counted_segments(x: Tensor, ids: Tensor, count: Tensor, *, context: LoweringContext) -> Tensor:
    """An unsorted op drops the rows whose ids are negative."""
    size = integer(count)
    if "unsorted" in context.kind.lower():
        trap_where(lambda: convert(ids, I64) >= size, f"{context.op.name} is given a segment id out of range")
    else:
        _trap_unless_sorted(ids, size, context)
    return _combined(_kind(context), x, ids, size)


@lowers(*(f"tf.Segment{kind}" for kind in (*_KINDS, "Mean")), "tfl.segment_sum")
def segments(x: Tensor, ids: Tensor, *, context: LoweringContext) -> Tensor:
    kind, count = _kind(context), count_of_ids(ids)
    _trap_unless_sorted(ids, count, context)
    total = _combined(kind, x, ids, count)
    return where(_sizes(ids, total).equals(0), 0, total) if kind in ("Min", "Max") else total


@lowers(*(f"tf.SparseSegment{kind} tf.SparseSegment{kind}WithNumSegments" for kind in ("Sum", "Mean", "SqrtN")))
def sparse_segments(
    x: Tensor, rows: Tensor, ids: Tensor, count: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    size = integers(count)[0] if count else count_of_ids(ids)
    _trap_unless_sorted(ids, size, context)
    trap_outside(rows, x.shape[0], context.op.name)
    return _combined(_kind(context), gather_along(x, rows, 0), ids, size)


@lowers("tf.Bincount tf.DenseBincount")
def bin_counts(
    ids: Tensor, count: Tensor, weights: Tensor, *, context: LoweringContext, binary_output: bool = False
) -> Tensor:
    trap_where(lambda: ids < 0, f"{context.op.name} is given a negative number")
    is_batched = context.kind == "DenseBincount" and ids.rank == 2
    if weights.size and weights.shape != ids.shape and context.kind == "DenseBincount":
        raise ShapeError(f"the weights {weights} are not like {ids}")
    rows = ids if is_batched else reshape(ids, (1, ids.size))
    is_weighted = weights.size and not binary_output
    weights = reshape(weights, rows.shape) if is_weighted else broadcast_to(constant(1, weights.dtype), rows.shape)
    empty = full((rows.shape[0], *integers(count)), 0, weights.dtype)
    totals = scatter_nd(
        empty, stack([iota(rows.shape, 0, ids.dtype), rows], 2), weights, "Max" if binary_output else "Add"
    )
    return totals if is_batched else reshape(totals, totals.shape[1:])
