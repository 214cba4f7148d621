"""A document and its file: edits to its text, saving them, and following changes on disk."""

from __future__ import annotations

from pathlib import Path

from explorer.session.document import Document
from ir.files.decoding import normalized
from ir.files.modules import Modules, read_module
from ir.files.stamps import stamp_of
from ir.files.writing import write_whole
from ir.module import Module
from ir.source import InputError, Problem, Source


class Storage:
    def __init__(self, document: Document, modules: Modules, part: int) -> None:
        self._document = document
        self.modules, self.part = modules, part
        self._stored = document.module.source  # as the file has it
        self.draft: str | None = None  # the edited text, until it is saved
        self.fault: Problem | None = None  # why the graph does not follow the draft or the file
        self._stamp = stamp_of(self.path)

    @property
    def path(self) -> Path:
        return Path(self._stored.name)

    @property
    def text(self) -> str:
        return self._stored.text if self.draft is None else self.draft

    def edit(self, text: str) -> None:
        self.draft = None if text == self._stored.text else text
        source = Source(text, self._stored.name, self._stored.first_line)
        self._document.change("Reading", lambda: self._adopt(source))
        self._document.events.documents.emit()

    def follow_disk(self) -> None:
        """Read the file again if it has changed, unless that would lose edits."""
        stamp = stamp_of(self.path)
        if stamp == self._stamp or stamp is None:
            return
        self._stamp = stamp
        if self.draft is not None:
            self.fault = Problem(
                "the file has changed on disk; your edits are kept", str(self.path), severity="warning"
            )
            self._document.events.problems.emit()
            return

        def reload() -> None:
            self.modules = Modules.at(self.modules.name)
            self.part = min(self.part, len(self.modules) - 1)
            self._stored = self.modules.parts[self.part].read()
            self._adopt(self._stored, replays=True)

        self._document.change("Reloading", reload)

    def save(self) -> None:
        """Put the draft in the place of the text that was read, and leave the rest of the file as it is."""
        if self.draft is None:
            return
        try:
            raw = self.path.read_bytes().decode()
        except (OSError, UnicodeDecodeError):
            raw = None
        whole, old = normalized(raw or ""), self._stored
        line_start = sum(len(line) + 1 for line in whole.split("\n", old.first_line - 1)[:-1])
        at = whole.find(old.text, line_start)
        if raw is None or at < 0 or "\n" in whole[line_start:at] or (len(self.modules) == 1 and whole != old.text):
            raise InputError(Problem("this is not the plain text that was opened; use Save as", str(self.path)))
        text = whole[:at] + self.draft + whole[at + len(old.text) :]
        write_whole(
            self.path, "\ufeff" * raw.startswith("\ufeff") + (text.replace("\n", "\r\n") if "\r\n" in raw else text)
        )
        self._stored, self.draft, self._stamp = Source(self.draft, old.name, old.first_line), None, stamp_of(self.path)
        self.modules = Modules.at(self.modules.name)
        self._document.events.documents.emit()

    def saved_as(self, path: Path, text: str) -> None:
        """A draft that went to another file belongs to that one from now on."""
        if self.draft is not None:
            self._stored, self.draft, self._document.name = Source(text, str(path)), None, path.name
            self.modules, self.part, self._stamp = Modules.of(self._stored), 0, stamp_of(self.path)
            self._document.events.documents.emit()

    def _adopt(self, source: Source, replays: bool = False) -> None:
        """If nothing can be read from the text, the graph stays as it was."""
        try:
            module: Module = read_module(source, salvage=True)
        except InputError as error:
            self.fault, self._document.unread = error.problem, source
            return
        self.fault, self._document.unread, self._document.module = None, None, module
        self._document.steps.start_on(module, replays)
