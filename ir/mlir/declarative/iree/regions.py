"""Parses IREE's directives for regions, with their arguments."""

from itertools import takewhile

from ir.builtin.types import Type
from ir.core import Value
from ir.dialects.specs import Element
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.custom_directives import bracketed, directive, list_text, read
from ir.mlir.declarative.iree.dialects import in_dialects
from ir.mlir.declarative.iree.sized_types import read_sizes, tied_results
from ir.mlir.declarative.state import OpState, UnsupportedFormat, name_of


def _arguments(parser: OpAsmParser, brackets: str = "()") -> list[Value]:
    return [parser.argument() for _ in bracketed(parser, brackets)]


@in_dialects(("hal",), "WorkgroupCountRegion", "ExportConditionRegion")
def _function_region(state: OpState, region: Element) -> None:
    """Parses `(%name: type, ...) -> types { ... }`. Those types only repeat what the region returns."""
    parser = state.parser
    arguments = _arguments(parser)
    parser.expect("->")
    parser.type_list()
    state.region(region, arguments)


@in_dialects(("flow", "stream"), "WorkgroupCountRegion")
def _workgroups_region(state: OpState, region: Element) -> None:
    if state.parser.take_word("workgroups"):
        _function_region(state, region)


@directive("flow.DispatchWorkgroupsCountRegion")
def _count_region(state: OpState, region: Element) -> None:
    if state.parser.take_word("count"):
        _function_region(state, region)


@directive("flow.DispatchWorkgroupBody")
def _workgroup_body(state: OpState, _operand_types: Element, _result_types: Element, region: Element) -> None:
    state.region(region, _arguments(state.parser))


def _captures(state: OpState, operands: Element, types: Element, sizes: Element) -> list[Value]:
    """Parses `(%operand as %argument: type{%size}, ...)`, and returns the region's arguments."""
    parser = state.parser
    arguments = []
    for _ in bracketed(parser, "()"):
        read(state, operands, "as")
        name = parser.argument_name()
        read(state, ":", types, "{", sizes, "}")
        arguments.append(Value(state.types_of(types)[-1], name))
    return arguments


@directive("stream.ExplicitResourceRegion")
def _explicit_resource_region(
    state: OpState, operands: Element, types: Element, sizes: Element, region: Element
) -> None:
    state.region(region, _captures(state, operands, types, sizes))


@directive("stream.ResourceRegion")
def _resource_region(
    state: OpState,
    operands: Element,
    types: Element,
    sizes: Element,
    results: Element,
    result_sizes: Element,
    ties: Element,
    region: Element,
) -> None:
    arguments = _captures(state, operands, types, sizes)
    if state.parser.take("->"):
        tied_results(state, operands, types, results, result_sizes, ties)
    state.region(region, arguments)


@directive("pcf.ParallelExecutionBody")
def _parallel_body(
    state: OpState,
    inits: Element,
    init_types: Element,
    sizes: Element,
    results: Element,
    ties: Element,
    region: Element,
    leading_count: Element = "",
    _has_leading: Element = "",
) -> None:
    """Parses `-> (leading) execute(%ref = %init, ...)[indices] : (types of refs) -> (results) { ... }`."""
    parser = state.parser
    leading = _arguments(parser) if leading_count and parser.take("->") else []
    read(state, "execute")
    names, are_tied = [], []
    for _ in parser.items(")") if parser.take("(") else ():
        names.append(parser.argument_name())
        are_tied.append(parser.take("="))
        if are_tied[-1]:
            state.operand(inits)
    indices = _arguments(parser, "[]")
    types: list[Type] = []
    if names:
        parser.expect(":")
        types = parser.type_list()
        parser.expect("->")
        for _ in bracketed(parser, "()"):
            state.type(results)
            read_sizes(state, sizes)
    result_types = state.types_of(results)
    if not len(names) == len(types) == len(result_types):
        raise parser.expected(f"a type and a result for each of its {len(names)} references")
    state.set_types(init_types, [type for type, is_tied in zip(result_types, are_tied, strict=True) if is_tied])
    state.set_attribute(ties, list_text([str(is_tied).lower() for is_tied in are_tied]))
    if leading_count:
        state.set_attribute(leading_count, f"{len(leading)} : i64")
    state.region(region, [*leading, *map(Value, types, names), *indices])


@directive("pcf.InferNumIndexArgs")
def _index_count(state: OpState, region: Element, leading_count: Element, count: Element) -> None:
    """Counts the indices that end a region's arguments. It takes no text."""
    regions, leading = state.regions[name_of(region)], state.attributes.get(name_of(leading_count))
    if not regions or leading is None:
        raise UnsupportedFormat("it counts the arguments of a region that is not read yet")
    arguments = regions[0].arguments[leading.value :]
    indices = takewhile(lambda argument: argument.type.text == "index", reversed(arguments))
    state.set_attribute(count, f"{len(list(indices))} : i64")
