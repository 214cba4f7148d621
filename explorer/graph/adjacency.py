"""Follows a graph's edges from node to node."""

from collections import defaultdict
from collections.abc import Iterable

from explorer.graph.edges import Edge
from explorer.graph.groups import GraphItem
from ir.analysis.ordering import topological_sort


class Adjacency:
    """An Adjacency holds each node's predecessors and successors, and takes slices of the graph along them."""

    def __init__(self, edges: Iterable[Edge]) -> None:
        self._predecessors: dict[GraphItem, list[GraphItem]] = defaultdict(list)
        self._successors: dict[GraphItem, list[GraphItem]] = defaultdict(list)
        self._valueless_edges: set[tuple[GraphItem, GraphItem]] = set()
        for source, target, value, _ in edges:
            self._predecessors[target].append(source)
            self._successors[source].append(target)
            if value is None:
                self._valueless_edges.add((source, target))

    def data_predecessors(self, item: GraphItem) -> list[GraphItem]:
        """Returns the nodes whose values an item uses."""
        predecessors = self._predecessors.get(item, [])
        if not self._valueless_edges:
            return predecessors
        return [source for source in predecessors if (source, item) not in self._valueless_edges]

    def producers(self, items: Iterable[GraphItem]) -> list[GraphItem]:
        """Returns the backward slice of some items: they themselves, and all that they depend on."""
        return topological_sort(items, lambda item: self._predecessors.get(item, ()))

    def users(self, items: Iterable[GraphItem]) -> list[GraphItem]:
        """Returns the forward slice of some items: they themselves, and all that depends on them."""
        return topological_sort(items, lambda item: self._successors.get(item, ()))

    def neighbours(self, items: Iterable[GraphItem]) -> list[GraphItem]:
        """Returns the predecessors and successors of some items, and then the items themselves."""
        items = list(items)
        adjacent: list[GraphItem] = []
        for item in items:
            adjacent += self._predecessors.get(item, ())
            adjacent += self._successors.get(item, ())
        return adjacent + items

    def between(self, items: Iterable[GraphItem]) -> list[GraphItem]:
        """Returns all that lies on a path from one of the items to another."""
        items = list(items)
        forward_slice = set(self.users(items))
        return [item for item in self.producers(items) if item in forward_slice]
