"""Defines TensorFlow's gathers and scatters."""

from functools import partial

from kernels.algebra import indexing
from kernels.algebra.arrays import (
    concrete_int,
    concrete_ints,
    convert,
    expand_dims,
    full,
    iota,
    normalize_axis,
    reduce_with,
    where,
)
from kernels.algebra.index_checks import adjacent_pairs, trap_outside, vector_is_outside
from kernels.algebra.indexing import DimensionNumbers, flat_offsets, gather_along, overwrite
from kernels.algebra.sorting import nonzero
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.elementwise_division import floor_modulo
from kernels.primitives.builders import (
    Combiner,
    apply,
    arange,
    as_index,
    broadcast_in_dim,
    broadcast_to,
    concatenate,
    constant,
    reshape,
    take,
)
from kernels.primitives.dtypes import I64, ShapeError, row_major
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

# This maps the suffix of a scatter's name to the scalar function that combines an update with the old element.
SCATTER_COMBINERS: dict[str, Combiner] = {
    "Update": overwrite,
    "Add": partial(apply, "add"),
    "Sub": partial(apply, "subtract"),
    "Mul": partial(apply, "multiply"),
    "Div": partial(apply, "divide"),
    "Min": partial(apply, "minimum"),
    "Max": partial(apply, "maximum"),
}


@lowers("tf.Gather tf.GatherV2")
def gather(
    x: Tensor, indices: Tensor, axis: Tensor | int | None = None, *, context: LoweringContext, batch_dims: int = 0
) -> Tensor:
    batch_rank = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    gather_axis = normalize_axis(batch_rank if axis is None else axis, x.rank)
    result = gather_along(x, indices, gather_axis, batch_rank)
    if result.size:
        trap_outside(indices, x.shape[gather_axis], context.op.name)
    return result


def _ignores_bad_indices(context: LoweringContext) -> bool:
    return bool(context.op.get("bad_indices_policy") == "IGNORE")


def _nd_dimension_numbers(x: Tensor, indices: Tensor) -> DimensionNumbers:
    """Returns the dimension numbers of an `Nd` op, whose index vectors address the leading axes of `x`."""
    if not indices.rank or indices.shape[-1] > x.rank:
        raise ShapeError(f"{indices} cannot index {x}")
    index_depth, batch_rank = indices.shape[-1], indices.rank - 1
    return DimensionNumbers(
        window_dims=range(batch_rank, batch_rank + x.rank - index_depth),
        collapsed_dims=range(index_depth),
        start_index_map=range(index_depth),
        index_vector_dim=batch_rank,
    )


@lowers("tf.GatherNd tfl.gather_nd", reads="bad_indices_policy")
def gather_nd(x: Tensor, indices: Tensor, *, context: LoweringContext) -> Tensor:
    dimension_numbers = _nd_dimension_numbers(x, indices)
    index_depth = indices.shape[-1]
    slice_sizes = [1] * index_depth + list(x.shape[index_depth:])
    result = indexing.gather(x, indices, slice_sizes, dimension_numbers)
    if _ignores_bad_indices(context):
        is_bad = vector_is_outside(indices, x.shape)
        return where(broadcast_in_dim(is_bad, result.shape, range(is_bad.rank)), 0, result)
    trap_outside(indices, x.shape[:index_depth], context.op.name)
    return result


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, kind: str) -> Tensor:
    """Scatters with one of `SCATTER_COMBINERS`, and drops an update whose index is out of bounds."""
    dimension_numbers = _nd_dimension_numbers(x, indices)
    expected = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
    if not updates.rank:  # XLA's kernels allow a scalar.
        updates = broadcast_to(updates, expected)
    if updates.shape != expected:
        raise ShapeError(f"the updates must have shape {list(expected)}, but are {updates}")
    return indexing.scatter(x, indices, updates, dimension_numbers, SCATTER_COMBINERS[kind])


def checked_scatter(x: Tensor, indices: Tensor, updates: Tensor, kind: str, context: LoweringContext) -> Tensor:
    """Scatters as `scatter_nd` does, but traps on an index out of bounds, as TensorFlow does on the CPU."""
    result = scatter_nd(x, indices, updates, kind)
    if not _ignores_bad_indices(context):
        trap_outside(indices, x.shape[: indices.shape[-1]], context.op.name)
    return result


def scatter_rows(x: Tensor, indices: Tensor, updates: Tensor, kind: str) -> Tensor:
    """Scatters as `scatter_nd` does, with scalar indices into the first axis."""
    return scatter_nd(x, expand_dims(indices, indices.rank), updates, kind)


