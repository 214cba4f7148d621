"""Prints `tf_ods.signatures` from TensorFlow's ODS: `python -m ir.generators.tf_ods CHECKOUT MLIR_INCLUDE_DIR`.

The table has the ops to which `tf_ops.td` gives other arguments than their OpDefs do, and those that have no OpDef.
"""

import sys
from pathlib import Path

from ir.dialects import signatures
from ir.dialects.signatures import Signature
from ir.files.decoding import read_source
from ir.ods.extension import OdsDialect
from ir.ods.loader import evaluate_with_prelude


def _is_mixed(op: Signature) -> bool:
    """Returns whether an attribute comes before an operand."""
    return list(op.order[len(op.operands) :]) != op.attributes


def _follows(op: Signature, op_def: Signature) -> bool:
    """Returns whether a pattern gives an op the same arguments by its ODS as by its OpDef."""
    ours, theirs = ([port.is_variadic for port in each.operands] for each in (op, op_def))
    return ours == theirs and op.attributes == op_def.attributes and not _is_mixed(op)


def _row(op: Signature, op_def: Signature | None) -> str:
    attributes = []
    for name, default in op.defaults.items():
        if default is None and op_def:  # A GraphDef may leave out an attribute that has its OpDef's default.
            default = op_def.defaults.get(name)
        attributes.append(f"{name}={default.replace(' ', '')}" if default else name)
    operands, results = (
        [f"{port.name}*" if port.is_variadic else port.name for port in ports] for ports in (op.operands, op.results)
    )
    columns = [operands, attributes, results, *([op.order] if _is_mixed(op) else [])]
    return " | ".join([op.name.removeprefix("tf."), *map(" ".join, columns)])


def main() -> None:
    include_dirs = [Path(argument) for argument in sys.argv[1:]]
    source = read_source(include_dirs[0] / "tensorflow/compiler/mlir/tensorflow/ir/tf_ops.td")
    ods = OdsDialect(list(evaluate_with_prelude(source, include_dirs).defs.values()))
    print("# Arguments from TensorFlow's tf_ops.td (Apache-2.0), as ir/generators/tf_ods.py lists them.")
    for name in sorted(ods.index.ops):
        if name.startswith("tf."):
            op, op_def = Signature.of(ods.spec(name)), signatures.find(name)
            if op_def is None or not _follows(op, op_def):
                print(_row(op, op_def))


if __name__ == "__main__":
    main()
