"""Finds the first wrong value of a joint graph.

Values that agree are matched, by value numbering or by their numbers. Wrong values agree with nothing, so their
counterparts are found by experiment, as in the rectification of a circuit: a new value stands for an old one if
putting the old in its place makes later values agree again.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from explorer.checking.locating.agreement import Sketch, Tolerance, are_apart
from explorer.checking.locating.joint import JointGraph
from ir.analysis.ordering import topological_sort
from kernels.primitives.dtypes import Array

_MOST_MERGES = 16  # So many pairs are tried by value numbering alone, before the sides are run.
_MOST_PATCHES = 300
_MOST_PARTNERS = 6  # A new value is tried against so many old ones.
_HORIZON = 48  # A patch must make one of the next so many values agree.


class Culprit(NamedTuple):
    """A Culprit is a pair of nodes that should agree and do not, though the new one is made from matched values."""

    old: int
    new: int
    values: tuple[Array, Array]
    cone: list[int]  # These new nodes lead from the matched values to it.


class Matching:
    """A Matching explains why a pair of outputs differ."""

    def __init__(self, graph: JointGraph, outputs: tuple[int, int], tolerance: Tolerance) -> None:
        self._graph, self._outputs, self._tolerance = graph, outputs, tolerance
        self._sources = _sources(graph)
        self._sketches: dict[int, Sketch] = {}
        behind = topological_sort(outputs, lambda k: graph.nodes[k].operands)
        named = sorted(k for k in behind if k in graph.sites or k in graph.inputs or k in outputs)
        self._named = [k for k in named if math.prod(graph.nodes[k].shape)]
        # Each new node that is matched has its old counterpart.
        self._matches = {k: graph.leaders[k] for k in named if k in graph.new and graph.leaders[k] in graph.old}

    def by_numbering(self) -> Culprit | None:
        """Finds the culprit if the sides differ in only one place, which takes a run only as far as that."""
        for old, new in islice(self._candidates(), _MOST_MERGES):
            if self._graph.nodes[old].shape == self._graph.nodes[new].shape:
                if self._graph.merge_proves((old, new), self._outputs):
                    return self._confirmed(old, new)
        return None

    def by_numbers(self) -> Culprit | None:
        self._match_sketches()
        if self._outputs[1] in self._matches and self._agree(self._outputs[0], self._sketch(self._outputs[1])):
            return None
        for old, new in islice(self._candidates(), _MOST_PATCHES):
            if (old, new) == self._outputs or self._is_mended_by(old, new):
                return self._confirmed(old, new)
        return self._confirmed(*self._outputs)

    def _sketch(self, position: int) -> Sketch:
        return self._sketches[self._graph.leaders[position]]

    def _agree(self, old: int, new: Sketch) -> bool:
        return self._sketch(old).agrees_with(new, self._tolerance)

    def _match_sketches(self) -> None:
        graph = self._graph
        for position, array in graph.run(sorted({graph.leaders[k] for k in self._named})):
            self._sketches[position] = Sketch(array)
        olds = self._by_size(k for k in self._named if k in graph.old)
        for new in self._named:
            if new in graph.new and new not in self._matches:
                sketch = self._sketch(new)
                if (old := next((k for k in olds[sketch.size] if self._agree(k, sketch)), None)) is not None:
                    self._matches[new] = old

    def _by_size(self, positions: Iterable[int]) -> dict[int, list[int]]:
        groups = defaultdict[int, list[int]](list)
        for position in positions:
            groups[math.prod(self._graph.nodes[position].shape)].append(position)
        return groups

    def _cone(self, root: int) -> list[int]:
        """Returns the nodes behind a new one, as far back as the matched ones."""
        nodes = self._graph.nodes
        return topological_sort([root], lambda k: [j for j in nodes[k].operands if j not in self._matches])

    def _candidates(self) -> Iterator[tuple[int, int]]:
        """Yields the pairs that may be the culprit: the new nodes in order, each with the likeliest old ones."""
        graph, sources = self._graph, self._sources
        cone = set(self._cone(self._outputs[1]))
        matched = {graph.leaders[k] for k in self._matches.values()}
        olds = self._by_size(k for k in self._named if k in graph.old)
        for new in self._named:
            if new == self._outputs[1]:
                yield self._outputs
            elif new in cone and new in graph.sites and graph.sites[new].op.operands:
                node = graph.nodes[new]
                alike = (k for k in olds[math.prod(node.shape)] if graph.nodes[k].dtype == node.dtype)
                related = [k for k in alike if sources[k] & sources[new] or not (sources[k] and sources[new])]
                related.sort(key=lambda k: ((sources[k] ^ sources[new]).bit_count(), graph.leaders[k] in matched))
                yield from ((old, new) for old in related[:_MOST_PARTNERS])

    def _is_mended_by(self, old: int, new: int) -> bool:
        """Says whether an old value in the place of a new one makes a later one agree, and changes the output."""
        graph, (old_output, output) = self._graph, self._outputs
        patches = {new: graph.values([old])[0]}
        patch = self._sketch(old)
        named = set(self._named)
        later = [k for k in graph.descendants([new])[1:] if k in named and (k not in self._matches or k == output)]
        olds = self._by_size(k for k in graph.descendants([old])[1:] if k in named and k in graph.old)
        for position, array in graph.run(later[:_HORIZON], patches):
            sketch = Sketch(array)
            if position == output:
                return self._agree(old_output, sketch)
            if sketch.is_splat or patch.agrees_with(sketch, self._tolerance):
                continue
            if any(self._agree(k, sketch) for k in olds[sketch.size]):
                # A value may differ and do no harm, as the terms of a softmax do if they are all shifted.
                return not self._agree(output, Sketch(graph.values([output], patches)[0]))
        return False

    def _confirmed(self, old: int, new: int) -> Culprit | None:
        """Returns a pair as the culprit if it differs even when it is computed from the very values of the old side."""
        graph, cone = self._graph, self._cone(new)
        reads = {j: self._matches[j] for k in cone for j in graph.nodes[k].operands if j in self._matches}
        reads = {k: match for k, match in reads.items() if graph.leaders[k] != graph.leaders[match]}
        before, after, *exact = graph.values([old, new, *reads.values()])
        patches = {k: x.astype(graph.nodes[k].dtype) for k, x in zip(reads, exact, strict=True)}
        for array in (after, *graph.values([new] if patches else [], patches)):
            if not are_apart(before, array, self._tolerance).any():
                return None
        return Culprit(old, new, (before, after), cone)


def _sources(graph: JointGraph) -> list[int]:
    """Returns the inputs that each node is computed from, as a set of bits. Equal inputs have one bit."""
    bits: dict[object, int] = {}
    sources: list[int] = []
    for position, node in enumerate(graph.nodes):
        own = 1 << bits.setdefault(graph.leaders[position], len(bits)) if node.is_input else 0
        for k in node.operands:
            own |= sources[k]
        sources.append(own)
    return sources
