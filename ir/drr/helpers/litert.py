"""These stand in for the C++ functions that LiteRT's patterns call.

Each does what its namesake does, even where that lets a wrong rewrite through.
"""

import math
from collections.abc import Sequence
from itertools import dropwhile, zip_longest
from typing import Any

from ir.analysis.constants import is_constant
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.helpers.conversions import (
    DYNAMIC,
    all_equal,
    as_op,
    as_value,
    dense_attribute,
    element_count,
    find_constant,
    flat_elements,
    has_rank,
    is_elements,
    is_float_exactly,
    is_splat,
    item_at,
    last_of,
    reshaped,
    shape_of,
    tensor_type,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, register
from ir.drr.helpers.tensorflow import create_cast
from ir.rewriting.builder import Builder

_ARITHMETIC = ("tfl.add", "tfl.sub", "tfl.mul", "tfl.div")


def _ends_with(whole: Sequence[int], tail: Sequence[int]) -> bool:
    return len(tail) <= len(whole) and whole[len(whole) - len(tail) :] == tail


def _without_leading_ones(item: Any) -> list[int]:
    return list(dropwhile(lambda size: size == 1, shape_of(item)))


@register(FUNCTIONS, "IsReducedTailOfShape")
def _is_reduced_tail(tail: Type, whole: Type) -> bool:
    if not has_rank(tail, whole):
        return False
    sizes = _without_leading_ones(tail)
    return bool(sizes) and _ends_with(shape_of(whole), sizes)


@register(FUNCTIONS, "CanFuseConvOrDepthwiseConv")
def _is_per_channel(kernel: Value | Attribute, constant: Attribute, is_depthwise: bool) -> bool:
    if not is_elements(constant):
        return False
    sizes = _without_leading_ones(constant)
    if len(sizes) != 1:
        return not sizes
    kernel_shape = shape_of(kernel)
    channel_axis = -1 if is_depthwise else 0
    return bool(kernel_shape) and sizes[0] == kernel_shape[channel_axis]


@register(FUNCTIONS, "L2NormalizeReduceAxis")
def _suits_l2_normalization(squares: Value, axes: Attribute) -> bool:
    rank = len(shape_of(squares))
    reduced = flat_elements(axes)
    if not reduced:
        return False
    return reduced[0] in (-1, rank - 1) or reduced == list(range(rank))


@register(FUNCTIONS, "IsL2NormalizationKeepDimsReshape")
def _appends_a_unit_axis(value: Value) -> bool:
    op = as_op(value)
    if op is None or op.name != "tfl.reshape" or not has_rank(value, op.operands[0]):
        return False
    return shape_of(value) == [*shape_of(op.operands[0]), 1]


@register(FUNCTIONS, "OperandsBroadcastToOutputType")
def _broadcast_to(a: Type, b: Type, result: Type) -> bool:
    if a.shape is None or b.shape is None:
        return result.shape is None
    if result.shape is None:
        return False
    pairs = zip_longest(reversed(shape_of(a)), reversed(shape_of(b)), fillvalue=1)
    sizes = [_broadcast_size(*pair) for pair in pairs]
    return None not in sizes and sizes[::-1] == shape_of(result)


def _broadcast_size(a: int, b: int) -> int | None:
    """Returns the size that two sizes broadcast to, or None if they cannot."""
    if a == 1 or b == 1:
        return b if a == 1 else a
    if DYNAMIC in (a, b):
        return max(a, b) if max(a, b) > 1 else DYNAMIC
    return a if a == b else None


@register(FUNCTIONS, "ShapeMatchesReduceWithKeepAxes")
def _keeps_reduced_axes(value: Value, axes: Attribute, shape: Attribute) -> bool:
    if not has_rank(value):
        return False
    reduced = flat_elements(axes)
    return flat_elements(shape) == [1 if axis in reduced else size for axis, size in enumerate(shape_of(value))]


@register(FUNCTIONS, "AreLastTwoDimsTransposed")
def _swaps_last_axes(order: Value) -> bool:
    if not find_constant(order):
        return False
    rank = len(flat_elements(order))
    return flat_elements(order) == [*range(rank - 2), rank - 1, rank - 2]


@register(FUNCTIONS, "GetShapeAttr")
def _shape_attribute(value: Value, drops_leading_ones: bool = False) -> Attribute:
    sizes = _without_leading_ones(value) if drops_leading_ones else shape_of(value)
    return _int32_sizes(sizes)


def _int32_sizes(sizes: Sequence[int]) -> Attribute:
    return dense_attribute([-1 if size == DYNAMIC else size for size in sizes], "i32")


@register(FUNCTIONS, "CreateCastToInt32")
def _as_int32(value: Value, _: object, builder: Builder) -> Value:
    return value if type_of(value).element == "i32" else as_value(create_cast(builder, value, "i32"))


@register(FUNCTIONS, "NonBroadcastingNonContractingDimsProductEqual")
def _merges_free_axes(old: Value, new: Value, is_left: bool, first: int, last: int = 0) -> bool:
    """Returns whether the free axis of a matmul's operand `new` merges the axes `first` to `last` of `old`."""
    old_shape, new_shape = shape_of(old), shape_of(new)
    free_axis = -2 if is_left else -1
    last = last or len(old_shape) + free_axis
    return math.prod(old_shape[first : last + 1]) == item_at(new_shape, len(new_shape) + free_axis)


@register(FUNCTIONS, "ContractingDimsProductEqual")
def _merges_contracting_axes(old: Value, new: Value, first: int) -> bool:
    merged = shape_of(old)[first:]
    product = 0 if DYNAMIC in merged else math.prod(merged)  # The C++ narrows to 32 bits, where DYNAMIC is 0.
    return product == last_of(shape_of(new))


@register(FUNCTIONS, "CanOptimizeIdentityGatherNdOrScatterNdOp")
def _indexes_rows_in_order(value: Value, indices: Attribute, result: Type) -> bool:
    if not has_rank(value) or type_of(value) != result:
        return False
    rows = item_at(shape_of(value), 0)
    return shape_of(indices) == [rows, 1] and flat_elements(indices) == list(range(rows))


@register(FUNCTIONS, "IsTransposeTrivial")
def _moves_only_unit_axes(shape: list[int], order: Value) -> bool:
    if not find_constant(order) or len(flat_elements(order)) != len(shape):
        return False
    axes = [axis + len(shape) if axis < 0 else axis for axis in flat_elements(order)]
    if not all(0 <= axis < len(shape) for axis in axes):
        return False
    return [axis for axis in axes if shape[axis] != 1] == [axis for axis, size in enumerate(shape) if size != 1]


@register(FUNCTIONS, "GetTransposedType")
def _transposed_type(value: Value, order: list[int]) -> Type | None:
    if len(order) != len(shape_of(value)):
        return None
    return tensor_type([item_at(shape_of(value), axis) for axis in order], type_of(value).element)


@register(FUNCTIONS, "CreateInt32ConstOrCast")
def _as_int32_constant(value: Value, location: object, builder: Builder) -> Value:
    op = as_op(value)
    if op is None or not is_constant(op):
        return _as_int32(value, location, builder)
    return as_value(builder.create("arith.constant", [], {"value": _int32_sizes(flat_elements(value))}))


@register(FUNCTIONS, "AreInputDimensionsOneInAxes")
def _has_unit_axes(value: Value, axes: Attribute) -> bool:
    if not has_rank(value):
        return False
    shape = shape_of(value)
    return all(-len(shape) <= axis < len(shape) and shape[axis] == 1 for axis in flat_elements(axes))


@register(FUNCTIONS, "OpHasSameStaticShapes")
def _has_same_static_shapes(op: Op) -> bool:
    types = [operand.type for operand in op.operands]
    return all(type.is_static and type.shape == types[0].shape for type in types)


@register(FUNCTIONS, "HasOneUseOrUsedByOnlyBinaryOps")
def _has_one_use_or_only_arithmetic_uses(value: Value) -> bool:
    return len(value.users) == 1 or all(op.name in _ARITHMETIC for op in value.users)


@register(FUNCTIONS, "IsLastDimEqualToNumElements")
def _last_size_is_element_count(a: Type, b: Type) -> bool:
    shape = shape_of(a)
    return bool(shape) and shape[-1] == element_count(b)


@register(FUNCTIONS, "RemapPermutation")
def _compose_permutations(first: Value, second: Value | Attribute) -> Attribute:
    return dense_attribute([item_at(flat_elements(first), axis) for axis in flat_elements(second)], "i32")


@register(FUNCTIONS, "ExpandTo4DForConv")
def _expand_to_4d(attribute: Attribute, channel_axis: int = 0) -> Attribute:
    return reshaped(attribute, [-1 if axis == channel_axis else 1 for axis in range(4)])


FUNCTIONS.update(
    AllValuesAreZero=lambda value: all_equal(value, 0),
    ExpandTo4DForDepthwiseConv=lambda attribute: _expand_to_4d(attribute, 3),
    FlattenTo1D=lambda attribute: reshaped(attribute, [-1]),
    FloatValueEquals=is_float_exactly,
    IsAllOnesConstant=lambda attribute: all_equal(attribute, 1),
    IsF32Splat=lambda attribute: type_of(attribute).element == "f32" and is_splat(attribute),
    IsLastDimensionEqualOne=lambda value: type_of(value).is_static and shape_of(value)[-1:] == [1],
    IsPermutationNCHW=lambda order: bool(find_constant(order)) and flat_elements(order) == [0, 3, 1, 2],
    IsTailOfShape=lambda tail, whole: has_rank(tail, whole) and _ends_with(shape_of(whole), shape_of(tail)),
    TFIntListIs11XY=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[:2] == [1, 1],
    TFIntListIs1XY1=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[::3] == [1, 1],
    TFIntListIsAllOnes=lambda items: set(flat_elements(items)) <= {1},
)
