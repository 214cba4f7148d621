"""Parses the `tosa` dialect's control flow."""

from ir.builtin.types import Type
from ir.core import Op
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import (
    arrow_types,
    assignment_list,
    ensure_terminators,
    parses,
    trailing_attributes,
    typed_arguments,
)


@parses("tosa.cond_if")
def _cond_if(parser: OpAsmParser, op: Op) -> list[Type]:
    """Parses `%c (%a = %x) : tensor<i1> (types) -> types`. Before MLIR 21, there was only `%c -> (types)`."""
    condition = parser.operand()
    has_inputs = parser.at("(")
    _, inputs = assignment_list(parser) if has_inputs else ([], [])
    op.set_operands([condition, *inputs])
    condition_type = parser.type() if parser.take(":") else condition.type
    input_types, types = parser.function_type() if has_inputs else ([], arrow_types(parser))
    parser.check_operand_types(op, [condition_type, *input_types])
    parser.region(op)  # Each region names its own arguments, whatever the list calls them.
    has_else = parser.take_word("else")
    if has_else:
        parser.region(op)
    ensure_terminators(op, "tosa.yield")
    if not has_else:
        op.add_region()
    op.attributes = parser.dictionary()
    return types


@parses("tosa.while_loop")
def _while_loop(parser: OpAsmParser, op: Op) -> list[Type]:
    names, initials = assignment_list(parser) if parser.at("(") else ([], [])
    op.set_operands(initials)
    parser.expect(":")
    inputs, results = parser.function_type()
    parser.check_operand_types(op, inputs)
    parser.region(op, typed_arguments(names, inputs))
    parser.expect("do")
    parser.region(op)
    op.attributes = trailing_attributes(parser)
    return results
