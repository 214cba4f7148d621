"""Finds the nodes, in regions too, whose values may depend on some of a graph's inputs."""

from collections.abc import Sequence

from kernels.primitives.nodes import Case, Graph, Loop, Result


class Influence:
    """An Influence spreads from some inputs. It reaches all of a region if it decides how often that runs."""

    def __init__(self, graph: Graph, sources: Sequence[bool]) -> None:
        self._reached: dict[Graph, list[bool]] = {}
        self._spread(graph, sources, is_controlled=False)

    def reaches(self, graph: Graph, position: int) -> bool:
        """Says whether it may reach a node. Of a region that is not in the graph, nothing is known."""
        return graph not in self._reached or self._reached[graph][position]

    def _spread(self, graph: Graph, sources: Sequence[bool], is_controlled: bool) -> list[bool]:
        """Returns whether it reaches each output."""
        reached = self._reached[graph] = [is_controlled] * len(graph.nodes)
        for position, is_source in zip(graph.inputs, sources, strict=True):
            reached[position] |= is_source
        results: dict[int, list[bool]] = {}
        for position, node in enumerate(graph.nodes):
            operands = [reached[k] for k in node.operands]
            match node.primitive:
                case Loop() as loop:
                    results[position] = self._through_loop(loop, operands)
                case Case(branches):
                    rows = [self._spread(branch, operands[1:], operands[0]) for branch in branches]
                    results[position] = [any(column) for column in zip(*rows, strict=True)]
                case Result(number):
                    reached[position] = results[node.operands[0]][number]
                case _:
                    reached[position] |= any(operands)
        return [reached[k] for k in graph.outputs]

    def _through_loop(self, loop: Loop, operands: list[bool]) -> list[bool]:
        end = 2 + loop.carried_count
        state, captured = [operands[0] or operands[1], *operands[2:end]], operands[end:]
        while True:
            after = self._spread(loop.body, [False, *state[1:], *captured], is_controlled=state[0])
            joined = [old or new for old, new in zip(state, after, strict=True)]
            if joined == state:
                return state[1:]
            state = joined
