"""Finds the first wrong value of a joint graph.

Values that agree are matched, by value numbering or by their numbers. Wrong values agree with nothing, so their
counterparts are found by experiment, as in the rectification of a circuit: a new value stands for an old one if
putting the old in its place makes later values agree again.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import count, islice, product
from typing import NamedTuple

from explorer.checking.judging.agreement import Sketch, Tolerance, are_apart
from explorer.checking.locating.joint import JointGraph
from ir.analysis.ordering import topological_sort
from ir.dialects.traits import Trait
from kernels.primitives.dtypes import Array

_MOST_MERGES = 16  # So many pairs are tried by value numbering alone, before the sides are run.
_MOST_PATCHES, _MOST_REVISIONS = 300, 4
_MOST_PARTNERS = 6  # A new value is tried against so many old ones.
_HORIZON = 48  # A patch must make one of the next so many values agree.


class Culprit(NamedTuple):
    """A Culprit is a pair of nodes that should agree and do not, though the new one is made from matched values."""

    old: int
    new: int
    values: tuple[Array, Array]
    cone: list[int]  # These new nodes lead from the matched values to it.
    lost: list[int]  # The old node reads these values, and the new one has none like them.
    strays: list[int]  # The new node reads these, and the old one has none like them.


class Matching:
    """A Matching explains why a pair of outputs differ."""

    def __init__(self, graph: JointGraph, outputs: tuple[int, int], tolerance: Tolerance) -> None:
        self._graph, self._outputs, self._tolerance = graph, outputs, tolerance
        self._sources = _sources(graph)
        self._in_step = _in_step(graph, outputs)
        self._sketches: dict[int, Sketch] = {}
        self._by_numbers_alone: set[int] = set()  # These new nodes are equal to old ones that are made otherwise.
        self._doubted: set[int] = set()  # These are too, but are not matched.
        self._by_chance: set[int] = set()  # These new constants are matched, but may stand for others.
        # A constant may be unused though the IR uses it, as the zeros that a sum starts from are.
        constants = [k for k in graph.sites if k in graph.old and not self._sources[k]]
        behind = topological_sort([*outputs, *constants], lambda k: graph.nodes[k].operands)
        named = sorted(k for k in behind if k in graph.sites or k in graph.inputs or k in outputs)
        self._named = [k for k in named if math.prod(graph.nodes[k].shape)]
        self._is_named = set(self._named)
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
        if self._agree(self._outputs[0], self._sketch(self._outputs[1])):
            return None
        culprit = self._by_patches()
        # If the op reads other values than its counterpart, those may be wrong too, and matched only by chance.
        for _ in range(_MOST_REVISIONS):
            if not (culprit and culprit.lost and (doubted := self._by_numbers_alone.intersection(culprit.strays))):
                break
            for new in doubted:
                for k in self._with_aliases(new):
                    self._matches.pop(k, None)
                    self._doubted.add(k)
            self._by_numbers_alone -= doubted
            culprit = self._by_patches()
        return culprit

    def _with_aliases(self, new: int) -> list[int]:
        nodes = self._graph.nodes
        return topological_sort([new], lambda k: nodes[k].operands if nodes[k].primitive.is_alias else ())

    def _by_patches(self) -> Culprit | None:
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
        taken: set[int] = set()
        for new in self._named:
            if new in graph.new and new not in self._matches:
                sketch = self._sketch(new)
                if equals := [k for k in olds[sketch.size] if self._agree(k, sketch)]:
                    is_common = sketch.is_plain or not taken.isdisjoint(equals)
                    self._match(new, equals, is_common)
            if new in self._matches:
                taken.add(self._matches[new])

    def _match(self, new: int, equals: list[int], is_common: bool) -> None:
        """Matches a new node with an equal old one, unless that may be chance.

        A select that goes the wrong way, or a wrong constant, gives a value that the old side may have too.
        """
        nodes = self._graph.nodes
        like = next((old for old in equals if self._are_like(old, new) and not self._unread(old, new)[1]), None)
        if like is None and is_common and not nodes[new].is_input:
            if not self._sources[new]:
                self._by_chance.add(new)
            elif any(nodes[k].function for k in self._cone(new) if self._sources[k]):
                self._doubted.add(new)
                return
        if like is None and not nodes[new].is_input:
            self._by_numbers_alone.add(new)
        self._matches[new] = equals[0] if like is None else like

    def _are_like(self, old: int, new: int) -> bool:
        sites = self._graph.sites
        return old in sites and new in sites and sites[old].op.name == sites[new].op.name

    def _unread(self, old: int, new: int) -> tuple[list[int], list[int]]:
        """Returns the values that only the op of an old node reads, and those that only the op of a new one does."""
        olds, news = self._reads(old), self._reads(new)
        leaders = self._graph.leaders
        pairs = [
            (a, b)
            for a, b in product(olds, news)
            if leaders[a] == leaders[b] or (self._sketches and self._agree(a, self._sketch(b)))
        ]
        return sorted(olds - {a for a, _ in pairs}), sorted(news - {b for _, b in pairs})

    def _reads(self, root: int) -> set[int]:
        """Returns the named values that a node's op makes it from."""
        graph = self._graph
        origin = graph.sites[root].origin if root in graph.sites else None

        def is_read(k: int) -> bool:
            return k != root and k in self._is_named and (k not in graph.sites or graph.sites[k].origin is not origin)

        return set(filter(is_read, topological_sort([root], lambda k: () if is_read(k) else graph.nodes[k].operands)))

    def _by_size(self, positions: Iterable[int]) -> dict[int, list[int]]:
        groups = defaultdict[int, list[int]](list)
        for position in positions:
            groups[math.prod(self._graph.nodes[position].shape)].append(position)
        return groups

    def _cone(self, root: int, through: Container[int] = ()) -> list[int]:
        """Returns the nodes behind a new one, as far back as the matched ones."""

        def unmatched_operands(position: int) -> list[int]:
            return [k for k in self._graph.nodes[position].operands if k not in self._matches or k in through]

        return topological_sort([root], unmatched_operands)

    def _candidates(self) -> Iterator[tuple[int, int]]:
        """Yields the pairs that may be the culprit: the new nodes in order, each with the likeliest old ones."""
        graph = self._graph
        cone = set(self._cone(self._outputs[1], through=self._by_chance))
        olds = self._by_size(k for k in self._named if k in graph.old)
        for new in self._named:
            if new == self._outputs[1]:
                yield self._outputs
            elif new in cone and (site := graph.sites.get(new)) and (site.op.operands or site.op.regions):
                partners = self._partners(new, olds[math.prod(graph.nodes[new].shape)])
                yield from ((old, new) for old in partners[:_MOST_PARTNERS])

    def _partners(self, new: int, olds: list[int]) -> list[int]:
        """Returns the old nodes that a new one may stand for, by their places, locations, inputs and ops."""
        graph, sources, op = self._graph, self._sources, self._graph.sites[new].op

        def unlikeliness(old: int) -> tuple[int, ...]:
            is_located = bool(op.location) and old in graph.sites and graph.sites[old].op.location == op.location
            other_inputs = (sources[old] ^ sources[new]).bit_count()
            return (
                (old, new) not in self._in_step,
                not is_located,
                other_inputs,
                not self._are_like(old, new),
                old in matched,
            )

        matched = set(self._matches.values())
        olds = [k for k in olds if graph.nodes[k].dtype == graph.nodes[new].dtype]
        if self._sketches:
            olds = [k for k in olds if not self._agree(k, self._sketch(new))]
        if new in self._doubted:
            olds = [k for k in olds if not self._unread(k, new)[1]]
        if new in self._by_chance:
            # A buffer that a loop fills rightly may be stale later, and a patch there would mend that too.
            is_once = not any(each.has_trait(Trait.LOOP_LIKE) for each in op.ancestors())
            return [
                k for k in olds if (is_once and self._are_like(k, new) if sources[k] else (k, new) in self._in_step)
            ]
        return sorted(
            (k for k in olds if sources[k] & sources[new] or not (sources[k] and sources[new])), key=unlikeliness
        )

    def _is_mended_by(self, old: int, new: int) -> bool:
        """Says whether an old value in the place of a new one makes later ones agree, and changes the output."""
        graph, (old_output, output) = self._graph, self._outputs
        patches = {new: graph.values([old])[0]}
        named, settled = self._is_named, self._matches.keys() - self._by_chance
        later = [k for k in graph.descendants([new])[1:] if k in named and (k not in settled or k == output)]
        following = graph.descendants([old])[1:] if self._sources[old] else self._named
        olds = self._by_size(k for k in following if k in named and k in graph.old)
        # The next op alone may agree with another op of its kind, so a pair that does not look alike needs two.
        needed = 1 if (old, new) in self._in_step or self._are_like(old, new) else 2
        seen = [self._sketch(old)]
        for position, array in graph.run(later[:_HORIZON], patches):
            sketch = Sketch(array)
            if position == output:
                # A plain result may come out right by chance, as a rounded one does from any value near it.
                is_by_chance = needed > 1 and old == old_output and sketch.is_plain
                return self._agree(old_output, sketch) and not is_by_chance
            is_telling = not sketch.is_plain and not any(each.agrees_with(sketch, self._tolerance) for each in seen)
            if is_telling and any(self._agree(k, sketch) for k in olds[sketch.size]):
                seen.append(sketch)
            if len(seen) > needed:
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
        return Culprit(old, new, (before, after), cone, *self._unread(old, new))


def _in_step(graph: JointGraph, outputs: tuple[int, int]) -> set[tuple[int, int]]:
    """Returns the pairs that are met by walking back from the outputs, for as long as the sides look alike."""

    def operands(pair: tuple[int, int]) -> Iterable[tuple[int, int]]:
        old, new = (graph.nodes[k] for k in pair)
        # The functions may differ, as a later fault must not hide the way to an earlier one.
        is_alike = len({(type(node.primitive), len(node.operands), node.shape) for node in (old, new)}) == 1
        if not is_alike or graph.leaders[pair[0]] == graph.leaders[pair[1]] or next(steps) > most:
            return ()
        return zip(old.operands, new.operands, strict=False)

    steps, most = count(), 4 * len(graph.nodes)
    return set(topological_sort([outputs], operands))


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
