"""These stand in for the C++ functions that LiteRT's patterns call.

Each does what its namesake does, even where that lets a wrong rewrite through.
"""

import math
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import (
    DYNAMIC,
    all_equal,
    array_of,
    as_op,
    as_value,
    constant_of,
    dense_attribute,
    element_count,
    find_constant,
    flat_elements,
    has_rank,
    integer_width,
    is_elements,
    is_float_exactly,
    is_splat,
    item_at,
    last_of,
    python_value,
    reshaped,
    scalar_attribute,
    shape_of,
    tensor_type,
    type_of,
)
from ir.drr.helpers.integers import wrapped
from ir.drr.helpers.numbers import EnumValue
from ir.drr.helpers.tables import FUNCTIONS, register
from ir.drr.helpers.tensorflow import broadcast_shape, create_cast, create_constant
from ir.rewriting.builder import Builder

_ARITHMETIC = ("tfl.add", "tfl.sub", "tfl.mul", "tfl.div")
# Each convolution has these spatial axes, which start at this axis of its filter.
_SPATIAL_AXES = {"tfl.conv_2d": ("hw", 1), "tfl.depthwise_conv_2d": ("hw", 1), "tfl.conv_3d": ("dhw", 0)}
_MIRROR_MODES = ("REFLECT", "SYMMETRIC")
_FULLY_CONNECTED_OPTIONS = (
    "fused_activation_function",
    "weights_format",
    "keep_num_dims",
    "asymmetric_quantize_inputs",
)


def _require_element(item: Value | Attribute, *elements: str) -> None:
    """Raises `Unmet` where the C++ reads a constant's elements as a type that they do not have."""
    if type_of(constant_of(item)).element not in elements:
        raise Unmet(f"{type_of(constant_of(item))} is not of {elements[0]}")


def _int32_elements(item: Attribute) -> list[int]:
    _require_element(item, "i32", "si32")
    return flat_elements(item)


def _has_element(item: Any, *elements: str) -> bool:
    return is_elements(item) and type_of(item).element in elements


def _narrow(number: int) -> int:
    """Converts a number to C++'s `int`, in which `DYNAMIC` is 0."""
    return wrapped(number, 32, is_signed=True)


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
    if element_count(axes) == 0:
        return False
    reduced = _int32_elements(axes)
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
    return result.shape is not None and broadcast_shape(a, b) == shape_of(result)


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
    return _narrow(math.prod(shape_of(old)[first:])) == last_of(shape_of(new))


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
    if not type_of(value).is_static or not find_constant(value):
        return _as_int32(value, location, builder)
    return create_constant(builder, "arith.constant", _int32_sizes(flat_elements(value)).value, "i32")


@register(FUNCTIONS, "CreateStridedSliceIndexToInt32")
def _as_int32_index(value: Value, location: object, builder: Builder) -> Value:
    """Clamps a constant to 32 bits, and casts any other value."""
    if not find_constant(value):
        return _as_int32(value, location, builder)
    clamped = array_of(value).astype("int64").clip(-(2**31), 2**31 - 1)
    return create_constant(builder, "arith.constant", clamped, "i32")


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
    if not find_constant(first):
        return dense_attribute([], "i32")
    return dense_attribute([item_at(flat_elements(first), axis) for axis in flat_elements(second)], "i32")


@register(FUNCTIONS, "ExpandTo4DForConv")
def _expand_to_4d(attribute: Attribute, channel_axis: int = 0) -> Attribute:
    return reshaped(attribute, [-1 if axis == channel_axis else 1 for axis in range(4)])


@register(FUNCTIONS, "AllValuesAreZero")
def _is_zero_constant(value: Value) -> bool:
    if not find_constant(value):
        return False
    _require_element(value, "f32")
    return all_equal(value, 0)


@register(FUNCTIONS, "ExtractSingleElementAsFloat")
def _only_float(attribute: Attribute) -> Attribute | None:
    return _only_element(attribute) if type_of(attribute).element.startswith(("f", "bf")) else None


@register(FUNCTIONS, "ExtractSingleElementAsInteger")
def _only_integer(attribute: Attribute) -> Attribute | None:
    element = type_of(attribute).element
    return _only_element(attribute) if element.startswith("i") and element != "index" else None


def _only_element(attribute: Attribute) -> Attribute | None:
    return scalar_attribute(reshaped(attribute, [])) if element_count(attribute) == 1 else None


