"""What LiteRT's patterns call. Each means what its namesake does, even where that lets a wrong rewrite through."""

import math
from collections.abc import Sequence
from itertools import dropwhile, zip_longest
from typing import Any

from ir.analysis.constants import is_constant
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Value
from ir.drr.helpers.conversions import (
    DYNAMIC,
    all_equal,
    array_of,
    as_op,
    as_value,
    dense_attribute,
    find_constant,
    flat_elements,
    has_rank,
    item_at,
    last_of,
    reshaped,
    shape_of,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, register
from ir.drr.helpers.tensorflow import cast
from ir.rewriting.builder import Builder

_ARITHMETIC = ("tfl.add", "tfl.sub", "tfl.mul", "tfl.div")


def _ends_with(whole: Sequence[int], tail: Sequence[int]) -> bool:
    return len(tail) <= len(whole) and whole[len(whole) - len(tail) :] == tail


def _without_leading_ones(item: Any) -> list[int]:
    return list(dropwhile(lambda size: size == 1, shape_of(item)))


@register(FUNCTIONS, "IsReducedTailOfShape")
def _is_reduced_tail(tail: Type, whole: Type) -> bool:
    return has_rank(tail, whole) and bool(sizes := _without_leading_ones(tail)) and _ends_with(shape_of(whole), sizes)


@register(FUNCTIONS, "CanFuseConvOrDepthwiseConv")
def _is_per_channel(kernel: Value | Attribute, constant: Attribute, is_depthwise: bool) -> bool:
    sizes = _without_leading_ones(constant)
    if len(sizes) != 1:
        return not sizes
    return sizes[0] == (last_of(shape_of(kernel)) if is_depthwise else item_at(shape_of(kernel), 0))


@register(FUNCTIONS, "L2NormalizeReduceAxis")
def _suits_l2_normalization(squares: Value, axes: Attribute) -> bool:
    rank, listed = len(shape_of(squares)), flat_elements(axes)
    return bool(listed) and (listed[0] in (-1, rank - 1) or listed == list(range(rank)))


@register(FUNCTIONS, "IsL2NormalizationKeepDimsReshape")
def _appends_a_unit_axis(value: Value) -> bool:
    op = as_op(value)
    return op is not None and op.name == "tfl.reshape" and shape_of(value) == [*shape_of(op.operands[0]), 1]


@register(FUNCTIONS, "OperandsBroadcastToOutputType")
def _broadcast_to(a: Type, b: Type, result: Type) -> bool:
    if a.shape is None or b.shape is None:
        return result.shape is None
    pairs = [set(pair) - {1} for pair in zip_longest(shape_of(a)[::-1], shape_of(b)[::-1], fillvalue=1)]
    return all(len(pair - {DYNAMIC}) < 2 for pair in pairs) and [max(pair, default=1) for pair in pairs][
        ::-1
    ] == shape_of(result)


@register(FUNCTIONS, "ShapeMatchesReduceWithKeepAxes")
def _keeps_reduced_axes(value: Value, axes: Attribute, shape: Attribute) -> bool:
    return flat_elements(shape) == [
        1 if axis in flat_elements(axes) else size for axis, size in enumerate(shape_of(value))
    ]


@register(FUNCTIONS, "AreLastTwoDimsTransposed")
def _swaps_last_axes(order: Value) -> bool:
    if not find_constant(order):
        return False
    rank = len(flat_elements(order))
    return flat_elements(order) == [*range(rank - 2), rank - 1, rank - 2]


@register(FUNCTIONS, "GetShapeAttr")
def _shape_attribute(value: Value, drops_leading_ones: bool = False) -> Attribute:
    sizes = _without_leading_ones(value) if drops_leading_ones else shape_of(value)
    return dense_attribute([-1 if size == DYNAMIC else size for size in sizes], "i32")


@register(FUNCTIONS, "CreateCastToInt32")
def _as_int32(value: Value, _: object, builder: Builder) -> Value:
    return value if type_of(value).element == "i32" else as_value(cast(builder, value, "i32"))


@register(FUNCTIONS, "NonBroadcastingNonContractingDimsProductEqual")
def _merges_free_axes(old: Value, new: Value, is_left: bool, first: int, last: int = 0) -> bool:
    free = -2 if is_left else -1
    return math.prod(shape_of(old)[first : (last or len(shape_of(old)) + free) + 1]) == item_at(
        shape_of(new), len(shape_of(new)) + free
    )


@register(FUNCTIONS, "CanOptimizeIdentityGatherNdOrScatterNdOp")
def _indexes_rows_in_order(value: Value, indices: Attribute, result: Type) -> bool:
    return type_of(value) == result and array_of(indices).tolist() == [
        [row] for row in range(item_at(shape_of(value), 0))
    ]


@register(FUNCTIONS, "IsTransposeTrivial")
def _moves_only_unit_axes(shape: list[int], order: Value) -> bool:
    if not find_constant(order) or len(flat_elements(order)) != len(shape):
        return False
    axes = [axis + len(shape) if axis < 0 else axis for axis in flat_elements(order)]
    moved = [axis for axis in axes if item_at(shape, axis) != 1]
    return moved == sorted(moved)


@register(FUNCTIONS, "GetTransposedType")
def _transposed_type(value: Value, order: list[int]) -> Type:
    sizes = (item_at(shape_of(value), axis) for axis in order)
    return Type.tensor([None if size == DYNAMIC else size for size in sizes], type_of(value).element)


@register(FUNCTIONS, "CreateInt32ConstOrCast")
def _as_int32_constant(value: Value, place: object, builder: Builder) -> Value:
    if not (op := as_op(value)) or not is_constant(op):
        return _as_int32(value, place, builder)
    sizes = dense_attribute([-1 if size == DYNAMIC else size for size in flat_elements(value)], "i32")
    return as_value(builder.create("arith.constant", [], {"value": sizes}))


@register(FUNCTIONS, "AreInputDimensionsOneInAxes")
def _has_unit_axes(value: Value, axes: Attribute) -> bool:
    if not has_rank(value):
        return False
    shape = shape_of(value)
    return all(-len(shape) <= axis < len(shape) and shape[axis] == 1 for axis in flat_elements(axes))


@register(FUNCTIONS, "FloatValueEquals")
def _is_float_of(attribute: Attribute | None, number: float) -> bool:
    return all_equal(attribute, number) and "float" in array_of(attribute).dtype.name


def _reshaped(*shape: int) -> Any:
    return lambda attribute: reshaped(attribute, shape)


FUNCTIONS.update(
    AllValuesAreZero=lambda value: all_equal(value, 0),
    ContractingDimsProductEqual=lambda old, new, first: math.prod(shape_of(old)[first:]) == last_of(shape_of(new)),
    IsAllOnesConstant=lambda attribute: all_equal(attribute, 1),
    IsF32Splat=lambda attribute: type_of(attribute).element == "f32" and len(set(flat_elements(attribute))) == 1,
    IsPermutationNCHW=lambda order: bool(find_constant(order)) and flat_elements(order) == [0, 3, 1, 2],
    OpHasSameStaticShapes=lambda op: all(
        v.type.is_static and v.type.shape == op.operands[0].type.shape for v in op.operands
    ),
    ExpandTo4DForConv=_reshaped(-1, 1, 1, 1),
    ExpandTo4DForDepthwiseConv=_reshaped(1, 1, 1, -1),
    FlattenTo1D=_reshaped(-1),
    HasOneUseOrUsedByOnlyBinaryOps=lambda value: (
        len(value.users) == 1 or all(op.name in _ARITHMETIC for op in value.users)
    ),
    IsLastDimEqualToNumElements=lambda a, b: (
        b.is_static and bool(a.shape) and shape_of(a)[-1] == math.prod(shape_of(b))
    ),
    IsLastDimensionEqualOne=lambda value: type_of(value).is_static and shape_of(value)[-1:] == [1],
    IsTailOfShape=lambda tail, whole: has_rank(tail, whole) and _ends_with(shape_of(whole), shape_of(tail)),
    RemapPermutation=lambda first, second: dense_attribute(
        [item_at(flat_elements(first), axis) for axis in flat_elements(second)], "i32"
    ),
    TFIntListIs11XY=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[:2] == [1, 1],
    TFIntListIs1XY1=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[::3] == [1, 1],
    TFIntListIsAllOnes=lambda items: set(flat_elements(items)) <= {1},
)
