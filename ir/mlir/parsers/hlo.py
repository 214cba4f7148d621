"""Parses StableHLO's reductions and loops."""

import re

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.directives import print_integers
from ir.mlir.parsers.common import (
    INTEGER,
    assignment_list,
    colon_types,
    operand_list,
    parses,
    segment_sizes,
    trailing_attributes,
    typed_arguments,
)

_OP_NAME = re.compile(r"\w+\.[\w.]+")


@parses("stablehlo.reduce", "mhlo.reduce")
def _reduce(parser: OpAsmParser, op: Op) -> list[Type]:
    inputs, initials = [], []
    while parser.take("("):
        inputs.append(parser.operand())
        parser.expect("init")
        parser.expect(":")
        initials.append(parser.operand())
        parser.expect(")")
        parser.take(",")
    op.set_operands(inputs + initials)
    applied = parser.require(_OP_NAME, "an op such as stablehlo.add")[0] if parser.take_word("applies") else ""
    for token in ("across", "dimensions", "=", "["):
        parser.expect(token)
    dimensions = [parser.require(INTEGER, "a dimension")[0] for _ in parser.items("]")]
    op.attributes = {"dimensions": Attribute(print_integers(dimensions, op.dialect))} | parser.dictionary()
    parser.expect(":", "':' and the op's type")
    operand_types, result_types = parser.function_type()
    parser.check_operand_types(op, operand_types)
    if applied:
        _imply_reducer(op, applied, Type.tensor((), operand_types[-1].element) if operand_types else UNKNOWN)
    else:
        parser.expect("reducer")
        pairs = []
        while parser.take("("):
            pairs.append([parser.argument() for _ in parser.items(")")])
        # The text pairs each accumulator with its element, but the block takes all the accumulators first.
        accumulators = [argument for pair in pairs for argument in pair[:1]]
        elements = [argument for pair in pairs for argument in pair[1:]]
        parser.region(op, accumulators + elements)
    return result_types


def _imply_reducer(op: Op, applied: str, scalar: Type) -> None:
    block = op.add_region().add_block()
    inner = block.append(Op(applied, [block.add_argument(Value(scalar)) for _ in range(2)], start=op.start))
    block.append(Op(f"{op.dialect}.return", [inner.add_result(scalar)], start=op.start))


@parses("stablehlo.while", "mhlo.while")
def _while(parser: OpAsmParser, op: Op) -> list[Type]:
    names, operands = assignment_list(parser)
    op.set_operands(operands)
    types = colon_types(parser)
    parser.check_operand_types(op, types)
    op.attributes = trailing_attributes(parser)
    for keyword in ("cond", "do"):
        parser.expect(keyword)
        parser.region(op, typed_arguments(names, types))
    return types


@parses("chlo.scan", "mhlo.scan")
def _scan(parser: OpAsmParser, op: Op) -> list[Type]:
    inputs = operand_list(parser, "()")
    parser.expect("inits")
    initials = operand_list(parser, "()")
    op.set_operands([*inputs, *initials])
    parser.expect("dimension")
    parser.expect("=")
    dimension = Attribute(f"{parser.require(INTEGER, 'a dimension')[0]} : i64")
    op.attributes = {"dimension": dimension} | trailing_attributes(parser) | segment_sizes(len(inputs), len(initials))
    parser.region(op, [])
    parser.expect(":")
    operand_types, results = parser.function_type()
    parser.check_operand_types(op, operand_types)
    op.attributes["resultSegmentSizes"] = integer_array([len(results) - len(initials), len(initials)], "i32")
    return results
