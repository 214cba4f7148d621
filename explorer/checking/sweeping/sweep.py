"""Sweeps the new side from its inputs on, as an equivalence checker does.

A node that the old side lacks is tried against the old nodes that are made from the same shared values. If the region
between is the same on free inputs, the two are merged, and what follows them is shared again.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

from explorer.checking.judging.change import GraphChange
from explorer.checking.sweeping.classes import Classes
from explorer.checking.sweeping.inner import with_inner_values
from explorer.checking.sweeping.isolation import EFFORT, passes_simulation, searched
from explorer.checking.sweeping.regions import Region, cut_out, on_scalars
from explorer.checking.tracing.paths import NEW, OLD, Paths, TracedPath
from explorer.checking.verdict import Check, worst
from explorer.formatting import counted
from ir.analysis.ordering import topological_sort
from kernels.primitives.nodes import Poison
from kernels.runtime.cancellation import raise_if_cancelled
from kernels.runtime.execution import flops_of

_LARGEST = 48  # A side of a region has at most so many nodes.
# These two bound what is lost on a pass that is wrong. The second is in seconds.
_MOST_REDUCTIONS, _MOST_WASTED = 3, 0.1
_WIDENINGS = 4  # A cut is moved back so many times.
_RUNS_IN_SEARCH = 24  # A search runs its region about so many times, even if that takes longer than its effort.
_PROVED = Check("same", "proved")


class Sweep:
    """A Sweep gives up once it has cost about as much as runs of the whole program would."""

    def __init__(self, paths: Paths, path: TracedPath) -> None:
        self._paths, self._path = paths, path
        self._seconds_left = max(2 * paths.subject.effort, 4 * GraphChange(paths.numbering, path).seconds)
        self._wasted = 0.0  # So many seconds have gone into pairs that do not agree, since the last merge.
        self._nodes, self._fixed = paths.numbering.nodes, paths.numbering.fixed
        self._classes = Classes(paths.numbering)
        self._leaders = self._classes.leaders
        self._old = paths.numbering.backward_slice([*(each.before for each in path.observations), *path.traps[OLD]])
        self._users = defaultdict[int, list[int]](list)  # Each old leader has those that read it.
        self._may_be_poison: set[int] = set()
        self._checks: dict[Hashable, Check | None] = {}  # Equal regions, as of repeated layers, are checked once.
        self._merged: list[Check] = []
        self._edge: Check | None = None  # A region that was merged has this verdict.
        self._suspicion: Check | None = None  # A region past the last merge differs on free inputs.

    def verdict(self) -> Check | None:
        """Returns `same` if all that is observed has been merged, and None if the whole program must be run."""
        path = self._path
        has_doubts = any(each.doubt and each.before != each.after for each in path.observations)
        if path.decisions or any(path.stops) or path.unchecked_reason or path.type_error or has_doubts:
            return None
        self._add_old()
        new = self._paths.numbering.backward_slice([*(each.after for each in path.observations), *path.traps[NEW]])
        if self._paths.inputs.is_open or not all(self._add_new(k) for k in sorted(new - self._old)):
            return None
        old_traps, new_traps = ({self._leaders[k] for k in traps} for traps in path.traps)
        if new_traps - old_traps or any(
            self._leaders[each.before] != self._leaders[each.after] for each in path.observations
        ):
            return None
        # What is an edge for a region, such as an infinity, may come from inputs that are ordinary for the program.
        return None if self._edge else self._same()

    def qualified(self, whole: Check) -> Check:
        """Adds to the verdict on the whole program what its results do not show."""
        whole = with_inner_values(whole, self._paths, self._path)
        if self._suspicion and whole.verdict == "same":
            remark = f"a changed region differs on inputs of its own, which no run gave it: {self._suspicion.reason}"
            whole = replace(whole, reason=f"{whole.reason}; {remark}")
        return worst([whole, self._edge or whole])

    def _same(self) -> Check:
        tested = [check for check in self._merged if check is not _PROVED]
        if not tested:
            return Check("same", "proved: both sides compute each element by the same primitives")
        return Check(
            "same", f"equal on generated inputs in {counted(len(tested), 'changed region')}; the rest is proved"
        )

    def _add_old(self) -> None:
        for number in sorted(self._old):
            if self._classes.add(number) == number:
                for operand in self._operands(number):
                    self._users[operand].append(number)
                is_poison = isinstance(self._nodes[number].primitive, Poison)
                if is_poison or not self._may_be_poison.isdisjoint(self._operands(number)):
                    self._may_be_poison.add(number)

    def _operands(self, number: int) -> list[int]:
        """Returns the leaders that a node reads. Those that follow from constants belong to any region that does."""
        return [self._leaders[k] for k in self._nodes[number].operands if self._leaders[k] not in self._fixed]

    def _add_new(self, number: int) -> bool:
        """Adds a node and tries to merge it. Returns false if the sweep is stuck."""
        raise_if_cancelled()
        if self._classes.add(number) != number or number in self._fixed or self._nodes[number].is_input:
            return True
        behind = topological_sort([number], lambda k: () if k in self._old else self._operands(k))
        leaves = {k for k in behind if k in self._old or self._nodes[k].is_input}
        own = [self._nodes[k] for k in behind if k not in leaves]
        reductions = sum(node.primitive.is_reduction for node in own)
        if len(own) > _LARGEST or reductions > _MOST_REDUCTIONS or self._seconds_left < 0:
            return False
        for cut in self._cuts(leaves):
            for old in self._partners(number, cut):
                if check := self._checked((old, number), cut):
                    self._classes.merge(number, old)
                    self._merged.append(check)
                    self._suspicion, self._wasted = None, 0.0
                    self._edge = self._edge or (check if check.verdict == "edge" else None)
                    return True
        return True

    def _cuts(self, leaves: set[int]) -> Iterator[set[int]]:
        """Yields the shared values that a region starts from, then earlier ones, which a rewrite may have used."""

        def moved_back(cut: set[int], past_maps: bool) -> set[int]:
            def earlier(k: int) -> list[int]:
                node = self._nodes[k]
                return self._operands(k) if node.primitive.is_view or (past_maps and node.function and k in cut) else []

            return {k for k in topological_sort(cut, earlier) if not earlier(k)}

        yield leaves
        for step in range(_WIDENINGS):
            if (cut := moved_back(leaves, past_maps=step > 0)) != leaves:
                yield cut
            leaves = cut

    def _partners(self, new: int, cut: set[int]) -> list[int]:
        """Returns the old nodes of a new one's size and type that follow from all of a cut, and from nothing else."""
        reached = sorted(cut & self._old)
        reads = {k: {k} for k in reached}
        for number in reached:
            for user in self._users[number]:
                operands = self._operands(user)
                if user not in reads and reads.keys() >= set(operands) and len(reads) < len(cut) + _LARGEST:
                    reads[user] = set().union(*(reads[k] for k in operands))
                    reached.append(user)
        nodes, size = self._nodes, math.prod(self._nodes[new].shape)
        alike = (k for k in reached if math.prod(nodes[k].shape) == size and nodes[k].dtype == nodes[new].dtype)
        return [k for k in alike if reads[k] == cut]

    def _checked(self, pair: tuple[int, int], cut: set[int]) -> Check | None:
        """Returns the verdict on a region, if that lets its pair be merged."""
        region, key = cut_out(self._classes, self._path, pair, cut)
        if key not in self._checks:
            self._checks[key] = self._alone(region)
        check = self._checks[key]
        # A free input is never poison, so a search would not see the new side spread what the old one masks.
        return check if check is _PROVED or self._may_be_poison.isdisjoint(cut) else None

    def _alone(self, region: Region) -> Check | None:
        region = on_scalars(region) or region
        if region.is_identical:
            return _PROVED
        if region.is_indexed_by_inputs:  # Free offsets would nearly all be out of range, and show little.
            return None
        seconds = _seconds(region)
        if self._wasted > _MOST_WASTED:
            self._seconds_left = -math.inf
            return None
        self._seconds_left -= seconds
        if not passes_simulation(region):
            self._wasted += seconds
            return None
        self._seconds_left -= max(EFFORT, _RUNS_IN_SEARCH * seconds)
        if self._seconds_left < 0:
            return None
        check = replace(searched(region, self._paths.subject), example=None)
        if check.verdict == "differs":
            self._suspicion = check
        return check if check.verdict in ("same", "edge") else None


def _seconds(region: Region) -> float:
    nodes = region.nodes
    elements = sum(math.prod(node.shape) for node in nodes)
    return 2e-5 * len(nodes) + 3e-9 * elements + 2e-11 * flops_of(nodes, range(len(nodes)))
