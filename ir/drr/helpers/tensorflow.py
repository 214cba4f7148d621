"""These stand in for the C++ functions that TensorFlow's patterns call."""

import re
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import (
    DYNAMIC,
    array_of,
    as_op,
    as_value,
    dense_attribute,
    find_constant,
    has_rank,
    is_elements,
    is_float_exactly,
    is_splat,
    item_at,
    python_value,
    shape_of,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, OP_BUILDERS, AttributeUpdate, Helper, register, update_attributes
from ir.rewriting.builder import Builder

_GPU_DEVICE = re.compile(r"/device:GPU\b|/(?:gpu|GPU):")  # The second form is TensorFlow's older one.
_INTEGER = re.compile(r"[su]?i(\d+)")
_IMPLIED_ELEMENTS = {bool: "i1", int: "i64", float: "f64"}


def _attribute_copier(is_copied: Callable[[str], bool]) -> Helper:
    """Returns a helper that copies the attributes whose names pass `is_copied` from one op to another."""

    def copy(source: Value | Op, target: Value | Op) -> AttributeUpdate | None:
        source_op, target_op = as_op(source), as_op(target)
        if source_op is None or target_op is None:
            return None
        copied = {name: attribute for name, attribute in source_op.attributes.items() if is_copied(name)}
        return update_attributes(target_op, copied)

    return copy


def create_cast(builder: Builder, value: Value, element: str, truncate: Any = False) -> Op:
    types = [Type.tensor(type_of(value).shape, element)]
    return builder.create("tf.Cast", [as_value(value)], {"Truncate": Attribute.of(truncate)}, types)


def create_constant(builder: Builder, name: str, values: Any, element: str) -> Value:
    """Creates a dense constant with the op of that name."""
    value = dense_attribute(values, element)
    return as_value(builder.create(name, [], {"value": value}, [type_of(value)]))


def broadcast_shape(a: Type, b: Type) -> list[int] | None:
    """Returns the shape that two ranked types broadcast to, or None if they cannot."""
    sizes = []
    for first, second in zip_longest(reversed(shape_of(a)), reversed(shape_of(b)), fillvalue=1):
        if 1 in (first, second):
            sizes.append(second if first == 1 else first)
        elif DYNAMIC in (first, second):
            sizes.append(max(first, second) if max(first, second) > 1 else DYNAMIC)
        elif first == second:
            sizes.append(first)
        else:
            return None
    return sizes[::-1]


@register(FUNCTIONS, "IsBroadcastableElementsAttrs")
def _are_broadcastable(a: Attribute, b: Attribute) -> bool:
    return type_of(a).element == type_of(b).element and broadcast_shape(type_of(a), type_of(b)) is not None


@register(FUNCTIONS, "IsDimensionsDegenerateExceptLastOne")
def _has_only_a_last_axis(item: Attribute | list[int]) -> bool:
    shape = item if isinstance(item, list) else shape_of(item)
    return all(size == 1 for size in shape[:-1])


@register(FUNCTIONS, "DequantizeHalfRange")
def _half_range(_: Builder, value: Value) -> Attribute:
    """Returns what shifts a quantized value to be unsigned. Upstream's is 128 for a signed type of any width."""
    element = type_of(value).element
    if not element.startswith(("!tf_type.qint", "!tf_type.quint")):
        raise Unmet(f"{element} is not quantized")
    return dense_attribute(0 if "quint" in element else 128, "f32")


@register(FUNCTIONS, "GetDimensionSize")
def _dimension_size(builder: Builder, _: object, value: Value, axis: int, is_32_bit: Attribute) -> Value:
    """Creates the size of an axis: a constant if it is static, and otherwise a slice of the shape."""
    element = "i32" if python_value(is_32_bit) else "i64"
    rank = None
    if has_rank(value):
        rank = len(shape_of(value))
        axis = axis + rank if axis < 0 else axis
        if (size := item_at(shape_of(value), axis)) != DYNAMIC:
            return create_constant(builder, "tf.Const", size, element)
    shape = builder.create("tf.Shape", [as_value(value)], types=[Type.tensor([rank], element)])
    bounds = [create_constant(builder, "tf.Const", [bound], "i32") for bound in (axis, axis + 1, 1)]
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"], Attribute.of(0))
    masks["shrink_axis_mask"] = Attribute.of(1)
    return as_value(builder.create("tf.StridedSlice", [as_value(shape), *bounds], masks, [Type.tensor([], element)]))


@register(FUNCTIONS, "GetResourceSubtypeOrDefault")
def _resource_subtype_or_default(resource: Value, element: Type) -> Type:
    return type_of(resource).subtype or Type.tensor(None, element.text)


@register(FUNCTIONS, "readVariableLike")
def _read_variable_like(builder: Builder, like: Value, resource: Value) -> Op:
    """Implements `CreateTFReadVariableOp` for `dialects.td`. Upstream has no function of this name."""
    type = _resource_subtype_or_default(resource, Type.of(type_of(like).element))
    return builder.create("tf.ReadVariableOp", [as_value(resource)], types=[type])


@register(FUNCTIONS, "gatherNdLike")
def _gather_nd_like(builder: Builder, like: Value, input: Value, indices: Value) -> Op:
    """Implements `CreateGatherNdOp` for `dialects.td`. Upstream has no function of this name."""
    return builder.create("tf.GatherNd", [as_value(input), as_value(indices)], types=[type_of(like)])


@register(FUNCTIONS, "GetBiasAddGradReductionIndices")
def _non_channel_axes(rank: int, data_format: Attribute, _: Builder) -> Attribute:
    channels = 1 if python_value(data_format).startswith("NC") else rank - 1
    return dense_attribute([axis for axis in range(rank) if axis != channels], "i64")


@register(FUNCTIONS, "IsConstantValueOf")
def _is_constant_value_of(item: Value | Attribute, number: int) -> bool:
    """Implements TensorFlow's function, which takes a value, and LiteRT's, which takes an attribute.

    Both compare an integer's zero-extended bits, so only a 64-bit constant can be negative.
    """
    constant = find_constant(item)
    if not hasattr(python_value(constant), "dtype"):
        return False
    array = array_of(constant)
    integer = _INTEGER.fullmatch(type_of(item).element)
    if array.size == 0 and not isinstance(item, Attribute):  # TensorFlow asks for a splat, which has elements.
        return False
    if not integer:
        return is_float_exactly(constant, number)
    if array.size == 0:
        return True
    zero_extended = int(array.flat[0]) % 2 ** int(integer[1])
    return is_splat(constant) and zero_extended == number % 2**64


@register(OP_BUILDERS, "tf.Const")
def _build_constant(attributes: dict[str, Attribute]) -> tuple[dict[str, Attribute], None]:
    """Turns a boolean, an integer or a float into a tensor of rank 0."""
    value = attributes.get("value")
    if value is None or is_elements(value):
        return attributes, None
    number = python_value(value)
    if type(number) not in _IMPLIED_ELEMENTS:
        return attributes, None
    return {"value": dense_attribute(number, value.type or _IMPLIED_ELEMENTS[type(number)])}, None


OP_BUILDERS["tf.HashTableV2"] = lambda attributes: (attributes, [Type.tensor([], "!tf_type.resource")])
FUNCTIONS.update(
    CopyDeviceAndUnderscoredAttributesAdaptor=_attribute_copier(lambda name: name == "device" or name.startswith("_")),
    CopyXlaOutsideCompilationAttributesAdaptor=_attribute_copier(lambda name: name == "_xla_outside_compilation"),
    CreateTFCastOpF32=lambda builder, _, value, truncate: create_cast(builder, value, "f32", truncate),
    CreateTFCastOpI32=lambda builder, _, value, truncate: create_cast(builder, value, "i32", truncate),
    GetF32Scalar=lambda builder, number: dense_attribute(number, "f32"),
    GetI64ElementsAttr=lambda values, builder: dense_attribute(values, "i64"),
    GetI64ElementsAttrForSeq=lambda start, end, builder: dense_attribute(range(start, end), "i64"),
    GetResourceSubtype=lambda resource: type_of(resource).subtype,
    GetScalarOfType=lambda element, number: dense_attribute(number, element),
    HasResourceSubtype=lambda resource: type_of(resource).subtype is not None,
    IsOnGpuDevice=lambda op: bool(_GPU_DEVICE.search(op.get("device", ""))),
)
