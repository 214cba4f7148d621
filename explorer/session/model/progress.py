"""Takes snapshots of a trace, for the views."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

from explorer.formatting import counted
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step, Trace
    from ir.rewriting.rules import Match, Rule
    from ir.rewriting.worklist import RuleStatistics

MOST_MATCHES = 200  # So many are listed at once. Those of a rule or an op can be asked for.


@dataclass(frozen=True)
class Progress:
    rules: Sequence[Rule] = ()
    disabled: frozenset[str] = frozenset()
    is_top_down: bool = False
    order: str = ""  # It says which op is tried first, and why.
    steps: Sequence[Step] = ()
    position: int = 0
    branches: Sequence[str] = ()
    branch: int = 0
    tallies: Mapping[Rule, RuleStatistics] = field(default_factory=dict)
    matches: Sequence[Match] = ()
    match_counts: Counter[Rule] = field(default_factory=Counter)
    error: Problem | None = None  # A rule of the user's own has failed while matching.
    warning: Problem | None = None  # The rules find nothing, and ops that they ask for are opaque.

    @staticmethod
    def of(trace: Trace) -> Progress:
        try:
            matches, counts, problem = list(islice(trace.matches(), MOST_MATCHES)), trace.match_counts(), None
            warning = trace.opaque_warning() if trace.position == 0 else None
        except InputError as error:
            matches, counts, problem, warning = [], Counter(), error.problem, None
        return Progress(
            rules=trace.rules,
            disabled=trace.disabled,
            is_top_down=trace.top_down,
            order=trace.order,
            steps=list(trace.steps),
            position=trace.position,
            branches=[_branch_title(trace, number) for number in range(len(trace.branches))],
            branch=next(number for number, steps in enumerate(trace.branches) if steps is trace.steps),
            tallies={rule: replace(tally) for rule, tally in trace.tallies.items() if tally.tries},
            matches=matches,
            match_counts=counts,
            error=problem,
            warning=warning,
        )

    @property
    def last(self) -> Step | None:
        return self.steps[self.position - 1] if self.position else None

    @property
    def can_advance(self) -> bool:
        return bool(self.matches) or self.position < len(self.steps)


def _branch_title(trace: Trace, number: int) -> str:
    steps, fork = trace.branches[number], trace.fork_of(number)
    title = f"Branch {number + 1}"
    if number:
        title += f", from step {fork + 1}"
        if fork < len(steps):
            title += f" ({steps[fork].rule})"
    return f"{title}: {counted(len(steps), 'step')}"
