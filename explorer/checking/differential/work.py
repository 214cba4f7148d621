"""Estimates the work of a graph with loops, to choose its device and the number of its trials."""

import math
from typing import NamedTuple

from kernels.primitives.nodes import Case, Graph, Loop, Restride, regions_of
from kernels.runtime.execution import flops_of
from kernels.transforms.influence import Influence
from kernels.transforms.ranges import Ranges

_GUESSED_TRIPS = 16
_MOST_TRIPS = 1 << 30  # A loop whose count may be greater is taken to have no bound.


class Work(NamedTuple):
    """Work counts in units and not by the clock, so that a verdict repeats on any machine."""

    steps: float = 0  # The reference takes so many steps, as it runs the iterations of a parallel loop at once.
    elements: float = 0
    flops: float = 0
    is_bounded: bool = True  # No input decides its path, and each loop is sure to end.

    @property
    def seconds(self) -> float:
        """Estimates how long a run takes on the reference."""
        return 4e-6 * self.steps + 2e-9 * self.elements + 2e-11 * self.flops

    @property
    def seconds_on_device(self) -> float:
        """Estimates how long it takes to load the graph with its kernels cached, and to run it."""
        return 0.01 + 1e-9 * self.steps + 2e-10 * self.elements + 5e-12 * self.flops

    def plus(self, other: "Work", times: float = 1, is_parallel: bool = False) -> "Work":
        return Work(
            self.steps + (1 if is_parallel else times) * other.steps,
            self.elements + times * other.elements,
            self.flops + times * other.flops,
            self.is_bounded and other.is_bounded,
        )


def work_of(graph: Graph) -> Work:
    return _work(graph, Ranges(graph.nodes), Influence(graph, [True] * len(graph.inputs)))


def _work(graph: Graph, ranges: Ranges, influence: Influence) -> Work:
    computed = [k for k, node in enumerate(graph.nodes) if node.operands and not node.primitive.is_alias]
    # A Put works in place, on as many elements as it has updates, and a view moves none.
    sized = (graph.nodes[k] for k in computed if not isinstance(graph.nodes[k].primitive, Restride))
    elements = sum(min(math.prod(node.shape), math.prod(graph.nodes[node.operands[-1]].shape)) for node in sized)
    work = Work(len(computed), elements, flops_of(graph.nodes, computed))
    for position, node in enumerate(graph.nodes):
        if not (regions := regions_of(node.primitive)):
            continue
        inner = [_work(*each, influence) for each in zip(regions, ranges.inside(position), strict=True)]
        is_bounded = not influence.reaches(graph, node.operands[0])
        if isinstance(node.primitive, Case):
            work = work.plus(max(inner))
        elif isinstance(node.primitive, Loop):
            most = max(ranges.bounds(ranges.form(node.operands[0]))[1], 0)
            is_bounded &= most < _MOST_TRIPS
            work = work.plus(inner[0], most if is_bounded else min(most, _GUESSED_TRIPS), node.primitive.is_parallel)
        work = work.plus(Work(is_bounded=is_bounded))
    return work
