"""Defines a module, which is one tree of ops with the source that it was read from."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from ir.builtin.attributes import Attribute
from ir.core import Block, Op, Value
from ir.dialects import registry
from ir.dialects.traits import Trait
from ir.text.source import InputError, Problem, Source

NameCounts = Counter[str]  # how many names of each stem rewrites have tried


class Syntax(Protocol):
    """A Syntax names and prints ops in the format that their module was read from."""

    name: str  # of its format, its lexer and its kind of notebook cell
    comment: str  # what starts a comment
    suffix: str  # of a file that holds its text
    is_mlir: bool  # whether MLIR's tools read its text as it is

    def print_module(self, module: Module) -> str:
        """Returns the module's present text, in this format."""

    def print_op(self, op: Op, indent: str) -> str:
        """Returns the text of an op that has none of its own."""

    def reprint_operands(self, op: Op, before: list[Value]) -> list[tuple[int, int, str]] | None:
        """Returns the replacements that adjust an op's own text to its new operands, or None if none would do."""

    def print_generic(self, module: Module) -> str:
        """Returns the module in MLIR's generic form."""

    def name_replacement(
        self, added: Sequence[Op], replaced: Op, values: Sequence[Value | None], taken: NameCounts
    ) -> None:
        """Names what a rewrite made. `values` stand in for the results of `replaced`."""

    def is_awaited(self, op: Op) -> bool:
        """Says whether a control input names the op."""

    def scope_path(self, item: Op | Value) -> str:
        """Returns the slash-separated name that the exporting framework gave an op or an argument, if any."""


