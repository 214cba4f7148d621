"""Defines TensorFlow's non-max suppression."""

import math

from kernels.algebra.arrays import (
    arg_extremum,
    concrete_int,
    concrete_ints,
    convert,
    full,
    pad_or_truncate,
    reduce_with,
    slice_in_dim,
    split,
    where,
)
from kernels.algebra.indexing import gather_along
from kernels.algebra.iteration import repeat
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, arange, broadcast_to, concatenate, materialize
from kernels.primitives.dtypes import I32, I64
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where
from kernels.reference.concretize import concretize


class _Boxes:
    """_Boxes holds each box's corners and area."""

    def __init__(self, boxes: Tensor) -> None:
        corner, opposite = split(boxes, 1, [2, 2])
        self.low, self.high = apply("minimum", corner, opposite), apply("maximum", corner, opposite)
        self.areas = reduce_with("multiply", self.high - self.low, [1])

    def intersection_over_union(self, index: Tensor) -> Tensor:
        """Compares every box with the one at `index`."""
        high = apply("minimum", self.high, gather_along(self.high, index, 0))
        low = apply("maximum", self.low, gather_along(self.low, index, 0))
        intersection = reduce_with("multiply", apply("maximum", high - low, 0), [1])
        union = self.areas + gather_along(self.areas, index, 0) - intersection
        return where(intersection > 0, intersection / union, 0)


@lowers(
    "tf.NonMaxSuppressionV2 tf.NonMaxSuppressionV3 tf.NonMaxSuppressionV4 tfl.non_max_suppression_v4",
    "tf.NonMaxSuppressionV5 tfl.non_max_suppression_v5",
    reads="pad_to_max_output_size",
)
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Tensor,
    iou_threshold: Tensor,
    score_threshold: Tensor | None = None,
    soft_nms_sigma: Tensor | None = None,
    *,
    context: LoweringContext,
) -> list[Tensor]:
    """Selects the best remaining box in each iteration, and suppresses those that overlap it too much.

    With a positive `soft_nms_sigma`, the scores of the other boxes decay with their overlap.
    """
    is_litert = context.op.dialect == "tfl"
    if not is_litert:
        reason = f"{context.op.name} is given an iou_threshold outside [0, 1]"
        trap_where(lambda: (iou_threshold < 0) | (iou_threshold > 1), reason)
    geometry, index = _Boxes(boxes), arange(scores.size, I64)
    (max_count,) = concrete_ints(max_output_size)
    is_candidate = scores > (score_threshold or -math.inf)
    is_soft = soft_nms_sigma is not None and concretize(soft_nms_sigma) > 0
    if is_soft:
        # The kernels decay a score only when they reach its box, which is too late for a score that grows.
        has_negative_score = reduce_with("or", is_candidate & (scores < 0), [0])
        context.require(~has_negative_score, "we cannot decay negative scores as its kernel does")

    def select(_: Tensor, scores: Tensor, is_candidate: Tensor) -> list[Tensor]:
        """Emits the best candidate, or -1 if there is none, and its score."""
        best = arg_extremum(where(is_candidate, scores, -math.inf), 0, is_max=True)
        emitted = [where(reduce_with("or", is_candidate, [0]), best, -1), gather_along(scores, best, 0)]
        iou = geometry.intersection_over_union(best)
        if is_litert:
            # LiteRT suppresses a box on the threshold too, and the best box only by its overlap with itself.
            is_suppressed = iou >= iou_threshold
        elif is_soft:
            is_suppressed = index.equals(best)
        else:
            is_suppressed = (iou > iou_threshold) | index.equals(best)
        if is_soft and soft_nms_sigma and score_threshold:
            scores = materialize(scores * apply("exp", -0.5 / soft_nms_sigma * iou * iou))
            is_suppressed = is_suppressed | (scores <= score_threshold)
        return [*emitted, scores, is_candidate & ~is_suppressed]

    selected, selected_scores = full([0], 0, I64), full([0], 0, scores.dtype)
    if (count := min(max_count, scores.size)) > 0:
        selected, selected_scores, _, is_candidate = repeat(count, [scores, is_candidate], select)
    if is_litert and max_count > scores.size > 0:
        # A box that is still a candidate was the last one selected, and LiteRT goes on selecting it.
        last, last_score = (slice_in_dim(x, 0, range(count - 1, count)) for x in (selected, selected_scores))
        again = where(reduce_with("or", is_candidate, [0]), last, -1)
        selected = concatenate([selected, broadcast_to(again, [max_count - count])], 0)
        selected_scores = concatenate([selected_scores, broadcast_to(last_score, [max_count - count])], 0)

    is_valid = selected >= 0
    valid_count = reduce_with("add", convert(is_valid, I32), [0])
    length = max_count if context.op.get("pad_to_max_output_size", is_litert) else concrete_int(valid_count)
    indices = pad_or_truncate(convert(apply("maximum", selected, 0), I32), 0, length)
    if soft_nms_sigma:
        return [indices, pad_or_truncate(where(is_valid, selected_scores, 0), 0, length), valid_count]
    if context.mnemonic in ("NonMaxSuppressionV4", "non_max_suppression_v4"):
        return [indices, valid_count]
    return [indices]
