"""Attributes each kernel's measured time to the op that it computes."""

from collections.abc import Sequence
from functools import lru_cache

from kernels.opencl.codegen.target import KernelCode
from kernels.opencl.scheduling.schedule import Launch, Schedule
from kernels.runtime.execution import StageFacts, bytes_of, flops_of

_VIEW, _FUSED = StageFacts("view"), StageFacts("fused")


class TimeAttribution:
    """A fused kernel's time goes to the stage of its matmul or reduction, or else to that of its last op."""

    def __init__(self, schedule: Schedule) -> None:
        graph, nodes = schedule.graph, schedule.graph.nodes
        stage_of = [number for number, stage in enumerate(graph.stages) for _ in stage.nodes]
        first = graph.stages[0].nodes.start if graph.stages else 0
        launches_of: dict[int, list[Launch]] = {}
        self._owners: list[int] = []  # This has the stage of each launch, in order.
        for launch in (launch for work in schedule.work for launch in work.launches):
            anchor = next((k for k in launch.members if nodes[k].primitive.is_reduction), launch.writes)
            self._owners.append(stage_of[anchor - first])
            launches_of.setdefault(self._owners[-1], []).append(launch)
        self.facts: list[StageFacts] = []
        for number, work in enumerate(schedule.work):
            if launches := launches_of.get(number):
                codes = tuple(launch.code for launch in launches)
                members = [k for launch in launches for k in launch.members if k >= first and schedule.is_fused]
                fused_stages = {stage_of[member - first] for member in members}
                others = tuple(sorted(stage for stage in fused_stages if stage not in launches_of))
                flops, moved = sum(code.flops for code in codes), sum(code.bytes for code in codes)
                self.facts.append(StageFacts("device", _source(codes), flops, moved, others))
            elif work.host_nodes:
                moved = bytes_of(nodes, work.reads, work.host_nodes, work.writes)
                self.facts.append(StageFacts("host", "", flops_of(nodes, work.host_nodes), moved))
            else:
                self.facts.append(_VIEW if not work.launches and schedule.has_results(number) else _FUSED)

    def spans(self, events: Sequence[tuple[int, int]], tick: float) -> dict[int, tuple[float, float]]:
        """Returns each stage's start and duration in seconds, given each launch's start and end in ticks."""
        spans: dict[int, tuple[float, float]] = {}
        for owner, (start, end) in zip(self._owners, events, strict=True):
            began, seconds = spans.get(owner, ((start - events[0][0]) * tick, 0.0))
            spans[owner] = began, seconds + (end - start) * tick
        return spans


@lru_cache(maxsize=1024)  # Equal texts are then one object, which is pickled once.
def _source(codes: tuple[KernelCode, ...]) -> str:
    return "".join(code.text(f"k{number}") for number, code in enumerate(codes))
