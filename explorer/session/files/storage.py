"""Holds the edits to a document's text, saves them, and follows changes to its file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import samples
from explorer.session.files.origin import FileOrigin
from explorer.session.model.events import Events
from explorer.session.model.model import Model
from ir.dialects.registry import Extension
from ir.files.modules import Modules, read_module
from ir.files.stamps import stamp_of
from ir.files.text_file import TextFile, has_binary_name, suffix_of
from ir.text.source import InputError, Problem, Source


class Storage:
    def __init__(self, model: Model, events: Events, origin: FileOrigin, start_trace: Callable[[bool], None]) -> None:
        """Calls `start_trace` on the model executor after each new parse, saying whether to replay the steps."""
        self._model, self._events, self._start_trace = model, events, start_trace
        self._dialects: Sequence[Extension] = model.module.dialects
        self._origin = origin  # The draft is an edit of this.
        self._before_reload: FileOrigin | None = None  # A view shows it until the reloaded text has been listed.
        self.draft: str | None = None  # This is the edited text, until it is saved.
        self.error: Problem | None = None  # It says why the graph does not follow the draft or the file.
        self.warning: Problem | None = None  # It says that the file has changed under the draft.
        self._stamp = origin.modules.stamp or stamp_of(self.path)

    @property
    def modules(self) -> Modules:
        return self._origin.modules

    @property
    def part(self) -> int:
        return self._origin.part

    @property
    def path(self) -> Path:
        return self._origin.path

    @property
    def text(self) -> str:
        return self._origin.source.text if self.draft is None else self.draft

    @property
    def needs_a_name(self) -> bool:
        """Says whether it is pasted text, a binary file, or a sample, which the next upgrade would replace."""
        return not self.path.is_file() or has_binary_name(self.path) or self.path.is_relative_to(samples.FOLDER)

    def with_dialects(self) -> Modules:
        """Returns the modules of its file, to be read as its own is."""
        return self.modules.using(self._dialects)

    def use_dialects(self, dialects: Sequence[Extension]) -> None:
        """Reads the text again with these, and takes the same steps as far as it can."""
        self._dialects = dialects
        self._show("Reading", replays=True)

    def edit(self, text: str, shown: Source | None = None) -> None:
        """Takes a new draft. `shown` is what the view held when the user began to type, perhaps before a reload."""
        if self._before_reload and shown and shown.text != self._origin.source.text:
            self._origin, self._stamp = self._before_reload, None
        self._before_reload = None
        self.draft = None if text == self._origin.source.text else text
        if self.draft is None and self.warning:
            self.warning = self._stamp = None  # Nothing holds the reload back any more.
        self._show("Reading")

    def discard(self) -> None:
        self.edit(self._origin.source.text)
        self._stamp = None  # The file is read again, even if it changed without a new time or size.

    def follow_disk(self) -> None:
        """Reads the file again if it has changed, and shows it unless that would lose edits."""
        if stamp_of(self.path) not in (self._stamp, None):
            self.reload()

    def reload(self) -> None:
        self._stamp, origin = stamp_of(self.path), self._origin
        self._model.executor.submit("Reloading", origin.read_again, lambda fresh: self._reload(origin, fresh))

    def save(self, path: Path, rewritten: str | None = None, overwrites: bool = False) -> None:
        """Writes the file and belongs to it from now on, unless `rewritten` text goes to another file than its own.

        Without `overwrites`, it raises `Conflict` where it would destroy text that the document does not show.
        """
        self._check_name(path)
        origin = self._origin
        is_own = path.exists() and self.path.exists() and path.samefile(self.path)
        path = self.path if is_own else path
        old, part = origin.slot_in_own_file(overwrites) if is_own else origin.slot_for(path, overwrites)
        new = old.with_part(part, self.text if rewritten is None else rewritten, str(path))
        new.write(path, is_gzipped=is_own and old.is_gzipped)
        if rewritten is not None and (not is_own or self._model.unparsed):
            return
        shown, self._stamp = self.text, stamp_of(path)
        if is_own and origin.is_in_a_folder:
            self._origin = origin._replace(source=new.modules.parts[0].read())
        else:
            modules = new.modules if new.is_split else TextFile(new.raw, str(path)).modules
            modules.stamp = self._stamp
            self._origin = FileOrigin.at(modules, part)
        self.draft = self.warning = self._before_reload = None
        if rewritten is not None or self.text != shown:
            self._show("Reading")
        self._events.documents.emit()

    def _check_name(self, path: Path) -> None:
        own_suffix = self._model.module.syntax.suffix
        if has_binary_name(path) or (suffix_of(path) == ".pbtxt" and own_suffix != ".pbtxt"):
            advice = f"this text cannot be saved as {suffix_of(path)}; use {own_suffix}"
            raise InputError(Problem(advice, str(path)))

    def _reload(self, origin: FileOrigin, fresh: FileOrigin) -> None:
        self._events.leaving.emit()
        if origin is not self._origin:  # A save came between, so look again.
            self._stamp = None
            return
        is_changed = fresh.source.text != origin.source.text
        if is_changed and self.draft is not None:
            message = "the file has changed on disk; your edits are kept"
            self.warning = Problem(message, str(self.path), severity="warning")
        else:
            self._origin, self.warning = fresh, None
            self._before_reload = origin if is_changed else None
            if is_changed or fresh.source.first_line != origin.source.first_line:
                self._show("Reloading", replays=True)
            self._events.documents.emit()
        self._events.problems.emit()

    def _show(self, title: str, replays: bool = False) -> None:
        stored = self._origin.source
        source = Source(self.text, stored.name, stored.first_line)
        self._model.change(title, partial(self._parse, source, self._dialects, replays))
        self._events.documents.emit()

    def _parse(self, source: Source, dialects: Sequence[Extension], replays: bool) -> None:
        """Replaces the module, on the model executor. If nothing can be read from the text, the graph stays."""
        try:
            module = read_module(source, recover=True, dialects=dialects)
        except InputError as error:
            self.error, self._model.unparsed = error.problem, source
            return
        self.error, self._model.unparsed, self._model.as_read = None, None, module
        self._start_trace(replays)
