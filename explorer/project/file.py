"""Finds and reads a project file, which may be anybody's: it runs nothing, and opens nothing that the file names."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.rewriting.packs import is_pack
from ir.text.source import InputError, Problem, Source

FILE_NAME = "ir-explorer.toml"
KEYS = ("include_dirs", "dialects", "rules")
_MOST_BYTES = 64 << 10
_MOST_NAMED_BYTES = 16 << 20
_MOST_ENTRIES = 100
_MOST_KEY_PARTS = 500  # The TOML parser takes quadratic time in them.


@dataclass(frozen=True)
class Entry:
    """An Entry is one folder, file or pack that a project file lists."""

    key: str  # It is one of `KEYS`.
    origin: str  # It is a pack's name, or an absolute path with no links.
    offset: int
    is_outside: bool = False

    @property
    def is_python(self) -> bool:
        return self.key != "include_dirs" and self.origin.endswith(".py")

    @property
    def needs_agreement(self) -> bool:
        return self.is_python or self.is_outside


class Project:
    """A Project is what a project file lists. An entry that cannot be used is left out, with a problem."""

    def __init__(self, file: Path) -> None:
        self.file, self.folder = file, file.parent
        self.source = Source("", str(file))
        self.entries: list[Entry] = []
        self.problems: list[Problem] = []
        self.absent: list[Path] = []  # It names these, which may yet be made.
        try:
            self.entries = list(self._entries(self._table()))
        except InputError as error:
            self.problems.append(error.problem)

    @staticmethod
    def around(path: str | Path) -> "Project | None":
        """Returns the nearest project: in a file's folder or above it, or in a folder itself."""
        start = Path(os.path.abspath(path))  # noqa: PTH100  (It drops each `..`, but follows no link.)
        for folder in (start, *start.parents):
            if os.path.isfile(folder / FILE_NAME):  # noqa: PTH113  (It does not raise for a folder that is closed.)
                return Project(folder.resolve() / FILE_NAME)
        return None

    def shown(self, entry: Entry) -> str:
        """Returns an entry's name for a message."""
        path = Path(entry.origin)
        name = path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else entry.origin
        return name if name.isprintable() else repr(name)

    def _table(self) -> dict[str, Any]:
        import tomllib

        try:
            if not self.file.resolve().is_relative_to(self.folder):
                raise ValueError("it is a link to another folder")
            with self.file.open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
            if len(data) > _MOST_BYTES:
                raise ValueError(f"it is larger than the limit of {_MOST_BYTES >> 10} KiB")
            self.source = Source(data.decode("utf-8-sig").replace("\r\n", "\n"), str(self.file))
            if any(line.count(".") > _MOST_KEY_PARTS for line in self.source.text.split("\n")):
                raise ValueError("a line has too many dots")
            return tomllib.loads(self.source.text)
        except (OSError, ValueError, RecursionError) as error:
            reason, _, place = str(error).partition(" (at ")
            line = re.match(r"line (\d+)", place)
            offset = self.source.place_of_line(int(line[1])).offset if line else 0
            raise InputError(self._warning(offset, f"the project file is left out: {reason}")) from None

    def _entries(self, table: dict[str, Any]) -> Iterator[Entry]:
        for key, names in table.items():
            start = max(self.source.text.find(key), 0)
            if key not in KEYS:
                self.problems.append(self._warning(start, f"expected {', '.join(KEYS)} as a key, not {key!r}"))
            elif not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                self.problems.append(self._warning(start, f"expected a list of strings for {key}"))
            elif len(names) > _MOST_ENTRIES:
                self.problems.append(self._warning(start, f"{key} has more than the limit of {_MOST_ENTRIES} entries"))
            else:
                for name in dict.fromkeys(names):
                    offset = max(self.source.text.find(name, start), start)
                    try:
                        yield self._entry(key, name, offset)
                    except (OSError, ValueError) as error:
                        self.problems.append(self._warning(offset, f"{name!r} is left out: {error}"))

    def _entry(self, key: str, name: str, offset: int) -> Entry:
        if key == "rules" and is_pack(name):
            return Entry(key, name, offset)
        if re.match(r"[/\\]{2}", name):  # Windows would sign in to that host, just to look.
            raise ValueError("it is on another machine")
        path = Path(os.path.realpath(self.folder / name))
        if key != "include_dirs" and (path.suffix not in (".td", ".py") or path.suffix != Path(name).suffix):
            raise ValueError("expected a .td file or a .py file" + (", or a pack" if key == "rules" else ""))
        if not (path.is_dir() if key == "include_dirs" else path.is_file()):
            self.absent.append(path)
            raise ValueError(f"there is no such {'folder' if key == 'include_dirs' else 'file'}")
        if path.stat().st_size > _MOST_NAMED_BYTES:
            raise ValueError(f"it is larger than the limit of {_MOST_NAMED_BYTES >> 20} MiB")
        return Entry(key, str(path), offset, is_outside=not path.is_relative_to(self.folder))

    def _warning(self, offset: int, message: str) -> Problem:
        return self.source.problem(offset, message, "warning")
