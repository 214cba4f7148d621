"""Tells the results of a TensorFlow graph from the loose ends that its old loops and branches leave."""

from ir.analysis.frames import is_back_edge
from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import Sources, feeding, origin, sinks
from ir.core import Op, Value
from ir.dialects.traits import Trait


def graph_results(ops: list[Op]) -> list[Value]:
    """Gives the sinks that have a value after every run, or all the sinks if none has.

    A sink that a result only waits for, such as the `Exit` of a loop's counter, is no result itself.
    """
    ends = sinks(ops)
    if not any(op.has_trait(Trait.SWITCH) for op in ops):
        return ends
    sources = Sources(dict.fromkeys(ops))
    guarded = _guarded(ops, sources)
    certain = [value for value in ends if value.producer not in guarded]
    awaited = feeding(source for value in certain if value.producer for source in sources(value.producer))
    return [value for value in certain if value.producer not in awaited or value.type.is_resource] or ends


def _guarded(ops: list[Op], sources: Sources) -> set[Op]:
    """Finds the ops that are in a loop, or on one side of a branch."""
    earlier = {op: [source for source in sources(op) if not is_back_edge(source)] for op in ops}
    depths: dict[Op, int] = {}  # This counts the loops around an op's results.
    sides: dict[Op | None, frozenset[Value]] = {}  # These outputs of switches must be taken for an op to run.

    def needs(value: Value) -> frozenset[Value]:
        inherited = sides.get(value.producer, frozenset())
        return inherited | {value} if _is_branch(value.producer) else inherited

    for op in topological_sort(ops, earlier.__getitem__):
        depth = max((depths.get(source, 0) for source in earlier[op]), default=0)
        depths[op] = depth + op.has_trait(Trait.ENTER) - op.has_trait(Trait.EXIT)
        inputs = [needs(value) for value in map(origin, op.operands) if not is_back_edge(value.producer)]
        if op.has_trait(Trait.MERGE) and inputs:
            sides[op] = frozenset.intersection(*inputs)
        else:
            sides[op] = frozenset().union(*inputs, *(sides.get(source, ()) for source in earlier[op]))
    return {op for op in ops if depths[op] > 0 or sides[op] or _is_branch(op)}


def _is_branch(op: Op | None) -> bool:
    """A loop's own switches do not count, as every run takes their way out."""
    if op is None or not op.has_trait(Trait.SWITCH) or len(op.operands) < 2:
        return False
    condition = origin(op.operands[1]).producer
    return condition is None or not condition.has_trait(Trait.LOOP_CONDITION)
