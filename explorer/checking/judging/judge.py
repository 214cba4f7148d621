"""Judges the trials that take one path."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from explorer.checking.judging import control, values
from explorer.checking.judging.change import GraphChange
from explorer.checking.judging.evidence import Evidence, Finding
from explorer.checking.judging.recurrence import Compared
from explorer.checking.judging.rounding import Rounding
from explorer.checking.judging.suspects import are_alike
from explorer.checking.tracing.paths import NEW, OLD, Observation, Paths, TracedPath
from explorer.checking.tracing.trial import Trial
from explorer.checking.verdict import SEVERITY
from kernels.primitives.nodes import Poison

_HIDDEN = "no input showed a difference in a result, but a value that leads to one differs"
_SEARCHED_WELL = 2000  # A change of up to so many elements gets enough trials for its results to speak for it.


class Judge:
    def __init__(self, paths: Paths, path: TracedPath) -> None:
        self.path, self.change = path, GraphChange(paths.numbering, path)
        self._subject = paths.subject
        nodes, order = self.change.nodes, self.change.order
        self.inputs = [k for k in order if nodes[k].is_input]
        self.unknown = {k: maker for k in self.inputs if (maker := paths.input_at(k).unknown_reason)}
        self._may_poison = any(isinstance(nodes[k].primitive, Poison) for k in order)

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.change, self._subject)

    def __call__(self, trial: Trial, is_hasty: bool = False) -> Finding | None:
        """Gives the worst that the trial shows. A hasty judgement may take noise for a fault."""
        trap = self.trap_in_original(trial)
        if trap and any(trial[condition].any() for condition in self.path.traps[NEW]):
            return None
        seconds = self.change.seconds
        if is_hasty or seconds > 0.2:
            patience = 2
        elif seconds > 0.005:
            patience = 4
        else:
            patience = 12
        evidence, observations = Evidence(self.rounding, trial, self.unknown, patience), self.change.observations
        if trial.kind == "ordinary" and self.change.size > _SEARCHED_WELL:
            observations = [*observations, *(Observation("", *pair, _HIDDEN) for pair in self.change.inner)]
        with np.errstate(all="ignore"):
            findings = [*control.differences(evidence), *values.differences(evidence, observations, self._may_poison)]
        worst = min(findings, key=lambda finding: SEVERITY.index(finding.verdict), default=None)
        return Finding("edge", f"in the original, {trap}") if worst and trap else worst

    def trap_in_original(self, trial: Trial) -> str:
        return next((reason for condition, reason in self.path.traps[OLD].items() if trial[condition].any()), "")

    def is_alike(self, each: Observation, trial: Trial) -> bool:
        """Says whether some element is defined and about equal. Sides that are never so have not been compared."""
        before, after = trial[each.before], trial[each.after]
        return not before.size or each.before in self.change.numbering.fixed or bool(are_alike(before, after).any())

    def compared(self, trial: Trial) -> Iterator[Compared]:
        """Yields the observations whose loss of accuracy would count, with their values."""
        for each in self.path.observations:
            is_sure = each.before != each.after and not each.doubt and not self.unknown
            before, after = (trial[each.before], trial[each.after]) if is_sure else (np.zeros(0),) * 2
            yield Compared(each, before, after, partial(self.rounding.run, trial))
