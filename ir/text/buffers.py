"""Reads a file's bytes into a buffer that no later change to the file can affect.

A process that touches a mapped page of a file that has been truncated dies of SIGBUS, and Windows refuses to replace a
file that is mapped. So a user's own file is never mapped. A large one is copied to a temporary file that has no name,
and that is mapped: its pages take memory only while the system has some to spare.
"""

import gzip
import io
import mmap
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ir.text.source import InputError, Problem

Buffer = bytes | mmap.mmap

MAX_BYTES = 2 << 30  # This is protobuf's own limit.
SMALLEST_MAPPED = 64 << 20  # Each mapping holds a file descriptor, so there must not be many.
GZIP_MAGIC = b"\x1f\x8b"
_HEAD = 1024
_CHUNK = 1 << 20
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")


def first_control_byte(data: Buffer) -> int | None:
    """Returns the offset of a byte near the start that no text has, if there is one."""
    found = _CONTROL_BYTE.search(data, 0, _HEAD)
    return found.start() if found else None


def is_binary(data: Buffer) -> bool:
    return first_control_byte(data) is not None


def display_name(path: str | Path) -> str:
    return "<stdin>" if str(path) == "-" else str(path)


@contextmanager
def reporting_memory_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(Problem("there is not enough memory to read this file", name)) from None


def read_bytes(path: str | Path) -> Buffer:
    """Returns a file's content, gunzipped if need be. The path `-` is standard input."""
    name = display_name(path)
    try:
        with reporting_memory_errors(name):
            return _gunzipped(sys.stdin.buffer.read() if str(path) == "-" else _read_file(Path(path)))
    except OSError as error:
        raise InputError(Problem(error.strerror or str(error), name)) from None
    except (EOFError, ValueError, zlib.error) as error:
        raise InputError(Problem(str(error), name)) from None


def read_range(file: BinaryIO, offset: int, size: int) -> Buffer:
    """Returns `size` bytes from `offset` on, or fewer if the file ends first."""
    size = max(0, min(size, os.fstat(file.fileno()).st_size - offset))
    if size >= SMALLEST_MAPPED:
        with suppress(OSError, ValueError):  # The disk may be full, and then the bytes are kept in memory.
            file.seek(offset)
            return _map_private_copy(file, size)
    file.seek(offset)
    return file.read(size)


def _read_file(path: Path) -> Buffer:
    size = path.stat().st_size
    _check_size(size)
    if size >= SMALLEST_MAPPED:
        with path.open("rb") as file:
            head = file.read(_HEAD)
            # Text and gzip are decoded into a new copy at once, so mapping them would gain nothing.
            if is_binary(head) and not head.startswith(GZIP_MAGIC):
                return read_range(file, 0, size)
    return path.read_bytes()


def _map_private_copy(file: BinaryIO, size: int) -> mmap.mmap:
    import tempfile  # It would add to the start of every command.

    with tempfile.TemporaryFile() as copy:
        while chunk := file.read(min(_CHUNK, size - copy.tell())):
            copy.write(chunk)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)


def _gunzipped(data: Buffer) -> Buffer:
    if data[: len(GZIP_MAGIC)] != GZIP_MAGIC:
        return data
    _check_size(gzip.GzipFile(fileobj=io.BytesIO(data)).seek(MAX_BYTES + 1))  # Seeking counts, and keeps nothing.
    return gzip.decompress(data)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"this is larger than the limit of {MAX_BYTES >> 30} GiB")
