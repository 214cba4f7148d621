"""Constants, weights and their broadcasts, which are drawn as a line on their user and not as nodes."""

import re
from collections.abc import Collection

from explorer.formatting import shortened, type_text
from ir.analysis.constants import is_constant
from ir.analysis.subgraph import is_control, is_definition, is_wrapper, origin
from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module

_MANY_ARGUMENTS = 8
_LONGEST_LITERAL = 120
_FLOAT = re.compile(r"\d+\.\d*(?:[eE][-+]?\d+)?")
_SPECIAL_FLOATS = {"0xFF800000": "-inf", "0x7F800000": "inf", "0x7FC00000": "nan"}


def is_leaf(op: Op) -> bool:
    """An op with no regions, or with just the one scalar op of a reduction."""
    return not op.regions or (not is_wrapper(op) and not is_definition(op) and bool(sole_op(op)))


def sole_op(op: Op) -> Op | None:
    blocks = [block for region in op.regions for block in region.blocks]
    first = blocks[0].first if len(blocks) == 1 else None
    if (
        not first
        or first.regions
        or first.next is None
        or first.next.next
        or not first.next.has_trait(Trait.RETURN_LIKE)
    ):
        return None
    return first if is_wrapper(op) or set(first.operands) <= set(blocks[0].arguments) else None


def is_wrapped_op(op: Op) -> bool:
    """An island that only wraps one op, which is then drawn in its place."""
    return op.has_trait(Trait.ISLAND) and sole_op(op) is not None


def drawn_value(value: Value) -> Value:
    return origin(value) if value.producer and is_wrapped_op(value.producer) else value


def may_be_a_stub(op: Op) -> bool:
    return is_constant(op) or op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.PREPARES_WEIGHT)


class Stubs:
    def __init__(self, module: Module, ops: list[Op], marked: Collection[Op] = ()) -> None:
        self._module = module
        self.roots: dict[Value, Value] = {}  # of each stub, the constant or weight that it comes from
        self.ops: set[Op] = set()
        users: dict[Value, list[Op]] = {}
        for op in ops:
            if not (op.parent and op.has_trait(Trait.RETURN_LIKE) and is_wrapped_op(op.parent)):
                for operand in op.operands:
                    users.setdefault(drawn_value(operand), []).append(op)

        def has_plain_users(value: Value) -> bool:
            return value in users and all(
                is_leaf(user) and not user.has_trait(Trait.RETURN_LIKE) for user in users[value]
            )

        for op in ops:
            for block in (region.blocks[0] for region in op.regions if region.blocks):
                if len(block.arguments) > _MANY_ARGUMENTS:
                    self.roots.update(
                        (a, a) for a in block.arguments if a in users and self._is_weight(a) and has_plain_users(a)
                    )
            if (
                len(op.results) == 1
                and has_plain_users(op.results[0])
                and op not in marked
                and (root := self._root(op))
            ):
                self.roots[op.results[0]] = root
                self.ops.add(op)

    def _is_weight(self, argument: Value) -> bool:
        """JAX names a weight by its path in the parameter tree. With no names, any float may be one."""
        name = self._module.syntax.scope_path(argument)
        return "['" in name if name and argument.location else argument.type.element.startswith(("f", "bf", "!"))

    def _root(self, op: Op) -> Value | None:
        if is_constant(op) or (op.has_trait(Trait.GRAPH_INPUT) and op.results[0].type.is_resource):
            return op.results[0]
        operands = [drawn_value(value) for value in op.operands if not is_control(value)]
        if operands and op.has_trait(Trait.PREPARES_WEIGHT) and all(value in self.roots for value in operands):
            return self.roots[operands[0]]
        return None

    def behind(self, op: Op) -> list[Op]:
        """The stub ops that sit on an op."""
        found = [op]
        for user in found:
            producers = (drawn_value(operand).producer for operand in user.operands)
            found += [producer for producer in producers if producer and producer in self.ops and producer not in found]
        return found[1:]

    def text(self, value: Value) -> str:
        root = self.roots[value]
        if root.producer and (literal := small_literal(root.producer.attributes.get("value"))):
            return literal
        path = self._module.syntax.scope_path(root.producer or root)
        name = path.rpartition("[")[2].strip("]'\"") if root.producer is None else ""
        is_variable = root.type.is_resource
        name = name or ("weight" if is_variable else "const" if root.producer else root.name)
        return f"{shortened(name, 16)} {type_text((value if is_variable else root).type)}"


def small_literal(attribute: Attribute | None) -> str:
    """A splat or a short list of numbers, as its text has it."""
    text = attribute.summary(_LONGEST_LITERAL).partition(" : ")[0] if attribute else ""
    if '"' in text or "resource" in text or "…" in text:
        return ""
    text = text.removeprefix("dense<").removesuffix(">")
    text = _FLOAT.sub(lambda number: f"{float(number[0]):.5g}", text)
    return shortened(_SPECIAL_FLOATS.get(text, text), 26)
