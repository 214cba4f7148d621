"""Parses the `custom<>` directives of MLIR's own dialects."""

import re
from collections.abc import Iterable

from ir.builtin.attributes import print_array
from ir.builtin.types import Type
from ir.dialects.specs import Element
from ir.mlir.declarative.attributes import NUMBER, any_attribute, parse_type
from ir.mlir.declarative.custom_directives import bracketed, directive, list_text, read, separated, symbol
from ir.mlir.declarative.state import OpState, UnsupportedFormat, name_of
from ir.mlir.directives import DYNAMIC
from ir.mlir.parsers.common import INTEGER
from ir.text.terms import STRING, TermScanner, quote

_VISIBILITY = re.compile(r"(?:public|private|nested)\b")
_PDL_TYPE = re.compile(r"!pdl\.(?:range<(\w+)>|(\w+))")
_DYNAMIC_GEP_INDEX = str(-(2**31))
_LLVM_ARRAY = re.compile(r"array<\s*\d+\s*x\s*(.+?)\s*>")
_LLVM_STRUCT = re.compile(rf"struct<\s*(?:{STRING}\s*,\s*)?(?:packed\s*)?(\(.*\))\s*>")


@directive("DynamicIndexList")
def _dynamic_index_list(state: OpState, values: Element, integers: Element, *more: Element) -> None:
    """Parses a list of numbers and operands, such as `[0, %i]`. Given a place for flags, `[[4]]` is scalable."""
    parser = state.parser
    flags = next((parameter for parameter in more if isinstance(parameter, str)), "")
    constants = [parameter[1] for parameter in more if parameter[0] == "constant"]
    if len(constants) + bool(flags) != len(more) or not {"{}", "nullptr", "Square", "Paren"}.issuperset(constants):
        raise UnsupportedFormat("its list of indices has types or other brackets")
    items, are_scalable = [], []
    for _ in bracketed(parser, "()" if "Paren" in constants else "[]"):
        is_scalable = bool(flags) and parser.take("[")
        if parser.at("%"):
            state.operand(values)
            items.append(DYNAMIC)
        else:
            items.append(parser.require(NUMBER, "a number or a value")[0])
        if is_scalable:
            parser.expect("]")
        are_scalable.append("true" if is_scalable else "false")
    state.set_attribute(integers, print_array(items))
    if flags:
        state.set_attribute(flags, print_array(are_scalable, "i1"))


@directive("memref.GlobalMemrefOpTypeAndInitialValue")
def _global_type_and_value(state: OpState, type: Element, value: Element) -> None:
    """Parses a memref type and any `= uninitialized` or `= dense<...>`, which is a tensor of the same shape."""
    parser = state.parser
    memref = parse_type(parser)
    state.set_attribute(type, memref.text)
    if not parser.take("="):
        return
    if parser.take_word("uninitialized"):
        state.set_attribute(value, "unit")
    else:
        state.set_attribute(value, f"{parser.term('an attribute')} : {Type.tensor(memref.shape, memref.element)}")


@directive("gpu.AsyncDependencies")
def _async_dependencies(state: OpState, token: Element, dependencies: Element) -> None:
    """Parses `async [%a, %b]`, of which either part may be absent."""
    parser = state.parser
    state.set_types(token, [Type.of("!gpu.async.token")] if parser.take_word("async") else [])
    for _ in parser.items("]") if parser.take("[") else ():
        state.operand(dependencies)


@directive("gpu.AllReduceOperation")
def _reduction(state: OpState, operation: Element) -> None:
    state.optional(lambda: state.attribute(operation))


@directive("gpu.LaunchDimType")
def _launch_size_type(state: OpState, type: Element, cluster: Element, *cluster_types: Element) -> None:
    """Parses any `: type` of the sizes of a launch, which are indices otherwise."""
    sizes = parse_type(state.parser) if state.parser.take(":") else Type.of("index")
    state.set_types(type, [sizes])
    for cluster_type in cluster_types:
        state.set_types(cluster_type, [sizes] if state.operands[name_of(cluster)] else [])


@directive("gpu.LaunchFuncOperands")
def _launch_operands(state: OpState, operands: Element, types: Element) -> None:
    for _ in bracketed(state.parser, "()") if state.parser.take_word("args") else ():
        read(state, operands, ":", types)


@directive("llvm.GEPIndices")
def _element_indices(state: OpState, values: Element, integers: Element) -> None:
    parser = state.parser
    items = []
    for _ in separated(parser):
        if parser.at("%"):
            state.operand(values)
            items.append(_DYNAMIC_GEP_INDEX)
        else:
            items.append(parser.require(INTEGER, "an integer or a value")[0])
    state.set_attribute(integers, print_array(items, "i32"))


@directive("llvm.ShuffleType")
def _shuffled_type(state: OpState, source: Element, result: Element, mask: Element) -> None:
    """Gives the result an element for each entry of the mask. It takes no text."""
    vectors = state.types_of(source)
    if not vectors or not vectors[0].is_static:
        raise UnsupportedFormat("it shuffles no vector of a fixed size")
    state.set_types(result, [Type.of(f"vector<{len(_integers(state, mask))}x{vectors[0].element}>")])


