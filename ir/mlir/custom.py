"""Splits an op in custom syntax by its token structure. Its assembly format, if any, says what the parts mean."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.mlir import assembly_formats
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.names import NAME, USE
from ir.text.source import InputError
from ir.text.terms import CLOSERS, STRING, SYMBOL, on_one_line, unquote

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
_CONTINUATIONS = (",", ":", "=", "->", "to", "into")


@dataclass
class _Parts:
    """The `head` is an op's text before its types, and the `signature` the rest. Both omit dictionaries and regions."""

    head: str = ""
    signature: str = ""
    signature_start: int = 0
    attributes: dict[str, Attribute] = field(default_factory=dict)
    operands: list[Value] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)


@dataclass
class _NameUse:
    """A _NameUse is an SSA name in the op's own text. A region that follows may show it to be a definition."""

    name: str
    offset: int
    declares: bool = False
    type: Type = UNKNOWN
    is_in_type: bool = False  # Among types or attributes, a name may mean something else.
    is_bracketed: bool = False
    location: str = ""


def parse(parser: OpAsmParser, op: Op, result_count: int) -> list[Type]:
    head_start = parser.end
    parts = _OpSplitter(parser, op, bool(result_count)).split()
    op.set_operands(parts.operands)
    op.successors = parts.successors or ()
    format = assembly_formats.find(op.name)
    decoded = format.decode(op.dialect, parts.head, parts.signature) if format else None
    op.attributes = {name: parser.attribute(text) for name, text in (decoded or {}).items()} | parts.attributes
    op.is_opaque |= decoded is None or bool(op.successors or op.regions)
    if op.is_opaque and (symbol := _SYMBOL_HEAD.match(parts.head)):
        if op.regions:
            op.attributes |= {"sym_name": Attribute.of(unquote(symbol[1][1:]))}
        else:
            op.attributes = {"callee": Attribute(symbol[1]), **op.attributes}
    if format is None:
        return assembly_formats.guess_result_types(parser.expand_aliases(parts.signature), result_count)
    if comma := _DANGLING_COMMA.search(parts.head):
        parser.advance(head_start + comma.start() + 1)
        raise parser.expected("an operand after ','")
    if operand := _BARE_VALUES.search(parts.head):
        parser.advance(head_start + operand.end())
        raise parser.expected("',' between operands")
    if result_count and not parts.signature and format.needs_type:
        raise parser.source.error(parser.end, f"expected ':' and the type of {op.name}")
    try:
        signature = assembly_formats.StatedTypes.parse(parts.signature)
    except InputError as error:
        offset = min(parts.signature_start + error.column - 1, parser.end)
        raise parser.source.error(offset, error.problem.message) from None
    stated = signature.map(lambda text: parser.checked_type(text, parts.signature_start))
    if format.lists_operand_types and not op.is_opaque and (expected := stated.operand_types(len(op.operands))):
        parser.check_operand_types(op, expected)
    return format.result_types(stated, op, result_count)


