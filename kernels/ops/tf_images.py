"""TensorFlow's ops that resize images and pick boxes from them."""

import math

import numpy as np

from kernels.algebra.arrays import (
    convert,
    fitted,
    fold,
    full,
    integers,
    move_axis,
    position_of_extreme,
    split,
    where,
)
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import gather_along, numbered, put_back
from kernels.algebra.sequences import pick
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import (
    apply,
    arange,
    broadcast_in_dim,
    broadcast_to,
    concatenate,
    constant,
    materialize,
    reshape,
)
from kernels.primitives.tensor import F32, I32, I64, Array, ShapeError, Tensor
from kernels.primitives.undefined import trap_where
from kernels.reference.concretize import concretize

_GRID = "align_corners half_pixel_centers"
Taps = list[tuple[Array, Array]]  # positions along the input, and their weights, for each position along the output


def _taps(context: LoweringContext, old: int, new: int) -> Taps:
    """In f32, as TensorFlow has it: the nearest neighbour depends on the rounding."""
    if min(old, new) < 1:
        raise ShapeError(f"an axis of {old} cannot be resized to {new}")
    corners, centres = context.op.get("align_corners", False), context.op.get("half_pixel_centers", False)
    scale = np.float32(old - 1) / np.float32(new - 1) if corners and new > 1 else np.float32(old) / np.float32(new)
    at = (np.arange(new, dtype=F32) + np.float32(0.5 * centres)) * scale
    if "nearest" in context.kind.lower():
        return [(np.minimum(np.floor(at + np.float32(0.5 * corners)), old - 1), np.ones(new))]
    at -= np.float32(0.5 * centres)
    low = np.floor(at)
    if "Bicubic" not in context.kind:
        return [(np.maximum(low, 0), 1 - (at - low)), (np.minimum(np.ceil(at), old - 1), at - low)]
    places, a = low + np.arange(-1, 3)[:, None], -0.5 if centres else -0.75
    d = np.abs(low + np.rint((at - low) * 1024) / 1024 - places)  # TensorFlow reads the weights from a table
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a)
    weights *= (places >= 0) & (places < old) if centres else 1
    return list(zip(np.clip(places, 0, old - 1), weights / weights.sum(0), strict=True))


def _weighted(x: Tensor, axis: int, weights: Array) -> Tensor:
    return x if (weights == 1).all() else x * broadcast_in_dim(constant(weights, x.dtype), x.shape, [axis])


@lowers(
    "tf.ResizeBilinear tf.ResizeBicubic tf.ResizeNearestNeighbor tfl.resize_bilinear tfl.resize_nearest_neighbor",
    reads=_GRID,
)
def resize(x: Tensor, size: Tensor, *, context: LoweringContext) -> Tensor:
    x = x if "nearest" in context.kind.lower() else convert(x, F32)
    for axis, new in enumerate(integers(size), 1):
        terms = [_weighted(pick(x, axis, at), axis, weights) for at, weights in _taps(context, x.shape[axis], new)]
        x = sum(terms[1:], terms[0])
    return convert(x, context.dtype(default=x.dtype))


@lowers("tf.ResizeBilinearGrad tf.ResizeBicubicGrad tf.ResizeNearestNeighborGrad", reads=_GRID)
def resize_gradient(flow: Tensor, original: Tensor, *, context: LoweringContext) -> Tensor:
    for axis, old in enumerate(original.shape[1:3] if original.rank == 4 else integers(original), 1):
        front = move_axis(flow, axis, 0)
        total = full((old, *front.shape[1:]), 0, flow.dtype)
        for at, weights in _taps(context, old, front.shape[0]):
            total = put_back(
                total, pick(numbered(total.shape), 0, at), _weighted(front, 0, weights), lanes=total.size // old
            )
        flow = move_axis(total, 0, axis)
    return convert(flow, context.dtype(default=flow.dtype))


