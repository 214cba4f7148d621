"""Sorts a path's nodes into those that both sides share, those that changed, and those that only follow a change."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush

from explorer.checking.tracing.numbering import COMMUTATIVE, Numbering
from explorer.checking.tracing.paths import NEW, OLD, Path
from kernels.primitives.builders import MOVES
from kernels.primitives.scalars import kind_of
from kernels.runtime.execution import flops_of

Twins = tuple[int, int]  # a node of the old side, and its counterpart


class Change:
    """A node that `follows` is the same op on both sides, with operands that differ through one change alone."""

    def __init__(self, numbering: Numbering, path: Path) -> None:
        self.numbering, self.nodes, self.path = numbering, numbering.nodes, path
        self.observations = [each for each in path.observations if each.before != each.after]
        self.guards = [list(dict.fromkeys(d.node for d in path.decisions if d.side == side)) for side in (OLD, NEW)]
        self.old = numbering.behind([*(each.before for each in path.observations), *self.guards[OLD], *path.traps[OLD]])
        self.new = numbering.behind([*(each.after for each in path.observations), *self.guards[NEW], *path.traps[NEW]])
        roots = [(each.before, each.after) for each in self.observations]
        ends: list[Iterable[int]] = [*self.guards, *path.traps]
        if path.traps[NEW].keys() - path.traps[OLD].keys():  # Any undefined result of the original may excuse those.
            ends.append([each.before for each in path.observations])
        self.order = sorted(numbering.behind([*(k for pair in roots for k in pair), *(k for end in ends for k in end)]))
        for olds, news in (self.guards, path.traps):
            roots += zip(olds, news, strict=True) if len(olds) == len(news) else ()
        self._operands = self._alike(roots)
        self.follows = self._following()
        followers = {k for twins in self.follows for k in twins}
        self.changed = {k for k in self.order if not self.is_shared(k) and k not in followers}
        handed = [twins for follower in self.follows for twins in self._operands[follower]]
        self.frontier = [twins for twins in (*roots, *handed) if twins not in self.follows and twins[0] != twins[1]]

    def is_shared(self, number: int) -> bool:
        return number in self.old and number in self.new

    @cached_property
    def reads(self) -> tuple[set[int], set[int]]:
        """The values that each side's changed ops start from: inputs, and shared ones that depend on inputs."""

        def of(side: int, nodes: set[int]) -> set[int]:
            used = {operand for k in self.changed & nodes for operand in self.nodes[k].operands}
            used.update(twins[side] for twins in self.frontier)
            starts = (k for k in used if self.is_shared(k) or self.nodes[k].primitive == "input")
            return {k for k in starts if k not in self.numbering.fixed}

        return of(OLD, self.old), of(NEW, self.new)

    @property
    def bypasses(self) -> bool:
        """Whether one side may rely on how a shared value was made, by reading what it was made from."""
        return self.reads[OLD] != self.reads[NEW]

    @cached_property
    def inner(self) -> list[Twins]:
        """Floats well past a change, just before a comparison or a conversion can hide what became of them."""
        found = []
        for twins in self.follows:
            if kind_of(self.nodes[twins[OLD]].dtype) in "bi":
                floats = (pair for pair in self._operands[twins] if kind_of(self.nodes[pair[OLD]].dtype) == "f")
                found += [pair for pair in floats if self._is_past_arithmetic(pair)]
        return sorted(set(found))

    @cached_property
    def size(self) -> int:
        """How many elements a run holds."""
        stored = (node for k in self.order if (node := self.nodes[k]).primitive != "restride")
        return sum(math.prod(node.shape) for node in stored)

    @cached_property
    def seconds(self) -> float:
        """About how long a run takes. Searches are budgeted by this and not by the clock, so that they repeat."""
        varying = [k for k in self.order if k not in self.numbering.fixed]
        elements = sum(math.prod(self.nodes[k].shape) for k in varying)
        return 2e-5 * len(varying) + 3e-9 * elements + 2e-11 * flops_of(self.nodes, varying)

    def _is_past_arithmetic(self, twins: Twins) -> bool:
        while twins in self.follows and self.nodes[twins[OLD]].primitive in MOVES:
            twins = self._operands[twins][0]
        return twins in self.follows

    def _alike(self, roots: list[Twins]) -> dict[Twins, list[Twins]]:
        """Walks back from the roots while both sides have the same op, and gives the operands that differ there."""
        found: dict[Twins, list[Twins]] = {}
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

    def _differing_operands(self, old: int, new: int) -> Iterator[Twins]:
        olds, news = self.nodes[old].operands, self.nodes[new].operands
        if self.nodes[old].primitive == "map" and self.nodes[old].params in COMMUTATIVE:
            news = news[::-1] if olds[0] == news[1] or olds[1] == news[0] else news
        return ((a, b) for a, b in zip(olds, news, strict=True) if a != b)

    def _following(self) -> set[Twins]:
        """Where two changes meet, the op may be a part of either, so it counts as changed."""
        sources: dict[Twins, Twins] = {}
        for twins in sorted(self._operands):
            behind = {sources.get(operands, operands) for operands in self._operands[twins]}
            if len(behind) == 1:
                sources[twins] = behind.pop()
        return set(sources)
