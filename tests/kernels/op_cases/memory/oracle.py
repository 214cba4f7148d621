"""Runs the cases that work on memory with mlir-runner."""

from dataclasses import replace

from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.memory import rows
from tests.kernels.op_cases.mlir.oracle import results_of, source

__all__ = ["files", "source"]

LOWERING = [
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    "--bufferization-lower-deallocations",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--scf-forall-to-for",
    "--expand-realloc",
    "--memref-expand",
    "--expand-strided-metadata",
    "--affine-expand-index-ops",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--arith-expand",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def files() -> dict[str, list[Case]]:
    return {"memory.mlir": answered(rows.ROWS, _case)}


def _case(row: Case) -> Case:
    text = "\n".join(line for line in row.text.splitlines() if line.strip())
    return replace(row, text=text, results=results_of(rows.STAND_INS.get(row.ops[0], text), row.inputs, LOWERING))
