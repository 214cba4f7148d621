"""Parses TensorFlow's graph dialect, in which any node is `Name(%data) [%control] device(...) name(...)`."""

import re

from ir.builtin.attributes import Attribute, print_dictionary
from ir.builtin.types import TFG_CONTROL, Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import (
    INTEGER,
    arrow_types,
    colon_types,
    operand_list,
    parses,
    region_with_block,
    segment_sizes,
    trailing_attributes,
)
from ir.text.terms import STRING

_STRING = re.compile(STRING)
_STATES = ("", "Stateless", "Stateful")


def _operands(parser: OpAsmParser) -> tuple[list[Value], list[Value]]:
    return operand_list(parser, "()"), operand_list(parser, "[]")


def _results(parser: OpAsmParser) -> list[Type]:
    """Parses a node's types. Returns those of its results, the last of which is a control token."""
    if not parser.take(":"):
        return [TFG_CONTROL]
    if not parser.at("("):  # Only the operands' types are listed.
        parser.type()
        while parser.take(","):
            parser.type()
        return [TFG_CONTROL]
    parser.type_list()
    return [*arrow_types(parser), TFG_CONTROL]


@parses("tfg")
def _node(parser: OpAsmParser, op: Op) -> list[Type]:
    data, controls = _operands(parser)
    op.set_operands(data + controls)
    attributes = {}
    for keyword in ("device", "name"):
        if parser.take_word(keyword):
            parser.expect("(")
            attributes[f"_mlir_{keyword}"] = Attribute(parser.require(_STRING, "a quoted string")[0])
            parser.expect(")")
    op.attributes = attributes | parser.dictionary()
    return _results(parser)


@parses("tfg.graph")
def _graph(parser: OpAsmParser, op: Op) -> list[Type]:
    op.attributes = {"version": parser.attribute(parser.term("the graph's version"))} | trailing_attributes(parser)
    region_with_block(parser, op)
    return []


@parses("tfg.return")
def _return(parser: OpAsmParser, op: Op) -> list[Type]:
    operands = operand_list(parser, "()")
    dictionaries = []
    if parser.take("["):
        for _ in parser.items("]"):
            operands.append(parser.operand())
            dictionaries.append(print_dictionary(parser.entries() if parser.take("{") else {}))
    op.set_operands(operands)
    op.attributes = {"control_ret_attrs": parser.attribute(f"[{', '.join(dictionaries)}]")} | parser.dictionary()
    colon_types(parser)
    return []


@parses("tfg.yield", "tfg.condition")
def _yield(parser: OpAsmParser, op: Op) -> list[Type]:
    condition = [parser.operand()] if op.name == "tfg.condition" else []
    if condition:
        parser.expect(":")
        parser.type()
    data, controls = _operands(parser)
    op.set_operands(condition + data + controls)
    op.attributes = segment_sizes(*[1] * len(condition), len(data), len(controls)) | parser.dictionary()
    colon_types(parser)
    return []


@parses("tfg.get_result")
def _get_result(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(operand_list(parser, "()"))
    name = parser.require(_STRING, "the result's name")[0]
    parser.expect(":")
    number = parser.require(INTEGER, "the result's number")[0]
    op.attributes = {"name": Attribute(name), "number": Attribute(f"{number} : i32")} | trailing_attributes(parser)
    return [Type.of("!tf_type.tensor")]


@parses(*(f"tfg.{state}{kind}Region" for state in _STATES for kind in ("If", "Case")))
def _branching(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand(), *operand_list(parser, "[]")])
    parser.take_word("then")
    while not op.regions or parser.take_word("else") or parser.take(","):
        parser.region(op)
    op.attributes = parser.dictionary()
    return _results(parser)


@parses("tfg.ForRegion", *(f"tfg.{state}WhileRegion" for state in _STATES))
def _loop(parser: OpAsmParser, op: Op) -> list[Type]:
    data, controls = _operands(parser)
    bounds = [parser.operand() for keyword in ("from", "to", "by") if parser.take_word(keyword)]
    op.set_operands(bounds + data + controls)
    while not op.regions or parser.take_word("do"):
        parser.region(op)
    op.attributes = segment_sizes(*[1] * len(bounds), len(data), len(controls)) | parser.dictionary()
    return _results(parser)
