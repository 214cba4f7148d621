"""Parses IREE's directives for lists of operands."""

import re

from ir.builtin.attributes import print_array
from ir.builtin.types import Type
from ir.dialects.specs import Element
from ir.mlir.declarative.attributes import any_attribute, parse_type
from ir.mlir.declarative.custom_directives import bracketed, directive, list_text, read, separated
from ir.mlir.declarative.iree.sized_types import read_sizes
from ir.mlir.declarative.state import OpState, name_of
from ir.mlir.parsers.common import INTEGER

_ACCESS = re.compile(r"(?:ro|wo|rw)\b")
_ACCESS_BITS = {"ro": "1 : i32", "wo": "2 : i32", "rw": "3 : i32"}


@directive("util.TypedValueList")
def _typed_values(state: OpState, type: Element, values: Element, types: Element) -> None:
    """Parses `[%a, %b]`, all of a type that is already known."""
    for _ in bracketed(state.parser, "[]"):
        state.operand(values)
    state.set_types(types, state.types_of(type) * len(state.operands[name_of(values)]))


@directive("util.ValueTypeList")
def _values_with_types(state: OpState, values: Element, types: Element) -> None:
    for _ in bracketed(state.parser, "[]"):
        read(state, values, ":", types)


@directive("util.RangeList")
def _ranges(state: OpState, offsets: Element, lengths: Element) -> None:
    for _ in separated(state.parser):
        read(state, "[", offsets, "for", lengths, "]")


@directive("flow.ShapedOperandList")
def _shaped_operands(state: OpState, values: Element, types: Element, sizes: Element) -> None:
    for _ in separated(state.parser):
        read(state, values, ":", types)
        read_sizes(state, sizes)


@directive("stream.DispatchOperands")
def _dispatch_operands(state: OpState, values: Element, offsets: Element, ends: Element, lengths: Element) -> None:
    for _ in bracketed(state.parser, "()"):
        state.operand(values)
        if state.parser.take("["):
            read(state, offsets, "to", ends, "for", lengths, "]")


@directive("stream.DispatchResources")
def _dispatch_resources(
    state: OpState,
    resources: Element,
    types: Element,
    sizes: Element,
    offsets: Element,
    lengths: Element,
    accesses: Element,
) -> None:
    bits = []
    for _ in separated(state.parser):
        bits.append(_ACCESS_BITS[state.parser.require(_ACCESS, "ro, wo or rw")[0]])
        read(state, resources, "[", offsets, "for", lengths, "]", ":", types, "{", sizes, "}")
    state.set_attribute(accesses, list_text(bits))


@directive("stream.PackSliceRanges")
def _slice_ranges(state: OpState, intervals: Element, sizes: Element, offsets: Element) -> None:
    """Parses `[start, end] = %size, ...`, each of which has an offset for its result."""
    parser = state.parser
    bounds: list[str] = []
    for _ in separated(parser):
        if not parser.at("["):  # The list may be empty, or end with a comma.
            break
        for before in "[,":
            parser.expect(before)
            bounds.append(f"{parser.require(INTEGER, 'an integer')[0]} : index")
        read(state, "]", "=", sizes)
    state.set_attribute(intervals, list_text(bounds))
    state.set_types(offsets, [Type.of("index")] * (len(bounds) // 2))


@directive("stream.ConstantValueList")
def _constants(state: OpState, types: Element, sizes: Element, values: Element) -> None:
    texts = []
    for _ in separated(state.parser):
        read(state, types, "{", sizes, "}", "=")
        texts.append(any_attribute(state.parser))
    state.set_attribute(values, list_text(texts))


@directive("hal.Bindings", "hal.BindingTable", "hal_loader.DispatchBindings")
def _bindings(state: OpState, buffers: Element, types: Element, offsets: Element, lengths: Element) -> None:
    for _ in separated(state.parser):
        read(state, "(", buffers, ":", types, ")", "[", offsets, ",", lengths, "]")


@directive("hal.DeviceQueueAffinityList")
def _device_queues(state: OpState, devices: Element, types: Element, affinities: Element) -> None:
    for _ in bracketed(state.parser, "[]"):
        read(state, "(", devices, ",", affinities, ":", types, ",")
        parse_type(state.parser)
        state.parser.expect(")")


@directive("vm.BranchTableCases")
def _branch_table(
    state: OpState,
    default: Element,
    default_operands: Element,
    default_types: Element,
    cases: Element,
    operands: Element,
    types: Element,
) -> None:
    """Parses `default: ^block(%a : type), 0: ^block, ...`, whose cases count up."""
    read(state, "default", ":")
    _successor(state, default, default_operands, default_types)
    counts: list[str] = []
    while state.parser.take(","):
        read(state, str(len(counts)), ":")
        counts.append(str(_successor(state, cases, operands, types)))
    state.set_attribute(f"${state.value_spec(operands).segments}", print_array(counts, "i32"))


def _successor(state: OpState, block: Element, operands: Element, types: Element) -> int:
    """Parses a block's label with any operands, and counts those."""
    state.successor(block)
    count = 0
    if state.parser.take("("):
        for _ in state.parser.items(":"):
            state.operand(operands)
            count += 1
        for _ in state.parser.items(")"):
            state.type(types)
    return count
