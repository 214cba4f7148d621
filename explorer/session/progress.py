"""A snapshot of a trace, for the views."""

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
    from ir.rewriting.worklist import Tally

MOST_MATCHES = 200  # listed at once; a rule's own, or an op's, can be asked for


@dataclass(frozen=True)
class Progress:
    rules: Sequence[Rule] = ()
    disabled: frozenset[str] = frozenset()
    is_top_down: bool = False
    steps: Sequence[Step] = ()
    position: int = 0
    branches: Sequence[str] = ()
    branch: int = 0
    tallies: Mapping[Rule, Tally] = field(default_factory=dict)
    matches: Sequence[Match] = ()
    match_counts: Counter[Rule] = field(default_factory=Counter)
    fault: Problem | None = None  # a rule of the user's own has failed while matching

    @staticmethod
    def of(trace: Trace) -> Progress:
        branch = next(number for number, steps in enumerate(trace.branches) if steps is trace.steps)
        titles = [_title(trace, number) for number in range(len(trace.branches))]
        try:
            matches, counts, fault = list(islice(trace.matches(), MOST_MATCHES)), trace.match_counts(), None
        except InputError as error:
            matches, counts, fault = [], Counter(), error.problem
        tallies = {rule: replace(tally) for rule, tally in trace.tallies.items() if tally.tries}
        place = list(trace.steps), trace.position, titles, branch
        return Progress(trace.rules, trace.disabled, trace.top_down, *place, tallies, matches, counts, fault)

    @property
    def last(self) -> Step | None:
        return self.steps[self.position - 1] if self.position else None

    @property
    def can_advance(self) -> bool:
        return bool(self.matches) or self.position < len(self.steps)


def _title(trace: Trace, number: int) -> str:
    steps, fork = trace.branches[number], trace.fork_of(number)
    start = f", from step {fork + 1}" + "".join(f" ({step.rule})" for step in steps[fork : fork + 1]) if number else ""
    return f"Branch {number + 1}{start}: {counted(len(steps), 'step')}"
