"""Opens a file or a folder as a sequence of modules."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import overload

from ir.dialects.registry import Extension, extended
from ir.files.converters import all_suffixes, read_content
from ir.files.decoding import read_source
from ir.files.folders import in_pass_order
from ir.files.formats import Format, file_format_of, text_format_of
from ir.files.splitting import PART_MARKER, Part, dumps_in, parts_in
from ir.files.stamps import Stamp, stamp_of
from ir.module import Module
from ir.text.buffers import Buffer, display_name, reporting_memory_errors
from ir.text.decoding import decode_text
from ir.text.source import InputError, Problem, Source

_SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")


def read_module(source: Source, recover: bool = False, dialects: Sequence[Extension] = ()) -> Module:
    """Reads a text. With `recover`, errors become problems of a module that holds what could be read, if any could."""
    with reporting_memory_errors(source.name):
        format = text_format_of(source)
        if format.read_with_dialects:
            return format.read_with_dialects(source, recover, dialects)
        return _defined_by(format.read(source, recover), dialects)


def with_dialects(module: Module, extensions: Iterable[Extension]) -> Module:
    """Reads a module's text again if some extensions give syntax to ops that are opaque in it, or else returns it."""
    dialects = list(dict.fromkeys([*module.dialects, *extensions]))
    if len(dialects) == len(module.dialects) or not module.syntax.is_mlir:
        return module
    before, after = extended(module.dialects), extended(dialects)
    opaque = {op.name for op in module.walk() if op.is_opaque}
    if not any(before(name).spec is None and (spec := after(name).spec) and spec.format is not None for name in opaque):
        return module
    source = module.source
    if module.is_edited:
        source = Source(module.to_text(), source.name, source.first_line)
    has_errors = any(problem.severity == "error" for problem in module.problems)
    again = read_module(source, has_errors, dialects)
    again.name = module.name
    return again


def _defined_by(module: Module, dialects: Sequence[Extension]) -> Module:
    """Gives its dialects to a module whose syntax does not depend on them."""
    if dialects and not module.dialects:
        module.dialects = tuple(dialects)
        module.use_extensions(())
    return module


def _read_file(path: Path, recover: bool, dialects: Sequence[Extension]) -> Module:
    """Reads a whole file as one module."""
    data, name = read_content(path), str(path)
    if format := file_format_of(data):
        with reporting_memory_errors(name):
            return format.read(data, name, recover)
    source = decode_text(data, name)
    del data
    return read_module(source, recover, dialects)


def _binary_part(format: Format, data: Buffer, name: str) -> Part:
    """Reads a binary file at once, since that is what gives its text form and finds any damage."""

    def read(recover: bool) -> Module:
        with reporting_memory_errors(name):
            return format.read(data, name, recover)

    unclaimed = [read(recover=True)]
    source = unclaimed[0].source
    has_errors = any(problem.severity == "error" for problem in unclaimed[0].problems)

    def fresh_module(recover: bool, dialects: Sequence[Extension]) -> Module:
        return unclaimed.pop() if unclaimed and (recover or not has_errors) else read(recover)

    return Part(name, lambda: source, fresh_module)


class Modules(Sequence[Module]):
    """Modules reads each part when it is first needed, so a long log opens at once and a bad part hides no other."""

    def __init__(
        self,
        parts: list[Part],
        name: str,
        separator: str = PART_MARKER,
        are_dumps: bool = False,
        dialects: Sequence[Extension] = (),
    ) -> None:
        self.dialects = tuple(dialects)
        self.parts, self.name, self.are_dumps = parts, name, are_dumps
        self.separator = separator  # Joining their texts with this makes one file of them again.
        self.stamp: Stamp = None  # It is that of their one file, from just before it was read.
        self._read: dict[int, Module] = {}

    @staticmethod
    def at(path: str | Path, dialects: Sequence[Extension] = ()) -> "Modules":
        if Path(path).is_dir():
            return Modules._in_folder(path, dialects)
        stamp = stamp_of(path)
        data, name = read_content(path), display_name(path)
        if format := file_format_of(data):
            modules = Modules([_binary_part(format, data, name)], name, dialects=dialects)
        else:
            source = decode_text(data, name)
            del data  # Splitting copies the text, and a log may be gigabytes long.
            modules = Modules.of(source, dialects)
        modules.stamp = stamp
        return modules

    @staticmethod
    def _in_folder(folder: str | Path, dialects: Sequence[Extension]) -> "Modules":
        for name in _SAVED_MODEL_NAMES:
            if Path(folder, name).is_file():
                return Modules.at(Path(folder, name), dialects)
        parts = [
            Part(file.relative_to(folder).as_posix(), partial(read_source, file), partial(_read_file, file))
            for file in in_pass_order(dump_files(folder))
        ]
        if not parts:
            suffixes = ", ".join(all_suffixes())
            raise InputError(Problem(f"expected files in this folder that end in {suffixes}", str(folder)))
        return Modules(parts, str(folder), f"{PART_MARKER}\n", are_dumps=True, dialects=dialects)

    @staticmethod
    def of(source: Source, dialects: Sequence[Extension] = ()) -> "Modules":
        if not text_format_of(source).has_parts:
            return Modules([Part(source.name, lambda: source)], source.name, dialects=dialects)
        if dumps := dumps_in(source):
            return Modules(dumps, source.name, "\n", are_dumps=True, dialects=dialects)
        return Modules(parts_in(source), source.name, dialects=dialects)

    def using(self, dialects: Sequence[Extension]) -> "Modules":
        """Returns the same parts, to be read with other dialects."""
        other = Modules(self.parts, self.name, self.separator, self.are_dumps, dialects)
        other.stamp = self.stamp
        return other

    @property
    def is_a_log(self) -> bool:
        return self.are_dumps and PART_MARKER not in self.separator

    def fresh(self, index: int, recover: bool = False) -> Module:
        """Reads a part again, to a module that nobody else holds."""
        part = self.parts[index]
        if part.read_module:
            module = _defined_by(part.read_module(recover, self.dialects), self.dialects)
        else:
            module = read_module(part.read(), recover, self.dialects)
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


def dump_files(folder: str | Path) -> list[Path]:
    """Returns the files at any depth of a folder that are read as its dumps."""
    suffixes = all_suffixes()
    return [file for file in Path(folder).rglob("*") if Path(file.name.removesuffix(".gz")).suffix in suffixes]
