"""Prints a module that was read from MLIR text, and names the values that rewrites add to it."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice

from ir.core import Op, Value
from ir.dialects.specs import OpSpec
from ir.mlir.declarative.printer import print_by_format
from ir.mlir.declarative.state import UnsupportedFormat
from ir.mlir.generic import GenericPrinter
from ir.mlir.names import NAME, USE
from ir.module import Module, NameCounts, unique_name
from ir.printing.listing import Listing
from ir.text.source import InputError, Source
from ir.text.terms import STRING, unquote

_STRING_OR_USE = re.compile(rf"{STRING}|//[^\n]*|{USE}")
_NAMED = re.compile(rf"({STRING})(?!\s*:)|(#\w+)")
_LOCATION_DEPTH = 8  # No more aliases are followed in search of a name.


class MlirSyntax:
    name = "mlir"
    comment = "//"
    suffix = ".mlir"
    is_mlir = True

    def __init__(self, source: Source, reparse: Callable[[Source], Module]) -> None:
        self._source = source
        self._reparse = reparse
        self.aliases: list[str] = []  # These are their definitions, as lines.
        self._paths: dict[tuple[str, int], str] = {}
        self.resources: dict[str, str] = {}
        self.metadata = ""
        self.custom_dialects: set[str] = set()  # The source has ops of these that were read by their formats.
        self._round_trips: dict[int, bool] = {}

    @cached_property
    def _locations(self) -> dict[str, str]:
        return dict(re.findall(r"^(\S++) = (loc\(.*)", "".join(self.aliases), re.MULTILINE))

    @cached_property
    def _written_names(self) -> set[str]:
        return set(re.findall(NAME, self._source.text))

    def print_module(self, module: Module) -> str:
        return Listing(module).text

    def print_op(self, op: Op, indent: str) -> str:
        return GenericPrinter(self._source.text, self._written_names, self._custom_syntax).op(op, indent)

    def _custom_syntax(self, op: Op, names: Mapping[Value, str]) -> str | None:
        """Prints an op by its format, if the source writes its dialect so and the text reads back as the same op."""
        spec = op.definition.spec
        if spec is None or op.dialect not in self.custom_dialects:
            return None
        placeholders = {value: f"%{position}" for position, value in enumerate(op.operands)}
        try:
            text = print_by_format(op, spec, placeholders)
        except UnsupportedFormat:
            return None
        attributes = [(name, attribute.text) for name, attribute in op.attributes.items()]
        key = hash((text, *attributes, *(value.type for value in (*op.operands, *op.results))))
        if key not in self._round_trips:
            self._round_trips[key] = self._reads_back(op, spec, text, placeholders)
        return print_by_format(op, spec, names) if self._round_trips[key] else None

    def _reads_back(self, op: Op, spec: OpSpec, text: str, names: Mapping[Value, str]) -> bool:
        arguments = ", ".join(f"{name}: {value.type}" for value, name in names.items())
        try:
            module = self._reparse(Source(f'"builtin.module"() ({{\n^bb0({arguments}):\n{text}\n}}) : () -> ()'))
        except InputError:
            return False
        read = module.op.body.first
        return (
            read is not None
            and not (read.is_opaque or module.problems)
            and spec.without_defaults(read.attributes) == spec.without_defaults(op.attributes)
            and [value.name for value in read.operands] == [names[value] for value in op.operands]
            and [value.type for value in read.results] == [value.type for value in op.results]
        )

    def reprint_operands(self, op: Op, before: list[Value]) -> list[tuple[int, int, str]] | None:
        pairs = list(zip(before, op.operands, strict=True))
        if not op.is_opaque and any(old.type != new.type or not new.name for old, new in pairs):
            return None
        renamed = {old.name.removesuffix("#0"): new.name for old, new in pairs}
        text = self._source.text
        start = text.index("=", op.start) if text.startswith("%", op.start) else op.start
        end = min((child.start for child in op.children() if child.start > op.start), default=op.end)
        uses = ((use.span(), use[0].removesuffix("#0")) for use in _STRING_OR_USE.finditer(text, start, end))
        return [(*span, renamed[name]) for span, name in uses if name in renamed]

    def print_generic(self, module: Module) -> str:
        if module.is_edited and any(op.is_opaque for op in module.walk()):
            # An opaque op prints from its source, so the source must have the edits first.
            return self._reparse(Source(module.to_text())).to_text(generic=True)
        metadata = f"{self.metadata}\n" if self.metadata else ""
        printer = GenericPrinter(self._source.text, self._written_names)
        return f"{''.join(self.aliases)}{printer.op(module.op, '')}\n{metadata}"

    def name_replacement(
        self, added: Sequence[Op], replaced: Op, values: Sequence[Value | None], taken: NameCounts
    ) -> None:
        # A replacement takes over the old name, which keeps the text of its users as it is.
        for old, new in zip(replaced.results, values, strict=True):
            if new and new.producer in added and not new.name and "#" not in old.name:
                new.name = old.name
        for op in (member for holder in added for member in holder.walk()):
            arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
            for value in (*op.results, *arguments):
                if not value.name:
                    stem = _stem(op.name) if value.producer else "%arg"
                    value.name = unique_name(stem, taken, self._written_names.__contains__)

    def is_awaited(self, op: Op) -> bool:
        return False

    def scope_path(self, item: Op | Value) -> str:
        if isinstance(item, Op) and "_mlir_name" in item.attributes:  # It is a tfg node.
            return unquote(item.attributes["_mlir_name"].text)
        return self._path(item.location, _LOCATION_DEPTH)

    def _path(self, location: str, depth: int) -> str:
        if (location, depth) not in self._paths:
            self._paths[location, depth] = self._name_in(location, depth) if depth else ""
        return self._paths[location, depth]

    def _name_in(self, location: str, depth: int) -> str:
        """Returns the first name in a location, past the op's type that TensorFlow puts first with a colon."""
        for found in islice(_NAMED.finditer(location), 2):
            string, alias = found.groups()
            name = unquote(string) if string else self._path(self._locations.get(alias, ""), depth - 1)
            if name and not name.endswith(":"):
                return name
        return ""


@cache
def _stem(op_name: str) -> str:
    return "%" + re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", op_name.partition(".")[2]).lower()
