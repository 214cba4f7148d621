"""Lists the passes of another compiler, for all the tabs that show their dumps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from ir.dialects.registry import Extension
from ir.files.modules import Modules
from ir.module import Module
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass, Timeline


class Passes:
    """Passes reads its own copies of the dumps and no open module, so its jobs have an executor of their own."""

    def __init__(self, events: Events, executor: SerialExecutor) -> None:
        self._events, self._executor = events, executor
        self.timeline: Timeline | None = None
        self.current: Pass | None = None
        self.finding = ""
        self._stopped = Event()

    def read(self, dumps: Modules) -> None:
        self._build("Listing passes", lambda: (dumps, []))

    def run(self, module: Module, command: str) -> None:
        from explorer.rewriting.pipeline import run_pipeline

        self._build("Running the pipeline", lambda: run_pipeline(module, command, self._stopped.is_set))

    def use_dialects(self, dialects: Sequence[Extension]) -> None:
        """Lists the same dumps again, since the verdicts on them no longer hold."""
        if self.timeline:
            self.current, self.finding = None, ""
            self._stopped.clear()
            self.read(self.timeline.dumps.using(dialects))

    def search(self, show: Callable[[Pass], object]) -> None:
        """Looks for the first pass that changes the results, and shows it."""

        def conclude(timeline: Timeline, culprit: Pass | None) -> None:
            self.finding = self._finding(timeline, culprit)
            self._events.passes.emit()
            if culprit:
                show(culprit)

        if timeline := self.timeline:
            self._stopped.clear()
            find = partial(timeline.first_difference, self._stopped.is_set)
            self._executor.submit("Checking passes", find, partial(conclude, timeline))

    def stop(self) -> None:
        self._stopped.set()

    def _finding(self, timeline: Timeline, culprit: Pass | None) -> str:
        if culprit:
            return f"{culprit.name} is the first to change the results."
        if self._stopped.is_set():
            return "The search was cancelled."
        if unchecked := [each for each in timeline.passes if each.verdict == "unchecked" and not each.is_start]:
            return f"No pass that could be checked changes the results; {len(unchecked)} could not be."
        return "No pass changes the results."

    def _build(self, title: str, find: Callable[[], tuple[Modules, list[Problem]]]) -> None:
        def build() -> Timeline:
            from explorer.rewriting.passes import Timeline

            return Timeline(*find(), self._stopped.is_set)

        def show(timeline: Timeline) -> None:
            self.timeline = timeline
            self._events.passes.emit()
            self._events.problems.emit()

        self._executor.submit(title, build, show)
