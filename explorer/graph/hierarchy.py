"""Indexes a module's tree of groups: each item's parent, and the node that stands for each op."""

from collections.abc import Collection, Iterator

from explorer.graph.excerpt import Excerpt
from explorer.graph.groups import GraphItem, Group, GroupBuilder
from explorer.graph.inlining import InlinedValues
from explorer.graph.leaves import drawn_value, is_single_op_island
from ir.core import Op, Value
from ir.module import Module


class Hierarchy:
    """A Hierarchy is the nodes of a module's graph, nested in groups. It has no edges."""

    def __init__(self, module: Module, excerpt: Excerpt | None, never_inlined: Collection[Op]) -> None:
        self.module = module
        self.ops = list(excerpt.walk(module.op) if excerpt else module.walk())
        self.inlined = InlinedValues(module, self.ops, never_inlined)
        builder = GroupBuilder(module, self.inlined, excerpt)
        self.root = builder.build(module.op)
        self.scope_names = builder.scope_names
        self.groups: list[Group] = []
        self.parents: dict[GraphItem, Group] = {}
        self.nodes: dict[Op, GraphItem] = {}  # An op with no node of its own maps to the node that shows it.
        self.inlined_operands: dict[Op, list[Value]] = {}
        self._index(self.root)

    def ancestors(self, item: GraphItem) -> Iterator[Group]:
        """Yields the groups around an item, innermost first."""
        while parent := self.parents.get(item):
            yield parent
            item = parent

    def node_of(self, item: GraphItem) -> GraphItem | None:
        """Returns the node that stands for an item, or None if it has none here."""
        node = self.nodes.get(item) if isinstance(item, Op) else item
        return node if node in self.parents else None

    def ops_of(self, item: GraphItem) -> list[Op]:
        """Returns the ops that selecting an item selects."""
        items = [item, *item.members()] if isinstance(item, Group) else [item]
        ops = (member.op if isinstance(member, Group) else member for member in items)
        return [op for op in ops if isinstance(op, Op)]

    def _index(self, group: Group) -> None:
        self.groups.append(group)
        if group.op:
            self.nodes[group.op] = group
        for child in group.children:
            self.parents[child] = group
            if isinstance(child, Group):
                self._index(child)
            elif isinstance(child, Op):
                self._index_leaf(child)

    def _index_leaf(self, op: Op) -> None:
        """Makes an op the node of itself, its island, the ops in its region, and the ops that are inlined into it."""
        self.nodes[op] = op
        parent = op.parent
        outermost = parent if parent and is_single_op_island(parent) else op
        if outermost.regions:
            self.nodes.update(dict.fromkeys(outermost.walk(), op))
        roots = self.inlined.roots
        if operands := [value for value in map(drawn_value, op.operands) if value in roots]:
            self.inlined_operands[op] = operands
            for inlined in self.inlined.ops_inlined_into(op):
                self.nodes.setdefault(inlined, op)

    def _index_clusters(self, group: Group) -> None:
        """Records the clusters that were just made among a group's children."""
        for child in group.children:
            is_new = child not in self.parents
            self.parents[child] = group
            if isinstance(child, Group) and is_new:
                self.groups.append(child)
                self._index_clusters(child)
