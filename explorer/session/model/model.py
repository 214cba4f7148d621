"""Holds a module that one thread owns.

Steps edit a module in place, and a redraw relinks the erased ops for a while. So only jobs on the model executor may
read or change what an edit changes: the order of ops, their operands and attributes, and the users of values. Other
threads get snapshots. They may hold an op or a value as a key, and read what never changes: names, results and types.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from explorer.events import Event
from explorer.session.model.executor import SerialExecutor
from explorer.session.model.progress import Progress
from ir.core import Op
from ir.dialects.registry import Extension
from ir.module import Module
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.diff.overlay import DiffOverlay
    from explorer.rewriting.trace import Trace

Marks = dict[Op, str]


class Model:
    """A Model is a document's module and its trace, with the executor whose thread owns them."""

    def __init__(self, module: Module, executor: SerialExecutor, overlay: DiffOverlay | None = None) -> None:
        self.executor = executor
        self.overlay = overlay  # A model that has one is a diff, and cannot change.
        self.version = 0  # It counts the changes that were submitted, so that a job can tell that it is stale.
        self.changed = Event[bool]()  # A change was submitted, and the argument says whether it is a step.
        self.progress = Progress()  # This is the trace as it was last drawn, for the UI thread.
        # Only the executor's jobs use the rest.
        self.module = module
        self.as_read = module  # It is `module`, unless the rules' ODS made it worth reading the text again.
        self.trace: Trace | None = None
        self.unparsed: Source | None = None  # This text is newer than the module's, but nothing could be read from it.

    @property
    def source(self) -> Source:
        """Returns the text that the module was read from, which any thread may read."""
        return self.module.source

    def change(self, title: str, edit: Callable[[], object], is_step: bool = False) -> None:
        """Submits `edit`. Listeners then queue their own jobs behind it, which run even if the edit fails halfway."""
        self.version += 1
        self.executor.submit(title, edit)
        self.changed.emit(is_step)

    # The rest is for the executor's jobs.

    @property
    def extensions(self) -> list[Extension]:
        """Returns all that defines the module's ops: its dialects, and what came with its rules."""
        if not self.trace:
            return list(self.module.dialects)
        from explorer.rewriting.opaque_ops import extensions_of

        return list(dict.fromkeys([*self.module.dialects, *extensions_of(self.trace.rules)]))

    def text_at(self, position: int | None = None) -> str:
        """Prints the module as it is after `position` steps, or as it stands."""
        if not self.trace or position is None:
            return self.module.to_text()
        with self.trace.visiting():
            self.trace.go_to(position)
            return self.trace.module.to_text()

    def take_progress(self) -> Progress:
        return Progress.of(self.trace) if self.trace else Progress()

    @contextmanager
    def as_drawn(self, progress: Progress) -> Iterator[Marks]:
        """Puts the ops that the last step erased back in the module for a while, and yields the marks to draw."""
        if self.overlay:
            yield self.overlay.marks
        elif step := progress.last:
            edit = step.rewrite.edit
            marks = {op: "added" for op in edit.added if op.is_live} | dict.fromkeys(edit.erased, "removed")
            kept = (*step.rewrite.match.found.ops, *(new.producer for _, new in step.rewrite.pairs))
            with edit.showing_erased():
                yield marks | {op: "matched" for op in kept if op and op not in marks}
        elif progress.matches:
            yield dict.fromkeys(progress.matches[0].found.ops, "matched")
        else:
            yield {}
