"""Reads and writes protobuf's text format without a schema.

The library's parser keeps no offsets, stops at the first error and is many times slower.
"""

from __future__ import annotations

import codecs
import re
from typing import Any

from ir.text.scanner import Scanner
from ir.text.source import InputError, Source

_FIELD = re.compile(r"(\w+|\[[\w./]+\])")
_PLAIN_FIELD = re.compile(r'(\w++): (?:"([^"\\\n]{0,999}+)"|([-\w.+]++))\s++(?=[\w}])')
_WORD = re.compile(r"-?\s*[\w.]+(?:(?<=[eE])[-+]\d+[fF]?)?")
_NON_PYTHON_ESCAPE = re.compile(rb"\\(?:[^0-7abfnrtv\\'\"x]|x(?![0-9a-fA-F]{2})|[4-7][0-7]{2})")
_ESCAPE = re.compile(
    rb"\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))"
)
_NODE = re.compile(r"^[ \t]*node\b", re.MULTILINE)
_SHARED_IN = ("node", "node_def")
_LONGEST_SHARED = 4096
_CHUNK = 1 << 18


class StringLiteral:
    """A StringLiteral is one quoted string, or several side by side. It is decoded on demand, as weights are huge."""

    __slots__ = ("_source", "_spans", "end", "start")

    def __init__(self, text: str, spans: list[tuple[int, int]]) -> None:
        self._source, self._spans = text, spans
        self.start, self.end = spans[0][0] - 1, spans[-1][1] + 1

    @staticmethod
    def of(data: bytes | str) -> StringLiteral:
        raw = data.encode(errors="surrogateescape") if isinstance(data, str) else data
        text = print_bytes(raw)
        return StringLiteral(text, [(1, len(text) - 1)])

    @property
    def text(self) -> str:
        return " ".join(self._source[start - 1 : end + 1] for start, end in self._spans)

    def __bytes__(self) -> bytes:
        return b"".join(_unescape(self._source[start:end].encode()) for start, end in self._spans)

    def __str__(self) -> str:
        content = self._source[self.start + 1 : self.end - 1]
        if len(self._spans) == 1 and "\\" not in content:
            return content
        return bytes(self).decode(errors="surrogateescape")


def print_bytes(data: bytes | memoryview) -> str:
    escaped = codecs.escape_encode(bytes(data))[0].decode().replace('"', '\\"')
    return f'"{escaped}"'


# This maps each byte to one that has a bit set for each character of its escape.
_ESCAPE_WIDTHS = bytes((1 << (len(print_bytes(bytes([byte]))) - 2)) - 1 for byte in range(256))


def printed_length(data: memoryview) -> int:
    """Returns the length of `print_bytes(data)`, in a fraction of its time and with none of its memory."""
    length = len('""')
    for start in range(0, len(data), _CHUNK):
        widths = bytes(data[start : start + _CHUNK]).translate(_ESCAPE_WIDTHS)
        length += int.from_bytes(widths, "little").bit_count()
    return length


def _unescape(literal: bytes) -> bytes:
    def as_python_escape(escape: re.Match[bytes]) -> bytes:
        short, long, hexadecimal, octal, other = escape.groups()
        if short or long:
            return chr(int(short or long, 16)).encode(errors="surrogatepass")
        if hexadecimal:
            return b"\\x%02x" % int(hexadecimal, 16)
        if octal:
            return b"\\x%02x" % (int(octal, 8) % 256)
        return escape[0] if other in b"abfnrtv\\" else other

    # An escaped backslash is masked, or what follows it would pass for an escape and send all weights the slow way.
    if _NON_PYTHON_ESCAPE.search(literal.replace(b"\\\\", b"__")):
        literal = _ESCAPE.sub(as_python_escape, literal)
    return codecs.escape_decode(literal)[0]


