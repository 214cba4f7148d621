"""TensorFlow's ops that trade space for depth or batch."""

import math

import numpy as np

from kernels.algebra.arrays import (
    integers,
    move_axis,
    transpose,
)
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import Padding, constant, pad, reshape
from kernels.primitives.tensor import ShapeError, Tensor
from kernels.reference.concretize import concretize


@lowers("tf.SpaceToDepth tf.DepthToSpace tfl.space_to_depth tfl.depth_to_space")
def trade_with_depth(x: Tensor, *, context: LoweringContext, block_size: int, data_format: str = "NHWC") -> Tensor:
    channels, n = 1 if data_format == "NCHW" else 3, block_size
    x = move_axis(x, channels, 3)
    batch, height, width, depth = x.shape
    is_to_depth = context.kind.lower().startswith("space")
    if n < 1 or (height % n or width % n if is_to_depth else depth % (n * n)):
        raise ShapeError(f"{x} cannot be cut into blocks of {n}")
    if is_to_depth:
        blocks, shape = (height // n, n, width // n, n, depth), (height // n, width // n, depth * n * n)
    else:
        blocks, shape = (height, width, n, n, depth // n // n), (height * n, width * n, depth // n // n)
    return move_axis(reshape(move_axis(reshape(x, (batch, *blocks)), 3, 2), (batch, *shape)), 3, channels)


def _margins(x: Tensor, amounts: Tensor, sign: int) -> Tensor:
    if (concretize(amounts) < 0).any():
        raise ShapeError(f"the margins {concretize(amounts).tolist()} must not be negative")
    paddings = [Padding(0, 0), *(Padding(*pair) for pair in (sign * concretize(amounts)).tolist())]
    return pad(x, constant(0, x.dtype), paddings + [Padding(0, 0)] * (x.rank - len(paddings)))


def _blocks(x: Tensor, given: Tensor, block_size: int) -> list[int]:
    blocks = [block_size] * 2 if block_size else integers(given)
    if len(blocks) >= x.rank or min(blocks, default=1) < 1:
        raise ShapeError(f"{x} cannot be cut into blocks of {blocks}")
    return blocks


@lowers("tf.SpaceToBatchND tf.SpaceToBatch tfl.space_to_batch_nd")
def space_to_batch(x: Tensor, *rest: Tensor, block_size: int = 0) -> Tensor:
    blocks, x = _blocks(x, rest[0], block_size), _margins(x, rest[-1], 1)
    count, tail = len(blocks), x.shape[len(blocks) + 1 :]
    if any(size % block for size, block in zip(x.shape[1:], blocks, strict=False)):
        raise ShapeError(f"once padded, {x} cannot be cut into blocks of {blocks}")
    space = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    cut = reshape(x, (x.shape[0], *(n for pair in zip(space, blocks, strict=True) for n in pair), math.prod(tail)))
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    return reshape(transpose(cut, order), (x.shape[0] * math.prod(blocks), *space, *tail))


@lowers("tf.BatchToSpaceND tf.BatchToSpace tfl.batch_to_space_nd")
def batch_to_space(x: Tensor, *rest: Tensor, block_size: int = 0) -> Tensor:
    blocks = _blocks(x, rest[0], block_size)
    count, batch = len(blocks), x.shape[0] // math.prod(blocks)
    if x.shape[0] % math.prod(blocks):
        raise ShapeError(f"the batch of {x} does not fill blocks of {blocks}")
    space, tail = x.shape[1 : count + 1], x.shape[count + 1 :]
    order = [count, *(axis for k in range(count) for axis in (count + 1 + k, k)), 2 * count + 1]
    woven = transpose(reshape(x, (*blocks, batch, *space, math.prod(tail))), order)
    return _margins(reshape(woven, (batch, *np.multiply(space, blocks).tolist(), *tail)), rest[-1], -1)
