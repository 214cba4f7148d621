"""An OpState gathers the parts of an op as its format is read."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ir.builtin.attributes import Attribute, print_array
from ir.builtin.types import Type
from ir.core import Value
from ir.dialects.specs import Element, OpSpec, ValueSpec
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.attributes import parse_attribute, parse_type
from ir.mlir.names import NAME, USE
from ir.text.source import InputError
from ir.text.terms import STRING

_USE = re.compile(USE)
_NEXT_RESULTS = re.compile(rf"{NAME}(?::\d++)?+(?:\s*+,\s*+{NAME}(?::\d++)?+)*+\s*+=\s*+[\"A-Za-z_]")
_TO_BRACE = re.compile(rf'(?:[^{{}}"]++|{STRING})*+([{{}}])')


class UnsupportedFormat(Exception):
    """The op's text may well be right, but only C++ could say what it means."""


class Use(NamedTuple):
    name: str
    offset: int


class PendingRegion(NamedTuple):
    """A PendingRegion is parsed once the rest of the op is known to fit."""

    offset: int
    arguments: Sequence[Value] = ()


class OpState:
    """Nothing in the module changes while an OpState is filled, so text that does not fit can be read another way.

    Its dictionaries are keyed by the names in ODS. The whole of `operands`, `results`, `regions` or `successors` is
    kept under that word with a `*` before it. Its methods take elements of the format, such as "$x" or ("type", "$x").
    """

    def __init__(self, parser: OpAsmParser, spec: OpSpec, result_count: int) -> None:
        self.parser, self.spec = parser, spec
        self.result_count = result_count  # So many results are named before the `=`.
        self.operands: dict[str, list[Use]] = defaultdict(list)
        self.types: dict[str, list[Type]] = {}
        self.attributes: dict[str, Attribute] = {}
        self.regions: dict[str, list[PendingRegion]] = defaultdict(list)
        self.successors: dict[str, list[str]] = defaultdict(list)

    def value_spec(self, element: Element) -> ValueSpec:
        """Returns the operand, result, region or successor that an element names."""
        name = name_of(element)
        if name.startswith("*"):
            return ValueSpec(name, "variadic")
        found = self.spec.values.get(name)
        found = found or next((part for part in (*self.spec.regions, *self.spec.successors) if part.name == name), None)
        if found is None:
            raise UnsupportedFormat(f"its format names ${name}, which it does not have")
        return found

    # Each of these parses one thing, and adds it to what an element has.

    def operand(self, element: Element) -> None:
        found = self.parser.require(_USE, "a value such as %0")
        self.operands[name_of(element)].append(Use(found[0], found.start()))

    def type(self, element: Element) -> Type:
        type = parse_type(self.parser, self.value_spec(element).mnemonic)
        self.types.setdefault(name_of(element), []).append(type)
        return type

    def attribute(self, element: Element) -> None:
        self.set_attribute(element, parse_attribute(self.parser, self.spec.attributes[name_of(element)]))

    def region(self, element: Element, arguments: Sequence[Value] = ()) -> None:
        parser = self.parser
        if not parser.at("{"):
            raise parser.expected("'{' to open a region")
        self.regions[name_of(element)].append(PendingRegion(parser.pos, arguments))
        depth, position = 1, parser.pos + 1
        while depth:
            brace = _TO_BRACE.match(parser.text, position)
            if not brace:
                raise UnsupportedFormat("its region is not closed")
            depth += 1 if brace[1] == "{" else -1
            position = brace.end()
        parser.advance(position)

    def successor(self, element: Element) -> None:
        self.successors[name_of(element)].append(self.parser.label())

    # Each of these parses as many as the element's arity allows.

    def operand_list(self, element: Element) -> None:
        value = self.value_spec(element)
        if value.segments:
            self._groups(element, self.operand)
        else:
            self._list(value, self.at_operand, lambda: self.operand(element))

    def type_list(self, element: Element) -> None:
        value = self.value_spec(element)
        self.types.setdefault(value.name, [])
        if value.segments:
            self._groups(element, self.type)
        else:
            self._list(value, lambda: self.at_type(value.mnemonic), lambda: self.type(element))

    def region_list(self, element: Element) -> None:
        self._list(self.value_spec(element), lambda: self.parser.at("{"), lambda: self.region(element))

    def successor_list(self, element: Element) -> None:
        self._list(self.value_spec(element), lambda: self.parser.at("^"), lambda: self.successor(element))

    def _list(self, value: ValueSpec, is_next: Callable[[], bool], parse: Callable[[], object]) -> None:
        if value.arity == "one" or is_next():
            parse()
            while value.arity == "variadic" and self.parser.take(","):
                parse()

    def _groups(self, element: Element, parse: Callable[[Element], object]) -> None:
        """Parses a variadic of variadics, such as `(%a, %b), ()`."""
        sizes: list[str] = []
        while (not sizes or self.parser.take(",")) and self.parser.take("("):
            sizes.append(str(len([parse(element) for _ in self.parser.items(")")])))
        self.set_attribute(f"${self.value_spec(element).segments}", print_array(sizes, "i32"))

    # These neither need nor take any text.

    def set_attribute(self, element: Element, text: str) -> None:
        self.attributes[name_of(element)] = self.parser.attribute(text, self.spec.has_properties)

    def set_types(self, element: Element, types: Sequence[Type]) -> None:
        self.types[name_of(element)] = list(types)

    def types_of(self, element: Element) -> list[Type]:
        return self.types.get(name_of(element), [])

    def at_operand(self) -> bool:
        """Says whether an operand is next, and not the results of the op on the next line."""
        parser = self.parser
        if not parser.at("%"):
            return False
        return parser.text.find("\n", parser.end, parser.pos) < 0 or not _NEXT_RESULTS.match(parser.text, parser.pos)

    def at_type(self, mnemonic: str = "") -> bool:
        with self.parser.lookahead():
            return self.optional(lambda: parse_type(self.parser, mnemonic))

    def optional(self, parse: Callable[[], object]) -> bool:
        """Calls `parse`, and says whether it took any text. It is no error for it to fail at the first token."""
        start = self.parser.pos
        try:
            parse()
        except InputError:
            if self.parser.pos != start:
                raise
        return self.parser.pos != start


def name_of(element: Element) -> str:
    """Returns the key under which an OpState keeps what an element names, through any `type` or `ref`."""
    if isinstance(element, str):
        return element.removeprefix("$")
    return name_of(element[1]) if element[0] in ("type", "ref") else f"*{element[0]}"
