"""Runs graphs in NumPy. This is the reference that OpenCL is held to, and it runs where no device does."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph, Stage, nested_graphs
from kernels.primitives.nodes import Body, Case, Loop, Node, Result
from kernels.reference import operations
from kernels.reference.evaluator import Evaluator
from kernels.runtime.execution import Execution, StageFacts, bytes_of, flops_of
from kernels.runtime.preview import Preview


def compute(node: Node, operands: list[Array], most_steps: int | None = None) -> Array:
    """Returns the value of a node, given those of its operands. That of a Loop or a Case is an array of its results.

    It raises `Unsupported` if loops take more than `most_steps` steps.
    """
    primitive = node.primitive
    if isinstance(primitive, (Loop, Case)):
        results = Evaluator(most_steps).results(primitive, operands)
        return np.fromiter(results, object, len(results))
    if isinstance(primitive, Result):
        return np.asarray(operands[0][primitive.number])
    return operations.compute(node, operands)


def evaluate(graph: Graph | Body, inputs: Sequence[Array]) -> list[Array]:
    """Returns the value of every node."""
    given = dict(zip(graph.inputs, inputs, strict=True))
    values: list[Array] = []
    for position, node in enumerate(graph.nodes):
        values.append(given[position] if position in given else compute(node, [values[k] for k in node.operands]))
    return values


class ReferenceProgram:
    """A ReferenceProgram is the `Executable` that runs a graph in NumPy."""

    build_seconds = transfer_seconds = 0.0

    def __init__(self, graph: Graph, inputs: Iterable[Array]) -> None:
        self._graph = graph
        # The caller might change a writeable array later.
        self.inputs = [np.array(x) if x.flags.writeable else np.asarray(x) for x in inputs]
        stages = [(each, stage) for each in (graph, *nested_graphs(graph)) for stage in each.stages]
        facts = {stage.number: _facts(each, stage) for each, stage in stages if stage.number is not None}
        self.facts = [facts.get(number, StageFacts("view")) for number in range(max(facts, default=-1) + 1)]

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution:
        graph = self._graph
        in_regions = range(len(graph.stages), len(self.facts))
        visits: Mapping[int, int] = {}
        if any(previews or number in kept for number in in_regions):
            # Buffers change in place, so a first run finds out which visit to each stage is the last.
            rehearsal = _Recorder(is_inspecting=True)
            rehearsal.outputs(graph, self.inputs)
            visits = rehearsal.visits
        recorder = _Recorder(bool(visits), previews, kept, visits)
        outputs = [np.array(x, order="C") for x in recorder.outputs(graph, self.inputs)]
        spans = {number: (recorder.starts[number], recorder.seconds[number]) for number in recorder.visits}
        repeats = {number: recorder.repeats[number] for number in in_regions}
        return Execution(outputs, spans, recorder.previews, recorder.values, repeats=repeats)


class _Recorder(Evaluator):
    """A _Recorder times stages, and reads their results at the last of their visits, which `totals` counts."""

    def __init__(
        self, is_inspecting: bool, previews: bool = False, kept: Collection[int] = (), totals: Mapping[int, int] = {}
    ) -> None:
        super().__init__(runs_last_alone=is_inspecting)
        self._wants_previews, self._kept, self._totals = previews, kept, totals
        self.visits, self.repeats = Counter[int](), Counter[int]()
        self.starts: dict[int, float] = {}
        self.seconds: dict[int, float] = {}
        self.previews: dict[int, list[Preview]] = {}
        self.values: dict[int, list[Array]] = {}
        self._open: list[int] = []  # These stages have begun and not ended. Time counts toward the last.
        self._first = self._latest = time.perf_counter()

    def begin_stage(self, number: int) -> None:
        now = time.perf_counter()
        if self._open:
            self.seconds[self._open[-1]] += now - self._latest
        if number not in self.starts:
            self.starts[number], self.seconds[number] = now - self._first, 0.0
        self._open.append(number)
        self._latest = now

    def end_stage(self, number: int, repeats: int, results: Callable[[], list[Array]]) -> None:
        self.seconds[self._open.pop()] += time.perf_counter() - self._latest
        self.visits[number] += 1
        self.repeats[number] += repeats
        if (self._wants_previews or number in self._kept) and self.visits[number] == self._totals.get(number, 1):
            if self._wants_previews:
                self.previews[number] = [Preview.of(x) for x in results()]
            if number in self._kept:
                self.values[number] = [np.array(x) for x in results()]
        self._latest = time.perf_counter()


def _facts(graph: Graph, stage: Stage) -> StageFacts:
    nodes = graph.nodes
    if all(nodes[k].primitive.is_data or nodes[k].primitive.is_alias for k in stage.nodes):
        return StageFacts("view")
    reads = {k for k in touched(graph, stage._replace(results=())) if k not in stage.nodes or nodes[k].is_input}
    return StageFacts("host", "", flops_of(nodes, stage.nodes), bytes_of(nodes, reads, stage.nodes, stage.results))


def last_uses(graph: Graph) -> dict[int, int]:
    """Returns the number of the last stage that touches each node. An output outlives them all."""
    found = {k: number for number, stage in enumerate(graph.stages) for k in touched(graph, stage)}
    return found | dict.fromkeys(graph.outputs, len(graph.stages))


def touched(graph: Graph, stage: Stage) -> set[int]:
    """Returns the nodes that a stage computes, reads or gives."""
    return {*stage.nodes, *stage.results, *(operand for k in stage.nodes for operand in graph.nodes[k].operands)}
