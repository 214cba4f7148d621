"""A document's rules, and its place among their steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from ir.core import Op
from ir.module import Module

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step, Trace
    from explorer.session.document import Document
    from ir.rewriting.rules import Match, Rule

MOST_MATCHES = 500  # listed at once


@dataclass(frozen=True)
class Progress:
    steps: Sequence[Step] = ()
    position: int = 0
    matches: Sequence[Match] = ()
    match_counts: Counter[Rule] = field(default_factory=Counter)

    @property
    def last(self) -> Step | None:
        return self.steps[self.position - 1] if self.position else None

    @property
    def can_advance(self) -> bool:
        return bool(self.matches) or self.position < len(self.steps)


class Stepping:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.rules: Sequence[Rule] = ()
        self.progress = Progress()  # for the views
        self._trace: Trace | None = None  # for the lane
        self._is_stopped = False

    def use_rules(self, rules: Sequence[Rule]) -> None:
        """Start again from the module as it was read."""

        def restart() -> None:
            self.move_to(0)
            self.start_on(self._document.module)

        self.rules = rules
        self._document.change("Matching", restart)

    def forward(self, check: bool, match: Match | None = None) -> None:
        def step() -> None:
            if self._trace and (match is None or match in self._trace.matches()):
                self._trace.forward(check, match)

        self._document.change("Stepping", step)

    def back(self) -> None:
        self._document.change("Stepping back", lambda: self._trace.back() if self._trace else None)

    def go_to(self, position: int, check: bool) -> None:
        self._document.change("Stepping", lambda: self.move_to(position, check))

    def run_to_end(self, check: bool) -> None:
        """Stops early at a step that differs."""

        def run() -> None:
            while self._trace and not self._is_stopped and (step := self._trace.forward(check)):
                if step.verdict == "differs":
                    break

        self._is_stopped = False
        self._document.change("Rewriting", run)

    def stop(self) -> None:
        self._is_stopped = True

    # The rest is for jobs on the lane.

    @property
    def position(self) -> int:
        return self._trace.position if self._trace else 0

    def start_on(self, module: Module) -> None:
        if self.rules:
            from explorer.rewriting.trace import Trace  # brings NumPy, which just looking at a graph does not need

            self._trace = Trace(module, self.rules)

    def move_to(self, position: int, check: bool = False) -> None:
        while self._trace and self._trace.position > position:
            self._trace.back()
        while self._trace and self._trace.position < position and self._trace.forward(check=False):
            pass
        if self._trace and check:
            self._trace.check_last()

    def text_at(self, position: int) -> str:
        here = self.position
        self.move_to(position)
        text = self._document.module.to_text()
        self.move_to(here)
        return text

    def snapshot(self) -> Progress:
        if not (trace := self._trace):
            return Progress()
        counts = Counter(match.rule for match in trace.matches())
        return Progress(list(trace.steps), trace.position, list(islice(trace.matches(), MOST_MATCHES)), counts)

    @contextmanager
    def showing_last(self) -> Iterator[dict[Op, str]]:
        """The ops that the last step erased are back in the module meanwhile. Gives the marks for its ops."""
        step = self._trace.last if self._trace else None
        upcoming = next(iter(self._trace.matches()), None) if self._trace and not step else None
        marks = dict.fromkeys(upcoming.found.ops, "matched") if upcoming else {}
        if step:
            edit = step.rewrite.edit
            marks |= dict.fromkeys(edit.erased[::-1], "removed") | {
                op: "added" for op in edit.added if op not in edit.erased
            }
        with step.rewrite.edit.showing_erased() if step else nullcontext():
            yield marks
