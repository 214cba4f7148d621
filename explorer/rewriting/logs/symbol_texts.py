"""Holds each function or other symbol of a dump as self-contained text, so that dumps can be combined."""

import re
from enum import Enum, auto
from typing import NamedTuple

from ir.text.terms import STRING

# A path names a symbol by the modules around it and then by itself. The outermost module's path is empty.
SymbolPath = tuple[str, ...]
UNNAMED = ""  # A module with no name goes by this, and so do all of a module's ops that define no symbol.
_ATTRIBUTE_START = re.compile(r"(#[\w.]+)?<")
_STRING_OR_LOCATION = re.compile(rf"{STRING}| loc\(")
_STRING_OR_PARENTHESIS = re.compile(rf"{STRING}|[()]")
_STRING_OR_VALUE = re.compile(rf"{STRING}|(%[\w$.-]+)")


class Kind(Enum):
    FUNCTION = auto()  # It has a body.
    DECLARATION = auto()  # It is a global, or a function with no body. Only its users give it an effect.
    SCOPE = auto()  # It is a module of any dialect, or an op that holds one.
    CODE = auto()  # It defines no symbol.
    OTHER = auto()


class SymbolText(NamedTuple):
    """A SymbolText is one symbol, printed with no aliases or resources. A scope's members are symbols of their own."""

    text: str  # That of a scope is what comes before its members.
    kind: Kind = Kind.CODE
    is_public: bool = False
    references: tuple[str, ...] = ()  # Of `@a::@b`, it has `a`.
    closing: str = ""  # This comes after a scope's members.

    @property
    def is_function(self) -> bool:
        return self.kind is Kind.FUNCTION

    @property
    def is_scope(self) -> bool:
        return self.kind is Kind.SCOPE

    @property
    def op_name(self) -> str:
        return self.text.split(None, 1)[0].partition("(")[0].strip('"')

    def is_equivalent(self, other: "SymbolText | None") -> bool:
        """Says whether two texts differ only in how MLIR prints an op alone and inside its module."""
        if other is None or without_locations(self.closing) != without_locations(other.closing):
            return False
        return self.text == other.text or _are_equivalent(_normalized(self.text), _normalized(other.text))


def numbered(name: str, occurrence: int) -> str:
    """Returns the last part of the path of a name that one module defines several times, counted from 1."""
    return name if occurrence == 1 else f"{name}#{occurrence}"


def name_of(path: SymbolPath) -> str:
    """Returns a symbol's name as the IR has it."""
    return re.sub(r"#\d+$", "", path[-1])


def holds(place: SymbolPath, path: SymbolPath) -> bool:
    """Says whether a path is a place itself, or lies inside it."""
    return path[: len(place)] == place


def without_locations(text: str) -> str:
    """Removes locations, which a dump of a module has as aliases and a dump of a function has in full."""
    if " loc(" not in text:
        return text
    kept, start, position = [], 0, 0
    while found := _STRING_OR_LOCATION.search(text, position):
        position = found.end()
        if found[0] == " loc(":
            depth = 1
            while depth and (token := _STRING_OR_PARENTHESIS.search(text, position)):
                depth += {"(": 1, ")": -1}.get(token[0], 0)
                position = token.end()
            kept.append(text[start : found.start()])
            start = position
    return "".join([*kept, text[start:]])


def _normalized(text: str) -> str:
    """Drops locations. In the generic form it also renumbers values, whose numbers run on through a whole dump."""
    text = without_locations(text)
    if not text.startswith('"'):
        return text
    names: dict[str, str] = {}
    return _STRING_OR_VALUE.sub(
        lambda found: names.setdefault(found[1], f"%{len(names)}") if found[1] else found[0], text
    )


def _are_equivalent(first: str, second: str) -> bool:
    """An attribute that had an alias is expanded to `#dialect.kind<...>`, where its op would print just `<...>`."""
    if first.count("<") != second.count("<"):
        return False
    ones, others = _ATTRIBUTE_START.split(first), _ATTRIBUTE_START.split(second)
    if any(one and other and one != other for one, other in zip(ones[1::2], others[1::2], strict=True)):
        return False
    one, other = "<".join(ones[::2]), "<".join(others[::2])
    return one == other or (one.split() == other.split() and re.findall(STRING, one) == re.findall(STRING, other))
