"""Follows a TensorList back through the ops that updated it."""

from explorer.rewriting.utils.control_flow import (
    BRANCHES,
    CALLS,
    LOOPS,
    bodies,
    forwarded_operands,
    loop_bodies,
    yielded,
)
from explorer.rules import Op, Survey, Value, require

_UPDATES = [f"tf.TensorList{name}" for name in ("SetItem", "PushBack", "PopBack", "ScatterIntoExistingList")]
_LOOPS = LOOPS.split()
_CALLS_AND_BRANCHES = f"{CALLS} {BRANCHES} tf.IfRegion tf.CaseRegion".split()


def origin_of(value: Value, survey: Survey, entered: tuple[Op, ...] = ()) -> tuple[Value, list[Op]]:
    """Returns the earliest value that is surely the same list, and the ops that may have updated it since.

    `entered` holds the loops, calls and branches whose bodies are being followed, which stops a recursion.
    """
    updates: list[Op] = []
    while (producer := value.producer) and producer not in entered:
        position = producer.results.index(value)
        if producer.name == "tf.Identity":
            value = producer.operands[0]
        elif producer.name in _UPDATES and position == 0:
            updates.append(producer)
            value = producer.operands[0]
        elif producer.name in _LOOPS:
            _, body = loop_bodies(producer, survey)
            origin, inner_updates = origin_of(yielded(body)[position], survey, (*entered, producer))
            if origin is not body.arguments[position]:
                break
            updates += inner_updates
            value = producer.operands[position]
        elif producer.name in _CALLS_AND_BRANCHES:
            origins, inner_updates = _origins_in_bodies(producer, position, survey, entered)
            if len(origins) != 1:
                break
            updates += inner_updates
            value = origins.pop()
        else:
            break
    return value, updates


def _origins_in_bodies(op: Op, position: int, survey: Survey, entered: tuple[Op, ...]) -> tuple[set[Value], list[Op]]:
    """Returns where one result of a call or a branch comes from by each of its bodies, and the updates on the way."""
    origins: set[Value] = set()
    updates: list[Op] = []
    for block in bodies(op, survey):
        require(len(yielded(block)) == len(op.results), "a function gives other values than its caller takes", op)
        origin, inner_updates = origin_of(yielded(block)[position], survey, (*entered, op))
        operand_for = dict(zip(block.arguments, forwarded_operands(op), strict=False))
        origins.add(operand_for.get(origin, origin))
        updates += inner_updates
    return origins, updates
