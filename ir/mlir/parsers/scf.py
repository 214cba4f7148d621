"""Parses the `scf` dialect's structured control flow."""

from collections.abc import Sequence

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.directives import DYNAMIC
from ir.mlir.parsers.common import (
    INTEGER,
    arrow_types,
    assignment_list,
    conditional_regions,
    ensure_terminators,
    induction_variables,
    operand_list,
    parses,
    region_with_block,
    segment_sizes,
    trailing_attributes,
    typed_arguments,
)

_INDEX = Type.of("index")


def _operand_after(parser: OpAsmParser, keyword: str) -> Value:
    parser.expect(keyword)
    return parser.operand()


def _finish(parser: OpAsmParser, op: Op, terminator: str = "scf.yield") -> None:
    ensure_terminators(op, terminator)
    op.attributes = {**op.attributes, **parser.dictionary()}


@parses("scf.for")
def _for(parser: OpAsmParser, op: Op) -> list[Type]:
    op.attributes = {"unsignedCmp": Attribute("unit")} if parser.take_word("unsigned") else {}
    induction_variable = parser.argument_name()
    bounds = [_operand_after(parser, keyword) for keyword in ("=", "to", "step")]
    names, initials = assignment_list(parser) if parser.take_word("iter_args") else ([], [])
    op.set_operands(bounds + initials)
    types = arrow_types(parser)
    induction_type = parser.type() if parser.take(":") else _INDEX
    parser.region(op, typed_arguments([induction_variable, *names], [induction_type, *types]))
    _finish(parser, op)
    return types


@parses("scf.if")
def _if(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand()])
    return conditional_regions(parser, op, "scf.yield")


@parses("scf.while")
def _while(parser: OpAsmParser, op: Op) -> list[Type]:
    names, initials = assignment_list(parser) if parser.at("(") else ([], [])
    op.set_operands(initials)
    parser.expect(":")
    inputs, results = parser.function_type()
    parser.region(op, typed_arguments(names, inputs))
    parser.expect("do")
    parser.region(op)
    op.attributes = trailing_attributes(parser)
    return results


@parses("scf.execute_region")
def _execute_region(parser: OpAsmParser, op: Op) -> list[Type]:
    types = arrow_types(parser)
    attributes = {"no_inline": Attribute("unit")} if parser.take_word("no_inline") else {}
    parser.region(op)
    op.attributes = attributes | parser.dictionary()
    return types


@parses("scf.index_switch")
def _index_switch(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand()])
    attributes = parser.dictionary()
    types = arrow_types(parser)
    cases = []
    while types and parser.take(","):
        types.append(parser.type())
    while parser.take_word("case"):
        cases.append(parser.require(INTEGER, "a case's value")[0])
        parser.region(op)
    parser.expect("default")
    parser.region(op)
    op.regions = (op.regions[-1], *op.regions[:-1])  # The default is written last, but is the first region.
    op.attributes = attributes | {"cases": integer_array(cases)}
    ensure_terminators(op, "scf.yield")
    return types


def _bounds(parser: OpAsmParser, keyword: str) -> list[Value | str]:
    parser.expect(keyword)
    parser.expect("(")
    return [parser.operand() if parser.at("%") else parser.require(INTEGER, "a bound")[0] for _ in parser.items(")")]


@parses("scf.forall")
def _forall(parser: OpAsmParser, op: Op) -> list[Type]:
    variables = induction_variables(parser)
    if parser.at("in"):
        bounds: list[Sequence[Value | str]] = [
            ["0"] * len(variables),
            _bounds(parser, "in"),
            ["1"] * len(variables),
        ]
    else:
        bounds = [_bounds(parser, keyword) for keyword in ("=", "to", "step")]
    names, outputs = assignment_list(parser) if parser.take_word("shared_outs") else ([], [])
    dynamic = [[bound for bound in listed if isinstance(bound, Value)] for listed in bounds]
    op.set_operands(value for listed in (*dynamic, outputs) for value in listed)
    op.attributes = segment_sizes(*map(len, dynamic), len(outputs)) | {
        f"static{name}": integer_array(DYNAMIC if isinstance(bound, Value) else bound for bound in listed)
        for name, listed in zip(("LowerBound", "UpperBound", "Step"), bounds, strict=True)
    }
    types = arrow_types(parser)
    parser.region(op, variables + typed_arguments(names, types))
    _finish(parser, op, "scf.forall.in_parallel")
    if (terminator := op.body.last) and not terminator.regions:
        terminator.add_region().add_block()
    return types


@parses("scf.forall.in_parallel")
def _in_parallel(parser: OpAsmParser, op: Op) -> list[Type]:
    region_with_block(parser, op)
    op.attributes = parser.dictionary()
    return []


@parses("scf.parallel")
def _parallel(parser: OpAsmParser, op: Op) -> list[Type]:
    variables = induction_variables(parser)
    groups = [[b for b in _bounds(parser, keyword) if isinstance(b, Value)] for keyword in ("=", "to", "step")]
    groups.append(operand_list(parser, "()") if parser.take_word("init") else [])
    op.set_operands(value for group in groups for value in group)
    op.attributes = segment_sizes(*map(len, groups))
    types = arrow_types(parser)
    parser.region(op, variables)
    _finish(parser, op, "scf.reduce")
    return types
