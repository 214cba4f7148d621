"""Walks an assembly format over an op's text, and fills an OpState."""

import inspect
import re
from collections.abc import Sequence
from functools import cache

from ir.dialects.specs import Element
from ir.mlir.declarative.custom_directives import DIRECTIVES, CustomDirective
from ir.mlir.declarative.state import OpState, UnsupportedFormat, name_of

_EMPTY_REGION = re.compile(r"\{\s*+\}")


def read_elements(state: OpState, elements: Sequence[Element], implied: Element = "") -> None:
    """Reads some elements in turn. The unit attribute `implied` has no text, as the group that it is in shows it."""
    for element in elements:
        if element == implied:
            state.set_attribute(element, "unit")
        elif not isinstance(element, str):
            _directive(state, element)
        elif element.startswith("$"):
            _variable(state, element)
        elif not _take_literal(state, element):
            raise state.parser.expected(f"'{element}'")


def _take_literal(state: OpState, literal: str) -> bool:
    parser = state.parser
    if literal[0].isalpha() or literal[0] == "_":
        return parser.take_word(literal)
    return not (literal == "-" and parser.at("->")) and parser.take(literal)


def _variable(state: OpState, variable: str) -> None:
    spec, name = state.spec, name_of(variable)
    if name in spec.attributes:
        if spec.attributes[name].default is None:
            state.attribute(variable)
        else:
            state.optional(lambda: state.attribute(variable))
    elif name in spec.values:
        state.operand_list(variable)
    elif state.value_spec(variable) in spec.regions:
        state.region_list(variable)
    else:
        state.successor_list(variable)


def _directive(state: OpState, element: Element) -> None:
    parser = state.parser
    match element:
        case ["attr-dict"]:
            if parser.at("{"):
                state.attributes |= parser.dictionary()
        case ["attr-dict-with-keyword"]:
            if parser.take_word("attributes"):
                state.attributes |= parser.dictionary()
        case ["prop-dict"]:
            if parser.at("<"):
                state.attributes |= parser.dictionary()
        case ["qualified", inner]:  # The whole text is read wherever the stripped one is.
            read_elements(state, [inner])
        case ["type", values]:
            state.type_list(values)
        case ["functional-type", inputs, results]:
            for values, types in zip((inputs, results), parser.function_type(), strict=True):
                state.set_types(values, types)
        case ["operands"]:
            state.operand_list(element)
        case ["regions"]:
            state.region_list(element)
        case ["successors"]:
            state.successor_list(element)
        case ["optional", anchor, present, otherwise]:
            _optional_group(state, anchor, present, otherwise)
        case ["oilist", *clauses]:
            _clauses(state, clauses)
        case ["custom", name, *parameters]:
            _custom(state, name, parameters)
        case _:
            raise UnsupportedFormat(f"its format has `{element[0]}` where no text can stand for it")


def _optional_group(state: OpState, anchor: Element, present: Sequence[Element], otherwise: Sequence[Element]) -> None:
    """Reads a group, whose first element shows whether it is there."""
    first = present[0]
    implied = anchor if anchor != first and state.spec.is_unit(anchor) else ""
    if isinstance(first, str) and not first.startswith("$"):
        is_present = _take_literal(state, first)
    else:
        is_region = any(first == f"${region.name}" for region in state.spec.regions)
        is_empty = is_region and state.parser.match(_EMPTY_REGION)  # MLIR takes that for no region.
        is_present = not is_empty and state.optional(lambda: read_elements(state, [first]))
    read_elements(state, present[1:] if is_present else otherwise, implied)


def _clauses(state: OpState, clauses: list[Sequence[Element]]) -> None:
    """Reads an `oilist`, whose clauses come in any order, each at most once."""
    while clause := next((clause for clause in clauses if _take_literal(state, str(clause[0]))), None):
        clauses.remove(clause)
        read_elements(state, clause[1:], state.spec.flag_of(clause))


def _custom(state: OpState, name: str, parameters: Sequence[Element]) -> None:
    dialect = state.spec.name.partition(".")[0]
    parse = _directives().get(f"{dialect}.{name}") or _directives().get(name)
    if parse is None or not _accepts(parse, len(parameters)):
        raise UnsupportedFormat(f"custom<{name}> is in C++")
    parse(state, *parameters)


@cache
def _directives() -> dict[str, CustomDirective]:
    """Fills the table of directives on first use, since most files need none."""
    from ir.mlir.declarative import iree, mlir_directives, tosa  # noqa: F401

    return DIRECTIVES


@cache
def _accepts(parse: CustomDirective, count: int) -> bool:
    """Says whether a directive takes so many parameters. Another dialect's directive of the same name may not."""
    try:
        inspect.signature(parse).bind(*[None] * (1 + count))
    except TypeError:
        return False
    return True
