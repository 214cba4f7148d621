"""Finds the constants, weights and their broadcasts, which are drawn inline on their users and not as nodes."""

import re
from collections.abc import Collection

from explorer.formatting import shortened, type_text
from explorer.graph.leaves import drawn_value, is_leaf, is_single_op_island
from ir.analysis.constants import is_constant, literal_of
from ir.analysis.subgraph import is_control
from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module

_MANY_ARGUMENTS = 8  # A block with more arguments than this is taken to receive weights.
_MAX_LITERAL_LENGTH = 120
_FLOAT = re.compile(r"\d+\.\d*(?:[eE][-+]?\d+)?")
_SPECIAL_FLOATS = {"0xFF800000": "-inf", "0x7F800000": "inf", "0x7FC00000": "nan"}


def may_be_inlined(op: Op) -> bool:
    """Says whether an op is of a kind that can be drawn inline. Its operands and users decide whether it is."""
    return is_constant(op) or op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.PREPARES_WEIGHT)


class InlinedValues:
    """InlinedValues holds the values that are drawn as a line of text on their users, and the ops that define them."""

    def __init__(self, module: Module, ops: list[Op], never_inlined: Collection[Op] = ()) -> None:
        self._module = module
        self.roots: dict[Value, Value] = {}  # Each inlined value comes from this constant or weight.
        self.ops: set[Op] = set()
        users = _drawn_users(ops)

        def has_only_leaf_users(value: Value) -> bool:
            if value not in users:
                return False
            return all(is_leaf(user) and not user.has_trait(Trait.RETURN_LIKE) for user in users[value])

        for op in ops:
            for region in op.regions:
                if region.blocks and len(region.blocks[0].arguments) > _MANY_ARGUMENTS:
                    for argument in region.blocks[0].arguments:
                        if has_only_leaf_users(argument) and self._is_weight(argument):
                            self.roots[argument] = argument
            if len(op.results) == 1 and has_only_leaf_users(op.results[0]) and op not in never_inlined:
                if root := self._root(op):
                    self.roots[op.results[0]] = root
                    self.ops.add(op)

    def _is_weight(self, argument: Value) -> bool:
        """Guesses whether a block argument is a weight."""
        name = self._module.syntax.scope_path(argument)
        if name and argument.location:
            return "['" in name  # JAX names a weight by its path in the parameter tree.
        return argument.type.element.startswith(("f", "bf", "!"))

    def _root(self, op: Op) -> Value | None:
        """Returns the constant or weight that an op defines or only prepares, or None if it computes something."""
        if is_constant(op) or (op.has_trait(Trait.GRAPH_INPUT) and op.results[0].type.is_resource):
            return op.results[0]
        operands = [drawn_value(value) for value in op.operands if not is_control(value)]
        if operands and op.has_trait(Trait.PREPARES_WEIGHT) and all(value in self.roots for value in operands):
            return self.roots[operands[0]]
        return None

    def ops_inlined_into(self, op: Op) -> list[Op]:
        """Returns the inlined ops that feed an op, directly or through one another."""
        found = [op]
        for user in found:
            producers = (drawn_value(operand).producer for operand in user.operands)
            found += [producer for producer in producers if producer and producer in self.ops and producer not in found]
        return found[1:]

    def text(self, value: Value) -> str:
        """Returns the line that stands for an inlined value: a small literal, or else a name and a type."""
        root = self.roots[value]
        if root.producer and (literal := small_literal(literal_of(root.producer))):
            return literal
        type = value.type if root.type.is_resource else root.type
        return f"{shortened(self._name(root), 16)} {type_text(type)}"

    def _name(self, root: Value) -> str:
        if root.producer is None:
            last_key = self._module.syntax.scope_path(root).rpartition("[")[2].strip("]'\"")
            if last_key:
                return last_key
        if root.type.is_resource:
            return "weight"
        return "const" if root.producer else root.name


def _drawn_users(ops: list[Op]) -> dict[Value, list[Op]]:
    """Returns the users of each value, looking through single-op islands."""
    users: dict[Value, list[Op]] = {}
    for op in ops:
        if op.has_trait(Trait.RETURN_LIKE) and op.parent and is_single_op_island(op.parent):
            continue
        for operand in op.operands:
            users.setdefault(drawn_value(operand), []).append(op)
    return users


def small_literal(attribute: Attribute | None) -> str:
    """Returns a splat or a short list of numbers as text, or "" for any other attribute."""
    text = attribute.summary(_MAX_LITERAL_LENGTH).partition(" : ")[0] if attribute else ""
    if '"' in text or "resource" in text or "…" in text:
        return ""
    text = text.removeprefix("dense<").removesuffix(">")
    text = _FLOAT.sub(lambda number: f"{float(number[0]):.5g}", text)
    return shortened(_SPECIAL_FLOATS.get(text, text), 26)
