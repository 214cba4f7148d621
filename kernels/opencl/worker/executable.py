"""Loads a graph onto an OpenCL device, runs it, and times it with OpenCL's events."""

import math
import time
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl

from kernels.opencl import shared_memory
from kernels.opencl.codegen.loops.tensor_cores import MMA_TYPES, PTX
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.scheduling.buffer_assignment import assign_buffers
from kernels.opencl.scheduling.schedule import Schedule, StageWork
from kernels.opencl.scheduling.time_attribution import TimeAttribution
from kernels.opencl.shared_memory import Address
from kernels.opencl.worker.device_context import DeviceContext
from kernels.opencl.worker.pinning import pin
from kernels.primitives.builders import matmul, placeholder
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph, flatten
from kernels.primitives.nodes import Constant, Matmul, RuntimeScalar
from kernels.reference import interpreter
from kernels.runtime.execution import Execution
from kernels.runtime.preview import Preview

_START, _END = cl.profiling_info.START, cl.profiling_info.END


class DeviceProgram:
    """A DeviceProgram holds the kernels and the buffers of one graph on one device."""

    def __init__(
        self,
        context: DeviceContext,
        graph: Graph,
        inputs: Sequence[Array | Address],
        fuse: bool,
        target: Target | None = None,
    ) -> None:
        start = time.perf_counter()
        self._context, self._graph = context, graph
        schedule, self._kernels = _built(context, graph, target or _target_for(context, graph), fuse)
        self._schedule = schedule
        self._attribution = TimeAttribution(schedule)
        self.facts = self._attribution.facts
        slots, sizes = assign_buffers(schedule)
        allocations = list(map(context.buffer, sizes))
        self._buffers = {position: allocations[slot] for position, slot in slots.items()}
        self._busy = [(number, work) for number, work in enumerate(schedule.work) if work.launches or work.host_nodes]
        self._may_wait = not any(work.host_nodes for work in schedule.work)
        self._segments: dict[Address, tuple[list[Array], dict[int, cl.Buffer]]] = {}
        self._unpinned: dict[Address, Array] = {}
        self._results = [graph.nodes[k] for k in graph.outputs]
        placing = time.perf_counter()
        self._place(dict(zip(graph.inputs, inputs, strict=True)))
        self.build_seconds, self.transfer_seconds = placing - start, time.perf_counter() - placing

    def _place(self, inputs: dict[int, Array | Address]) -> None:
        """Fills the buffers that no kernel writes: those of inputs and constants."""
        attach = cache(shared_memory.attach)
        for position in self._schedule.buffers - self._buffers.keys():
            node = self._graph.nodes[position]
            given = node.primitive.value if isinstance(node.primitive, (Constant, RuntimeScalar)) else inputs[position]
            if isinstance(given, Address):
                memory = attach(given._replace(offset=0))[given.offset : given.offset + shared_memory.byte_count(node)]
                self._buffers[position] = self._context.buffer_of(memory, is_shared=True)
            else:
                self._buffers[position] = self._context.buffer_of(shared_memory.raw(given), is_shared=False)

    def run(self, previews: bool = False, kept: Collection[int] = (), into: Address | None = None) -> Execution:
        """Runs the graph once. With `into`, it leaves the outputs in that segment of shared memory."""
        graph, schedule, queue = self._graph, self._schedule, self._context.queue
        if into:
            outputs, in_place = self._segment(into)
            self._buffers.update(in_place)
        else:
            outputs = [np.empty(node.shape, node.dtype) for node in self._results]
        events: list[Any] = []
        on_host: dict[int, tuple[float, float]] = {}
        done, start = Execution([], {}, {}, {}), time.perf_counter()
        reads_stages = bool(previews or kept)
        stages = enumerate(schedule.work) if reads_stages else self._busy
        with self._context.paused(self._may_wait and not reads_stages):
            for number, work in stages:
                for code, reads, writes, _ in work.launches:
                    kernel = self._kernels[code]
                    for argument, position in enumerate((*reads, writes)):
                        kernel.set_arg(argument, self._buffers[position])
                    events.append(cl.enqueue_nd_range_kernel(queue, kernel, code.work_items, code.work_group))
                if work.host_nodes:
                    on_host[number] = time.perf_counter() - start, self._run_on_host(work)
                if (previews or number in kept) and schedule.has_results(number):
                    values = [self._read(k) for k in graph.stages[number].results]
                    if previews:
                        done.previews[number] = list(map(Preview.of, values))
                    if number in kept:
                        done.values[number] = values
        fetches = [self._fetch(k, array) for k, array in zip(graph.outputs, outputs, strict=True) if array.size]
        queue.finish()
        seconds = sum(end - start for start, end in map(_times, fetches)) * self._context.tick
        spans = self._attribution.spans(list(map(_times, events)), self._context.tick)
        return done._replace(outputs=[] if into else outputs, spans=spans | on_host, transfer_seconds=seconds)

    def _segment(self, address: Address) -> tuple[list[Array], dict[int, cl.Buffer]]:
        """Returns the outputs as views of a segment, and a buffer over each one that a kernel can write in place."""
        if address not in self._segments:
            memory, context = shared_memory.attach(address), self._context
            views = [
                shared_memory.view(memory, *place)
                for place in zip(shared_memory.offsets(self._results), self._results, strict=False)
            ]
            computed: set[int] = set()
            if context.shares_memory:
                computed = {k for work in self._schedule.work for k in work.writes}
            else:
                self._unpinned[address] = memory
            places = dict(
                zip(map(self._schedule.storage_of, self._graph.outputs), map(shared_memory.raw, views), strict=True)
            )
            self._segments[address] = views, {k: context.buffer_of(places[k], True) for k in computed & places.keys()}
        elif address in self._unpinned:  # Pinning takes longer than one copy, so it waits for a second run.
            pin(self._unpinned.pop(address), self._context.queue, owner=self)
        return self._segments[address]

    def _fetch(self, position: int, array: Array) -> cl.Event:
        """Enqueues the transfer of a node into `array`. If its buffer lies over the array, nothing is copied."""
        queue, buffer, raw = (
            self._context.queue,
            self._buffers[self._schedule.storage_of(position)],
            shared_memory.raw(array),
        )
        if buffer.hostbuf is None or not np.may_share_memory(buffer.hostbuf, raw):
            return cl.enqueue_copy(queue, raw, buffer, is_blocking=False)
        mapped, event = cl.enqueue_map_buffer(
            queue, buffer, cl.map_flags.READ, 0, raw.shape, raw.dtype, is_blocking=False
        )
        mapped.base.release(queue)
        return event

    def _read(self, position: int) -> Array:
        node = self._graph.nodes[position]
        array = np.empty(node.shape, node.dtype)
        if array.size:
            self._fetch(position, array).wait()
        return array

    def _run_on_host(self, work: StageWork) -> float:
        nodes = self._graph.nodes
        operands = {k for position in work.host_nodes for k in nodes[position].operands}
        values = {k: self._read(k) for k in operands.difference(work.host_nodes)}
        start = time.perf_counter()
        for position in work.host_nodes:
            values[position] = interpreter.compute(nodes[position], [values[k] for k in nodes[position].operands])
        seconds = time.perf_counter() - start
        for position in work.writes:
            if math.prod(nodes[position].shape):
                cl.enqueue_copy(self._context.queue, self._buffers[position], shared_memory.raw(values[position]))
        return seconds