@directive("llvm.InsertExtractValueElementType")
def _member_type(state: OpState, member: Element, container: Element, position: Element) -> None:
    """Finds the type at a position in nested structs and arrays. It takes no text."""
    containers = state.types_of(container)
    if not containers:
        raise UnsupportedFormat("its container is not read yet")
    text = containers[0].text
    for index in _integers(state, position):
        text = _llvm_member(text.removeprefix("!llvm."), index)
    is_bare = not Type.of(text).is_well_formed  # Inside an LLVM type, another needs no prefix.
    state.set_types(member, [Type.of(f"!llvm.{text}" if is_bare else text)])


def _integers(state: OpState, element: Element) -> list[int]:
    """Returns the integers in an attribute that is already read."""
    attribute = state.attributes.get(name_of(element))
    try:
        value = attribute.value if attribute else None
    except ValueError:
        value = None
    if not isinstance(value, list) or not all(isinstance(item, int) for item in value):
        raise state.parser.expected(f"a list of integers for '{name_of(element)}' before this")
    return value


def _llvm_member(aggregate: str, index: int) -> str:
    if array := _LLVM_ARRAY.fullmatch(aggregate):
        return array[1]
    if struct := _LLVM_STRUCT.fullmatch(aggregate):
        members = TermScanner.over(struct[1]).term_list()
        if 0 <= index < len(members):
            return members[index]
    raise UnsupportedFormat(f"{aggregate[:60]} has no member {index}")


@directive("transform.SemiFunctionType")
def _semi_function_type(state: OpState, operand: Element, results: Element, _is_optional: Element = "") -> None:
    """Parses `(operand) -> results`, or the operand's type alone."""
    parser = state.parser
    if parser.at("("):
        for values, types in zip((operand, results), parser.function_type(), strict=True):
            state.set_types(values, types)
    else:
        state.type(operand)


@directive("transform.PackedOrDynamicIndexList")
def _packed_or_listed(state: OpState, packed: Element, values: Element, integers: Element) -> None:
    """Parses `*(%all)`, or a list of numbers and operands."""
    if state.parser.take("*"):
        read(state, "(", packed, ")")
        state.set_attribute(integers, print_array([]))
    else:
        _dynamic_index_list(state, values, integers)


@directive("transform.TransformMatchDims")
def _matched_positions(state: OpState, positions: Element, is_inverted: Element, is_all: Element) -> None:
    """Parses `all`, `except(0, 1)` or `0, 1`."""
    parser = state.parser
    items: Iterable[None] = separated(parser)
    if parser.take_word("all"):
        state.set_attribute(is_all, "unit")
        items = ()
    elif parser.take_word("except"):
        state.set_attribute(is_inverted, "unit")
        items = bracketed(parser, "()")
    state.set_attribute(positions, print_array([parser.require(INTEGER, "an integer")[0] for _ in items]))


@directive("transform.ForeachMatchSymbols")
def _matchers_and_actions(state: OpState, matchers: Element, actions: Element) -> None:
    """Parses `@matcher -> @action, ...`."""
    parser = state.parser
    symbols = []
    for _ in separated(parser):
        symbols.append(symbol(parser))
        parser.expect("->")
        symbols.append(symbol(parser))
    state.set_attribute(matchers, list_text(symbols[::2]))
    state.set_attribute(actions, list_text(symbols[1::2]))


@directive("pdl.OperationOpAttributes")
def _named_values(state: OpState, values: Element, names: Element) -> None:
    """Parses any `{"name" = %value, ...}`."""
    parser = state.parser
    found = []
    for _ in parser.items("}") if parser.take("{") else ():
        found.append(parser.term("an attribute"))
        read(state, "=", values)
    state.set_attribute(names, list_text(found))


@directive("pdl.RangeType")
def _range_type(state: OpState, members: Element, result: Element) -> None:
    """Gives a range the kind of its first member. One with no members states its type."""
    if not state.types_of(members):
        read(state, ":", result)
    elif kind := _PDL_TYPE.fullmatch(state.types_of(members)[0].text):
        state.set_types(result, [Type.of(f"!pdl.range<{kind[1] or kind[2]}>")])
    else:
        raise UnsupportedFormat("its members are not of PDL's types")


@directive("pdl.ResultsValueType")
def _results_type(state: OpState, index: Element, result: Element) -> None:
    """Parses `-> type` for one group of results. All of them together are a range of values."""
    if name_of(index) in state.attributes:
        read(state, "->", result)
    else:
        state.set_types(result, [Type.of("!pdl.range<value>")])


@directive("ml_program.SymbolVisibility")
def symbol_visibility(state: OpState, visibility: Element) -> None:
    if word := state.parser.match(_VISIBILITY):
        state.set_attribute(visibility, quote(word[0]))


@directive("ml_program.TypedInitialValue")
def _typed_initial_value(state: OpState, type: Element, value: Element) -> None:
    """Parses `(value) : type`, or only `: type`."""
    parser = state.parser
    if parser.take("("):
        state.set_attribute(value, any_attribute(parser))
        parser.expect(")")
    parser.expect(":")
    state.set_attribute(type, parse_type(parser).text)


@directive("ml_program.TokenOrdering")
def _token_ordering(state: OpState, consumed: Element, produced: Element) -> None:
    """Parses `ordering(%a, %b -> type)`, in which `()` stands for no tokens."""
    parser = state.parser
    read(state, "ordering", "(")
    if parser.take("("):
        parser.expect(")")
    else:
        for _ in separated(parser):
            state.operand(consumed)
    read(state, "->", produced, ")")