@dataclass(eq=False, repr=False)
class Module:
    """A Module is a tree of ops, with its source, its format and the edits that rewrites have made."""

    op: Op
    source: Source
    syntax: Syntax
    problems: list[Problem] = field(default_factory=list)
    name: str = ""  # of its file or, among several, of its part or pass
    dialects: tuple[registry.Extension, ...] = ()  # that the user loaded it with
    lookup: registry.Lookup = registry.lookup  # gives its ops their definitions, as MLIR's context does
    # How the ops have drifted from the source, which is all that printing needs to know of edits.
    added: set[Op] = field(default_factory=set)
    erased: set[Op] = field(default_factory=set)
    written_operands: dict[Op, list[Value]] = field(default_factory=dict)
    written_attributes: dict[Op, Mapping[str, Attribute]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.op.is_original:  # A clone's ops keep the order that they had.
            number_ops(self.op)

    @property
    def is_graph(self) -> bool:
        """Says whether its body is a dataflow graph, whose nodes run as the program."""
        return any(region.is_dataflow for region in self.op.regions)

    @property
    def is_edited(self) -> bool:
        """Says whether a step has changed it. Every step erases an op, so rewired operands need no test."""
        return bool(self.added or self.erased)

    def walk(self) -> Iterator[Op]:
        return self.op.walk()

    def use_extensions(self, extensions: Iterable[registry.Extension]) -> None:
        """Defines its ops anew, by its own dialects and then these extensions, which replace any given before."""
        lookup = registry.extended(list(dict.fromkeys([*self.dialects, *extensions])))
        if lookup is not self.lookup:
            self.lookup = lookup
            for op in self.walk():
                op.definition = lookup(op.name)

    def to_text(self, generic: bool = False) -> str:
        with gc_paused():
            return self.syntax.print_generic(self) if generic else self.syntax.print_module(self)

    def functions(self, user: Op | None = None) -> dict[str, Op]:
        """Finds every function with a body, through nested modules. Those in the module of `user` hide others."""
        found: dict[str, Op] = {}
        around = (holder for holder in (user.ancestors() if user else ()) if holder.has_trait(Trait.MODULE))
        holders = list(dict.fromkeys([next(around, self.op), self.op]))
        for holder in holders:
            for op in holder.children():
                if op.has_trait(Trait.MODULE):
                    holders.append(op)
                elif is_function_with_body(op):
                    found.setdefault(str(op.get("sym_name", "")), op)
        return found

    def to_networkx(self) -> Any:
        """Returns a `MultiDiGraph` of the ops, with an edge from each producer to each use, keyed by operand number."""
        import networkx

        graph: Any = networkx.MultiDiGraph()
        graph.add_nodes_from((op, {"name": op.name, "label": op.label, "parent": op.parent}) for op in self.walk())
        for op in self.walk():
            for number, value in enumerate(op.operands):
                if value.producer:
                    graph.add_edge(value.producer, op, number, value=value)
        return graph

    def error(self, op: Op, message: str) -> InputError:
        return self.source.error(op.start, message)

    def clone(self) -> Module:
        with gc_paused():
            ops: dict[Op, Op] = {}
            values: dict[Value, Value] = {}
            root = clone_tree(self.op, ops, values)
            for old, new in ops.items():
                new.set_operands(values.get(operand) or _clone_value(operand, values) for operand in old.operands)
        clone = Module(root, self.source, self.syntax, list(self.problems), self.name, self.dialects, self.lookup)
        if self.is_edited or self.written_operands or self.written_attributes:
            self._copy_edits_to(clone, ops, values)
        return clone

    def _copy_edits_to(self, clone: Module, ops: dict[Op, Op], values: dict[Value, Value]) -> None:
        clone.added = {ops[op] for op in self.added if op in ops}
        clone.written_attributes = {ops[op]: was for op, was in self.written_attributes.items() if op in ops}
        for op, operands in self.written_operands.items():
            if op in ops:
                clone.written_operands[ops[op]] = [values.get(value, value) for value in operands]
        blocks: dict[Block, Block] = {}
        for old, new in ops.items():
            if old.regions:
                blocks.update(zip(old.blocks(), new.blocks(), strict=True))
        # Each erased op gets a stand-in in the clone of its block, so that printing still knows where it was.
        for op in self.erased:
            if op.block in blocks:
                stand_in = Op(op.name, (), op.attributes, op.start)
                stand_in.end, stand_in.block = op.end, blocks[op.block]
                stand_in.preorder, stand_in.postorder = op.preorder, op.postorder
                clone.erased.add(stand_in)

    def __repr__(self) -> str:
        return f"<module {self.name or self.source.name}>"


def number_ops(op: Op, first: int = 0) -> int:
    """Numbers an op and all that it holds, counting from `first`. Returns the next free number."""
    op.preorder = first
    number = first + 1
    for block in op.blocks():
        child = block.first
        while child:  # Every read comes here, so it spares the block's iterator.
            if child.regions:
                number = number_ops(child, number)
            else:
                child.preorder, child.postorder = number, number + 1
                number += 2
            child = child.next
    op.postorder = number
    return number + 1


def unique_name(stem: str, taken: NameCounts, is_written: Callable[[str], bool]) -> str:
    """Returns the first of `stem`, `stem_1`, `stem_2` and so on that neither the source nor a rewrite has used."""
    while True:
        name = f"{stem}_{taken[stem]}" if taken[stem] else stem
        taken[stem] += 1
        if not is_written(name) and (name == stem or name not in taken):
            return name


def _clone_value(value: Value, values: dict[Value, Value], producer: Op | None = None) -> Value:
    clone = values[value] = Value(value.type, value.name, producer)
    clone.location = value.location
    return clone


def clone_tree(op: Op, ops: dict[Op, Op], values: dict[Value, Value]) -> Op:
    """Clones an op with all that it holds, and records each clone in `ops` and `values`.

    The caller sets the operands afterwards, since a graph region may use a value above its definition.
    """
    new = ops[op] = Op(op.name, (), op.attributes, op.start)
    new.end, new.label, new.location = op.end, op.label, op.location
    new.definition, new.preorder, new.postorder = op.definition, op.preorder, op.postorder
    new.is_opaque, new.successors, new.controls = op.is_opaque, op.successors, op.controls
    new.results = [_clone_value(result, values, new) for result in op.results]
    for region in op.regions:
        new_region = new.add_region()
        new_region.is_dataflow = region.is_dataflow
        for block in region.blocks:
            new_block = new_region.add_block(block.label)
            for argument in block.arguments:
                new_block.add_argument(_clone_value(argument, values))
            for child in block:
                new_block.append(clone_tree(child, ops, values))
    return new


@contextmanager
def gc_paused(is_wanted: bool = True) -> Iterator[None]:
    """Pauses Python's garbage collector, which would scan a module again and again as it grows and find nothing."""
    was_enabled = gc.isenabled()
    if is_wanted:
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def is_function_with_body(op: Op) -> bool:
    return op.has_trait(Trait.FUNCTION) and op.has_body
