"""All that drawing needs to know of a module, taken at one moment: groups, stubs, and the links between nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property

from explorer.formatting import op_label
from explorer.graph import blocks, parts
from explorer.graph.excerpt import Excerpt
from explorer.graph.groups import Group, Grouper, Item, Key
from explorer.graph.links import Flow, links_of
from explorer.graph.stubs import Stubs, drawn_value, is_wrapped_op
from ir.core import Op, Value
from ir.mlir import lit
from ir.module import Module, collector_paused


class Outline:
    def __init__(
        self, module: Module, only: Collection[Op] = (), marked: Collection[Op] = (), earlier: Outline | None = None
    ) -> None:
        """If `only` holds any ops, the others are left out and cost nothing. A `marked` op is never a mere stub."""
        with collector_paused():
            self.module = module
            excerpt = Excerpt(only) if only else None
            self.ops = list(excerpt.walk(module.op) if excerpt else module.walk())
            self.op_counts = Counter(op.name for op in self.ops)
            self.directives: dict[Op, list[str]] = earlier.directives if earlier and earlier.module is module else {}
            if not excerpt:
                self.directives = lit.directives(module.source, self.ops, module.syntax.comment)
            self.stubs = Stubs(module, self.ops, marked)
            grouper = Grouper(module, self.stubs, excerpt)
            self.root, self.scopes = grouper.of_op(module.op), grouper.scopes
            self.parents: dict[Item, Group] = {}
            self.nodes: dict[Op, Item] = {}  # what stands for each op
            self.rows: dict[Op, list[Value]] = {}  # the stubs on each op
            self.groups: list[Group] = []
            self._index(self.root)
            self.links = list(links_of(self))
            self._subdivide([group for group in self.groups if len(group.children) >= blocks.FEWEST_CHILDREN])
            self._assign_keys(self.root)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.links)

    def ancestors(self, item: Item) -> Iterator[Group]:
        while parent := self.parents.get(item):
            yield parent
            item = parent

    def node_of(self, item: Item) -> Item | None:
        node = self.nodes.get(item) if isinstance(item, Op) else item
        return node if node in self.parents else None

    def ops_of(self, item: Item) -> list[Op]:
        """The ops that selecting an item selects."""
        items = [item, *item.members()] if isinstance(item, Group) else [item]
        ops = (member.op if isinstance(member, Group) else member for member in items)
        return [op for op in ops if isinstance(op, Op)]

    def identity(self, item: Item) -> Hashable:
        """What an item has in common with its counterpart after a step, an edit or a reload."""
        if isinstance(item, Group):
            return item.key
        node = self.node_of(item)
        place = self.parents[node].key if node else ()
        return (place, item.name, op_label(item)) if isinstance(item, Op) else (place, item.name)

    def all_groups(self) -> set[Key]:
        return {group.key for group in self.groups if group is not self.root}

    def _index(self, group: Group) -> None:
        self.groups.append(group)
        if group.op:
            self.nodes[group.op] = group
        roots = self.stubs.roots
        for child in group.children:
            self.parents[child] = group
            if isinstance(child, Group):
                self._index(child)
            elif isinstance(child, Op):
                self.nodes[child] = child
                whole = wrapper if (wrapper := child.parent) and is_wrapped_op(wrapper) else child
                if whole.regions:
                    self.nodes.update(dict.fromkeys(whole.walk(), child))
                if rows := [value for value in map(drawn_value, child.operands) if value in roots]:
                    self.rows[child] = rows
                    for stub in self.stubs.behind(child):
                        self.nodes.setdefault(stub, child)

    def _subdivide(self, crowded: list[Group]) -> None:
        for group in crowded:
            sources = self._sources_within(group)
            for divide in (self._gather_side_work, blocks.gather, parts.split):
                children = group.children
                if divide is not parts.split or len(children) > parts.MOST_CHILDREN:
                    divide(group, sources)
                if len(group.children) != len(children):
                    self._adopt(group)
                    sources = self._sources_within(group)

    def _gather_side_work(self, group: Group, sources: parts.Sources) -> None:
        def is_side_work(child: Item) -> bool:
            feeders = self.flow.feeders(child)
            is_fed_from_here = all(self.parents[feeder] is group for feeder in feeders)
            return isinstance(child, Op) and bool(feeders or child in self.rows) and is_fed_from_here

        blocks.gather_side_work(group, is_side_work, sources)

    def _sources_within(self, group: Group) -> parts.Sources:
        holders: dict[Item, Item] = {child: child for child in group.children}
        holders |= {member: child for child in group.children if isinstance(child, Group) for member in child.members()}
        sources: dict[Item, dict[Item, None]] = {}
        for member, target in holders.items():
            for feeder in self.flow.feeders(member):
                if (source := holders.get(feeder, target)) is not target:
                    sources.setdefault(target, {})[source] = None
        return {target: list(feeders) for target, feeders in sources.items()}

    def _adopt(self, group: Group) -> None:
        for child in group.children:
            is_new = child not in self.parents
            self.parents[child] = group
            if isinstance(child, Group) and is_new:
                self.groups.append(child)
                self._adopt(child)

    def _assign_keys(self, group: Group) -> None:
        seen: Counter[str] = Counter()
        for child in group.children:
            if isinstance(child, Group):
                name = "part" if child.kind == "part" else child.label
                child.key = (*group.key, name, seen[name])
                seen[name] += 1
                self._assign_keys(child)
