"""One open notebook: its cells, its kernel, and its file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.notebook import files, visits
from explorer.notebook.book import Book
from explorer.notebook.cells import Cell, Json
from explorer.notebook.jupyter.executor import Executor
from explorer.session.events import Event, Lane, Post
from ir.files.stamps import Stamp, stamp_of
from ir.files.writing import spare_inputs, write_whole
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.session.workspace import Workspace


class Notebook:
    def __init__(self, workspace: Workspace, post: Post, content: Json, path: Path | None, stamp: Stamp) -> None:
        self.book, self.path, self._stamp = Book(content), path, stamp
        self.title = path.name if path else "Untitled.ipynb"
        self.executor = Executor(self.book, post, lambda: self.folder, partial(visits.answer, workspace))
        self.backup, self.is_recovered = files.Backup(), False
        self.is_stale = False  # whether its file has changed since it was read or saved
        self._workspace = workspace
        self._lane = Lane(post, Event(), workspace.report)  # nobody waits for a backup
        self._saved = self._backed_up = self.book.revision

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path and self.path.parent.is_dir() else Path.cwd()

    @property
    def base(self) -> Path | None:
        """The folder that relative paths start from, both for the present kernel and for any later one."""
        is_agreed = not self.executor.connection or self.executor.started_in == self.folder
        return self.folder if self.path and is_agreed else None

    @property
    def is_unsaved(self) -> bool:
        return self.is_recovered or self.book.revision != self._saved

    @property
    def warning(self) -> str:
        if self.is_stale:
            return "The file has changed on disk."
        return self.executor.notice or "This unsaved work was recovered after the app ended." * self.is_recovered

    def follow_disk(self) -> None:
        """Called a few times a second. It backs up what is unsaved, and notices changes to the file."""
        if self.is_unsaved and self._backed_up != self.book.revision and not self._lane.titles:
            self._backed_up = self.book.revision
            self._in_background(partial(self.backup.keep, self.book.content(), self.path, self._stamp))
        if self.is_stale != (self.path is not None and stamp_of(self.path) not in (self._stamp, None)):
            self.is_stale = not self.is_stale
            self.book.changed.emit()

    def save(self, path: Path) -> bool:
        """Whether it is now in that file."""
        try:
            files.write(path, self.book.content())
        except OSError as error:
            self._workspace.report(Problem(f"the notebook was not saved: {error.strerror}", str(path)))
            return False
        self.path, self.title = path.absolute(), path.name
        self._match_file(stamp_of(path))
        return True

    def reload(self) -> None:
        """The cells that it replaces come back with undo."""

        def adopt(found: tuple[Stamp, Json]) -> None:
            self.book.load(found[1])
            self._match_file(found[0])

        if path := self.path:
            self._workspace.notebooks.lane.submit("Reloading", lambda: (stamp_of(path), files.read(path)), adopt)

    def export(self, path: Path) -> None:
        def write() -> None:
            from explorer.notebook.rendering import page

            spare_inputs([path], [self.path])
            write_whole(path, page(self.title, cells).encode(errors="replace"))

        cells = list(map(Cell, self.book.content()["cells"]))
        self._workspace.notebooks.lane.submit(f"Saving {path.name}", write, lambda _: None)

    def close(self) -> None:
        self.executor.stop()
        self._lane.close(wait=True)
        self.backup.drop()

    def _match_file(self, stamp: Stamp) -> None:
        self._stamp, self._saved, self.is_stale, self.is_recovered = stamp, self.book.revision, False, False
        self._in_background(self.backup.drop)
        self.book.changed.emit()

    def _in_background(self, job: Callable[[], None]) -> None:
        self._lane.submit("Backing up", job, lambda _: None)
