"""Parses modules, and the functions of every dialect that writes them as `func` does."""

import re
from collections.abc import Callable

from ir.builtin.attributes import Attribute, print_dictionary
from ir.builtin.types import TFG_CONTROL, Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import parses, region_with_block, trailing_attributes
from ir.text.terms import SYMBOL, quote, unquote

_SYMBOL = re.compile(SYMBOL)
_VISIBILITY = re.compile(r"(?:public|private|nested)\b")

Parameter = tuple[Value, str]  # It is an argument or a result, with the text of its attribute dictionary.
ParseResults = Callable[[list[Value]], list[Type]]  # If it parses none, they are parsed in the usual way.


def _symbol_name(found: re.Match[str]) -> str:
    return quote(unquote(found[0][1:]))


@parses("builtin.module")
def _module(parser: OpAsmParser, op: Op) -> list[Type]:
    name = parser.match(_SYMBOL)
    attributes = {"sym_name": Attribute(_symbol_name(name))} if name else {}
    op.attributes = attributes | trailing_attributes(parser)
    region_with_block(parser, op)
    return []


@parses("func.func", "tfr.func", "tfg.func", "ml_program.func", "ml_program.subgraph")
def parse_function(parser: OpAsmParser, op: Op, parse_results: ParseResults | None = None) -> list[Type]:
    """Parses the syntax of `func.func`. `parse_results` may take over after the arrow, and is given the arguments."""
    attributes = {}
    if visibility := parser.match(_VISIBILITY):
        attributes["sym_visibility"] = Attribute(quote(visibility[0]))
    if op.dialect == "tfg" and parser.take_word("generic"):
        attributes["generic"] = Attribute("unit")
    name, inputs, results = _header(parser, parse_results)
    if op.dialect == "tfg":
        inputs = _with_control_tokens(inputs)
    attributes |= {"sym_name": Attribute(name), "function_type": Attribute(_function_type(inputs, results))}
    for key, side in (("arg_attrs", inputs), ("res_attrs", results)):
        if op.dialect == "tfg" or any(dictionary != "{}" for _, dictionary in side):
            attributes[key] = parser.attribute(f"[{', '.join(dictionary for _, dictionary in side)}]")
    op.attributes = attributes | trailing_attributes(parser)
    if parser.at("{") and not parser.at("{-#"):
        parser.region(op, [value for value, _ in inputs if value.name])
    else:
        op.add_region()
    return []


@parses("vhlo.func_v1")
def _versioned_function(parser: OpAsmParser, op: Op) -> list[Type]:
    name, inputs, results = _header(parser)
    nothing = [(Value(Type.of("()")), "")]  # VHLO prints an empty list of types as this.
    type = _function_type(inputs or nothing, results or nothing)
    type = re.sub(r"-> \((.*)\)$", r"-> \1", type)
    op.attributes = {
        "sym_name": Attribute(f"#vhlo.string_v1<{name}>"),
        "function_type": Attribute(f"#vhlo.type_v1<!vhlo.func_v1<{type}>>"),
    }
    parser.region(op, [value for value, _ in inputs])
    op.attributes |= parser.dictionary()
    return []


def _with_control_tokens(arguments: list[Parameter]) -> list[Parameter]:
    """Follows each argument with the control token that it brings in a tfg function."""
    parameters = []
    for value, dictionary in arguments:
        parameters += [(value, dictionary), (Value(TFG_CONTROL, f"{value.name}.ctl"), "{}")]
    return parameters


def _header(
    parser: OpAsmParser, parse_results: ParseResults | None = None
) -> tuple[str, list[Parameter], list[Parameter]]:
    name = _symbol_name(parser.require(_SYMBOL, "the function's name, such as @main"))
    parser.expect("(", "'(' and the function's arguments")
    inputs = [_parameter(parser) for _ in parser.items(")") if not parser.take("...")]
    if not parser.take("->"):
        return name, inputs, []
    if parse_results and (types := parse_results([value for value, _ in inputs])):
        return name, inputs, [(Value(type), "{}") for type in types]
    if parser.take("("):
        return name, inputs, [_parameter(parser) for _ in parser.items(")")]
    return name, inputs, [(Value(parser.type()), "{}")]


def _parameter(parser: OpAsmParser) -> Parameter:
    value = parser.argument() if parser.at("%") else Value(parser.type())
    dictionary = print_dictionary(parser.entries()) if parser.take("{") else "{}"
    value.location = parser.location() or value.location
    return value, dictionary


def _function_type(inputs: list[Parameter], results: list[Parameter]) -> str:
    return " -> ".join(f"({', '.join(value.type.text for value, _ in side)})" for side in (inputs, results))
