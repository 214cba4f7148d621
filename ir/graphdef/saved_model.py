"""Finds the values of a SavedModel's variables. Its restore ops say which tensor of the checkpoint each one gets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ir.analysis.callers import first_calls
from ir.analysis.subgraph import backward_slice
from ir.builtin.attributes import DenseAttribute
from ir.core import Op, Value
from ir.graphdef.binary import is_binary_graphdef, parse_meta_graph
from ir.graphdef.checkpoint import Checkpoint
from ir.graphdef.textproto import TextProtoReader
from ir.module import Module
from ir.text.buffers import Buffer, read_bytes
from ir.text.decoding import decode_text
from ir.text.source import InputError, Problem

_MAIN_OP_COLLECTIONS = (b"saved_model_main_op", b"legacy_init_op")


class SavedVariables:
    """SavedVariables gives the value that each variable has once TensorFlow has loaded the model."""

    def __init__(self, module: Module, model: Path, index: Path) -> None:
        overwritten = _written_by_main_op(module, model)
        self._checkpoint = Checkpoint(index)
        self._keys = {variable: key for variable, key in _restored_variables(module) if variable not in overwritten}

    @staticmethod
    def of(module: Module) -> "SavedVariables | None":
        """Returns None unless the module was read from a SavedModel that has a checkpoint."""
        model = Path(module.source.name)
        index = model.parent / "variables" / "variables.index"
        if model.name.split(".")[0] != "saved_model" or not index.is_file():
            return None
        return SavedVariables(module, model, index)

    def value(self, variable: Value) -> DenseAttribute | None:
        return self._checkpoint.tensor(self._keys[variable]) if variable in self._keys else None


def _written_by_main_op(module: Module, model: Path) -> set[Value]:
    """Returns the variables that the main op writes after they are restored, for which the checkpoint is outdated."""
    try:
        names = main_op_names(read_bytes(model), str(model))
    except ValueError as error:
        raise InputError(Problem(f"this SavedModel is damaged: {error}", str(model))) from None
    ops = backward_slice(op for op in module.op.children() if op.label in names)
    return {op.operands[0] for op in ops if op.name.startswith("tf.Assign") and op.operands}


def main_op_names(data: Buffer, name: str) -> set[str]:
    """Reads them from the file, since the text form of a binary model has only its graph."""
    if all(data.find(collection) < 0 for collection in _MAIN_OP_COLLECTIONS):
        return set()  # This spares parsing a second time a model that has no main op.
    nodes: list[bytes] = []
    if is_binary_graphdef(data):
        for entry in parse_meta_graph(data).collection_def:
            if entry.key in _MAIN_OP_COLLECTIONS:
                nodes += entry.value.node_list.value
    else:
        model = TextProtoReader(decode_text(data, name), recover=True).read()
        # After a syntax error, reading goes on at the top level, and so a collection may be found there.
        for holder in (*model.messages("meta_graphs")[:1], model):
            for entry in holder.messages("collection_def"):
                if entry.string("key").encode(errors="replace") in _MAIN_OP_COLLECTIONS:
                    nodes += map(bytes, entry.message("value").message("node_list").literals("value"))
    return {node.decode(errors="surrogateescape").partition(":")[0] for node in nodes}


def _restored_variables(module: Module) -> Iterator[tuple[Value, str]]:
    """Yields each variable that is restored whole, with its key in the checkpoint."""
    calls = first_calls(module)
    for restore in module.walk():
        if restore.name != "tf.RestoreV2" or len(restore.operands) != 3:
            continue
        keys, slices = map(_constant_items, restore.operands[1:])
        for position, (result, key) in enumerate(zip(restore.results, keys, strict=False)):
            if position < len(slices) and slices[position]:
                continue
            for assignment in _assignments(result):
                yield _outermost_handle(assignment.operands[0], calls), str(key)


def _constant_items(value: Value) -> list[object]:
    return np.ravel(value.producer.get("value", [])).tolist() if value.producer else []


def _assignments(value: Value) -> Iterator[Op]:
    """Yields the ops that assign a value, or a copy of it, to a variable."""
    pending = dict.fromkeys(value.users)
    seen: set[Op] = set()
    while pending:
        op, _ = pending.popitem()
        seen.add(op)
        if op.name in ("tf.Assign", "tf.AssignVariableOp"):
            yield op
        elif op.name == "tf.Identity":
            pending |= dict.fromkeys(user for user in op.results[0].users if user not in seen)


def _outermost_handle(handle: Value, calls: dict[Op, Op]) -> Value:
    """Follows a function's argument out through its callers, to the handle that was passed in."""
    for _ in calls:  # This bounds the search, as functions may call each other.
        block = None if handle.producer else handle.block
        call = calls.get(block.region.parent) if block else None
        if not block or not call or len(call.operands) != len(block.arguments):
            break
        handle = call.operands[block.arguments.index(handle)]
    return handle
