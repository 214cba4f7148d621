"""TensorFlow's ops that make, reshape, cut and join tensors."""

import math
from collections.abc import Sequence

import numpy as np

from kernels.algebra import arrays
from kernels.algebra.arrays import axis_in, convert, expand, full, integers, sliced, where
from kernels.algebra.complex import conjugate
from kernels.algebra.indexing import numbered, put_back
from kernels.algebra.sequences import pick
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import Padding, broadcast_to, concatenate, constant, reshape
from kernels.primitives.tensor import I32, ShapeError, Tensor
from kernels.primitives.undefined import poison_where
from kernels.reference.concretize import concretize

MASKS = "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"


def _with_rest(sizes: list[int], rest: int) -> list[int]:
    if sizes.count(-1) > 1:
        raise ShapeError(f"only one of the sizes {sizes} may be -1")
    return [rest if size == -1 else size for size in sizes]


@lowers("tf.Shape tfl.shape")
def shape_of(x: Tensor, *, context: LoweringContext) -> Tensor:
    return constant(x.shape, context.dtype(default=I32))


@lowers("tf.Size")
def size_of(x: Tensor, *, context: LoweringContext) -> Tensor:
    return constant(x.size, context.dtype(default=I32))


@lowers("tf.Rank tfl.rank")
def rank_of(x: Tensor) -> Tensor:
    return constant(x.rank, I32)


@lowers("tf.Fill tfl.fill")
def fill(shape: Tensor, value: Tensor) -> Tensor:
    return broadcast_to(reshape(value, ()), integers(shape))


@lowers("tf.Range tfl.range")
def tf_range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    first, last, step = (concretize(bound).item() for bound in (start, limit, delta))
    if step == 0 or not 0 <= (last - first) / step < math.inf:
        raise ShapeError(f"there is no range from {first} to {last} in steps of {step}")
    return reshape(start, ()) + builders.arange(math.ceil((last - first) / step), start.dtype) * reshape(delta, ())


