"""Verifies that a step left the IR well formed: its uses, their dominance, and their types."""

from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.rewriting.driver import Rewrite


def verify(rewrite: Rewrite) -> str:
    """Returns what is wrong, or nothing. It looks only at what the step touched, so the file's own flaws pass."""
    edit, news = rewrite.edit, [new for _, new in rewrite.pairs]
    for value in (result for op in edit.erased for result in op.results if result.users):
        return f"{value.users[0].name} still uses {value.name}, which is erased"
    made = [(member, value) for op in edit.added if op.is_live for member in op.walk() for value in member.operands]
    rewired = [
        (op, value) for op in dict.fromkeys(edit.changed) if op.is_live for value in news if value in op.operands
    ]
    inherited = {value for op in rewrite.match.found.ops for value in op.operands if not _dominates(value, op)}
    for op, value in made + rewired:
        if value not in inherited and not _dominates(value, op):
            return f"{op.name} uses {value.name} where that is not defined yet"
    for old, new in rewrite.pairs:
        if not old.type.is_compatible(new.type):
            return f"{old.name} was {old.type} and is now {new.type}"
    return ""


def _dominates(value: Value, user: Op) -> bool:
    """Says whether a value dominates a use. Between the blocks of one region, every value is taken to."""
    home = value.producer.block if value.producer else value.block
    if home is None or user.is_node:  # A GraphDef has no order, and an input in it may name no node.
        return True
    if value.producer and user.is_live and not value.producer.is_live:
        return False
    for holder in (user, *user.ancestors()):
        if holder.block is home and value.producer and not home.region.parent.has_trait(Trait.GRAPH_REGION):
            return value.producer.precedes(holder)
        if holder.block and holder.block.region is home.region:
            return True
    return False
