"""Shardy's meshes, its annotations, and the computations that it wraps."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op
from ir.mlir.structured.pieces import operand_list, reads
from ir.text.terms import STRING, SYMBOL, unquote

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_STRING, _SYMBOL = re.compile(STRING), re.compile(SYMBOL)
# The custom syntax leaves out what surrounds each of these in the generic form.
_SPELLINGS = {
    "in_shardings": "#sdy.sharding_per_value<{}>",
    "out_shardings": "#sdy.sharding_per_value<{}>",
    "manual_axes": "#sdy<manual_axes{}>",
}


def _group(reader: Reader, opener: str) -> str:
    if not reader.at(opener):
        raise reader.expected(f"'{opener}'")
    return reader.term()


@reads("sdy.mesh")
def _mesh(reader: Reader, op: Op) -> list[Type]:
    name = unquote(reader.require(_SYMBOL, "the mesh's name")[0][1:])
    reader.expect("=")
    mesh = reader.attribute("#sdy.mesh" + _group(reader, "<"))
    op.attributes = {"mesh": mesh, "sym_name": Attribute.of(name)} | reader.dictionary()
    return []


@reads("sdy.sharding_constraint", "sdy.reshard")
def _annotation(reader: Reader, op: Op) -> list[Type]:
    op.set_operands([reader.operand()])
    sharding = reader.attribute("#sdy.sharding" + _group(reader, "<"))
    op.attributes = {"sharding": sharding} | reader.dictionary()
    reader.expect(":", "':' and the op's type")
    types = [reader.type()]
    reader.check_operand_types(op, types)
    return types


@reads("sdy.manual_computation", "sdy.named_computation")
def _computation(reader: Reader, op: Op) -> list[Type]:
    attributes = {}
    if reader.take("<"):
        attributes["name"] = Attribute(reader.require(_STRING, "the computation's name")[0])
        reader.expect(">")
    op.set_operands(operand_list(reader, "()"))
    for name, spelling in _SPELLINGS.items():
        if reader.take_word(name):
            reader.expect("=")
            attributes[name] = reader.attribute(spelling.format(reader.term()))
    reader.expect("(", "the body's arguments")
    reader.region(op, [reader.argument() for _ in reader.items(")")])
    op.attributes = attributes | reader.dictionary()
    reader.expect(":", "':' and the op's type")
    operand_types, result_types = reader.function_type()
    reader.check_operand_types(op, operand_types)
    return result_types