@lowers("tf.Reshape tfl.reshape hlo.dynamic_reshape tensor.reshape")
def tf_reshape(x: Tensor, shape: Tensor) -> Tensor:
    sizes = integers(shape)
    return reshape(x, _with_rest(sizes, x.size // (-math.prod(sizes) or 1)))


@lowers("tf.ExpandDims tfl.expand_dims")
def expand_dims(x: Tensor, axis: Tensor) -> Tensor:
    return expand(x, axis_in(axis, x.rank + 1))


@lowers("tf.Squeeze tfl.squeeze")
def squeeze(x: Tensor, *, squeeze_dims: Sequence[int] = ()) -> Tensor:
    axes = [axis_in(axis, x.rank) for axis in squeeze_dims]
    return arrays.squeeze(x, axes or [axis for axis, size in enumerate(x.shape) if size == 1])


@lowers("tf.Transpose tfl.transpose")
def transpose(x: Tensor, order: Tensor) -> Tensor:
    return arrays.transpose(x, [axis_in(axis, x.rank) for axis in integers(order)])


@lowers("tf.BroadcastTo tfl.broadcast_to")
def tf_broadcast_to(x: Tensor, shape: Tensor) -> Tensor:
    return broadcast_to(x, integers(shape))


@lowers("tf.Tile tfl.tile")
def tile(x: Tensor, multiples: Tensor) -> Tensor:
    if multiples.size != x.rank:
        raise ShapeError(f"{x} cannot be tiled by {multiples}")
    pairs = list(zip(integers(multiples), x.shape, strict=True))
    spread = builders.broadcast_in_dim(x, [size for pair in pairs for size in pair], range(1, 2 * x.rank, 2))
    return reshape(spread, [times * size for times, size in pairs])


@lowers("tf.ReverseV2 tfl.reverse_v2")
def reverse(x: Tensor, axes: Tensor) -> Tensor:
    return arrays.reverse(x, [axis_in(axis, x.rank) for axis in integers(builders.as_index(axes, x.rank))])


@lowers("tf.ConcatV2")
def concat_v2(*operands: Tensor) -> Tensor:
    return concatenate(operands[:-1], axis_in(operands[-1], operands[0].rank))


@lowers("tf.Concat")
def concat(axis: Tensor, *parts: Tensor) -> Tensor:
    return concat_v2(*parts, axis)


@lowers("tf.Pack tfl.pack")
def pack(first: Tensor, *rest: Tensor, axis: int = 0) -> Tensor:
    return arrays.stack([first, *rest], axis_in(axis, first.rank + 1))


@lowers("tf.Unpack tfl.unpack")
def unpack(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return arrays.unstack(x, axis_in(axis, x.rank))


@lowers("tf.Split tfl.split")
def split(axis: Tensor, x: Tensor, *, context: LoweringContext) -> list[Tensor]:
    along, count = axis_in(axis, x.rank), context.op.get("num_split", len(context.op.results))
    return arrays.split(x, along, [x.shape[along] // max(count, 1)] * count)


@lowers("tf.SplitV tfl.split_v")
def split_by_sizes(x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    along, given = axis_in(axis, x.rank), integers(sizes)
    return arrays.split(x, along, _with_rest(given, x.shape[along] - sum(given) - 1))


@lowers("tf.Slice tfl.slice")
def tf_slice(x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    spans = zip(integers(begin), integers(size), x.shape, strict=True)
    ranges = [range(start, limit if length == -1 else start + length) for start, length, limit in spans]
    if not all(0 <= span.start <= span.stop <= limit for span, limit in zip(ranges, x.shape, strict=True)):
        raise ShapeError(f"{x} has no slice of {integers(size)} at {integers(begin)}")
    return sliced(x, ranges)


@lowers("tf.StridedSlice tfl.strided_slice", reads=MASKS)
def strided_slice(
    x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, *, context: LoweringContext, offset: bool = False
) -> Tensor:
    begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask = (
        context.op.get(name, 0) for name in MASKS.split()
    )
    end = begin + end if offset else end
    index: list[object] = []
    for k, (start, stop, step) in enumerate(zip(integers(begin), integers(end), integers(strides), strict=True)):
        bit = 1 << k
        is_range = not (ellipsis_mask | new_axis_mask) & bit
        if is_range and (step == 0 or (step < 0 and shrink_axis_mask & bit)):
            raise ShapeError(f"slice {k} cannot have a stride of {step}")
        if begin_mask & bit and context.op.dialect == "tfl":  # TensorFlow ignores this mask on an axis that it shrinks.
            start = 0
        span = slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
        index.append(
            ... if ellipsis_mask & bit else None if new_axis_mask & bit else start if shrink_axis_mask & bit else span
        )
    # NumPy's basic indexing is the same, so let it work out the view, of one byte that stands for all of `x`.
    steps = builders.row_major(x.shape)
    whole = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), x.shape, steps, writeable=False)
    try:
        view = whole[(*index, ...) if ... not in index else tuple(index)]  # type: ignore[arg-type]
    except IndexError as error:
        raise ShapeError(f"{x} cannot be sliced so: {error}") from None
    return builders.restride(x, view.shape, view.strides, view.ctypes.data - whole.ctypes.data)


@lowers("tf.Pad tf.PadV2 tfl.pad tfl.padv2")
def pad(x: Tensor, amounts: Tensor, value: Tensor | None = None) -> Tensor:
    paddings = [Padding(low, high) for low, high in concretize(amounts).tolist()]
    if (concretize(amounts) < 0).any():
        raise ShapeError(f"the paddings {concretize(amounts).tolist()} must not be negative")
    return builders.pad(x, reshape(value, ()) if value else constant(0, x.dtype), paddings)


@lowers("tf.Select tfl.select")
def select(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """Unlike `SelectV2`, a vector of conditions picks whole rows."""
    if chosen.shape != other.shape or condition.shape not in ((), chosen.shape[:1], chosen.shape):
        raise ShapeError(f"{condition} cannot select between {chosen} and {other}")
    return where(builders.broadcast_in_dim(condition, chosen.shape, range(condition.rank)), chosen, other)


@lowers("tf.ShapeN")
def shapes_of(*xs: Tensor, context: LoweringContext) -> list[Tensor]:
    return [shape_of(x, context=context) for x in xs]


@lowers("tf.Empty")
def empty(shape: Tensor, *, context: LoweringContext, init: bool = False) -> Tensor:
    zeros = full(integers(shape), 0, context.dtype())
    return zeros if init else poison_where(lambda: constant(True), zeros, "tf.Empty leaves it unset without init")


@lowers("tf.LinSpace")
def evenly_spaced(start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    size = arrays.integer(count)
    if size < 1:
        raise ShapeError(f"it cannot space {size} numbers")
    if size == 1:
        return builders.reshape(start, [1])
    steps = start + builders.arange(size - 1, start.dtype) * ((stop - start) / (size - 1))
    return builders.concatenate([steps, builders.reshape(stop, [1])], 0)


@lowers("tf.BroadcastArgs tfl.broadcast_args")
def broadcast_shape(a: Tensor, b: Tensor) -> Tensor:
    return constant(arrays.broadcast_shapes(integers(a), integers(b)), a.dtype)


@lowers("tf.BroadcastGradientArgs")
def broadcast_axes(a: Tensor, b: Tensor) -> list[Tensor]:
    shapes, rank = [integers(a), integers(b)], max(a.size, b.size)
    arrays.broadcast_shapes(*shapes)
    padded = ([1] * (rank - len(shape)) + shape if shapes[0] != shapes[1] else [] for shape in shapes)
    return [constant([axis for axis, size in enumerate(shape) if size == 1], a.dtype) for shape in padded]


@lowers("tf.ConcatOffset")
def concat_offsets(axis: Tensor, *shapes: Tensor) -> list[Tensor]:
    is_along = constant(np.arange(shapes[0].size) == axis_in(axis, shapes[0].size), shapes[0].dtype)
    return [sum(shapes[:k], shapes[0] * 0) * is_along for k in range(len(shapes))]


@lowers("tf.ConjugateTranspose")
def conjugate_transpose(x: Tensor, order: Tensor) -> Tensor:
    return conjugate(transpose(x, order))


@lowers("tf.Reverse")
def reverse_by_flags(x: Tensor, flags: Tensor) -> Tensor:
    return arrays.reverse(x, np.flatnonzero(concretize(flags)).tolist())


@lowers("tf.Roll")
def roll(x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    if shifts.shape != axes.shape:
        raise ShapeError(f"the shifts {shifts} are not like the axes {axes}")
    for shift, axis in zip(integers(shifts), integers(axes), strict=True):
        axis = axis_in(axis, x.rank)
        moved = shift % max(x.shape[axis], 1)
        x = concatenate(arrays.split(x, axis, [x.shape[axis] - moved, moved])[::-1], axis)
    return x


@lowers("tf.StridedSliceGrad", reads=MASKS)
def strided_slice_gradient(
    shape: Tensor, begin: Tensor, end: Tensor, strides: Tensor, gradient: Tensor, *, context: LoweringContext
) -> Tensor:
    zeros = full(integers(shape), 0, gradient.dtype)
    if (wanted := strided_slice(zeros, begin, end, strides, context=context).shape) != gradient.shape:
        raise ShapeError(f"the gradient must have shape {list(wanted)}, but is {gradient}")
    return update_strided_slice(zeros, begin, end, strides, gradient, context=context)


@lowers("tf.TensorStridedSliceUpdate", reads=MASKS)
def update_strided_slice(
    x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, update: Tensor, *, context: LoweringContext
) -> Tensor:
    offsets = strided_slice(numbered(x.shape), begin, end, strides, context=context)
    return put_back(x, offsets, update, lambda old, new: new, offsets.size)


@lowers("tf.MirrorPad tfl.mirror_pad")
def mirror_pad(x: Tensor, amounts: Tensor, *, mode: str) -> Tensor:
    for axis, pair in enumerate(concretize(amounts).tolist()):
        most = x.shape[axis] - ("REFLECT" in mode)
        if min(pair) < 0 or max(pair) > most:
            raise ShapeError(f"axis {axis} of {x} cannot be mirrored by {pair}")
        if any(pair):
            x = pick(x, axis, np.pad(np.arange(x.shape[axis]), pair, "reflect" if "REFLECT" in mode else "symmetric"))
    return x


@lowers("tf.MirrorPadGrad")
def mirror_pad_gradient(gradient: Tensor, amounts: Tensor, *, mode: str) -> Tensor:
    shape = (gradient.shape - concretize(amounts).sum(1)).tolist()
    return put_back(full(shape, 0, gradient.dtype), mirror_pad(numbered(shape), amounts, mode=mode), gradient)


@lowers("tf.DataFormatDimMap")
def map_axes(axes: Tensor, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Tensor:
    table = constant([dst_format.index(letter) for letter in src_format] * 2, axes.dtype)
    return builders.take(table, convert(axes + len(src_format), np.dtype("i8")))


@lowers("tf.DataFormatVecPermute")
def permute_sizes(x: Tensor, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Tensor:
    if x.shape[0] not in (len(src_format), len(src_format) - 2):
        raise ShapeError(f"{x} does not have the axes of {src_format}")
    old, new = (
        [c for c in layout if x.shape[0] == len(layout) or c not in "NC"] for layout in (src_format, dst_format)
    )
    return pick(x, 0, [old.index(letter) for letter in new])
