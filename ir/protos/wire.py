"""Protobuf's binary format, read without generated code."""

from collections.abc import Iterator

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def varint(data: memoryview, at: int) -> tuple[int, int]:
    """Gives the number at an offset, and the offset after it."""
    number = 0
    for length, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, at + length + 1
    raise ValueError("a number is cut off")


def varints(data: memoryview) -> Iterator[int]:
    """A packed list."""
    at = 0
    while at < len(data):
        number, at = varint(data, at)
        yield number


def fields(data: memoryview) -> Iterator[tuple[int, int, int | memoryview]]:
    """Each field's number, wire type and content. Raises ValueError on what is not a message."""
    at = 0
    while at < len(data):
        key, at = varint(data, at)
        number, kind = key >> 3, key & 7
        if number <= 0 or kind not in (VARINT, FIXED64, BYTES, FIXED32):
            raise ValueError("a field's key is not valid")
        value, at = varint(data, at) if kind in (VARINT, BYTES) else (8 if kind == FIXED64 else 4, at)
        if kind == VARINT:
            yield number, kind, value
            continue
        if not 0 <= value <= len(data) - at:
            raise ValueError("a field is cut off")
        yield number, kind, data[at : at + value]
        at += value
