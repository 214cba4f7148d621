"""Prints an op by its assembly format. The caller reads the text back, since a format may not cover all of an op."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ir.builtin.attributes import print_dictionary, print_name
from ir.core import Op, Value
from ir.dialects.specs import AttributeSpec, Element, OpSpec, ValueSpec, segment_lengths
from ir.mlir.declarative.state import UnsupportedFormat, name_of
from ir.mlir.directives import DYNAMIC
from ir.text.terms import unquote

_OPENERS, _CLOSERS = ("(", "[", "<", "{"), (")", "]", ">", "}", ",")


def print_by_format(op: Op, spec: OpSpec, names: Mapping[Value, str]) -> str:
    """Returns an op's name and what follows it. It raises UnsupportedFormat if that needs C++, or regions."""
    if spec.format is None or op.regions or op.successors:
        raise UnsupportedFormat("it has no format, or has regions or successors")
    text, previous = op.name, ""
    for token in _FormatPrinter(op, spec, names).tokens(spec.format):
        if _has_space_between(previous, token):
            text += " "
        text, previous = text + token, token
    return text


def _has_space_between(previous: str, token: str) -> bool:
    """Says whether MLIR would print a space between two tokens. Before the first, `previous` is empty."""
    if previous in _OPENERS or token in _CLOSERS:
        return False
    if token in ("(", "["):
        return bool(previous) and not previous[-1].isalnum()
    is_subscript = token.startswith("[") and previous.startswith("%")
    return not is_subscript and not (token.startswith("<") and previous.isidentifier())


class _FormatPrinter:
    def __init__(self, op: Op, spec: OpSpec, names: Mapping[Value, str]) -> None:
        self._op, self._spec, self._names = op, spec, names
        self._values: dict[str, Sequence[Value]] = {"*operands": op.operands, "*results": op.results}
        self._share_out(spec.operands, op.operands, "operandSegmentSizes")
        self._share_out(spec.results, op.results, "resultSegmentSizes")

    def _share_out(self, specs: Sequence[ValueSpec], values: Sequence[Value], sizes: str) -> None:
        lengths = segment_lengths(specs, len(values), self._op.attributes.get(sizes))
        if lengths is None:
            raise UnsupportedFormat("its values do not fit its definition")
        remaining = iter(values)
        for spec, length in zip(specs, lengths, strict=True):
            self._values[spec.name] = list(islice(remaining, length))

    def tokens(self, elements: Sequence[Element], implied: Element = "") -> Iterator[str]:
        """Yields the text of some elements. The unit attribute `implied` has none."""
        for element in elements:
            if element != implied:
                yield from filter(None, self._element(element))

    def _element(self, element: Element) -> Sequence[str]:
        match element:
            case str() if not element.startswith("$"):
                return [element]
            case str() if name_of(element) in self._spec.attributes:
                attribute = self._op.attributes.get(name_of(element))
                return [_stripped(self._spec.attributes[name_of(element)], attribute.text)] if attribute else []
            case ["qualified", str() as variable] if name_of(variable) in self._op.attributes:
                return [self._op.attributes[name_of(variable)].text]
            case ["qualified", inner]:
                return self._element(inner)
            case str() | ["operands"]:
                return [", ".join(self._names[value] for value in self._named(element))]
            case ["type", values]:
                return [self._types(values)]
            case ["functional-type", inputs, results]:
                returned = self._types(results)
                is_bare = len(self._named(results)) == 1 and not returned.startswith("(")
                return [f"({self._types(inputs)}) -> {returned if is_bare else f'({returned})'}"]
            case ["attr-dict"]:
                return [self._dictionary()]
            case ["attr-dict-with-keyword"]:
                return ["attributes", dictionary] if (dictionary := self._dictionary()) else []
            case ["optional", anchor, present, otherwise]:
                implied = anchor if anchor != present[0] and self._spec.is_unit(anchor) else ""
                return list(self.tokens(present if self._is_present(anchor) else otherwise, implied))
            case ["oilist", *clauses]:
                given = (clause for clause in clauses if any(map(self._is_present, clause[1:])))
                return [token for clause in given for token in self.tokens(clause, self._spec.flag_of(clause))]
            case ["custom", "DynamicIndexList", values, integers] if name_of(integers) in self._op.attributes:
                return [self._index_list(values, integers)]
        raise UnsupportedFormat(f"`{element[0]}` is not printed")

    def _named(self, element: Element) -> Sequence[Value]:
        if name_of(element) not in self._values:
            raise UnsupportedFormat(f"{name_of(element)} is no operand or result")
        return self._values[name_of(element)]

    def _types(self, element: Element) -> str:
        return ", ".join(value.type.text for value in self._named(element))

    def _is_present(self, element: Element) -> bool:
        stated = self._spec.without_defaults(self._op.attributes)
        return any(name in stated or self._values.get(name) for name in _variables([element]))

    def _dictionary(self) -> str:
        """Prints the attributes that have no place of their own in the format."""
        format = self._spec.format or ()
        placed = set(_variables(format))
        if not any(list(element) == ["operands"] for element in format):
            placed.update(self._spec.segment_sizes)
        rest = {name: attribute.text for name, attribute in self._op.attributes.items() if name not in placed}
        return print_dictionary(rest) if rest else ""

    def _index_list(self, values: Element, integers: Element) -> str:
        dynamic = (self._names[value] for value in self._named(values))
        items = _array_items(self._op.attributes[name_of(integers)].text)
        return f"[{', '.join(next(dynamic, item) if item == DYNAMIC else item for item in items)}]"


def _variables(elements: Sequence[Element]) -> Iterator[str]:
    for element in elements:
        if not isinstance(element, str):
            yield from _variables(element)
        elif element.startswith("$"):
            yield name_of(element)


def _array_items(text: str) -> list[str]:
    return [item.strip() for item in text.removesuffix(">").partition(":")[2].split(",") if item.strip()]


def _stripped(spec: AttributeSpec, text: str) -> str:
    """Returns an attribute's text without what its spec implies."""
    if spec.cases and (keyword := next((case for case in spec.cases if spec.enum_text([case]) == text), None)):
        if not spec.opener:
            return keyword if keyword.isidentifier() else f'"{keyword}"'
        return f"{spec.mnemonic}<{keyword}>" if spec.kind == "enum" else f"<{keyword}>"
    match spec.kind:
        case "number":
            return text.removesuffix(f" : {spec.type}")
        case "dense_array":
            return f"[{', '.join(_array_items(text))}]"
        case "symbol_name":
            return "@" + print_name(unquote(text))
        case "dialect" if spec.opener == "<" and text.startswith(f"{spec.mnemonic}<"):
            return text.removeprefix(spec.mnemonic)
    return text
