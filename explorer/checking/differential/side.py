"""Runs one side: as it is, in f64, and as the shadows that say which of its results are undefined or excused."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explorer.checking.differential.excuses import with_excuses_marked
from explorer.checking.differential.lowering import LoweredSide
from explorer.checking.differential.widening import widened_graph
from explorer.checking.differential.work import Work, work_of
from explorer.checking.judging.rounding import F64
from explorer.running.diagnostics import faults_of
from ir.core import Op
from kernels.devices import REFERENCE, Device
from kernels.lowering.faults import Fault
from kernels.primitives.dtypes import I64, Array
from kernels.primitives.graph import Graph, nested_graphs
from kernels.primitives.nodes import Case, regions_of
from kernels.reference.evaluator import Evaluator
from kernels.transforms.influence import Influence
from kernels.transforms.pipeline import optimized
from kernels.transforms.rebuild import without_dead_nodes
from kernels.transforms.shadow import Shadow, ShadowBuilder, has_marks, without_marks
from kernels.transforms.tags import decoded

_MOST_STEPS = 200_000  # A loop that may be endless is given up after so many iterations.


class Undefined(NamedTuple):
    """Undefined has the tags of each compared value, which are 0 where it is defined."""

    tags: list[Array]
    misuse: str = ""  # If undefined data has decided the side's path, this says how.


class _Visits(Evaluator):
    def __init__(self, visited: set[int], most_steps: int | None) -> None:
        super().__init__(most_steps)
        self.begin_stage = visited.add  # type: ignore[method-assign, assignment]


class RunnableSide:
    """A RunnableSide's inputs are a list that it may update in place, with the same arrays as a device holds them."""

    def __init__(self, lowered: LoweredSide, count: int) -> None:
        self._lowered, self._count = lowered, count
        self.graph = without_dead_nodes(without_marks(lowered.graph))
        self._prepared: dict[Graph, tuple[Graph, Work]] = {}
        self.work = self._prepare(self.graph)[1]
        self.spent = 0.0  # This estimates the seconds that its runs have taken.
        self.device: Device = REFERENCE
        self._visited: set[int] = set()
        self._builder = ShadowBuilder()
        self._always_undefined: Undefined | None = None

    def run(self, inputs: list[Array]) -> tuple[list[Array], Fault | None]:
        """Returns the compared values, and the first fault if there is one."""
        outputs = self._evaluate(self.graph, inputs)
        faults = faults_of(self._lowered.graph, self._lowered.origins, outputs)
        return outputs[: self._count], faults[0][0] if faults else None

    def in_f64(self, inputs: list[Array]) -> list[Array]:
        return self._evaluate(self._widened, inputs)[: self._count]

    def nudged(self, inputs: list[Array], direction: int, key: int) -> list[Array]:
        return self._evaluate(self._nudged, [*inputs, np.array(direction, F64), np.array(key, I64)])[: self._count]

    def undefined(self, inputs: list[Array]) -> Undefined:
        found = self._always_undefined or self._followed(self._shadow, inputs)
        if not (self._shadow and self._shadow.inputs):
            self._always_undefined = found
        return found

    def excused(self, inputs: list[Array]) -> Undefined:
        return self._followed(self._shadow_of_excuses, inputs)

    def reason_for(self, tag: int) -> str:
        return self._builder.source_of(decoded(tag)[0]).reason

    def unvisited(self) -> list[Op]:
        """Returns the ops in the branches that the inputs choose between, and that no run has taken."""
        graph = self._prepare(self.graph)[0]
        influence, numbers = Influence(graph, [True] * len(graph.inputs)), set[int | None]()
        for outer in (graph, *nested_graphs(graph)):
            for node in outer.nodes:
                if isinstance(node.primitive, Case) and influence.reaches(outer, node.operands[0]):
                    regions = (inner for each in regions_of(node.primitive) for inner in (each, *nested_graphs(each)))
                    numbers.update(stage.number for region in regions for stage in region.stages)
        ops = [origin.op for origin in self._lowered.origins]
        has_run = {ops[k] for k in self._visited if k < len(ops)}
        return list(dict.fromkeys(op for k, op in enumerate(ops) if k in numbers and op not in has_run))

    @cached_property
    def _widened(self) -> Graph:
        return widened_graph(self.graph, nudges=False)

    @cached_property
    def _nudged(self) -> Graph:
        return widened_graph(self.graph, nudges=True)

    @cached_property
    def _shadow(self) -> Shadow | None:
        return self._shadow_of(self._lowered.graph)

    @cached_property
    def _shadow_of_excuses(self) -> Shadow | None:
        return self._shadow_of(with_excuses_marked(self.graph))

    def _shadow_of(self, graph: Graph) -> Shadow | None:
        return self._builder.build(graph, self._count, [False] * len(graph.inputs)) if has_marks(graph) else None

    def _followed(self, shadow: Shadow | None, inputs: Sequence[Array]) -> Undefined:
        tags = [np.zeros((), np.int64)] * self._count
        if shadow is None:
            return Undefined(tags)
        results = self._evaluate(shadow.graph, [inputs[number] for number, _ in shadow.inputs])
        for number, found in zip(shadow.outputs, results, strict=False):
            tags[number] = found
        for sink, tag in zip(shadow.sinks, results[-1].reshape(-1), strict=False):
            if tag:
                user = self._lowered.origins[min(sink.stage, len(self._lowered.origins) - 1)].op
                return Undefined(tags, f"{sink.role} in {user.name} is poison, as {self.reason_for(int(tag))}")
        return Undefined(tags)

    def _prepare(self, graph: Graph) -> tuple[Graph, Work]:
        """Returns a graph as the reference runs it, and the work of that."""
        if graph not in self._prepared:
            ready = optimized(graph, fuse=True) if any(nested_graphs(graph)) else graph
            self._prepared[graph] = ready, work_of(ready)
        return self._prepared[graph]

    def _evaluate(self, graph: Graph, inputs: list[Array]) -> list[Array]:
        if self.device != REFERENCE:
            self.spent += self.work.seconds_on_device
            executable = self.device.load(self._prepare(graph)[0], inputs, fuse=True, is_optimized=True)
            inputs[:] = executable.inputs
            return executable.run().outputs
        ready, work = self._prepare(graph)
        self.spent += work.seconds
        visited = self._visited if graph is self.graph else set()
        return _Visits(visited, None if self.work.is_bounded else _MOST_STEPS).outputs(ready, inputs)
