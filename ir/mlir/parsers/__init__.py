"""These parsers read the custom syntaxes that have regions or successors, which no `AssemblyFormat` can describe."""

from ir.mlir.parsers import affine, cf, func, hlo, linalg, memref, scf, sdy, shape, tensorflow, tfg, tosa, vector
from ir.mlir.parsers.common import PARSERS

__all__ = [
    "PARSERS",
    "affine",
    "cf",
    "func",
    "hlo",
    "linalg",
    "memref",
    "scf",
    "sdy",
    "shape",
    "tensorflow",
    "tfg",
    "tosa",
    "vector",
]
