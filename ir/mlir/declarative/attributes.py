"""Parses an attribute as an assembly format writes it, and gives its text in the generic form."""

import re

from ir.builtin.attributes import print_array
from ir.builtin.types import Type
from ir.dialects.specs import AttributeSpec
from ir.mlir.asm_parser import OpAsmParser
from ir.text.terms import STRING, SYMBOL, quote, unquote

NUMBER = re.compile(r"-?\s*(?:0x[0-9a-fA-F]++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?)|(?:true|false)\b")
KEYWORD = re.compile(r"[A-Za-z_][\w$.]*+")
_STRING, _SYMBOL = re.compile(STRING), re.compile(SYMBOL)
_ALIAS = re.compile(r"#[\w$]++(?:-\w++)*+(?![.<])")
_LITERAL = re.compile(rf"{STRING}|{SYMBOL}(?:\s*+::\s*+{SYMBOL})*+|{NUMBER.pattern}|unit\b|{_ALIAS.pattern}")
_HEAD = re.compile(r"[#!]?[\w$][\w$.]*+")
_TAKES_TYPE = re.compile(r'[-\d"#]|(?:dense|dense_resource|sparse)\b')
_BUILTIN = re.compile(
    r'[-\d"#@\[{]|(?:true|false|unit|dense|dense_resource|sparse|array|affine_map|affine_set|strided|distinct|loc)\b'
)
_PARAMETRIC_TYPES = ("tensor", "memref", "vector", "complex", "tuple")
_OPENERS = {"array": "[", "dictionary": "{", "string": '"', "symbol": "@", "unit": "unit"}


def parse_attribute(parser: OpAsmParser, spec: AttributeSpec) -> str:
    """Takes an attribute. If there is none of its kind, it raises InputError and leaves the cursor where it was."""
    if parser.at("#") and spec.kind not in ("any", "symbol_name"):
        return closed_term(parser)
    match spec.kind:
        case "any":
            return any_attribute(parser)
        case "number":
            return _number(parser, spec.type)
        case "enum" if spec.mnemonic and parser.take_word(spec.mnemonic):
            parser.expect("<")
            keywords = enum_keywords(parser, spec)
            parser.expect(">")
            return spec.enum_text(keywords)
        case "type":
            return parse_type(parser).text
        case "symbol_name":
            return quote(unquote(parser.require(_SYMBOL, "a symbol such as @name")[0][1:]))
        case "dense_array" if parser.take("["):
            return print_array([parser.require(NUMBER, "a number")[0] for _ in parser.items("]")], spec.type)
        case "dense_array" if parser.at("array<"):
            return closed_term(parser)
        case "dialect" if spec.opener and parser.at(spec.opener):
            start = parser.pos
            parser.skip_group()
            return spec.with_mnemonic(parser.since(start))
        case "enum" | "dialect" if spec.cases and not spec.opener:
            return spec.enum_text(enum_keywords(parser, spec))
        case kind if kind in _OPENERS and parser.at(_OPENERS[kind]):
            return closed_term(parser)
    raise parser.expected(f"the attribute '{spec.name}'")


def any_attribute(parser: OpAsmParser) -> str:
    """Takes an attribute of any kind, with its type if it is of a kind that has one."""
    if not _BUILTIN.match(parser.text, parser.pos):
        return parse_type(parser).text
    takes_type = _TAKES_TYPE.match(parser.text, parser.pos) and not _ALIAS.match(parser.text, parser.pos)
    text = closed_term(parser)
    if takes_type and parser.take(":"):
        return f"{text} : {parse_type(parser)}"
    if takes_type and NUMBER.fullmatch(text):
        return f"{text} : {'f64' if '.' in text else 'i64'}"
    return text


def closed_term(parser: OpAsmParser) -> str:
    """Takes an attribute or a type, but not a bracket of the format's own after it, as in `@callee(%x)`."""
    start = parser.pos
    if parser.at(("[", "{", "(", "loc", "distinct")):
        return parser.term()
    if not parser.match(_LITERAL):
        head = parser.require(_HEAD, "an attribute or a type")[0]
        if parser.at("<") and (parser.pos == parser.end or head[0] not in "#!"):
            parser.skip_group()
    return parser.since(start)


def parse_type(parser: OpAsmParser, mnemonic: str = "") -> Type:
    """Takes a type, from which `mnemonic` may be stripped. If there is none, it leaves the cursor where it was."""
    start = parser.pos
    if mnemonic and parser.at("<"):
        parser.skip_group()
        return parser.checked_type(mnemonic + parser.since(start), start)
    word = KEYWORD.match(parser.text, start)
    is_builtin = word and (word[0] in _PARAMETRIC_TYPES or Type.of(word[0]).is_well_formed)
    if not is_builtin and not parser.at(("!", "(")):
        raise parser.expected("a type")
    if word and word[0] not in _PARAMETRIC_TYPES:  # A bracket after it is the format's own.
        parser.advance(word.end())
        return Type.of(word[0])
    return parser.checked_type(closed_term(parser), start)


def enum_keywords(parser: OpAsmParser, spec: AttributeSpec) -> list[str]:
    """Takes an enum's case or, for a bit enum, several. They may be in quotes."""
    if quoted := _STRING.match(parser.text, parser.pos):
        content = unquote(quoted[0])
        keywords = [word.strip() for word in content.split(spec.separator)] if spec.separator else [content]
        if all(keyword in spec.cases for keyword in keywords):
            parser.advance(quoted.end())
            return keywords
    keywords = []
    position = parser.pos
    while (word := KEYWORD.match(parser.text, position)) and word[0] in spec.cases:
        keywords.append(word[0])
        parser.advance(word.end())
        if not spec.separator or not parser.at(spec.separator):
            break
        position = parser.token_after(parser.pos + len(spec.separator))
    if not keywords:
        raise parser.expected(f"one of {', '.join(spec.cases)}")
    return keywords


def _number(parser: OpAsmParser, type: str) -> str:
    text = parser.require(NUMBER, "a number")[0]
    if type == "i1":
        text = {"0": "false", "1": "true"}.get(text, text)
    return text if text in ("true", "false") else f"{text} : {type}"
