"""Gathers all that drawing needs to know of a module: its groups, its inlined values, and its edges."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from functools import cached_property

from explorer.formatting import op_label
from explorer.graph import clustering, partitioning
from explorer.graph.adjacency import Adjacency
from explorer.graph.edges import edges_of
from explorer.graph.excerpt import Excerpt
from explorer.graph.groups import GraphItem, Group, GroupKey
from explorer.graph.hierarchy import Hierarchy
from ir.core import Op
from ir.mlir import lit
from ir.module import Module, gc_paused


class Outline(Hierarchy):
    """An Outline is a snapshot of a module as a graph of nested groups, with clusters in the groups that are large.

    If `only` holds any ops, the others are left out and cost nothing. A `marked` op always has a node of its own.
    An excerpt takes its lit directives from the `earlier` outline, since finding them needs the whole module.
    """

    def __init__(
        self, module: Module, only: Collection[Op] = (), marked: Collection[Op] = (), earlier: Outline | None = None
    ) -> None:
        with gc_paused():
            super().__init__(module, Excerpt(only) if only else None, never_inlined=marked)
            self.op_counts = Counter(op.name for op in self.ops)
            self.directives: dict[Op, list[str]] = {}
            if not only:
                self.directives = lit.directives(module.source, self.ops, module.syntax.comment)
            elif earlier and earlier.module is module:
                self.directives = earlier.directives
            self.edges = list(edges_of(self))
            large_groups = [group for group in self.groups if len(group.children) >= clustering.MIN_CHILDREN]
            for group in large_groups:
                self._add_clusters(group)
            _assign_keys(self.root)

    @cached_property
    def adjacency(self) -> Adjacency:
        return Adjacency(self.edges)

    def identity(self, item: GraphItem) -> Hashable:
        """Returns what an item has in common with its counterpart after a step, an edit or a reload."""
        if isinstance(item, Group):
            return item.key
        node = self.node_of(item)
        parent_key = self.parents[node].key if node else ()
        return (parent_key, item.name, op_label(item)) if isinstance(item, Op) else (parent_key, item.name)

    def all_groups(self) -> set[GroupKey]:
        """Returns the keys of all the groups that can be opened."""
        return {group.key for group in self.groups if group is not self.root}

    def _add_clusters(self, group: Group) -> None:
        """Clusters the ops on weights, then the repeated blocks, and partitions the group if it is still too large."""
        predecessors = self._sibling_predecessors(group)
        for add_clusters in (self._cluster_weight_ops, clustering.cluster_repeated_blocks, partitioning.partition):
            count_before = len(group.children)
            add_clusters(group, predecessors)
            if len(group.children) != count_before:
                self._index_clusters(group)
                predecessors = self._sibling_predecessors(group)

    def _cluster_weight_ops(self, group: Group, predecessors: partitioning.Predecessors) -> None:
        def has_only_local_operands(child: GraphItem) -> bool:
            producers = self.adjacency.data_predecessors(child)
            has_operands = bool(producers) or child in self.inlined_operands
            return isinstance(child, Op) and has_operands and all(self.parents[node] is group for node in producers)

        clustering.cluster_weight_ops(group, has_only_local_operands, predecessors)

    def _sibling_predecessors(self, group: Group) -> partitioning.Predecessors:
        """Returns, for each child of a group, the siblings whose values it or its descendants use."""
        child_around: dict[GraphItem, GraphItem] = {child: child for child in group.children}
        for child in group.children:
            if isinstance(child, Group):
                child_around.update(dict.fromkeys(child.members(), child))
        predecessors: dict[GraphItem, dict[GraphItem, None]] = {}
        for member, target in child_around.items():
            for producer in self.adjacency.data_predecessors(member):
                source = child_around.get(producer)
                if source is not None and source is not target:
                    predecessors.setdefault(target, {})[source] = None
        return {target: list(sources) for target, sources in predecessors.items()}


def _assign_keys(group: Group) -> None:
    """Keys each group by its path of labels. A cluster's label changes with its contents, so only its place counts."""
    seen: Counter[str] = Counter()
    for child in group.children:
        if isinstance(child, Group):
            name = child.kind if child.kind == "cluster" else child.label
            child.key = (*group.key, name, seen[name])
            seen[name] += 1
            _assign_keys(child)
