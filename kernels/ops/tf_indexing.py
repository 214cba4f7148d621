"""TensorFlow's gathers and scatters."""

from kernels.algebra import indexing
from kernels.algebra.arrays import axis_in, convert, expand, fold, full, integer, integers, iota, stack, where
from kernels.algebra.index_checks import neighbours, trap_outside, vector_is_outside
from kernels.algebra.indexing import Addressing, gather_along, numbered
from kernels.algebra.sequences import positions_of
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.elementwise import floor_modulo
from kernels.primitives.builders import (
    apply,
    arange,
    as_index,
    broadcast_in_dim,
    broadcast_to,
    concatenate,
    constant,
    reshape,
    row_major,
    take,
)
from kernels.primitives.tensor import I64, ShapeError, Tensor
from kernels.primitives.undefined import trap_where

COMBINERS = {
    "Update": "",
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "minimum",
    "Max": "maximum",
}


@lowers("tf.Gather tf.GatherV2")
def gather(
    x: Tensor, indices: Tensor, axis: Tensor | int | None = None, *, context: LoweringContext, batch_dims: int = 0
) -> Tensor:
    batch_rank = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    along = axis_in(batch_rank if axis is None else axis, x.rank)
    result = gather_along(x, indices, along, batch_rank)
    if result.size:
        trap_outside(indices, x.shape[along], context.op.name)
    return result


def _ignores_bad_indices(context: LoweringContext) -> bool:
    return bool(context.op.get("bad_indices_policy") == "IGNORE")


def _by_leading_axes(x: Tensor, indices: Tensor) -> Addressing:
    if not indices.rank or indices.shape[-1] > x.rank:
        raise ShapeError(f"{indices} cannot index {x}")
    depth, last = indices.shape[-1], indices.rank - 1
    return Addressing(range(last, last + x.rank - depth), range(depth), range(depth), last)


@lowers("tf.GatherNd tfl.gather_nd", reads="bad_indices_policy")
def gather_nd(x: Tensor, indices: Tensor, *, context: LoweringContext) -> Tensor:
    how = _by_leading_axes(x, indices)
    result = indexing.gather(x, indices, [1 if k in how.indexed_axes else n for k, n in enumerate(x.shape)], how)
    if _ignores_bad_indices(context):
        is_bad = vector_is_outside(indices, x.shape)
        return where(broadcast_in_dim(is_bad, result.shape, range(is_bad.rank)), 0, result)
    trap_outside(indices, x.shape[: indices.shape[-1]], context.op.name)
    return result


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, kind: str) -> Tensor:
    how = _by_leading_axes(x, indices)
    wanted = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    updates = updates if updates.rank else broadcast_to(updates, wanted)  # which XLA's kernels allow
    if updates.shape != wanted:
        raise ShapeError(f"the updates must have shape {list(wanted)}, but are {updates}")
    function = COMBINERS[kind]
    return indexing.scatter(x, indices, updates, how, lambda old, new: apply(function, old, new) if function else new)


def checked_scatter(x: Tensor, indices: Tensor, updates: Tensor, kind: str, context: LoweringContext) -> Tensor:
    """Fails on an index out of range, as TensorFlow does on the CPU. `scatter_nd` drops that update."""
    result = scatter_nd(x, indices, updates, kind)
    if not _ignores_bad_indices(context):
        trap_outside(indices, x.shape[: indices.shape[-1]], context.op.name)
    return result


def scatter_rows(x: Tensor, indices: Tensor, updates: Tensor, kind: str) -> Tensor:
    return scatter_nd(x, expand(indices, indices.rank), updates, kind)


