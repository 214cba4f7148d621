"""Parses an `assemblyFormat` into the elements that `ir.dialects.specs` describes."""

import re

from ir.dialects.specs import Element
from ir.text.scanner import Scanner
from ir.text.source import Source
from ir.text.terms import STRING

_LITERAL = re.compile(r"`([^`]*)`")
_VARIABLE = re.compile(r"\$\w+")
_WORD = re.compile(r"[A-Za-z_][\w-]*")
_STRING = re.compile(STRING)
_SPACING = ("", " ", "\n", "\\n")
_BARE_DIRECTIVES = ("attr-dict", "attr-dict-with-keyword", "prop-dict", "operands", "results", "regions", "successors")


def parse_format(text: str) -> tuple[Element, ...]:
    """Returns the elements of a format, without those that only print spaces. It raises InputError on a bad one."""
    parser = _FormatParser(Source(text))
    elements = parser.sequence()
    if not parser.finished:
        raise parser.expected("a literal, a variable or a directive")
    return elements


def _unqualified(element: Element) -> Element:
    return element[1] if element[0] == "qualified" else element


class _FormatParser(Scanner):
    _anchor: Element = ""  # This is the element of the innermost group that is marked with `^`.

    def sequence(self) -> tuple[Element, ...]:
        elements = []
        while not self.finished and not self.at((")", "|")):
            element = self._element()
            if self.take("^"):
                self._anchor = element
            if element not in _SPACING:
                elements.append(element)
        return tuple(elements)

    def _element(self) -> Element:
        if literal := self.match(_LITERAL):
            return literal[1]
        if variable := self.match(_VARIABLE):
            return variable[0]
        if string := self.match(_STRING):
            return ("constant", string[0][1:-1].rpartition("::")[2])
        with self.nested():
            return self._optional_group() if self.at("(") else self._directive()

    def _optional_group(self) -> Element:
        outer, self._anchor = self._anchor, ""
        present = self._parenthesized()
        otherwise = self._parenthesized() if self.take(":") else ()
        if not present or not self._anchor:
            raise self.expected("an element marked with '^' in the optional group")
        self.expect("?")
        anchor, self._anchor = self._anchor, outer
        return ("optional", anchor, present, otherwise)

    def _parenthesized(self) -> tuple[Element, ...]:
        self.expect("(")
        elements = self.sequence()
        self.expect(")")
        return elements

    def _directive(self) -> Element:
        start = self.pos
        name = self.require(_WORD, "a literal, a variable or a directive")[0]
        if name in _BARE_DIRECTIVES:
            return (name,)
        if name == "custom":
            self.expect("<")
            function = self.require(_WORD, "the name of a custom directive")[0]
            self.expect(">")
            return (name, function, *map(_unqualified, self._parameters()))
        if name == "oilist":
            return (name, *self._clauses())
        count = {"type": 1, "ref": 1, "qualified": 1, "functional-type": 2}.get(name)
        parameters = self._parameters() if count else []
        if len(parameters) != count:
            raise self.source.error(start, f"expected a directive with its parameters, found {name}")
        return (name, *map(_unqualified, parameters))

    def _parameters(self) -> list[Element]:
        self.expect("(")
        return [self._element() for _ in self.items(")")]

    def _clauses(self) -> list[tuple[Element, ...]]:
        self.expect("(")
        clauses = [self.sequence()]
        while self.take("|"):
            clauses.append(self.sequence())
        if not all(clause and isinstance(clause[0], str) for clause in clauses):
            raise self.expected("a keyword at the start of each clause")
        self.expect(")")
        return clauses
