"""Parses IREE's directives for the loading, gathering and scattering of parameters."""

import re

from ir.dialects.specs import Element
from ir.mlir.declarative.custom_directives import directive, read, separated
from ir.mlir.declarative.iree.dialects import in_dialects
from ir.mlir.declarative.state import OpState, name_of
from ir.mlir.names import USE

_SCOPE = re.compile(rf"{USE}\s*+::")


@in_dialects(("flow", "stream"), "ParameterReference")
def _reference(state: OpState, scope: Element, key: Element) -> None:
    """Parses `%scope::%key` or `%key`."""
    if _SCOPE.match(state.parser.text, state.parser.pos):
        read(state, scope, "::")
    state.operand(key)


@in_dialects(("stream", "io_parameters"), "ParameterLoadOperations")
def _loads(state: OpState, scope: Element, keys: Element, offsets: Element, types: Element, sizes: Element) -> None:
    for _ in separated(state.parser):
        _reference(state, scope, keys)
        read(state, "[", offsets, "]", ":", types, "{", sizes, "}")
    _merge_repeats(state, keys, scope)


@directive("stream.AsyncParameterGatherOperations")
def _gathers(
    state: OpState,
    scope: Element,
    keys: Element,
    offsets: Element,
    target: Element,
    type: Element,
    size: Element,
    starts: Element,
    ends: Element,
    lengths: Element,
) -> None:
    """Parses rows such as `%scope::%key[%offset] -> %target[%start to %end for %length] : type{%size}`."""
    for _ in separated(state.parser):
        _reference(state, scope, keys)
        read(state, "[", offsets, "]", "->")
        _range(state, target, type, size, starts, ends, lengths)
    _merge_repeats(state, keys, scope, target, type, size)


@directive("stream.AsyncParameterScatterOperations")
def _scatters(
    state: OpState,
    source: Element,
    type: Element,
    size: Element,
    starts: Element,
    ends: Element,
    lengths: Element,
    scope: Element,
    keys: Element,
    offsets: Element,
) -> None:
    """Parses rows such as `%source[%start to %end for %length] : type{%size} -> %scope::%key[%offset]`."""
    for _ in separated(state.parser):
        _range(state, source, type, size, starts, ends, lengths)
        read(state, "->")
        _reference(state, scope, keys)
        read(state, "[", offsets, "]")
    _merge_repeats(state, keys, scope, source, type, size)


def _range(
    state: OpState, resource: Element, type: Element, size: Element, starts: Element, ends: Element, lengths: Element
) -> None:
    read(state, resource, "[", starts, "to", ends, "for", lengths, "]", ":", type, "{", size, "}")


def _merge_repeats(state: OpState, keys: Element, *repeated: Element) -> None:
    """Keeps one of each operand or type that every row repeats."""
    row_count = len(state.operands[name_of(keys)])
    for element in repeated:
        uses, types = state.operands[name_of(element)], state.types_of(element)
        texts = [use.name for use in uses] if isinstance(element, str) else [type.text for type in types]
        if texts and texts != texts[:1] * row_count:
            raise state.parser.expected(f"the same '{name_of(element)}' in each row before this")
        if isinstance(element, str):
            del uses[1:]
        else:
            del types[1:]
