"""Flattens tensors into a list of nodes, which is what the back ends run and what is sent to the worker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kernels.primitives.nodes import Node
from kernels.primitives.tensor import Tensor


class Stage(NamedTuple):
    """A Stage holds the positions of the nodes that one op of the IR lowered to, and those of its results."""

    nodes: range
    results: tuple[int, ...]


@dataclass
class Graph:
    """A Graph lists its nodes in topological order. Its other fields name nodes by their positions."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)


class GraphBuilder:
    def __init__(self) -> None:
        self.graph = Graph()
        self.tensors: list[Tensor] = []  # Each has the position of its node.
        self._positions: dict[Tensor, int] = {}

    def add(self, tensors: Iterable[Tensor]) -> list[int]:
        """Adds the tensors that are new, after all that they are made from. Returns the position of each."""
        tensors = list(tensors)
        positions, nodes = self._positions, self.graph.nodes
        pending = tensors[::-1]
        while pending:
            tensor = pending[-1]
            if tensor in positions:
                pending.pop()
            elif unseen := [operand for operand in tensor.operands if operand not in positions]:
                pending += unseen[::-1]
            else:
                positions[pending.pop()] = len(nodes)
                self.tensors.append(tensor)
                operands = tuple(positions[operand] for operand in tensor.operands)
                nodes.append(Node(tensor.primitive, operands, tensor.shape, tensor.dtype))
        return [positions[tensor] for tensor in tensors]

    def holds(self, tensors: Iterable[Tensor]) -> bool:
        return all(tensor in self._positions or tensor.is_input for tensor in tensors)

    def finish(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> Graph:
        """Returns the graph, with a last stage for any output that no stage computes yet."""
        outputs = list(outputs)
        if not self.holds(outputs):
            self.add_stage(outputs)
        self.graph.inputs, self.graph.outputs = self.add(inputs), self.add(outputs)
        return self.graph

    def add_stage(self, results: Iterable[Tensor]) -> None:
        start = len(self.graph.nodes)
        positions = self.add(results)
        self.graph.stages.append(Stage(range(start, len(self.graph.nodes)), tuple(positions)))


def flatten(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Graph:
    builder = GraphBuilder()
    builder.add(inputs)
    return builder.finish(inputs, outputs)
