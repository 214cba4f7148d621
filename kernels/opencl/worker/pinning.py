"""Pins host memory, so that a GPU copies into it directly and not through a staging buffer of the driver's."""

import weakref
from contextlib import suppress

import pyopencl as cl

from kernels.primitives.dtypes import Array


def pin(memory: Array, queue: cl.CommandQueue, owner: object) -> None:
    """Pins `memory` while `owner` lives. OpenCL has no such call, but a driver pins what a mapped buffer lies in."""
    with suppress(cl.Error):  # Copies into memory that is not pinned are only slower.
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        flags = cl.map_flags.WRITE_INVALIDATE_REGION
        mapped, _ = cl.enqueue_map_buffer(queue, buffer, flags, 0, memory.shape, memory.dtype)
        weakref.finalize(owner, _unpin, mapped.base, buffer, queue)


def _unpin(mapping: cl.MemoryMap, buffer: cl.Buffer, queue: cl.CommandQueue) -> None:
    """Waits for the unmapping before it releases the buffer, since the driver reads the memory as it unmaps it."""
    mapping.release(queue).wait()
    buffer.release()
