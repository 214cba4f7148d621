"""Converts a GraphDef's scalars, data types and shapes to and from their counterparts in the IR."""

import re

from ir.builtin.types import Shape, Type
from ir.graphdef.textproto import Message
from ir.protos.tensorflow import DATA_TYPE_NUMBERS, DATA_TYPES

UNKNOWN_ELEMENT = "!unknown.type"
_NAMES_BY_ELEMENT = {element: name for name, element in DATA_TYPES.items()}
_NAMES_BY_NUMBER = {str(number): name for name, number in DATA_TYPE_NUMBERS.items()}


def element_named(data_type: str) -> str:
    """Returns the element type for a DataType, which is given by its name or its number."""
    name = _NAMES_BY_NUMBER.get(data_type, data_type)
    return DATA_TYPES.get(name.removesuffix("_REF"), UNKNOWN_ELEMENT)


def data_type_of(element: str) -> str:
    if element.startswith("!"):
        element = element.partition("<")[0]  # A DataType does not say what a resource or a variant holds.
    return _NAMES_BY_ELEMENT.get(element, "DT_INVALID")


def parse_integer(word: str) -> int:
    try:
        return int(word, 8) if re.fullmatch(r"-?0\d+", word) else int(word, 0)
    except ValueError:
        raise ValueError(f"expected an integer, found {word[:40]!r}") from None


def parse_float(word: str) -> float:
    return float(word if "inf" in word.lower() else word.rstrip("fF"))


def parse_bool(word: str) -> bool:
    return word in ("true", "True", "t", "1")


def decode_shape(message: Message) -> Shape | None:
    if parse_bool(message.word("unknown_rank")):
        return None
    sizes = (parse_integer(dimension.word("size", "0")) for dimension in message.messages("dim"))
    return tuple(size if size >= 0 else None for size in sizes)


def encode_shape(shape: Shape | None) -> Message:
    if shape is None:
        return Message(unknown_rank=["true"])
    return Message(dim=[Message(size=[str(-1 if size is None else size)]) for size in shape])


def tensor_type(tensor: Message) -> Type:
    """Returns the type that a TensorProto states."""
    return Type.tensor(decode_shape(tensor.message("tensor_shape")), element_named(tensor.word("dtype")))
