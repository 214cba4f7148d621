"""Parses TensorFlow's executor graphs and replicated regions."""

import re
from collections.abc import Sequence

from ir.builtin.types import CONTROL, Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import ensure_terminators, operand_list, parses, segment_sizes, yielded_types

_COUNT = re.compile(r"\d{1,19}\b")
_DICTIONARY = re.compile(r'\{\s*(?:[\w.$]+|"[^"\n]*")\s*[=,]|\{\s*\w+\s*\}')


@parses("tf_executor.graph")
def _graph(parser: OpAsmParser, op: Op) -> list[Type]:
    parser.region(op)
    ensure_terminators(op, "tf_executor.fetch")
    op.attributes = parser.dictionary()
    return [type for type in yielded_types(op) if type != CONTROL]


@parses("tf_executor.island", "tfl.control_node")
def _island(parser: OpAsmParser, op: Op) -> list[Type]:
    terminator = f"{op.dialect}.yield"
    op.set_operands(operand_list(parser, "()"))
    if parser.take_word("wraps") or parser.take_word("controls"):
        block = op.add_region().add_block()
        with parser.nested():
            inner = parser.op(block)
        block.append(Op(terminator, inner.results, start=inner.end))
        op.location = inner.location
    else:
        parser.region(op)
        ensure_terminators(op, terminator)
    op.attributes = parser.dictionary()
    return [*yielded_types(op), Type.of(f"!{op.dialect}.control")]


@parses("tf_device.replicate")
def _replicate(parser: OpAsmParser, op: Op) -> list[Type]:
    replicated: list[tuple[Sequence[Value], Value]] = []
    packed: list[tuple[Sequence[Value], Value]] = []
    if parser.take("("):
        for _ in parser.items(")"):
            is_list = parser.take("[")
            operands = [parser.operand() for _ in parser.items("]")] if is_list else [parser.operand()]
            parser.expect("as")
            group = replicated if is_list else packed
            group.append((operands, parser.argument()))
    op.set_operands(value for operands, _ in replicated + packed for value in operands)
    sizes = [sum(len(operands) for operands, _ in group) for group in (replicated, packed)]
    attributes = parser.dictionary() if _DICTIONARY.match(parser.text, parser.pos) else {}
    op.attributes = segment_sizes(*sizes) | attributes
    parser.region(op, [argument for _, argument in replicated + packed])
    ensure_terminators(op, "tf_device.return")
    stated = _COUNT.match(op.attributes["n"].text) if "n" in op.attributes else None
    replicas = int(stated[0]) if stated else 1
    types = yielded_types(op)
    parser.budget.spend(replicas * len(types), "", op.start)
    return [type for type in types for _ in range(replicas)]
