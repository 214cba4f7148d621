"""Finds the conditionals of a TF1 graph, which lead from `Switch` ops to `Merge` ops, as `tf.cond` writes them."""

from dataclasses import dataclass, field

from ir.analysis.frames import Frame, forward_predecessors, group_frames
from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import data_operands
from ir.core import Op
from ir.dialects.traits import Trait


@dataclass(eq=False)
class Conditional:
    """A Conditional has all the ops that its switches lead to, up to its merges. No other op sees between the two."""

    switches: list[Op] = field(default_factory=list)
    arms: list[Op] = field(default_factory=list)  # This includes the ops of the conditionals and frames nested in it.
    merges: list[Op] = field(default_factory=list)

    @property
    def ops(self) -> list[Op]:
        return [*self.switches, *self.arms, *self.merges]


def group_conditionals(ops: list[Op], later: list[Op]) -> list[list[Op] | Conditional]:
    """Parts ops, in topological order, into their outermost conditionals and the runs of other ops between those.

    If any of the `later` ops sees into a conditional, or one would have to follow itself, there is just one run.
    """
    if not any(map(_opens_conditional, ops)):
        return [ops]
    predecessors = forward_predecessors([*ops, *later])
    members = {step: step.ops if isinstance(step, Frame) else [step] for step in group_frames(ops)}
    step_of = {op: step for step, its_ops in members.items() for op in its_ops}
    earlier = {
        step: [step_of[source] for op in its_ops for source in predecessors[op] if step_of[source] is not step]
        for step, its_ops in members.items()
    }
    depths, conditional_of = _assign_conditionals(earlier)
    if any(depths[step_of[source]] for op in later for source in predecessors[op] if source in step_of):
        return [ops]

    sources: dict[Op | Frame | Conditional, list[Op | Frame | Conditional]] = {}
    for step in members:
        group = conditional_of.get(step, step)
        found = (conditional_of.get(source, source) for source in earlier[step] if not depths[source])
        sources.setdefault(group, []).extend(found)
    order = {group: position for position, group in enumerate(topological_sort(sources, sources.__getitem__))}
    if any(order[source] >= position for group, position in order.items() for source in sources[group]):
        return [ops]
    grouped: list[list[Op] | Conditional] = []
    for group in order:
        if isinstance(group, Conditional):
            grouped.append(group)
        elif grouped and isinstance(grouped[-1], list):
            grouped[-1] += members[group]
        else:
            grouped.append(list(members[group]))
    return grouped


def _assign_conditionals(
    earlier: dict[Op | Frame, list[Op | Frame]],
) -> tuple[dict[Op | Frame, int], dict[Op | Frame, Conditional]]:
    """Counts the conditionals around each step's results, and maps each step that is in any to the outermost."""
    depths: dict[Op | Frame, int] = {}
    neighbours: dict[Op | Frame, list[Op | Frame]] = {step: [] for step in earlier}
    is_outermost_switch: dict[Op | Frame, bool] = {}
    for step, sources in earlier.items():
        depth = max((depths[source] for source in sources), default=0)
        opens = isinstance(step, Op) and _opens_conditional(step)
        closes = isinstance(step, Op) and step.has_trait(Trait.MERGE) and depth > 0
        depths[step] = depth + opens - closes
        is_outermost_switch[step] = opens and not depth
        for source in sources:
            if depths[source]:
                neighbours[step].append(source)
                neighbours[source].append(step)
    conditional_of: dict[Op | Frame, Conditional] = {}
    for step in earlier:
        if is_outermost_switch[step] and step not in conditional_of:
            conditional_of |= dict.fromkeys(topological_sort([step], neighbours.__getitem__), Conditional())
        if (conditional := conditional_of.get(step)) is None:
            continue
        if isinstance(step, Frame):
            conditional.arms += step.ops
        elif is_outermost_switch[step]:
            conditional.switches.append(step)
        else:
            (conditional.arms if depths[step] else conditional.merges).append(step)
    return depths, conditional_of


def _opens_conditional(op: Op) -> bool:
    """Says whether an op is a two-way switch, other than that of a loop's variable."""
    if not op.has_trait(Trait.SWITCH) or len(operands := data_operands(op)) != 2 or "num_outs" in op.attributes:
        return False
    decider = operands[1].producer
    return decider is None or not decider.has_trait(Trait.LOOP_CONDITION)
