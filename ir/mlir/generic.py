"""Prints ops in MLIR's generic form."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count

from ir.builtin.attributes import print_dictionary
from ir.builtin.types import UNKNOWN
from ir.core import Block, Op, Region, Value
from ir.dialects.traits import Trait
from ir.mlir.names import USE
from ir.text.terms import quote

WHOLE_PROPERTIES = "<properties>"  # Under this name, an op keeps properties that are no dictionary.
_LEGAL_NAME = re.compile(USE, re.ASCII)

# It gives an op's custom syntax, after its results and before its location, or None to have the generic form.
CustomPrinter = Callable[[Op, Mapping[Value, str]], str | None]


class GenericPrinter:
    """Values keep their names. Those without one that MLIR allows get a name that is not in `taken`."""

    def __init__(self, source: str, taken: set[str], custom: CustomPrinter = lambda op, names: None) -> None:
        self._custom = custom
        self._source = source
        self._fresh_names = _unused_names("%v", taken)
        self._given: dict[Value, str] = {}

    def op(self, op: Op, indent: str) -> str:
        is_untyped = op.is_written and any(value.type is UNKNOWN for value in (*op.operands, *op.results))
        if op.is_opaque or (is_untyped and not op.has_trait(Trait.RETURN_LIKE)):
            return self._as_written(op, indent)
        results = self._results(op)
        custom = self._custom(op, {value: self._name(value) for value in op.operands}) if op.definition.spec else None
        text = results + (custom or self._generic(op, indent))
        return f"{text} {op.location}" if op.location else text

    def _generic(self, op: Op, indent: str) -> str:
        text = f"{quote(op.name)}({self._names(op.operands)})"
        if op.successors:
            text += f"[{', '.join(op.successors)}]"
        if properties := {name: value.text for name, value in op.attributes.items() if value.is_property}:
            text += f" <{properties.get(WHOLE_PROPERTIES) or print_dictionary(properties)}>"
        if op.regions:
            text += f" ({', '.join(self._region(region, indent) for region in op.regions)})"
        if attributes := {name: value.text for name, value in op.attributes.items() if not value.is_property}:
            text += f" {print_dictionary(attributes)}"
        results = _types(op.results)
        if len(op.results) != 1 or results.startswith("("):
            results = f"({results})"
        return f"{text} : ({_types(op.operands)}) -> {results}"

    def _as_written(self, op: Op, indent: str) -> str:
        """Prints an op whose syntax we do not know as it was written, with the ops inside it in generic form."""
        fragments, cursor = [], op.start
        for child in op.children():
            if child.is_written:
                fragments += [self._source[cursor : child.start], self.op(child, indent + "  ")]
                cursor = child.end
        return "".join([*fragments, self._source[cursor : op.end]])

    def _name(self, value: Value) -> str:
        if _LEGAL_NAME.fullmatch(value.name):
            return value.name
        if value not in self._given:
            self._given[value] = next(self._fresh_names)
        return self._given[value]

    def _names(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._name, values))

    def _results(self, op: Op) -> str:
        packs: dict[str, int] = {}
        for result in op.results:
            name, is_packed, _ = self._name(result).partition("#")
            packs.setdefault(name, 0)
            if is_packed:
                packs[name] += 1
        if not packs:
            return ""
        return ", ".join(f"{name}:{size}" if size else name for name, size in packs.items()) + " = "

    def _region(self, region: Region, indent: str) -> str:
        return "{\n" + "".join(self._block(block, indent) for block in region.blocks) + indent + "}"

    def _block(self, block: Block, indent: str) -> str:
        lines = [f"{indent}  {self.op(op, indent + '  ')}\n" for op in block]
        if block.label or block.arguments or not lines:
            label = block.label or next(_unused_names("^bb", {other.label for other in block.region.blocks}))
            arguments = ", ".join(f"{self._name(a)}: {a.type} {a.location}".rstrip() for a in block.arguments)
            lines.insert(0, f"{indent}{label}({arguments}):\n" if arguments else f"{indent}{label}:\n")
        return "".join(lines)


def _unused_names(prefix: str, taken: set[str]) -> Iterator[str]:
    names = (f"{prefix}{number}" for number in count())
    return (name for name in names if name not in taken)


def _types(values: Iterable[Value]) -> str:
    return ", ".join(value.type.text for value in values)
