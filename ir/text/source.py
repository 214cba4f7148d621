"""A Source is a named text, and a Problem is a message that points into one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

EXCERPT_WIDTH = 120


@dataclass(eq=False, repr=False)
class Source:
    """A Source is a text with a name. A part of a larger file keeps that file's line numbers."""

    text: str
    name: str = "<text>"
    first_line: int = 1
    includes: dict[str, Source] = field(default_factory=dict)  # These go by the names that it includes them by.
    is_sealed: bool = False  # A text that a notebook's kernel has sent can include only those, and never a file.
    confined_to: Path | None = None  # A text that a project file names can include only from here and include folders.

    def may_include(self, path: Path, include_dirs: Sequence[Path]) -> bool:
        """Says whether the text may include a file, which a link may have put anywhere and under any name."""
        target = path.resolve()
        if target.suffix != path.suffix:
            return False
        if self.confined_to is None:
            return True
        return any(target.is_relative_to(folder.resolve()) for folder in (self.confined_to, *include_dirs))

    @property
    def abridged(self) -> Source:
        """Returns the same lines without any weights that are yet to be printed, for a search that needs none."""
        return self

    def full_offset(self, abridged_offset: int) -> int:
        """Maps an offset in the abridged text to one in `text`."""
        return abridged_offset

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1 + self.first_line

    def lines(self, first: int, last: int) -> list[str]:
        return self.text[self._start_of_line(first) : self._start_of_line(last + 1) - 1].split("\n")

    def _start_of_line(self, line: int) -> int:
        return self._line_starts[min(line - self.first_line, len(self._line_starts) - 1)]

    def place_of_line(self, line: int) -> Place:
        """Returns the place of a line's first character that is not blank."""
        row = max(0, min(line - self.first_line, len(self._line_starts) - 2))
        text = self.text[self._line_starts[row] : self._line_starts[row + 1]]
        return Place(self, self._line_starts[row] + len(text) - len(text.lstrip(" \t")))

    def problem(self, offset: int, message: str, severity: str = "error") -> Problem:
        offset = min(offset, len(self.text))
        row = self.line_of(offset) - self.first_line
        start, end = self._line_starts[row], self._line_starts[row + 1] - 1
        # A line can be megabytes long, so show only the neighbourhood of the fault.
        left = max(start, min(offset - EXCERPT_WIDTH // 2, end - EXCERPT_WIDTH))
        right = min(end, left + EXCERPT_WIDTH)
        before = "..." if left > start else ""
        after = "..." if right < end else ""
        shown = "".join(char if char.isprintable() else " " for char in self.text[left:right])
        caret = " " * (len(before) + offset - left) + "^"
        excerpt = f"{before}{shown}{after}\n{caret}"
        return Problem(message, self.name, row + self.first_line, offset - start + 1, excerpt, severity)

    def error(self, offset: int, message: str) -> InputError:
        return InputError(self.problem(offset, message))


class Place(NamedTuple):
    source: Source
    offset: int

    @property
    def line(self) -> int:
        return self.source.line_of(self.offset)

    def error(self, message: str) -> InputError:
        return self.source.error(self.offset, message)


@dataclass(frozen=True)
class Problem:
    message: str
    file: str = ""
    line: int = 0
    column: int = 0
    excerpt: str = ""
    severity: str = "error"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def log(self) -> None:
        """Gives it to the logger `explorer`, which by default prints it on standard error."""
        import logging  # It would add to the start of every command.

        logging.getLogger("explorer").warning("%s", self)

    def __str__(self) -> str:
        headline = ": ".join(filter(None, (self.place, self.severity, self.message)))
        return f"{headline}\n{self.excerpt}" if self.excerpt else headline


class InputError(Exception):
    """An InputError reports input that cannot be used. Its text is ready to show to the user."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.file, self.line, self.column = problem.file, problem.line, problem.column
