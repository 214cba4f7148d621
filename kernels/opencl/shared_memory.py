"""Places arrays in memory that the app and the worker both map. On Linux it has no name, and elsewhere it is a file."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable
from itertools import accumulate
from typing import IO, NamedTuple

import numpy as np

from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Node
from kernels.runtime import reaper

SMALL = 1 << 16  # Arrays of fewer bytes are quicker to send through the pipe.
_ALIGNMENT = 256  # This lets a driver use the memory in place.


class Address(NamedTuple):
    """An Address tells the other process how to open a segment, and where an array starts in it."""

    path: str
    size: int
    offset: int = 0


class Segment(mmap.mmap):
    """A Segment is shared memory that this process has created."""

    address: Address
    file: IO[bytes]

    @staticmethod
    def create(size: int, is_writable: bool) -> Segment:
        """Creates a segment. If it is not writable through the mapping, it still is through `file`."""
        if hasattr(os, "memfd_create"):
            file: IO[bytes] = os.fdopen(os.memfd_create("ir-explorer"), "r+b", buffering=0)
            path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        else:
            file = tempfile.NamedTemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the segment)
            path = file.name
            reaper.watch(path)
        file.truncate(size)
        segment = Segment(file.fileno(), size, access=mmap.ACCESS_WRITE if is_writable else mmap.ACCESS_READ)
        segment.address, segment.file = Address(path, size), file
        weakref.finalize(segment, file.close)
        return segment

    def bytes(self) -> Array:
        return np.ndarray(len(self), np.uint8, self)

    def put(self, offset: int, array: Array) -> None:
        """Writes an array through the file, which spares this process a fault for each page."""
        self.file.seek(offset)
        rest = raw(array).data
        while rest:
            rest = rest[self.file.write(rest) :]


def attach(address: Address) -> Array:
    """Maps the bytes of a segment that the other process made."""
    descriptor = os.open(address.path, os.O_RDWR | getattr(os, "O_TEMPORARY", 0))
    try:
        options = {"flags": mmap.MAP_SHARED | mmap.MAP_POPULATE} if hasattr(mmap, "MAP_POPULATE") else {}
        return np.ndarray(address.size, np.uint8, mmap.mmap(descriptor, address.size, **options))
    finally:
        os.close(descriptor)


def raw(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def byte_count(node: Node) -> int:
    return math.prod(node.shape) * node.dtype.itemsize


def offsets(nodes: Iterable[Node]) -> list[int]:
    """Returns the offset of each node's array in a segment, and then the segment's size."""
    return list(accumulate((-(-byte_count(node) // _ALIGNMENT) * _ALIGNMENT for node in nodes), initial=0))


def view(memory: Array, offset: int, node: Node) -> Array:
    return memory[offset : offset + byte_count(node)].view(node.dtype).reshape(node.shape)


def address_of(array: Array) -> Address | None:
    """Returns the address of an array that is already an input in shared memory, and None for any other."""
    memory = array.base
    if not isinstance(memory, np.ndarray) or not isinstance(memory.base, Segment) or memory.flags.writeable:
        return None
    offset = array.ctypes.data - memory.ctypes.data
    if not array.flags.c_contiguous or offset % _ALIGNMENT:
        return None
    return memory.base.address._replace(offset=offset)
