"""Searches for an input on which the two sides diverge, at one choice of sizes."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from explorer.checking.judging.evidence import Finding
from explorer.checking.judging.judge import Judge
from explorer.checking.judging.recurrence import Recurrence
from explorer.checking.searching.batching import batched
from explorer.checking.searching.coverage import Coverage
from explorer.checking.searching.footprint import spiked
from explorer.checking.searching.sampler import Sampler
from explorer.checking.searching.steering import Steering
from explorer.checking.searching.styles import STYLES
from explorer.checking.tracing.inputs import Sizes
from explorer.checking.tracing.paths import OLD, Paths, Subject, TracedPath
from explorer.checking.tracing.trial import Trial
from explorer.checking.verdict import SEVERITY
from kernels.primitives.dtypes import limits

MAX_ELEMENTS = 1 << 29  # This counts all the values of a run.
_FEWEST_TRIALS = 8  # So many styles are tried, whatever they cost.
_MOST_ROUNDS = 6  # A round goes through all the styles.
_STARTS = 24  # There are so many attempts at deciding inputs that the original accepts.
_LONGEST_LOOP = 50_000  # This counts iterations.
_TRACING = 2e-5  # Tracing one tensor takes about so many seconds.


class Witness(NamedTuple):
    """A Witness is a finding, with the search and the trial that showed it."""

    finding: Finding
    search: "Search"
    trial: Trial


class Search:
    def __init__(self, subject: Subject, sizes: Sizes, coverage: Coverage) -> None:
        self.paths, self._coverage = Paths(subject, sizes), coverage
        self.sampler = Sampler(self.paths)
        self.worst: Witness | None = None
        self.misses: list[TracedPath] = []  # On these paths the sides could not be compared.
        self.count = 0  # So many inputs were compared.
        self.is_proved = False
        self.compared: dict[str, bool] = {}  # This says whether each changed value was ever both defined and alike.
        self._judges: dict[TracedPath, Judge] = {}
        self._steerings: dict[TracedPath, Steering] = {}
        self._recurrence = Recurrence[Trial](subject)
        self._running = 0.0
        self._first = self.sampler.trial(0)
        self._accepts_type_errors = False

    @property
    def spent(self) -> float:
        return self._running + _TRACING * self.paths.traced

    @property
    def has_fault(self) -> bool:
        return self.worst is not None and self.worst.finding.verdict == "differs"

    def start(self, most_unrolled: float = math.inf) -> TracedPath:
        """Gives the first path on which the original runs, or else the first on which it does not."""
        self.paths.most_unrolled = most_unrolled
        try:
            return self._first_path()
        finally:
            self.paths.most_unrolled = math.inf

    def _first_path(self) -> TracedPath:
        failures: list[tuple[TracedPath, Trial]] = []
        for _ in range(_STARTS):
            if failures:
                self._first = self.sampler.trial(0 if self.paths.deciding else len(failures))
            path = self.paths.taken_by(self._first)
            if not path.invalid and not path.type_error:
                return path
            failures.append((path, self._first))
            if not path.decisions or self.spent > 4 * self.paths.subject.effort:
                break
        path, self._first = min(failures, key=lambda failure: bool(failure[0].invalid))
        self._accepts_type_errors = True
        return path

    def judge_of(self, path: TracedPath) -> Judge:
        if path not in self._judges:
            self._judges[path] = Judge(self.paths, path)
        return self._judges[path]

    def run(self, effort: float, fewest: int = _FEWEST_TRIALS) -> None:
        """Tries inputs until the first fault, or until `effort` is spent. `start` must have found a valid path."""
        first = self.paths.taken_by(self._first)
        if first.is_identical and not first.decisions:
            self.is_proved = True
            return
        judge = self.judge_of(first)
        if judge.change.size > MAX_ELEMENTS:
            self.misses.append(
                TracedPath(unchecked_reason=f"its values have more than {MAX_ELEMENTS:,} elements, which is the limit")
            )
            return
        if first.mismatch or not (judge.inputs or first.decisions):
            self.attempt(self._first)
            if not self.has_fault and not judge.inputs and (fault := self._recurrence.fault(is_exhaustive=True)):
                self._keep(fault[1], fault[0])
            if self.has_fault or not first.decisions:
                return
        batch = batched(judge) if not first.unchecked_reason else None
        if batch:
            rounds = 1
        elif judge.change.size < 1000 or first.decisions:
            rounds = _MOST_ROUNDS
        else:
            rounds = 2
        if self.paths.deciding:  # It may be the only trial whose shapes are valid.
            self.attempt(self._first)
        if first.unchecked_reason and not first.decisions:  # It cannot pass, so only a plain fault is worth finding.
            effort = 0
        for number in range(rounds * len(STYLES)):
            if self.has_fault or (number >= fewest and self.spent > effort):
                break
            self._follow(self.sampler.trial(number), steps=1 if self.spent > effort / 4 else 3)
        if not self.has_fault and not first.is_identical and not first.unchecked_reason:
            for trial in spiked(judge, self._steering(first), self._first):
                self.attempt(trial)
        for number in [number for number, style in enumerate(STYLES) if style.kind == "ordinary"] * 4:
            if not self.has_fault and self._recurrence.is_in_doubt and not self._recurrence.fault():
                self.attempt(self.sampler.trial(number))
        if not self.has_fault and (fault := self._recurrence.fault()):
            self._keep(fault[1], fault[0])
        if batch:
            self._run_batches(*batch, effort)

    def run_long_loops(self) -> None:
        """Runs a loop that the inputs decide past the large numbers that the change brought or took away."""
        paths, nodes = self.paths, self.paths.numbering.nodes
        if not paths.has_cut_loop:
            return
        horizons = sorted(n for n in paths.subject.counts.changed if paths.max_iterations <= n <= _LONGEST_LOOP)
        for horizon in horizons[:2]:
            paths.allow_iterations(horizon + 4)
            for k in self.sampler.pinnable()[-3:]:
                if not self.has_fault and horizon < limits(nodes[k].dtype)[1]:
                    self.attempt(self._first.with_inputs({k: np.full(nodes[k].shape, horizon + 2, nodes[k].dtype)}))

    def attempt(self, trial: Trial, forced: Mapping[Hashable, int] = {}) -> tuple[TracedPath, Finding | None]:
        """Compares the sides on a trial. What a forced path shows is not kept, as no input is known to take it."""
        path = self.paths.taken_by(trial, forced)
        if path.invalid or (path.type_error and not self._accepts_type_errors):
            return path, None
        judge = self.judge_of(path)
        if judge.change.size > MAX_ELEMENTS:
            return TracedPath(invalid="it is too large"), None
        self._running += judge.change.seconds * (1 if path.is_identical else 3)
        finding = None if path.is_identical else judge(trial)
        is_defined = not judge.trap_in_original(trial)
        if is_defined:
            self._coverage.add(self.paths, trial, path, forced)
        if forced:
            return path, finding
        if finding and not finding.is_tentative:
            self._keep(finding, trial)
        for each in judge.change.observations:
            self.compared[each.name] = self.compared.get(each.name) or (is_defined and judge.is_alike(each, trial))
        # A replacement may well be slow on a huge count, but not on an ordinary one.
        if is_defined and path.unchecked_reason and (trial.kind == "ordinary" or not path.is_too_long):
            self.misses.append(path)
        if is_defined and not path.stops[OLD]:
            if not path.unchecked_reason:
                self.count += 1
            self.sampler.accept(trial)
            if trial.kind == "ordinary" and not self.has_fault:
                self._recurrence.add(trial.with_inputs({}), judge.compared(trial), finding)
        return path, finding

    def _keep(self, finding: Finding, trial: Trial) -> None:
        if self.worst is None or SEVERITY.index(finding.verdict) < SEVERITY.index(self.worst.finding.verdict):
            self.worst = Witness(finding, self, trial.with_inputs({}))

    def _follow(self, trial: Trial, steps: int) -> None:
        """Tries a fresh trial, and then steers it: into a branch that nothing has taken, or onto some boundaries."""
        path, _ = self.attempt(trial)
        for _ in range(steps + 8):
            if self.has_fault or path.invalid or trial.kind == "special":
                return
            steering, steered = self._steering(path), None
            gaps = [(d, way) for d in path.decisions for way in range(d.branch_count) if self._coverage.lacks(d, way)]
            if gaps and steps >= 0:
                decision, way = gaps[self.sampler.random.integers(len(gaps))]
                steered = steering.solved(trial, [(decision.node, np.asarray(way), np.asarray(True))])
            is_toward_a_gap = steered is not None
            if steered is None and steps > 0:
                steered = steering.steered(trial)
            if steered is None:
                return
            trial, known = steered, len(self._judges)
            path, _ = self.attempt(trial)
            opened_a_path = is_toward_a_gap and len(self._judges) > known
            if not opened_a_path:
                steps -= 1

    def _steering(self, path: TracedPath) -> Steering:
        if path not in self._steerings:
            self._steerings[path] = Steering(self.judge_of(path), self.sampler)
        return self._steerings[path]

    def _run_batches(self, path: TracedPath, originals: Mapping[int, int], effort: float) -> None:
        """Runs many trials at once. A row that seems to show a fault is tried again on its own."""
        judge = self.judge_of(path)
        for number in range(2 * len(STYLES)):
            if self.has_fault or self.spent > effort:
                return
            trial: Trial | None = self.sampler.trial(number)
            for _ in range(2):
                if trial is None or self.has_fault:
                    break
                self._running += 3 * judge.change.seconds
                finding = judge(trial)
                self.count += len(trial[next(iter(originals))])
                if finding and finding.element and (finding.verdict == "differs" or self.worst is None):
                    row = {k: np.array(trial[j][finding.element[0]]) for j, k in originals.items()}
                    self.attempt(self.sampler.trial(number).with_inputs(row))
                trial = None if trial.kind == "special" else self._steering(path).steered(trial)
