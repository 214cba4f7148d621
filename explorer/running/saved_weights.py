"""The values of a SavedModel's variables. Its restore ops say which tensor of the checkpoint each one gets."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ir.analysis.callers import first_calls
from ir.analysis.subgraph import Subgraph, feeding, free_values
from ir.core import Op, Value
from ir.module import Module
from kernels.primitives.tensor import Array
from kernels.runtime.inputs import stated_type

# This finds the node in either of the two collections that can name a main op, in text and in binary.
_MAIN_OP = re.compile(
    rb'(?:saved_model_main_op|legacy_init_op)(?:"\s*value \{\s*node_list \{\s*value: "|\x12.\n.\n.)([\w./>-]+)',
    re.DOTALL,
)


def saved_weights(module: Module, subgraph: Subgraph) -> dict[Value, Array]:
    """Those that the subgraph needs, as far as the checkpoint beside the file has them."""
    path = Path(module.source.name)
    index = path.parent / "variables" / "variables.index"
    if path.name.split(".")[0] != "saved_model" or not index.is_file():
        return {}
    from ir.graphdef.checkpoint import Checkpoint

    overwritten = _set_at_load(module, path)
    checkpoint, keys = Checkpoint(index), {value: key for value, key in _restored(module) if value not in overwritten}
    found = {value: checkpoint.tensor(keys[value]) for value in free_values(subgraph) if value in keys}
    return {value: array for value, array in found.items() if array is not None and _fits(array, value)}


def _fits(array: Array, variable: Value) -> bool:
    type = stated_type(variable)
    return type.admits(array.shape) and (type.dtype is None or type.dtype == array.dtype)


def _set_at_load(module: Module, path: Path) -> set[Value]:
    """The variables that the model's main op writes once they are restored, so that the checkpoint is outdated."""
    names = {name.decode(errors="replace") for name in _MAIN_OP.findall(path.read_bytes())}
    ops = feeding(op for op in module.op.children() if op.label in names)
    return {op.operands[0] for op in ops if op.name.startswith("tf.Assign") and op.operands}


def _restored(module: Module) -> Iterator[tuple[Value, str]]:
    calls = first_calls(module)
    for restore in (op for op in module.walk() if op.name == "tf.RestoreV2" and len(op.operands) == 3):
        keys, slices = (np.ravel(v.producer.get("value", []) if v.producer else []) for v in restore.operands[1:])
        for position, (result, key) in enumerate(zip(restore.results, keys.tolist(), strict=False)):
            is_whole = position >= len(slices) or not slices[position]
            for assignment in _assignments(result) if is_whole else ():
                yield _outermost(assignment.operands[0], calls), str(key)


def _assignments(value: Value) -> Iterator[Op]:
    pending = dict.fromkeys(value.users)
    seen: set[Op] = set()
    while pending:
        seen.add(op := pending.popitem()[0])
        if op.name in ("tf.Assign", "tf.AssignVariableOp"):
            yield op
        elif op.name == "tf.Identity":
            pending |= dict.fromkeys(user for user in op.results[0].users if user not in seen)


def _outermost(handle: Value, calls: dict[Op, Op]) -> Value:
    for _ in calls:
        block = None if handle.producer else handle.block
        if not block or not (call := calls.get(block.region.parent)) or len(call.operands) != len(block.arguments):
            break
        handle = call.operands[block.arguments.index(handle)]
    return handle
