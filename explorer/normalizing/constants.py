"""Works out an integer that follows from constants, with the lowerings that run its ops."""

from ir.core import Op, Value
from kernels.primitives.dtypes import Unsupported, is_integer


def constant_integer(value: Value) -> int | None:
    """Returns a scalar integer, or None if it depends on an argument, a region or an op that cannot be folded."""
    from kernels.lowering.folding import evaluate

    if value.type.container or value.type.dtype is None or not is_integer(value.type.dtype):
        return None
    ops: dict[Op, None] = {}

    def gather(wanted: Value) -> bool:
        op = wanted.producer
        if op is None or op.regions:
            return False
        if op not in ops and not all(map(gather, op.operands)):
            return False
        ops[op] = None
        return True

    try:
        return int(evaluate(list(ops), [value])[0]) if gather(value) else None
    except Unsupported:
        return None
