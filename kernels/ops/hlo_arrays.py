"""Defines StableHLO's ops that create, reshape, slice, pad and concatenate tensors.

In every `hlo*` file, mhlo and vhlo share the definitions, and a `tf.Xla*` op stands beside the op that it wraps.
"""

from collections.abc import Sequence

from kernels.algebra import arrays
from kernels.algebra.arrays import concrete_ints
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import Padding
from kernels.primitives.dtypes import I32, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

Ints = Sequence[int]


@lowers("hlo.iota")
def iota(*, context: LoweringContext, iota_dimension: int) -> Tensor:
    return arrays.iota(context.shape(), iota_dimension, context.dtype())


@lowers("hlo.dynamic_iota")
def dynamic_iota(shape: Tensor, *, context: LoweringContext, iota_dimension: int) -> Tensor:
    return arrays.iota(concrete_ints(shape), iota_dimension, context.dtype())


@lowers("hlo.reshape")
def reshape(x: Tensor, *, context: LoweringContext) -> Tensor:
    return builders.reshape(x, context.shape())


@lowers("hlo.broadcast")
def broadcast(x: Tensor, *, broadcast_sizes: Ints) -> Tensor:
    return builders.broadcast_to(x, (*broadcast_sizes, *x.shape))


@lowers("hlo.broadcast_in_dim")
def broadcast_in_dim(x: Tensor, *, context: LoweringContext, broadcast_dimensions: Ints) -> Tensor:
    return _broadcast(x, context.shape(), broadcast_dimensions)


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
    def trap(reason: str) -> None:
        trap_where(lambda: builders.constant(True), f"{context.op.name} {reason}")

    result = _broadcast(x, concrete_ints(shape), broadcast_dimensions)
    for axis in known_nonexpanding_dimensions:
        if x.shape[arrays.normalize_axis(axis, x.rank)] != result.shape[broadcast_dimensions[axis]]:
            trap("expands a known_nonexpanding_dimension")
    for axis in known_expanding_dimensions:
        if x.shape[arrays.normalize_axis(axis, x.rank)] != 1:
            trap("does not expand a known_expanding_dimension")
    return result


def _broadcast(x: Tensor, shape: Ints, axes: Ints) -> Tensor:
    if not len(axes) == len(set(axes)) == x.rank:
        raise ShapeError(f"{x} does not broadcast along the axes {list(map(int, axes))}")
    return builders.broadcast_in_dim(x, shape, list(axes))


@lowers("hlo.transpose")
def transpose(x: Tensor, *, permutation: Ints) -> Tensor:
    return arrays.transpose(x, list(permutation))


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
    return arrays.slice_ranges(x, list(map(range, start_indices, limit_indices, strides)))


@lowers("hlo.real_dynamic_slice")
def real_dynamic_slice(x: Tensor, starts: Tensor, limits: Tensor, strides: Tensor) -> Tensor:
    return hlo_slice(
        x, start_indices=concrete_ints(starts), limit_indices=concrete_ints(limits), strides=concrete_ints(strides)
    )


@lowers("hlo.concatenate")
def concatenate(first: Tensor, *rest: Tensor, dimension: int) -> Tensor:
    return builders.concatenate([first, *rest], dimension)


@lowers("hlo.pad")
def pad(x: Tensor, fill: Tensor, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints) -> Tensor:
    amounts = zip(edge_padding_low, edge_padding_high, interior_padding, strict=True)
    return builders.pad(x, fill, [Padding(*map(int, amount)) for amount in amounts])


@lowers("hlo.dynamic_pad tf.XlaPad")
def dynamic_pad(x: Tensor, fill: Tensor, low: Tensor, high: Tensor, interior: Tensor) -> Tensor:
    return builders.pad(x, fill, list(map(Padding, concrete_ints(low), concrete_ints(high), concrete_ints(interior))))


@lowers("hlo.get_dimension_size")
def get_dimension_size(x: Tensor, *, dimension: int) -> Tensor:
    return builders.constant(x.shape[arrays.normalize_axis(dimension, x.rank)], I32)


@lowers("hlo.set_dimension_size")
def set_dimension_size(x: Tensor, size: Tensor, *, dimension: int) -> Tensor:
    return arrays.pad_or_truncate(x, dimension, *concrete_ints(size))
