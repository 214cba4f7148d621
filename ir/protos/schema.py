"""Builds protobuf message classes from a compact table, so that no generated code or framework is needed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ir.text.buffers import Buffer

if TYPE_CHECKING:
    from google.protobuf.descriptor_pb2 import DescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool

Proto = Any  # A message's class is made at run time, so its fields have no static types.

VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"  # This pattern matches a field's length, to tell formats by their starts.
DAMAGE = "a field is cut off or not valid, or messages nest more than 100 levels deep, which is the limit"
_UNKNOWN_FIELD = re.compile(r"^( *)(\d+)(?:: .*| \{\n(?:.*\n)*?\1\})$", re.MULTILINE)


class Schema:
    """A Schema lists each message's fields as `number:name:type`, with `*` after the type of a repeated one.

    A type is one of protobuf's scalars, or a message or enum of the same schema. A `string` is listed as `bytes`, so
    that bad UTF-8 is kept, and a map as its repeated entries, so that their order is kept.
    """

    def __init__(self, messages: Mapping[str, str], enums: Mapping[str, Mapping[str, int]] = {}) -> None:
        self._messages, self._enums = messages, enums

    def message_class(self, name: str) -> Any:
        from google.protobuf.message_factory import GetMessageClass

        return GetMessageClass(self._pool.FindMessageTypeByName(name))

    def parse(self, name: str, data: Buffer) -> Proto:
        """Decodes a message. Raises ValueError if the bytes are not one."""
        message = self.message_class(name)()
        self.parse_into(message, data)
        return message

    @staticmethod
    def parse_into(message: Proto, data: Buffer) -> None:
        from google.protobuf.message import DecodeError

        try:
            message.MergeFromString(data if isinstance(data, bytes) else memoryview(data))
        except DecodeError:
            raise ValueError(DAMAGE) from None

    @cached_property
    def _pool(self) -> DescriptorPool:
        from google.protobuf import descriptor_pb2, descriptor_pool

        # The enums of proto3 keep a number that they have no name for.
        file = descriptor_pb2.FileDescriptorProto(name="schema.proto", syntax="proto3")
        for name, cases in self._enums.items():
            enum = file.enum_type.add(name=name)
            for case, number in cases.items():
                enum.value.add(name=case, number=number)
        for name, fields in self._messages.items():
            message = file.message_type.add(name=name)
            for field in fields.split():
                self._add_field(message, *field.split(":"))
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(file.SerializeToString())
        return pool

    def _add_field(self, message: DescriptorProto, number: str, name: str, type: str) -> None:
        field = message.field.add(name=name, number=int(number))
        if type.endswith("*"):
            field.label = field.LABEL_REPEATED
        else:
            # This is how `optional` is encoded. Without it, `i: 0` could not be told from an absent field.
            field.label, field.proto3_optional = field.LABEL_OPTIONAL, True
            field.oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{name}")
        type = type.removesuffix("*")
        if type in self._messages:
            field.type, field.type_name = field.TYPE_MESSAGE, f".{type}"
        elif type in self._enums:
            field.type, field.type_name = field.TYPE_ENUM, f".{type}"
        else:
            field.type = getattr(field, f"TYPE_{type.upper()}")


def print_proto(message: Proto) -> str:
    """Returns a message in the text format, with a comment in the place of each field that the schema lacks.

    Raises ValueError if a field that the schema has is of another wire type, which is a sign of damage.
    """
    known = type(message)()
    known.CopyFrom(message)
    known.DiscardUnknownFields()
    if known.ByteSize() == message.ByteSize():
        return str(message)  # This printer is native code, but it leaves unknown fields out.
    from google.protobuf import text_format, unknown_fields

    for member in _walk(message):
        unknown = unknown_fields.UnknownFieldSet(member)
        numbers = {unknown[position].field_number for position in range(len(unknown))}
        if not numbers.isdisjoint(member.DESCRIPTOR.fields_by_number):
            raise ValueError("a field has the wrong wire type")
    text = text_format.MessageToString(message, print_unknown_fields=True)
    return _UNKNOWN_FIELD.sub(r"\1# Field \2 is left out, as its name is not known.", text)


def _walk(message: Proto) -> Iterator[Proto]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for member in [value] if hasattr(value, "ListFields") else value:
                yield from _walk(member)
