"""A LazySource is the text form of a binary file, whose weights are printed only if the whole text is asked for."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ir.text.source import Problem, Source


class Elision(NamedTuple):
    """An Elision is a span of the abridged text that stands for a longer one, which has no line break."""

    start: int
    end: int
    full_length: int
    print: Callable[[], str]


class LazySource(Source):
    """Its offsets are those of the whole text, but its line numbers and messages come from the abridged one."""

    def __init__(self, abridged: Source, elisions: Sequence[Elision]) -> None:
        self.name, self.first_line, self.includes = abridged.name, abridged.first_line, {}
        self._abridged, self._elisions = abridged, elisions
        growths = (elision.full_length - (elision.end - elision.start) for elision in elisions)
        self._shifts = list(accumulate(growths, initial=0))  # This is how far the text after n elisions has moved.
        self._abridged_ends = [elision.end for elision in elisions]
        self._full_ends = [end + shift for end, shift in zip(self._abridged_ends, self._shifts[1:], strict=True)]

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        short = self._abridged.text
        text, cursor = "", 0
        for elision in self._elisions:
            # CPython grows the string in place, where joining a list would hold all the weights twice.
            text += short[cursor : elision.start] + elision.print()
            cursor = elision.end
        text += short[cursor:]
        return text

    @property
    def abridged(self) -> Source:
        return self._abridged

    def full_offset(self, abridged_offset: int) -> int:
        return abridged_offset + self._shifts[bisect_right(self._abridged_ends, abridged_offset)]

    def _abridged_offset(self, offset: int) -> int:
        """Maps an offset to the abridged text. One inside an elision gives the elision's start."""
        passed = bisect_right(self._full_ends, offset)
        offset -= self._shifts[passed]
        return min(offset, self._elisions[passed].start) if passed < len(self._elisions) else offset

    def line_of(self, offset: int) -> int:
        return self._abridged.line_of(self._abridged_offset(offset))

    def problem(self, offset: int, message: str, severity: str = "error") -> Problem:
        return self._abridged.problem(self._abridged_offset(offset), message, severity)
