"""Decides which ops are drawn as a single node though they hold a region."""

from ir.analysis.subgraph import is_definition, is_wrapper, origin
from ir.core import Op, Value
from ir.dialects.traits import Trait


def is_leaf(op: Op) -> bool:
    """Says whether an op is one node: it has no regions, or only the one scalar op of a reduction."""
    return not op.regions or (not is_wrapper(op) and not is_definition(op) and bool(single_body_op(op)))


def single_body_op(op: Op) -> Op | None:
    """Returns the only op before the terminator of an op's only block. It may capture values only in a wrapper."""
    blocks = [block for region in op.regions for block in region.blocks]
    first = blocks[0].first if len(blocks) == 1 else None
    if not first or first.regions:
        return None
    second = first.next
    if second is None or second.next or not second.has_trait(Trait.RETURN_LIKE):
        return None
    return first if is_wrapper(op) or set(first.operands) <= set(blocks[0].arguments) else None


def is_single_op_island(op: Op) -> bool:
    """Says whether an op is an island that wraps just one op, which is then drawn in its place."""
    return op.has_trait(Trait.ISLAND) and single_body_op(op) is not None


def drawn_op(op: Op) -> Op:
    """Returns the op that a single-op island wraps, or else the op itself."""
    if op.regions and is_single_op_island(op) and op.body.first:
        return op.body.first
    return op


def drawn_value(value: Value) -> Value:
    """Returns the value that a single-op island yields for one of its results, or else the value itself."""
    return origin(value) if value.producer and is_single_op_island(value.producer) else value