@lowers(*(f"tf.TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")), reads="bad_indices_policy")
def tensor_scatter(x: Tensor, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> Tensor:
    return checked_scatter(x, indices, updates, context.op.name.removeprefix("tf.TensorScatter"), context)


@lowers("tf.ScatterNd tfl.scatter_nd", reads="bad_indices_policy")
def scatter_into_zeros(indices: Tensor, updates: Tensor, shape: Tensor, *, context: LoweringContext) -> Tensor:
    return checked_scatter(full(concrete_ints(shape), 0, updates.dtype), indices, updates, "Add", context)


@lowers("tf.OneHot tfl.one_hot")
def one_hot(indices: Tensor, depth: Tensor, on_value: Tensor, off_value: Tensor, *, axis: int = -1) -> Tensor:
    axis, size = normalize_axis(axis, indices.rank + 1), concrete_int(depth)
    classes = iota((*indices.shape[:axis], size, *indices.shape[axis:]), axis, I64)
    hot_classes = expand_dims(convert(as_index(indices, size), I64), axis)
    return where(classes.equals(hot_classes), on_value, off_value)


@lowers("tf.InplaceUpdate tf.InplaceAdd tf.InplaceSub")
def inplace_update(x: Tensor, rows: Tensor, updates: Tensor, *, context: LoweringContext) -> Tensor:
    """Updates rows of `x`. An index that is out of bounds wraps around."""
    rows = floor_modulo(as_index(rows, x.shape[0]), constant(x.shape[0], rows.dtype))
    return scatter_rows(x, rows, updates, context.mnemonic.removeprefix("Inplace"))


@lowers("tf.SparseToDense tfl.sparse_to_dense")
def sparse_to_dense(
    indices: Tensor,
    shape: Tensor,
    values: Tensor,
    default: Tensor,
    *,
    context: LoweringContext,
    validate_indices: bool = True,
) -> Tensor:
    # A scalar or a vector of indices becomes a matrix with one column.
    vectors = reshape(indices, (*indices.shape, 1, 1)[:2])
    defaults = broadcast_to(default, concrete_ints(shape))
    result = checked_scatter(defaults, vectors, broadcast_to(values, vectors.shape[:1]), "Update", context)

    def is_out_of_order() -> Tensor:
        offsets = reduce_with("add", convert(vectors, I64) * constant(row_major(defaults.shape), I64), [1])
        before, after = adjacent_pairs(offsets)
        return after <= before

    if validate_indices and context.op.dialect == "tf":
        trap_where(is_out_of_order, "tf.SparseToDense is given unsorted or repeated indices with validate_indices")
    return result


@lowers("tf.InvertPermutation")
def invert_permutation(permutation: Tensor) -> Tensor:
    zeros = full(permutation.shape, 0, permutation.dtype)

    def is_missing_or_repeated() -> Tensor:
        counts = scatter_rows(zeros, permutation, constant(1, permutation.dtype), "Add")
        return ~counts.equals(1)

    trap_where(is_missing_or_repeated, "tf.InvertPermutation is not given a permutation")
    return scatter_rows(zeros, permutation, arange(permutation.size, permutation.dtype), "Update")


@lowers("tf.DynamicStitch tf.ParallelDynamicStitch")
def dynamic_stitch(*operands: Tensor) -> Tensor:
    count = len(operands) // 2
    all_indices, all_data = operands[:count], operands[count:]
    row_shape = all_data[0].shape[all_indices[0].rank :]
    row_indices = concatenate([reshape(indices, [indices.size]) for indices in all_indices], 0)
    rows = []
    for indices, data in zip(all_indices, all_data, strict=True):
        if data.shape != (*indices.shape, *row_shape):
            raise ShapeError(f"{data} does not hold a row of {list(row_shape)} for each of the indices {indices}")
        rows.append(reshape(data, (indices.size, *row_shape)))
    updates = concatenate(rows, 0)
    trap_where(lambda: row_indices < 0, "tf.DynamicStitch is given a negative index")
    zeros = full((count_ids(row_indices), *row_shape), 0, updates.dtype)
    return scatter_rows(zeros, row_indices, updates, "Update")


def count_ids(ids: Tensor) -> int:
    """Concretizes the number of rows that `ids` imply, which is one more than the greatest."""
    return max(concrete_int(reduce_with("maximum", ids, range(ids.rank))) + 1, 0)


@lowers("tf.DynamicPartition")
def dynamic_partition(x: Tensor, ids: Tensor, *, context: LoweringContext) -> list[Tensor]:
    count = context.op.get("num_partitions", len(context.op.results))
    trap_outside(ids, count, context.op.name)
    rows = reshape(x, (ids.size, *x.shape[ids.rank :]))
    row_ids = reshape(as_index(ids, count), [ids.size])
    return [gather_along(rows, nonzero(row_ids.equals(k)), 0) for k in range(count)]


@lowers("tf.ReverseSequence tfl.reverse_sequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, context: LoweringContext, seq_dim: int, batch_dim: int = 0
) -> Tensor:
    sequence_axis, batch_axis = normalize_axis(seq_dim, x.rank), normalize_axis(batch_dim, x.rank)
    if sequence_axis == batch_axis or lengths.shape != (x.shape[batch_axis],):
        raise ShapeError(f"{lengths} cannot be the lengths along axis {seq_dim} of {x}")
    bound = x.shape[seq_dim] + 1
    trap_outside(lengths, bound, context.op.name)
    lengths = broadcast_in_dim(convert(as_index(lengths, bound), I64), x.shape, [batch_dim])
    index = iota(x.shape, seq_dim, I64)
    distance_to_mirror = where(index < lengths, lengths - 1 - 2 * index, 0)
    return take(x, flat_offsets(x.shape) + distance_to_mirror * row_major(x.shape)[seq_dim])
