"""Finds the loops of a TF1 graph, which are cycles that lead from `Enter` ops to `Exit` ops."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import Predecessors
from ir.core import Op
from ir.dialects.traits import Trait


@dataclass(eq=False)
class Frame:
    """A Frame is one TF1 loop."""

    entries: list[Op] = field(default_factory=list)
    body: list[Op] = field(default_factory=list)  # This includes the ops of the frames nested in it.
    back_edges: list[Op] = field(default_factory=list)

    @property
    def ops(self) -> list[Op]:
        return [*self.entries, *self.body, *self.back_edges]


def is_back_edge(op: Op | None) -> bool:
    return op is not None and op.has_trait(Trait.BACK_EDGE)


def forward_predecessors(ops: list[Op]) -> dict[Op, list[Op]]:
    """Maps each op to those of `ops` that it must follow. Back edges are left out, so that loops make no cycles."""
    predecessors = Predecessors(dict.fromkeys(ops))
    return {op: [source for source in predecessors(op) if not is_back_edge(source)] for op in ops}


def group_frames(ops: list[Op]) -> Sequence[Op | Frame]:
    """Returns the ops in topological order, with the ops of each outermost loop replaced by one frame."""
    if not any(op.has_trait(Trait.ENTER) for op in ops):
        return ops
    predecessors = forward_predecessors(ops)
    step_of = _assign_frames(ops, predecessors)

    def earlier_steps(step: Op | Frame) -> list[Op | Frame]:
        members = step.ops if isinstance(step, Frame) else [step]
        return [step_of[source] for op in members for source in predecessors[op] if step_of[source] is not step]

    return topological_sort(step_of.values(), earlier_steps)


def _assign_frames(ops: list[Op], predecessors: dict[Op, list[Op]]) -> dict[Op, Op | Frame]:
    """Maps each op to its outermost frame or, if it is in none, to itself."""
    result_nesting: dict[Op, tuple[str, ...]] = {}  # These name the frames around an op's results, outermost first.
    frames: dict[str, Frame] = {}
    step_of: dict[Op, Op | Frame] = {}
    for op in topological_sort(ops, predecessors.__getitem__):
        nesting = max((result_nesting.get(source, ()) for source in predecessors[op]), key=len, default=())
        is_entry = op.has_trait(Trait.ENTER)
        if is_entry:
            nesting = (*nesting, op.get("frame_name"))
        result_nesting[op] = nesting[:-1] if op.has_trait(Trait.EXIT) else nesting
        if not nesting:
            step_of[op] = op
            continue
        frame = step_of[op] = frames.setdefault(nesting[0], Frame())
        is_outermost = len(nesting) == 1
        if is_outermost and is_entry:
            frame.entries.append(op)
        elif is_outermost and is_back_edge(op):
            frame.back_edges.append(op)
        else:
            frame.body.append(op)
    return step_of
