"""A graph as the work of a device: the kernels to launch for each stage, in order."""

import math
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from kernels.opencl.code import loops
from kernels.opencl.code.group import cut_out
from kernels.opencl.code.loops.tiling import best_parts, problem_of
from kernels.opencl.code.storage import STORAGE
from kernels.opencl.code.target import Code, Target
from kernels.opencl.fusion import buffered, turn_products
from kernels.opencl.splitting import split_product
from kernels.primitives.graph import Graph, Stage

_GIVEN = ("constant", "input", "number")
_VIEWS = ("index", "reshape")
_MOST_ELEMENTS = 2**31 - 1024  # kernels index with `int`


class Launch(NamedTuple):
    code: Code
    reads: list[int]
    writes: int
    members: list[int]  # the graph's nodes that it computes


@dataclass
class Work:
    """One stage's: kernels to launch or, if the device cannot take its types, nodes for the host to compute."""

    launches: list[Launch] = field(default_factory=list)
    host_nodes: list[int] = field(default_factory=list)
    reads: list[int] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)


class Schedule:
    """Unless fused, each op of the IR keeps its own kernels, so that each has its own timing."""

    def __init__(self, graph: Graph, target: Target, fuse: bool) -> None:
        self._target = target
        types = STORAGE.keys() - (set() if target.has_float64 else {"float64", "complex128"})
        on_device = [_suits_device(graph, stage, types, target.most_buffers) for stage in graph.stages]
        self.is_fused = fuse and all(on_device)
        self.graph, self._turned = graph, _ = turn_products(graph) if self.is_fused else (graph, set[int]())
        self._outputs = {self.storage_of(k) for k in graph.outputs}
        kept = self._outputs if self.is_fused else self._outputs | set(map(self.storage_of, _crossings(graph)))
        self.buffers = buffered(graph, kept, target)
        self._given = {k for k in self.buffers if graph.nodes[k].primitive in _GIVEN}
        self.nodes = list(graph.nodes)  # and after them, those that splitting a product adds
        self._partial_sums: dict[int, int] = {}  # of each product that is split
        if not target.is_cpu:
            self._split_products(stage for stage, suits in zip(graph.stages, on_device, strict=True) if suits)
        self._products = {partial: product for product, partial in self._partial_sums.items()}
        self.work = list(map(self._work, graph.stages, on_device))
        self.overwrites: dict[int, int] = {}  # a scatter takes over the buffer of an operand that nothing needs later
        if self.is_fused:
            self._scatter_in_place()

    def storage_of(self, position: int) -> int:
        while self.graph.nodes[position].primitive in _VIEWS:
            position = self.graph.nodes[position].operands[0]
        return position

    def has_results(self, stage: int) -> bool:
        """Whether a stage's results are in buffers just after it. If fused, only its own writes are sure to be."""
        results, writes = self.graph.stages[stage].results, self.work[stage].writes
        are_stored = (k in writes or k in self._given for k in map(self.storage_of, results))
        return not self.is_fused or (all(are_stored) and self._turned.isdisjoint(results))

    def _split_products(self, stages: Iterable[Stage]) -> None:
        needed = _needed(self.graph, self.buffers)
        for position in (k for stage in stages for k in stage.nodes if k in needed):
            node = self.nodes[position]
            if node.primitive == "matmul" and 0 not in node.shape:
                if (parts := best_parts(problem_of(self.nodes, node), self._target)) > 1:
                    self._partial_sums[position] = split_product(self.nodes, position, parts)
        self.buffers.update(self._partial_sums.values())

    def _work(self, stage: Stage, suits_device: bool) -> Work:
        nodes = self.nodes
        in_order = (k for position in stage.nodes for k in (self._partial_sums.get(position), position))
        work = Work(writes=[k for k in in_order if k is not None and k in self.buffers and k not in self._given])
        if suits_device:
            work.launches = [launch for k in work.writes if 0 not in nodes[k].shape for launch in self._launches(k)]
            work.reads = [k for launch in work.launches for k in launch.reads]
        elif work.writes:
            work.host_nodes = [k for k in stage.nodes if nodes[k].primitive != "input"]
            operands = (k for position in stage.nodes for k in nodes[position].operands)
            work.reads = [self.storage_of(k) for k in operands if k not in work.host_nodes]
        return work

    def _launches(self, position: int) -> Iterator[Launch]:
        node = self.nodes[position]
        first_values = node._replace(primitive="keep", operands=node.operands[:1], params=None)
        for part in [first_values, node._replace(operands=node.operands[1:])] if node.primitive == "put" else [node]:
            group, reads, members = cut_out(self.nodes, part, self.buffers)
            members = [k for k in (*members, self._products.get(position, position)) if k < len(self.graph.nodes)]
            yield Launch(loops.write(group, self._target), reads, position, members)

    def _scatter_in_place(self) -> None:
        launches = [launch for work in self.work for launch in work.launches]
        last_reader = {position: launch for launch in launches for position in launch.reads}
        for work in self.work:
            for position in (k for k in work.writes if self.nodes[k].primitive == "put"):
                old = self.storage_of(self.graph.nodes[position].operands[0])
                copy = next(launch for launch in work.launches if launch.writes == position)
                is_spare = old not in self._outputs and old not in self._given
                if is_spare and last_reader.get(old) is copy and position not in self._outputs:
                    work.launches.remove(copy)
                    self.overwrites[position] = old


def _suits_device(graph: Graph, stage: Stage, types: Container[str], most_buffers: int) -> bool:
    nodes = [graph.nodes[k] for k in stage.nodes]
    if any(len(node.operands) >= most_buffers for node in nodes):
        return False
    touched = [*nodes, *(graph.nodes[k] for node in nodes for k in node.operands)]
    touched += [inner for node in nodes if node.primitive in ("put", "reduce") for inner in node.params.body.nodes]
    return all(
        _name(dtype) in types and math.prod(shape) <= _MOST_ELEMENTS for shape, dtype in {node[3:] for node in touched}
    )


_name = cache(attrgetter("name"))  # NumPy works a type's name out anew each time


def _needed(graph: Graph, buffers: set[int]) -> set[int]:
    """The nodes that some kernel computes or reads."""
    needed = set(buffers)
    for position in reversed(range(len(graph.nodes))):
        if position in needed:
            needed.update(graph.nodes[position].operands)
    return needed


def _crossings(graph: Graph) -> Iterator[int]:
    """The nodes that are seen from outside their stage."""
    for stage in graph.stages:
        yield from stage.results
        yield from (k for position in stage.nodes for k in graph.nodes[position].operands if k < stage.nodes.start)
