"""Parses `cf.switch`, whose format has C++ for its cases."""

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import INTEGER, colon_types, operand_list, parses, segment_sizes


def _successor(parser: OpAsmParser, labels: list[str]) -> list[Value]:
    """Parses `^label(%a, %b : type, type)`. Adds the label to `labels`, and returns the operands."""
    labels.append(parser.label())
    operands: list[Value] = []
    if parser.take("("):
        operands = operand_list(parser)
        colon_types(parser)
        parser.expect(")")
    return operands


@parses("cf.switch")
def _switch(parser: OpAsmParser, op: Op) -> list[Type]:
    labels: list[str] = []
    op.successors = labels
    flag = parser.operand()
    parser.expect(":")
    type = parser.type()
    for token in (",", "[", "default", ":"):
        parser.expect(token)
    default = _successor(parser, labels)
    values, cases = [], []
    while parser.take(","):
        values.append(parser.require(INTEGER, "a case's value")[0])
        parser.expect(":")
        cases.append(_successor(parser, labels))
    parser.expect("]")
    passed = [value for case in cases for value in case]
    op.set_operands([flag, *default, *passed])
    attributes = {"case_operand_segments": integer_array(map(len, cases), "i32")}
    if values:
        attributes["case_values"] = Attribute(f"dense<[{', '.join(values)}]> : vector<{len(values)}x{type}>")
    op.attributes = attributes | segment_sizes(1, len(default), len(passed)) | parser.dictionary()
    return []