@register(FUNCTIONS, "GetBiasMultiplier")
def _bias_sign(builder: Builder, result: Value, bias: Attribute) -> Value:
    op = as_op(result)
    sign = 1 if op and op.name == "tfl.add" else -1
    return create_constant(builder, "arith.constant", sign, type_of(bias).element)


@register(FUNCTIONS, "GetFcOutput")
def _fully_connected_like(builder: Builder, like: Value | Op, *arguments: Any) -> Value:
    """Creates a `tfl.fully_connected` with the result types of another, from three operands and its options."""
    types = [result.type for result in like.results] if isinstance(like, Op) else [like.type]
    options = zip(_FULLY_CONNECTED_OPTIONS, arguments[3:], strict=True)
    attributes = {name: option for name, option in options if option is not None}
    return as_value(builder.create("tfl.fully_connected", list(map(as_value, arguments[:3])), attributes, types))


@register(FUNCTIONS, "ReshapeNCHWBiasToNHWC")
def _channels_last(value: Value, bias: Attribute) -> Attribute:
    shape = shape_of(value)
    return reshaped(bias, [shape[0], 1, 1, shape[1]]) if shape[2:] == [1, 1] else bias


# Slices


@register(FUNCTIONS, "CanOptimizeIdentitySliceOp")
def _takes_everything(value: Value, begin: Attribute, sizes: Attribute) -> bool:
    if not (has_rank(value) and _has_element(begin, "i32", "i64") and _has_element(sizes, "i32", "i64")):
        return False
    shape = shape_of(value)
    if flat_elements(begin) != [0] * len(shape) or element_count(sizes) != len(shape):
        return False
    return all(size in (-1, whole) for size, whole in zip(flat_elements(sizes), shape, strict=True))


@register(FUNCTIONS, "GetOffSet")
def _slice_sizes(begin: Attribute, end: Attribute) -> Attribute:
    starts, stops = _int32_elements(begin), _int32_elements(end)
    if len(starts) != len(stops):
        return dense_attribute([], "i32")
    return dense_attribute([_narrow(stop - start) for start, stop in zip(starts, stops, strict=True)], "i32")


@register(FUNCTIONS, "HasNonNegativeValues")
def _has_no_sign_bit(attribute: Attribute) -> bool:
    return all(0 <= number < 2 ** (integer_width(attribute) - 1) for number in flat_elements(attribute))


# One-hot encodings


@register(FUNCTIONS, "IsOneHotIndexAttribute")
def _counts_along_last_axis(attribute: Attribute) -> bool:
    if not _has_element(attribute, "i32", "i64", "si32", "si64", "ui32", "ui64") or not shape_of(attribute):
        return False
    *leading, count = shape_of(attribute)
    return set(leading) <= {1} and flat_elements(attribute) == list(range(count))


@register(FUNCTIONS, "ReshapeValueDroppingLastDim")
def _drop_last_axis(builder: Builder, value: Value) -> Value:
    kept = shape_of(value)[:-1]
    shape = create_constant(builder, "arith.constant", kept if type_of(value).is_static else [-1] * len(kept), "i32")
    return as_value(builder.create("tfl.reshape", [as_value(value), shape]))


@register(FUNCTIONS, "ConvertSingleElementAttrToFloatAttr")
def _as_float_constant(attribute: Attribute) -> Attribute:
    """Converts the first integer of a constant to an f32. Upstream takes a signless one to be unsigned."""
    element = type_of(attribute).element
    if element.startswith(("f", "bf")):
        return attribute
    number = int(next(iter(flat_elements(attribute)), 0))
    return dense_attribute(float(number if element.startswith("s") else number % 2 ** integer_width(attribute)), "f32")


@register(FUNCTIONS, "Get1DShapeValue")
def _flat_shape(builder: Builder, value: Value) -> Value | None:
    if not type_of(value).is_static:
        return None
    return create_constant(builder, "tfl.pseudo_const", [element_count(value)], "i32")


@register(FUNCTIONS, "GetEmbeddingLookupShape")
def _lookup_type(indices: Value, weights: Value) -> Type | None:
    if not (type_of(indices).is_static and type_of(weights).is_static) or len(shape_of(weights)) != 2:
        return None
    return tensor_type([element_count(indices), shape_of(weights)[0]], type_of(weights).element)


# Padding


@register(FUNCTIONS, "IsBalancedPaddingArray")
def _pads_evenly(first: int, end: int, paddings: Attribute) -> bool:
    """Returns whether only the axes from `first` to before `end` are padded, each by as much or one more at its end."""
    if is_splat(paddings) or not _has_element(paddings, "i32", "i64"):
        return False
    amounts = flat_elements(paddings)
    pairs = enumerate(zip(amounts[::2], amounts[1::2], strict=False))
    return all(high - low in (0, 1) if first <= axis < end else low == high == 0 for axis, (low, high) in pairs)


