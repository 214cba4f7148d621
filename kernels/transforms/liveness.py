"""Drops what no output needs, also from the values that loops carry and branches give. The stages are lost."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from kernels.primitives.nodes import Case, Graph, Loop, Node, Result, Stage


def without_unused_results(graph: Graph) -> tuple[Graph, list[int]]:
    """Returns the graph as one stage, and the numbers of the inputs that it still takes."""
    liveness, outputs = _Liveness(), range(len(graph.outputs))
    inputs = sorted(liveness.inputs_for(graph, outputs))
    return liveness.pruned(graph, inputs, outputs, stage_number=0), inputs


class _Liveness:
    def __init__(self) -> None:
        self._nodes: dict[Graph, set[int]] = {}
        # Each live Loop and Case has the numbers of its live results, and of its regions' live inputs.
        self._ends: dict[Loop | Case, tuple[list[int], list[int]]] = {}

    def inputs_for(self, graph: Graph, outputs: Collection[int]) -> set[int]:
        """Returns the numbers of the inputs that the outputs with these numbers need."""
        live = self._nodes[graph] = {graph.outputs[k] for k in outputs}
        results: dict[int, set[int]] = {}
        for position in reversed(range(len(graph.nodes))):
            if position not in live:
                continue
            primitive, operands, _, _ = graph.nodes[position]
            if isinstance(primitive, Result):
                results.setdefault(operands[0], set()).add(primitive.number)
            elif isinstance(primitive, (Loop, Case)):
                self._enter(primitive, results[position])
            live.update(self._live_operands(graph.nodes[position]))
        return {number for number, position in enumerate(graph.inputs) if position in live}

    def _enter(self, primitive: Loop | Case, results: set[int]) -> None:
        if isinstance(primitive, Case):
            inputs = set[int]().union(*(self.inputs_for(branch, results) for branch in primitive.branches))
        else:
            while True:
                inputs = {0, *(1 + k for k in results)}
                inputs |= self.inputs_for(primitive.body, inputs)
                carried = {k - 1 for k in inputs if 1 <= k <= primitive.carried_count}
                if carried == results:
                    break
                results = carried
        self._ends[primitive] = sorted(results), sorted(inputs)

    def _live_operands(self, node: Node) -> Sequence[int]:
        if not isinstance(node.primitive, (Loop, Case)):
            return node.operands
        # The body's counter stands where the Loop has its `go`.
        return [node.operands[0], *(node.operands[1 + k] for k in self._ends[node.primitive][1])]

    def pruned(
        self, graph: Graph, inputs: Sequence[int], outputs: Sequence[int], stage_number: int | None = None
    ) -> Graph:
        kept = sorted(self._nodes[graph].union(graph.inputs[k] for k in inputs))
        moved = {old: new for new, old in enumerate(kept)}
        nodes = []
        for node in map(graph.nodes.__getitem__, kept):
            primitive = node.primitive
            if isinstance(primitive, Result):
                whole = graph.nodes[node.operands[0]].primitive
                assert isinstance(whole, (Loop, Case))
                primitive = Result(self._ends[whole][0].index(primitive.number))
            elif isinstance(primitive, Loop):
                results, taken = self._ends[primitive]
                primitive = replace(primitive, body=self.pruned(primitive.body, taken, [0, *(1 + k for k in results)]))
            elif isinstance(primitive, Case):
                results, taken = self._ends[primitive]
                primitive = Case(tuple(self.pruned(branch, taken, results) for branch in primitive.branches))
            nodes.append(Node(primitive, tuple(moved[k] for k in self._live_operands(node)), node.shape, node.dtype))
        ends = [moved[graph.outputs[k]] for k in outputs]
        stage = Stage(range(len(nodes)), tuple(ends), stage_number)
        return Graph(nodes, [moved[graph.inputs[k]] for k in inputs], ends, [stage])
