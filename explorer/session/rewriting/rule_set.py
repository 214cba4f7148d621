"""Loads a document's rules, and loads them again as their files are saved."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.events import Event
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from ir.files.stamps import Stamp, stamp_of
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from ir.rewriting.rules import Rule


class RuleSet:
    def __init__(self, executor: SerialExecutor, events: Events) -> None:
        self._executor, self._events = executor, events
        self.loaded: Event[Sequence[Rule], bool] = Event()  # The flag says whether to replay the steps.
        self.origins: list[str] = []  # These are files and packs.
        self.texts: dict[str, Source] = {}  # These are the texts of the origins that are in no file.
        self.include_dirs: list[Path] = []
        self.rules: Sequence[Rule] = ()
        self.error: Problem | None = None  # It says why the rules do not follow their files.
        self._stamps: dict[str, Stamp] = {}

    @property
    def files_and_packs(self) -> list[str]:
        """Returns the origins that a command line can name."""
        return [origin for origin in self.origins if origin not in self.texts]

    def toggle(self, origin: str) -> None:
        if origin in self.origins:
            self.use([other for other in self.origins if other != origin])
        else:
            self.use([*self.origins, origin])

    def use(self, origins: Sequence[str], replays: bool = False) -> None:
        """Loads these rules. If that fails, the old ones stay until a file is saved again."""
        self.origins = origins = list(dict.fromkeys(origins))
        watched = [*origins, *self._stamps] if replays else origins
        self._stamps = {file: stamp_of(file) for file in watched}
        folders, sources = self.include_dirs, [self.texts.get(origin, origin) for origin in origins]

        def load() -> list[Rule] | Problem:
            if not origins:
                return []
            try:
                with self._executor.cancellable():
                    from explorer.rewriting.loading import load_rules

                    rules = load_rules(sources, folders)
            except InputError as error:
                return error.problem
            if rules or origins[-1].endswith(".py"):  # A Python file may hold only helpers.
                return rules
            return Problem("expected a Pat or a Pattern, but the file has none", origins[-1])

        def adopt(loaded: list[Rule] | Problem) -> None:
            if isinstance(loaded, Problem):
                self.error = loaded
            else:
                self.error, self.rules = None, loaded
                unwatched = {rule.place.source.name for rule in loaded} - self._stamps.keys()
                self._stamps |= {file: stamp_of(file) for file in unwatched}
                self.loaded.emit(loaded, replays)
            self._events.problems.emit()

        self._executor.submit("Loading rules", load, adopt)

    def follow_disk(self) -> None:
        """Loads the rules again if a file has changed. One that is gone for the moment is being saved."""
        if any(stamp_of(file) not in (stamp, None) for file, stamp in self._stamps.items()):
            self.use(self.origins, replays=True)
