"""Modules, and the functions of every dialect that spells them as `func` does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute, print_dictionary
from ir.builtin.types import TFG_CONTROL, Type
from ir.core import Op, Value
from ir.mlir.structured.pieces import (
    reads,
    trailing_attributes,
)
from ir.text.terms import SYMBOL, quote, unquote

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_SYMBOL = re.compile(SYMBOL)
_VISIBILITY = re.compile(r"(?:public|private|nested)\b")

Parameter = tuple[Value, str]  # an argument or a result, and its attribute dictionary


def _symbol_name(found: re.Match[str]) -> str:
    return quote(unquote(found[0][1:]))


@reads("builtin.module")
def _module(reader: Reader, op: Op) -> list[Type]:
    name = reader.match(_SYMBOL)
    op.attributes = ({"sym_name": Attribute(_symbol_name(name))} if name else {}) | trailing_attributes(reader)
    region = reader.region(op)
    if not region.blocks:
        region.add_block()
    return []


@reads("func.func", "tfr.func", "tfg.func")
def _function(reader: Reader, op: Op) -> list[Type]:
    attributes = {}
    if visibility := reader.match(_VISIBILITY):
        attributes["sym_visibility"] = Attribute(quote(visibility[0]))
    if op.dialect == "tfg" and reader.take_word("generic"):
        attributes["generic"] = Attribute("unit")
    name, inputs, results = _header(reader)
    if op.dialect == "tfg":  # each argument brings a control token
        inputs = [
            pair
            for value, notes in inputs
            for pair in ((value, notes), (Value(TFG_CONTROL, f"{value.name}.ctl"), "{}"))
        ]
    attributes |= {"sym_name": Attribute(name), "function_type": Attribute(_function_type(inputs, results))}
    for key, side in (("arg_attrs", inputs), ("res_attrs", results)):
        if op.dialect == "tfg" or any(notes != "{}" for _, notes in side):
            attributes[key] = reader.attribute(f"[{', '.join(notes for _, notes in side)}]")
    op.attributes = attributes | trailing_attributes(reader)
    if reader.at("{") and not reader.at("{-#"):
        reader.region(op, [value for value, _ in inputs if value.name])
    else:
        op.add_region()
    return []


@reads("vhlo.func_v1")
def _versioned_function(reader: Reader, op: Op) -> list[Type]:
    name, inputs, results = _header(reader)
    type = _function_type(inputs or [(Value(Type.of("()")), "")], results or [(Value(Type.of("()")), "")])
    type = re.sub(r"-> \((.*)\)$", r"-> \1", type)
    op.attributes = {
        "sym_name": Attribute(f"#vhlo.string_v1<{name}>"),
        "function_type": Attribute(f"#vhlo.type_v1<!vhlo.func_v1<{type}>>"),
    }
    reader.region(op, [value for value, _ in inputs])
    op.attributes |= reader.dictionary()
    return []


def _header(reader: Reader) -> tuple[str, list[Parameter], list[Parameter]]:
    name = _symbol_name(reader.require(_SYMBOL, "the function's name, such as @main"))
    reader.expect("(", "'(' and the function's arguments")
    inputs = [_parameter(reader) for _ in reader.items(")") if not reader.take("...")]
    if not reader.take("->"):
        return name, inputs, []
    return (
        name,
        inputs,
        [_parameter(reader) for _ in reader.items(")")] if reader.take("(") else [(Value(reader.type()), "{}")],
    )


def _parameter(reader: Reader) -> Parameter:
    value = reader.argument() if reader.at("%") else Value(reader.type())
    notes = print_dictionary(reader.entries()) if reader.take("{") else "{}"
    value.location = reader.location() or value.location
    return value, notes


def _function_type(inputs: list[Parameter], results: list[Parameter]) -> str:
    return " -> ".join(f"({', '.join(value.type.text for value, _ in side)})" for side in (inputs, results))
