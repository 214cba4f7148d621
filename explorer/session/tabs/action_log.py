"""Remembers how actions ended: the problems that they reported, and the files that they opened or saved."""

from collections.abc import Collection
from pathlib import Path

from explorer.session.model.events import Events
from ir.text.source import Problem

_MOST_RECENT = 10


class ActionLog:
    def __init__(self, events: Events) -> None:
        self._events = events
        self.errors: list[Problem] = []  # The latest comes first.
        self.recent: list[str] = []  # These are paths, and the latest comes first.

    def report(self, problem: Problem) -> None:
        self.errors = [problem, *(earlier for earlier in self.errors if earlier != problem)]
        self._events.problems.emit()

    def withdraw(self, problems: Collection[Problem]) -> None:
        """Forgets problems that may no longer hold."""
        if problems:
            self.errors = [problem for problem in self.errors if problem not in problems]
            self._events.problems.emit()

    def note_file(self, file: str) -> None:
        """Lists a file that was just opened or saved as recent, and forgets its earlier failures."""
        self.errors = [problem for problem in self.errors if problem.file != file]
        if not file.startswith("<"):
            self.recent = list(dict.fromkeys([str(Path(file).absolute()), *self.recent]))[:_MOST_RECENT]
        self._events.problems.emit()
