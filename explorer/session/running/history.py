"""Keeps the timings of a document's latest run, and of a baseline to compare it with."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, NamedTuple

from explorer.formatting import duration_text
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor

if TYPE_CHECKING:
    from explorer.running.result import Result
    from explorer.timing.comparison import Comparison


class TimedRun(NamedTuple):
    result: Result  # Its outputs are dropped.
    position: int  # So many steps had been taken.

    def __str__(self) -> str:
        when = f"after step {self.position}" if self.position else "as read"
        how = ", fused" if self.result.is_fused else ""
        return f"{duration_text(self.result.seconds)} {when}{how}, on {self.result.device.description}"


class RunHistory:
    def __init__(self, model_executor: SerialExecutor, events: Events) -> None:
        self._executor, self._events = model_executor, events
        self.latest: TimedRun | None = None
        self.baseline: TimedRun | None = None  # This is the run before the latest, unless one is pinned.
        self.is_pinned = False
        self.comparison: Comparison | None = None

    def add(self, result: Result, position: int) -> None:
        if not self.is_pinned:
            self.baseline = self.latest
        self.latest = TimedRun(copy(result), position)
        self.latest.result.outputs = []
        self._compare()

    def toggle_pin(self) -> None:
        self.is_pinned = not self.is_pinned
        if self.is_pinned:
            self.baseline = self.latest
            self._compare()
        self._events.result.emit()

    def _compare(self) -> None:
        """Pairs the ops of the two runs on the model executor, since that may walk both of their modules."""
        latest, baseline, self.comparison = self.latest, self.baseline, None

        def show(comparison: Comparison) -> None:
            if latest is self.latest and baseline is self.baseline:
                self.comparison = comparison
                self._events.result.emit()

        if latest and baseline:
            self._executor.submit("Comparing runs", lambda: latest.result.beside(baseline.result), show)
