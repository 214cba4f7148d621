"""TensorFlow's data types, shapes and AttrValues, to and from their counterparts in the IR."""

from __future__ import annotations

import math
import re
from array import array
from functools import cached_property
from typing import Any

from ir.builtin.attributes import Attribute, Symbol, print_attribute
from ir.builtin.types import Shape, Type
from ir.graphdef.textproto import Message, Text

# In the order of their numbers, from 1.
ELEMENTS = {
    "DT_FLOAT": "f32",
    "DT_DOUBLE": "f64",
    "DT_INT32": "i32",
    "DT_UINT8": "ui8",
    "DT_INT16": "i16",
    "DT_INT8": "i8",
    "DT_STRING": "!tf_type.string",
    "DT_COMPLEX64": "complex<f32>",
    "DT_INT64": "i64",
    "DT_BOOL": "i1",
    "DT_QINT8": "!tf_type.qint8",
    "DT_QUINT8": "!tf_type.quint8",
    "DT_QINT32": "!tf_type.qint32",
    "DT_BFLOAT16": "bf16",
    "DT_QINT16": "!tf_type.qint16",
    "DT_QUINT16": "!tf_type.quint16",
    "DT_UINT16": "ui16",
    "DT_COMPLEX128": "complex<f64>",
    "DT_HALF": "f16",
    "DT_RESOURCE": "!tf_type.resource",
    "DT_VARIANT": "!tf_type.variant",
    "DT_UINT32": "ui32",
    "DT_UINT64": "ui64",
    "DT_FLOAT8_E5M2": "f8E5M2",
    "DT_FLOAT8_E4M3FN": "f8E4M3FN",
    "DT_FLOAT8_E4M3FNUZ": "f8E4M3FNUZ",
    "DT_FLOAT8_E4M3B11FNUZ": "f8E4M3B11FNUZ",
    "DT_FLOAT8_E5M2FNUZ": "f8E5M2FNUZ",
    "DT_INT4": "i4",
    "DT_UINT4": "ui4",
    "DT_INT2": "i2",
    "DT_UINT2": "ui2",
    "DT_FLOAT4_E2M1FN": "f4E2M1FN",
}
UNKNOWN_ELEMENT = "!unknown.type"
_DATA_TYPES = {element: name for name, element in ELEMENTS.items()}
_BY_NUMBER = {str(number + reference): name for number, name in enumerate(ELEMENTS, 1) for reference in (0, 100)}
_SHAPE = re.compile(r"#tf_type\.shape<(.*)>")


def element_named(data_type: str) -> str:
    return ELEMENTS.get(_BY_NUMBER.get(data_type, data_type).removesuffix("_REF"), UNKNOWN_ELEMENT)


def data_type_numbered(number: int) -> str:
    name = _BY_NUMBER.get(str(number))
    return f"{name}{'_REF' * (number > 100)}" if name else str(number)


def data_type_of(element: str) -> str:
    return _DATA_TYPES.get(element.partition("<")[0] if element.startswith("!") else element, "DT_INVALID")


def integer(word: str) -> int:
    try:
        return int(word, 8) if re.fullmatch(r"-?0\d+", word) else int(word, 0)
    except ValueError:
        raise ValueError(f"expected an integer, found {word[:40]!r}") from None


def real(word: str) -> float:
    return float(word if "inf" in word.lower() else word.rstrip("fF"))


def truth(word: str) -> bool:
    return word in ("true", "True", "t", "1")


def shape_in(message: Message) -> Shape | None:
    if truth(message.word("unknown_rank")):
        return None
    sizes = (integer(dimension.word("size", "0")) for dimension in message.messages("dim"))
    return tuple(size if size >= 0 else None for size in sizes)


def shape_message(shape: Shape | None) -> Message:
    if shape is None:
        return Message(unknown_rank=["true"])
    return Message(dim=[Message(size=[str(-1 if size is None else size)]) for size in shape])


class NodeAttribute(Attribute):
    """An AttrValue. It decodes to what the same attribute gives in MLIR's tf dialect."""

    def __init__(self, message: Message) -> None:
        super().__init__("")
        self.message = message

    @cached_property
    def value(self) -> Any:
        return [*_decoded(self.message.message("list"))] if "list" in self.message else next(_decoded(self.message), [])

    @property
    def text(self) -> str:
        try:
            return _spell(self.value)
        except ValueError:
            return self._undecoded()

    def _undecoded(self) -> str:
        """A variant or a resource is spelled as TensorFlow's importer spells it: as its TensorProto, in hex."""
        if self.type is None:
            return "unit"
        if self.type.element not in ("!tf_type.variant", "!tf_type.resource"):
            return f"dense_resource<__elided__> : {self.type}"
        fields = " ".join(line.strip() for line in self.message.message("tensor").to_text("").split("\n")[1:])
        return f'#tf_type<tensor_proto : "0x{f"tftensor${fields}".encode().hex().upper()}"> : {self.type}'

    @property
    def type(self) -> Type | None:
        if "tensor" not in self.message:
            return None
        tensor = self.message.message("tensor")
        return Type.tensor(shape_in(tensor.message("tensor_shape")), element_named(tensor.word("dtype")))

    def summary(self, width: int = 60) -> str:
        is_large = self.message.end - self.message.start > 40 * width
        is_large |= bool(self.type and math.prod(size or 1 for size in self.type.shape or ()) > 4096)
        return f"dense<…> : {self.type}" if is_large and self.type else super().summary(width)


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(str(item) if type(item) is int else _spell(item) for item in value)}]"
    return value if isinstance(value, str) and _SHAPE.fullmatch(value) else print_attribute(value)


def _decoded(message: Message) -> Any:
    yield from map(str, message.texts("s"))
    yield from map(integer, message.words("i"))
    yield from array("f", map(real, message.words("f")))
    yield from map(truth, message.words("b"))
    yield from (Type.of(element_named(word)) for word in message.words("type"))
    yield from (Symbol(function.string("name")) for function in message.messages("func"))
    yield from (f"${name}" for name in message.texts("placeholder"))
    for shape in map(shape_in, message.messages("shape")):
        yield f"#tf_type.shape<{'*' if shape is None else 'x'.join('?' if n is None else str(n) for n in shape)}>"
    for tensor in message.messages("tensor"):
        from ir.graphdef import tensors

        yield tensors.decode(tensor)


def attr_value(attribute: Attribute) -> Message:
    if isinstance(attribute, NodeAttribute):
        return attribute.message
    value = attribute.value
    fields = Message()
    for item in value if isinstance(value, list) else [value]:
        field, encoded = _encoded(item)
        fields.setdefault(field, []).append(encoded)
    return Message(list=[fields]) if isinstance(value, list) else fields


def _encoded(value: Any) -> tuple[str, Any]:
    match value:
        case bool():
            return "b", str(value).lower()
        case int() | float():
            return "i" if isinstance(value, int) else "f", str(value)
        case Type():
            return "type", data_type_of(value.element)
        case Symbol():
            return "func", Message(name=[Text.of(value)])
        case str() if shape := _SHAPE.fullmatch(value):
            return "shape", shape_message(Type.of(f"tensor<{shape[1]}{'x' * bool(shape[1])}f32>").shape)
        case str() | dict() | list():
            return "s", Text.of(str(value))
    from ir.graphdef import tensors

    return "tensor", tensors.encode(value)
