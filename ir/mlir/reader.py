"""Reads MLIR text into a module. It parses aliases and the generic form, and dispatches each custom syntax."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Block, Op, Value
from ir.dialects import spec_tables
from ir.dialects.registry import Extension, extended
from ir.mlir import assembly_formats, custom
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.declarative.reader import ParsedOp
from ir.mlir.declarative.state import UnsupportedFormat
from ir.mlir.declarative.versions import other_version
from ir.mlir.names import NAME, USE
from ir.mlir.parsers import PARSERS
from ir.mlir.syntax import MlirSyntax
from ir.module import Module, gc_paused
from ir.text.source import InputError, Source
from ir.text.terms import STRING, unquote

_RESULT = re.compile(rf"({NAME})(?:\s*:\s*(\d{{1,6}}))?")
_ONE_RESULT = re.compile(rf"({NAME}) = (?=\S)")
_USE, _STRING = re.compile(f"({USE})"), re.compile(STRING)
_OP_NAME = re.compile(r"[A-Za-z_][\w$.]*")
_ALIAS = re.compile(r"([#!][\w$.-]+)\s*=\s*(?:type\s+)?")
_LOCATION_ALIASES = re.compile(r"(?:#\w++ = loc\([^\n]*+(?<=\))\n)++")
_PLAIN_LOCATION = re.compile(rf'(?:[^()"]++|{STRING}|\((?:[^()"]++|{STRING})*+\))*+\)')
_RESOURCE = re.compile(rf'({STRING}|(?<![\w$.-])[\w$.-]++)\s*:\s*"(0x[0-9a-fA-F]*+)"')
# This matches a line whose successor plainly starts something new, so that the op cannot go on there.
_WHOLE_LINE = re.compile(rf"([^\n]{{0,2000}}+)\n\s*+(?=\}}|return\b|{NAME}(?::\d++)?+(?:, {NAME})*+ = [\"\w])")

_BARE_NAMES = {
    "module": "builtin",
    "unrealized_conversion_cast": "builtin",
    **dict.fromkeys(("func", "return", "call", "call_indirect", "constant"), "func"),
}


class _ParsedLine(NamedTuple):
    """A _ParsedLine is the op that one line of text gives, whichever values it names."""

    name: str
    attributes: Mapping[str, Attribute]
    operand_types: list[Type]
    order: list[int] | None  # Its operands are these of the line's values, if not all of them in turn.
    types: Sequence[Type]
    merges_repeats: bool  # Its parser may make one operand of a value that the line names twice, as in `%a[%i, %i]`.


_NO_VALUE = Value(Type("not defined yet"))


def read_mlir(source: Source, recover: bool = False, dialects: Sequence[Extension] = ()) -> Module:
    with gc_paused():
        return MlirReader(source, recover, dialects).read()


class MlirReader(OpAsmParser):
    def __init__(self, source: Source, recover: bool, dialects: Sequence[Extension] = ()) -> None:
        self._syntax = MlirSyntax(source, reparse=partial(read_mlir, dialects=dialects))
        self._dialects, self._lookup = tuple(dialects), extended(dialects)
        super().__init__(source, recover, self._syntax.resources)
        self._parsed_lines: dict[tuple[str | int, ...], _ParsedLine] = {}

    def read(self) -> Module:
        root = Op("builtin.module")
        body = root.add_region().add_block()
        while not self.finished:
            start = self.pos
            try:
                self._top_level_item(body)
            except InputError as error:
                self._skip_bad_op(error, start, body)
        for forward_references, undefined in self.scope.undefined():
            self.report(undefined)
            self._merge_into_argument(forward_references, body)
        self.problems[:0] = self.recovered_errors(any(op.results or op.operands for op in root.walk()))
        for offset, name in self.scope.redefinitions:
            self.warn(offset, f"{name} is defined a second time")
        if body.first and body.first is body.last and body.first.name == "builtin.module" and not body.arguments:
            root = body.first
            root.block = None
        module = Module(root, self.source, self._syntax, self.problems, dialects=self._dialects)
        module.use_extensions(())
        return module

    def _merge_into_argument(self, forward_references: list[Value], block: Block) -> None:
        """Makes an argument of the module for a value that a fragment uses and does not define."""
        type = next((value.type for value in forward_references if value.type is not UNKNOWN), UNKNOWN)
        argument = block.add_argument(Value(type, forward_references[0].name))
        for reference in forward_references:
            self.scope.resolve(reference, argument)

    def _top_level_item(self, body: Block) -> None:
        if run := self.match(_LOCATION_ALIASES):
            self._syntax.aliases.append(run[0])
        elif alias := self.match(_ALIAS):
            self._alias_definition(alias[1])
        elif self.at("{-#"):
            self._file_metadata()
        else:
            self.op(body)

    def _alias_definition(self, name: str) -> None:
        text = self.location() or self.attribute_text()
        self._syntax.aliases.append(f"{name} = {text}\n")
        if not text.startswith("loc("):
            self._aliases[name] = self.expand_aliases(text)

    def _file_metadata(self) -> None:
        start = self.pos
        self.skip_group()
        self._syntax.metadata = self.text[start : self.end]
        self._syntax.resources.update((unquote(key), blob) for key, blob in _RESOURCE.findall(self._syntax.metadata))

    def op(self, block: Block) -> Op:
        start = self.pos
        if single := _ONE_RESULT.match(self.text, start):
            names, self.pos = [single[1]], single.end()
        else:
            names = self._result_names()
        op, types = self._parse_cached(block, start, len(names))
        if names and len(names) != len(types):
            self.warn(start, f"{op.name} has {len(types)} results by its type, but {len(names)} are named")
            padding = [UNKNOWN] * (len(names) - len(types))
            types = [*types[: len(names)], *padding]
        for position, type in enumerate(types):
            result = Value(type, names[position] if names else "", op)
            op.results.append(result)
            if names:
                self.scope.define(result, start)
        op.end = self.end
        return op

    def _result_names(self) -> list[str]:
        names: list[str] = []
        if self.at("%"):
            for _ in self.items("="):
                found = self.require(_RESULT, "a result name such as %0")
                name, count = found.groups()
                self.budget.spend(int(count or 0), name, found.start())
                names += [f"{name}#{position}" for position in range(int(count))] if count else [name]
        return names

    def _parse_cached(self, block: Block, start: int, result_count: int) -> tuple[Op, Sequence[Type]]:
        """Parses an op, or copies it from a line that differs only in its values. A model repeats a few hundred."""
        line = _WHOLE_LINE.match(self.text, self.pos)
        if not line:
            return self._parse(block, start, result_count)
        text, has_location, location = line[1].rpartition(" loc(")
        if has_location and _PLAIN_LOCATION.fullmatch(location):
            location = "loc(" + location
        else:
            text, location = line[1], ""
        fragments = _USE.split(text)
        key, uses = (result_count, *fragments[::2]), fragments[1::2]
        known = self._parsed_lines.get(key)
        if known and not (known.merges_repeats and len(set(uses)) < len(uses)):
            find = self.scope.visible.get
            ordered = [uses[position] for position in known.order] if known.order else uses
            operands = [find(name) or find(name.removesuffix("#0")) or _NO_VALUE for name in ordered]
            if [operand.type for operand in operands] == known.operand_types:
                op = Op(known.name, operands, known.attributes, start)
                op.location = location
                self.end, self.pos = line.end(1), line.end()
                return block.insert(op, block.last), known.types
        problem_count = len(self.problems)
        op, types = self._parse(block, start, result_count)
        is_plain = not (op.regions or op.successors or op.is_opaque) and len(self.problems) == problem_count
        is_whole = self.end == line.end(1) and op.location == location
        if is_plain and is_whole:
            self._remember(key, op, uses, types)
        return op, types

    def _remember(self, key: tuple[str | int, ...], op: Op, uses: list[str], types: Sequence[Type]) -> None:
        """Keeps a parsed line, if it shows which of its values is which operand. A format may reorder them."""
        names = [value.name.removesuffix("#0") for value in op.operands]
        positions = {name.removesuffix("#0"): position for position, name in enumerate(uses)}
        if self._lookup(op.name).spec is None:
            if [value.name for value in op.operands] != uses:
                return
            order = None
        elif len(uses) == len(positions) == len(names) and positions.keys() == set(names):
            order = [positions[name] for name in names]
        else:
            return
        operand_types = [value.type for value in op.operands]
        has_parser = op.name in PARSERS or self._lookup(op.name).parser is not None
        self._parsed_lines[key] = _ParsedLine(op.name, op.attributes, operand_types, order, types, has_parser)

    def _parse(self, block: Block, start: int, result_count: int) -> tuple[Op, Sequence[Type]]:
        if quoted := self.match(_STRING):
            op = block.append(Op(unquote(quoted[0]), start=start))
            types = self._generic(op)
        else:
            op = block.append(Op(self._custom_name(block, result_count), start=start))
            if parse := PARSERS.get(op.name) or PARSERS.get(op.dialect):
                types = parse(self, op)
            elif (given := self._by_users_parser(op)) is not None:
                types = given
            elif parsed := self._by_format(op, result_count):
                types = parsed.build(op)
                self._syntax.custom_dialects.add(op.dialect)
            else:
                types = custom.parse(self, op, result_count)
        op.location = self.location() or op.location
        return op, types

    def _by_users_parser(self, op: Op) -> list[Type] | None:
        """Parses an op with a plug-in's function. If that fails, as on another version's syntax, the op is opaque."""
        parse, name_end = self._lookup(op.name).parser, self.end
        try:
            return parse(self, op) if parse else None
        except InputError as error:
            if op.regions:
                raise
            message = f"{op.name} does not fit its parser, so it is opaque: {error.problem.message}"
            self.problems.append(replace(error.problem, message=message, severity="warning"))
        op.set_operands(())
        op.attributes, op.is_opaque = {}, True
        self.advance(name_end)
        return None

    def _by_format(self, op: Op, result_count: int) -> ParsedOp | None:
        """Parses an op by its assembly format. If that fails, it puts the cursor back."""
        spec = self._lookup(op.name).spec
        if spec is None or spec.format is None or (spec.terminator and not self._lookup(spec.terminator).signature):
            return self._by_other_version(op, result_count)
        name_end = self.end
        try:
            return ParsedOp(self, spec, result_count)
        except InputError as error:
            problem = error.problem
        except UnsupportedFormat:
            problem = None
        self.advance(name_end)
        if parsed := self._by_other_version(op, result_count):
            return parsed
        # A dialect's usual syntax may misread an op that is known to have its own. A user's ODS takes nothing away.
        if spec is spec_tables.find(op.name) or assembly_formats.find(op.name) is None:
            op.is_opaque = True
            if problem:
                message = f"{op.name} does not fit its assembly format, so it is opaque: {problem.message}"
                self.problems.append(replace(problem, message=message, severity="warning"))
        return None

    def _by_other_version(self, op: Op, result_count: int) -> ParsedOp | None:
        """Parses an op as another version of MLIR prints it. If that fails, it puts the cursor back."""
        name_end = self.end
        if spec := other_version(op.name):
            try:
                return ParsedOp(self, spec, result_count)
            except (InputError, UnsupportedFormat):
                self.advance(name_end)
        return None

    def _custom_name(self, block: Block, result_count: int) -> str:
        """Parses the name of an op in custom syntax. Returns it with its dialect."""
        word = _OP_NAME.match(self.text, self.pos)
        name = word[0] if word else ""
        if name and "." not in name:
            dialect = _default_dialect(name, block.region.parent.dialect, result_count)
            name = f"{dialect}.{name}" if dialect else ""
        if not word or not name or name.endswith("."):
            raise self.expected('an operation such as arith.addi or "tf.Add"')
        self.advance(word.end())
        return name

    def _generic(self, op: Op) -> list[Type]:
        self.expect("(", "'(' and the operands")
        op.set_operands([self.operand() for _ in self.items(")")])
        if self.take("["):
            op.successors = [self.label() for _ in self.items("]")]
        attributes = self.dictionary() if self.at("<") else {}
        if self.take("("):
            for _ in self.items(")"):
                self.region(op)
        op.attributes = attributes | self.dictionary()
        self.expect(":", "':' and the op's type")
        inputs, results = self.function_type()
        self.check_operand_types(op, inputs)
        return results


def _default_dialect(name: str, outer: str, result_count: int) -> str:
    """Returns the dialect of an op that is written without one, which is most often that of the op around it."""
    if outer == "tfg":
        return outer
    if name in _BARE_NAMES:
        return _BARE_NAMES[name]
    is_stray_word = outer in ("builtin", "func") and not result_count
    return "" if is_stray_word else outer
