"""Parses the computations that Shardy wraps."""

import re

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import operand_list, parses
from ir.text.terms import STRING

_STRING = re.compile(STRING)
# The custom syntax leaves out what surrounds each of these in the generic form.
_GENERIC_FORMS = {
    "in_shardings": "#sdy.sharding_per_value<{}>",
    "out_shardings": "#sdy.sharding_per_value<{}>",
    "manual_axes": "#sdy<manual_axes{}>",
}


@parses("sdy.manual_computation", "sdy.named_computation")
def _computation(parser: OpAsmParser, op: Op) -> list[Type]:
    attributes = {}
    if parser.take("<"):
        attributes["name"] = Attribute(parser.require(_STRING, "the computation's name")[0])
        parser.expect(">")
    op.set_operands(operand_list(parser, "()"))
    for name, template in _GENERIC_FORMS.items():
        if parser.take_word(name):
            parser.expect("=")
            attributes[name] = parser.attribute(template.format(parser.term()))
    parser.expect("(", "the body's arguments")
    parser.region(op, [parser.argument() for _ in parser.items(")")])
    op.attributes = attributes | parser.dictionary()
    parser.expect(":", "':' and the op's type")
    operand_types, result_types = parser.function_type()
    parser.check_operand_types(op, operand_types)
    return result_types
