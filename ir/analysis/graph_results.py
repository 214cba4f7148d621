"""Tells the results of a TensorFlow graph from the other sinks that its TF1 loops and branches leave."""

from ir.analysis.frames import forward_predecessors, is_back_edge
from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import Predecessors, backward_slice, origin, sinks
from ir.core import Op, Value
from ir.dialects.traits import Trait


def graph_results(ops: list[Op]) -> list[Value]:
    """Returns the sinks that have a value after every run, or all the sinks if none has.

    A sink that a result only waits for, such as the `Exit` of a loop's counter, is no result itself.
    """
    ends = sinks(ops)
    if not any(op.has_trait(Trait.SWITCH) for op in ops):
        return ends
    conditional = _conditional_ops(ops)
    certain = [value for value in ends if value.producer not in conditional]
    predecessors = Predecessors(dict.fromkeys(ops))
    awaited = backward_slice(source for value in certain if value.producer for source in predecessors(value.producer))
    results = [value for value in certain if value.producer not in awaited or value.type.is_resource]
    return results or ends


def _conditional_ops(ops: list[Op]) -> set[Op]:
    """Returns the ops that are in a loop, or on one side of a branch."""
    predecessors = forward_predecessors(ops)
    depths: dict[Op, int] = {}  # This counts the loops around an op's results.
    guards: dict[Op | None, frozenset[Value]] = {}  # These outputs of switches must be taken for an op to run.

    def guards_of(value: Value) -> frozenset[Value]:
        inherited = guards.get(value.producer, frozenset())
        return inherited | {value} if _is_branch(value.producer) else inherited

    for op in topological_sort(ops, predecessors.__getitem__):
        depths[op] = max((depths.get(source, 0) for source in predecessors[op]), default=0)
        if op.has_trait(Trait.ENTER):
            depths[op] += 1
        elif op.has_trait(Trait.EXIT):
            depths[op] -= 1
        of_operands = [guards_of(value) for value in map(origin, op.operands) if not is_back_edge(value.producer)]
        if op.has_trait(Trait.MERGE) and of_operands:
            guards[op] = frozenset.intersection(*of_operands)
        else:
            guards[op] = frozenset().union(*of_operands, *(guards.get(source, ()) for source in predecessors[op]))
    return {op for op in ops if depths[op] > 0 or guards[op] or _is_branch(op)}


def _is_branch(op: Op | None) -> bool:
    """Says whether an op is the `Switch` of a branch. A loop's own switches are not, as every run leaves by them."""
    if op is None or not op.has_trait(Trait.SWITCH) or len(op.operands) < 2:
        return False
    condition = origin(op.operands[1]).producer
    return condition is None or not condition.has_trait(Trait.LOOP_CONDITION)
