"""The open notebooks. Nothing of Jupyter's is imported until there is one."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING

import samples
from explorer.session.events import Lane, Post
from ir.files.stamps import Stamp, stamp_of

if TYPE_CHECKING:
    from explorer.notebook.cells import Cell, Json
    from explorer.notebook.jupyter.connection import Connection
    from explorer.notebook.jupyter.places import Place
    from explorer.notebook.session import Notebook
    from explorer.session.workspace import Workspace


class Notebooks:
    def __init__(self, workspace: Workspace, post: Post) -> None:
        self.open: list[Notebook] = []
        self.current: Notebook | None = None
        self.places: list[Place] = []  # other than the app's own Python
        self.clipboard: Cell | None = None
        self.lane = Lane(post, workspace.events.status, workspace.report)
        self._workspace, self._post = workspace, post
        self._closing: list[Connection] = []

    def show(self, notebook: Notebook | None) -> None:
        self.current = notebook
        self._workspace.events.notebooks.emit()

    def new(self) -> Notebook:
        from explorer.notebook.book import blank

        return self._add(blank(), None, None)

    def read(self, path: Path) -> None:
        """A sample opens as a copy."""

        def load() -> tuple[Stamp, Json]:
            from explorer.notebook import files

            return stamp_of(path), files.read(path)

        def add(found: tuple[Stamp, Json]) -> None:
            if same := next((notebook for notebook in self.open if notebook.path == path), None):
                return self.show(same)
            self._add(found[1], None if path.is_relative_to(samples.FOLDER) else path, found[0], path.name)
            return None

        path = path.absolute()
        self.lane.submit(f"Opening {path.name}", load, add)

    def recover(self) -> None:
        """Open the unsaved work of any app that has ended."""
        from explorer.notebook import files

        def adopt(backup: files.Backup, kept: Json | None) -> None:
            if kept:
                path, stamp = kept["path"] and Path(kept["path"]), kept["stamp"] and tuple(kept["stamp"])
                for copy_on_disk in [n for n in self.open if path and n.path == path and not n.is_unsaved]:
                    self.close(copy_on_disk)
                notebook = self._add(kept["notebook"], path, stamp)
                notebook.backup, notebook.is_recovered = backup, True
                notebook.book.changed.emit()

        def take(orphan: Path, backup: files.Backup) -> None:
            self.lane.submit("Recovering", lambda: backup.take_over(orphan), lambda kept: adopt(backup, kept))

        for orphan in files.orphans():
            take(orphan, files.Backup())

    def record(self) -> None:
        """Add cells that repeat what was done to the current document."""
        from explorer.notebook.cells import Cell
        from explorer.notebook.recording import cells_for

        def add(sources: list[str]) -> None:
            (notebook := self.current or self.new()).book.append(list(map(Cell.new, sources)))
            self.show(notebook)

        self._workspace.events.leaving.emit()
        if document := self._workspace.document:
            reach = (self.current.base, bool(self.current.executor.place.server)) if self.current else (None, False)
            state = set(document.selection), copy(document.runs), *reach
            document.lane.submit("Writing a cell", lambda: cells_for(document, *state), add)

    def connect(self, address: str) -> None:
        """List a Jupyter server's kernels, and have the current notebook use the first."""
        from explorer.notebook.jupyter.server import kernels_at

        if notebook := self.current:
            self._find("Connecting", lambda: kernels_at(address), lambda found: notebook.executor.use(found[0]))

    def close(self, notebook: Notebook) -> None:
        notebook.close()
        self._closing = [c for c in (*self._closing, *notebook.executor.closing) if c.thread.is_alive()]
        self.open.remove(notebook)
        self.show(self.current if notebook is not self.current else self.open[-1] if self.open else None)

    def close_all(self) -> None:
        """It waits for the kernels, since those on a server would stay."""
        for notebook in self.open[:]:
            self.close(notebook)
        for connection in self._closing:
            connection.thread.join(5)

    def _add(self, content: Json, path: Path | None, stamp: Stamp, title: str = "") -> Notebook:
        from explorer.notebook.jupyter.places import installed
        from explorer.notebook.session import Notebook

        def choose(found: list[Place]) -> None:
            """A kernel that the file names. `python3` could be any Python, so ours stands in for it."""
            named = (place for place in found if place.kernel == notebook.book.kernel_name != "python3")
            if not notebook.executor.connection and (place := next(named, None)):
                notebook.executor.use(place)

        notebook = Notebook(self._workspace, self._post, content, path, stamp)
        notebook.title = title or notebook.title
        self.open.append(notebook)
        self.show(notebook)
        self._find("Finding kernels", installed, choose)
        return notebook

    def _find(self, title: str, find: Callable[[], list[Place]], then: Callable[[list[Place]], object]) -> None:
        def keep(found: list[Place]) -> None:
            self.places = list({place.title: place for place in (*self.places, *found)}.values())
            then(found)
            self._workspace.events.notebook_places.emit()

        self.lane.submit(title, find, keep)
