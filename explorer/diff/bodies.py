"""Describes the body of an op that is drawn as one node, since the ops inside it are not matched on their own."""

from explorer.graph.leaves import is_leaf
from ir.core import Op, Value


def hidden_ops(op: Op) -> list[Op]:
    """Returns the scalar op and the terminator inside a leaf, and nothing for any other op."""
    return list(op.children()) if op.regions and is_leaf(op) else []


def captured_values(op: Op) -> list[Value]:
    """Returns the values from outside that a leaf yields."""
    inner = hidden_ops(op)
    own = _numbers(op) if inner else {}
    return [value for each in inner for value in each.operands if value not in own]


def wiring(op: Op) -> tuple[tuple[int | None, ...], ...]:
    """Gives the operands of each op inside a leaf as numbers, which count the body's arguments and then its results."""
    inner = hidden_ops(op)
    own = _numbers(op) if inner else {}
    return tuple(tuple(own.get(value) for value in each.operands) for each in inner)


def _numbers(op: Op) -> dict[Value, int]:
    block = op.blocks()[0]
    values = [*block.arguments, *(result for each in block for result in each.results)]
    return {value: number for number, value in enumerate(values)}
