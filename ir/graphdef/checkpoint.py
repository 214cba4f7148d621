"""A TensorFlow checkpoint: an index, which is a LevelDB table of protos, and data files of the tensors' bytes."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from ir.builtin.types import Type
from ir.graphdef.values import element_named
from ir.protos import wire
from ir.text.source import InputError, Problem

_CHUNK = 1 << 22
_FOOTER, _MAGIC = 48, bytes.fromhex("57fb808b247547db")
_DTYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _CHECKSUM, _SLICES = 1, 2, 3, 4, 5, 6, 7  # the fields of a BundleEntryProto
_SHARDS, _IS_BIG_ENDIAN = 1, 2  # those of a BundleHeaderProto


class Checkpoint:
    def __init__(self, index: Path) -> None:
        self._index = index
        try:
            self._entries = dict(_table(memoryview(index.read_bytes())))
            self._header = _numbers(self._entries[b""])
        except (KeyError, IndexError, ValueError):
            raise InputError(Problem("this checkpoint's index is damaged", str(index))) from None

    def tensor(self, key: str) -> NDArray[Any] | None:
        """It is mapped, not read. It is None if it is absent, holds no numbers or was saved in slices."""
        if (entry := self._entries.get(key.encode(errors="replace"))) is None:
            return None
        data = self._index
        try:
            numbers, messages = _numbers(entry), _messages(entry)
            dtype = Type.of(element_named(str(numbers.get(_DTYPE)))).dtype
            if dtype is None or any(field == _SLICES for field, _ in messages) or self._header.get(_IS_BIG_ENDIAN):
                return None
            axes = (axis for field, shape in messages if field == _SHAPE for _, axis in _messages(shape))
            shape = [_numbers(axis).get(1, 0) for axis in axes]
            data = data.with_suffix(f".data-{numbers.get(_SHARD, 0):05}-of-{self._header.get(_SHARDS, 1):05}")
            size, offset = numbers.get(_SIZE, 0), numbers.get(_OFFSET, 0)
            raw = np.memmap(data, np.uint8, "r", offset, (size,)) if size else np.zeros(0, np.uint8)
            if [value for field, _, value in wire.fields(entry) if field == _CHECKSUM] != [memoryview(_checksum(raw))]:
                raise ValueError("its bytes have changed")
            return np.asarray(raw).view(dtype).reshape(shape)
        except OSError as error:
            raise InputError(Problem(f"the weights cannot be read: {error.strerror}", str(data))) from None
        except ValueError:
            raise InputError(Problem(f"the weight {key} is cut off or damaged", str(data))) from None


def _checksum(raw: NDArray[np.uint8]) -> bytes:
    """This is CRC-32C, rotated and offset as LevelDB stores it."""
    crc = 0
    for start in range(0, raw.size, _CHUNK):
        crc = google_crc32c.extend(crc, raw[start : start + _CHUNK].tobytes())
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def _numbers(message: memoryview) -> dict[int, int]:
    return {field: value for field, _, value in wire.fields(message) if isinstance(value, int)}


def _messages(message: memoryview) -> list[tuple[int, memoryview]]:
    return [
        (field, value)
        for field, kind, value in wire.fields(message)
        if kind == wire.BYTES and not isinstance(value, int)
    ]


def _table(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The footer gives the place of one block, whose values are the places of the others."""
    if data[-len(_MAGIC) :] != _MAGIC:
        raise ValueError("it is no table")
    _, _, offset, size = islice(wire.varints(data[-_FOOTER:]), 4)
    for _, place in _block(data, offset, size):
        yield from _block(data, *islice(wire.varints(place), 2))


def _block(data: memoryview, offset: int = 0, size: int = 0) -> Iterator[tuple[bytes, memoryview]]:
    """Each key shares its start with the one before it. A list of restart points ends the block."""
    if offset < 0 or data[offset + size]:
        raise ValueError("a checkpoint's blocks are never compressed")
    block = data[offset : offset + size]
    end, at, key = size - 4 * (int.from_bytes(block[-4:], "little") + 1), 0, b""
    while at < end:
        shared, at = wire.varint(block, at)
        own, at = wire.varint(block, at)
        length, at = wire.varint(block, at)
        if min(shared, own, length) < 0:
            raise ValueError("a length is negative")
        key = key[:shared] + bytes(block[at : at + own])
        yield key, block[at + own : at + own + length]
        at += own + length
