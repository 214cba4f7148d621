"""A Scanner is a cursor over text, which the readers of MLIR, GraphDef, TableGen and C++ all build on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ir.text.source import InputError, Problem, Source

MAX_NESTING = 100
MAX_ERRORS = 200
_NEXT_TOKEN = re.compile(r"[%@#!^$]?[\w.]{1,40}|\S")


class Scanner:
    """`pos` always rests on a token; `end` is where the token before it ended."""

    blank = re.compile(r"\s*+(?://[^\n]*+\s*+)*+")

    def __init__(self, source: Source, recover: bool = False) -> None:
        self.source = source
        self._recovers = recover
        self._errors: list[InputError] = []
        self.text = source.text
        self.pos = self.end = self._nesting = 0
        self.advance(0)

    def advance(self, end: int) -> None:
        self.end = end
        self.pos = self.blank.match(self.text, end).end()  # type: ignore[union-attr]

    def token_after(self, offset: int) -> int:
        """Returns where the first token from `offset` on starts, without moving there."""
        return self.blank.match(self.text, offset).end()  # type: ignore[union-attr]

    @contextmanager
    def lookahead(self) -> Iterator[None]:
        """Puts the cursor back afterwards."""
        pos, end = self.pos, self.end
        try:
            yield
        finally:
            self.pos, self.end = pos, end

    @property
    def finished(self) -> bool:
        return self.pos >= len(self.text)

    def at(self, token: str | tuple[str, ...]) -> bool:
        return self.text.startswith(token, self.pos)

    def take(self, token: str) -> bool:
        if found := self.text.startswith(token, self.pos):
            self.advance(self.pos + len(token))
        return found

    def take_word(self, word: str) -> bool:
        after = self.text[self.pos + len(word) : self.pos + len(word) + 1]
        return not (after.isalnum() or after in ("_", ".")) and self.take(word)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.pos):
            self.advance(found.end())
        return found

    def expect(self, token: str, what: str = "") -> None:
        if not self.take(token):
            raise self.expected(what or f"'{token}'")

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if found := self.match(pattern):
            return found
        raise self.expected(what)

    def expected(self, what: str) -> InputError:
        if found := _NEXT_TOKEN.match(self.text, self.pos):
            return self.source.error(self.pos, f"expected {what}, found {found[0]!r}")
        return self.source.error(self.end, f"expected {what}, but the text ends here")

    def report(self, error: InputError) -> None:
        """Raises an error or, when recovering from errors, records it. Past too many, it skips the rest of the text."""
        if not self._recovers:
            raise error
        if len(self._errors) >= MAX_ERRORS:
            self.advance(len(self.text))
        elif not self._errors or (self._errors[-1].line, self._errors[-1].column) != (error.line, error.column):
            self._errors.append(error)

    def recovered_errors(self, has_read_anything: bool) -> list[Problem]:
        """Returns the recorded errors as problems, or raises the first if nothing at all could be read."""
        if self._errors and not has_read_anything:
            raise self._errors[0]
        return [error.problem for error in self._errors]

    def items(self, closer: str, trailing_comma: bool = False) -> Iterator[None]:
        """Yields once for each item of a comma-separated list, and then takes its closer."""
        if self.take(closer):
            return
        yield
        while self.take(",") and not (trailing_comma and self.at(closer)):
            yield
        self.expect(closer, f"',' or '{closer}'")

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._nesting >= MAX_NESTING:
            raise self.source.error(self.pos, f"nested more than {MAX_NESTING} levels deep, which is the limit")
        self._nesting += 1
        try:
            yield
        finally:
            self._nesting -= 1
