"""Flattens tensors into a list of nodes, which is what the back ends run and what is sent to the worker."""

from collections.abc import Iterable, Iterator, Sequence

from kernels.primitives.nodes import PLACEHOLDER, Node, regions_of
from kernels.primitives.nodes import Graph as Graph
from kernels.primitives.nodes import Stage as Stage
from kernels.primitives.tensor import Tensor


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
            elif self.is_captured(tensor):
                positions[pending.pop()] = len(nodes)
                self.tensors.append(tensor)
                nodes.append(Node(PLACEHOLDER, (), tensor.shape, tensor.dtype))
            elif unseen := [operand for operand in tensor.operands if operand not in positions]:
                pending += unseen[::-1]
            else:
                positions[pending.pop()] = len(nodes)
                self.tensors.append(tensor)
                operands = tuple(positions[operand] for operand in tensor.operands)
                nodes.append(Node(tensor.primitive, operands, tensor.shape, tensor.dtype))
        return [positions[tensor] for tensor in tensors]

    def is_captured(self, tensor: Tensor) -> bool:
        """Says whether a graph around this one computes the tensor, so that here it is an input."""
        return False

    def holds(self, tensors: Iterable[Tensor]) -> bool:
        return all(tensor in self._positions or tensor.is_input or self.is_captured(tensor) for tensor in tensors)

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
        self.graph.stages.append(Stage(range(start, len(self.graph.nodes)), tuple(positions), self._next_number()))

    def _next_number(self) -> int | None:
        return len(self.graph.stages)


def flatten(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Graph:
    builder = GraphBuilder()
    builder.add(inputs)
    return builder.finish(inputs, outputs)


def nested_graphs(graph: Graph) -> Iterator[Graph]:
    """Yields the bodies and branches in a graph at any depth, each before those that it holds."""
    for node in graph.nodes:
        for region in regions_of(node.primitive):
            yield region
            yield from nested_graphs(region)
