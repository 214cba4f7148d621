"""Defines TensorFlow's ops that move blocks of the spatial axes into the batch or the depth, and back."""

import math
from collections.abc import Iterable

from kernels.algebra.arrays import concrete_ints, move_axis, transpose
from kernels.definitions.registry import lowers
from kernels.primitives.builders import Padding, constant, pad, reshape
from kernels.primitives.dtypes import Array, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize


@lowers("tf.SpaceToDepth tfl.space_to_depth")
def space_to_depth(x: Tensor, *, block_size: int, data_format: str = "NHWC") -> Tensor:
    channel_axis = 1 if data_format == "NCHW" else 3
    x = move_axis(x, channel_axis, 3)
    batch, height, width, depth = x.shape
    if block_size < 1 or height % block_size or width % block_size:
        raise ShapeError(f"{x} cannot be cut into blocks of {block_size}")
    rows, columns = height // block_size, width // block_size
    blocks = move_axis(reshape(x, (batch, rows, block_size, columns, block_size, depth)), 3, 2)
    return move_axis(reshape(blocks, (batch, rows, columns, depth * block_size**2)), 3, channel_axis)


@lowers("tf.DepthToSpace tfl.depth_to_space")
def depth_to_space(x: Tensor, *, block_size: int, data_format: str = "NHWC") -> Tensor:
    channel_axis = 1 if data_format == "NCHW" else 3
    x = move_axis(x, channel_axis, 3)
    batch, height, width, depth = x.shape
    if block_size < 1 or depth % block_size**2:
        raise ShapeError(f"{x} cannot be cut into blocks of {block_size}")
    new_depth = depth // block_size**2
    blocks = move_axis(reshape(x, (batch, height, width, block_size, block_size, new_depth)), 3, 2)
    return move_axis(reshape(blocks, (batch, height * block_size, width * block_size, new_depth)), 3, channel_axis)


def _amounts(paddings_or_crops: Tensor) -> Array:
    amounts = concretize(paddings_or_crops)
    if (amounts < 0).any():
        raise ShapeError(f"the margins {amounts.tolist()} must not be negative")
    return amounts


def _pad_spatial_axes(x: Tensor, amounts: Array) -> Tensor:
    """Pads the axes that follow the batch with zeros. A negative amount crops."""
    paddings = [Padding(0, 0), *(Padding(*pair) for pair in amounts.tolist())]
    paddings += [Padding(0, 0)] * (x.rank - len(paddings))
    return pad(x, constant(0, x.dtype), paddings)


def _block_shape(x: Tensor, operand: Tensor, block_size: int) -> list[int]:
    """Returns the block's sizes. The ND ops take them as an operand, and the others have a `block_size`."""
    block_shape = [block_size, block_size] if block_size else concrete_ints(operand)
    if len(block_shape) >= x.rank or min(block_shape, default=1) < 1:
        raise ShapeError(f"{x} cannot be cut into blocks of {block_shape}")
    return block_shape


def _interleave(first: Iterable[int], second: Iterable[int]) -> list[int]:
    return [number for pair in zip(first, second, strict=True) for number in pair]


@lowers("tf.SpaceToBatchND tf.SpaceToBatch tfl.space_to_batch_nd")
def space_to_batch(x: Tensor, *rest: Tensor, block_size: int = 0) -> Tensor:
    block_shape, paddings = _block_shape(x, rest[0], block_size), rest[-1]
    x = _pad_spatial_axes(x, _amounts(paddings))
    spatial_rank = len(block_shape)
    batch, spatial_shape, inner_shape = x.shape[0], x.shape[1 : spatial_rank + 1], x.shape[spatial_rank + 1 :]
    if any(size % block for size, block in zip(spatial_shape, block_shape, strict=True)):
        raise ShapeError(f"once padded, {x} cannot be cut into blocks of {block_shape}")
    grid_shape = [size // block for size, block in zip(spatial_shape, block_shape, strict=True)]
    tiled = reshape(x, (batch, *_interleave(grid_shape, block_shape), math.prod(inner_shape)))
    inner_axis = tiled.rank - 1
    grid_axes, block_axes = range(1, inner_axis, 2), range(2, inner_axis, 2)
    blocks_first = transpose(tiled, [*block_axes, 0, *grid_axes, inner_axis])
    return reshape(blocks_first, (batch * math.prod(block_shape), *grid_shape, *inner_shape))


@lowers("tf.BatchToSpaceND tf.BatchToSpace tfl.batch_to_space_nd")
def batch_to_space(x: Tensor, *rest: Tensor, block_size: int = 0) -> Tensor:
    block_shape, crops = _block_shape(x, rest[0], block_size), rest[-1]
    spatial_rank = len(block_shape)
    batch, remainder = divmod(x.shape[0], math.prod(block_shape))
    if remainder:
        raise ShapeError(f"the batch of {x} does not fill blocks of {block_shape}")
    grid_shape, inner_shape = x.shape[1 : spatial_rank + 1], x.shape[spatial_rank + 1 :]
    blocks_first = reshape(x, (*block_shape, batch, *grid_shape, math.prod(inner_shape)))
    batch_axis, inner_axis = spatial_rank, blocks_first.rank - 1
    block_axes, grid_axes = range(batch_axis), range(batch_axis + 1, inner_axis)
    tiled = transpose(blocks_first, [batch_axis, *_interleave(grid_axes, block_axes), inner_axis])
    spatial_shape = [size * block for size, block in zip(grid_shape, block_shape, strict=True)]
    uncropped = reshape(tiled, (batch, *spatial_shape, *inner_shape))
    return _pad_spatial_axes(uncropped, -1 * _amounts(crops))
