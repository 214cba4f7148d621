"""Goes through the steps of a schedule once: enqueues its launches, follows its loops and branches, and times them."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from kernels.opencl import shared_memory
from kernels.opencl.codegen.steps import Block, Launch, OnHost, Repeat, Show, Switch
from kernels.opencl.codegen.target import KernelCode
from kernels.opencl.scheduling.schedule import Schedule
from kernels.opencl.worker.device_context import DeviceContext
from kernels.primitives.dtypes import BOOL, I32, I64, Array, DType, Shape
from kernels.reference import interpreter

_START, _END = cl.profiling_info.START, cl.profiling_info.END
_BATCH = 512  # A loop lets twice so many launches wait in the queue.


class TooManyLaunches(Exception):
    """The loops that are replayed op by op have used up their launches."""


class Replay:
    """A Replay is one run. It calls `show` at each Show. A loop that is not fused may take `budget` launches."""

    def __init__(
        self,
        context: DeviceContext,
        schedule: Schedule,
        kernels: Mapping[KernelCode, cl.Kernel],
        buffers: Mapping[int, cl.Buffer],
        show: Callable[["Replay", Block, Show], None] | None = None,
        budget: float = math.inf,
    ) -> None:
        self._context, self._queue, self._schedule = context, context.queue, schedule
        self._kernels, self._buffers, self._show, self._budget = kernels, dict(buffers), show, budget
        self.runs = Counter[Block]()  # Each block has been entered so many times.
        self._events: list[tuple[int, Any]] = []  # Each launch that is not yet timed has its stage and its event.
        self._launched = 0
        self._spans: dict[int, tuple[float, float]] = {}
        self._start, self._first_tick = time.perf_counter(), 0

    def run(self, block: Block) -> None:
        self.runs[block] += 1
        for step in block.steps:
            if isinstance(step, Launch):
                self._launch(step)
            elif isinstance(step, Show):
                if self._show:
                    self._show(self, block, step)
            elif isinstance(step, Repeat):
                self._repeat(step)
            elif isinstance(step, Switch):
                self.run(step.branches[int(self.read(step.selector, (), I64))])
            elif isinstance(step, OnHost):
                self._run_on_host(step)

    def spans(self) -> dict[int, tuple[float, float]]:
        """Returns each stage's start and duration in seconds, once the queue has finished."""
        self._time(len(self._events))
        return self._spans

    def read(self, variable: int, shape: Shape, dtype: DType) -> Array:
        """Waits for a variable, and returns its first elements."""
        array = np.empty(shape, dtype)
        if array.size:
            cl.enqueue_copy(self._queue, shared_memory.raw(array), self._buffers[variable])
        return array

    def _launch(self, launch: Launch) -> None:
        code, buffers = launch.code, self._buffers
        kernel = self._kernels[code]
        for number, variable in enumerate(launch.arguments):
            kernel.set_arg(number, buffers[variable])
        if launch.state is not None:
            self._fill(launch.state, np.zeros(1, I32), shared_memory.byte_count(self._schedule.variables[launch.state]))
        while True:
            event = cl.enqueue_nd_range_kernel(self._queue, kernel, code.work_items, code.work_group)
            self._events.append((launch.stage, event))
            self._launched += 1
            if launch.state is None or not launch.may_pause or not self.read(launch.state, (), I32):
                return
            self._fill(launch.state, np.zeros(1, I32), I32.itemsize)
            self._time(len(self._events))

    def _fill(self, variable: int, pattern: Array, size: int) -> None:
        cl.enqueue_fill_buffer(self._queue, self._buffers[variable], pattern, 0, size)

    def _repeat(self, loop: Repeat) -> None:
        count = loop.count or 0 if loop.limit is None else int(self.read(loop.limit, (), I64))
        swaps = [step for step in loop.swaps.steps if isinstance(step, Launch)]
        number, last_launch = 0, self._launched + self._budget
        while number < count and (loop.go is None or self.read(loop.go, (), BOOL)):
            if loop.counter is not None:
                self._fill(loop.counter, np.array([number], I64), I64.itemsize)
            self.run(loop.body)
            self._swap(swaps)
            number += 1
            if len(self._events) >= 2 * _BATCH:
                self._time(_BATCH)
            elif number % _BATCH == 0 and not self._events:  # Its fills alone might flood the queue.
                self._queue.finish()
            if max(self._launched - last_launch, number - self._budget) > 0 and not loop.body.is_fused:
                raise TooManyLaunches
        if number % 2:  # Each variable gets its own buffer back.
            self._swap(swaps)
            for copy in swaps:
                self._launch(copy)

    def _swap(self, copies: list[Launch]) -> None:
        buffers = self._buffers
        for copy in copies:
            a, b = copy.arguments
            buffers[a], buffers[b] = buffers[b], buffers[a]

    def _time(self, count: int) -> None:
        """Waits for the oldest launches, and adds their times to those of their stages."""
        if not count:
            return
        self._events[count - 1][1].wait()
        tick, spans = self._context.tick, self._spans
        self._first_tick = self._first_tick or times_of(self._events[0][1])[0]
        for stage, event in self._events[:count]:
            start, end = times_of(event)
            began, seconds = spans.get(stage) or ((start - self._first_tick) * tick, 0.0)
            spans[stage] = began, seconds + (end - start) * tick
        del self._events[:count]

    def _run_on_host(self, step: OnHost) -> None:
        nodes, began = self._schedule.graph.nodes, time.perf_counter() - self._start
        values = {k: self.read(variable, nodes[k].shape, nodes[k].dtype) for k, variable in step.reads.items()}
        start = time.perf_counter()
        for position in step.nodes:
            values[position] = interpreter.compute(nodes[position], [values[k] for k in nodes[position].operands])
        self._spans[step.stage] = began, time.perf_counter() - start
        for position, variable in step.writes.items():
            if math.prod(nodes[position].shape):
                cl.enqueue_copy(self._queue, self._buffers[variable], shared_memory.raw(values[position]))


def times_of(event: Any) -> tuple[int, int]:
    return event.get_profiling_info(_START), event.get_profiling_info(_END)
