"""StableHLO's ops that make, move and index tensors. mhlo and vhlo spell the same ones."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ir.analysis.explanations import dimension_numbers
from kernels.algebra import arrays, indexing, sequences
from kernels.algebra.arrays import convert, integers, transpose
from kernels.algebra.index_checks import is_written_twice, starts_descend
from kernels.algebra.indexing import Addressing
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import Padding
from kernels.primitives.tensor import I32, ShapeError, Tensor
from kernels.primitives.undefined import poison_where, trap_where

Ints = Sequence[int]
# These fields are in the order of `Addressing`. vhlo spells each as an attribute.
_GATHER_FIELDS = "offset_dims collapsed_slice_dims start_index_map operand_batching_dims start_indices_batching_dims"
_SCATTER_FIELDS = "update_window_dims inserted_window_dims scatter_dims_to_operand_dims input_batching_dims "
_SCATTER_FIELDS += "scatter_indices_batching_dims"
_OF_GATHER = f"dimension_numbers {_GATHER_FIELDS} index_vector_dim indices_are_sorted"
_OF_SCATTER = f"scatter_dimension_numbers {_SCATTER_FIELDS} index_vector_dim indices_are_sorted unique_indices"
_UNSORTED = "is given unsorted indices with indices_are_sorted"


@lowers("hlo.iota")
def iota(*, context: LoweringContext, iota_dimension: int) -> Tensor:
    return arrays.iota(context.shape(), iota_dimension, context.dtype())


@lowers("hlo.reshape")
def reshape(x: Tensor, *, context: LoweringContext) -> Tensor:
    return builders.reshape(x, context.shape())


@lowers("hlo.broadcast_in_dim")
def broadcast_in_dim(x: Tensor, *, context: LoweringContext, broadcast_dimensions: Ints) -> Tensor:
    return _broadcast(x, context.shape(), broadcast_dimensions)


def _broadcast(x: Tensor, shape: Ints, axes: Ints) -> Tensor:
    if not len(axes) == len(set(axes)) == x.rank:
        raise ShapeError(f"{x} does not broadcast along the axes {list(map(int, axes))}")
    return builders.broadcast_in_dim(x, shape, list(axes))


@lowers("hlo.broadcast")
def broadcast(x: Tensor, *, broadcast_sizes: Ints) -> Tensor:
    return builders.broadcast_to(x, (*broadcast_sizes, *x.shape))


@lowers("hlo.transpose")
def hlo_transpose(x: Tensor, *, permutation: Ints) -> Tensor:
    return transpose(x, list(permutation))


@lowers("hlo.reverse")
def reverse(x: Tensor, *, dimensions: Ints) -> Tensor:
    return arrays.reverse(x, list(dimensions))


@lowers("hlo.slice")
def hlo_slice(x: Tensor, *, start_indices: Ints, limit_indices: Ints, strides: Ints) -> Tensor:
    if not len(start_indices) == len(limit_indices) == len(strides) == x.rank:
        raise ShapeError(f"its bounds do not have the rank of {x}")
    for start, limit, stride, size in zip(start_indices, limit_indices, strides, x.shape, strict=True):
        if not 0 <= start <= limit <= size or stride < 1:
            raise ShapeError(f"the slice {start}:{limit}:{stride} reaches outside {x}")
    return arrays.sliced(x, list(map(range, start_indices, limit_indices, strides)))


@lowers("hlo.concatenate")
def concatenate(first: Tensor, *rest: Tensor, dimension: int) -> Tensor:
    return builders.concatenate([first, *rest], dimension)


@lowers("hlo.pad")
def pad(x: Tensor, fill: Tensor, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints) -> Tensor:
    amounts = zip(edge_padding_low, edge_padding_high, interior_padding, strict=True)
    return builders.pad(x, fill, [Padding(*map(int, amount)) for amount in amounts])


@lowers("hlo.get_dimension_size")
def dimension_size(x: Tensor, *, dimension: int) -> Tensor:
    return builders.constant(x.shape[arrays.axis_in(dimension, x.rank)], I32)


@lowers("hlo.gather hlo.dynamic_gather", reads=_OF_GATHER)
def gather(
    x: Tensor, indices: Tensor, sizes: Tensor | None = None, *, context: LoweringContext, slice_sizes: Ints = ()
) -> Tensor:
    how = _addressing(context.fields("dimension_numbers"), _GATHER_FIELDS)
    return _gathered(x, indices, integers(sizes) if sizes else list(map(int, slice_sizes)), how, context)


def _gathered(x: Tensor, indices: Tensor, sizes: Ints, how: Addressing, context: LoweringContext) -> Tensor:
    result = indexing.gather(x, indices, sizes, how)
    if any(size > limit for size, limit in zip(sizes, x.shape, strict=True)):
        raise ShapeError(f"slices of {list(sizes)} cannot be taken from {x}")
    if context.op.get("indices_are_sorted"):
        trap_where(lambda: starts_descend(x, indices, how, sizes), f"{context.op.name} {_UNSORTED}")
    return result


def _hold_to_promises(x: Tensor, indices: Tensor, updates: Tensor, how: Addressing, context: LoweringContext) -> None:
    if context.op.get("indices_are_sorted"):
        trap_where(lambda: starts_descend(x, indices, how), f"{context.op.name} {_UNSORTED}")
    if context.op.get("unique_indices"):
        reason = f"{context.op.name} updates an element twice with unique_indices"
        trap_where(lambda: is_written_twice(x, indices, updates, how), reason)


@lowers("mhlo.torch_index_select stablehlo.torch_index_select")
def index_select(x: Tensor, indices: Tensor, *, dim: int, batch_dims: int) -> Tensor:
    return indexing.gather_along(x, indices, arrays.axis_in(dim, x.rank), batch_dims)


@lowers("hlo.scatter", reads=_OF_SCATTER)
def scatter(*operands: Tensor, context: LoweringContext) -> list[Tensor]:
    count, combine = len(operands) // 2, context.combiner()
    how = _addressing(context.fields("scatter_dimension_numbers"), _SCATTER_FIELDS)

    def scattered(k: int) -> Tensor:
        def alone(old: Tensor, new: Tensor) -> Tensor:
            # A body that mixes its tensors reads these strangers, and is refused.
            strangers = [builders.placeholder((), context.dtype(j)) for j in range(count)]
            return combine(*strangers[:k], old, *strangers[k + 1 :], *strangers[:k], new, *strangers[k + 1 :])[k]

        x, updates = (convert(operands[at], context.dtype(k)) for at in (k, count + 1 + k))
        return indexing.scatter(x, operands[count], updates, how, alone)

    results = list(map(scattered, range(count)))
    _hold_to_promises(operands[0], operands[count], operands[-1], how, context)
    return results


def _addressing(numbers: dict[str, Any], fields: str) -> Addressing:
    window, collapsed, indexed, operand_batch, index_batch = (numbers.get(name, []) for name in fields.split())
    return Addressing(window, collapsed, indexed, numbers.get("index_vector_dim", 0), operand_batch, index_batch)


@lowers("hlo.dynamic_slice")
def dynamic_slice(x: Tensor, *starts: Tensor, slice_sizes: Ints) -> Tensor:
    return builders.take(x, indexing.window_at(x, starts, list(map(int, slice_sizes))))


@lowers("hlo.dynamic_update_slice")
def dynamic_update_slice(x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    return indexing.put_back(x, indexing.window_at(x, starts, update.shape), update, lambda old, new: new, update.size)


@lowers("hlo.dynamic_iota")
def dynamic_iota(shape: Tensor, *, context: LoweringContext, iota_dimension: int) -> Tensor:
    return arrays.iota(integers(shape), iota_dimension, context.dtype())


@lowers("hlo.dynamic_broadcast_in_dim")
def dynamic_broadcast_in_dim(
    x: Tensor,
    shape: Tensor,
    *,
    context: LoweringContext,
    broadcast_dimensions: Ints,
    known_expanding_dimensions: Ints = (),
    known_nonexpanding_dimensions: Ints = (),
) -> Tensor:
    result = _broadcast(x, integers(shape), broadcast_dimensions)
    for axis in known_nonexpanding_dimensions:
        if x.shape[arrays.axis_in(axis, x.rank)] != result.shape[broadcast_dimensions[axis]]:
            trap_where(lambda: builders.constant(True), f"{context.op.name} expands a known_nonexpanding_dimension")
    for axis in known_expanding_dimensions:
        if x.shape[arrays.axis_in(axis, x.rank)] != 1:
            trap_where(
                lambda: builders.constant(True), f"{context.op.name} does not expand a known_expanding_dimension"
            )
    return result


@lowers("hlo.dynamic_pad tf.XlaPad")
def dynamic_pad(x: Tensor, fill: Tensor, low: Tensor, high: Tensor, interior: Tensor) -> Tensor:
    return builders.pad(x, fill, list(map(Padding, integers(low), integers(high), integers(interior))))


@lowers("hlo.real_dynamic_slice")
def real_dynamic_slice(x: Tensor, starts: Tensor, limits: Tensor, strides: Tensor) -> Tensor:
    return hlo_slice(x, start_indices=integers(starts), limit_indices=integers(limits), strides=integers(strides))


@lowers("hlo.set_dimension_size")
def set_dimension_size(x: Tensor, size: Tensor, *, dimension: int) -> Tensor:
    return arrays.fitted(x, dimension, *integers(size))


@lowers("hlo.map")
def hlo_map(*operands: Tensor, context: LoweringContext) -> Tensor:
    return builders.on_elements(context.combiner(), operands)


@lowers("hlo.sort")
def sort(*xs: Tensor, context: LoweringContext, dimension: int = -1, is_stable: bool = False) -> list[Tensor]:
    """The sort is always stable, but without `is_stable` nothing may rely on the order of ties."""
    axis = arrays.axis_in(dimension, xs[0].rank)
    results = sequences.sort(xs, axis, context.combiner())
    if is_stable:
        return results
    reason = f"{context.op.name} may put ties in any order without is_stable"
    return [
        poison_where(partial(sequences.could_swap, x, results, axis, context.combiner()), x, reason) for x in results
    ]


@lowers("chlo.top_k mhlo.topk")
def top_k(x: Tensor, *, k: int, largest: bool = True) -> list[Tensor]:
    values, positions = sequences.top_k(x, k, largest)
    return [values, convert(positions, I32)]


@lowers("tf.XlaDynamicSlice")
def slice_at_vector(x: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    return dynamic_slice(x, *arrays.unstack(starts, 0), slice_sizes=integers(sizes))


@lowers("tf.XlaDynamicUpdateSlice tfl.dynamic_update_slice")
def update_at_vector(x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    return dynamic_update_slice(x, update, *arrays.unstack(starts, 0))


@lowers("tf.XlaGather", reads=_OF_GATHER)
def xla_gather(x: Tensor, indices: Tensor, sizes: Tensor, *, context: LoweringContext) -> Tensor:
    return _gathered(x, indices, integers(sizes), _addressing(dimension_numbers(context.op), _GATHER_FIELDS), context)


@lowers("tf.XlaScatter", reads=f"dimension_numbers {_OF_SCATTER}")
def xla_scatter(
    x: Tensor, indices: Tensor, updates: Tensor, *, context: LoweringContext, update_computation: str
) -> Tensor:
    how = _addressing(dimension_numbers(context.op), _SCATTER_FIELDS)
    result = indexing.scatter(x, indices, updates, how, context.function(update_computation))
    _hold_to_promises(x, indices, updates, how, context)
    return result


@lowers("tf.XlaSort tf.XlaKeyValueSort")
def xla_sort(*xs: Tensor) -> list[Tensor]:
    return sequences.sort(xs, xs[0].rank - 1, lambda a, b, *_: sequences.sort_key(a) < sequences.sort_key(b))


@lowers("tf.XlaVariadicSort")
def xla_sort_with(*operands: Tensor, context: LoweringContext, comparator: str) -> list[Tensor]:
    return sequences.sort(operands[:-1], arrays.axis_in(operands[-1], operands[0].rank), context.function(comparator))
