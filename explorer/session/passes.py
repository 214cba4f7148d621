"""The passes of another compiler, shared by the tabs that show their dumps."""

from __future__ import annotations

from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING

from explorer.session.events import Events, Lane
from ir.files.modules import Modules
from ir.module import Module
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass, Timeline


class Passes:
    """Its jobs touch no open module, so they have a lane of their own."""

    def __init__(self, events: Events, lane: Lane) -> None:
        self._events, self._lane = events, lane
        self.timeline: Timeline | None = None
        self.current: Pass | None = None
        self.finding = ""
        self._stopped = Event()

    def read(self, dumps: Modules) -> None:
        self._build("Listing passes", lambda: (dumps, []))

    def run(self, module: Module, command: str) -> None:
        from explorer.rewriting.pipeline import run_pipeline

        self._build("Running the pipeline", lambda: run_pipeline(module, command, self._stopped.is_set))

    def search(self, show: Callable[[Pass], object]) -> None:
        """For the first pass that changes the results."""

        def conclude(culprit: Pass | None) -> None:
            assert timeline
            open_ones = sum(each.verdict == "unchecked" and not each.is_start for each in timeline.passes)
            rest = f"No pass that could be checked changes the results; {open_ones} could not be."
            none = (
                "The search was cancelled."
                if self._stopped.is_set()
                else rest
                if open_ones
                else "No pass changes the results."
            )
            self.finding = f"{culprit.name} is the first to change the results." if culprit else none
            self._events.passes.emit()
            if culprit:
                show(culprit)

        if timeline := self.timeline:
            self._stopped.clear()
            self._lane.submit("Checking passes", lambda: timeline.first_difference(self._stopped.is_set), conclude)

    def stop(self) -> None:
        self._stopped.set()

    def _build(self, title: str, find: Callable[[], tuple[Modules, list[Problem]]]) -> None:
        def build() -> Timeline:
            from explorer.rewriting.passes import Timeline

            return Timeline(*find(), self._stopped.is_set)

        def show(timeline: Timeline) -> None:
            self.timeline = timeline
            self._events.passes.emit()
            self._events.problems.emit()

        self._lane.submit(title, build, show)
