"""Defines TensorFlow's ops that resize images, with their gradients."""

from typing import NamedTuple

import numpy as np

from kernels.algebra.arrays import concrete_ints, convert, full, move_axis, split, where
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import flat_offsets, gather_along, gather_static, scatter_flat
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, arange, broadcast_in_dim, constant, reshape
from kernels.primitives.dtypes import F32, I64, Array, ShapeError
from kernels.primitives.tensor import Tensor

_ATTRIBUTES = "align_corners half_pixel_centers"
_BICUBIC_TABLE_SIZE = 1024  # TensorFlow reads the bicubic weights from a table with this many steps.


class _Tap(NamedTuple):
    """A _Tap is one term of an interpolation: an input index and a weight for each output index along an axis."""

    indices: Array
    weights: Array


def _is_nearest(context: LoweringContext) -> bool:
    return "nearest" in context.mnemonic.lower()


def _taps(context: LoweringContext, input_size: int, output_size: int) -> list[_Tap]:
    """Computes the taps along one axis. It does so in f32, as TensorFlow does, since rounding picks the neighbours."""
    if min(input_size, output_size) < 1:
        raise ShapeError(f"an axis of {input_size} cannot be resized to {output_size}")
    align_corners = context.op.get("align_corners", False)
    half_pixel_centers = context.op.get("half_pixel_centers", False)
    if align_corners and output_size > 1:
        scale = np.float32(input_size - 1) / np.float32(output_size - 1)
    else:
        scale = np.float32(input_size) / np.float32(output_size)
    center = np.float32(0.5 if half_pixel_centers else 0)
    coordinates = (np.arange(output_size, dtype=F32) + center) * scale
    if _is_nearest(context):
        nearest = np.floor(coordinates + np.float32(0.5 if align_corners else 0))
        return [_Tap(np.minimum(nearest, input_size - 1), np.ones(output_size))]
    coordinates -= center
    if "Bicubic" in context.mnemonic:
        return _bicubic_taps(coordinates, input_size, half_pixel_centers)
    below, above = np.floor(coordinates), np.ceil(coordinates)
    fraction = coordinates - below
    return [_Tap(np.maximum(below, 0), 1 - fraction), _Tap(np.minimum(above, input_size - 1), fraction)]


def _bicubic_taps(coordinates: Array, input_size: int, half_pixel_centers: bool) -> list[_Tap]:
    """Evaluates Keys's cubic kernel at the four pixels around each coordinate."""
    a = -0.5 if half_pixel_centers else -0.75
    below = np.floor(coordinates)
    indices = below + np.arange(-1, 3)[:, None]
    fraction = np.rint((coordinates - below) * _BICUBIC_TABLE_SIZE) / _BICUBIC_TABLE_SIZE
    distance = np.abs(below + fraction - indices)
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    weights = np.where(distance <= 1, near, far)
    if half_pixel_centers:
        weights[(indices < 0) | (indices >= input_size)] *= 0  # A pixel outside the image has no weight.
    return list(map(_Tap, np.clip(indices, 0, input_size - 1), weights / weights.sum(0)))


def _weighted(x: Tensor, axis: int, weights: Array) -> Tensor:
    return x if (weights == 1).all() else x * broadcast_in_dim(constant(weights, x.dtype), x.shape, [axis])


@lowers(
    "tf.ResizeBilinear tf.ResizeBicubic tf.ResizeNearestNeighbor tfl.resize_bilinear tfl.resize_nearest_neighbor",
    reads=_ATTRIBUTES,
)
def resize(x: Tensor, size: Tensor, *, context: LoweringContext) -> Tensor:
    if not _is_nearest(context):
        x = convert(x, F32)
    for axis, output_size in enumerate(concrete_ints(size), 1):
        taps = _taps(context, x.shape[axis], output_size)
        terms = [_weighted(gather_static(x, axis, tap.indices), axis, tap.weights) for tap in taps]
        x = sum(terms[1:], terms[0])
    return convert(x, context.dtype(default=x.dtype))


@lowers("tf.ResizeBilinearGrad tf.ResizeBicubicGrad tf.ResizeNearestNeighborGrad", reads=_ATTRIBUTES)
def resize_grad(gradient: Tensor, original: Tensor, *, context: LoweringContext) -> Tensor:
    """Scatters the gradient back through the taps. `original` is the forward op's image, or its height and width."""
    input_sizes = original.shape[1:3] if original.rank == 4 else concrete_ints(original)
    for axis, input_size in enumerate(input_sizes, 1):
        rows = move_axis(gradient, axis, 0)
        total = full((input_size, *rows.shape[1:]), 0, gradient.dtype)
        for tap in _taps(context, input_size, rows.shape[0]):
            offsets = gather_static(flat_offsets(total.shape), 0, tap.indices)
            total = scatter_flat(total, offsets, _weighted(rows, 0, tap.weights), lanes=total.size // input_size)
        gradient = move_axis(total, 0, axis)
    return convert(gradient, context.dtype(default=gradient.dtype))


@lowers("tf.CropAndResize")
def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Tensor,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Tensor:
    def sample(crops: Tensor, axis: int, indices: Tensor) -> Tensor:
        return gather_along(crops, convert(indices, I64), axis, batch_rank=1)

    trap_outside(box_indices, image.shape[0], "tf.CropAndResize")
    crops = gather_along(convert(image, F32), box_indices, 0)
    corners = split(boxes, 1, [1] * 4)  # These are y1, x1, y2 and x2, as fractions of the image.
    is_inside = constant(True)
    for axis, size in enumerate(concrete_ints(crop_size), 1):
        start, stop = corners[axis - 1], corners[axis + 1]
        last_index = image.shape[axis] - 1
        if size > 1:
            step = (stop - start) * last_index / (size - 1)
            coordinates = start * last_index + arange(size, F32) * step
        else:
            coordinates = 0.5 * (start + stop) * last_index
        along_axis = reshape(coordinates, [coordinates.shape[0], *(size if k == axis else 1 for k in (1, 2)), 1])
        if method == "nearest":
            crops = sample(crops, axis, apply("round", coordinates))
        else:
            below = sample(crops, axis, apply("floor", coordinates))
            above = sample(crops, axis, apply("ceil", coordinates))
            crops = below + (above - below) * (along_axis - apply("floor", along_axis))
        is_inside = is_inside & (along_axis >= 0) & (along_axis <= last_index)
    return where(is_inside, crops, extrapolation_value)
