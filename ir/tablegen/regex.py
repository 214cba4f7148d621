"""This module matches the POSIX extended regular expressions that `!match` and `!instances` take.

Python's own differ in syntax, and can backtrack for longer than any budget of steps. Here each part of an
expression maps the set of positions where it may start to the set of those where it may end.
"""

import re
import string
from collections.abc import Callable

Part = Callable[[set[int]], set[int]]

_MAX_COUNT = 255
_REPETITION = re.compile(r"[*+?]|\{(\d+)(,?)(\d*)\}")
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_BRACKET = re.compile(r"\[(\^?+)(\]?+(?:\[:\w+:\]|(?!\[[:.=])[^\]])*+)\]")
_LITERAL = re.compile(r"\\[^1-9]|\{(?!\d)|[^\\{|)*+?\[]")  # A back-reference is not supported.
_MEMBER = re.compile(r"\[:(\w+):\]|(.)(?:-(.))?", re.DOTALL)
_ALPHANUMERIC = string.ascii_letters + string.digits
_CLASSES = {
    "alnum": _ALPHANUMERIC,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, (*range(32), 127))),
    "digit": string.digits,
    "graph": _ALPHANUMERIC + string.punctuation,
    "lower": string.ascii_lowercase,
    "print": _ALPHANUMERIC + string.punctuation + " ",
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}


def search(text: str, pattern: str, spend: Callable[[int], None]) -> bool:
    """Returns whether `pattern` matches some part of `text`, or raises ValueError. `spend` is charged for the work."""
    spend(len(pattern) + len(text))
    return bool(_Parser(text, pattern, spend).whole()(set(range(len(text) + 1))))


class _Parser:
    """Parses a pattern to the parts that match it in one text."""

    def __init__(self, text: str, pattern: str, spend: Callable[[int], None]) -> None:
        self._text, self._pattern, self._spend = text, pattern, spend
        self._position = 0

    def whole(self) -> Part:
        part = self._alternatives()
        if self._position < len(self._pattern):
            raise self._error()
        return part

    def _error(self) -> ValueError:
        return ValueError(f"the regular expression is invalid or not supported at character {self._position + 1}")

    def _take(self, token: str) -> bool:
        if found := self._pattern.startswith(token, self._position):
            self._position += len(token)
        return found

    def _match(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if found := syntax.match(self._pattern, self._position):
            self._position = found.end()
        return found

    def _alternatives(self) -> Part:
        branches = [self._sequence()]
        while self._take("|"):
            branches.append(self._sequence())
        return lambda starts: {end for branch in branches for end in branch(starts)}

    def _sequence(self) -> Part:
        parts = [self._repetition()]
        while self._pattern[self._position : self._position + 1] not in ("", "|", ")"):
            parts.append(self._repetition())

        def follow(positions: set[int]) -> set[int]:
            for part in parts:
                self._spend(1 + len(positions))
                positions = part(positions)
            return positions

        return follow

    def _repetition(self) -> Part:
        atom = self._atom()
        suffix = self._match(_REPETITION)
        if suffix is None:
            return atom
        least, most = _COUNTS.get(suffix[0]) or _stated_counts(*suffix.groups())
        if not least <= (_MAX_COUNT if most is None else most) <= _MAX_COUNT:
            raise self._error()

        def repeat(positions: set[int]) -> set[int]:
            ends: set[int] = set()
            count = 0
            while positions and (most is None or count <= most):
                self._spend(1 + len(positions))
                if count >= least:
                    ends |= positions
                positions = atom(positions) - ends
                count += 1
            return ends

        return repeat

    def _atom(self) -> Part:
        if self._take("()"):
            return lambda starts: starts
        if self._take("("):
            group = self._alternatives()
            if not self._take(")"):
                raise self._error()
            return group
        if self._take("^"):
            return lambda starts: starts & {0}
        if self._take("$"):
            return lambda starts: starts & {len(self._text)}
        accepts = self._character_test()
        return lambda starts: {start + 1 for start in starts if start < len(self._text) and accepts(self._text[start])}

    def _character_test(self) -> Callable[[str], bool]:
        if self._take("."):
            return lambda character: True
        if bracket := self._match(_BRACKET):
            self._spend(len(bracket[2]) * len(self._text))
            members = _members(bracket[2], set(self._text))
            return lambda character: (character in members) != bool(bracket[1])
        literal = self._match(_LITERAL)
        if literal is None:
            raise self._error()
        return lambda character: character == literal[0][-1]


def _stated_counts(least: str, comma: str, most: str) -> tuple[int, int | None]:
    if most:
        return int(least), int(most)
    return int(least), None if comma else int(least)


def _members(bracket: str, characters: set[str]) -> set[str]:
    """Returns those of `characters` that the inside of a bracket expression lists."""
    members = set()
    for name, first, last in _MEMBER.findall(bracket):
        if name in _CLASSES:
            members |= characters & set(_CLASSES[name])
        elif name or first > (last or first):
            raise ValueError(f"[{bracket}] is not a valid set of characters")
        else:
            members |= {character for character in characters if first <= character <= (last or first)}
    return members
