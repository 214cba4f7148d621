"""TensorFlow's executor graphs and replicated regions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ir.builtin.types import CONTROL, Type
from ir.core import Op, Value
from ir.mlir.structured.pieces import (
    close_regions,
    operand_list,
    reads,
    segment_sizes,
    yielded_types,
)

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_COUNT = re.compile(r"\d{1,19}\b")
_DICTIONARY = re.compile(r'\{\s*(?:[\w.$]+|"[^"\n]*")\s*[=,]|\{\s*\w+\s*\}')


@reads("tf_executor.graph")
def _graph(reader: Reader, op: Op) -> list[Type]:
    reader.region(op)
    close_regions(op, "tf_executor.fetch")
    op.attributes = reader.dictionary()
    return [type for type in yielded_types(op) if type != CONTROL]


@reads("tf_executor.island", "tfl.control_node")
def _island(reader: Reader, op: Op) -> list[Type]:
    terminator = f"{op.dialect}.yield"
    op.set_operands(operand_list(reader, "()"))
    if reader.take_word("wraps") or reader.take_word("controls"):
        block = op.add_region().add_block()
        with reader.nested():
            inner = reader.op(block)
        block.append(Op(terminator, inner.results, start=inner.end))
        op.location = inner.location
    else:
        reader.region(op)
        close_regions(op, terminator)
    op.attributes = reader.dictionary()
    return [*yielded_types(op), Type.of(f"!{op.dialect}.control")]


@reads("tf_device.replicate")
def _replicate(reader: Reader, op: Op) -> list[Type]:
    replicated: list[tuple[Sequence[Value], Value]] = []
    packed: list[tuple[Sequence[Value], Value]] = []
    if reader.take("("):
        for _ in reader.items(")"):
            is_list = reader.take("[")
            operands = [reader.operand() for _ in reader.items("]")] if is_list else [reader.operand()]
            reader.expect("as")
            (replicated if is_list else packed).append((operands, reader.argument()))
    op.set_operands(value for operands, _ in replicated + packed for value in operands)
    sizes = [sum(len(operands) for operands, _ in group) for group in (replicated, packed)]
    attributes = reader.dictionary() if _DICTIONARY.match(reader.text, reader.pos) else {}
    op.attributes = segment_sizes(*sizes) | attributes
    reader.region(op, [argument for _, argument in replicated + packed])
    close_regions(op, "tf_device.return")
    stated = _COUNT.match(op.attributes["n"].text) if "n" in op.attributes else None
    replicas, types = int(stated[0]) if stated else 1, yielded_types(op)
    reader.results.spend(replicas * len(types), "", op.start)
    return [type for type in types for _ in range(replicas)]
