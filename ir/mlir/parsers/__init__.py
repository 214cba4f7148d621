"""These parsers read the custom syntaxes that have regions or successors, which no `AssemblyFormat` can describe."""

from ir.mlir.parsers import cf, func, hlo, scf, sdy, tensorflow, tfg
from ir.mlir.parsers.common import PARSERS

__all__ = ["PARSERS", "cf", "func", "hlo", "scf", "sdy", "tensorflow", "tfg"]
