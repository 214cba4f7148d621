"""Holds the table of `custom<Name>(...)` directives, for which upstream has C++, and the syntax that they share.

A directive takes the op's state and then the format's parameters: "$x", ("type", "$x"), ("ref", ...), ("attr-dict",) or
("constant", text). It raises InputError for text that does not fit, and UnsupportedFormat for what it cannot read.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from ir.dialects.specs import Element
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.state import OpState
from ir.text.terms import SYMBOL

_NESTED_SYMBOL = re.compile(rf"{SYMBOL}(?:::{SYMBOL})*+")

CustomDirective = Callable[..., None]
# A key is `dialect.Name`, as another dialect may use the name in its own way. One in MLIR's headers needs no dialect.
DIRECTIVES: dict[str, CustomDirective] = {}


def directive(*names: str) -> Callable[[CustomDirective], CustomDirective]:
    def register(parse: CustomDirective) -> CustomDirective:
        DIRECTIVES.update(dict.fromkeys(names, parse))
        return parse

    return register


def separated(parser: OpAsmParser) -> Iterator[None]:
    """Yields once for each item of a comma-separated list that has no brackets and is not empty."""
    yield
    while parser.take(","):
        yield


def bracketed(parser: OpAsmParser, brackets: str) -> Iterator[None]:
    """Yields once for each item of a comma-separated list in some brackets, such as "()"."""
    parser.expect(brackets[0])
    return parser.items(brackets[1])


def list_text(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def read(state: OpState, *elements: Element) -> None:
    """Parses a fixed sequence of literals, single operands and single types."""
    for element in elements:
        if not isinstance(element, str):
            state.type(element)
        elif element.startswith("$"):
            state.operand(element)
        elif element.isalpha():
            if not state.parser.take_word(element):
                raise state.parser.expected(f"'{element}'")
        else:
            state.parser.expect(element)


def symbol(parser: OpAsmParser) -> str:
    return parser.require(_NESTED_SYMBOL, "a symbol such as @name")[0]
