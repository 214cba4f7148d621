"""Prints a module that was read from a GraphDef, and names the nodes that rewrites add to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count

from ir.analysis.ordering import topological_sort
from ir.builtin.attributes import Attribute
from ir.core import Block, Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Port
from ir.dialects.traits import Trait
from ir.graphdef.attributes import encode_attribute
from ir.graphdef.textproto import Message, StringLiteral, TextProtoReader
from ir.graphdef.values import data_type_of, encode_shape
from ir.mlir.generic import GenericPrinter
from ir.module import Module, NameCounts, unique_name
from ir.printing.listing import Listing
from ir.text.source import Source
from ir.text.terms import quote


def result_names(label: str, ports: Iterable[tuple[str, int]], in_function: bool) -> Iterator[str]:
    """Yields what an input calls each of a node's results, given the name and size of its output ports."""
    if in_function:
        return (f"{label}:{port}:{position}" for port, size in ports for position in range(size))
    return (f"{label}:{position}" if position else label for position in count())


class GraphDefSyntax:
    name = "graphdef"
    comment = "#"
    suffix = ".pbtxt"
    is_mlir = False

    def __init__(self, source: Source) -> None:
        self._source = source
        self.awaited: set[str] = set()  # Control inputs name these nodes.

    @cached_property
    def _reader(self) -> TextProtoReader:
        return TextProtoReader(self._source)

    @cached_property
    def _written_names(self) -> set[str]:
        return set(re.findall(r"""name:?\s*["']([^"'\n]*)""", self._source.abridged.text))

    def print_module(self, module: Module) -> str:
        return Listing(module).text

    def print_op(self, op: Op, indent: str) -> str:
        inputs = [value.name for value in op.operands] + [f"^{label}" for label in op.controls]
        node = Message(
            name=[StringLiteral.of(op.label)],
            op=[StringLiteral.of(op.name[3:])],
            input=[StringLiteral.of(name) for name in inputs],
        )
        if device := op.get("device"):
            node["device"] = [StringLiteral.of(device)]
        values = _derived_attributes(op) | {k: encode_attribute(v) for k, v in op.attributes.items() if k != "device"}
        node["attr"] = [Message(key=[StringLiteral.of(name)], value=[values[name]]) for name in sorted(values)]
        field = "node_def" if _in_function(op) else "node"
        return f"{field} {{{node.to_text(indent + '  ')}\n{indent}}}"

    def reprint_operands(self, op: Op, before: list[Value]) -> list[tuple[int, int, str]] | None:
        fields = self._reader.read(op.start, op.end)
        if op.has_trait(Trait.RETURN_LIKE):
            literals = [literal for entry in fields.messages("ret") for literal in entry.literals("value")]
        else:
            literals = [literal for nodes in fields.values() for literal in nodes[0].literals("input")]
        renamed = {old.name.removesuffix(":0"): new.name for old, new in zip(before, op.operands, strict=True)}
        replacements = []
        for literal in literals:
            name = renamed.get(str(literal).removesuffix(":0"))
            if name and name != str(literal):
                replacements.append((literal.start, literal.end, StringLiteral.of(name).text))
        return replacements

    def print_generic(self, module: Module) -> str:
        clone = module.clone()
        for holder in [op for op in clone.walk() if op.regions]:
            _make_valid_mlir(holder.body)
        return GenericPrinter("", set()).op(clone.op, "") + "\n"

    def name_replacement(
        self, added: Sequence[Op], replaced: Op, values: Sequence[Value | None], taken: NameCounts
    ) -> None:
        if not added:
            return
        # The op that gives the first result takes over the old name, which keeps the text of its users as it is.
        renamed = next((value.producer for value in values if value and value.producer in added), added[-1])
        for op in added:
            stem = f"{replaced.label}/{op.name[3:]}"
            op.label = replaced.label if op is renamed else unique_name(stem, taken, self._written_names.__contains__)
            signature = signatures.find(op.name)
            ports = signature.results if signature else ()
            sizes = [(port.name, len(op.results) - len(ports) + 1 if port.is_variadic else 1) for port in ports]
            for result, name in zip(op.results, result_names(op.label, sizes, _in_function(replaced)), strict=False):
                result.name = name

    def is_awaited(self, op: Op) -> bool:
        return op.label in self.awaited

    def scope_path(self, item: Op | Value) -> str:
        return item.label if isinstance(item, Op) else item.name


def _make_valid_mlir(block: Block) -> None:
    """Turns names into locations and control inputs into an attribute, and defines each value before its uses."""
    ops = list(block)
    for op in ops:
        block.remove(op)
        op.end = op.start  # Its text is not MLIR, so none of it may be printed.
        op.location = f"loc({quote(op.label)})" if op.label else ""
        if op.controls:
            op.attributes = {**op.attributes, "_control_inputs": Attribute.of(list(op.controls))}
        for absent in (value for value in op.operands if not (value.producer or value.block)):
            absent.producer = Op("builtin.unrealized_conversion_cast")
            absent.producer.results.append(absent)
    for op in topological_sort(ops, lambda op: (value.producer for value in op.operands if value.producer)):
        block.append(op)


def _in_function(op: Op) -> bool:
    return op.parent is not None and op.parent.has_trait(Trait.FUNCTION)


def _derived_attributes(op: Op) -> dict[str, Message]:
    """Returns the attributes in which a node states what MLIR leaves to an op's types: `T`, `N` and the like."""
    derived = {}
    if signature := signatures.find(op.name):
        for ports, values in ((signature.operands, op.operands), (signature.results, op.results)):
            for port, members in signatures.spread(ports, values) or ():
                derived.update(_port_attributes(port, [data_type_of(value.type.element) for value in members]))
    if any(result.type.shape is not None for result in op.results):
        derived["_output_shapes"] = Message(list=[Message(shape=[encode_shape(r.type.shape) for r in op.results])])
    return derived


def _port_attributes(port: Port, data_types: list[str]) -> dict[str, Message]:
    if port.is_variadic and port.size == port.type:
        return {port.type: Message(list=[Message(type=data_types)])}
    stated = {port.size: Message(i=[str(len(data_types))])} if port.is_variadic else {}
    return stated if port.type.startswith("DT_") else stated | {port.type: Message(type=data_types[:1])}