@lowers(*(f"tf.TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")), reads="bad_indices_policy")
def tensor_scatter(x: Tensor, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> Tensor:
    return checked_scatter(x, indices, updates, context.op.name.removeprefix("tf.TensorScatter"), context)


@lowers("tf.ScatterNd tfl.scatter_nd", reads="bad_indices_policy")
def scatter_into_zeros(indices: Tensor, updates: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    return checked_scatter(full(integers(shape), 0, updates.dtype), indices, updates, "Add", context)


@lowers("tf.OneHot tfl.one_hot")
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = -1) -> Tensor:
    axis, size = axis_in(axis, indices.rank + 1), integer(depth)
    places = iota((*indices.shape[:axis], size, *indices.shape[axis:]), axis, I64)
    return where(places.equals(expand(convert(as_index(indices, size), I64), axis)), on, off)


@lowers("tf.InplaceUpdate tf.InplaceAdd tf.InplaceSub")
def change_rows(x: Tensor, rows: Tensor, updates: Tensor, *, context: LoweringContext) -> Tensor:
    """A row's number wraps around."""
    rows = floor_modulo(as_index(rows, x.shape[0]), constant(x.shape[0], rows.dtype))
    return scatter_rows(x, rows, updates, context.kind.removeprefix("Inplace"))


@lowers("tf.SparseToDense tfl.sparse_to_dense")
def to_dense(
    indices: Tensor,
    shape: Tensor,
    values: Tensor,
    default: Tensor,
    *,
    context: LoweringContext,
    validate_indices: bool = True,
) -> Tensor:
    vectors, blank = reshape(indices, (*indices.shape, 1, 1)[:2]), broadcast_to(default, integers(shape))
    result = checked_scatter(blank, vectors, broadcast_to(values, vectors.shape[:1]), "Update", context)

    def is_out_of_order() -> Tensor:
        before, after = neighbours(fold("add", convert(vectors, I64) * constant(row_major(blank.shape), I64), [1]))
        return after <= before

    if validate_indices and context.op.dialect == "tf":
        trap_where(is_out_of_order, "tf.SparseToDense is given unsorted or repeated indices with validate_indices")
    return result


@lowers("tf.InvertPermutation")
def invert_permutation(order: Tensor) -> Tensor:
    blank = full(order.shape, 0, order.dtype)
    trap_where(
        lambda: ~scatter_rows(blank, order, constant(1, order.dtype), "Add").equals(1),
        "tf.InvertPermutation is not given a permutation",
    )
    return scatter_rows(blank, order, arange(order.size, order.dtype), "Update")


@lowers("tf.DynamicStitch tf.ParallelDynamicStitch")
def stitch(*operands: Tensor) -> Tensor:
    indices, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    row, rows = parts[0].shape[indices[0].rank :], concatenate([reshape(part, [part.size]) for part in indices], 0)
    for at, part in zip(indices, parts, strict=True):
        if part.shape != (*at.shape, *row):
            raise ShapeError(f"{part} does not hold a row of {list(row)} for each of the indices {at}")
    updates = concatenate([reshape(part, (at.size, *row)) for at, part in zip(indices, parts, strict=True)], 0)
    trap_where(lambda: rows < 0, "tf.DynamicStitch is given a negative index")
    return scatter_rows(full((count_of_ids(rows), *row), 0, updates.dtype), rows, updates, "Update")


def count_of_ids(ids: Tensor) -> int:
    return max(integers(fold("maximum", ids, range(ids.rank)))[0] + 1, 0)


@lowers("tf.DynamicPartition")
def partition(x: Tensor, ids: Tensor, *, context: LoweringContext) -> list[Tensor]:
    count = context.op.get("num_partitions", len(context.op.results))
    trap_outside(ids, count, context.op.name)
    rows, ids = reshape(x, (ids.size, *x.shape[ids.rank :])), reshape(as_index(ids, count), [ids.size])
    return [gather_along(rows, positions_of(ids.equals(k)), 0) for k in range(count)]


@lowers("tf.Where tfl.where")
def true_positions(x: Tensor) -> Tensor:
    offsets = positions_of(reshape(~x.equals(0), [x.size]))
    columns = [apply("remainder", offsets / step, size) for step, size in zip(row_major(x.shape), x.shape, strict=True)]
    return stack(columns, 1) if columns else full((offsets.size, 0), 0, I64)


@lowers("tf.ReverseSequence tfl.reverse_sequence")
def reverse_sequences(
    x: Tensor, lengths: Tensor, *, context: LoweringContext, seq_dim: int, batch_dim: int = 0
) -> Tensor:
    along, across = axis_in(seq_dim, x.rank), axis_in(batch_dim, x.rank)
    if along == across or lengths.shape != (x.shape[across],):
        raise ShapeError(f"{lengths} cannot be the lengths along axis {seq_dim} of {x}")
    trap_outside(lengths, x.shape[seq_dim] + 1, context.op.name)
    lengths = broadcast_in_dim(convert(as_index(lengths, x.shape[seq_dim] + 1), I64), x.shape, [batch_dim])
    place = iota(x.shape, seq_dim, I64)
    moves = where(place < lengths, lengths - 1 - 2 * place, 0)
    return take(x, numbered(x.shape) + moves * row_major(x.shape)[seq_dim])
