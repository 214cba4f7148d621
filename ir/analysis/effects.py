"""Decides what an op does besides giving its results. An op that nobody has defined may do anything."""

from ir.core import Op, Value
from ir.dialects.traits import Trait


def is_pure(op: Op) -> bool:
    """Says whether an op's results follow from its operands, and neither it nor an op in it does anything else."""
    traits = op.definition.traits
    if not op.results:
        return False
    if op.is_opaque:  # We only guess where its text ends, so it may hide the next op of its line.
        return False
    if Trait.PURE not in traits:
        meaning = op.definition.meaning
        return meaning is not None and meaning.is_pure and Trait.HAS_EFFECTS not in traits and _is_on_plain_arrays(op)
    # TensorFlow does not mark an op on a ref as stateful, though it changes the variable.
    if Trait.WRITES_REF in traits and any(map(is_ref, op.operands)):
        return False
    return not op.regions or all(inner.next is None or is_pure(inner) for inner in op.children())


def _is_on_plain_arrays(op: Op) -> bool:
    """Says whether an op takes and gives only numbers, by value, and holds no code."""
    if op.regions or op.successors:
        return False
    return all(map(is_plain_array, (*op.operands, *op.results)))


def is_plain_array(value: Value) -> bool:
    return value.type.dtype is not None and value.type.container != "memref" and not is_ref(value)


def is_ref(value: Value) -> bool:
    """Says whether a value is a TF1 ref, which stands for a variable and not for its present value."""
    if value.producer and value.producer.has_trait(Trait.REF_VARIABLE):
        return True
    return value.type.element.endswith("ref")


def is_erasable(op: Op) -> bool:
    """Says whether an op can be erased once its results are unused."""
    return (op.has_trait(Trait.READ_ONLY) and not op.is_opaque) or is_pure(op)


def is_transitively_dead(op: Op) -> bool:
    """Says whether an op is pure, and so is every op that its results lead to."""
    seen, pending = {op}, [op]
    while pending:
        reached = pending.pop()
        if not is_pure(reached):
            return False
        users = {user for value in reached.results for user in value.users} - seen
        seen |= users
        pending += users
    return True
