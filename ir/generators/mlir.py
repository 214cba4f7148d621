"""Prints `mlir_ods.traits` from the ODS of MLIR's own dialects: `python -m ir.generators.mlir INCLUDE_DIR`."""

import sys
import textwrap
from pathlib import Path

from ir.dialects.traits import Trait
from ir.drr.definitions import defined_signature
from ir.drr.loader import read_records
from ir.files.decoding import read_source

_FILES = {
    "affine": "Affine/IR/AffineOps.td",
    "arith": "Arith/IR/ArithOps.td",
    "cf": "ControlFlow/IR/ControlFlowOps.td",
    "complex": "Complex/IR/ComplexOps.td",
    "index": "Index/IR/IndexOps.td",
    "math": "Math/IR/MathOps.td",
    "memref": "MemRef/IR/MemRefOps.td",
    "scf": "SCF/IR/SCFOps.td",
    "shape": "Shape/IR/ShapeOps.td",
    "tensor": "Tensor/IR/TensorOps.td",
    "vector": "Vector/IR/VectorOps.td",
}
_TRAITS = (Trait.PURE, Trait.COMMUTATIVE, Trait.TERMINATOR)


def main() -> None:
    include_dir = Path(sys.argv[1])
    print("# The traits in MLIR's ODS (Apache-2.0 with LLVM exceptions), as ir/generators/mlir.py lists them.")
    for dialect, file in _FILES.items():
        records = read_records(read_source(include_dir / "mlir/Dialect" / file), [include_dir])
        ops = [op for op in map(defined_signature, records) if op and op.name.startswith(f"{dialect}.")]
        print(f"\n[{dialect}]")
        for trait in _TRAITS:
            if mnemonics := sorted(op.name.partition(".")[2] for op in ops if trait in op.traits):
                print(textwrap.fill(f"{trait}: {' '.join(mnemonics)}", 120, subsequent_indent="  "))


if __name__ == "__main__":
    main()
