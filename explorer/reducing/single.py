"""Reduces one module, while a command still fails on it or still changes its results."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Event

from explorer.checking.subjects.programs import check_entry
from explorer.checking.verdict import Check, worst
from explorer.reducing import edits, shapes
from explorer.reducing.commands import Command, Outcome
from explorer.reducing.deadline import LONGEST, checked_within, limit_after
from explorer.reducing.draft import Draft
from explorer.reducing.failures import NothingToReduce, failure_kind
from explorer.reducing.printing import Inapplicable
from explorer.reducing.search import Case, Progress, Search, Site, apply
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import InputError, Problem, Source


class CommandSearch(Search):
    """With `compares`, the command is a pipeline, and an output that differs from its input is a failure too."""

    passes = (
        *(edits.SYMBOLS, edits.RESULTS, edits.OPS, edits.ARGUMENTS, edits.CALLS, edits.BRANCHES, edits.REGIONS),
        *(edits.FORWARDING, edits.CONSTANTS, edits.TRIP_COUNTS, edits.TABLES, edits.DISCARDABLE_ATTRIBUTES),
        *(edits.OTHER_ATTRIBUTES, edits.TWIN_ARGUMENTS),
    )

    def __init__(
        self,
        module: Module,
        command: Command,
        compares: bool,
        timeout: float | None,
        jobs: int | None,
        progress: Progress | None,
        is_stopped: Callable[[], bool],
    ) -> None:
        super().__init__(Case((module,)), progress, is_stopped)
        self.jobs = jobs or os.cpu_count() or 1
        self._command, self._is_consistent = command, cache(shapes.has_consistent_types)
        self.failure = command.run(module.source.text, timeout or LONGEST, is_stopped)
        if is_stopped():
            raise InputError(Problem("it was cancelled", command.words[0]))
        self._limit = timeout or limit_after(self.failure.seconds, slack=5)
        if self.failure.status == 0 and not compares:
            raise NothingToReduce(Check("same", "the command succeeds on it"))
        start = time.monotonic()
        if self.failure.status == 0 and (check := _compare(self.best, self.failure)).verdict != "differs":
            raise NothingToReduce(check)
        self._check_limit = limit_after(time.monotonic() - start, slack=2)

    def edited(self, edit: edits.Edit, sites: Sequence[Site]) -> Case:
        draft = Draft(self.best.modules[0])
        apply(edit, draft, sites)
        return Case((draft.finished(),))

    def resized(self, resizing: shapes.Resizing) -> Case:
        module = shapes.resized(self.best.modules[0], resizing)
        # The command may fail before it verifies its input.
        if self._is_consistent(self.best.modules[0]) and not shapes.has_consistent_types(module):
            raise Inapplicable
        return Case((module,))

    def failing(self, candidates: Sequence[Case]) -> Case | None:
        is_decided = Event()
        with ThreadPoolExecutor(len(candidates)) as pool:
            try:
                runs = [
                    pool.submit(
                        self._command.run, case.texts[0], self._limit, lambda: is_decided.is_set() or self._is_stopped()
                    )
                    for case in candidates
                ]
                return next(
                    (case for case, run in zip(candidates, runs, strict=True) if self._fails(case, run.result())), None
                )
            finally:
                is_decided.set()

    def _fails(self, case: Case, outcome: Outcome) -> bool:
        self.raise_if_stopped()
        if self.best.check is None:
            return outcome.signature == self.failure.signature
        if outcome.status != 0:
            return False
        check = checked_within(self._check_limit, self._is_stopped, partial(_compare, case, outcome))
        return failure_kind(check) == failure_kind(self.best.check)


def _compare(case: Case, outcome: Outcome) -> Check:
    """Checks a pipeline's output against its input, and records both in the case."""
    before = case.modules[0]
    try:
        after = read_module(Source(outcome.output, "<output>"), dialects=before.dialects)
    except InputError as error:
        return Check("unchecked", f"the pipeline's output cannot be read: {error.problem.message}")
    # A private function may be specialized to its callers.
    entries = [name for name, op in before.functions().items() if op.get("sym_visibility", "public") == "public"]
    checks = []
    for name in entries:
        checks.append(check_entry(before, after, name))
        if checks[-1].verdict == "differs":
            break
    case.output, case.check = after, worst(checks or [Check("unchecked", "it has no public function")])
    return case.check
