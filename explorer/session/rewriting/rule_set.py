"""Loads a document's rules, and loads them again as their files are saved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from explorer.events import Event
from explorer.session.files.settings import Settings
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from ir.files.stamps import Stamp, stamp_of
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from ir.rewriting.rules import Rule


class RuleSet:
    def __init__(self, executor: SerialExecutor, events: Events, settings: Settings) -> None:
        self._executor, self._events, self._settings = executor, events, settings
        self.loaded: Event[Sequence[Rule], bool] = Event()  # The flag says whether to replay the steps.
        self._own: list[str] = []  # The user has chosen these files and packs.
        self._dismissed: set[str] = set()  # The user has removed these of the project's.
        self._offered = settings.configuration.rules
        self.texts: dict[str, Source] = {}  # These are the texts of the origins that are in no file.
        self.rules: Sequence[Rule] = ()
        self.error: Problem | None = None  # It says why the rules do not follow their files.
        self._stamps: dict[str, Stamp] = {}

    @property
    def origins(self) -> list[str]:
        """Returns the files and packs: the project's, and then the user's own."""
        return [*(origin for origin in self._offered if origin not in self._dismissed), *self._own]

    @property
    def is_chosen(self) -> bool:
        """Says whether the user has changed which rules there are."""
        return bool(self._own or self._dismissed)

    @property
    def files_and_packs(self) -> list[str]:
        """Returns the origins that a command line can name."""
        return [origin for origin in self.origins if origin not in self.texts]

    def toggle(self, origin: str) -> None:
        if origin in self.origins:
            self.use([other for other in self.origins if other != origin])
        else:
            self.use([*self.origins, origin])

    def use(self, origins: Sequence[str]) -> None:
        """Loads these rules. If that fails, the old ones stay until a file is saved again."""
        offered = {origin: origin for origin in self._offered}
        named = dict.fromkeys(offered.get(os.path.realpath(origin), origin) for origin in origins)
        self._own = [origin for origin in named if origin not in offered]
        self._dismissed = offered.keys() - named.keys()
        self._load(replays=False)

    def follow_settings(self) -> None:
        """Loads the rules again, as the include folders or the project's rules may have changed."""
        had_origins, self._offered = bool(self.origins), self._settings.configuration.rules
        if had_origins or self.origins:
            self._load(replays=True)

    def _load(self, replays: bool) -> None:
        own, dismissed, texts = self._own, self._dismissed, self.texts
        watched = [*self.origins, *self._stamps] if replays else self.origins
        self._stamps = {file: stamp_of(file) for file in watched}
        configure, has_origins = self._settings.configurer(rules=own), bool(self.origins)
        included: set[str] = set()

        def load() -> list[Rule] | Problem:
            if not has_origins:
                return []
            # The project is read anew, since Python that has changed must not run until the user agrees again.
            configuration = configure()
            origins = [*(origin for origin in configuration.rules if origin not in dismissed), *own]
            try:
                with self._executor.cancellable():
                    rules = configuration.load_rules(texts.get(origin, origin) for origin in origins)
            except InputError as error:
                return error.problem
            included.update(configuration.included_files)
            if rules or not origins or origins[-1].endswith(".py"):  # A Python file may hold only helpers.
                return rules
            return Problem(
                "expected a Pat or a Pattern, but the file has none; for ODS, use File › Load a dialect", origins[-1]
            )

        def adopt(loaded: list[Rule] | Problem) -> None:
            if isinstance(loaded, Problem):
                self.error = loaded
            else:
                self.error, self.rules = None, loaded
                unwatched = included.union(rule.place.source.name for rule in loaded) - self._stamps.keys()
                self._stamps |= {file: stamp_of(file) for file in unwatched}
                self.loaded.emit(loaded, replays)
            self._events.problems.emit()

        self._executor.submit("Loading rules", load, adopt)

    @property
    def warnings(self) -> list[Problem]:
        if not self.rules:
            return []
        from ir.rewriting.rules import file_warnings  # The rewriter is not needed until there are rules.

        return file_warnings(self.rules)

    def follow_disk(self) -> None:
        """Loads the rules again if a file has changed. One that is gone for the moment is being saved."""
        if any(stamp_of(file) not in (stamp, None) for file, stamp in self._stamps.items()):
            self._load(replays=True)