@lowers("tf.CropAndResize")
def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    sources: Tensor,
    size: Tensor,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Tensor:
    trap_outside(sources, image.shape[0], "tf.CropAndResize")
    crops, corners = gather_along(convert(image, F32), sources, 0), split(boxes, 1, [1] * 4)
    inside = constant(True)
    for axis, new in enumerate(integers(size), 1):
        start, stop, last = corners[axis - 1], corners[axis + 1], image.shape[axis] - 1
        at = (
            start * last + arange(new, F32) * ((stop - start) * last / (new - 1))
            if new > 1
            else 0.5 * (start + stop) * last
        )
        low, high = (
            gather_along(crops, convert(apply("round" if method == "nearest" else way, at), I64), axis, 1)
            for way in ("floor", "ceil")
        )
        at = reshape(at, [at.shape[0], *(new if k == axis else 1 for k in (1, 2)), 1])
        crops = low if method == "nearest" else low + (high - low) * (at - apply("floor", at))
        inside = inside & (at >= 0) & (at <= last)
    return where(inside, crops, extrapolation_value)


@lowers(
    "tf.NonMaxSuppressionV2 tf.NonMaxSuppressionV3 tf.NonMaxSuppressionV4 tfl.non_max_suppression_v4",
    "tf.NonMaxSuppressionV5 tfl.non_max_suppression_v5",
    reads="pad_to_max_output_size",
)
def best_boxes(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor,
    overlap: Tensor,
    least: Tensor | None = None,
    sigma: Tensor | None = None,
    *,
    context: LoweringContext,
) -> list[Tensor]:
    """Each round takes the best box left, and strikes out those that overlap it too much.

    With a positive `sigma`, the scores of the others decay with their overlap.
    """
    is_litert = context.op.dialect == "tfl"
    if not is_litert:
        trap_where(lambda: (overlap < 0) | (overlap > 1), f"{context.op.name} is given an iou_threshold outside [0, 1]")
    first, second = split(boxes, 1, [2, 2])
    low, high, place = apply("minimum", first, second), apply("maximum", first, second), arange(scores.size, I64)
    areas, (count,) = fold("multiply", high - low, [1]), integers(most)
    left, picks = scores > (least or -math.inf), [full([0], 0, I64)]
    picked_scores = [full([0], 0, scores.dtype)]
    is_soft = sigma is not None and concretize(sigma) > 0
    if is_soft:  # The kernels decay a score only when its turn comes, which is too late for one that grows.
        context.require(~fold("or", left & (scores < 0), [0]), "we cannot decay negative scores as its kernel does")
    for _ in range(min(count, scores.size)):
        best = position_of_extreme(where(left, scores, -math.inf), 0, is_max=True)
        picks.append(reshape(where(fold("or", left, [0]), best, -1), [1]))
        picked_scores.append(reshape(gather_along(scores, best, 0), [1]))
        sides = apply("minimum", high, gather_along(high, best, 0)) - apply("maximum", low, gather_along(low, best, 0))
        shared = fold("multiply", apply("maximum", sides, 0), [1])
        share = where(shared > 0, shared / (areas + gather_along(areas, best, 0) - shared), 0)
        # LiteRT strikes out a box that is on the threshold too, and the best box only by its overlap with itself.
        struck = share >= overlap if is_litert else (share > overlap) | place.equals(best)
        if is_soft and sigma and least:
            scores = materialize(scores * apply("exp", -0.5 / sigma * share * share))
            struck = (struck if is_litert else place.equals(best)) | (scores <= least)
        left = materialize(left & ~struck)
    if is_litert and count > scores.size > 0:  # A box that is still left was the last pick, and is picked for ever.
        picks.append(broadcast_to(where(fold("or", left, [0]), picks[-1], -1), [count - scores.size]))
        picked_scores.append(broadcast_to(picked_scores[-1], [count - scores.size]))
    found = concatenate(picks, 0)
    total = fold("add", convert(found >= 0, I32), [0])
    length = count if context.op.get("pad_to_max_output_size", context.op.dialect == "tfl") else integers(total)[0]
    indices = fitted(convert(apply("maximum", found, 0), I32), 0, length)
    if sigma:
        return [indices, fitted(where(found >= 0, concatenate(picked_scores, 0), 0), 0, length), total]
    return [indices, total] if context.kind.endswith("4") else [indices]