def _built(
    context: DeviceContext, graph: Graph, target: Target, fuse: bool
) -> tuple[Schedule, dict[KernelCode, cl.Kernel]]:
    """Schedules a graph and builds its kernels, with smaller work groups if one of them cannot run as it is."""
    while True:
        schedule = Schedule(graph, target, fuse)
        codes = (launch.code for work in schedule.work for launch in work.launches)
        kernels = context.cache.kernels(codes, target.tensor_cores)
        limits = ((math.prod(code.work_group or ()), context.largest_group(kernel)) for code, kernel in kernels.items())
        exceeded = [limit for size, limit in limits if size > limit > 0]
        if not exceeded:
            return schedule, kernels
        target = target._replace(largest_group=1 << min(exceeded).bit_length() - 1)


def _times(event: Any) -> tuple[int, int]:
    return event.get_profiling_info(_START), event.get_profiling_info(_END)


def _target_for(context: DeviceContext, graph: Graph) -> Target:
    wants_cores = any(isinstance(node.primitive, Matmul) and node.dtype.name in MMA_TYPES for node in graph.nodes)
    return _with_tensor_cores(context) if wants_cores and "NVIDIA" in context.device.vendor else context.target


@cache
def _with_tensor_cores(context: DeviceContext) -> Target:
    """Returns the target with tensor cores, if the driver takes their instruction and a test matmul is right."""
    target = context.target._replace(tensor_cores=PTX)
    arrays = list(np.random.default_rng(0).integers(-3, 4, (2, 1, 64, 64)).astype(np.float16))
    inputs = [placeholder(array.shape, array.dtype) for array in arrays]
    try:
        (result,) = DeviceProgram(context, flatten(inputs, [matmul(*inputs)]), arrays, False, target).run().outputs
    except cl.Error:
        return context.target
    return target if np.array_equal(result, np.matmul(*arrays)) else context.target
