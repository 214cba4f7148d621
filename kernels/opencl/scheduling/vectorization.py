"""Vectorizes innermost parallel loops for a CPU, whose driver may vectorize work items but not the loops in one.

Such a loop becomes one of a single iteration, whose counter is the whole range. It keeps its stages that way.
"""

import math
from dataclasses import replace

from kernels.opencl.codegen.vectors import has_vectors
from kernels.opencl.scheduling.trip_counts import trip_count
from kernels.primitives.dtypes import I64
from kernels.primitives.nodes import RESHAPE, Arange, Graph, Loop, Map, Node, Put, Restride, Take, regions_of
from kernels.transforms.ranges import Ranges
from kernels.transforms.rebuild import Rebuilder, with_regions

_FEWEST_TRIPS = 8


def vectorized(graph: Graph, ranges: Ranges) -> Graph:
    return _LoopVectorizer(graph, ranges).rebuild() if any(regions_of(n.primitive) for n in graph.nodes) else graph


class _LoopVectorizer(Rebuilder):
    def __init__(self, old: Graph, ranges: Ranges) -> None:
        super().__init__(old)
        self._ranges = ranges

    def rewrite(self, position: int, node: Node) -> int:
        loop = node.primitive
        if not (regions := regions_of(loop)):
            return self.add(node)
        inside = self._ranges.inside(position)
        if isinstance(loop, Loop) and loop.is_parallel:
            trips = trip_count(self.old.nodes, position) or 0
            if trips >= _FEWEST_TRIPS and _can_widen(loop.body, inside[0]):
                widened = replace(loop, body=_Widener(loop.body, trips).rebuild())
                return self.add(node._replace(primitive=widened, operands=(self.constant(1, I64), *node.operands[1:])))
        return self.add(node._replace(primitive=with_regions(loop, list(map(vectorized, regions, inside)))))


def _can_widen(body: Graph, ranges: Ranges) -> bool:
    """Says whether a body works on scalars alone, and each iteration stores next to the one before it."""
    ((counter, _),) = ranges.form(body.inputs[0]).terms
    varying = {body.inputs[0]}
    for position, (primitive, operands, shape, dtype) in enumerate(body.nodes):
        if regions_of(primitive):
            return False
        if isinstance(primitive, Put):
            is_consecutive = dict(ranges.form(operands[1]).terms).get(counter) == 1
            if operands[0] in varying or not (is_consecutive and has_vectors(dtype)):
                return False
            if math.prod(body.nodes[operands[1]].shape) != 1:
                return False
        elif not varying.isdisjoint(operands):
            is_load = isinstance(primitive, Take) and operands[0] not in varying
            if math.prod(shape) != 1 or not (is_load or primitive.is_view or isinstance(primitive, Map)):
                return False
            varying.add(position)
    return varying.isdisjoint(body.outputs)


class _Widener(Rebuilder):
    """A _Widener turns each scalar that depends on the counter into a row, with an element for each iteration."""

    def __init__(self, body: Graph, trips: int) -> None:
        super().__init__(body)
        self._shape = (1, trips)
        self._rows: set[int] = set()
        self._counter = -1

    def rewrite(self, position: int, node: Node) -> int:
        primitive, operands = node.primitive, node.operands
        if position == self.old.inputs[0]:
            self._counter = self.add(node)
            counters = self.add(Node(Arange(), (), self._shape[1:], I64))
            return self._add_row(Node(RESHAPE, (counters,), (), I64))
        if self._rows.isdisjoint(operands):
            return self.add(node)
        if isinstance(primitive, Put):
            return self.add(node._replace(operands=(operands[0], *map(self._row, operands[1:]))))
        if isinstance(primitive, Map):
            return self._add_row(node._replace(operands=tuple(map(self._row, operands))))
        return operands[0] if primitive.is_view else self._add_row(node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        inputs[0] = self._counter

    def _add_row(self, node: Node) -> int:
        self._rows.add(position := self.add(node._replace(shape=self._shape)))
        return position

    def _row(self, position: int) -> int:
        if position in self._rows:
            return position
        return self.add(Node(Restride((0, 0), 0), (position,), self._shape, self.nodes[position].dtype))
