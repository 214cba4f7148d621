"""Holds the open notebooks. Nothing of Jupyter's is imported until there is one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import samples
from explorer.events import Post
from explorer.session.model.executor import SerialExecutor
from explorer.session.tabs.tabs import Tabs
from ir.files.stamps import Stamp, stamp_of

if TYPE_CHECKING:
    from explorer.notebook.cells import Cell, Json
    from explorer.notebook.jupyter.connection import Connection
    from explorer.notebook.jupyter.kernel_choices import KernelChoice
    from explorer.session.notebooks.notebook import Notebook


class Notebooks:
    def __init__(self, post: Post, tabs: Tabs) -> None:
        self.open: list[Notebook] = []
        self.current: Notebook | None = None
        self.kernel_choices: list[KernelChoice] = []  # These are besides the app's own Python.
        self.clipboard: Cell | None = None
        self.executor = SerialExecutor(post, tabs.events.status, tabs.log.report)
        self._tabs, self._events, self._post = tabs, tabs.events, post
        self._closing: list[Connection] = []

    def show(self, notebook: Notebook | None) -> None:
        self.current = notebook
        self._events.notebooks.emit()

    def new(self) -> Notebook:
        from explorer.notebook.cell_list import blank

        return self._add(blank(), None, None)

    def read(self, path: Path) -> None:
        """Opens a notebook's file. A sample opens as a copy."""

        def load() -> tuple[Stamp, Json]:
            from explorer.notebook import files

            return stamp_of(path), files.read(path)

        def add(found: tuple[Stamp, Json]) -> None:
            stamp, content = found
            if already_open := next((notebook for notebook in self.open if notebook.path == path), None):
                self.show(already_open)
            else:
                self._add(content, None if path.is_relative_to(samples.FOLDER) else path, stamp, path.name)

        path = path.absolute()
        self.executor.submit(f"Opening {path.name}", load, add)

    def recover(self) -> None:
        """Opens the unsaved work of any app that has ended."""
        from explorer.notebook import files

        def adopt(backup: files.Backup, kept: Json | None) -> None:
            if kept:
                path = Path(kept["path"]) if kept["path"] else None
                stamp = tuple(kept["stamp"]) if kept["stamp"] else None
                for copy_on_disk in [n for n in self.open if path and n.path == path and not n.is_unsaved]:
                    self.close(copy_on_disk)
                notebook = self._add(kept["notebook"], path, stamp)
                notebook.backup, notebook.is_recovered = backup, True
                notebook.book.changed.emit()

        def take(orphan: Path, backup: files.Backup) -> None:
            self.executor.submit("Recovering", lambda: backup.take_over(orphan), lambda kept: adopt(backup, kept))

        for orphan in files.orphans():
            take(orphan, files.Backup())

    def record(self) -> None:
        """Adds cells that repeat what was done to the current document."""
        from explorer.notebook.cells import Cell
        from explorer.session.notebooks.recording import Recording

        def add(sources: list[str]) -> None:
            notebook = self.current or self.new()
            notebook.book.append(list(map(Cell.new, sources)))
            self.show(notebook)

        self._events.leaving.emit()
        if document := self._tabs.current:
            folder = self.current.base if self.current else None
            is_remote = bool(self.current and self.current.executor.choice.server)
            self._tabs.executor.submit("Writing a cell", Recording(document, folder, is_remote).cells, add)

    def connect(self, address: str) -> None:
        """Lists a Jupyter server's kernels, and has the current notebook use the first."""
        from explorer.notebook.jupyter.server import kernels_at

        if notebook := self.current:
            self._find("Connecting", lambda: kernels_at(address), lambda found: notebook.executor.use(found[0]))

    def close(self, notebook: Notebook) -> None:
        notebook.close()
        self._closing = [c for c in (*self._closing, *notebook.executor.closing) if c.thread.is_alive()]
        self.open.remove(notebook)
        if notebook is not self.current:
            self.show(self.current)
        else:
            self.show(self.open[-1] if self.open else None)

    def close_all(self) -> None:
        """Closes them all and waits for their kernels, since those on a server would stay."""
        for notebook in self.open[:]:
            self.close(notebook)
        for connection in self._closing:
            connection.thread.join(5)

    def _add(self, content: Json, path: Path | None, stamp: Stamp, title: str = "") -> Notebook:
        from explorer.notebook.jupyter.kernel_choices import installed
        from explorer.session.notebooks import request_handlers
        from explorer.session.notebooks.notebook import Notebook

        def choose(found: list[KernelChoice]) -> None:
            """Uses the kernel that the file names. `python3` could be any Python, so ours stands in for it."""
            named = (choice for choice in found if choice.kernel == notebook.book.kernel_name != "python3")
            if not notebook.executor.connection and (choice := next(named, None)):
                notebook.executor.use(choice)

        handle = partial(request_handlers.handle, self._tabs)
        notebook = Notebook(content, path, stamp, self._post, self.executor, self._tabs.log.report, handle)
        notebook.title = title or notebook.title
        self.open.append(notebook)
        self.show(notebook)
        self._find("Finding kernels", installed, choose)
        return notebook

    def _find(
        self, title: str, find: Callable[[], list[KernelChoice]], then: Callable[[list[KernelChoice]], object]
    ) -> None:
        def keep(found: list[KernelChoice]) -> None:
            self.kernel_choices = list({choice.title: choice for choice in (*self.kernel_choices, *found)}.values())
            then(found)
            self._events.kernel_choices.emit()

        self.executor.submit(title, find, keep)
