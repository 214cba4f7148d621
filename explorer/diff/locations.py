"""Reads the locations of a module's ops as terms, which can be compared between dumps whose aliases differ."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ir.core import Op
from ir.module import Module
from ir.text.terms import STRING

_DEFINITION = re.compile(r"^(#[\w$.-]+) = (loc\(.*)$", re.MULTILINE)
_TOKEN = re.compile(rf"{STRING}(?::\d+(?::\d+)?(?: to \d*:\d+)?)?|#[\w$.-]+|\w+|->|\S")


class Location(NamedTuple):
    """A Location is a place in a file, a name, a call site or a fusion. All but the first may hold others."""

    head: str
    parts: tuple[Location, ...] = ()

    def members(self) -> Iterator[Location]:
        """Yields what a fusion has fused, or else the location itself."""
        if self.head == "fused":
            for part in self.parts:
                yield from part.members()
        elif self is not UNKNOWN:
            yield self

    def origins(self, earlier: Collection[Location]) -> Iterator[Location]:
        """Yields the earlier locations that this is made of. Inlining joins those of an op and its call."""
        if self in earlier:
            yield self
        else:
            for part in self.parts:
                yield from part.origins(earlier)


UNKNOWN = Location("unknown")


class Locations:
    def __init__(self, module: Module) -> None:
        self._aliases = dict(_DEFINITION.findall(module.source.text))
        self._read: dict[str, Location] = {"": UNKNOWN}

    def of(self, op: Op) -> Location:
        return self._parse(op.location)

    def _parse(self, text: str) -> Location:
        if text not in self._read:
            self._read[text] = UNKNOWN  # An alias that refers to itself ends here.
            try:
                self._read[text] = self._term(_TOKEN.findall(text)[::-1])
            except (IndexError, RecursionError):
                return UNKNOWN
        return self._read[text]

    def _term(self, tokens: list[str]) -> Location:
        """Takes one location from the end of the tokens, which are reversed."""
        head = tokens.pop()
        if head.startswith("#"):
            return self._parse(self._aliases.get(head, ""))
        if head == "loc":
            return self._group(tokens)[0]
        if head == "fused":
            while tokens[-1] == "<":
                _skip_metadata(tokens)
            return Location(head, self._group(tokens))
        if head == "callsite" or (head.startswith('"') and tokens[-1:] == ["("]):
            return Location(head, self._group(tokens))
        return Location(head) if head.startswith('"') else UNKNOWN

    def _group(self, tokens: list[str]) -> tuple[Location, ...]:
        """Takes the locations between two brackets, which commas or `at` divide."""
        parts = []
        while tokens.pop() not in (")", "]"):
            parts.append(self._term(tokens))
        return tuple(parts)


def _skip_metadata(tokens: list[str]) -> None:
    depth = 0
    while True:
        depth += {"<": 1, ">": -1}.get(tokens.pop(), 0)
        if depth == 0:
            return
