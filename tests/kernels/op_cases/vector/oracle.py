"""Runs each case as the oracle of `mlir` does, with the passes that lower vectors and complex numbers."""

from dataclasses import replace

from tests.kernels.op_cases.answering import answered
from tests.kernels.op_cases.case_files import Case
from tests.kernels.op_cases.mlir import oracle
from tests.kernels.op_cases.vector import rows, scalars, wrapping

LOWERING = [
    "--lower-vector-mask",
    "--test-vector-scan-lowering",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    "--lower-vector-multi-reduction",
    "--convert-vector-to-scf=full-unroll",
    "--convert-complex-to-standard",
    "--arith-expand=include-f4e2m1 include-f8e8m0",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm=vector-contract-lowering=outerproduct",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
source = oracle.source


def files() -> dict[str, list[Case]]:
    return {"vector.mlir": answered([*rows.ROWS, *scalars.ROWS], _case)}


def _case(row: Case) -> Case:
    runnable = wrapping.RUN_AS.sub(r"\1\2", row.text)
    return replace(row, results=oracle.results_of(runnable, row.inputs, LOWERING))
