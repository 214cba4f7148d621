"""Says which stages have kernels of their own, and whose work those do."""

from functools import lru_cache

from kernels.opencl.codegen.steps import Launch, OnHost
from kernels.opencl.codegen.target import KernelCode
from kernels.opencl.scheduling.schedule import Schedule
from kernels.primitives.graph import Graph, nested_graphs
from kernels.runtime.execution import StageFacts, bytes_of, flops_of

_VIEW, _FUSED = StageFacts("view"), StageFacts("fused")


def stage_facts(schedule: Schedule) -> list[StageFacts]:
    """Returns the facts of each stage by its number, also of those in bodies and branches."""
    graph = schedule.graph
    count = max(len(graph.stages), max(_inner_stages(graph), default=-1) + 1)
    facts = [_VIEW if number in schedule.views else _FUSED for number in range(count)]
    launches_of: dict[int, list[Launch]] = {}
    for launch in schedule.launches:
        launches_of.setdefault(launch.stage, []).append(launch)
    for number, launches in launches_of.items():
        codes = tuple(launch.code for launch in launches)
        others = tuple(sorted({stage for launch in launches for stage in launch.fused if stage not in launches_of}))
        flops, moved = sum(code.flops for code in codes), sum(code.bytes for code in codes)
        facts[number] = StageFacts("device", _source(codes), flops, moved, others)
    for step in schedule.block.steps:
        if isinstance(step, OnHost):
            moved = bytes_of(graph.nodes, step.reads, step.nodes, step.writes)
            inner = tuple(_inner_stages(Graph([graph.nodes[k] for k in step.nodes])))
            facts[step.stage] = StageFacts("host", "", flops_of(graph.nodes, step.nodes), moved, inner)
    return facts


def _inner_stages(graph: Graph) -> list[int]:
    return [stage.number for region in nested_graphs(graph) for stage in region.stages if stage.number is not None]


@lru_cache(maxsize=1024)  # Equal texts are then one object, which is pickled once.
def _source(codes: tuple[KernelCode, ...]) -> str:
    return "".join(code.text(f"k{number}") for number, code in enumerate(codes))
