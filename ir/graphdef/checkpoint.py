"""Reads a TensorFlow checkpoint: an index, which is a LevelDB table of protos, and data files of the tensors' bytes."""

from collections.abc import Iterator
from pathlib import Path

from ir.builtin.attributes import DenseAttribute
from ir.builtin.types import Type
from ir.graphdef.values import element_named
from ir.graphdef.varints import read_varints
from ir.protos.tensorflow import TENSORFLOW
from ir.text.buffers import Buffer, read_range
from ir.text.source import InputError, Problem

_CHUNK = 1 << 22
_FOOTER_SIZE = 48
_MAGIC = bytes.fromhex("57fb808b247547db")
_LITTLE_ENDIAN = 0


class Checkpoint:
    def __init__(self, index: Path) -> None:
        self._index = index
        try:
            self._entries = dict(_table_entries(index.read_bytes()))
            self._header = TENSORFLOW.parse("BundleHeaderProto", self._entries[b""])
        except (KeyError, IndexError, ValueError):
            raise InputError(Problem("this checkpoint's index is damaged", str(index))) from None

    def tensor(self, key: str) -> DenseAttribute | None:
        """Returns a tensor as the file has it now, or None if it is absent, holds no numbers or was saved in slices."""
        serialized = self._entries.get(key.encode(errors="replace"))
        if serialized is None:
            return None
        path = self._index
        try:
            entry = TENSORFLOW.parse("BundleEntryProto", serialized)
            type = Type.tensor([dimension.size for dimension in entry.shape.dim], element_named(str(entry.dtype)))
            if not type.item_size or entry.slices or self._header.endianness != _LITTLE_ENDIAN:
                return None
            path = path.with_suffix(f".data-{entry.shard_id:05}-of-{self._header.num_shards or 1:05}")
            if entry.offset < 0:
                raise ValueError("its offset is negative")
            with path.open("rb") as file:
                data = read_range(file, entry.offset, entry.size)
            if _checksum(data) != entry.crc32c:
                raise ValueError("its bytes have changed")
            return DenseAttribute(type, memoryview(data))
        except OSError as error:
            raise InputError(Problem(f"the weights cannot be read: {error.strerror}", str(path))) from None
        except ValueError:
            raise InputError(Problem(f"the weight {key} is cut off or damaged", str(path))) from None


def _checksum(data: Buffer) -> int:
    """Returns the CRC-32C of the bytes, rotated and offset as LevelDB stores it."""
    import google_crc32c  # Every run imports this module, and few have a checkpoint.

    crc = 0
    for start in range(0, len(data), _CHUNK):
        crc = google_crc32c.extend(crc, data[start : start + _CHUNK])
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def _table_entries(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields a table's keys and values. Its footer locates the index block, whose values locate the data blocks."""
    if not table.endswith(_MAGIC):
        raise ValueError("it is no table")
    (_, _, index_offset, index_size), _ = read_varints(table[-_FOOTER_SIZE:], 0, 4)
    for _, handle in _block_entries(table, index_offset, index_size):
        (offset, size), _ = read_varints(handle, 0, 2)
        yield from _block_entries(table, offset, size)


def _block_entries(table: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yields a block's keys and values. Each key shares a prefix with the one before it."""
    if table[offset + size]:
        raise ValueError("a checkpoint's blocks are never compressed")
    block = table[offset : offset + size]
    restart_count = int.from_bytes(block[-4:], "little")
    end = size - 4 * (restart_count + 1)  # The restart points and their count end the block.
    position, key = 0, b""
    while position < end:
        (prefix_length, suffix_length, value_length), position = read_varints(block, position, 3)
        value_start = position + suffix_length
        key = key[:prefix_length] + block[position:value_start]
        position = value_start + value_length
        yield key, block[value_start:position]
