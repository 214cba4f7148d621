"""Where a document's rules come from, and following those files as they are saved."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import explorer
from ir.files.stamps import Stamp, stamp_of
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.session.document import Document
    from ir.rewriting.rules import Rule


class Rulebook:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.origins: list[str] = []  # files and packs
        self.texts: dict[str, Source] = {}  # of those origins that are in no file
        self.include_dirs: list[Path] = []
        self.rules: Sequence[Rule] = ()
        self.fault: Problem | None = None  # why the rules do not follow their files
        self._stamps: dict[str, Stamp] = {}

    def toggle(self, origin: str) -> None:
        self.use([other for other in self.origins if other != origin] + [origin] * (origin not in self.origins))

    def use(self, origins: Sequence[str], replays: bool = False) -> None:
        """If they cannot be loaded, the rules stay as they were, and are loaded as soon as a file is mended."""
        self.origins = origins = list(dict.fromkeys(origins))
        self._stamps = {file: stamp_of(file) for file in (*origins, *(self._stamps if replays else ()))}
        folders, sources = self.include_dirs, [self.texts.get(origin, origin) for origin in origins]

        def load() -> list[Rule] | Problem:
            try:
                with self._document.lane.cancellable():
                    rules = explorer.load_rules(sources, folders) if origins else []
            except InputError as error:
                return error.problem
            is_empty = not rules and origins and not origins[-1].endswith(".py")  # which may hold only helpers
            return Problem("expected a Pat or a Pattern, but the file has none", origins[-1]) if is_empty else rules

        def adopt(loaded: list[Rule] | Problem) -> None:
            self.fault = loaded if isinstance(loaded, Problem) else None
            if not isinstance(loaded, Problem):
                self.rules = loaded
                self._stamps |= {
                    file: stamp_of(file) for file in {r.place.source.name for r in loaded} - {*self._stamps}
                }
                self._document.steps.restart(replays)
            self._document.events.problems.emit()

        self._document.lane.submit("Loading rules", load, adopt)

    def follow_disk(self) -> None:
        """A file that is gone for the moment is being saved."""
        if any(stamp_of(file) not in (stamp, None) for file, stamp in self._stamps.items()):
            self.use(self.origins, replays=True)
