"""Plans the kernels to launch for each stage of a graph, in order."""

import math
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from kernels.opencl.codegen import loops
from kernels.opencl.codegen.group import extract_group
from kernels.opencl.codegen.loops.tiling import best_splits, matmul_shape
from kernels.opencl.codegen.storage import STORAGE
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.scheduling.fusion import buffered, fold_transposes_into_matmuls
from kernels.opencl.scheduling.split_k import split_k
from kernels.primitives.graph import Graph, Stage
from kernels.primitives.nodes import Combining, Materialize, Matmul, Put, regions_of

_MOST_ELEMENTS = 2**31 - 1024  # Kernels index with `int`.


class Launch(NamedTuple):
    """A Launch is one run of a kernel. It names nodes by their positions."""

    code: KernelCode
    reads: list[int]
    writes: int
    members: list[int]  # It computes these nodes of the graph.


@dataclass
class StageWork:
    """A StageWork has a stage's launches, or nodes for the host to compute if the device lacks their types."""

    launches: list[Launch] = field(default_factory=list)
    host_nodes: list[int] = field(default_factory=list)
    reads: list[int] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)


class Schedule:
    """A Schedule has the work of each stage. Unless fused, each op keeps its own kernels, to be timed alone."""

    def __init__(self, graph: Graph, target: Target, fuse: bool) -> None:
        self._target = target
        types = STORAGE.keys() - (set() if target.has_float64 else {"float64", "complex128"})
        on_device = [_suits_device(graph, stage, types, target.most_buffers) for stage in graph.stages]
        self.is_fused = fuse and all(on_device)
        self._transposed: set[int] = set()
        if self.is_fused:
            graph, self._transposed = fold_transposes_into_matmuls(graph)
        self.graph = graph
        self._outputs = {self.storage_of(k) for k in graph.outputs}
        kept = self._outputs if self.is_fused else self._outputs | set(map(self.storage_of, _live_out(graph)))
        self.buffers = buffered(graph, kept, target)
        self._given = {k for k in self.buffers if graph.nodes[k].primitive.is_data}
        self.nodes = list(graph.nodes)  # Split-K appends nodes.
        self._partial_sums: dict[int, int] = {}  # This maps each split matmul to its partial sums.
        if not target.is_cpu:
            self._split_matmuls(stage for stage, suits in zip(graph.stages, on_device, strict=True) if suits)
        self._split_from = {partial: matmul for matmul, partial in self._partial_sums.items()}
        self.work = list(map(self._work, graph.stages, on_device))
        self.overwrites: dict[int, int] = {}  # A scatter takes over the buffer of an operand that is dead after it.
        if self.is_fused:
            self._scatter_in_place()

    def storage_of(self, position: int) -> int:
        """Returns the node whose buffer holds this one's elements."""
        while self.graph.nodes[position].primitive.is_alias:
            position = self.graph.nodes[position].operands[0]
        return position

    def has_results(self, stage: int) -> bool:
        """Says whether a stage's results are in buffers just after it. If fused, only its own writes are sure to be."""
        results, writes = self.graph.stages[stage].results, self.work[stage].writes
        are_stored = (k in writes or k in self._given for k in map(self.storage_of, results))
        return not self.is_fused or (all(are_stored) and self._transposed.isdisjoint(results))

    def _split_matmuls(self, stages: Iterable[Stage]) -> None:
        needed = _live(self.graph, self.buffers)
        for position in (k for stage in stages for k in stage.nodes if k in needed):
            node = self.nodes[position]
            if isinstance(node.primitive, Matmul) and 0 not in node.shape:
                splits = best_splits(matmul_shape(self.nodes, node), self._target)
                if splits > 1:
                    self._partial_sums[position] = split_k(self.nodes, position, splits)
        self.buffers.update(self._partial_sums.values())

    def _work(self, stage: Stage, suits_device: bool) -> StageWork:
        nodes = self.nodes
        topological_order = (k for position in stage.nodes for k in (self._partial_sums.get(position), position))
        work = StageWork(
            writes=[k for k in topological_order if k is not None and k in self.buffers and k not in self._given]
        )
        if suits_device:
            work.launches = [launch for k in work.writes if 0 not in nodes[k].shape for launch in self._launches(k)]
            work.reads = [k for launch in work.launches for k in launch.reads]
        elif work.writes:
            work.host_nodes = [k for k in stage.nodes if not nodes[k].is_input]
            operands = (k for position in stage.nodes for k in nodes[position].operands)
            work.reads = [self.storage_of(k) for k in operands if k not in work.host_nodes]
        return work

    def _launches(self, position: int) -> Iterator[Launch]:
        node = self.nodes[position]
        roots = [node]
        if isinstance(node.primitive, Put):  # One kernel copies the operand, and a second updates the copy.
            copy = node._replace(primitive=Materialize(), operands=node.operands[:1])
            roots = [copy, node._replace(operands=node.operands[1:])]
        for root in roots:
            group, reads, members = extract_group(self.nodes, root, self.buffers)
            members = [k for k in (*members, self._split_from.get(position, position)) if k < len(self.graph.nodes)]
            yield Launch(loops.write(group, self._target), reads, position, members)

    def _scatter_in_place(self) -> None:
        launches = [launch for work in self.work for launch in work.launches]
        last_reader = {position: launch for launch in launches for position in launch.reads}
        for work in self.work:
            for position in (k for k in work.writes if isinstance(self.nodes[k].primitive, Put)):
                old = self.storage_of(self.graph.nodes[position].operands[0])
                copy = next(launch for launch in work.launches if launch.writes == position)
                is_spare = old not in self._outputs and old not in self._given
                if is_spare and last_reader.get(old) is copy and position not in self._outputs:
                    work.launches.remove(copy)
                    self.overwrites[position] = old


def _suits_device(graph: Graph, stage: Stage, types: Container[str], most_buffers: int) -> bool:
    nodes = [graph.nodes[k] for k in stage.nodes]
    if any(len(node.operands) >= most_buffers or regions_of(node.primitive) for node in nodes):
        return False
    touched = [*nodes, *(graph.nodes[k] for node in nodes for k in node.operands)]
    touched += [inner for node in nodes if isinstance(node.primitive, Combining) for inner in node.primitive.body.nodes]
    distinct = {(node.shape, node.dtype) for node in touched}
    return all(_name(dtype) in types and math.prod(shape) <= _MOST_ELEMENTS for shape, dtype in distinct)


_name = cache(attrgetter("name"))  # NumPy works a type's name out anew each time.


def _live(graph: Graph, buffers: set[int]) -> set[int]:
    """Returns the nodes that some kernel computes or reads."""
    needed = set(buffers)
    for position in reversed(range(len(graph.nodes))):
        if position in needed:
            needed.update(graph.nodes[position].operands)
    return needed


def _live_out(graph: Graph) -> Iterator[int]:
    """Yields the nodes that are used outside their stage."""
    for stage in graph.stages:
        yield from stage.results
        yield from (k for position in stage.nodes for k in graph.nodes[position].operands if k < stage.nodes.start)
