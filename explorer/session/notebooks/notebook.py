"""Ties one open notebook's cells to its kernel and its file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from explorer.events import Event, Post
from explorer.notebook import files
from explorer.notebook.cell_list import CellList
from explorer.notebook.cells import Cell, Json
from explorer.notebook.jupyter.executor import CellExecutor, RequestHandler
from explorer.session.model.executor import Report, SerialExecutor
from ir.files.stamps import Stamp, stamp_of
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.text.source import Problem


class Notebook:
    def __init__(
        self,
        content: Json,
        path: Path | None,
        stamp: Stamp,
        post: Post,
        file_executor: SerialExecutor,
        report: Report,
        handle_request: RequestHandler,
    ) -> None:
        self.book, self.path, self._stamp = CellList(content), path, stamp
        self.title = path.name if path else "Untitled.ipynb"
        self.executor = CellExecutor(self.book, post, lambda: self.folder, handle_request)
        self.backup, self.is_recovered = files.Backup(), False
        self.is_stale = False  # It says whether its file has changed since it was read or saved.
        self._file_executor, self._report = file_executor, report
        self._backup_executor = SerialExecutor(post, Event(), report)  # Nobody waits for a backup.
        self._saved = self._backed_up = self.book.revision

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path and self.path.parent.is_dir() else Path.cwd()

    @property
    def base(self) -> Path | None:
        """Returns the folder that relative paths start from, if the present kernel and any later one agree on it."""
        is_agreed = not self.executor.connection or self.executor.started_in == self.folder
        return self.folder if self.path and is_agreed else None

    @property
    def is_unsaved(self) -> bool:
        return self.is_recovered or self.book.revision != self._saved

    @property
    def warning(self) -> str:
        if self.is_stale:
            return "The file has changed on disk."
        if self.executor.notice:
            return self.executor.notice
        return "This unsaved work was recovered after the app ended." if self.is_recovered else ""

    def follow_disk(self) -> None:
        """Backs up what is unsaved, and notices changes to the file. It is called a few times a second."""
        if self.is_unsaved and self._backed_up != self.book.revision and not self._backup_executor.titles:
            self._backed_up = self.book.revision
            self._in_background(partial(self.backup.keep, self.book.content(), self.path, self._stamp))
        is_stale = self.path is not None and stamp_of(self.path) not in (self._stamp, None)
        if is_stale != self.is_stale:
            self.is_stale = is_stale
            self.book.changed.emit()

    def save(self, path: Path) -> bool:
        """Writes the file, and returns whether that worked."""
        try:
            files.write(path, self.book.content())
        except OSError as error:
            self._report(Problem(f"the notebook was not saved: {error.strerror}", str(path)))
            return False
        self.path, self.title = path.absolute(), path.name
        self._match_file(stamp_of(path))
        return True

    def reload(self) -> None:
        """Reads the file again. The cells that this replaces come back with undo."""

        def adopt(found: tuple[Stamp, Json]) -> None:
            self.book.load(found[1])
            self._match_file(found[0])

        if path := self.path:
            self._file_executor.submit("Reloading", lambda: (stamp_of(path), files.read(path)), adopt)

    def export(self, path: Path) -> None:
        def write() -> None:
            from explorer.notebook.rendering import page

            refuse_overwriting_inputs([path], [self.path])
            write_atomically(path, page(self.title, cells).encode(errors="replace"))

        cells = list(map(Cell, self.book.content()["cells"]))
        self._file_executor.submit(f"Saving {path.name}", write)

    def close(self) -> None:
        self.executor.stop()
        self._backup_executor.close(wait=True)
        self.backup.drop()

    def _match_file(self, stamp: Stamp) -> None:
        self._stamp, self._saved, self.is_stale, self.is_recovered = stamp, self.book.revision, False, False
        self._in_background(self.backup.drop)
        self.book.changed.emit()

    def _in_background(self, job: Callable[[], None]) -> None:
        self._backup_executor.submit("Backing up", job)
