"""TensorFlow's old loops, which are cycles in the graph from `Enter` ops to `Exit` ops."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import Sources
from ir.core import Op
from ir.dialects.traits import Trait

MOST_ITERATIONS = 100_000  # of any loop
ENDLESS = f"it is still looping after {MOST_ITERATIONS:,} turns, which is the limit"


@dataclass(eq=False)
class Frame:
    entries: list[Op] = field(default_factory=list)
    body: list[Op] = field(default_factory=list)  # with any frames inside it
    back_edges: list[Op] = field(default_factory=list)


def is_back_edge(op: Op | None) -> bool:
    return op is not None and op.has_trait(Trait.BACK_EDGE)


def grouped(ops: list[Op]) -> Sequence[Op | Frame]:
    """In order, with each outermost loop as one step."""
    if not any(op.has_trait(Trait.ENTER) for op in ops):
        return ops
    among = Sources(dict.fromkeys(ops))
    sources = {op: [source for source in among(op) if not is_back_edge(source)] for op in ops}
    within: dict[Op, tuple[str, ...]] = {}  # the frames that an op's results are in
    frames: dict[str, Frame] = {}
    steps: dict[Op, Op | Frame] = {}
    for op in topological_sort(ops, sources.__getitem__):
        path = max((within.get(source, ()) for source in sources[op]), key=len, default=())
        is_entry = op.has_trait(Trait.ENTER)
        path += (op.get("frame_name"),) if is_entry else ()
        within[op], steps[op] = path[:-1] if op.has_trait(Trait.EXIT) else path, op
        if path:
            steps[op] = frame = frames.setdefault(path[0], Frame())
            is_own = len(path) == 1
            if is_own and is_entry:
                frame.entries.append(op)
            elif is_own and is_back_edge(op):
                frame.back_edges.append(op)
            else:
                frame.body.append(op)

    def before(step: Op | Frame) -> list[Op | Frame]:
        members = [*step.entries, *step.body, *step.back_edges] if isinstance(step, Frame) else [step]
        return [steps[source] for op in members for source in sources[op] if steps[source] is not step]

    return topological_sort(steps.values(), before)
