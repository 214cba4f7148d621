"""Loads a graph onto an OpenCL device, runs it, and times it with OpenCL's events."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np
import pyopencl as cl

from kernels.opencl import shared_memory
from kernels.opencl.codegen.loops.tensor_cores import MMA_TYPES, PTX
from kernels.opencl.codegen.steps import Block, Launch, Repeat, Show, blocks_of, own_variables
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.scheduling.buffer_assignment import assign_buffers
from kernels.opencl.scheduling.schedule import Schedule
from kernels.opencl.scheduling.time_attribution import stage_facts
from kernels.opencl.scheduling.trip_counts import GUESSED_TRIPS, MOST_REPLAYED
from kernels.opencl.shared_memory import Address
from kernels.opencl.worker.device_context import DeviceContext
from kernels.opencl.worker.pinning import pin
from kernels.opencl.worker.replay import Replay, TooManyLaunches, times_of
from kernels.primitives.builders import matmul, placeholder
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph, flatten, nested_graphs
from kernels.primitives.nodes import Matmul
from kernels.runtime.execution import Execution
from kernels.runtime.preview import Preview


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
        self._context, self._graph, self._fuse = context, graph, fuse
        self._target = target or _target_for(context, graph)
        self._results = [graph.nodes[k] for k in graph.outputs]
        self._unpinned: dict[Address, Array] = {}
        self._load(inputs, GUESSED_TRIPS)

    def _load(self, inputs: Sequence[Array | Address], guessed_trips: int) -> None:
        start, context = time.perf_counter(), self._context
        schedule, self._kernels = _built(context, self._graph, self._target, self._fuse, guessed_trips)
        self._schedule, self.facts = schedule, stage_facts(schedule)
        slots, sizes = assign_buffers(schedule)
        allocations = list(map(context.buffer, sizes))
        self._buffers = {variable: allocations[slot] for variable, slot in slots.items()}
        self._regions = [block for step in schedule.steps for block in blocks_of(step)]
        self._may_wait = all(isinstance(step, (Launch, Show)) for step in schedule.steps)
        self._may_wait &= not any(launch.may_pause for launch in schedule.launches)
        # A loop that turns out to be too long to replay op by op has the graph loaded again.
        may_reload = guessed_trips == GUESSED_TRIPS and any(isinstance(step, Repeat) for step in schedule.steps)
        self._inputs = inputs if may_reload else None
        self._segments: dict[Address, tuple[list[Array], dict[int, cl.Buffer]]] = {}
        placing = time.perf_counter()
        self._place({**schedule.constants, **dict(zip(schedule.inputs, inputs, strict=True))})
        self.build_seconds, self.transfer_seconds = placing - start, time.perf_counter() - placing

    def _place(self, given: Mapping[int, Array | Address]) -> None:
        """Fills the buffers that no kernel writes: those of inputs and constants."""
        attach, schedule = cache(shared_memory.attach), self._schedule
        used = {variable for step in schedule.steps for variable in own_variables(step)}.union(schedule.outputs)
        for variable in used.intersection(given):
            if isinstance(source := given[variable], Address):
                size = shared_memory.byte_count(schedule.variables[variable])
                memory = attach(source._replace(offset=0))[source.offset : source.offset + size]
                self._buffers[variable] = self._context.buffer_of(memory, is_shared=True)
            else:
                self._buffers[variable] = self._context.buffer_of(shared_memory.raw(source), is_shared=False)

    def run(self, previews: bool = False, kept: Collection[int] = (), into: Address | None = None) -> Execution:
        """Runs the graph once. With `into`, it leaves the outputs in that segment of shared memory."""
        try:
            return self._run(previews, kept, into)
        except TooManyLaunches:
            self._context.queue.finish()
            self._load(self._inputs or (), MOST_REPLAYED + 1)
            return self._run(previews, kept, into)

    def _run(self, previews: bool, kept: Collection[int], into: Address | None) -> Execution:
        context, schedule = self._context, self._schedule
        if into:
            outputs, in_place = self._segment(into)
            self._buffers.update(in_place)
        else:
            outputs = [np.empty(node.shape, node.dtype) for node in self._results]
        done, reads_stages = Execution([], {}, {}, {}), bool(previews or kept)
        budget = math.inf if self._inputs is None else 2 * MOST_REPLAYED
        last_runs: Mapping[Block, int] = {}
        if reads_stages and any(isinstance(step, Repeat) for step in schedule.steps):
            rehearsal = Replay(context, schedule, self._kernels, self._buffers, budget=budget)
            rehearsal.run(schedule.block)  # It finds out which iterations are the last, so that only those are read.
            last_runs = rehearsal.runs

        def show(replay: Replay, block: Block, step: Show) -> None:
            if (previews or step.stage in kept) and replay.runs[block] >= last_runs.get(block, 0):
                shown = zip(step.variables, step.shapes, strict=True)
                values = [replay.read(k, shape, schedule.variables[k].dtype) for k, shape in shown]
                if previews:
                    done.previews[step.stage] = list(map(Preview.of, values))
                if step.stage in kept:
                    done.values[step.stage] = values

        replay = Replay(context, schedule, self._kernels, self._buffers, show if reads_stages else None, budget)
        with context.paused(self._may_wait and not reads_stages):
            replay.run(schedule.block)
        fetches = [self._fetch(k, array) for k, array in zip(schedule.outputs, outputs, strict=True) if array.size]
        context.queue.finish()
        seconds = sum(end - start for start, end in map(times_of, fetches)) * context.tick
        repeats = {stage: replay.runs[block] for block in self._regions for stage in block.stages}
        return done._replace(
            outputs=[] if into else outputs, spans=replay.spans(), transfer_seconds=seconds, repeats=repeats
        )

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
                computed = set(self._schedule.outputs) - self._schedule.given
            else:
                self._unpinned[address] = memory
            places = dict(zip(self._schedule.outputs, map(shared_memory.raw, views), strict=True))
            self._segments[address] = views, {k: context.buffer_of(places[k], True) for k in computed & places.keys()}
        elif address in self._unpinned:  # Pinning takes longer than one copy, so it waits for a second run.
            pin(self._unpinned.pop(address), self._context.queue, owner=self)
        return self._segments[address]

    def _fetch(self, variable: int, array: Array) -> cl.Event:
        """Enqueues the transfer of a variable into `array`. If its buffer lies over the array, nothing is copied."""
        queue, buffer, raw = self._context.queue, self._buffers[variable], shared_memory.raw(array)
        if buffer.hostbuf is None or not np.may_share_memory(buffer.hostbuf, raw):
            return cl.enqueue_copy(queue, raw, buffer, is_blocking=False)
        mapped, event = cl.enqueue_map_buffer(
            queue, buffer, cl.map_flags.READ, 0, raw.shape, raw.dtype, is_blocking=False
        )
        mapped.base.release(queue)
        return event


def _built(
    context: DeviceContext, graph: Graph, target: Target, fuse: bool, guessed_trips: int
) -> tuple[Schedule, dict[KernelCode, cl.Kernel]]:
    """Schedules a graph and builds its kernels, with smaller work groups if one of them cannot run as it is."""
    while True:
        schedule = Schedule(graph, target, fuse, guessed_trips)
        codes = (launch.code for launch in schedule.launches)
        kernels = context.cache.kernels(codes, target.tensor_cores)
        limits = ((math.prod(code.work_group or ()), context.largest_group(kernel)) for code, kernel in kernels.items())
        exceeded = [limit for size, limit in limits if size > limit > 0]
        if not exceeded:
            return schedule, kernels
        target = target._replace(largest_group=1 << min(exceeded).bit_length() - 1)


def _target_for(context: DeviceContext, graph: Graph) -> Target:
    if "NVIDIA" not in context.device.vendor:
        return context.target
    nodes = (node for each in (graph, *nested_graphs(graph)) for node in each.nodes)
    wants_cores = any(isinstance(node.primitive, Matmul) and node.dtype.name in MMA_TYPES for node in nodes)
    return _with_tensor_cores(context) if wants_cores else context.target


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
