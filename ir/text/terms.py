"""Finds where MLIR's types and attributes end from their brackets, without decoding them."""

import re

from ir.text.scanner import MAX_NESTING, Scanner
from ir.text.source import Source

# No string starts at an escaped quote, or a search would scan an unclosed string again from each of them.
STRING = r'"(?<!\\")[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
SYMBOL = rf"@(?:[\w$.-]++|{STRING})"
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

_ATOM = re.compile(rf"{STRING}|{SYMBOL}(?:\s*::\s*{SYMBOL})*|[-+]?\s*\d[\w.]*(?:(?<=[eE])[-+]\d+)?|[#!]?[\w$][\w$.]*")
_KEY = re.compile(rf"{STRING}|[\w$.]+")
_TO_BRACKET = re.compile(rf'(?:[^"()\[\]{{}}<>/-]++|{STRING}|->?|<=|(?<=\s)//[^\n]*+|/)*+')
_STRING_OR_COMMENT = re.compile(rf"({STRING})|\s//[^\n]*")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


def angle_brackets(levels: int) -> str:
    """Returns a pattern for `<...>` on one line with no comment, with up to `levels` more such groups inside."""
    inner = f"|{angle_brackets(levels - 1)}" if levels else ""
    return rf'<(?:[^<>"/\n-]++|->?|{STRING}|(?<=\S)/++|/(?!/){inner})*+>'


class TermScanner(Scanner):
    @classmethod
    def over(cls, text: str) -> "TermScanner":
        return cls(Source(text))

    def skip_group(self) -> None:
        """Moves past the bracket at the cursor and all that it encloses."""
        text, pos = self.text, self.pos
        closers: list[str] = []
        while True:
            char = text[pos : pos + 1]
            if char in CLOSERS:
                closers.append(CLOSERS[char])
                if len(closers) > MAX_NESTING:
                    raise self.source.error(pos, f"nested more than {MAX_NESTING} levels deep, which is the limit")
            elif char == closers[-1]:
                closers.pop()
                if not closers:
                    return self.advance(pos + 1)
            elif char == '"':
                raise self.source.error(pos, "expected a closing '\"' before the end of the line")
            elif char != ">":  # A lone '>' compares, as in an affine set.
                self.pos = pos
                self.end = pos if char else len(text.rstrip())
                raise self.expected(f"'{closers[-1]}'")
            pos = _TO_BRACKET.match(text, pos + 1).end()  # type: ignore[union-attr]

    def term(self, what: str = "a type") -> str:
        """Takes one type, or one attribute without its trailing `: type`."""
        start = self.pos
        while self.at("("):
            self.skip_group()
            if not self.take("->"):
                return self.since(start)
        if self.at(("[", "{", "<")):
            self.skip_group()
        else:
            self.require(_ATOM, what)
            while self.at("<") or (self.pos == self.end and self.at(("(", "["))):
                self.skip_group()
        return self.since(start)

    def attribute_text(self) -> str:
        start = self.pos
        self.term("an attribute value")
        if self.take(":"):
            self.term()
        return self.since(start)

    def entries(self, closer: str = "}", trailing_comma: bool = False) -> dict[str, str]:
        """Takes the `name = value` pairs up to `closer`. A name alone has the value `unit`."""
        found = {}
        for _ in self.items(closer, trailing_comma):
            key = self.require(_KEY, "an attribute name")[0]
            found[unquote(key)] = self.attribute_text() if self.take("=") else "unit"
        return found

    def term_list(self) -> list[str]:
        """Takes either `(a, b)` or a single term."""
        return [self.term() for _ in self.items(")")] if self.take("(") else [self.term()]

    def since(self, start: int) -> str:
        """Returns the text taken since `start`, on one line."""
        text = self.text[start : self.end]
        return on_one_line(text) if "\n" in text else text


def end_of_line(text: str, offset: int) -> int:
    newline = text.find("\n", offset)
    return newline if newline >= 0 else len(text)


def on_one_line(text: str) -> str:
    return " ".join(line.strip() for line in _STRING_OR_COMMENT.sub(r"\1", text).split("\n"))


def unquote(text: str) -> str:
    """Returns a string literal's content. Bytes that are not UTF-8 survive as surrogates."""
    if not text.startswith('"'):
        return text

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _ESCAPE.sub(unescape, text[1:-1].encode(errors="surrogateescape")).decode(errors="surrogateescape")


def quote(content: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%02X" % match[0][0], content.encode(errors="surrogateescape"))
    return f'"{escaped.decode()}"'
