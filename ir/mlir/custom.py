"""An op in custom syntax, taken apart by its token structure. `formats` then says what the parts mean."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.mlir import formats
from ir.mlir.names import NAME, USE
from ir.mlir.structured.pieces import close_regions
from ir.text.source import InputError
from ir.text.terms import CLOSERS, STRING, SYMBOL, on_one_line, unquote

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_TOKEN = re.compile(
    rf"(?P<value>{USE})|(?P<label>\^[\w$.-]+)|(?P<word>[#!]?[\w$][\w$.]*+|{SYMBOL}|{STRING})|(?P<mark>->|<=|\S)"
)
_NAMES = re.compile(rf"{NAME}(?:\s*:\s*\d+)?+(?:\s*,\s*{NAME}(?:\s*:\s*\d+)?+)*+")
_RESULTS = rf"{_NAMES.pattern}\s*=\s*+"
_BARE_OP = r"(?:return|call|call_indirect|module|func|yield)\b(?![.(<])"
# Inside the ops of some dialects, such as emitc, their own ops have no prefix.
_OWN_OP = re.compile(r"[a-z]\w*+[^\S\n]++[%@]")
_OP_START = rf'{_RESULTS}(?:"|[A-Za-z_]\w*+(?:\.|\s+[%@]))|{STRING}\s*\(|[A-Za-z_]\w*+\.[\w.$]++(?!\s*=)|{_BARE_OP}'
_STARTS_ON_NEW_LINE = re.compile(
    rf"{_OP_START}|{_RESULTS}[A-Za-z]|\^[\w$.-]+\s*(?:\([^\n]*)?:(?:\s|$)|[#!][\w$.-]+\s*="
)
_STARTS_ON_SAME_LINE = re.compile(rf'{_RESULTS}(?:"\w+\.|\w+\.[a-z])|(?:\w+\.)?(?:return|yield)\b')
_REGION_START = re.compile(
    rf'\^|{_RESULTS}["A-Za-z_]|{STRING}\s*\(|[A-Za-z_]\w*+\.[\w.$]++\s*+(?![=,}}])|{_BARE_OP}\s*+(?![=,])'
    rf"|{_OWN_OP.pattern}"
)
_LONE_OP = re.compile(r"[\w.]*(?:return|yield|terminator|fetch|unreachable)\s*\}|(?<=\s\s)\w+\.[\w.]+[^\S\n]*+\n\s*+\}")
_VALUE_IN_GROUP = re.compile(rf"{STRING}|({USE})")
_DANGLING_COMMA = re.compile(r",\s*(?:[,:)]|$)")
_BARE_VALUES = re.compile(rf"{USE}\s+(?={USE})")
_SYMBOL_HEAD = re.compile(rf"\s*(?:\w+\s+)*+({SYMBOL})")
_STRING = re.compile(STRING)
_LOCATION = re.compile(r"loc\s*+\(")
_AFTER_ARGUMENT = re.compile(r"[=,:(\[]|->|\{(?!-#)|(?:in|to|from|step)\s")
_CONTINUERS = (",", ":", "=", "->", "to", "into")


@dataclass
class _Parts:
    """`head` is the text before the types, and `signature` the rest. Neither holds dictionaries or regions."""

    head: str = ""
    signature: str = ""
    signature_start: int = 0
    attributes: dict[str, Attribute] = field(default_factory=dict)
    operands: list[Value] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)


@dataclass
class _Mention:
    """An SSA name in the op's own text. Only a region that follows can tell whether it is a use or a definition."""

    name: str
    offset: int
    declares: bool = False
    type: Type = UNKNOWN
    is_aside: bool = False  # among types or attributes, where a name may mean something else
    is_bracketed: bool = False
    location: str = ""


def read(reader: Reader, op: Op, result_count: int) -> list[Type]:
    head_start = reader.end
    parts = _Splitter(reader, op, bool(result_count)).split()
    op.set_operands(parts.operands)
    op.successors = parts.successors or ()
    format = formats.find(op.name)
    decoded = format.decode(op.dialect, parts.head, parts.signature) if format else None
    op.attributes = {name: reader.attribute(text) for name, text in (decoded or {}).items()} | parts.attributes
    op.is_opaque = decoded is None or bool(op.successors) or bool(op.regions) != bool(format and format.has_region)
    if op.is_opaque and (symbol := _SYMBOL_HEAD.match(parts.head)):
        if op.regions:
            op.attributes |= {"sym_name": Attribute.of(unquote(symbol[1][1:]))}
        else:
            op.attributes = {"callee": Attribute(symbol[1]), **op.attributes}
    if terminator := formats.IMPLICIT_TERMINATORS.get(op.name):
        close_regions(op, terminator)
    if format is None:
        return formats.guess_result_types(reader.expand(parts.signature), result_count)
    if slip := _DANGLING_COMMA.search(parts.head) or _BARE_VALUES.search(parts.head):
        reader.advance(head_start + slip.start() + 1 if slip[0][0] == "," else head_start + slip.end())
        raise reader.expected("an operand after ','" if slip[0][0] == "," else "',' between operands")
    if result_count and not parts.signature and format.needs_type:
        raise reader.source.error(reader.end, f"expected ':' and the type of {op.name}")
    try:
        signature = formats.Signature.read(parts.signature)
    except InputError as error:
        offset = min(parts.signature_start + error.column - 1, reader.end)
        raise reader.source.error(offset, error.problem.message) from None
    stated = signature.map(lambda text: reader.checked_type(text, parts.signature_start))
    if format.lists_operand_types and not op.is_opaque and (expected := stated.operand_types(len(op.operands))):
        reader.check_operand_types(op, expected)
    return format.result_types(stated, op, result_count)


