"""Parses the `shape` dialect's guarded region."""

from ir.builtin.types import Type
from ir.core import Op
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import arrow_types, ensure_terminators, parses


@parses("shape.assuming")
def _assuming(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand()])
    types = arrow_types(parser)
    parser.region(op)
    ensure_terminators(op, "shape.assuming_yield")
    op.attributes = parser.dictionary()
    return types
