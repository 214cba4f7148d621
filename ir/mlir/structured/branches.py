"""The `cf` dialect's branches between blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.structured.pieces import (
    INTEGER,
    colon_types,
    integer_array,
    operand_list,
    reads,
    segment_sizes,
)

if TYPE_CHECKING:
    from ir.mlir.reader import Reader


def _destination(reader: Reader, labels: list[str]) -> list[Value]:
    """`^label(%a, %b : type, type)`. Adds the label to `labels`, and gives the operands."""
    labels.append(reader.label())
    operands: list[Value] = []
    if reader.take("("):
        operands = operand_list(reader)
        colon_types(reader)
        reader.expect(")")
    return operands


@reads("cf.br")
def _branch(reader: Reader, op: Op) -> list[Type]:
    op.successors = labels = list[str]()
    op.set_operands(_destination(reader, labels))
    op.attributes = reader.dictionary()
    return []


@reads("cf.cond_br")
def _conditional_branch(reader: Reader, op: Op) -> list[Type]:
    op.successors = labels = list[str]()
    condition, attributes = reader.operand(), {}
    if reader.take_word("weights"):
        for token in "([":
            reader.expect(token)
        attributes["branch_weights"] = integer_array(
            [reader.require(INTEGER, "a weight")[0] for _ in reader.items("]")], "i32"
        )
        reader.expect(")")
    reader.expect(",")
    taken = _destination(reader, labels)
    reader.expect(",")
    other = _destination(reader, labels)
    op.set_operands([condition, *taken, *other])
    op.attributes = attributes | segment_sizes(1, len(taken), len(other)) | reader.dictionary()
    return []


@reads("cf.switch")
def _switch(reader: Reader, op: Op) -> list[Type]:
    op.successors = labels = list[str]()
    flag = reader.operand()
    reader.expect(":")
    type = reader.type()
    for token in (",", "[", "default", ":"):
        reader.expect(token)
    default, values, cases = _destination(reader, labels), [], []
    while reader.take(","):
        values.append(reader.require(INTEGER, "a case's value")[0])
        reader.expect(":")
        cases.append(_destination(reader, labels))
    reader.expect("]")
    passed = [value for case in cases for value in case]
    op.set_operands([flag, *default, *passed])
    attributes = {"case_operand_segments": integer_array(map(len, cases), "i32")}
    if values:
        attributes["case_values"] = Attribute(f"dense<[{', '.join(values)}]> : vector<{len(values)}x{type}>")
    op.attributes = attributes | segment_sizes(1, len(default), len(passed)) | reader.dictionary()
    return []
