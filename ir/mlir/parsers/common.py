"""Holds the table of custom parsers, and the syntax that they share."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Region, Value
from ir.dialects.traits import Trait
from ir.mlir.asm_parser import OpAsmParser

INTEGER = re.compile(r"-?\d+")

# Such a function parses what follows an op's name, fills in the op, and returns its result types.
Parse = Callable[[OpAsmParser, Op], list[Type]]
P = TypeVar("P", bound=Parse)
PARSERS: dict[str, Parse] = {}


def parses(*names: str) -> Callable[[P], P]:
    """Registers a parser for some ops. A dialect's name covers all its ops that have no parser of their own."""

    def register(parse: P) -> P:
        PARSERS.update(dict.fromkeys(names, parse))
        return parse

    return register


def operand_list(parser: OpAsmParser, brackets: str = "") -> list[Value]:
    """Parses operands between `brackets`, if the opening one is there, or else in a bare list."""
    if brackets:
        return [parser.operand() for _ in parser.items(brackets[1])] if parser.take(brackets[0]) else []
    operands = [parser.operand()]
    while parser.take(","):
        operands.append(parser.operand())
    return operands


def assignment_list(parser: OpAsmParser) -> tuple[list[str], list[Value]]:
    """Parses `(%argument = %operand, ...)`."""
    names, operands = [], []
    parser.expect("(")
    for _ in parser.items(")"):
        names.append(parser.argument_name())
        parser.expect("=")
        operands.append(parser.operand())
    return names, operands


def typed_arguments(names: Sequence[str], types: Sequence[Type]) -> list[Value]:
    """Returns a block argument for each name. Those that `types` does not reach have an unknown type."""
    return [Value(types[k] if k < len(types) else UNKNOWN, name) for k, name in enumerate(names)]


def colon_types(parser: OpAsmParser) -> list[Type]:
    types: list[Type] = []
    while parser.take("," if types else ":"):
        types.append(parser.type())
    return types


def arrow_types(parser: OpAsmParser) -> list[Type]:
    return parser.type_list() if parser.take("->") else []


def trailing_attributes(parser: OpAsmParser) -> dict[str, Attribute]:
    return parser.dictionary() if parser.take_word("attributes") else {}


def segment_sizes(*sizes: int) -> dict[str, Attribute]:
    return {"operandSegmentSizes": integer_array(sizes, "i32")}


def ensure_terminators(op: Op, terminator: str, regions: Sequence[Region] = ()) -> None:
    """Adds the terminator that a custom syntax lets its writer leave out, to some regions or else to all."""
    for region in regions or op.regions:
        block = region.blocks[-1] if region.blocks else region.add_block()
        if not block.last or not (block.last.name == terminator or block.last.has_trait(Trait.TERMINATOR)):
            block.append(Op(terminator, start=block.last.end if block.last else op.start))


def induction_variables(parser: OpAsmParser) -> list[Value]:
    """Parses `(%i, ...)`."""
    parser.expect("(")
    return [Value(Type.of("index"), parser.argument_name()) for _ in parser.items(")")]


def conditional_regions(parser: OpAsmParser, op: Op, terminator: str) -> list[Type]:
    """Parses `-> types {...} else {...}` and any attributes, and returns the types. An absent `else` has no block."""
    types = arrow_types(parser)
    parser.region(op)
    has_else = parser.take_word("else")
    if has_else:
        parser.region(op)
    ensure_terminators(op, terminator)
    op.attributes = {**op.attributes, **parser.dictionary()}
    if not has_else:
        op.add_region()
    return types


def region_with_block(parser: OpAsmParser, op: Op) -> None:
    """Parses a region that has one block even if it is empty."""
    region = parser.region(op)
    if not region.blocks:
        region.add_block()


def yielded_types(op: Op) -> list[Type]:
    terminator = op.regions[0].blocks[-1].last
    return [value.type for value in terminator.operands] if terminator else []