class _OpSplitter:
    def __init__(self, parser: OpAsmParser, op: Op, has_results: bool) -> None:
        self.parser, self.op, self.has_results = parser, op, has_results
        self.is_known = assembly_formats.find(op.name) is not None
        self.parts = _Parts()
        self.uses: list[_NameUse] = []
        self.closers: list[str] = []  # These will close the open brackets.
        self.in_parameters = False
        self.previous = ""  # This is the last token taken.
        self.kept_from = parser.end
        self.head: list[str] = []
        self.signature: list[str] = []
        self.shared: list[_NameUse] = []  # Every region has these arguments.
        self.list_end = 0  # Up to here, the names in a list are known not to be the next op's results.

    def split(self) -> _Parts:
        parser = self.parser
        while not self._at_end():
            token = _TOKEN.match(parser.text, parser.pos)
            assert token
            text = token[0]
            if text == "{" or parser.at("<{"):
                self._braces()
            elif text == "<" and self._at_angle_bracket():
                self._skip_group()
            elif text == "loc" and _LOCATION.match(parser.text, parser.pos):
                self._location()
                continue
            elif text == "attributes" and not self.closers:
                self._flush(parser.pos)
                parser.advance(token.end())
                self.kept_from = parser.end
            else:
                self._token(token)
            self.previous = text
        self._flush(parser.end)
        self.parts.head, self.parts.signature = "".join(self.head), "".join(self.signature)
        is_declaration = not self.is_known and not self.has_results and _SYMBOL_HEAD.match(self.parts.head)
        self._resolve(self.uses, bool(is_declaration))
        return self.parts

    def _at_angle_bracket(self) -> bool:
        """Tells a `<` that opens a group from one that compares."""
        return self.parser.pos == self.parser.end or self.previous[-1:].isalnum() or self.previous in ("=", "")

    def _at_end(self) -> bool:
        parser = self.parser
        if self.closers:
            if parser.finished or parser.at("{-#"):
                raise parser.expected(f"'{self.closers[-1]}'")
            return False
        if parser.finished or parser.at(("}", "{-#")):
            return True
        if _LOCATION.match(parser.text, parser.pos):
            return self.is_known or not self._at_inner_location()
        if parser.text.find("\n", parser.end, parser.pos) < 0:
            is_over = self.parts.signature_start or self.previous == "{"
            return bool(is_over) and self._at_next_op(_STARTS_ON_SAME_LINE)
        if not self._at_next_op(_STARTS_ON_NEW_LINE) and not self._at_own_op():
            is_complete = self.is_known and self.parts.signature_start and self.previous not in _CONTINUATIONS
            return bool(is_complete) and not parser.at((*_CONTINUATIONS, "{", "<", "attributes"))
        if parser.at('"'):
            return self._at_generic_op()
        return self.previous not in _CONTINUATIONS or parser.at("%")

    def _at_next_op(self, start: re.Pattern[str]) -> bool:
        text, position = self.parser.text, self.parser.pos
        if position < self.list_end:
            return False
        if start.match(text, position):
            return True
        if names := _NAMES.match(text, position):
            self.list_end = names.end()
        return False

    def _at_own_op(self) -> bool:
        """Tells an op with no dialect prefix from more of this op, which only its indentation can do."""
        text, position = self.parser.text, self.parser.pos
        outer = self.op.parent
        if outer is None or outer.dialect in ("builtin", "func") or not _OWN_OP.match(text, position):
            return False
        indentation = text[text.rfind("\n", 0, position) : position]
        return text.endswith(indentation, 0, self.op.start)

    def _at_inner_location(self) -> bool:
        """Tells an argument's location, as in `affine.for %i loc("a") = 0 to 4`, from the one that ends the op."""
        parser = self.parser
        with parser.lookahead():
            parser.location()
            return bool(_AFTER_ARGUMENT.match(parser.text, parser.pos))

    def _location(self) -> None:
        parser = self.parser
        self._flush(parser.pos)
        location = parser.location()
        self.kept_from = parser.end
        if self.uses:
            self.uses[-1].location = location
            if parser.at("="):
                self.uses[-1].declares = True

    def _token(self, token: re.Match[str]) -> None:
        parser, text = self.parser, token[0]
        if text in (")", "]", "}"):
            if not self.closers or self.closers[-1] != text:
                raise parser.expected(f"'{self.closers[-1]}'" if self.closers else "an operand, attribute or type")
            self.closers.pop()
        elif text in ("(", "["):
            if not self.closers:
                is_bare = parser.pos > parser.end and not self.previous[-1:].isalnum()
                self.in_parameters = text == "(" and (is_bare or self.previous.startswith("@"))
            self.closers.append(CLOSERS[text])
        elif text == '"':
            raise parser.source.error(parser.pos, "expected a closing '\"' before the end of the line")
        elif token["label"]:
            self.parts.successors.append(text)
        elif self._starts_signature(token):
            self._flush(parser.pos)
            self.parts.signature_start = parser.pos
        parser.advance(token.end())
        if token["value"]:
            self._name_use(token)

    def _starts_signature(self, token: re.Match[str]) -> bool:
        if self.closers or self.parts.signature_start:
            return False
        is_separator = token[0] in (":", "->") or (token[0] == "to" and self.is_known)
        # A list may follow instead, as in a convolution's `x[0, 1, i, o]->[b, 0, 1, f]`.
        return is_separator and not self.parser.text.startswith("[", self.parser.token_after(token.end()))

    def _name_use(self, token: re.Match[str]) -> None:
        parser = self.parser
        use = _NameUse(token[0], token.start(), declares=self.previous == "as")
        use.is_in_type = bool(self.parts.signature_start)
        use.is_bracketed = bool(self.closers)
        if self.previous == "=" and self.uses and self.uses[-1].declares:
            initial = parser.scope.visible.get(token[0])
            self.uses[-1].type = initial.type if initial else UNKNOWN
        if parser.at("=") and not parser.at("=="):
            use.declares = True
        elif parser.at(":") and self.closers:
            if self.in_parameters and parser.pos == parser.end:
                use.declares = True
            with parser.lookahead(), suppress(InputError):  # It may be no type, as in a slice's `%from:%to`.
                parser.take(":")
                use.type = Type.of(parser.expand_aliases(parser.term()))
        self.uses.append(use)

    def _braces(self) -> None:
        parser, start = self.parser, self.parser.pos
        inside = parser.token_after(start + 1)
        is_dictionary = self.previous == "attributes" or parser.at("<")
        is_empty_region = parser.text.startswith("}", inside) and not self.is_known
        is_region = is_empty_region or _REGION_START.match(parser.text, inside) or _LONE_OP.match(parser.text, inside)
        if is_region and not is_dictionary:
            self._flush(start)
            self._region()
        elif self.closers or self.previous == "=" or not self._dictionary():
            self._skip_group()
            return
        self.kept_from = parser.end

    def _dictionary(self) -> bool:
        parser = self.parser
        start, end = parser.pos, parser.end
        try:
            self.parts.attributes.update(parser.dictionary())
        except InputError:
            if self.is_known:
                raise
            parser.pos, parser.end = start, end
            return False
        self._flush(start)
        return True

    def _region(self) -> None:
        """Parses a region. Each gets what is declared in brackets before the first, as in `iter_args(%a = %b)`."""
        parser = self.parser
        declared: list[_NameUse] = []
        used: list[_NameUse] = []
        for use in self.uses:
            is_new = use.name.removesuffix("#0") not in parser.scope.visible
            if use.declares or is_new:
                declared.append(use)
            else:
                used.append(use)
        self._resolve(used)
        self.uses = []
        parser.budget.spend(len(self.shared), "", parser.pos)
        arguments: dict[str, Value] = {}
        for use in (*self.shared, *declared):
            if use.name not in arguments:
                arguments[use.name] = Value(use.type, use.name)
                arguments[use.name].location = use.location
        if not self.op.regions:
            self.shared = [use for use in declared if use.is_bracketed]
        parser.region(self.op, list(arguments.values()))

    def _resolve(self, uses: list[_NameUse], is_declaration: bool = False) -> None:
        """Adds the named values to the operands, but for a new name in a place where it need not be a use."""
        scope = self.parser.scope
        for use in uses:
            is_new = use.name.removesuffix("#0") not in scope.visible
            is_doubtful = not self.is_known and (use.declares or use.is_in_type)
            if not (is_new and (is_declaration or is_doubtful)):
                self.parts.operands.append(scope.use(use.name, use.offset))

    def _at_generic_op(self) -> bool:
        """Tells the next op from one that this op wraps, as in `executeop(%d) "tf.Add"(%a) : 1`, by its type."""
        parser = self.parser
        with parser.lookahead():
            try:
                parser.match(_STRING)
                parser.skip_group()
                while parser.at(("[", "<", "{")):
                    parser.skip_group()
            except InputError:
                return True
            return parser.at("(") or (parser.take(":") and parser.at(("(", "!")))

    def _skip_group(self) -> None:
        parser, start = self.parser, self.parser.pos
        parser.skip_group()
        if parser.text.find("%", start, parser.end) >= 0:
            found = _VALUE_IN_GROUP.finditer(parser.text, start, parser.end)
            self.uses += [_NameUse(use[1], use.start(), is_in_type=True) for use in found if use[1]]

    def _flush(self, end: int) -> None:
        """Adds the text since `kept_from` to the head or, once that has begun, to the signature."""
        text = self.parser.text[self.kept_from : end]
        if "\n" in text:
            text = on_one_line(text)
        if self.parts.signature_start:
            self.signature.append(text)
        else:
            self.head.append(text)
        self.kept_from = end
