"""Builds the tree of groups that a module is drawn and browsed by: functions, regions and name scopes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from explorer.graph.excerpt import Excerpt
from explorer.graph.inlining import InlinedValues
from explorer.graph.leaves import drawn_op, is_leaf
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.module import Module

_MAX_SCOPE_DEPTH = 24
_MAX_SIBLINGS_OF_OUTER_SCOPE = 8

GroupKey = tuple[object, ...]


@dataclass(eq=False, repr=False)
class Group:
    """A Group is a node that can be opened to show its children. A cluster is one that the IR itself does not have."""

    label: str
    kind: Literal["module", "function", "region", "scope", "cluster"]
    children: list[GraphItem] = field(default_factory=list)
    op: Op | None = None  # The group shows this op's regions.
    key: GroupKey = ()  # It stays the same when the groups are built again after an edit.

    def members(self) -> Iterator[GraphItem]:
        """Yields the group's descendants in preorder."""
        for child in self.children:
            yield child
            if isinstance(child, Group):
                yield from child.members()

    @cached_property
    def op_counts(self) -> Counter[str]:
        counts = Counter(child.name for child in self.children if isinstance(child, Op))
        for child in self.children:
            if isinstance(child, Group):
                counts.update(child.op_counts)
        return counts


GraphItem = Group | Op | Value  # A value here is a block argument.


class GroupBuilder:
    """A GroupBuilder makes the groups of a module, or of an excerpt of it."""

    def __init__(self, module: Module, inlined: InlinedValues, excerpt: Excerpt | None) -> None:
        self._module = module
        self._inlined = inlined
        self._excerpt = excerpt
        self.scope_names: dict[Op, str] = {}  # An op that was alone in its name scope shows that scope's name.

    def build(self, op: Op) -> Group:
        """Returns the group that shows an op's regions. If there are several blocks, each gets a group inside it."""
        group = _empty_group(op)
        blocks = [(number, block) for number, region in enumerate(op.regions) for block in region.blocks]
        if len(blocks) == 1:
            group.children = self._items_in(blocks[0][1])
            return group
        for number, block in blocks:
            label = f"region {number}" if len(block.region.blocks) == 1 else block.label or "entry"
            group.children.append(Group(label, "region", self._items_in(block)))
        return group

    def _items_in(self, block: Block) -> list[GraphItem]:
        """Returns a block's arguments and then its ops, which are grouped by name scope."""
        excerpt = self._excerpt
        arguments: list[GraphItem] = [
            argument
            for argument in block.arguments
            if (not excerpt or argument in excerpt.operands) and argument not in self._inlined.roots
        ]
        top = Group("", "scope")
        scopes: dict[str, Group] = {"": top}

        def scope(path: str) -> Group:
            if path not in scopes:
                outer, _, label = path.rpartition("/")
                scopes[path] = Group(label, "scope")
                scope(outer).children.append(scopes[path])
            return scopes[path]

        for op in map(drawn_op, excerpt.ops_in(block) if excerpt else block):
            if op in self._inlined.ops or (excerpt and op not in excerpt.ops):
                continue
            path = "" if op.has_trait(Trait.FUNCTION) else self._module.syntax.scope_path(op).rpartition("/")[0]
            if path not in scopes and path.count("/") > _MAX_SCOPE_DEPTH:
                path = "/".join(path.split("/")[:_MAX_SCOPE_DEPTH])
            scope(path).children.append(op if is_leaf(op) else self.build(op))
        return arguments + _without_outer_scopes(self._without_trivial_scopes(top.children))

    def _without_trivial_scopes(self, items: list[GraphItem]) -> list[GraphItem]:
        """Replaces each name scope that has one child by that child."""
        result: list[GraphItem] = []
        for item in items:
            if isinstance(item, Group) and item.kind == "scope":
                item.children = self._without_trivial_scopes(item.children)
                if len(item.children) == 1:
                    (child,) = item.children
                    if isinstance(child, Op):
                        self.scope_names[child] = item.label
                    elif isinstance(child, Group) and child.kind == "scope":
                        child.label = f"{item.label}/{child.label}"
                    item = child
            result.append(item)
        return result


def _empty_group(op: Op) -> Group:
    op_name = op.name.removeprefix("builtin.")
    if not (op.has_trait(Trait.MODULE) or op.has_trait(Trait.FUNCTION)):
        return Group(op_name, "region", op=op)
    symbol = op.get("sym_name")
    return Group(f"@{symbol}" if symbol else op_name, "module" if op.has_trait(Trait.MODULE) else "function", op=op)


def _without_outer_scopes(items: list[GraphItem]) -> list[GraphItem]:
    """Dissolves a name scope around nearly everything, such as the model's name, since it tells nothing."""
    while True:
        scopes = [item for item in items if isinstance(item, Group) and item.kind == "scope"]
        if len(scopes) != 1 or len(items) > min(_MAX_SIBLINGS_OF_OUTER_SCOPE, len(scopes[0].children)):
            return items
        position = items.index(scopes[0])
        items[position : position + 1] = scopes[0].children