class _Splitter:
    def __init__(self, reader: Reader, op: Op, has_results: bool) -> None:
        self.reader, self.op, self.has_results = reader, op, has_results
        self.is_known = formats.find(op.name) is not None
        self.parts = _Parts()
        self.mentions: list[_Mention] = []
        self.waiting: list[str] = []  # closers of the open brackets
        self.in_parameters = False
        self.previous = ""  # the last token
        self.kept_from = reader.end
        self.head: list[str] = []
        self.signature: list[str] = []
        self.shared: list[_Mention] = []  # the arguments that every region has
        self.list_end = 0  # Up to here, the names in a list are known not to be the next op's results.

    def split(self) -> _Parts:
        reader = self.reader
        while not self._at_end():
            token = _TOKEN.match(reader.text, reader.pos)
            assert token
            text = token[0]
            if text == "{" or reader.at("<{"):
                self._braces()
            elif text == "<" and (
                reader.pos == reader.end or self.previous[-1:].isalnum() or self.previous in ("=", "")
            ):
                self._skip_group()
            elif text == "loc" and _LOCATION.match(reader.text, reader.pos):
                self._location()
                continue
            elif text == "attributes" and not self.waiting:
                self._keep(reader.pos)
                reader.advance(token.end())
                self.kept_from = reader.end
            else:
                self._token(token)
            self.previous = text
        self._keep(reader.end)
        self.parts.head, self.parts.signature = "".join(self.head), "".join(self.signature)
        is_declaration = not self.is_known and not self.has_results and _SYMBOL_HEAD.match(self.parts.head)
        self._resolve(self.mentions, bool(is_declaration))
        return self.parts

    def _at_end(self) -> bool:
        reader = self.reader
        if self.waiting:
            if reader.finished or reader.at("{-#"):
                raise reader.expected(f"'{self.waiting[-1]}'")
            return False
        if reader.finished or reader.at(("}", "{-#")):
            return True
        if _LOCATION.match(reader.text, reader.pos):
            return self.is_known or not self._at_inner_location()
        if reader.text.find("\n", reader.end, reader.pos) < 0:
            is_over = self.parts.signature_start or self.previous == "{"
            return bool(is_over) and self._at_next_op(_STARTS_ON_SAME_LINE)
        if not self._at_next_op(_STARTS_ON_NEW_LINE) and not self._at_own_op():
            is_complete = self.is_known and self.parts.signature_start and self.previous not in _CONTINUERS
            return bool(is_complete) and not reader.at((*_CONTINUERS, "{", "<", "attributes"))
        if reader.at('"'):
            return self._at_generic_op()
        return self.previous not in _CONTINUERS or reader.at("%")

    def _at_next_op(self, start: re.Pattern[str]) -> bool:
        text, position = self.reader.text, self.reader.pos
        if position < self.list_end:
            return False
        if start.match(text, position):
            return True
        if names := _NAMES.match(text, position):
            self.list_end = names.end()
        return False

    def _at_own_op(self) -> bool:
        """Only its indentation tells an op with no prefix from a further clause of this one."""
        text, position = self.reader.text, self.reader.pos
        outer = self.op.parent
        if outer is None or outer.dialect in ("builtin", "func") or not _OWN_OP.match(text, position):
            return False
        indentation = text[text.rfind("\n", 0, position) : position]
        return text.endswith(indentation, 0, self.op.start)

    def _at_inner_location(self) -> bool:
        """Tells an argument's location, as in `affine.for %i loc("a") = 0 to 4`, from the one that ends the op."""
        reader = self.reader
        place = reader.pos, reader.end
        reader.location()
        goes_on = _AFTER_ARGUMENT.match(reader.text, reader.pos)
        reader.pos, reader.end = place
        return bool(goes_on)

    def _location(self) -> None:
        reader = self.reader
        self._keep(reader.pos)
        location = reader.location()
        self.kept_from = reader.end
        if self.mentions:
            self.mentions[-1].location = location
            self.mentions[-1].declares |= reader.at("=")

    def _token(self, token: re.Match[str]) -> None:
        reader, text = self.reader, token[0]
        if text in (")", "]", "}"):
            if not self.waiting or self.waiting[-1] != text:
                raise reader.expected(f"'{self.waiting[-1]}'" if self.waiting else "an operand, attribute or type")
            self.waiting.pop()
        elif text in ("(", "["):
            if not self.waiting:
                is_bare = reader.pos > reader.end and not self.previous[-1:].isalnum()
                self.in_parameters = text == "(" and (is_bare or self.previous.startswith("@"))
            self.waiting.append(CLOSERS[text])
        elif text == '"':
            raise reader.source.error(reader.pos, "expected a closing '\"' before the end of the line")
        elif token["label"]:
            self.parts.successors.append(text)
        elif (
            (text in (":", "->") or (text == "to" and self.is_known))
            and not self.waiting
            and not self.parts.signature_start
        ):
            if not reader.text.startswith("[", reader.blank.match(reader.text, token.end()).end()):  # type: ignore[union-attr]
                self._keep(reader.pos)
                self.parts.signature_start = reader.pos
        reader.advance(token.end())
        if token["value"]:
            self._mention(token)

    def _mention(self, token: re.Match[str]) -> None:
        reader = self.reader
        mention = _Mention(
            token[0], token.start(), declares=self.previous == "as", is_aside=bool(self.parts.signature_start)
        )
        mention.is_bracketed = bool(self.waiting)
        if self.previous == "=" and self.mentions and self.mentions[-1].declares:
            self.mentions[-1].type = found.type if (found := reader.names.visible.get(token[0])) else UNKNOWN
        if reader.at("=") and not reader.at("=="):
            mention.declares = True
        elif reader.at(":") and self.waiting:
            mention.declares |= self.in_parameters and reader.pos == reader.end
            place = reader.pos, reader.end
            try:
                reader.take(":")
                mention.type = Type.of(reader.expand(reader.term()))
            except InputError:
                pass  # not a type after all, as in a slice's `%from:%to`
            reader.pos, reader.end = place
        self.mentions.append(mention)

    def _braces(self) -> None:
        reader, start = self.reader, self.reader.pos
        inside = reader.blank.match(reader.text, start + 1).end()  # type: ignore[union-attr]
        is_dictionary = self.previous == "attributes" or reader.at("<")
        is_empty_region = reader.text.startswith("}", inside) and not self.is_known
        is_region = is_empty_region or _REGION_START.match(reader.text, inside) or _LONE_OP.match(reader.text, inside)
        if is_region and not is_dictionary:
            self._keep(start)
            self._region()
        elif self.waiting or self.previous == "=" or not self._dictionary():
            return self._skip_group()
        self.kept_from = reader.end
        return None

    def _dictionary(self) -> bool:
        reader = self.reader
        start, end = reader.pos, reader.end
        try:
            self.parts.attributes.update(reader.dictionary())
        except InputError:
            if self.is_known:
                raise
            reader.pos, reader.end = start, end
            return False
        self._keep(start)
        return True

    def _region(self) -> None:
        """What is declared in brackets before the first region, as in `iter_args(%a = %b)`, is in every region."""
        reader = self.reader
        declared: list[_Mention] = []
        used: list[_Mention] = []
        for mention in self.mentions:
            is_new = mention.name.removesuffix("#0") not in reader.names.visible
            (declared if mention.declares or is_new else used).append(mention)
        self._resolve(used)
        self.mentions = []
        reader.results.spend(len(self.shared), "", reader.pos)
        arguments: dict[str, Value] = {}
        for mention in (*self.shared, *declared):
            if mention.name not in arguments:
                arguments[mention.name] = Value(mention.type, mention.name)
                arguments[mention.name].location = mention.location
        if not self.op.regions:
            self.shared = [mention for mention in declared if mention.is_bracketed]
        reader.region(self.op, list(arguments.values()))

    def _resolve(self, mentions: list[_Mention], is_declaration: bool = False) -> None:
        names = self.reader.names
        for mention in mentions:
            is_new = mention.name.removesuffix("#0") not in names.visible
            if not (is_new and (is_declaration or ((mention.declares or mention.is_aside) and not self.is_known))):
                self.parts.operands.append(names.use(mention.name, mention.offset))

    def _at_generic_op(self) -> bool:
        """And not at the op that another wraps, as in `executeop(%d) "tf.Add"(%a) : 1`, which has no function type."""
        reader = self.reader
        place = reader.pos, reader.end
        try:
            reader.match(_STRING)
            reader.skip_group()
            while reader.at(("[", "<", "{")):
                reader.skip_group()
            return reader.at("(") or (reader.take(":") and reader.at(("(", "!")))
        except InputError:
            return True
        finally:
            reader.pos, reader.end = place

    def _skip_group(self) -> None:
        reader, start = self.reader, self.reader.pos
        reader.skip_group()
        if reader.text.find("%", start, reader.end) >= 0:
            found = _VALUE_IN_GROUP.finditer(reader.text, start, reader.end)
            self.mentions += [_Mention(use[1], use.start(), is_aside=True) for use in found if use[1]]

    def _keep(self, end: int) -> None:
        text = self.reader.text[self.kept_from : end]
        text = on_one_line(text) if "\n" in text else text
        (self.signature if self.parts.signature_start else self.head).append(text)
        self.kept_from = end