@register(FUNCTIONS, "HasSameStridedShape")
def _pads_as_same_does(convolution: Op | None, unpadded: list[int]) -> bool:
    """Returns whether a convolution's input has just the padding that SAME would add to the shape `unpadded`."""
    if convolution is None:
        raise Unmet("a null is used")
    axes, first_filter_axis = _SPATIAL_AXES[convolution.name]
    padded, filter = shape_of(convolution.operands[0]), shape_of(convolution.operands[1])
    for position, axis in enumerate(axes):
        size = item_at(unpadded, position + 1)
        stride, dilation = convolution.get(f"stride_{axis}"), convolution.get(f"dilation_{axis}_factor")
        if not stride or dilation is None:
            raise Unmet(f"{convolution.name} has no stride or no dilation")
        window = (_narrow(item_at(filter, first_filter_axis + position)) - 1) * dilation + 1
        steps = (size + stride - 1) // stride - 1
        if steps * stride + window != _narrow(item_at(padded, position + 1)):
            return False
    return True


@register(FUNCTIONS, "GetTFLMirrorPaddingFromString")
def _mirror_mode(mode: Attribute) -> EnumValue:
    if (name := python_value(mode)) not in _MIRROR_MODES:
        raise Unmet(f"{mode} is not a mode of mirror padding")
    return EnumValue(_MIRROR_MODES.index(name), name)


@register(FUNCTIONS, "MirrorPaddingTypeAttr::get")
def _mirror_mode_attribute(_: object, mode: int) -> Attribute:
    return Attribute(f"#tfl<mirror_pad_attr {item_at(_MIRROR_MODES, mode)}>")


# Reshapes


@register(FUNCTIONS, "IsReshapeEquivalentToTranspose")
def _moves_unit_axes(old: Type, new: Type) -> bool:
    old_sizes, new_sizes = ([size for size in shape_of(type) if size != 1] for type in (old, new))
    return len(shape_of(old)) == len(shape_of(new)) and old_sizes == new_sizes


@register(FUNCTIONS, "GetPermutationFromTrivialReshape")
def _permutation_of_reshape(old: Type, new: Type) -> Attribute:
    """Returns the transposition that moves only the unit axes, and keeps their order."""
    if not _moves_unit_axes(old, new):
        raise Unmet(f"no transposition turns {old} into {new}")
    units = (axis for axis, size in enumerate(shape_of(old)) if size == 1)
    others = (axis for axis, size in enumerate(shape_of(old)) if size != 1)
    return dense_attribute([next(units if size == 1 else others) for size in shape_of(new)], "i32")


def _expanded_shape(value: Value, count: int) -> list[int]:
    return [1] * count + [_narrow(size) for size in shape_of(value)]


FUNCTIONS.update(
    ExpandTo4DForDepthwiseConv=lambda attribute: _expand_to_4d(attribute, 3),
    FlattenTo1D=lambda attribute: reshaped(attribute, [-1]),
    FloatValueEquals=is_float_exactly,
    GetExpandedShapeAttr=lambda value, count: dense_attribute(_expanded_shape(value, count), "i32"),
    GetExpandedShapeType=lambda value, count: tensor_type(_expanded_shape(value, count), type_of(value).element),
    GetNumElementsOrOne=lambda type: dense_attribute(element_count(type) if type.is_static else 1, "i32"),
    HasNonNegativeOffset=lambda begin, end: _has_no_sign_bit(_slice_sizes(begin, end)),
    IsAllOnesConstant=lambda attribute: set(_int32_elements(attribute)) <= {1},
    IsF32Splat=lambda attribute: type_of(attribute).element == "f32" and is_splat(attribute),
    IsLastDimensionEqualOne=lambda value: type_of(value).is_static and shape_of(value)[-1:] == [1],
    IsPermutationNCHW=lambda order: bool(find_constant(order)) and flat_elements(order) == [0, 3, 1, 2],
    IsTailOfShape=lambda tail, whole: has_rank(tail, whole) and _ends_with(shape_of(whole), shape_of(tail)),
    TFIntListIs11XY=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[:2] == [1, 1],
    TFIntListIs1XY1=lambda items: len(flat_elements(items)) == 4 and flat_elements(items)[::3] == [1, 1],
    TFIntListIsAllOnes=lambda items: set(flat_elements(items)) <= {1},
)
