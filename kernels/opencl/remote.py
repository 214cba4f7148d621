"""Loads and runs graphs in the worker. Large inputs and outputs lie in memory that both processes map."""

import itertools
import time
import weakref
from collections.abc import Collection, Iterable

import numpy as np

from kernels.opencl import shared_memory
from kernels.opencl.client import WORKER
from kernels.opencl.shared_memory import Segment
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph
from kernels.runtime.execution import Execution, StageFacts

_MOST_LENT = 4  # Results may hold so many segments of outputs at once. Past that, outputs are copied.
_keys = itertools.count()
_abandoned: list[int] = []


class RemoteProgram:
    """A RemoteProgram is the app's proxy for a graph in the worker. It loads the graph again if the worker restarts."""

    def __init__(self, device: int, graph: Graph, inputs: Iterable[Array], fuse: bool) -> None:
        self._key, self._device, self._graph, self._fuse = next(_keys), device, graph, fuse
        weakref.finalize(self, _abandoned.append, self._key)
        self.facts: list[StageFacts] = []
        self.build_seconds = self.transfer_seconds = 0.0
        self.inputs = self._placed(inputs)
        self._results = [graph.nodes[k] for k in graph.outputs]
        self._offsets = shared_memory.offsets(self._results)
        self._facts_may_change = False
        self._segment_count = 0
        self._spare: list[Segment] = []
        with WORKER.lock:
            self._load()

    def _placed(self, inputs: Iterable[Array]) -> list[Array]:
        """Copies the inputs one at a time, so that those which are generated lazily are never all held twice."""
        nodes = [self._graph.nodes[k] for k in self._graph.inputs]
        offsets, placed = shared_memory.offsets(nodes), []
        segment = Segment.create(offsets[-1], is_writable=False) if offsets[-1] > shared_memory.SMALL else None
        memory = segment.bytes() if segment else None
        for array, node, offset in zip(inputs, nodes, offsets, strict=False):
            start = time.perf_counter()
            if segment and memory is not None and not shared_memory.address_of(array):
                segment.put(offset, array)
                array = shared_memory.view(memory, offset, node)
            placed.append(array if segment else np.array(array))
            self.transfer_seconds += time.perf_counter() - start
        return placed

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution:
        with WORKER.lock:
            self._load()
            done = self._run(previews, kept)
            if self._facts_may_change:
                self.facts, self._facts_may_change = WORKER.ask("facts", self._key), False
            return done

    def _run(self, previews: bool, kept: Collection[int]) -> Execution:
        if self._offsets[-1] < shared_memory.SMALL:
            return WORKER.ask("run", self._key, previews, list(kept))
        if self._spare:
            segment = self._spare.pop()
        else:
            segment = Segment.create(self._offsets[-1], is_writable=True)
            self._segment_count += 1
        memory = segment.bytes()
        weakref.finalize(memory, self._spare.append, segment)  # It is spare once no array views it.
        done = WORKER.ask("run", self._key, previews, list(kept), segment.address)
        outputs = [shared_memory.view(memory, *place) for place in zip(self._offsets, self._results, strict=False)]
        is_lent = self._spare or self._segment_count <= _MOST_LENT
        return done._replace(outputs=outputs if is_lent else [array.copy() for array in outputs])

    def _load(self) -> None:
        if not WORKER.holds(self._key):
            if keys := [_abandoned.pop() for _ in range(len(_abandoned))]:
                WORKER.loaded.difference_update(keys)
                WORKER.ask("release", keys)
            inputs = [shared_memory.address_of(array) or array for array in self.inputs]
            self.facts, self.build_seconds, placing = WORKER.ask(
                "load", self._key, self._device, self._graph, inputs, self._fuse
            )
            self.transfer_seconds += placing
            WORKER.loaded.add(self._key)
            # The first run fuses a loop that it finds too long to go through op by op.
            self._facts_may_change = not self._fuse and len(self.facts) > len(self._graph.stages)
