"""These stand in for the C++ functions that TensorFlow's patterns call."""

import re
from collections.abc import Callable
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.helpers.conversions import (
    array_of,
    as_op,
    as_value,
    dense_attribute,
    find_constant,
    is_float_exactly,
    is_splat,
    python_value,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, AttributeUpdate, Helper, register, update_attributes
from ir.rewriting.builder import Builder

_GPU_DEVICE = re.compile(r"/device:GPU\b|/(?:gpu|GPU):")  # The second form is TensorFlow's older one.
_INTEGER = re.compile(r"[su]?i(\d+)")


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
