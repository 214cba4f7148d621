"""Refuses a dispatch on the host that is not the same as running its body once, on copies of its operands."""

from collections.abc import Sequence

from explorer.normalizing import Op, Region, Unsupported, Value, constant_integer
from iree_plugin.shapes import access_of
from iree_plugin.workgroups import ORDINAL, is_left_to_codegen


def refuse_stray_writes(body: Region, operand_count: int, ties: Sequence[int]) -> None:
    """Allows writes only to results. Any other would change a tensor that the host may still use."""
    for position, parameter in enumerate(body.blocks[0].arguments[:operand_count]):
        if access_of(parameter.type) in ("readwrite", "writeonly") and position not in ties:
            raise Unsupported(f"a dispatch may write to its operand {parameter.name}, to which no result is tied")
    for op in body.parent.walk():
        is_store = op.name == "iree_tensor_ext.dispatch.tensor.store" and not op.is_opaque
        if is_store and access_of(op.operands[1].type) == "readonly":
            raise Unsupported(f"a dispatch stores to {op.operands[1].name}, which is readonly")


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
