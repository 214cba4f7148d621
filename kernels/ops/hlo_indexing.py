"""Defines StableHLO's gather, scatter, dynamic_slice and dynamic_update_slice."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ir.analysis import explanations
from kernels.algebra import arrays, indexing
from kernels.algebra.arrays import concrete_ints, convert, normalize_axis
from kernels.algebra.index_checks import violates_sorted_indices, violates_unique_indices
from kernels.algebra.indexing import DimensionNumbers
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

Ints = Sequence[int]

# These fields are in the order of `DimensionNumbers`. vhlo spells each as an attribute of the op.
_GATHER_FIELDS = "offset_dims collapsed_slice_dims start_index_map operand_batching_dims start_indices_batching_dims"
_SCATTER_FIELDS = (
    "update_window_dims inserted_window_dims scatter_dims_to_operand_dims "
    "input_batching_dims scatter_indices_batching_dims"
)
_GATHER_ATTRIBUTES = f"dimension_numbers {_GATHER_FIELDS} index_vector_dim indices_are_sorted"
_SCATTER_ATTRIBUTES = f"scatter_dimension_numbers {_SCATTER_FIELDS} index_vector_dim indices_are_sorted unique_indices"
_UNSORTED = "is given unsorted indices with indices_are_sorted"


def _read_dimension_numbers(fields: dict[str, Any], field_names: str) -> DimensionNumbers:
    window, collapsed, index_map, operand_batching, indices_batching = (
        fields.get(name, []) for name in field_names.split()
    )
    index_vector_dim = fields.get("index_vector_dim", 0)
    return DimensionNumbers(window, collapsed, index_map, index_vector_dim, operand_batching, indices_batching)


@lowers("hlo.gather hlo.dynamic_gather", reads=_GATHER_ATTRIBUTES)
def gather(
    x: Tensor, indices: Tensor, dynamic_sizes: Tensor | None = None, *, context: LoweringContext, slice_sizes: Ints = ()
) -> Tensor:
    dimension_numbers = _read_dimension_numbers(context.fields("dimension_numbers"), _GATHER_FIELDS)
    sizes = concrete_ints(dynamic_sizes) if dynamic_sizes else list(map(int, slice_sizes))
    return _checked_gather(x, indices, sizes, dimension_numbers, context)


@lowers("tf.XlaGather", reads=_GATHER_ATTRIBUTES)
def xla_gather(x: Tensor, indices: Tensor, slice_sizes: Tensor, *, context: LoweringContext) -> Tensor:
    dimension_numbers = _read_dimension_numbers(explanations.dimension_numbers(context.op), _GATHER_FIELDS)
    return _checked_gather(x, indices, concrete_ints(slice_sizes), dimension_numbers, context)


def _checked_gather(
    x: Tensor, indices: Tensor, slice_sizes: Ints, dimension_numbers: DimensionNumbers, context: LoweringContext
) -> Tensor:
    result = indexing.gather(x, indices, slice_sizes, dimension_numbers)
    if any(size > limit for size, limit in zip(slice_sizes, x.shape, strict=True)):
        raise ShapeError(f"slices of {list(slice_sizes)} cannot be taken from {x}")
    if context.op.get("indices_are_sorted"):
        reason = f"{context.op.name} {_UNSORTED}"
        trap_where(lambda: violates_sorted_indices(x, indices, dimension_numbers, slice_sizes), reason)
    return result


@lowers("mhlo.torch_index_select stablehlo.torch_index_select")
def torch_index_select(x: Tensor, indices: Tensor, *, dim: int, batch_dims: int) -> Tensor:
    return indexing.gather_along(x, indices, normalize_axis(dim, x.rank), batch_dims)


@lowers("hlo.scatter", reads=_SCATTER_ATTRIBUTES)
def scatter(*operands: Tensor, context: LoweringContext) -> list[Tensor]:
    """Scatters into each input by itself, so a body that mixes the inputs is refused."""
    count = len(operands) // 2
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    dimension_numbers = _read_dimension_numbers(context.fields("scatter_dimension_numbers"), _SCATTER_FIELDS)
    body = context.combiner()

    def combine_one(k: int, old: Tensor, new: Tensor) -> Tensor:
        # The other inputs' elements are unbound placeholders, which a body cannot read without being refused.
        unbound = [builders.placeholder((), context.dtype(j)) for j in range(count)]
        before, after = unbound[:k], unbound[k + 1 :]
        return body(*before, old, *after, *before, new, *after)[k]

    results = []
    for k in range(count):
        x, update = convert(inputs[k], context.dtype(k)), convert(updates[k], context.dtype(k))
        results.append(indexing.scatter(x, indices, update, dimension_numbers, partial(combine_one, k)))
    _check_scatter_flags(operands[0], indices, operands[-1], dimension_numbers, context)
    return results


@lowers("tf.XlaScatter", reads=f"dimension_numbers {_SCATTER_ATTRIBUTES}")
def xla_scatter(
    x: Tensor, indices: Tensor, updates: Tensor, *, context: LoweringContext, update_computation: str
) -> Tensor:
    dimension_numbers = _read_dimension_numbers(explanations.dimension_numbers(context.op), _SCATTER_FIELDS)
    result = indexing.scatter(x, indices, updates, dimension_numbers, context.function(update_computation))
    _check_scatter_flags(x, indices, updates, dimension_numbers, context)
    return result


def _check_scatter_flags(
    x: Tensor, indices: Tensor, updates: Tensor, dimension_numbers: DimensionNumbers, context: LoweringContext
) -> None:
    """Traps if the op declares `indices_are_sorted` or `unique_indices`, and its indices are not so."""
    if context.op.get("indices_are_sorted"):
        trap_where(lambda: violates_sorted_indices(x, indices, dimension_numbers), f"{context.op.name} {_UNSORTED}")
    if context.op.get("unique_indices"):
        reason = f"{context.op.name} updates an element twice with unique_indices"
        trap_where(lambda: violates_unique_indices(x, indices, updates, dimension_numbers), reason)


@lowers("hlo.dynamic_slice")
def dynamic_slice(x: Tensor, *starts: Tensor, slice_sizes: Ints) -> Tensor:
    return builders.take(x, indexing.dynamic_slice_offsets(x, starts, list(map(int, slice_sizes))))


@lowers("tf.XlaDynamicSlice")
def xla_dynamic_slice(x: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    return dynamic_slice(x, *arrays.unstack(starts, 0), slice_sizes=concrete_ints(sizes))


@lowers("hlo.dynamic_update_slice")
def dynamic_update_slice(x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    offsets = indexing.dynamic_slice_offsets(x, starts, update.shape)
    return indexing.scatter_flat(x, offsets, update, indexing.overwrite, lanes=update.size)


@lowers("tf.XlaDynamicUpdateSlice tfl.dynamic_update_slice")
def xla_dynamic_update_slice(x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    return dynamic_update_slice(x, update, *arrays.unstack(starts, 0))
