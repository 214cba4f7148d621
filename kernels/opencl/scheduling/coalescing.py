"""Removes each copy whose two variables never hold different values that are both needed, by merging the two.

That is how a Put, a loop or a branch comes to work in place. It is a register allocator's coalescing, on buffers.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence

from kernels.opencl.codegen.steps import (
    Block,
    Compute,
    OnHost,
    Repeat,
    Show,
    Step,
    Switch,
    blocks_of,
    computes,
    own_variables,
)


def coalesce(block: Block, outputs: list[int], given: Container[int]) -> list[int]:
    """Merges variables in the steps, and returns the outputs' new ones. Those that are `given` are never written."""
    copies = [copy for _, copy in sorted(_copies(block, 0), key=lambda pair: -pair[0]) if copy.reads[0] not in given]
    if not copies:
        return outputs
    candidates = {variable for copy in copies for variable in own_variables(copy)}
    conflicts = _Interference(candidates, block, outputs).conflicts
    merged = {variable: variable for variable in candidates}
    members = {variable: [variable] for variable in candidates}
    for copy in copies:
        small, large = sorted((merged[copy.reads[0]], merged[copy.writes]), key=lambda k: len(members[k]))
        if small != large and all(merged[other] != large for other in conflicts[small]):
            merged.update(dict.fromkeys(members[small], large))
            members[large] += members.pop(small)
            conflicts[large] |= conflicts.pop(small)
    _rename(block, merged)
    return [merged.get(variable, variable) for variable in outputs]


def _copies(block: Block, depth: int) -> list[tuple[int, Compute]]:
    """Returns each copy with the number of blocks around it, since the deepest run most often."""
    found = []
    for step in block.steps:
        if isinstance(step, Compute) and step.is_copy:
            found.append((depth, step))
        for inner in blocks_of(step):
            found += _copies(inner, depth + 1)
    return found


class _Interference:
    """Two variables conflict if one is written while the other is live, or by a kernel that reads the other."""

    def __init__(self, candidates: set[int], block: Block, outputs: Iterable[int]) -> None:
        self.conflicts: dict[int, set[int]] = defaultdict(set)
        self._candidates = candidates
        self._live_in: dict[Repeat, set[int]] = {}  # An iteration needs these values from before it.
        self._go_back(block.steps, candidates.intersection(outputs))

    def _go_back(self, steps: Sequence[Step], live: set[int]) -> set[int]:
        """Turns the variables that are live after the steps into those that are live before, and notes conflicts."""
        candidates = self._candidates
        for step in reversed(steps):
            match step:
                case Compute():
                    reads = candidates.intersection(step.reads)
                    if step.writes in candidates:
                        self._note(step.writes, live - reads if step.is_copy else live | reads)
                        if step.is_update:
                            live.add(step.writes)
                        else:
                            live.discard(step.writes)
                    live |= reads
                case Repeat():
                    self._go_around(step, live)
                case Switch():
                    live = set[int]().union(*(self._go_back(branch.steps, set(live)) for branch in step.branches))
                    live |= candidates.intersection([step.selector])
                case OnHost():
                    written = candidates.intersection(step.writes.values())
                    for variable in written:
                        self._note(variable, live | written)
                    live = live - written | candidates.intersection(step.reads.values())
                case Show():
                    live |= candidates.intersection(step.variables)
        return live

    def _go_around(self, loop: Repeat, live: set[int]) -> None:
        live |= self._candidates.intersection(own_variables(loop))
        if loop not in self._live_in:
            self._live_in[loop] = self._iteration(loop, set())
        live |= self._live_in[loop]
        self._iteration(loop, set(live))
        if loop.counter in self._candidates:
            self._note(loop.counter, live)
            live.discard(loop.counter)

    def _iteration(self, loop: Repeat, live: set[int]) -> set[int]:
        pairs = [{swap.writes, swap.reads[0]} for swap in computes(loop.swaps.steps)]
        others = live.union(*pairs)
        for pair in pairs:  # A swap writes both of its variables.
            for variable in pair:
                self._note(variable, others - pair)
        for swap in computes(loop.swaps.steps):
            live.discard(swap.writes)
            live.add(swap.reads[0])
        return self._go_back(loop.body.steps, live)

    def _note(self, variable: int, others: Collection[int]) -> None:
        for other in others:
            if other != variable:
                self.conflicts[variable].add(other)
                self.conflicts[other].add(variable)


def _rename(block: Block, merged: dict[int, int]) -> None:
    def renamed(variable: int) -> int:
        return merged.get(variable, variable)

    for step in block.steps:
        match step:
            case Compute():
                step.reads, step.writes = list(map(renamed, step.reads)), renamed(step.writes)
            case Show():
                step.variables = list(map(renamed, step.variables))
            case OnHost():
                step.reads, step.writes = ({k: renamed(v) for k, v in d.items()} for d in (step.reads, step.writes))
            case Repeat():
                controls = step.limit, step.go, step.counter
                step.limit, step.go, step.counter = (None if k is None else renamed(k) for k in controls)
            case Switch():
                step.selector = renamed(step.selector)
        for inner in blocks_of(step):
            _rename(inner, merged)
    block.steps = [
        step for step in block.steps if not (isinstance(step, Compute) and step.is_copy and step.reads == [step.writes])
    ]
