"""Holds both sides as one graph, in which a node that they share is computed once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from explorer.checking.tracing.numbering import Numbering
from ir.analysis.ordering import topological_sort
from ir.core import Op, Value
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Graph, Node, Placeholder, Result, regions_of
from kernels.reference import interpreter
from kernels.runtime.cancellation import raise_if_cancelled

MOST_STEPS = 200_000  # A loop that may be endless is given up after so many iterations.
_CACHED_BYTES = 1 << 27  # The values that were computed last are kept, up to this size.


class Side(NamedTuple):
    """A Side is a program's graph, or that of a region in it, with the values of its inputs."""

    graph: Graph
    origins: Sequence[StageOrigin]
    inputs: Sequence[Array]


class Site(NamedTuple):
    """A Site is where the IR computes a node: the op, and the value that it gives or writes."""

    op: Op
    value: Value
    origin: StageOrigin


class JointGraph:
    """A JointGraph lists the old side's nodes and then the new side's, and never holds all their values at once."""

    def __init__(self, old: Side, new: Side) -> None:
        self.sides = old, new
        self.nodes: list[Node] = []
        self.sites: dict[int, Site] = {}
        self.origins: dict[int, StageOrigin] = {}  # These say which op each node was lowered from.
        self.inputs: dict[int, Array] = {}
        self.old, self.new = self._added(old), self._added(new)
        self._numbering = Numbering()
        self._numbers: list[int] = []
        for position in range(len(self.nodes)):
            self._numbers.append(self._number(position, self._numbers))
        firsts: dict[int, int] = {}
        # Each node has the first that value numbering proves it equal to.
        self.leaders = [firsts.setdefault(number, position) for position, number in enumerate(self._numbers)]
        self._cache: dict[int, Array] = {}
        self._cached_bytes = 0

    def outputs(self, old: int, new: int) -> tuple[int, int]:
        """Returns the positions of an output of each side, given their numbers."""
        return self.old[self.sides[0].graph.outputs[old]], self.new[self.sides[1].graph.outputs[new]]

    def _added(self, side: Side) -> range:
        graph, start = side.graph, len(self.nodes)
        self.nodes += [node._replace(operands=tuple([start + k for k in node.operands])) for node in graph.nodes]
        self.inputs |= {start + k: array for k, array in zip(graph.inputs, side.inputs, strict=True)}
        for nodes, results, number in graph.stages:
            if number is not None and number < len(side.origins):
                origin = side.origins[number]
                self.origins |= {start + k: origin for k in nodes}
                for position, value in zip(results, origin.values, strict=False):
                    node = graph.nodes[position]  # A later reshape skips this one, and reads its operand.
                    for k in (position, *(node.operands if node.primitive.is_alias else ())):
                        self.sites.setdefault(start + k, Site(origin.op, value, origin))
        return range(start, len(self.nodes))

    def _number(self, position: int, numbers: Sequence[int]) -> int:
        node = self.nodes[position]
        if node.is_input or regions_of(node.primitive) or isinstance(node.primitive, Result):
            key = ("input", id(self.inputs[position])) if position in self.inputs else position
            return self._numbering.simplified(Node(Placeholder(key), (), node.shape, node.dtype))
        return self._numbering.simplified(node._replace(operands=tuple([numbers[k] for k in node.operands])))

    def merge_proves(self, merged: tuple[int, int], pair: tuple[int, int]) -> bool:
        """Says whether value numbering proves a pair equal, once the new node of `merged` is taken for the old."""
        numbers = self._numbers.copy()
        numbers[merged[1]] = numbers[merged[0]]
        for position in self.descendants([merged[1]])[1:]:
            numbers[position] = self._number(position, numbers)
        return numbers[pair[0]] == numbers[pair[1]]

    def descendants(self, roots: Iterable[int]) -> list[int]:
        """Returns the roots and all that is computed from them, in order."""
        found = set(roots)
        for position in range(min(found, default=len(self.nodes)), len(self.nodes)):
            if not found.isdisjoint(self.nodes[position].operands):
                found.add(position)
        return sorted(found)

    def values(self, wanted: Sequence[int], patches: Mapping[int, Array] = {}) -> list[Array]:
        return [array for _, array in self.run(wanted, patches)]

    def run(self, wanted: Sequence[int], patches: Mapping[int, Array] = {}) -> Iterator[tuple[int, Array]]:
        """Yields the values of some nodes in turn, as they are if `patches` takes the place of others."""
        patched = set(self.descendants(patches))

        def key(position: int) -> int:  # A node that a patch reaches has a negative key.
            return ~position if position in patched else self.leaders[position]

        def operands(k: int) -> list[int]:
            if k in known:
                return []
            return (
                list(map(key, self.nodes[~k].operands)) if k < 0 else [self.leaders[j] for j in self.nodes[k].operands]
            )

        known = self._cache | self.inputs | {~k: x.reshape(self.nodes[k].shape) for k, x in patches.items()}
        steps = {k: operands(k) for k in topological_sort(map(key, wanted), operands)}
        uses = Counter([*map(key, wanted), *(k for each in steps.values() for k in each)])
        known = {k: array for k, array in known.items() if k in uses}

        def taken(k: int) -> Array:
            uses[k] -= 1
            return known[k] if uses[k] else known.pop(k)

        pending = iter([(k, each) for k, each in steps.items() if k not in known])
        for position in wanted:
            while key(position) not in known:
                raise_if_cancelled()
                k, used = next(pending)
                known[k] = interpreter.compute(self.nodes[max(k, ~k)], list(map(taken, used)), MOST_STEPS)
                if k >= 0:
                    self._remember(k, known[k])
            yield position, taken(key(position))

    def _remember(self, position: int, array: Array) -> None:
        if position not in self._cache:
            self._cache[position] = array
            self._cached_bytes += _size(array)
        while self._cached_bytes > _CACHED_BYTES:
            self._cached_bytes -= _size(self._cache.pop(next(iter(self._cache))))


def _size(array: Array) -> int:
    """Returns the bytes of a value. That of a loop is an array of its results."""
    return sum(x.nbytes for x in array) if array.dtype == object else array.nbytes
