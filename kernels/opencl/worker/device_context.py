"""Holds each device's queue, its built kernels and the target to generate code for, and measures its roofline."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property

import numpy as np
import pyopencl as cl

from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.worker import drivers
from kernels.opencl.worker.kernel_cache import KernelCache
from kernels.primitives.dtypes import Array
from kernels.runtime.execution import Roofline

_SUMS, _ITERATIONS = 12, 4096  # The kernel that finds the peak needs enough chains to fill the pipelines.
# Any device can run the schedules of another kind, which is how they are tested.
_SCHEDULES = {"gpu": (False, 4), "neon": (True, 4), "avx2": (True, 8), "avx512": (True, 16)}


class DeviceContext:
    def __init__(self, device: cl.Device) -> None:
        self.device, self.context = device, cl.Context([device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.cache = KernelCache(self.context)
        is_cpu = drivers.kind_of(device) == "cpu"
        self.shares_memory = is_cpu or bool(device.host_unified_memory)
        lanes = min(max(device.native_vector_width_float, 4), 16) if is_cpu else 4
        is_cpu, lanes = _SCHEDULES.get(os.environ.get("IR_EXPLORER_SCHEDULES", ""), (is_cpu, lanes))
        largest_group = min(1024, device.max_work_group_size, device.max_work_item_sizes[0])
        self.target = Target(
            is_cpu,
            lanes,
            device.max_compute_units,
            has_float64="cl_khr_fp64" in device.extensions,
            largest_group=1 << largest_group.bit_length() - 1,
            local_bytes=device.local_mem_size,
            most_buffers=device.max_parameter_size * 8 // device.address_bits,
        )

    def largest_group(self, kernel: cl.Kernel) -> int:
        """Returns a kernel's own limit on work items, which is below the device's if it needs many registers."""
        return kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)

    def buffer(self, size: int) -> cl.Buffer:
        if size > (limit := self.device.max_mem_alloc_size):
            raise MemoryError(f"a tensor needs {size:,} bytes, and the device gives at most {limit:,} at once")
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, max(size, 1))

    def buffer_of(self, memory: Array, is_shared: bool) -> cl.Buffer:
        """Returns a buffer with these bytes. If they are shared and the device can use them in place, it does."""
        if is_shared and self.shares_memory and 0 < memory.size <= self.device.max_mem_alloc_size:
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        buffer = self.buffer(memory.size)
        if memory.size:
            cl.enqueue_copy(self.queue, buffer, memory)
        return buffer

    @contextmanager
    def paused(self, is_wanted: bool) -> Iterator[None]:
        """Pauses a CPU's queue. Its first kernels would otherwise share a core with their enqueuing, and seem slow."""
        gate = cl.UserEvent(self.context) if is_wanted and self.device.type == cl.device_type.CPU else None
        try:
            if gate:
                cl.enqueue_barrier(self.queue, [gate])
            yield
        finally:
            if gate:
                gate.set_status(cl.command_execution_status.COMPLETE)

    @cached_property
    def tick(self) -> float:
        """Returns the seconds in one unit of an event's times. Apple's are not the nanoseconds that OpenCL states."""
        if "Apple" not in self.device.platform.name:
            return 1e-9
        seconds, ticks = self._timed(self._peak_code(), [self.buffer(self._peak_items * 64)])
        return seconds / ticks if seconds > 5e-9 * ticks else 1e-9

    @cached_property
    def roofline(self) -> Roofline:
        """Times two kernels at their best: multiply-adds alone, and a copy of far more than a cache holds."""
        target, size = self.target, min(256 << 20, self.device.max_mem_alloc_size // 1024 * 1024)
        flops = self._peak_items * 2 * _SUMS * _ITERATIONS * (target.lanes if target.is_cpu else 1)
        vector = f"float{target.lanes}"
        source = f"(global const {vector} *x, global {vector} *y) {{ y[get_global_id(0)] = x[get_global_id(0)]; }}\n"
        copy = KernelCode(f"__attribute__((vec_type_hint({vector}))) ", source, (size // 4 // target.lanes,), None)
        buffers = [self.buffer_of(np.ones(size, np.uint8), is_shared=False) for _ in range(2)]
        computing = self._timed(self._peak_code(), buffers[:1])[1] * self.tick
        copying = self._timed(copy, buffers)[1] * self.tick
        return Roofline(flops / computing, 2 * size / copying)

    @property
    def _peak_items(self) -> int:
        return self.target.units * (256 if self.target.is_cpu else 8192)

    def _peak_code(self) -> KernelCode:
        type, sums = f"float{self.target.lanes if self.target.is_cpu else ''}", [f"s{k}" for k in range(_SUMS)]
        start = ", ".join(f"{name} = get_global_id(0) + {k}" for k, name in enumerate(sums))
        step = " ".join(f"{name} = fma({name}, x, x);" for name in sums)
        source = (
            f"(global {type} *out) {{ {type} x = 0.5f / get_global_size(0), {start};\n"
            f"  for (int k = 0; k < {_ITERATIONS}; k++) {{ {step} }}\n"
            f"  out[get_global_id(0)] = {' + '.join(sums)}; }}\n"
        )
        return KernelCode(
            f"__attribute__((vec_type_hint(float{self.target.lanes}))) ", source, (self._peak_items,), None
        )

    def _timed(self, code: KernelCode, buffers: Sequence[cl.Buffer]) -> tuple[float, int]:
        """Returns the best time of a kernel, in seconds by the clock and in the units of its event."""
        kernel, times = self.cache.kernels([code])[code], []
        kernel.set_args(*buffers)
        for _ in range(6):
            start = time.perf_counter()
            event = cl.enqueue_nd_range_kernel(self.queue, kernel, code.work_items, code.work_group)
            event.wait()
            times.append((time.perf_counter() - start, event.profile.end - event.profile.start))
        return min(times)


@cache
def context_of(number: int) -> DeviceContext:
    """Returns the context of the device at this position in `drivers.all_devices`."""
    return DeviceContext(drivers.all_devices()[number])
