"""TensorFlow's graph dialect, in which any node is `Name(%data) [%control] device(...) name(...)`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute, print_dictionary
from ir.builtin.types import TFG_CONTROL, Type
from ir.core import Op, Value
from ir.mlir.structured.pieces import (
    INTEGER,
    arrow_types,
    colon_types,
    operand_list,
    reads,
    segment_sizes,
    trailing_attributes,
)
from ir.text.terms import STRING

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_STRING = re.compile(STRING)
_STATES = ("", "Stateless", "Stateful")


def _operands(reader: Reader) -> tuple[list[Value], list[Value]]:
    return operand_list(reader, "()"), operand_list(reader, "[]")


def _results(reader: Reader) -> list[Type]:
    """Every node also gives a control token."""
    if not reader.take(":"):
        return [TFG_CONTROL]
    if not reader.at("("):  # just the operands' types
        while reader.type() and reader.take(","):
            pass
        return [TFG_CONTROL]
    reader.type_list()
    return [*arrow_types(reader), TFG_CONTROL]


@reads("tfg")
def _node(reader: Reader, op: Op) -> list[Type]:
    data, controls = _operands(reader)
    op.set_operands(data + controls)
    attributes = {}
    for keyword in ("device", "name"):
        if reader.take_word(keyword):
            reader.expect("(")
            attributes[f"_mlir_{keyword}"] = Attribute(reader.require(_STRING, "a quoted string")[0])
            reader.expect(")")
    op.attributes = attributes | reader.dictionary()
    return _results(reader)


@reads("tfg.graph")
def _graph(reader: Reader, op: Op) -> list[Type]:
    op.attributes = {"version": reader.attribute(reader.term("the graph's version"))} | trailing_attributes(reader)
    region = reader.region(op)
    if not region.blocks:
        region.add_block()
    return []


@reads("tfg.return")
def _return(reader: Reader, op: Op) -> list[Type]:
    operands, notes = operand_list(reader, "()"), []
    if reader.take("["):
        for _ in reader.items("]"):
            operands.append(reader.operand())
            notes.append(print_dictionary(reader.entries() if reader.take("{") else {}))
    op.set_operands(operands)
    op.attributes = {"control_ret_attrs": reader.attribute(f"[{', '.join(notes)}]")} | reader.dictionary()
    colon_types(reader)
    return []


@reads("tfg.yield", "tfg.condition")
def _yield(reader: Reader, op: Op) -> list[Type]:
    condition = [reader.operand()] if op.name == "tfg.condition" else []
    if condition:
        reader.expect(":")
        reader.type()
    data, controls = _operands(reader)
    op.set_operands(condition + data + controls)
    op.attributes = segment_sizes(*[1] * len(condition), len(data), len(controls)) | reader.dictionary()
    colon_types(reader)
    return []


@reads("tfg.get_result")
def _get_result(reader: Reader, op: Op) -> list[Type]:
    op.set_operands(operand_list(reader, "()"))
    name = reader.require(_STRING, "the result's name")[0]
    reader.expect(":")
    number = reader.require(INTEGER, "the result's number")[0]
    op.attributes = {"name": Attribute(name), "number": Attribute(f"{number} : i32")} | trailing_attributes(reader)
    return [Type.of("!tf_type.tensor")]


@reads(*(f"tfg.{state}{kind}Region" for state in _STATES for kind in ("If", "Case")))
def _branching(reader: Reader, op: Op) -> list[Type]:
    op.set_operands([reader.operand(), *operand_list(reader, "[]")])
    reader.take_word("then")
    while not op.regions or reader.take_word("else") or reader.take(","):
        reader.region(op)
    op.attributes = reader.dictionary()
    return _results(reader)


@reads("tfg.ForRegion", *(f"tfg.{state}WhileRegion" for state in _STATES))
def _loop(reader: Reader, op: Op) -> list[Type]:
    data, controls = _operands(reader)
    bounds = [reader.operand() for keyword in ("from", "to", "by") if reader.take_word(keyword)]
    op.set_operands(bounds + data + controls)
    while not op.regions or reader.take_word("do"):
        reader.region(op)
    op.attributes = segment_sizes(*[1] * len(bounds), len(data), len(controls)) | reader.dictionary()
    return _results(reader)
