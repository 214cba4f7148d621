"""Converts a GraphDef's AttrValues to and from attributes."""

import math
import re
from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ir.builtin.attributes import LONGEST_SUMMARIZED, Attribute, DenseAttribute, Symbol, print_attribute
from ir.builtin.types import Shape, Type
from ir.graphdef.textproto import Message, StringLiteral
from ir.graphdef.values import (
    data_type_of,
    decode_shape,
    element_named,
    encode_shape,
    parse_bool,
    parse_float,
    parse_integer,
    tensor_type,
)

_SHAPE = re.compile(r"#tf_type\.shape<(.*)>")


class NodeAttribute(Attribute):
    """A NodeAttribute is an AttrValue. It decodes to what the same attribute gives in MLIR's tf dialect."""

    def __init__(self, message: Message) -> None:
        super().__init__("")
        self.message = message

    @cached_property
    def value(self) -> Any:
        if "list" in self.message:
            return list(_decode_fields(self.message.message("list")))
        return next(_decode_fields(self.message), [])

    @property
    def text(self) -> str:
        try:
            return _print_value(self.value)
        except ValueError:
            return self._print_undecoded()

    def _print_undecoded(self) -> str:
        """Prints a variant or a resource as TensorFlow's importer does: as its TensorProto, in hex."""
        if self.type is None:
            return "unit"
        if self.type.element not in ("!tf_type.variant", "!tf_type.resource"):
            return f"dense_resource<__elided__> : {self.type}"
        lines = self.message.message("tensor").to_text("").split("\n")[1:]
        mangled = "tftensor$" + " ".join(line.strip() for line in lines)
        return f'#tf_type<tensor_proto : "0x{mangled.encode().hex().upper()}"> : {self.type}'

    @property
    def type(self) -> Type | None:
        return tensor_type(self.message.message("tensor")) if "tensor" in self.message else None

    def summary(self, width: int = 60) -> str:
        if type := self.type:
            has_long_text = self.message.end - self.message.start > 40 * width
            if has_long_text or math.prod(size or 1 for size in type.shape or ()) > LONGEST_SUMMARIZED:
                return f"dense<…> : {type}"
        return super().summary(width)


def _print_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(str(item) if type(item) is int else _print_value(item) for item in value)}]"
    return value if isinstance(value, str) and _SHAPE.fullmatch(value) else print_attribute(value)


def _print_shape(shape: Shape | None) -> str:
    if shape is None:
        return "#tf_type.shape<*>"
    return f"#tf_type.shape<{'x'.join('?' if size is None else str(size) for size in shape)}>"


def _decode_fields(message: Message) -> Iterator[Any]:
    """Yields the values of an AttrValue or of its list, whichever field holds them."""
    yield from map(str, message.literals("s"))
    yield from map(parse_integer, message.words("i"))
    yield from array("f", map(parse_float, message.words("f")))
    yield from map(parse_bool, message.words("b"))
    yield from (Type.of(element_named(word)) for word in message.words("type"))
    yield from (Symbol(function.string("name")) for function in message.messages("func"))
    yield from (f"${name}" for name in message.literals("placeholder"))
    yield from (_print_shape(decode_shape(shape)) for shape in message.messages("shape"))
    for tensor in message.messages("tensor"):
        from ir.graphdef import tensors  # It imports NumPy, which most attributes do not need.

        yield tensors.decode(tensor)


def encode_attribute(attribute: Attribute) -> Message:
    """Returns the AttrValue for an attribute."""
    if isinstance(attribute, NodeAttribute):
        return attribute.message
    value = attribute.value
    if isinstance(attribute, DenseAttribute):
        return Message(tensor=[_encode_tensor(value, attribute.type.element)])
    fields = Message()
    for item in value if isinstance(value, list) else [value]:
        field, encoded = _encode_value(item)
        fields.setdefault(field, []).append(encoded)
    return Message(list=[fields]) if isinstance(value, list) else fields


def _encode_value(value: Any) -> tuple[str, Any]:
    """Returns the field of an AttrValue that holds such a value, and what it holds."""
    match value:
        case bool():
            return "b", str(value).lower()
        case int():
            return "i", str(value)
        case float():
            return "f", str(value)
        case Type():
            return "type", data_type_of(value.element)
        case Symbol():
            return "func", Message(name=[StringLiteral.of(value)])
        case str() if shape := _SHAPE.fullmatch(value):
            sizes = f"{shape[1]}x" if shape[1] else ""
            return "shape", encode_shape(Type.of(f"tensor<{sizes}f32>").shape)
        case str() | dict() | list():
            return "s", StringLiteral.of(str(value))
    return "tensor", _encode_tensor(value)


def _encode_tensor(value: Any, element: str = "") -> Message:
    from ir.graphdef import tensors  # It imports NumPy, which most attributes do not need.

    return tensors.encode(value, element)
