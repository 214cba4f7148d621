"""Parses tosa's `custom<>` directive, and the syntax that its ops have in versions of MLIR other than 22."""

import re

from ir.dialects import spec_tables
from ir.dialects.specs import Element, OpSpec, ValueSpec
from ir.mlir.declarative.attributes import any_attribute, parse_attribute, parse_type
from ir.mlir.declarative.custom_directives import directive, list_text
from ir.mlir.declarative.state import OpState, name_of
from ir.mlir.directives import DYNAMIC

_CLAUSE = re.compile(r"(\w+)(?=[(<])")
_RETIRED = ("tosa.div", "tosa.fully_connected", "tosa.int_div", "tosa.reduce_prod")
_RENAMED = {"tosa.variable.read": "tosa.variable_read", "tosa.variable.write": "tosa.variable_write"}
_FORMAT: list[Element] = [
    ("operands",),
    ("custom", "Clauses"),
    ("attr-dict",),
    ":",
    ("functional-type", ("operands",), ("results",)),
]


def other_version(op_name: str) -> OpSpec | None:
    """Returns a spec that takes any number of operands, as older versions need, and the clauses of newer ones."""
    if op_name in _RENAMED:
        return spec_tables.find(_RENAMED[op_name])
    spec = spec_tables.find(op_name) if op_name.startswith("tosa.") else None
    if spec is None and op_name not in _RETIRED:
        return None
    return OpSpec(
        op_name,
        arguments=(ValueSpec("inputs", "variadic"), *(spec.attributes.values() if spec else ())),
        results=spec.results if spec else (ValueSpec("output"),),
        format=_FORMAT,
    )


@directive("tosa.Clauses")
def _clauses(state: OpState) -> None:
    """Parses attributes that are written like `stride([1, 2])` or `nan_mode<IGNORE>`."""
    parser = state.parser
    while (clause := _CLAUSE.match(parser.text, parser.pos)) and (spec := state.spec.attributes.get(clause[1])):
        parser.advance(clause.end())
        is_bracketed = parser.take("(")
        state.set_attribute(spec.name, parse_attribute(parser, spec))
        if is_bracketed:
            parser.expect(")")


@directive("tosa.VariableOpTypeOrInitialValue")
def _variable_type_or_value(state: OpState, shape: Element, element: Element, initial_value: Element) -> None:
    """Parses `= dense<...> : tensor<...>` or `: tensor<...>`."""
    parser = state.parser
    if parser.take("="):
        state.set_attribute(initial_value, any_attribute(parser))
        type = state.attributes[name_of(initial_value)].type
    else:
        parser.expect(":")
        type = parse_type(parser)
    if type is None or not type.container or type.shape is None:
        raise parser.expected("a ranked tensor type")
    sizes = [DYNAMIC if size is None else str(size) for size in type.shape]
    literal = list_text(sizes) if len(set(sizes)) > 1 else "".join(sizes[:1])
    state.set_attribute(shape, f"dense<{literal}> : tensor<{len(sizes)}xindex>")
    state.set_attribute(element, type.element_type.text)
