"""Recognizes the TF1 frames that have the shape which `tf.while_loop` makes, and parts their ops as a while loop's."""

from typing import NamedTuple

from ir.analysis.frames import Frame, forward_predecessors, group_frames
from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import data_operands, is_control
from ir.core import Op, Value
from ir.dialects.traits import Trait


class WhileFrame(NamedTuple):
    """A WhileFrame goes on for as long as its `condition` is true. Its first three lists run in parallel."""

    merges: list[Op]
    entered: list[Value]
    back_edges: list[Op]
    header: list[Op]  # These compute the condition from the merges.
    condition: Value
    body: list[Op]  # These are the rest, from the switches to the exits. They use none of the header's other values.


def as_while(frame: Frame) -> WhileFrame | None:
    """Returns a frame's parts, if one condition decides between all of its back edges and all of its exits."""
    steps = group_frames(frame.body)
    own = [step for step in steps if isinstance(step, Op)]
    conditions = [op for op in own if op.has_trait(Trait.LOOP_CONDITION)]
    variables = _loop_variables(frame, own)
    if len(conditions) != 1 or not variables:
        return None
    merges, entered, back_edges = (list(column) for column in zip(*variables, strict=True))
    predecessors = forward_predecessors(frame.ops)
    inner = [step for step in steps if isinstance(step, Frame)]  # One that the condition needs is needed whole.
    members = {op: each.ops for each in inner for op in each.body}
    upstream = topological_sort(conditions, lambda op: [*predecessors[op], *members.get(op, ())])
    header = set(upstream).difference(frame.entries, merges)
    body = [op for op in frame.body if op not in header and op not in merges]

    condition = conditions[0].results[0]
    switches = {op for op in own if op.has_trait(Trait.SWITCH) and data_operands(op)[1:] == [condition]}
    on_false = {switch.results[0] for switch in switches}
    exits = [op for op in own if op.has_trait(Trait.EXIT)]
    first_only = {value.producer for value in entered}
    hidden = header.difference(conditions) | first_only
    is_regular = (
        all(first_only.isdisjoint(predecessors[op]) for op in header)
        and all(hidden.isdisjoint(predecessors[op]) for op in (*body, *back_edges))
        and all(predecessors[merge] == [value.producer] for merge, value in zip(merges, entered, strict=True))
        and all(data_operands(op)[0] in on_false for op in exits)
        and _dead_on_exit(body + back_edges, switches, predecessors).issuperset(back_edges)
    )
    ordered_header = [op for op in frame.body if op in header]
    return WhileFrame(merges, entered, back_edges, ordered_header, condition, body) if is_regular else None


def _loop_variables(frame: Frame, own: list[Op]) -> list[tuple[Op, Value, Op]]:
    """Returns the merge, the entered value and the back edge of each variable, or none unless those pair up."""
    entered = {entry.results[0] for entry in frame.entries if not entry.get("is_constant")}
    edges = {carried_value(edge): edge for edge in frame.back_edges}
    variables = []
    for merge in (op for op in own if op.has_trait(Trait.MERGE) and len(data_operands(op)) == 2):
        first, later = sorted(data_operands(merge), key=edges.__contains__)
        if first in entered and later in edges:
            variables.append((merge, first, edges[later]))
    merges = {merge for merge, _, _ in variables}
    indices = {value for merge in merges for value in merge.results[1:] if not is_control(value)}
    others = [op for op in (*frame.body, *frame.back_edges) if op not in merges]
    is_paired = len({first for _, first, _ in variables}) == len(entered) == len(variables) == len(edges)
    is_private = not any(value in edges or value in indices for op in others for value in data_operands(op))
    return variables if is_paired and is_private and len({edge for _, _, edge in variables}) == len(edges) else []


def _dead_on_exit(ops: list[Op], switches: set[Op], predecessors: dict[Op, list[Op]]) -> set[Op]:
    """Returns those of `ops`, which are in topological order, that are sure to be dead when the condition is false."""
    on_true = {switch.results[1] for switch in switches}
    dead: set[Op] = set()
    for op in ops:
        if op.has_trait(Trait.MERGE):  # An inner loop's back edge is dead if its entry is.
            forward = [value for value in data_operands(op) if not _is_carried(value)]
            is_dead = all(value in on_true or value.producer in dead for value in forward)
        else:
            is_dead = not on_true.isdisjoint(data_operands(op)) or not dead.isdisjoint(predecessors[op])
        if is_dead and not op.has_trait(Trait.NEVER_DEAD):
            dead.add(op)
    return dead


def _is_carried(value: Value) -> bool:
    op = value.producer
    return op is not None and (op.has_trait(Trait.BACK_EDGE) or op.has_trait(Trait.BACK_EDGE_SOURCE))


def sent_value(edge: Op) -> Value:
    """Returns what a back edge passes on. MLIR splits one into a source and a sink, which takes a token first."""
    return edge.operands[0] if edge.results else edge.operands[1]


def carried_value(edge: Op) -> Value:
    """Returns the value by which the next iteration reads a back edge."""
    if edge.results:
        return edge.results[0]
    source = edge.operands[0].producer or edge
    return source.results[0]
