"""Sorts a path's nodes into those that both sides share, those that changed, and those that only follow a change."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush

from explorer.checking.tracing.numbering import COMMUTATIVE, Numbering
from explorer.checking.tracing.paths import NEW, OLD, TracedPath
from kernels.primitives.nodes import Restride
from kernels.primitives.scalars import kind_of
from kernels.runtime.execution import flops_of

Counterparts = tuple[int, int]  # These are a node of the old side, and the node in its place on the new side.


class GraphChange:
    """A GraphChange is the difference between the two sides of one path.

    Counterparts are in `follows` if they are the same primitive, with operands that differ through one change alone.
    Other nodes that only one side has are `changed`. The `frontier` has the counterparts that changes hand on.
    """

    def __init__(self, numbering: Numbering, path: TracedPath) -> None:
        self.numbering, self.nodes, self.path = numbering, numbering.nodes, path
        self.observations = [each for each in path.observations if each.before != each.after]
        self.guards = [list(dict.fromkeys(d.node for d in path.decisions if d.side == side)) for side in (OLD, NEW)]
        self.old = numbering.backward_slice(
            [*(each.before for each in path.observations), *self.guards[OLD], *path.traps[OLD]]
        )
        self.new = numbering.backward_slice(
            [*(each.after for each in path.observations), *self.guards[NEW], *path.traps[NEW]]
        )
        roots = [(each.before, each.after) for each in self.observations]
        ends: list[Iterable[int]] = [*self.guards, *path.traps]
        if path.traps[NEW].keys() - path.traps[OLD].keys():  # Any undefined result of the original may excuse those.
            ends.append([each.before for each in path.observations])
        self.order = sorted(
            numbering.backward_slice([*(k for pair in roots for k in pair), *(k for end in ends for k in end)])
        )
        for olds, news in (self.guards, path.traps):
            if len(olds) == len(news):
                roots += zip(olds, news, strict=True)
        self._operands = self._alike(roots)
        self.follows = self._following()
        followers = {k for pair in self.follows for k in pair}
        self.changed = {k for k in self.order if not self.is_shared(k) and k not in followers}
        handed = [pair for follower in self.follows for pair in self._operands[follower]]
        self.frontier = [pair for pair in (*roots, *handed) if pair not in self.follows and pair[0] != pair[1]]

    def is_shared(self, number: int) -> bool:
        return number in self.old and number in self.new

    @cached_property
    def reads(self) -> tuple[set[int], set[int]]:
        """Returns what each side's changed nodes start from: inputs, and shared values that depend on inputs."""

        def of(side: int, nodes: set[int]) -> set[int]:
            used = {operand for k in self.changed & nodes for operand in self.nodes[k].operands}
            used.update(pair[side] for pair in self.frontier)
            starts = (k for k in used if self.is_shared(k) or self.nodes[k].is_input)
            return {k for k in starts if k not in self.numbering.fixed}

        return of(OLD, self.old), of(NEW, self.new)

    @property
    def bypasses(self) -> bool:
        """Says whether one side may rely on how a shared value was made, by reading what it was made from."""
        return self.reads[OLD] != self.reads[NEW]

    @cached_property
    def inner(self) -> list[Counterparts]:
        """Returns the floats well past a change, just before a comparison or a conversion can hide a difference."""
        found: list[Counterparts] = []
        for pair in self.follows:
            if kind_of(self.nodes[pair[OLD]].dtype) in "bi":
                floats = (each for each in self._operands[pair] if kind_of(self.nodes[each[OLD]].dtype) == "f")
                found += filter(self._is_past_arithmetic, floats)
        return sorted(set(found))

    @cached_property
    def size(self) -> int:
        """Counts the elements that a run holds."""
        nodes = (self.nodes[k] for k in self.order)
        return sum(math.prod(node.shape) for node in nodes if not isinstance(node.primitive, Restride))

    @cached_property
    def seconds(self) -> float:
        """Estimates how long a run takes. Searches are budgeted by this and not by the clock, so that they repeat."""
        varying = [k for k in self.order if k not in self.numbering.fixed]
        elements = sum(math.prod(self.nodes[k].shape) for k in varying)
        return 2e-5 * len(varying) + 3e-9 * elements + 2e-11 * flops_of(self.nodes, varying)

    def _is_past_arithmetic(self, pair: Counterparts) -> bool:
        while pair in self.follows and self.nodes[pair[OLD]].primitive.only_moves:
            pair = self._operands[pair][0]
        return pair in self.follows

    def _alike(self, roots: list[Counterparts]) -> dict[Counterparts, list[Counterparts]]:
        """Walks back from the roots while both sides have the same op, and gives the operands that differ there."""
        found: dict[Counterparts, list[Counterparts]] = {}
        taken: set[int] = set()
        pending = sorted((-old, -new) for old, new in roots)
        kinds = self.numbering.kinds
        while pending:
            old, new = (-k for k in heappop(pending))
            is_free = not (old in taken or new in taken or self.is_shared(old) or self.is_shared(new))
            is_alike = kinds[old] == kinds[new] and len(self.nodes[old].operands) == len(self.nodes[new].operands) > 0
            if is_free and is_alike:
                taken.update((old, new))
                found[old, new] = list(self._differing_operands(old, new))
                for first, second in found[old, new]:
                    heappush(pending, (-first, -second))
        return found

    def _differing_operands(self, old: int, new: int) -> Iterator[Counterparts]:
        olds, news = self.nodes[old].operands, self.nodes[new].operands
        if self.nodes[old].function in COMMUTATIVE and (olds[0] == news[1] or olds[1] == news[0]):
            news = news[::-1]
        return ((a, b) for a, b in zip(olds, news, strict=True) if a != b)

    def _following(self) -> set[Counterparts]:
        """Returns the counterparts that follow one change. Where two meet, the node may be a part of either."""
        sources: dict[Counterparts, Counterparts] = {}
        for pair in sorted(self._operands):
            behind = {sources.get(operands, operands) for operands in self._operands[pair]}
            if len(behind) == 1:
                sources[pair] = behind.pop()
        return set(sources)
