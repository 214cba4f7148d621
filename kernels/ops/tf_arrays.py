"""Defines TensorFlow's ops that create, reshape, concatenate and split tensors.

In every `tf_*` file, a LiteRT builtin that computes the same as a TensorFlow op shares its definition.
"""

import math
from collections.abc import Sequence

import numpy as np

from kernels.algebra import arrays
from kernels.algebra.arrays import concrete_int, concrete_ints, full, normalize_axis
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import broadcast_in_dim, broadcast_to, concatenate, constant, reshape
from kernels.primitives.complex import conjugate
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where
from kernels.reference.concretize import concretize


def _fill_in_unknown(sizes: list[int], inferred: int) -> list[int]:
    """Replaces the one size that is -1, if there is one."""
    if sizes.count(-1) > 1:
        raise ShapeError(f"only one of the sizes {sizes} may be -1")
    return [inferred if size == -1 else size for size in sizes]


@lowers("tf.Fill tfl.fill")
def fill(shape: Tensor, value: Tensor) -> Tensor:
    return broadcast_to(reshape(value, ()), concrete_ints(shape))


@lowers("tf.Empty")
def empty(shape: Tensor, *, context: LoweringContext, init: bool = False) -> Tensor:
    zeros = full(concrete_ints(shape), 0, context.dtype())
    return zeros if init else poison_where(lambda: constant(True), zeros, "tf.Empty leaves it unset without init")


@lowers("tf.Range tfl.range")
def tf_range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    first, last, step = (concretize(bound).item() for bound in (start, limit, delta))
    if step == 0 or not 0 <= (last - first) / step < math.inf:
        raise ShapeError(f"there is no range from {first} to {last} in steps of {step}")
    return reshape(start, ()) + builders.arange(math.ceil((last - first) / step), start.dtype) * reshape(delta, ())


@lowers("tf.LinSpace")
def linspace(start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    size = concrete_int(count)
    if size < 1:
        raise ShapeError(f"it cannot space {size} numbers")
    if size == 1:
        return reshape(start, [1])
    step = (stop - start) / (size - 1)
    return concatenate([start + builders.arange(size - 1, start.dtype) * step, reshape(stop, [1])], 0)


@lowers("tf.Reshape tfl.reshape")
def tf_reshape(x: Tensor, shape: Tensor) -> Tensor:
    sizes = concrete_ints(shape)
    known_size = math.prod(size for size in sizes if size != -1)
    return reshape(x, _fill_in_unknown(sizes, x.size // known_size if known_size else x.size))


@lowers("hlo.dynamic_reshape tensor.reshape")
def dynamic_reshape(x: Tensor, shape: Tensor) -> Tensor:
    return reshape(x, concrete_ints(shape))  # Unlike TensorFlow's, these ops take no -1.


@lowers("tf.ExpandDims tfl.expand_dims")
def expand_dims(x: Tensor, axis: Tensor) -> Tensor:
    return arrays.expand_dims(x, normalize_axis(axis, x.rank + 1))


@lowers("tf.Squeeze tfl.squeeze")
def squeeze(x: Tensor, *, squeeze_dims: Sequence[int] = ()) -> Tensor:
    axes = [normalize_axis(axis, x.rank) for axis in squeeze_dims]
    return arrays.squeeze(x, axes or [axis for axis, size in enumerate(x.shape) if size == 1])


@lowers("tf.Transpose tfl.transpose")
def transpose(x: Tensor, permutation: Tensor) -> Tensor:
    return arrays.transpose(x, [normalize_axis(axis, x.rank) for axis in concrete_ints(permutation)])


@lowers("tf.ConjugateTranspose")
def conjugate_transpose(x: Tensor, permutation: Tensor) -> Tensor:
    return conjugate(transpose(x, permutation))


@lowers("tf.BroadcastTo tfl.broadcast_to")
def tf_broadcast_to(x: Tensor, shape: Tensor) -> Tensor:
    return broadcast_to(x, concrete_ints(shape))


@lowers("tf.Tile tfl.tile")
def tile(x: Tensor, multiples: Tensor) -> Tensor:
    if multiples.size != x.rank:
        raise ShapeError(f"{x} cannot be tiled by {multiples}")
    # Each axis gets a broadcast axis in front of it, and is then merged with that.
    pairs = list(zip(concrete_ints(multiples), x.shape, strict=True))
    interleaved_shape = [size for pair in pairs for size in pair]
    repeated = broadcast_in_dim(x, interleaved_shape, range(1, 2 * x.rank, 2))
    return reshape(repeated, [multiple * size for multiple, size in pairs])


@lowers("tf.ReverseV2 tfl.reverse_v2")
def reverse_v2(x: Tensor, axes: Tensor) -> Tensor:
    return arrays.reverse(x, [normalize_axis(axis, x.rank) for axis in concrete_ints(builders.as_index(axes, x.rank))])


@lowers("tf.Reverse")
def reverse(x: Tensor, flags: Tensor) -> Tensor:
    return arrays.reverse(x, np.flatnonzero(concretize(flags)).tolist())


@lowers("tf.Roll")
def roll(x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    if shifts.shape != axes.shape:
        raise ShapeError(f"the shifts {shifts} are not like the axes {axes}")
    for shift, axis in zip(concrete_ints(shifts), concrete_ints(axes), strict=True):
        axis = normalize_axis(axis, x.rank)
        tail_size = shift % max(x.shape[axis], 1)
        head, tail = arrays.split(x, axis, [x.shape[axis] - tail_size, tail_size])
        x = concatenate([tail, head], axis)
    return x


@lowers("tf.ConcatV2")
def concat_v2(*operands: Tensor) -> Tensor:
    return concatenate(operands[:-1], normalize_axis(operands[-1], operands[0].rank))


@lowers("tf.Concat")
def concat(axis: Tensor, *values: Tensor) -> Tensor:
    return concat_v2(*values, axis)


@lowers("tf.Pack tfl.pack")
def pack(first: Tensor, *rest: Tensor, axis: int = 0) -> Tensor:
    return arrays.stack([first, *rest], normalize_axis(axis, first.rank + 1))


@lowers("tf.Unpack tfl.unpack")
def unpack(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return arrays.unstack(x, normalize_axis(axis, x.rank))


@lowers("tf.Split tfl.split")
def split(split_dim: Tensor, x: Tensor, *, context: LoweringContext) -> list[Tensor]:
    axis = normalize_axis(split_dim, x.rank)
    count = context.op.get("num_split", len(context.op.results))
    return arrays.split(x, axis, [x.shape[axis] // max(count, 1)] * count)


@lowers("tf.SplitV tfl.split_v")
def split_v(x: Tensor, size_splits: Tensor, split_dim: Tensor) -> list[Tensor]:
    axis, sizes = normalize_axis(split_dim, x.rank), concrete_ints(size_splits)
    known_size = sum(size for size in sizes if size != -1)
    return arrays.split(x, axis, _fill_in_unknown(sizes, x.shape[axis] - known_size))
