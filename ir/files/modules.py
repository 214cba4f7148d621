"""Opens a file or a folder as a sequence of modules."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import overload

from ir.files.decoding import read_source
from ir.files.folders import in_pass_order
from ir.files.formats import SUFFIXES, Format, file_format_of, text_format_of
from ir.files.splitting import PART_MARKER, Part, dumps_in, parts_in
from ir.files.stamps import Stamp, stamp_of
from ir.module import Module
from ir.text.buffers import Buffer, display_name, read_bytes, reporting_memory_errors
from ir.text.decoding import decode_text
from ir.text.source import InputError, Problem, Source

_SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")


def read_module(source: Source, recover: bool = False) -> Module:
    """Reads a text. With `recover`, errors become problems of a module that holds what could be read, if any could."""
    with reporting_memory_errors(source.name):
        return text_format_of(source).read(source, recover)


def _read_file(path: Path, recover: bool) -> Module:
    """Reads a whole file as one module."""
    data, name = read_bytes(path), str(path)
    if format := file_format_of(data):
        with reporting_memory_errors(name):
            return format.read(data, name, recover)
    source = decode_text(data, name)
    del data
    return read_module(source, recover)


def _binary_part(format: Format, data: Buffer, name: str) -> Part:
    """Reads a binary file at once, since that is what gives its text form and finds any damage."""

    def read(recover: bool) -> Module:
        with reporting_memory_errors(name):
            return format.read(data, name, recover)

    unclaimed = [read(recover=True)]
    source = unclaimed[0].source
    has_errors = any(problem.severity == "error" for problem in unclaimed[0].problems)

    def fresh_module(recover: bool) -> Module:
        return unclaimed.pop() if unclaimed and (recover or not has_errors) else read(recover)

    return Part(name, lambda: source, fresh_module)


class Modules(Sequence[Module]):
    """Modules reads each part when it is first needed, so a long log opens at once and a bad part hides no other."""

    def __init__(self, parts: list[Part], name: str, separator: str = PART_MARKER, are_dumps: bool = False) -> None:
        self.parts, self.name, self.are_dumps = parts, name, are_dumps
        self.separator = separator  # Joining their texts with this makes one file of them again.
        self.stamp: Stamp = None  # It is that of their one file, from just before it was read.
        self._read: dict[int, Module] = {}

    @staticmethod
    def at(path: str | Path) -> "Modules":
        if Path(path).is_dir():
            return Modules._in_folder(path)
        stamp = stamp_of(path)
        data, name = read_bytes(path), display_name(path)
        if format := file_format_of(data):
            modules = Modules([_binary_part(format, data, name)], name)
        else:
            source = decode_text(data, name)
            del data  # Splitting copies the text, and a log may be gigabytes long.
            modules = Modules.of(source)
        modules.stamp = stamp
        return modules

    @staticmethod
    def _in_folder(folder: str | Path) -> "Modules":
        for name in _SAVED_MODEL_NAMES:
            if Path(folder, name).is_file():
                return Modules.at(Path(folder, name))
        named = (file for file in Path(folder).rglob("*") if Path(file.name.removesuffix(".gz")).suffix in SUFFIXES)
        parts = [
            Part(file.relative_to(folder).as_posix(), partial(read_source, file), partial(_read_file, file))
            for file in in_pass_order(named)
        ]
        if not parts:
            raise InputError(Problem(f"expected files in this folder that end in {', '.join(SUFFIXES)}", str(folder)))
        return Modules(parts, str(folder), f"{PART_MARKER}\n", are_dumps=True)

    @staticmethod
    def of(source: Source) -> "Modules":
        if not text_format_of(source).has_parts:
            return Modules([Part(source.name, lambda: source)], source.name)
        if dumps := dumps_in(source):
            return Modules(dumps, source.name, "\n", are_dumps=True)
        return Modules(parts_in(source), source.name)

    @property
    def is_a_log(self) -> bool:
        return self.are_dumps and PART_MARKER not in self.separator

    def fresh(self, index: int, recover: bool = False) -> Module:
        """Reads a part again, to a module that nobody else holds."""
        part = self.parts[index]
        module = part.read_module(recover) if part.read_module else read_module(part.read(), recover)
        module.name = part.name if len(self) > 1 else Path(self.name).name
        if len(self) == 1 and not module.source.abridged.text.strip():
            module.problems.append(Problem("the file is empty", self.name, severity="warning"))
        return module

    def __len__(self) -> int:
        return len(self.parts)

    @overload
    def __getitem__(self, index: int) -> Module: ...
    @overload
    def __getitem__(self, index: slice) -> list[Module]: ...
    def __getitem__(self, index: int | slice) -> Module | list[Module]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        index = range(len(self))[index]
        if index not in self._read:
            self._read[index] = self.fresh(index)
        return self._read[index]
