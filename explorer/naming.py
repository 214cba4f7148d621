"""Names ops so that a script can find them again."""

from collections import defaultdict
from collections.abc import Collection

from explorer.formatting import op_label
from ir.core import Op
from ir.module import Module
from ir.text.source import InputError, Problem

# An OpKey is an op's label or its op name, with the number of earlier ops that have it too, if there are any.
OpKey = str | tuple[str, int]


def select(module: Module, *keys: OpKey) -> list[Op]:
    """Returns an op for each key: `"%x"`, `"dense/MatMul"`, `"tf.Relu"`, or `("tf.Relu", 2)` for the third."""
    ops_by_name = defaultdict(list)
    for op in module.walk():
        for name in _names_of(op):
            ops_by_name[name].append(op)
    found = []
    for key in keys:
        name, number = (key, 0) if isinstance(key, str) else key
        candidates = ops_by_name[name]
        if number not in range(len(candidates)):
            subject = f"only {len(candidates)} ops are" if candidates else "no op is"
            raise InputError(Problem(f"{subject} named {name!r}", module.source.name))
        found.append(candidates[number])
    return found


def keys_of(module: Module, ops: Collection[Op]) -> dict[Op, OpKey]:
    """Returns a key for each of some ops that is still in the module, in program order."""
    if not ops:
        return {}
    keys: dict[Op, OpKey] = {}
    counts: dict[str, int] = defaultdict(int)
    for op in module.walk():
        if op in ops:
            name = op_label(op) or op.name
            keys[op] = (name, counts[name]) if counts[name] else name
        for name in _names_of(op):
            counts[name] += 1
    return keys


def _names_of(op: Op) -> set[str]:
    return {op_label(op), op.name}
