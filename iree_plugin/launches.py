"""Refuses a dispatch on the host that is not the same as running its body once."""

from collections.abc import Sequence

from explorer.normalizing import Op, Region, Unsupported, Value, constant_integer
from iree_plugin.workgroups import ORDINAL, is_left_to_codegen


def refuse_other_counts(count: Region, workload: Sequence[Value], body: Region, operands: Sequence[Value]) -> None:
    """Allows one workgroup, or as many as code generation will work out from the sizes that the body marks."""
    returned = count.blocks[0].last if count.blocks else None
    if returned is None or all(constant_integer(size) == 1 for size in returned.operands):
        return
    if not is_left_to_codegen(returned.operands):
        raise Unsupported("a dispatch states its own number of workgroups, and we run its body only once")
    given = dict(zip(count.blocks[0].arguments, workload, strict=False))
    given |= zip(body.blocks[0].arguments, operands, strict=False)
    for op in count.blocks[0]:
        if op.name.endswith("_from_slice"):
            _refuse_other_workload([given.get(size, size) for size in op.operands], body, given)


def _refuse_other_workload(workload: Sequence[Value], body: Region, given: dict[Value, Value]) -> None:
    for mark in _marks(body):
        ordinal, marked = mark.get("ordinal"), _unassumed(mark.operands[0])
        if ordinal >= len(workload) or not _are_equal(given.get(marked, marked), workload[ordinal]):
            raise Unsupported(f"a dispatch's workload {ordinal} may not be the size that its body takes it for")


def _marks(body: Region) -> list[Op]:
    return [op for child in body.blocks[0] for op in child.walk() if op.name == ORDINAL and not op.is_opaque]


def _unassumed(value: Value) -> Value:
    while (op := value.producer) and op.name == "util.assume.int":
        value = op.operands[op.results.index(value)]
    return value


def _are_equal(a: Value, b: Value) -> bool:
    number = constant_integer(a)
    return _unassumed(a) is _unassumed(b) or (number is not None and number == constant_integer(b))
