"""A graph on an OpenCL device: its buffers, its kernels, and runs that OpenCL's events time."""

import math
import time
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl

from kernels.opencl import shared
from kernels.opencl.code.loops.tensor_cores import MMA_TYPES, PTX
from kernels.opencl.code.target import Code, Target
from kernels.opencl.device_context import DeviceContext
from kernels.opencl.memory import slots_for
from kernels.opencl.pinning import pin
from kernels.opencl.schedule import Schedule, Work
from kernels.opencl.shared import Address
from kernels.opencl.time_attribution import TimeAttribution
from kernels.primitives.builders import matmul, placeholder
from kernels.primitives.graph import Graph, flatten
from kernels.primitives.tensor import Array
from kernels.reference import interpreter
from kernels.runtime.execution import Execution
from kernels.runtime.preview import Preview

_START, _END = cl.profiling_info.START, cl.profiling_info.END


class DeviceProgram:
    def __init__(
        self,
        station: DeviceContext,
        graph: Graph,
        inputs: Sequence[Array | Address],
        fuse: bool,
        target: Target | None = None,
    ) -> None:
        start, self._station, self._graph = time.perf_counter(), station, graph
        schedule, self._kernels = _built(station, graph, target or _target_for(station, graph), fuse)
        self._schedule = schedule
        self._accounts = TimeAttribution(schedule)
        self.facts = self._accounts.facts
        slots, sizes = slots_for(schedule)
        spare = list(map(station.buffer, sizes))
        self._buffers = {position: spare[slot] for position, slot in slots.items()}
        self._busy = [(number, work) for number, work in enumerate(schedule.work) if work.launches or work.host_nodes]
        self._may_wait = not any(work.host_nodes for work in schedule.work)
        self._blocks: dict[Address, tuple[list[Array], dict[int, cl.Buffer]]] = {}
        self._unpinned: dict[Address, Array] = {}
        self._results = [graph.nodes[k] for k in graph.outputs]
        placing = time.perf_counter()
        self._place(dict(zip(graph.inputs, inputs, strict=True)))
        self.build_seconds, self.transfer_seconds = placing - start, time.perf_counter() - placing

    def _place(self, inputs: dict[int, Array | Address]) -> None:
        attach = cache(shared.attach)
        for position in self._schedule.buffers - self._buffers.keys():
            node = self._graph.nodes[position]
            given = inputs.get(position, node.params)
            if isinstance(given, Address):
                memory = attach(given._replace(offset=0))[given.offset : given.offset + shared.byte_count(node)]
                self._buffers[position] = self._station.buffer_of(memory, is_shared=True)
            else:
                self._buffers[position] = self._station.buffer_of(shared.raw(given), is_shared=False)

    def run(self, previews: bool = False, kept: Collection[int] = (), into: Address | None = None) -> Execution:
        """With `into`, the outputs are left in that block."""
        graph, schedule, queue = self._graph, self._schedule, self._station.queue
        outputs, in_place = self._block(into) if into else ([np.empty(n.shape, n.dtype) for n in self._results], {})
        self._buffers.update(in_place)
        events: list[Any] = []
        on_host: dict[int, tuple[float, float]] = {}
        done, start = Execution([], {}, {}, {}), time.perf_counter()
        with self._station.held_back(self._may_wait and not (previews or kept)):
            for number, work in enumerate(schedule.work) if previews or kept else self._busy:
                for code, reads, writes, _ in work.launches:
                    kernel = self._kernels[code]
                    for argument, position in enumerate((*reads, writes)):
                        kernel.set_arg(argument, self._buffers[position])
                    events.append(cl.enqueue_nd_range_kernel(queue, kernel, code.work_items, code.group))
                if work.host_nodes:
                    on_host[number] = time.perf_counter() - start, self._run_on_host(work)
                if (previews or number in kept) and schedule.has_results(number):
                    values = [self._read(k) for k in graph.stages[number].results]
                    done.previews.update({number: list(map(Preview.of, values))} if previews else {})
                    done.values.update({number: values} if number in kept else {})
        fetches = [self._fetch(k, array) for k, array in zip(graph.outputs, outputs, strict=True) if array.size]
        queue.finish()
        seconds = sum(end - start for start, end in map(_times, fetches)) * self._station.tick
        spans = self._accounts.spans(list(map(_times, events)), self._station.tick)
        return done._replace(outputs=[] if into else outputs, spans=spans | on_host, transfer_seconds=seconds)

    def _block(self, address: Address) -> tuple[list[Array], dict[int, cl.Buffer]]:
        """The outputs' places in it, and a buffer over each that the kernels can write straight into."""
        if address not in self._blocks:
            memory, station = shared.attach(address), self._station
            views = [
                shared.view(memory, *place) for place in zip(shared.offsets(self._results), self._results, strict=False)
            ]
            computed = {k for work in self._schedule.work for k in work.writes if station.shares_memory}
            if not station.shares_memory:
                self._unpinned[address] = memory
            places = dict(zip(map(self._schedule.storage_of, self._graph.outputs), map(shared.raw, views), strict=True))
            self._blocks[address] = views, {k: station.buffer_of(places[k], True) for k in computed & places.keys()}
        elif address in self._unpinned:  # pinning takes longer than one copy, so it waits for a second run
            pin(self._unpinned.pop(address), self._station.queue, owner=self)
        return self._blocks[address]

    def _fetch(self, position: int, array: Array) -> cl.Event:
        """Into `array`, once the queue has finished. If its buffer lies over the array, nothing is copied."""
        queue, buffer, raw = self._station.queue, self._buffers[self._schedule.storage_of(position)], shared.raw(array)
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

    def _run_on_host(self, work: Work) -> float:
        nodes = self._graph.nodes
        operands = {k for position in work.host_nodes for k in nodes[position].operands}
        values = {k: self._read(k) for k in operands.difference(work.host_nodes)}
        start = time.perf_counter()
        for position in work.host_nodes:
            values[position] = interpreter.compute(nodes[position], [values[k] for k in nodes[position].operands])
        seconds = time.perf_counter() - start
        for position in work.writes:
            if values[position].size:
                cl.enqueue_copy(self._station.queue, self._buffers[position], shared.raw(values[position]))
        return seconds


