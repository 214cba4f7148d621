"""Records the ways that each branch has gone, so that what no input reached is never called the same."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from explorer.checking.tracing.paths import NEW, OLD, Decision, Paths, TracedPath
from explorer.checking.tracing.trial import Trial
from ir.analysis.memory import compares_addresses
from ir.core import Op


class Gap(NamedTuple):
    """A Gap is a way that no trial has taken. It keeps a trial that came to its branch, and that trial's paths."""

    decision: Decision
    way: int
    paths: Paths
    trial: Trial
    forced: Mapping[Hashable, int]

    def __str__(self) -> str:
        op, ways = self.decision.op, self.decision.branch_count
        assert op
        if ways > 2:
            which = f"way {self.way} of {op.name}"
        else:
            which = f"{op.name} with its condition {'true' if self.way else 'false'}"
        return f"no input took {which} in the {'original' if self.decision.side == OLD else 'replacement'}"


class Coverage:
    def __init__(self) -> None:
        self._taken: set[tuple[int, Op, Hashable]] = set()
        self._gaps: dict[tuple[int, Op, Hashable], Gap] = {}
        # This says of each assertion whether the other side has had one on the same condition.
        self._assertions: dict[tuple[int, Op], bool] = {}

    def add(self, paths: Paths, trial: Trial, path: TracedPath, forced: Mapping[Hashable, int] = {}) -> None:
        asserted = {(decision.side, decision.node) for decision in path.decisions if decision.is_assertion}
        for decision in path.decisions:
            if decision.op is None:
                continue
            place = decision.side, decision.op
            self._taken.add((*place, decision.answer))
            self._gaps.pop((*place, decision.answer), None)
            if decision.is_assertion:
                self._assertions[place] = self._assertions.get(place) or (1 - decision.side, decision.node) in asserted
            for way in range(decision.branch_count):
                if (*place, way) not in self._taken and (*place, way) not in self._gaps:
                    self._gaps[*place, way] = Gap(decision, way, paths, trial.with_inputs({}), forced)

    def lacks(self, decision: Decision, way: int) -> bool:
        return (decision.side, decision.op, way) in self._gaps

    def gaps(self) -> Iterator[Gap]:
        """Yields each gap once, also those that are added meanwhile. An assertion need not fail to be compared.

        Nor need a test of whether two buffers are one go both ways, as tracing knows which are.
        """
        while self._gaps:
            key = next(iter(self._gaps))
            gap = self._gaps.pop(key)
            self._taken.add(key)
            if not gap.decision.is_assertion and not compares_addresses(key[1].operands[:1]):
                yield gap

    def lone_assertion(self) -> str:
        """Names an assertion that never failed, and that only one side seems to have. Call this before `gaps`."""
        lone = [place for place, is_paired in self._assertions.items() if not is_paired and (*place, 0) in self._gaps]
        counts = Counter(side for side, _ in lone)
        if counts[OLD] == counts[NEW]:
            return ""
        side = OLD if counts[OLD] > counts[NEW] else NEW
        op = next(op for own, op in lone if own == side)
        return f"no input made {op.name} fail, and only the {'original' if side == OLD else 'replacement'} has it"
