"""What TensorFlow's patterns call."""

from collections.abc import Callable
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import all_equal, as_op, as_value, dense_attribute, python_value, type_of
from ir.drr.helpers.tables import FUNCTIONS, AttributeUpdate, Helper, register
from ir.rewriting.builder import Builder


def copier(is_copied: Callable[[str], bool]) -> Helper:
    """Of some attributes, from one op to another."""

    def copy(source: Value | Op, target: Value | Op) -> AttributeUpdate | None:
        old, new = as_op(source), as_op(target)
        if not (old and new and (copied := {name: a for name, a in old.attributes.items() if is_copied(name)})):
            return None
        if new.is_opaque:
            raise Unmet(f"{new.name} is in a custom syntax that we cannot write attributes into")
        return AttributeUpdate(new, {**new.attributes, **copied})

    return copy


def cast(builder: Builder, value: Value, element: str, truncate: Any = False) -> Op:
    types = [Type.tensor(type_of(value).shape, element)]
    return builder.create("tf.Cast", [as_value(value)], {"Truncate": Attribute.of(truncate)}, types)


@register(FUNCTIONS, "GetResourceSubtypeOrDefault")
def _held_type(resource: Value, element: Type) -> Type:
    return type_of(resource).subtype or Type.tensor(None, element.text)


@register(FUNCTIONS, "readVariableLike")
def _read_variable_like(builder: Builder, like: Value, resource: Value) -> Op:
    type = _held_type(resource, Type.of(type_of(like).element))
    return builder.create("tf.ReadVariableOp", [as_value(resource)], types=[type])


@register(FUNCTIONS, "gatherNdLike")
def _gather_nd_like(builder: Builder, like: Value, input: Value, indices: Value) -> Op:
    return builder.create("tf.GatherNd", [as_value(input), as_value(indices)], types=[type_of(like)])


@register(FUNCTIONS, "GetBiasAddGradReductionIndices")
def _axes_but_channels(rank: int, data_format: Attribute, _: Builder) -> Attribute:
    channels = 1 if python_value(data_format).startswith("NC") else rank - 1
    return dense_attribute([axis for axis in range(rank) if axis != channels], "i64")


FUNCTIONS.update(
    CopyDeviceAndUnderscoredAttributesAdaptor=copier(lambda name: name == "device" or name.startswith("_")),
    CopyXlaOutsideCompilationAttributesAdaptor=copier(lambda name: name == "_xla_outside_compilation"),
    CreateTFCastOpF32=lambda builder, _, value, truncate: cast(builder, value, "f32", truncate),
    CreateTFCastOpI32=lambda builder, _, value, truncate: cast(builder, value, "i32", truncate),
    GetF32Scalar=lambda builder, number: dense_attribute(number, "f32"),
    GetI64ElementsAttr=lambda values, builder: dense_attribute(values, "i64"),
    GetI64ElementsAttrForSeq=lambda start, end, builder: dense_attribute(range(start, end), "i64"),
    GetResourceSubtype=lambda resource: type_of(resource).subtype,
    GetScalarOfType=lambda element, number: dense_attribute(number, element),
    HasResourceSubtype=lambda resource: type_of(resource).subtype is not None,
    IsConstantValueOf=all_equal,
    IsOnGpuDevice=lambda op: "GPU:" in op.get("device", ""),
)
