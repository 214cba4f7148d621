"""Defines TensorFlow's ops that return shapes, or compute on shapes and axis numbers."""

import numpy as np

from kernels.algebra.arrays import broadcast_shapes, concrete_ints, convert, normalize_axis
from kernels.algebra.indexing import gather_static
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import constant, take
from kernels.primitives.dtypes import I32, I64, ShapeError
from kernels.primitives.tensor import Tensor


@lowers("tf.Shape tfl.shape")
def shape_of(x: Tensor, *, context: LoweringContext) -> Tensor:
    return constant(x.shape, context.dtype(default=I32))


@lowers("tf.ShapeN")
def shape_n(*xs: Tensor, context: LoweringContext) -> list[Tensor]:
    return [shape_of(x, context=context) for x in xs]


@lowers("tf.Size")
def size_of(x: Tensor, *, context: LoweringContext) -> Tensor:
    return constant(x.size, context.dtype(default=I32))


@lowers("tf.Rank tfl.rank")
def rank_of(x: Tensor) -> Tensor:
    return constant(x.rank, I32)


@lowers("tf.BroadcastArgs tfl.broadcast_args")
def broadcast_args(a: Tensor, b: Tensor) -> Tensor:
    return constant(broadcast_shapes(concrete_ints(a), concrete_ints(b)), a.dtype)


@lowers("tf.BroadcastGradientArgs")
def broadcast_gradient_args(a: Tensor, b: Tensor) -> list[Tensor]:
    """Returns, for each of two shapes, the axes of their broadcast along which its gradient is summed."""
    shapes = [concrete_ints(a), concrete_ints(b)]
    rank = len(broadcast_shapes(*shapes))
    if shapes[0] == shapes[1]:
        return [constant([], a.dtype), constant([], a.dtype)]
    padded_shapes = [[1] * (rank - len(shape)) + shape for shape in shapes]
    return [constant([axis for axis, size in enumerate(shape) if size == 1], a.dtype) for shape in padded_shapes]


@lowers("tf.ConcatOffset")
def concat_offset(axis: Tensor, *shapes: Tensor) -> list[Tensor]:
    rank, zeros = shapes[0].size, shapes[0] * 0
    axis_mask = constant(np.arange(rank) == normalize_axis(axis, rank), shapes[0].dtype)
    return [sum(shapes[:k], zeros) * axis_mask for k in range(len(shapes))]


@lowers("tf.DataFormatDimMap")
def data_format_dim_map(axes: Tensor, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Tensor:
    mapped = [dst_format.index(letter) for letter in src_format]
    table = constant(mapped + mapped, axes.dtype)  # The first copy serves negative axes.
    return take(table, convert(axes + len(src_format), I64))


@lowers("tf.DataFormatVecPermute")
def data_format_vec_permute(x: Tensor, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Tensor:
    if x.shape[0] not in (len(src_format), len(src_format) - 2):
        raise ShapeError(f"{x} does not have the axes of {src_format}")

    def letters_of(data_format: str) -> list[str]:
        # A shorter vector holds only the spatial dimensions.
        return [letter for letter in data_format if x.shape[0] == len(data_format) or letter not in "NC"]

    source = letters_of(src_format)
    return gather_static(x, 0, [source.index(letter) for letter in letters_of(dst_format)])
