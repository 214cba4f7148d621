"""Parses IREE's types with their sizes, such as `tensor<?xf32>{%n}`, and results that are tied to operands."""

import re
from collections.abc import Iterator, Sequence

from ir.builtin.attributes import print_dictionary
from ir.builtin.types import Type
from ir.dialects.specs import Element
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.attributes import parse_type
from ir.mlir.declarative.custom_directives import bracketed, directive, list_text, read, separated
from ir.mlir.declarative.iree.dialects import shared
from ir.mlir.declarative.state import OpState, UnsupportedFormat, name_of
from ir.mlir.names import USE

_UNTIED = -1
_USE = re.compile(USE)
_SIZES = re.compile(rf"\{{\s*+{USE}\s*+[,}}]")  # No region or dictionary starts like this.


def _one_or_several(parser: OpAsmParser) -> Iterator[None]:
    """Yields once for each item of a list of results, whose parentheses are optional."""
    return parser.items(")") if parser.take("(") else separated(parser)


def read_sizes(state: OpState, sizes: Element) -> None:
    parser = state.parser
    if _SIZES.match(parser.text, parser.pos):
        for _ in bracketed(parser, "{}"):
            state.operand(sizes)


@shared("SizeAwareType")
def _size_aware_type(state: OpState, type: Element, size: Element) -> None:
    if not isinstance(size, str):
        raise UnsupportedFormat("its size refers to another operand")
    read(state, type, "{", size, "}")


@shared("ShapedTypeList")
def _shaped_types(state: OpState, types: Element, second: Element, third: Element = "") -> None:
    """Parses types with their sizes. With three parameters, the second takes the same types as the first."""
    for _ in separated(state.parser):
        state.type(types)
        read_sizes(state, third or second)
    if third:
        state.set_types(second, state.types_of(types))


@shared("ShapedTiedResult")
def _shaped_tied_result(state: OpState, type: Element, sizes: Element, ties: Element = "") -> None:
    """Parses `%operand as type{sizes}`, which is tied to the first operand, or `type{sizes}`."""
    is_tied = state.parser.match(_USE)
    if is_tied:
        read(state, "as")
    state.type(type)
    read_sizes(state, sizes)
    if ties:
        _set_ties(state, ties, [0 if is_tied else _UNTIED])


def _tied_type(parser: OpAsmParser, names: Sequence[str], types: Sequence[Type]) -> tuple[int, Type]:
    """Parses `type`, `%operand` or `%operand as type`. Returns the operand's position, and the type."""
    tied = parser.match(_USE)
    if not tied:
        return _UNTIED, parse_type(parser)
    candidates = [name.removesuffix("#0") for name in names[: len(types)]]
    name = tied[0].removesuffix("#0")
    if name not in candidates:
        raise parser.source.error(tied.start(), f"expected one of its operands to tie a result to, found {name}")
    position = candidates.index(name)
    return position, parse_type(parser) if parser.take_word("as") else types[position]


def _set_ties(state: OpState, ties: Element, positions: Sequence[int]) -> None:
    if positions:
        state.set_attribute(ties, list_text([f"{position} : index" for position in positions]))


@shared("TiedFunctionResultList")
def _unsized_results(state: OpState, operands: Element, types: Element, results: Element, ties: Element) -> None:
    tied_results(state, operands, types, results, "", ties)


def tied_results(
    state: OpState, operands: Element, types: Element, results: Element, sizes: Element, ties: Element
) -> None:
    """Parses the results of a function type. They have sizes only if there is an element to take them."""
    positions = [_tied_result(state, operands, types, results, sizes) for _ in _one_or_several(state.parser)]
    _set_ties(state, ties, positions)


def _tied_result(state: OpState, operands: Element, types: Element, results: Element, sizes: Element) -> int:
    """Parses one result, and returns the position of the operand that it is tied to."""
    names = [use.name for use in state.operands[name_of(operands)]]
    position, type = _tied_type(state.parser, names, state.types_of(types))
    state.types.setdefault(name_of(results), []).append(type)
    if sizes:
        read_sizes(state, sizes)
    return position


@shared("ShapedFunctionType")
def _shaped_function_type(
    state: OpState,
    operands: Element,
    types: Element,
    sizes: Element,
    results: Element,
    result_sizes: Element,
    ties: Element,
) -> None:
    for _ in bracketed(state.parser, "()"):
        state.type(types)
        read_sizes(state, sizes)
    state.parser.expect("->")
    tied_results(state, operands, types, results, result_sizes, ties)


@shared("ShapedFunctionSignature")
def _signature(state: OpState, type: Element, ties: Element, of_arguments: Element, of_results: Element) -> None:
    """Parses `(%name: type {attributes}, ...) -> results`, whose names serve only to tie results."""
    parser = state.parser
    names, inputs, argument_attributes = [], [], []
    for _ in bracketed(parser, "()"):
        names.append(parser.argument_name())
        parser.expect(":")
        inputs.append(parse_type(parser))
        argument_attributes.append(_dictionary_text(parser))
    positions, results, result_attributes = [], [], []
    if parser.take("->"):
        has_parentheses = parser.at("(")
        for _ in _one_or_several(parser):
            position, result = _tied_type(parser, names, inputs)
            positions.append(position)
            results.append(result)
            result_attributes.append(_dictionary_text(parser) if has_parentheses else "{}")
    state.set_attribute(type, f"({', '.join(map(str, inputs))}) -> ({', '.join(map(str, results))})")
    _set_ties(state, ties, positions)
    for attribute, dictionaries in ((of_arguments, argument_attributes), (of_results, result_attributes)):
        if dictionaries:
            state.set_attribute(attribute, list_text(dictionaries))


def _dictionary_text(parser: OpAsmParser) -> str:
    return print_dictionary(parser.entries() if parser.take("{") else {})


@directive("stream.EncodedShapedFunctionType")
def _encoded_function_type(
    state: OpState,
    operands: Element,
    types: Element,
    sizes: Element,
    encodings: Element,
    dims: Element,
    results: Element,
    result_sizes: Element,
    result_encodings: Element,
    result_dims: Element,
    ties: Element,
) -> None:
    """Parses a function type in which a resource follows the tensor that it holds: `tensor{dims} in resource{size}`."""
    parser = state.parser
    tensors = []
    for _ in bracketed(parser, "()"):
        tensors.append(_encoding(state, dims))
        state.type(types)
        read_sizes(state, sizes)
    state.set_attribute(encodings, list_text(tensors))
    parser.expect("->")
    tensors, positions = [], []
    for _ in _one_or_several(parser):
        tensors.append(_encoding(state, result_dims))
        positions.append(_tied_result(state, operands, types, results, result_sizes))
    state.set_attribute(result_encodings, list_text(tensors))
    _set_ties(state, ties, positions)


def _encoding(state: OpState, dims: Element) -> str:
    """Parses any `tensor{dims} in`, and returns the tensor's type."""
    parser = state.parser
    with parser.lookahead():
        if state.optional(lambda: parse_type(parser)) and _SIZES.match(parser.text, parser.pos):
            parser.skip_group()
        if not parser.take_word("in"):
            return "!util.unused"
    tensor = parse_type(parser)
    read_sizes(state, dims)
    read(state, "in")
    return tensor.text
