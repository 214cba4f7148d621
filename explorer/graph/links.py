"""Follows a graph's edges from node to node."""

from collections import defaultdict
from collections.abc import Iterable

from explorer.graph.edges import Edge
from explorer.graph.groups import Item
from ir.analysis.ordering import topological_sort


class Flow:
    """A Flow holds each node's predecessors and successors, and takes slices of the graph along them."""

    def __init__(self, edges: Iterable[Edge]) -> None:
        self._predecessors: dict[Item, list[Item]] = defaultdict(list)
        self._successors: dict[Item, list[Item]] = defaultdict(list)
        self._valueless_edges: set[tuple[Item, Item]] = set()
        for source, target, value, _ in edges:
            self._predecessors[target].append(source)
            self._successors[source].append(target)
            if value is None:
                self._valueless_edges.add((source, target))

    def data_predecessors(self, item: Item) -> list[Item]:
        """Returns the nodes whose values an item uses."""
        predecessors = self._predecessors.get(item, [])
        if not self._valueless_edges:
            return predecessors
        return [source for source in predecessors if (source, item) not in self._valueless_edges]

    def producers(self, items: Iterable[Item]) -> list[Item]:
        """Returns the backward slice of some items: they themselves, and all that they depend on."""
        return topological_sort(items, lambda item: self._predecessors.get(item, ()))

    def users(self, items: Iterable[Item]) -> list[Item]:
        """Returns the forward slice of some items: they themselves, and all that depends on them."""
        return topological_sort(items, lambda item: self._successors.get(item, ()))

    def neighbours(self, items: Iterable[Item]) -> list[Item]:
        """Returns the predecessors and successors of some items, and then the items themselves."""
        items = list(items)
        adjacent: list[Item] = []
        for item in items:
            adjacent += self._predecessors.get(item, ())
            adjacent += self._successors.get(item, ())
        return adjacent + items

    def between(self, items: Iterable[Item]) -> list[Item]:
        """Returns all that lies on a path from one of the items to another."""
        items = list(items)
        forward_slice = set(self.users(items))
        return [item for item in self.producers(items) if item in forward_slice]
