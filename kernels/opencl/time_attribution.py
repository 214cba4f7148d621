"""Whose time each kernel's is. A fused group is booked to its product or reduction, or else to its last op."""

from collections.abc import Sequence
from functools import lru_cache

from kernels.opencl.code.target import Code
from kernels.opencl.schedule import Launch, Schedule
from kernels.runtime.execution import StageFacts, bytes_of, flops_of

_VIEW, _FUSED = StageFacts("view"), StageFacts("fused")


class TimeAttribution:
    def __init__(self, schedule: Schedule) -> None:
        graph, nodes = schedule.graph, schedule.graph.nodes
        stage_of = [number for number, stage in enumerate(graph.stages) for _ in stage.nodes]
        first = graph.stages[0].nodes.start if graph.stages else 0
        booked: dict[int, list[Launch]] = {}
        self._owners: list[int] = []  # of each launch, in order
        for launch in (launch for work in schedule.work for launch in work.launches):
            anchor = next((k for k in launch.members if nodes[k].primitive in ("matmul", "reduce")), launch.writes)
            self._owners.append(stage_of[anchor - first])
            booked.setdefault(self._owners[-1], []).append(launch)
        self.facts: list[StageFacts] = []
        for number, work in enumerate(schedule.work):
            if launches := booked.get(number):
                codes = tuple(launch.code for launch in launches)
                members = (k for launch in launches for k in launch.members if k >= first and schedule.is_fused)
                others = tuple(sorted(k for k in {stage_of[k - first] for k in members} if k not in booked))
                flops, moved = sum(code.flops for code in codes), sum(code.bytes for code in codes)
                self.facts.append(StageFacts("device", _source(codes), flops, moved, others))
            elif work.host_nodes:
                moved = bytes_of(nodes, work.reads, work.host_nodes, work.writes)
                self.facts.append(StageFacts("host", "", flops_of(nodes, work.host_nodes), moved))
            else:
                self.facts.append(_VIEW if not work.launches and schedule.has_results(number) else _FUSED)

    def spans(self, events: Sequence[tuple[int, int]], tick: float) -> dict[int, tuple[float, float]]:
        """From the start and end of each launch."""
        spans: dict[int, tuple[float, float]] = {}
        for owner, (start, end) in zip(self._owners, events, strict=True):
            began, seconds = spans.get(owner, ((start - events[0][0]) * tick, 0.0))
            spans[owner] = began, seconds + (end - start) * tick
        return spans


@lru_cache(maxsize=1024)  # equal texts are then one object, which is sent once
def _source(codes: tuple[Code, ...]) -> str:
    return "".join(code.text(f"k{number}") for number, code in enumerate(codes))
