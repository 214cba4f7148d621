"""Rebuilds a graph node by node, and keeps its inputs, its outputs and its stages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kernels.primitives.dtypes import DType
from kernels.primitives.nodes import Case, Constant, Graph, Loop, Map, Node, Primitive, Stage


class Rebuilder:
    """A Rebuilder copies a graph. A pass overrides `rewrite`, and what it adds there joins the old node's stage."""

    def __init__(self, old: Graph) -> None:
        self.old = old
        self.nodes: list[Node] = []
        self.moved: list[int] = []  # Each old node that has been rewritten has its new position here.

    def rewrite(self, position: int, node: Node) -> int:
        """Returns the new position of the old node at `position`. The operands of `node` are new positions already."""
        return self.add(node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        """May change the new graph's inputs and outputs in place, and add nodes for them."""

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def constant(self, value: ArrayLike, dtype: DType) -> int:
        array = np.asarray(value, dtype)
        return self.add(Node(Constant(array), (), array.shape, dtype))

    def apply(self, function: str, *operands: int, dtype: DType | None = None) -> int:
        """Adds a Map of operands of one shape. Its type is that of the last, unless `dtype` is given."""
        last = self.nodes[operands[-1]]
        return self.add(Node(Map(function), operands, last.shape, dtype or last.dtype))

    def rebuild(self) -> Graph:
        old, moved, starts = self.old, self.moved, []
        for position, (primitive, operands, shape, dtype) in enumerate(old.nodes):
            starts.append(len(self.nodes))
            moved.append(self.rewrite(position, Node(primitive, tuple([moved[k] for k in operands]), shape, dtype)))
        starts.append(len(self.nodes))
        inputs, outputs = [moved[k] for k in old.inputs], [moved[k] for k in old.outputs]
        self.finish(inputs, outputs)
        stages, stop = [], 0
        for nodes, results, number in old.stages:
            start = starts[nodes.start] if self._are_inputs(stop, starts[nodes.start]) else stop
            stop = starts[nodes.stop]
            stages.append(Stage(range(start, stop), tuple([moved[k] for k in results]), number))
        if not self._are_inputs(stop, len(self.nodes)):
            last = stages.pop() if stages else Stage(range(0), ())
            stages.append(last._replace(nodes=range(last.nodes.start, len(self.nodes))))
        return Graph(self.nodes, inputs, outputs, stages)

    def _are_inputs(self, start: int, stop: int) -> bool:
        """Says whether these nodes may lie outside all stages. Others join the next stage, or else the last."""
        return start == stop or all(node.is_input for node in self.nodes[start:stop])


def with_regions(primitive: Primitive, regions: Sequence[Graph]) -> Primitive:
    """Returns a Loop with another body, or a Case with other branches."""
    return replace(primitive, body=regions[0]) if isinstance(primitive, Loop) else Case(tuple(regions))


def needed(graph: Graph, roots: Iterable[int]) -> list[bool]:
    """Says of each node whether it is one of `roots`, or one of them is computed from it."""
    is_needed = [False] * len(graph.nodes)
    for root in roots:
        is_needed[root] = True
    for position in range(len(is_needed) - 1, -1, -1):
        if is_needed[position]:
            for operand in graph.nodes[position].operands:
                is_needed[operand] = True
    return is_needed


class _Filter(Rebuilder):
    def __init__(self, old: Graph, keeps: Callable[[int], bool]) -> None:
        super().__init__(old)
        self._keeps = keeps

    def rewrite(self, position: int, node: Node) -> int:
        return self.add(node) if self._keeps(position) else -1


def without_dead_nodes(graph: Graph) -> Graph:
    """Drops the nodes that no output and no stage's result needs. Inputs stay."""
    is_needed = needed(graph, [*graph.inputs, *graph.outputs, *(k for stage in graph.stages for k in stage.results)])
    return graph if all(is_needed) else _Filter(graph, is_needed.__getitem__).rebuild()
