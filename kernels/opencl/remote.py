"""A program in the worker, as the app holds it. Large inputs and outputs lie in memory that both map."""

import itertools
import time
import weakref
from collections.abc import Collection, Iterable

import numpy as np

from kernels.opencl import shared
from kernels.opencl.client import WORKER
from kernels.opencl.shared import Block
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Array
from kernels.runtime.execution import Execution, StageFacts

_MOST_LENT = 4  # blocks of outputs that results hold at once; past that, outputs are copied
_keys = itertools.count()
_abandoned: list[int] = []


class RemoteProgram:
    """It loads itself again if the worker has been replaced."""

    def __init__(self, device: int, graph: Graph, inputs: Iterable[Array], fuse: bool) -> None:
        self._key, self._device, self._graph, self._fuse = next(_keys), device, graph, fuse
        weakref.finalize(self, _abandoned.append, self._key)
        self.facts: list[StageFacts] = []
        self.build_seconds = self.transfer_seconds = 0.0
        self.inputs = self._placed(inputs)
        self._results = [graph.nodes[k] for k in graph.outputs]
        self._offsets = shared.offsets(self._results)
        self._blocks, self._spare = 0, list[Block]()
        with WORKER.lock:
            self._load()

    def _placed(self, inputs: Iterable[Array]) -> list[Array]:
        """One at a time, so that inputs that are made as they are asked for are never all held twice."""
        nodes = [self._graph.nodes[k] for k in self._graph.inputs]
        offsets, placed = shared.offsets(nodes), []
        block = Block.create(offsets[-1], is_writable=False) if offsets[-1] > shared.SMALL else None
        memory = block.bytes() if block else None
        for array, node, offset in zip(inputs, nodes, offsets, strict=False):
            start = time.perf_counter()
            if block and memory is not None and not shared.address_of(array):
                block.put(offset, array)
                array = shared.view(memory, offset, node)
            placed.append(array if block else np.array(array))
            self.transfer_seconds += time.perf_counter() - start
        return placed

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution:
        with WORKER.lock:
            self._load()
            if self._offsets[-1] < shared.SMALL:
                return WORKER.ask("run", self._key, previews, list(kept))
            self._blocks += not self._spare
            block = self._spare.pop() if self._spare else Block.create(self._offsets[-1], is_writable=True)
            memory = block.bytes()
            weakref.finalize(memory, self._spare.append, block)  # once no array looks at it
            done = WORKER.ask("run", self._key, previews, list(kept), block.address)
            outputs = [shared.view(memory, *place) for place in zip(self._offsets, self._results, strict=False)]
            is_lent = self._spare or self._blocks <= _MOST_LENT
            return done._replace(outputs=outputs if is_lent else [array.copy() for array in outputs])

    def _load(self) -> None:
        if not WORKER.holds(self._key):
            if keys := [_abandoned.pop() for _ in range(len(_abandoned))]:
                WORKER.loaded.difference_update(keys)
                WORKER.ask("release", keys)
            inputs = [shared.address_of(array) or array for array in self.inputs]
            self.facts, self.build_seconds, placing = WORKER.ask(
                "load", self._key, self._device, self._graph, inputs, self._fuse
            )
            self.transfer_seconds += placing
            WORKER.loaded.add(self._key)
