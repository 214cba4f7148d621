"""Reads and writes the `.ops` tables, which hold the specs of the built-in dialects.

A row is an op's mnemonic, the name of its record in ODS, and a JSON object with those fields of its `OpSpec` that are
not at their defaults. An operand, result, region or successor that has only a name is given as that name.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from ir.dialects.specs import AttributeSpec, OpSpec, TypeRule, ValueSpec
from ir.dialects.traits import Trait

TABLES = Path(__file__).with_name("tables")
_PARTS = ("arguments", "results", "regions", "successors")
_MLIR_FILES = {
    "affine": "Affine/IR/AffineOps",
    "arith": "Arith/IR/ArithOps",
    "bufferization": "Bufferization/IR/BufferizationOps",
    "cf": "ControlFlow/IR/ControlFlowOps",
    "complex": "Complex/IR/ComplexOps",
    "gpu": "GPU/IR/GPUOps",
    "index": "Index/IR/IndexOps",
    "linalg": "Linalg/IR/LinalgOps Linalg/IR/LinalgRelayoutOps Linalg/IR/LinalgStructuredOps",
    "llvm": "LLVMIR/LLVMOps LLVMIR/LLVMIntrinsicOps",
    "math": "Math/IR/MathOps",
    "memref": "MemRef/IR/MemRefOps",
    "ml_program": "MLProgram/IR/MLProgramOps",
    "scf": "SCF/IR/SCFOps",
    "shape": "Shape/IR/ShapeOps",
    "tensor": "Tensor/IR/TensorOps",
    "tosa": "Tosa/IR/TosaOps",
    "ub": "UB/IR/UBOps",
    "vector": "Vector/IR/VectorOps",
}
# Each dialect's table comes from these files. A pattern file includes them by the same paths.
FILES = {
    **{dialect: [f"mlir/Dialect/{stem}.td" for stem in stems.split()] for dialect, stems in _MLIR_FILES.items()},
    "sdy": ["shardy/dialect/sdy/ir/ops.td"],
}
# MLIR has renamed these ops and changed nothing else. Compilers that are built on an older one print the first name.
_RENAMED = {"tensor.pack": "linalg.pack", "tensor.unpack": "linalg.unpack"}


@cache
def rows(dialect: str) -> dict[str, tuple[str, str]]:
    """Returns the record's name and the JSON of each op of a dialect, by mnemonic."""
    if dialect not in FILES:
        return {}
    lines = (TABLES / f"{dialect}.ops").read_text(encoding="utf-8").splitlines()
    columns = (line.split(" ", 2) for line in lines if not line.startswith("#"))
    return {mnemonic: (record_name, text) for mnemonic, record_name, text in columns}


@cache
def find(name: str) -> OpSpec | None:
    dialect, _, mnemonic = _RENAMED.get(name, name).partition(".")
    if mnemonic not in rows(dialect):
        return None
    record_name, text = rows(dialect)[mnemonic]
    given = json.loads(text)
    for field in _PARTS:
        given[field] = tuple(map(_read_part, given.get(field, ())))
    given["traits"] = frozenset(map(Trait, given.get("traits", ())))
    given["type_rules"] = tuple(TypeRule(*rule) for rule in given.get("type_rules", ()))
    return OpSpec(name, record_name, **given)


def atomic_kinds() -> Mapping[str, int]:
    """Returns the cases of `AtomicRMWKind`, by which atomics and the reductions of `affine.parallel` combine values."""
    spec = find("memref.atomic_rmw")
    assert spec
    return spec.attributes["kind"].cases


def of_record(record_name: str, including_text: str) -> OpSpec | None:
    """Finds the op that upstream defines under a name, for a file whose includes are missing.

    A name such as `Arith_AddFOp` tells its dialect. One such as `LoadOp` counts only if the text includes its file.
    """
    prefix, has_prefix, _ = record_name.partition("_")
    for dialect, files in FILES.items():
        if (has_prefix and prefix.lower() == dialect) or any(f'"{file}"' in including_text for file in files):
            for mnemonic, (name, _) in rows(dialect).items():
                if name == record_name:
                    return find(f"{dialect}.{mnemonic}")
    return None


def print_row(spec: OpSpec) -> str:
    given = {field.name: getattr(spec, field.name) for field in fields(spec)[2:]}
    given = {field: value for field, value in given.items() if value != getattr(OpSpec, field)}
    for field in given.keys() & _PARTS:
        given[field] = list(map(_print_part, given[field]))
    if spec.traits:
        given["traits"] = sorted(spec.traits)
    return f"{spec.name.partition('.')[2]} {spec.record_name} {json.dumps(given, separators=(',', ':'))}"


def _read_part(part: str | dict[str, Any]) -> ValueSpec | AttributeSpec:
    if isinstance(part, str):
        return ValueSpec(part)
    return AttributeSpec(**part) if "kind" in part else ValueSpec(**part)


def _print_part(part: ValueSpec | AttributeSpec) -> str | dict[str, Any]:
    defaults = part._field_defaults
    given = {field: value for field, value in part._asdict().items() if field == "kind" or value != defaults.get(field)}
    return given if len(given) > 1 else part.name
