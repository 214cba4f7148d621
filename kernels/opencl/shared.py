"""Arrays in memory that the app and the worker both map. On Linux it has no name, and elsewhere it is a file."""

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

from kernels.primitives.graph import Node
from kernels.primitives.tensor import Array
from kernels.runtime import reaper

SMALL = 1 << 16  # bytes, below which arrays are quicker to send through the pipe
_ALIGNMENT = 256  # which lets a driver use the memory as it is


class Address(NamedTuple):
    path: str
    size: int
    offset: int = 0


class Block(mmap.mmap):
    address: Address
    file: IO[bytes]

    @staticmethod
    def create(size: int, is_writable: bool) -> Block:
        """If it is not writable through the mapping, it still is through `file`."""
        if hasattr(os, "memfd_create"):
            file: IO[bytes] = os.fdopen(os.memfd_create("ir-explorer"), "r+b", buffering=0)
            path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        else:
            file = tempfile.NamedTemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the block)
            path = file.name
            reaper.watch(path)
        file.truncate(size)
        block = Block(file.fileno(), size, access=mmap.ACCESS_WRITE if is_writable else mmap.ACCESS_READ)
        block.address, block.file = Address(path, size), file
        weakref.finalize(block, file.close)
        return block

    def bytes(self) -> Array:
        return np.ndarray(len(self), np.uint8, self)

    def put(self, offset: int, array: Array) -> None:
        """Through the file, which spares this process a fault for each page."""
        self.file.seek(offset)
        rest = raw(array).data
        while rest:
            rest = rest[self.file.write(rest) :]


def attach(address: Address) -> Array:
    """The bytes of a block that the other process made."""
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
    """Of each one's place in a block, and then the block's size."""
    return list(accumulate((-(-byte_count(node) // _ALIGNMENT) * _ALIGNMENT for node in nodes), initial=0))


def view(memory: Array, offset: int, node: Node) -> Array:
    return memory[offset : offset + byte_count(node)].view(node.dtype).reshape(node.shape)


def address_of(array: Array) -> Address | None:
    """If it is already an input in shared memory."""
    memory = array.base
    if isinstance(memory, np.ndarray) and isinstance(memory.base, Block) and not memory.flags.writeable:
        offset = array.ctypes.data - memory.ctypes.data
        return (
            memory.base.address._replace(offset=offset)
            if array.flags.c_contiguous and offset % _ALIGNMENT == 0
            else None
        )
    return None
