"""A file or a folder as a sequence of modules."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import overload

from ir.files.decoding import read_source
from ir.files.folders import in_pass_order
from ir.files.formats import SUFFIXES, format_of
from ir.files.splitting import PART_MARKER, Part, dumps_in, parts_in
from ir.files.stamps import Stamp, stamp_of
from ir.module import Module
from ir.text.source import InputError, Problem, Source


def read_module(source: Source, salvage: bool = False) -> Module:
    """With `salvage`, errors become problems of a module that holds what could be read, if anything could."""
    try:
        return format_of(source).read(source, salvage)
    except MemoryError:
        raise InputError(Problem("there is not enough memory to read this file", source.name)) from None


class Modules(Sequence[Module]):
    """Each is read when first needed, so a long log opens at once and a bad part does not hide the others."""

    def __init__(self, parts: list[Part], name: str, separator: str = PART_MARKER, are_dumps: bool = False) -> None:
        self.parts, self.name, self.are_dumps = parts, name, are_dumps
        self.separator = separator  # between their texts, to make one file of them again
        self.stamp: Stamp = None  # of their one file, from just before it was read
        self._read: dict[int, Module] = {}

    @staticmethod
    def at(path: str | Path) -> "Modules":
        if not Path(path).is_dir():
            stamp = stamp_of(path)
            modules = Modules.of(read_source(path))
            modules.stamp = stamp
            return modules
        if saved := [file for name in ("saved_model.pb", "saved_model.pbtxt") if (file := Path(path, name)).is_file()]:
            return Modules.at(saved[0])
        named = (file for file in Path(path).rglob("*") if Path(file.name.removesuffix(".gz")).suffix in SUFFIXES)
        files = in_pass_order(named)
        if not files:
            raise InputError(Problem(f"expected files in this folder that end in {', '.join(SUFFIXES)}", str(path)))
        parts = [Part(file.relative_to(path).as_posix(), partial(read_source, file)) for file in files]
        return Modules(parts, str(path), f"{PART_MARKER}\n", are_dumps=True)

    @staticmethod
    def of(source: Source) -> "Modules":
        if not format_of(source).has_parts:
            return Modules([Part(source.name, lambda: source)], source.name)
        dumps = dumps_in(source)
        return Modules(dumps, source.name, "\n", are_dumps=True) if dumps else Modules(parts_in(source), source.name)

    @property
    def is_a_log(self) -> bool:
        return self.are_dumps and PART_MARKER not in self.separator

    def fresh(self, index: int, salvage: bool = False) -> Module:
        """A module that nobody else holds."""
        module = read_module(self.parts[index].read(), salvage)
        module.name = self.parts[index].name if len(self) > 1 else Path(self.name).name
        if len(self) == 1 and not module.source.text.strip():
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