def _built(station: DeviceContext, graph: Graph, target: Target, fuse: bool) -> tuple[Schedule, dict[Code, cl.Kernel]]:
    """Schedules a graph and builds its kernels, with smaller work groups if one of them cannot run as it is."""
    while True:
        schedule = Schedule(graph, target, fuse)
        codes = (launch.code for work in schedule.work for launch in work.launches)
        kernels = station.binaries.kernels(codes, target.tensor_cores)
        limits = ((math.prod(code.group or ()), station.largest_group(kernel)) for code, kernel in kernels.items())
        exceeded = [limit for size, limit in limits if size > limit > 0]
        if not exceeded:
            return schedule, kernels
        target = target._replace(largest_group=1 << min(exceeded).bit_length() - 1)


def _times(event: Any) -> tuple[int, int]:
    return event.get_profiling_info(_START), event.get_profiling_info(_END)


def _target_for(station: DeviceContext, graph: Graph) -> Target:
    wants_cores = any(node.primitive == "matmul" and node.dtype.name in MMA_TYPES for node in graph.nodes)
    return _with_tensor_cores(station) if wants_cores and "NVIDIA" in station.device.vendor else station.target


@cache
def _with_tensor_cores(station: DeviceContext) -> Target:
    """If the driver takes their instruction, and a product comes out right."""
    target = station.target._replace(tensor_cores=PTX)
    arrays = list(np.random.default_rng(0).integers(-3, 4, (2, 1, 64, 64)).astype(np.float16))
    inputs = [placeholder(array.shape, array.dtype) for array in arrays]
    try:
        (product,) = DeviceProgram(station, flatten(inputs, [matmul(*inputs)]), arrays, False, target).run().outputs
    except cl.Error:
        return station.target
    return target if np.array_equal(product, np.matmul(*arrays)) else station.target
