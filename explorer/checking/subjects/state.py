"""Finds the ops that a step's own must be run among, because they may read or write the same variables."""

from collections.abc import Callable, Iterable

from ir.analysis import subgraph
from ir.analysis.calls import callees
from ir.analysis.effects import is_pure
from ir.core import Block, Op
from ir.dialects.traits import Trait


def between(ops: Iterable[Op]) -> Callable[[], list[Op]]:
    """Gives a function that lists the stateful ones of `ops` with those between them, as the IR stands at its call.

    If they lie in several blocks, the op that holds the inner ones stands for them, as it may run them many times.
    """
    stateful = [op for op in ops if _is_stateful(op)]
    if len(stateful) < 2:
        return lambda: [op for op in stateful if op.is_live]
    chains = [_holders(op) for op in stateful]
    home = next((block for block in chains[0] if all(block in chain for chain in chains)), None)
    if home is None:
        return lambda: [op for op in stateful if op.is_live]
    ends = {chain[home] for chain in chains}
    met: set[Op] = set()

    def listed() -> list[Op]:
        """Ops that lay between them before the step still count after it."""
        order = list(subgraph.unwrapped(home))
        if home.region.is_dataflow:  # A GraphDef is ordered by its edges alone.
            order = subgraph.topological_order(set(order), order)
        starts = [op.preorder for op in ends]
        places = [
            k
            for k, op in enumerate(order)
            if op in ends or op in met or (not op.is_node and min(starts) < op.preorder < max(starts))
        ]
        span = [op for op in order[places[0] : places[-1] + 1] if op in ends or _is_stateful(op)] if places else []
        met.update(span)
        return span

    return listed


def _is_stateful(op: Op) -> bool:
    if is_pure(op) or op.has_trait(Trait.VARIABLE_HANDLE) or op.has_trait(Trait.FUNCTION):
        return False
    members = list(op.walk())
    return any(
        callees(member)
        or member.has_trait(Trait.CALLS_PYTHON)
        or member.has_trait(Trait.USES_GLOBAL)
        or _is_action(member)
        for member in members
    ) or any(
        value.type.is_resource or value.type.container == "memref" for member in members for value in member.operands
    )


def _is_action(op: Op) -> bool:
    """Says whether an op is unknown and gives nothing, and so is there for its effects."""
    return not (op.results or op.definition.has_known_effects or op.has_trait(Trait.RETURN_LIKE) or op.regions)


def _holders(op: Op) -> dict[Block, Op]:
    """Maps each block around an op, from the inside out, to the op in it that is or holds that op."""
    holders = (holder for holder in (op, *op.ancestors()) if holder.block and not subgraph.is_wrapper(holder))
    return {
        subgraph.home_of(holder): holder
        for holder in holders
        if holder is op or not (holder.has_trait(Trait.FUNCTION) or holder.has_trait(Trait.SYMBOL_TABLE))
    }
