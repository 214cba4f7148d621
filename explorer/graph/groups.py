"""The tree of groups that a module is drawn and browsed by: functions, regions and name scopes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from explorer.graph.excerpt import Excerpt
from explorer.graph.stubs import Stubs, is_leaf, is_wrapped_op
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.module import Module

_DEEPEST_SCOPE = 24

Key = tuple[object, ...]


@dataclass(eq=False, repr=False)
class Group:
    label: str
    kind: str  # "module", "function", "region", "scope", or a "part" that we cut from a crowded group
    children: list[Item] = field(default_factory=list)
    op: Op | None = None  # the one whose regions it shows
    key: Key = ()  # stays the same when the groups are made again after an edit

    def members(self) -> Iterator[Item]:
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


Item = Group | Op | Value  # a value is a block's argument


class Grouper:
    def __init__(self, module: Module, stubs: Stubs, excerpt: Excerpt | None) -> None:
        self._module, self._stubs = module, stubs
        self._excerpt = excerpt
        self.scopes: dict[Op, str] = {}  # the name of the scope that an op was alone in

    def of_op(self, op: Op) -> Group:
        name = op.get("sym_name")
        kind = "module" if op.has_trait(Trait.MODULE) else "function" if op.has_trait(Trait.FUNCTION) else "region"
        group = Group(f"@{name}" if name and kind != "region" else op.name.removeprefix("builtin."), kind, op=op)
        blocks = [(number, block) for number, region in enumerate(op.regions) for block in region.blocks]
        if len(blocks) == 1:
            group.children = self._of_block(blocks[0][1])
        for number, block in blocks if len(blocks) > 1 else ():
            is_alone = len(block.region.blocks) == 1
            group.children.append(
                Group(f"region {number}" if is_alone else block.label or "entry", "region", self._of_block(block))
            )
        return group

    def _of_block(self, block: Block) -> list[Item]:
        excerpt = self._excerpt
        wanted = filter(excerpt.taken.__contains__, block.arguments) if excerpt else block.arguments
        arguments: list[Item] = [argument for argument in wanted if argument not in self._stubs.roots]
        top = Group("", "scope")
        scopes: dict[str, Group] = {"": top}

        def scope(path: str) -> Group:
            if path not in scopes:
                outer, _, label = path.rpartition("/")
                scopes[path] = Group(label, "scope")
                scope(outer).children.append(scopes[path])
            return scopes[path]

        for op in excerpt.contents(block) if excerpt else block:
            op = op.body.first if is_wrapped_op(op) and op.body.first else op
            if op not in self._stubs.ops and (not excerpt or op in excerpt.kept):
                path = "" if op.has_trait(Trait.FUNCTION) else self._module.syntax.scope_path(op).rpartition("/")[0]
                if path not in scopes and path.count("/") > _DEEPEST_SCOPE:
                    path = "/".join(path.split("/")[:_DEEPEST_SCOPE])
                scope(path).children.append(op if is_leaf(op) else self.of_op(op))
        children = self._simplified(top.children)
        # A scope around nearly everything, such as the model's name, tells nothing.
        while len(inner := [child for child in children if isinstance(child, Group) and child.kind == "scope"]) == 1:
            if len(children) > min(8, len(inner[0].children)):
                break
            at = children.index(inner[0])
            children[at : at + 1] = inner[0].children
        return arguments + children

    def _simplified(self, items: list[Item]) -> list[Item]:
        """A scope of one child gives way to it."""
        result: list[Item] = []
        for item in items:
            if isinstance(item, Group) and item.kind == "scope":
                item.children = self._simplified(item.children)
                if len(item.children) == 1:
                    (only,) = item.children
                    if isinstance(only, Op):
                        self.scopes[only] = item.label
                    elif isinstance(only, Group) and only.kind == "scope":
                        only.label = f"{item.label}/{only.label}"
                    item = only
            result.append(item)
        return result
