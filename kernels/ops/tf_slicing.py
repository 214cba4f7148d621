"""Defines TensorFlow's ops that slice and pad tensors, with their gradients."""

from types import EllipsisType

import numpy as np

from kernels.algebra.arrays import concrete_ints, full, slice_ranges
from kernels.algebra.indexing import basic_index, flat_offsets, gather_static, overwrite, scatter_flat
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import Padding, constant, reshape
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

STRIDED_SLICE_MASKS = "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"


@lowers("tf.Slice tfl.slice")
def tf_slice(x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    ranges = [
        range(start, limit if length == -1 else start + length)
        for start, length, limit in zip(concrete_ints(begin), concrete_ints(size), x.shape, strict=True)
    ]
    if not all(0 <= span.start <= span.stop <= limit for span, limit in zip(ranges, x.shape, strict=True)):
        raise ShapeError(f"{x} has no slice of {concrete_ints(size)} at {concrete_ints(begin)}")
    return slice_ranges(x, ranges)


@lowers("tf.StridedSlice tfl.strided_slice", reads=STRIDED_SLICE_MASKS)
def strided_slice(
    x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, *, context: LoweringContext, offset: bool = False
) -> Tensor:
    if offset:
        end = begin + end
    return basic_index(x, _numpy_index(concrete_ints(begin), concrete_ints(end), concrete_ints(strides), context))


def _numpy_index(
    begin: list[int], end: list[int], strides: list[int], context: LoweringContext
) -> tuple[int | slice | EllipsisType | None, ...]:
    """Translates a strided slice's operands and masks to the NumPy basic index that means the same."""
    begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask = (
        context.op.get(name, 0) for name in STRIDED_SLICE_MASKS.split()
    )
    index: list[int | slice | EllipsisType | None] = []
    for k, (start, stop, stride) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << k
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(np.newaxis)
        elif stride == 0 or (stride < 0 and shrink_axis_mask & bit):
            raise ShapeError(f"slice {k} cannot have a stride of {stride}")
        elif shrink_axis_mask & bit:
            # TensorFlow ignores `begin_mask` on an axis that it shrinks, but LiteRT does not.
            index.append(0 if begin_mask & bit and context.op.dialect == "tfl" else start)
        else:
            index.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, stride))
    return tuple(index)


@lowers("tf.TensorStridedSliceUpdate", reads=STRIDED_SLICE_MASKS)
def strided_slice_update(
    x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, update: Tensor, *, context: LoweringContext
) -> Tensor:
    offsets = strided_slice(flat_offsets(x.shape), begin, end, strides, context=context)
    return scatter_flat(x, offsets, update, overwrite, lanes=offsets.size)


@lowers("tf.StridedSliceGrad", reads=STRIDED_SLICE_MASKS)
def strided_slice_grad(
    shape: Tensor, begin: Tensor, end: Tensor, strides: Tensor, gradient: Tensor, *, context: LoweringContext
) -> Tensor:
    zeros = full(concrete_ints(shape), 0, gradient.dtype)
    expected = strided_slice(zeros, begin, end, strides, context=context).shape
    if gradient.shape != expected:
        raise ShapeError(f"the gradient must have shape {list(expected)}, but is {gradient}")
    return strided_slice_update(zeros, begin, end, strides, gradient, context=context)


@lowers("tf.Pad tf.PadV2 tfl.pad tfl.padv2")
def pad(x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    pairs = concretize(paddings).tolist()
    if any(low < 0 or high < 0 for low, high in pairs):
        raise ShapeError(f"the paddings {pairs} must not be negative")
    padding_value = reshape(value, ()) if value else constant(0, x.dtype)
    return builders.pad(x, padding_value, [Padding(low, high) for low, high in pairs])


@lowers("tf.MirrorPad tfl.mirror_pad")
def mirror_pad(x: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    skips_edge = "REFLECT" in mode
    for axis, pair in enumerate(concretize(paddings).tolist()):
        size = x.shape[axis]
        largest_padding = size - 1 if skips_edge else size
        if min(pair) < 0 or max(pair) > largest_padding:
            raise ShapeError(f"axis {axis} of {x} cannot be mirrored by {pair}")
        if any(pair):
            x = gather_static(x, axis, np.pad(np.arange(size), pair, "reflect" if skips_edge else "symmetric"))
    return x


@lowers("tf.MirrorPadGrad")
def mirror_pad_grad(gradient: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    shape = (gradient.shape - concretize(paddings).sum(1)).tolist()
    zeros = full(shape, 0, gradient.dtype)
    source_offsets = mirror_pad(flat_offsets(shape), paddings, mode=mode)
    return scatter_flat(zeros, source_offsets, gradient)
