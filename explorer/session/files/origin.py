"""Tracks where a document's text came from, and where in a file its edited text belongs."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ir.files.modules import Modules
from ir.files.text_file import TextFile, suffix_of
from ir.text.source import InputError, Problem, Source


class Conflict(InputError):
    """A save would destroy text that the user may not have seen, so they must agree to it first."""


class ChangedOnDisk(Conflict):
    """The module in the file is no longer the one that was edited."""


Slot = tuple[TextFile, int]  # A Slot is a text, and the part of it that the document's text replaces.


class FileOrigin(NamedTuple):
    modules: Modules
    part: int
    source: Source  # This is that part as it was read or last saved.

    @staticmethod
    def at(modules: Modules, part: int) -> FileOrigin:
        part = min(part, len(modules) - 1)
        return FileOrigin(modules, part, modules.parts[part].read())

    @property
    def path(self) -> Path:
        return Path(self.source.name)

    @property
    def is_in_a_folder(self) -> bool:
        return self.modules.name != self.source.name

    def read_again(self) -> FileOrigin:
        """Returns the same module as the disk has it now, even if others have come or gone before it."""
        modules = Modules.at(self.modules.name)
        if self.is_in_a_folder:
            names, own = [part.name for part in modules.parts], self.modules.parts[self.part].name
            part = names.index(own) if own in names else None
        else:
            part = self._part_in(modules)
        return FileOrigin.at(modules, self.part if part is None else part)

    def slot_in_own_file(self, overwrites: bool) -> Slot:
        """Finds the module's place in the file that it came from. It goes by content.

        A file can change and keep its time and size.
        """
        changed = ChangedOnDisk(Problem("the file has changed on disk, so your edits were not saved", str(self.path)))
        try:
            file = TextFile.read(self.path, is_split=not self.is_in_a_folder)
        except InputError:
            if overwrites:
                return self._slot_in_memory()
            raise changed from None
        if not file:
            raise InputError(Problem("a binary file cannot be written; use Save as", str(self.path)))
        if (part := self._part_in(file.modules)) is not None:
            return file, part
        if not overwrites:
            raise changed
        if (part := self._changed_part_in(file.modules)) is not None:
            return file, part
        if len(file.modules) > 1 and len(self.modules) > 1:
            raise InputError(Problem("it is not clear which part of the file to replace; use Save as", str(self.path)))
        return self._slot_in_memory()

    def slot_for(self, path: Path, overwrites: bool) -> Slot:
        """Finds the module's place in the file at `path`, which is first made a copy of the module's own if need be."""
        if (target := _text_file(path)) and (len(target.modules) > 1 or target.modules.is_a_log):
            if len(self.modules) > 1 and (part := self._part_in(target.modules)) is not None:
                return target, part
            if not overwrites:
                raise Conflict(Problem("the file holds other modules or a log, so it was not replaced", str(path)))
        own = _text_file(self.path, is_split=not self.is_in_a_folder)
        if own and self.modules.is_a_log and suffix_of(path) == ".mlir":
            return self._slot_alone()
        if own and (part := self._part_in(own.modules)) is not None:
            return own, part
        return self._slot_in_memory()

    def _slot_in_memory(self) -> Slot:
        if self.is_in_a_folder:
            return self._slot_alone()
        text = self.modules.separator.join(part.read().text for part in self.modules.parts)
        file = TextFile(text, self.source.name)
        return (file, self.part) if len(file.modules) == len(self.modules) else self._slot_alone()

    def _slot_alone(self) -> Slot:
        return TextFile(self.source.text, self.source.name, is_split=False), 0

    def _part_in(self, modules: Modules) -> int | None:
        """Returns the number of its part, or None if that has changed, or has moved and has a duplicate."""
        part = 0 if self.is_in_a_folder else self.part
        if part < len(modules) and modules.parts[part].read().text == self.source.text:
            return part
        if self.is_in_a_folder:
            return None
        found = self._matches_in(modules)
        return found[0] if len(found) == 1 and len(self._matches_in(self.modules)) == 1 else None

    def _changed_part_in(self, modules: Modules) -> int | None:
        """Returns the part that is none of the others. If several have changed, it goes by number unless any moved."""
        if self.is_in_a_folder or len(modules) != len(self.modules):
            return None
        known, now = ([part.read().text.strip() for part in each.parts] for each in (self.modules, modules))
        if all(now[number] == text for number, text in enumerate(known) if number != self.part):
            return self.part
        others = {text for number, text in enumerate(known) if number != self.part}
        unknown = [number for number, text in enumerate(now) if text not in others]
        if len(unknown) == 1:
            return unknown[0]
        has_moves = any(text != known[number] and text in known for number, text in enumerate(now))
        return None if has_moves else self.part

    def _matches_in(self, modules: Modules) -> list[int]:
        name = self.modules.parts[self.part].name
        return [
            number
            for number, part in enumerate(modules.parts)
            if (part.name == name or not modules.is_a_log) and part.read().text == self.source.text
        ]


def _text_file(path: Path, is_split: bool = True) -> TextFile | None:
    try:
        return TextFile.read(path, is_split) if path.is_file() else None
    except InputError:
        return None
