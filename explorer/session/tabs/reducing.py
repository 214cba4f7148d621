"""Reduces a failure in the background, and opens the small case in a tab."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from explorer.formatting import counted
from explorer.session.document import Document
from explorer.session.rewriting.passes import Passes
from explorer.session.tabs.comparing import reparse
from explorer.session.tabs.tabs import Tabs
from ir.files.modules import Modules
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.reducing.reduction import Reduction

TITLE = "Reducing"


class Reducer:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        self.progress = ""
        self._stopped = Event()

    @property
    def is_busy(self) -> bool:
        return TITLE in self._tabs.pass_executors.checking.titles

    def can_reduce(self, document: Document) -> bool:
        return not self.is_busy and bool(document.compared or (document.passes and document.passes.culprit))

    def reduce(self) -> None:
        """Reduces the two modules that the current tab compares, or else the pass that differs in its log."""
        document = self._tabs.current
        if document and document.compared:
            self._start(document, *document.compared)
        elif document and (passes := document.passes) and (timeline := passes.timeline) and passes.is_still(timeline):
            self._start(document, timeline, passes=passes)

    def reduce_with(self, option: str, command: str) -> None:
        """Reduces the current module while a command fails on it. `option` is "pipeline" or "test"."""
        if document := self._tabs.current:
            start = partial(self._start, document, passes=None, **{option: command})
            self._tabs.executor.submit("Reading", partial(reparse, document.model), start)

    def save(self, path: Path, write: Callable[[Reduction], object]) -> None:
        if (document := self._tabs.current) and (reduction := document.reduction):
            self._tabs.executor.submit(f"Saving {path.name}", partial(write, reduction))

    def stop(self) -> None:
        self._stopped.set()

    def _start(self, document: Document, *sources: Any, passes: Passes | None = None, **options: Any) -> None:
        """If the source is the timeline of `passes`, the reduction ends with no result when their log changes."""
        tabs, stopped = self._tabs, Event()
        configuration = document.settings.configuration
        self._stopped, self.progress = stopped, ""

        def is_stopped() -> bool:
            return stopped.is_set() or (passes is not None and passes.timeline is not sources[0])

        def advance(tries: int, ops: int) -> None:
            self.progress = f"{counted(ops, 'op')} left after {tries:,} tries"

        def work() -> Reduction:
            from explorer import reduce

            try:
                return reduce(*sources, **options, progress=advance, is_stopped=is_stopped)
            except InputError:
                if is_stopped():
                    raise InputError(Problem(f"{TITLE} was cancelled", severity="note")) from None
                raise

        def show(reduction: Reduction) -> None:
            def keep(opened: Document) -> None:
                opened.reduction = reduction
                opened.reduced_from = passes.name if passes else document.name
                tabs.events.refresh_views()

            if passes and not passes.is_still(sources[0]):
                return
            source = Source(reduction.to_text(), "<reduced>")
            tabs.open("Opening", lambda: Modules.of(source), then=keep, configuration=configuration)

        tabs.pass_executors.checking.submit(TITLE, work, show)
