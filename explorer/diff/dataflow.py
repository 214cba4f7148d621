"""Describes each op of a module by what a lowering tends to keep: what it computes, from what, and in which shape.

A payload op is one that computes on numbers. Its data is traced back through all that only moves data: views, copies,
block arguments, and buffers. So it has the same sources as a tensor op, in a `linalg.generic`, and in a loop nest.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ir.analysis.calls import callees
from ir.analysis.memory import is_memref
from ir.analysis.subgraph import is_definition
from ir.analysis.symbols import mentioned_symbols
from ir.core import Block, Op, Value
from ir.dialects.computations import CONVERSION, computation_of
from ir.dialects.traits import Trait
from ir.module import Module

Sources = frozenset["Node | Hashable"]  # These are payload ops, and the arguments of functions.
_NONE: Sources = frozenset()
_MOST_SOURCES = 8  # An op that gathers more is a source itself, which keeps the sets small.
_MOST_NODES = 200_000  # No call is expanded past so many nodes.


@dataclass(eq=False, slots=True)
class Node:
    """A Node is an op or, in a function that a pass inlined or outlined, that op under one of its calls."""

    op: Op
    number: int  # This is its place in preorder.
    parent: Node | None
    scope: str  # It names the function around it.
    text: int  # It hashes the op's name, attributes and types.
    computation: str  # Only a payload op has one.
    inputs: list[Definition]
    end: int = 0  # The nodes inside it have numbers below this.
    content: int = 0  # It hashes the `text` of the nodes inside it.
    sources: Sources = _NONE  # This is where the data that it reads, or else gives, comes from.
    shape: Hashable = None  # It is that of its result, or of the buffer that it writes.
    users: list[Node] = field(default_factory=list)

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent


Definition = tuple[Node | None, int]  # It is an op with the number of a result or, below zero, of a block argument.


class Dataflow:
    def __init__(self, module: Module, kept: Collection[str]) -> None:
        """`kept` names the functions that the other side has too. The rest are expanded where they are called."""
        self.nodes: list[Node] = []
        self._kept = kept
        self._expandable = {name: op for name, op in module.functions().items() if name not in kept}
        self._definitions: dict[Value, Definition] = {}
        self._sources: dict[Value, Sources] = {}
        self._buffers: dict[Value, Value] = {}  # It leads from a view to the memref that it is a view of.
        self._texts: dict[int, int] = {}  # Ops that are printed alike share their attributes.
        self._called = {self._callee(op) for op in module.walk()} if self._expandable else set()
        self._hosts = _hosts(module, kept)
        for op in module.op.children():
            if op not in self._called:
                self._add(op, None)

    def _callee(self, op: Op) -> Op | None:
        return self._expandable.get(next(iter(callees(op)), "")) if op.has_trait(Trait.CALL) else None

    def _add(self, op: Op, parent: Node | None) -> Node:
        scope = parent.scope if parent else ""
        if op.has_trait(Trait.FUNCTION) and (name := str(op.get("sym_name", ""))) in self._kept:
            scope = name
        scope = self._hosts.get(op, scope)
        inputs = [self._definitions.get(value, (None, 0)) for value in op.operands]
        node = Node(op, len(self.nodes), parent, scope, self._text(op), _computation(op), inputs)
        self.nodes.append(node)
        for producer, _ in inputs:
            if producer:
                producer.users.append(node)
        callee = self._callee(op) if len(self.nodes) < _MOST_NODES else None
        if callee and all(outer.op is not op for outer in node.ancestors()):
            given = self._enter(node, callee.blocks())
        elif op.regions:
            given = self._enter(node, op.blocks())
        else:
            given = self._move(node)
        node.end = len(self.nodes)
        for position, result in enumerate(op.results):
            self._definitions[result] = node, position
            self._buffers.pop(result, None)
            self._sources[result] = given[position] if len(given) == len(op.results) else _NONE.union(*given)
            if is_memref(result) and op.operands and is_memref(op.operands[0]):
                self._buffers[result] = self._buffer(op.operands[0])
        if op.results:
            node.shape = _shape(op.results[0])
        return node

    def _text(self, op: Op) -> int:
        if id(op.attributes) not in self._texts:
            self._texts[id(op.attributes)] = hash(frozenset((key, each.text) for key, each in op.attributes.items()))
        return hash((op.name, self._texts[id(op.attributes)], *(value.type for value in (*op.operands, *op.results))))

    def _move(self, node: Node) -> list[Sources]:
        """Follows the data through an op with no regions, and returns the sources of its results."""
        op = node.op
        written = next(filter(is_memref, reversed(op.operands)), None)
        if op.results or op.has_trait(Trait.RETURN_LIKE) or op.successors or len(op.operands) < 2:
            written = None
        node.sources = _NONE.union(*(self._read(value) for value in op.operands if value is not written))
        given = frozenset([node]) if node.computation or len(node.sources) > _MOST_SOURCES else node.sources
        if written:
            self._sources[self._buffer(written)], node.shape = given, _shape(written)
        return [given]

    def _enter(self, node: Node, blocks: Sequence[Block]) -> list[Sources]:
        """Adds the ops inside an op, and returns the sources of what they yield."""
        op, given, children = node.op, [], []
        arguments = [argument for block in blocks for argument in block.arguments]
        passed = dict(zip(reversed(blocks[0].arguments if blocks else ()), reversed(op.operands), strict=False))
        for position, argument in enumerate(arguments):
            self._definitions[argument] = node, -1 - position
            self._buffers.pop(argument, None)
            if argument in passed:
                self._sources[argument] = self._read(passed[argument])
                if op.has_trait(Trait.CALL):
                    self._definitions[argument] = self._definitions.get(passed[argument], (None, 0))
            elif is_definition(op) and node.scope in ("", op.get("sym_name")):
                self._sources[argument] = frozenset([(node.scope, position)])
        for block in blocks:
            children += [self._add(child, node) for child in block if child not in self._called]
            if block.last and block.last.has_trait(Trait.TERMINATOR) | block.last.has_trait(Trait.RETURN_LIKE):
                given = [self._read(value) for value in block.last.operands] or [children[-1].sources]
        node.content = hash(tuple((child.text, child.content) for child in children))
        writers = [child for child in children if child.shape and not child.op.results]
        if not op.results and op.operands and is_memref(op.operands[-1]):
            node.shape = _shape(op.operands[-1])
            for output, sources in zip(reversed(op.operands), reversed(given), strict=False):
                self._sources[self._buffer(output)] = sources
        elif not op.results and (writers or not given):
            node.shape = writers[-1].shape if writers else None
            given = [child.sources for child in writers or children]
        node.sources = _NONE.union(*given)
        return given

    def _buffer(self, value: Value) -> Value:
        return self._buffers.get(value, value)

    def _read(self, value: Value) -> Sources:
        return _NONE if _is_index(value) else self._sources.get(self._buffer(value), _NONE)


def _hosts(module: Module, kept: Collection[str]) -> dict[Op, str]:
    """Finds the one kept function that names each other symbol, since its ops may have been outlined from there."""
    symbols = {str(op.get("sym_name", "")): op for op in module.op.children()}
    others = {name: op for name, op in symbols.items() if name not in kept and op.regions}
    users: dict[Op, list[str]] = {}
    for name in symbols.keys() & kept if others else ():
        function = symbols[name]
        for mentioned in others.keys() & mentioned_symbols(module.source.text[function.start : function.end]):
            users.setdefault(others[mentioned], []).append(name)
    return {op: names[0] for op, names in users.items() if len(names) == 1}


def _computation(op: Op) -> str:
    """Says what a payload op computes. Arithmetic on indices is no payload, nor is a cast that changes no number."""
    if op.regions or not op.results or not op.operands or _is_index(op.results[0]) or _is_index(op.operands[0]):
        return ""
    computation = computation_of(op.name)
    if computation == CONVERSION and op.operands[0].type.element == op.results[0].type.element:
        return ""
    return computation


def _is_index(value: Value) -> bool:
    return value.type.element == "index"


def _shape(value: Value) -> Hashable:
    return tuple(size for size in value.type.shape or () if size != 1), value.type.element