class Message(dict[str, list[Any]]):
    """A Message maps each field to its values: messages, string literals, or the text of numbers and enums."""

    __slots__ = ("end", "start")

    def __init__(self, start: int = 0, /, **fields: list[Any]) -> None:
        super().__init__(fields)
        self.start = self.end = start

    def messages(self, field: str) -> list[Message]:
        return self._all(field, Message, "a message in braces")

    def literals(self, field: str) -> list[StringLiteral]:
        return self._all(field, StringLiteral, "a quoted string")

    def words(self, field: str) -> list[str]:
        return self._all(field, str, "a number or a name")

    def message(self, field: str) -> Message:
        return (self.messages(field) or [Message(self.start)])[-1]

    def string(self, field: str) -> str:
        return str(self.literals(field)[-1]) if self.get(field) else ""

    def word(self, field: str, default: str = "") -> str:
        return (self.words(field) or [default])[-1]

    def _all(self, field: str, kind: type, what: str) -> list[Any]:
        values = self.get(field, [])
        for value in values:
            if type(value) is not kind:
                raise ValueError(f"expected {what} for the field '{field}'")
        return values

    def to_text(self, indent: str) -> str:
        """Prints the fields, each on a line that a newline starts."""
        lines = []
        for field, values in self.items():
            for value in values:
                if isinstance(value, Message):
                    lines.append(f"\n{indent}{field} {{{value.to_text(indent + '  ')}\n{indent}}}")
                else:
                    lines.append(f"\n{indent}{field}: {value.text if isinstance(value, StringLiteral) else value}")
        return "".join(lines)


class TextProtoReader(Scanner):
    blank = re.compile(r"\s*+(?:#[^\n]*+\s*+)*+")

    def __init__(self, source: Source, recover: bool = False) -> None:
        super().__init__(source, recover)
        self._tails: dict[str, Message] = {}

    def read(self, start: int = 0, end: int | None = None) -> Message:
        message = Message(start)
        self.advance(start)
        while self.pos < (len(self.text) if end is None else end):
            start = self.pos
            try:
                self._field(message, "a field name")
            except InputError as error:
                self.report(error)
                following = _NODE.search(self.text, start + 1) if not self.finished else None
                self.advance(following.start() if following else len(self.text))
        return message

    def _field(self, message: Message, what: str) -> None:
        start = self.pos
        name = self.require(_FIELD, what)[0]
        values = message.setdefault(name, [])
        has_colon = self.take(":")
        if self.take("["):
            values += [self._value(name, self.pos, has_colon) for _ in self.items("]")]
        else:
            values.append(self._value(name, start, has_colon))
        if not self.take(","):
            self.take(";")

    def _value(self, name: str, start: int, has_colon: bool) -> Message | StringLiteral | str:
        if self.at(("{", "<")):
            closer = "}" if self.at("{") else ">"
            self.advance(self.pos + 1)
            with self.nested():
                return self._message(Message(start), closer, name in _SHARED_IN)
        if not has_colon:
            raise self.expected(f"':' or '{{' after '{name}'")
        if self.at(('"', "'")):
            return self._string()
        return self.require(_WORD, f"a value for '{name}'")[0].replace(" ", "")

    def _message(self, message: Message, closer: str, may_share: bool = False) -> Message:
        text = self.text
        while not self.take(closer):
            if plain := _PLAIN_FIELD.match(text, self.pos):
                message.setdefault(plain[1], []).append(plain[3] or StringLiteral(text, [plain.span(2)]))
                self.end, self.pos = plain.end(2 if plain[3] is None else 3), plain.end()
            elif may_share and closer == "}" and self.at("attr {"):
                for field, values in self._node_tail(message).items():
                    message[field] = message[field] + values if field in message else values
                break
            else:
                self._field(message, f"a field name or '{closer}'")
        message.end = self.end
        return message

    def _node_tail(self, message: Message) -> Message:
        """Reads the rest of a node. Most nodes have the very attributes of an earlier one, and share its message."""
        text, start = self.text, self.pos
        indent = text[text.rfind("\n", max(0, message.start - 64), message.start) + 1 : message.start][-64:]
        closing = text.find(f"\n{indent}}}", start, start + _LONGEST_SHARED)
        end = closing + len(indent) + 2
        if closing < 0:
            return self._message(Message(start), "}")
        if tail := self._tails.get(text[start:end]):
            self.advance(end)
            return tail
        tail = self._message(Message(start), "}")
        if self.end == end and "input" not in tail:
            self._tails[text[start:end]] = tail
        return tail

    def _string(self) -> StringLiteral:
        text, spans = self.text, []
        while self.at(('"', "'")):
            start = end = self.pos
            while (end := text.find(text[start], end + 1)) >= 0:
                backslashes = 0
                while text[end - 1 - backslashes] == "\\":
                    backslashes += 1
                if backslashes % 2 == 0:
                    break
            if end < 0 or text.find("\n", start, end) >= 0:
                raise self.source.error(start, f"expected a closing {text[start]} before the end of the line")
            spans.append((start + 1, end))
            self.advance(end + 1)
        return StringLiteral(text, spans)
