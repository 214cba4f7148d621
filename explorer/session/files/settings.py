"""Loads a document's dialects and its project file, and loads them again as their files are saved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from explorer.configuration import Configuration
from explorer.events import Event
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from ir.files.stamps import stamp_of
from ir.text.source import Problem


class Settings:
    def __init__(self, executor: SerialExecutor, events: Events, configuration: Configuration) -> None:
        """Starts from a configuration whose dialects are loaded, and which other documents may share."""
        self._executor, self._events = executor, events
        self.changed = Event[()]()
        self.options = configuration.options
        self._adopt(configuration)

    @property
    def error(self) -> Problem | None:
        return self.configuration.error

    @property
    def dialect_files(self) -> list[str]:
        return [*self.configuration.dialect_files, *self.options.dialects]

    def configurer(self, rules: Sequence[str] = ()) -> Callable[[], Configuration]:
        """Returns a job that reads the project file anew, with the options as they are now."""
        return partial(Configuration, self.configuration.path, replace(self.options, rules=rules))

    def add(self, dialects: Sequence[str] = (), include_dirs: Sequence[Path] = ()) -> None:
        self.options = replace(
            self.options,
            dialects=tuple(dict.fromkeys([*self.options.dialects, *dialects])),
            include_dirs=tuple(dict.fromkeys([*self.options.include_dirs, *include_dirs])),
        )
        self.reload()

    def drop_dialects(self) -> None:
        """Unloads those that the user has named."""
        self.options = replace(self.options, dialects=())
        self.reload()

    def reload(self) -> None:
        configure = self.configurer()

        def adopt(configuration: Configuration) -> None:
            self._adopt(configuration)
            self.changed.emit()
            self._events.problems.emit()
            self.ask()

        self._executor.submit(
            "Loading dialects", self._executor.cancellable()(lambda: configure().load_dialects()), adopt
        )

    def ask(self) -> None:
        if question := self.configuration.question:
            self._events.unagreed.emit(question)

    def follow_disk(self) -> bool:
        """Loads all again if a file has changed, and says whether it does. One that is gone is being saved."""
        changed = {file: now for file, stamp in self._stamps.items() if (now := stamp_of(file)) not in (stamp, None)}
        if changed:
            self._stamps |= changed
            self.reload()
        return bool(changed)

    def _adopt(self, configuration: Configuration) -> None:
        self.configuration = configuration
        self.problems = configuration.problems("File › Trust the project file asks again")
        self._stamps = dict(configuration.stamps)
