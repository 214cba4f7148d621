"""Parses IREE's directives for symbols, the values of globals and plain types."""

import re

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.dialects.specs import Element
from ir.mlir.declarative.attributes import any_attribute, parse_type
from ir.mlir.declarative.custom_directives import bracketed, directive, list_text, symbol
from ir.mlir.declarative.iree.dialects import in_dialects, shared
from ir.mlir.declarative.mlir_directives import symbol_visibility
from ir.mlir.declarative.state import OpState, UnsupportedFormat, name_of
from ir.text.terms import SYMBOL, quote, unquote

_SYMBOL = re.compile(SYMBOL)
_LIST = re.compile(r"!util\.list<(.+)>")


shared("SymbolVisibility")(symbol_visibility)


@shared("SymbolAlias")
def _symbol_alias(state: OpState, name: Element, target: Element) -> None:
    """Parses `@target as("name")`. With no `as`, the name is the target's."""
    parser = state.parser
    reference = parser.require(_SYMBOL, "a symbol such as @name")[0]
    state.set_attribute(target, reference)
    if parser.take_word("as"):
        parser.expect("(")
        state.set_attribute(name, parser.term("an attribute"))
        parser.expect(")")
    else:
        state.set_attribute(name, quote(unquote(reference[1:])))


@in_dialects(("flow", "stream"), "DispatchEntryPoints")
def _entry_points(state: OpState, entry_points: Element) -> None:
    """Parses `@executable::@export`, or several in braces."""
    parser = state.parser
    items = parser.items("}") if parser.take("{") else [None]
    symbols = [symbol(parser) for _ in items]
    state.set_attribute(entry_points, list_text(symbols))


@shared("TypeOrAttr")
def _type_or_attribute(state: OpState, type: Element, value: Element) -> None:
    """Parses `: type`, `= value` or both. A value alone gives its own type."""
    parser = state.parser
    stated = parse_type(parser) if parser.take(":") else None
    if stated is None or parser.at("="):
        parser.expect("=", "':' or '='")
        state.set_attribute(value, any_attribute(parser))
        stated = stated or _type_of(state.attributes[name_of(value)])
    state.set_attribute(type, stated.text)


def _type_of(attribute: Attribute) -> Type:
    type = Type.of("i1") if attribute.summary() in ("true", "false") else attribute.type
    if type is None:
        raise UnsupportedFormat("C++ gives the type of its value")
    return type


@shared("TypeAlias")
def _type_alias(state: OpState, encoding: Element, storage: Element) -> None:
    """Parses `encoding as storage`, or one type that is both."""
    parser = state.parser
    type = parse_type(parser)
    state.set_attribute(encoding, type.text)
    state.set_types(storage, [parse_type(parser) if parser.take_word("as") else type])


@shared("OperandTypeList")
def _operand_types(state: OpState, types: Element) -> None:
    state.set_types(types, [parse_type(state.parser) for _ in bracketed(state.parser, "()")])


@directive("vm.ResultTypeList")
def _result_types(state: OpState, attribute: Element) -> None:
    types = [parse_type(state.parser).text for _ in bracketed(state.parser, "()")]
    state.set_attribute(attribute, list_text(types))


@directive("util.ListTypeGet")
def _list_type_get(state: OpState, list_type: Element, element: Element) -> None:
    """Parses `list -> element`, or the list's type alone."""
    type = state.type(list_type)
    state.set_types(element, [parse_type(state.parser) if state.parser.take("->") else _element_of(state, type)])


@directive("util.ListTypeSet")
def _list_type_set(state: OpState, list_type: Element, element: Element) -> None:
    """Parses `element -> list`, or the list's type alone."""
    first = parse_type(state.parser)
    if state.parser.take("->"):
        state.type(list_type)
        state.set_types(element, [first])
    else:
        state.set_types(list_type, [first])
        state.set_types(element, [_element_of(state, first)])


def _element_of(state: OpState, list_type: Type) -> Type:
    found = _LIST.fullmatch(list_type.text)
    if not found:
        raise state.parser.source.error(state.parser.end, f"expected a !util.list, found {list_type.text[:60]}")
    return Type.of("!util.variant" if found[1] == "?" else found[1])
