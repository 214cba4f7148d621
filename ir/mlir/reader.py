"""MLIR text into a module: aliases, regions, blocks and the generic form of an op."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Block, Op, Region, Value
from ir.mlir import custom, structured
from ir.mlir.comments import without_comments
from ir.mlir.generic import WHOLE_PROPERTIES
from ir.mlir.names import NAME, USE, Names
from ir.mlir.syntax import MlirSyntax
from ir.module import Module, collector_paused
from ir.text.limits import ResultBudget
from ir.text.source import InputError, Problem, Source
from ir.text.terms import STRING, TermScanner, unquote

MAX_ALIAS_EXPANSION = 1 << 28  # characters, over the whole file
_MOST_MISMATCHES = 10  # that are reported of one op

_RESULT = re.compile(rf"({NAME})(?:\s*:\s*(\d{{1,6}}))?")
_ONE_RESULT = re.compile(rf"({NAME}) = (?=\S)")
_NAME, _USE, _STRING = re.compile(NAME), re.compile(f"({USE})"), re.compile(STRING)
_LABEL = re.compile(r"\^[\w$.-]+")
_PLAIN_TYPE = re.compile(r"tensor<(?:\d{1,9}x)*+[fi]\d\d?>")  # most are, and need no closer look
_OP_NAME = re.compile(r"[A-Za-z_][\w$.]*")
_ALIAS = re.compile(r"([#!][\w$.-]+)\s*=\s*(?:type\s+)?")
_ALIAS_USE = re.compile(rf"{STRING}|[#!][\w$.]+(?:-\w+)*+(?!<)")
_LOCATION_ALIASES = re.compile(r"(?:#\w++ = loc\([^\n]*+(?<=\))\n)++")
_LOCATION = re.compile(r"loc\s*(?=\()")
_PLAIN_LOCATION = re.compile(rf'(?:[^()"]++|{STRING}|\((?:[^()"]++|{STRING})*+\))*+\)')
_RESOURCE = re.compile(rf'({STRING}|(?<![\w$.-])[\w$.-]++)\s*:\s*"(0x[0-9a-fA-F]*+)"')
# A line whose successor plainly starts something new, so that the op cannot go on there.
_WHOLE_LINE = re.compile(rf"([^\n]{{0,2000}}+)\n\s*+(?=\}}|return\b|{NAME}(?::\d++)?+(?:, {NAME})*+ = [\"\w])")

_BARE_NAMES = {
    "module": "builtin",
    "unrealized_conversion_cast": "builtin",
    **dict.fromkeys(("func", "return", "call", "call_indirect", "constant"), "func"),
}


class _Spelling(NamedTuple):
    """What one line of text means, whichever values it names."""

    name: str
    attributes: Mapping[str, Attribute]
    operand_types: list[Type]
    types: Sequence[Type]


_NO_VALUE = Value(Type("not defined yet"))


def read_mlir(source: Source, recover: bool = False) -> Module:
    with collector_paused():
        return Reader(source, recover).read()


class Reader(TermScanner):
    def __init__(self, source: Source, recover: bool) -> None:
        super().__init__(source, recover)
        self.text = without_comments(self.text)
        self.names = Names(source)
        self.results = ResultBudget(source)
        self.problems: list[Problem] = []
        self._aliases: dict[str, str] = {}
        self._expanded = 0
        self._syntax = MlirSyntax(source)
        self._spellings: dict[tuple[str | int, ...], _Spelling] = {}

    def read(self) -> Module:
        root = Op("builtin.module")
        body = root.add_region().add_block()
        while not self.finished:
            start = self.pos
            try:
                self._location_aliases() or self._alias() or self._file_metadata() or self.op(body)
            except InputError as error:
                self._recover(error, start, body)
        for stand_ins, undefined in self.names.undefined():
            self.report(undefined)
            self._merge_into_argument(stand_ins, body)
        self.problems[:0] = self.recovered_errors(any(op.results or op.operands for op in root.walk()))
        for offset, name in self.names.redefinitions:
            self.warn(offset, f"{name} is defined a second time")
        if body.first and body.first is body.last and body.first.name == "builtin.module" and not body.arguments:
            root = body.first
            root.block = None
        return Module(root, self.source, self._syntax, self.problems)

    def _merge_into_argument(self, stand_ins: list[Value], block: Block) -> None:
        """What a fragment uses and does not define becomes an argument of its module."""
        type = next((value.type for value in stand_ins if value.type is not UNKNOWN), UNKNOWN)
        argument = block.add_argument(Value(type, stand_ins[0].name))
        for stand_in in stand_ins:
            self.names.settle(stand_in, argument)

    def _recover(self, error: InputError, start: int, block: Block) -> None:
        """Keep as much of the op as was read, and go on from the next line."""
        self.report(error)
        end = self.text.find("\n", max(start, self.end - 1)) % (len(self.text) + 1)
        if (op := block.last) and op.start == start:
            op.end, op.is_opaque = end, True
            for name in re.findall(NAME, self.text[start:end].partition("=")[0]) if self.text[start] == "%" else ():
                self.names.define(op.add_result(UNKNOWN, name), start)
        if not self.finished:
            self.advance(end)

    def warn(self, offset: int, message: str) -> None:
        self.problems.append(self.source.problem(offset, message, "warning"))

    # What stands beside the ops at the top of a file

    def _location_aliases(self) -> bool:
        if run := self.match(_LOCATION_ALIASES):
            self._syntax.aliases.append(run[0])
        return bool(run)

    def _alias(self) -> bool:
        if alias := self.match(_ALIAS):
            text = self.location() or self.attribute_text()
            self._syntax.aliases.append(f"{alias[1]} = {text}\n")
            if not text.startswith("loc("):
                self._aliases[alias[1]] = self.expand(text)
        return bool(alias)

    def _file_metadata(self) -> bool:
        start = self.pos
        if not self.at("{-#"):
            return False
        self.skip_group()
        self._syntax.metadata = self.text[start : self.end]
        self._syntax.resources.update((unquote(key), blob) for key, blob in _RESOURCE.findall(self._syntax.metadata))
        return True

    # Types and attributes

    def expand(self, text: str) -> str:
        """`text` with each alias replaced by what it stands for."""

        def meaning(use: re.Match[str]) -> str:
            found = self._aliases.get(use[0], "")
            self._expanded += len(found)
            if self._expanded > MAX_ALIAS_EXPANSION:
                raise self.source.error(self.end, f"aliases expand past the limit of {MAX_ALIAS_EXPANSION} characters")
            return found or use[0]

        return _ALIAS_USE.sub(meaning, text) if self._aliases else text

    def type(self) -> Type:
        start = self.pos
        plain = self.match(_PLAIN_TYPE)
        return Type.of(plain[0]) if plain else self.checked_type(self.term(), start)

    def checked_type(self, text: str, offset: int) -> Type:
        type = Type.of(self.expand(text))
        if not type.is_well_formed:
            place = max(offset, self.text.find(text, offset, self.end))
            raise self.source.error(place, f"expected a type such as tensor<2x?xf32>, found {text[:60]!r}")
        return type

    def type_list(self) -> list[Type]:
        return [self.type() for _ in self.items(")")] if self.take("(") else [self.type()]

    def function_type(self) -> tuple[list[Type], list[Type]]:
        if not self.at(("(", "!")):
            raise self.expected("a function type such as (i32) -> i32")
        if self.at("!") and (aliased := TermScanner.over(self.type().text)):
            inputs = aliased.term_list()
            results = aliased.term_list() if aliased.take("->") else []
            return [Type.of(text) for text in inputs], [Type.of(text) for text in results]
        input_types = self.type_list()
        self.expect("->")
        return input_types, self.type_list()

    def attribute(self, text: str, is_property: bool = False) -> Attribute:
        return Attribute(self.expand(text), is_property, self._syntax.resources)

    def dictionary(self) -> dict[str, Attribute]:
        """Any `<{properties}>` and `{attributes}` at the cursor."""
        found: dict[str, Attribute] = {}
        if self.at("{-#"):
            return found
        if self.take("<"):
            found = self._properties()
            self.expect(">")
        elif self.take("{"):
            found = {name: self.attribute(text) for name, text in self.entries().items()}
        return found

    def _properties(self) -> dict[str, Attribute]:
        """Properties are most often a dictionary, but may be any attribute, or an alias of one."""
        if self.take("{"):
            return {name: self.attribute(text, True) for name, text in self.entries().items()}
        start = self.pos
        whole = self.attribute(self.attribute_text(), True)
        aliased = TermScanner.over(whole.text)
        if not aliased.take("{"):
            return {WHOLE_PROPERTIES: whole}
        try:
            return {name: self.attribute(text, True) for name, text in aliased.entries().items()}
        except InputError as error:
            raise self.source.error(start, error.problem.message) from None

    def location(self) -> str:
        if not self.match(_LOCATION):
            return ""
        start = self.pos
        self.skip_group()
        return "loc" + self.since(start)

    # Values, blocks and regions

    def operand(self) -> Value:
        start = self.pos
        return self.names.use(self.require(_USE, "a value such as %0")[0], start)

    def label(self) -> str:
        return self.require(_LABEL, "a block label such as ^bb1")[0]

    def argument_name(self) -> str:
        return self.require(_NAME, "an argument such as %arg0")[0]

    def argument(self) -> Value:
        name = self.argument_name()
        self.expect(":", "':' and the argument's type")
        argument = Value(self.type(), name)
        argument.location = self.location()
        return argument

    def region(self, op: Op, arguments: Sequence[Value] = ()) -> Region:
        region = op.add_region()
        with self.nested(), self.names.region(self.pos):
            self.expect("{", "'{' to open a region")
            if arguments or not self.at(("^", "}")):
                self._block(region, arguments)
            while self.at("^"):
                self._block(region, ())
            self.expect("}")
        return region

    def _block(self, region: Region, arguments: Sequence[Value]) -> None:
        block = region.add_block()
        if self.at("^"):
            block.label = self.label()
            arguments = [self.argument() for _ in self.items(")")] if self.take("(") else arguments
            self.expect(":", "':' after the block's label")
        for argument in arguments:
            self.names.define(block.add_argument(argument), self.end)
        while not self.at(("}", "^")):
            if self.finished:
                raise self.expected(
                    f"'}}' to close the {region.parent.name} of line {self.source.line_of(region.parent.start)}"
                )
            start = self.pos
            try:
                self.op(block)
            except InputError as error:
                self._recover(error, start, block)

    # Ops

    def op(self, block: Block) -> Op:
        start = self.pos
        if single := _ONE_RESULT.match(self.text, start):
            names, self.pos = [single[1]], single.end()
        else:
            names = self._result_names()
        op, types = self._recall(block, start, len(names))
        if names and len(names) != len(types):
            self.warn(start, f"{op.name} has {len(types)} results by its type, but {len(names)} are named")
            types = [*types, *[UNKNOWN] * len(names)][: len(names)]
        for position, type in enumerate(types):
            result = Value(type, names[position] if names else "", op)
            op.results.append(result)
            if names:
                self.names.define(result, start)
        op.end = self.end
        return op

    def _result_names(self) -> list[str]:
        names: list[str] = []
        if self.at("%"):
            for _ in self.items("="):
                name, count = (found := self.require(_RESULT, "a result name such as %0")).groups()
                self.results.spend(int(count or 0), name, found.start())
                names += [f"{name}#{position}" for position in range(int(count))] if count else [name]
        return names

    def _recall(self, block: Block, start: int, result_count: int) -> tuple[Op, Sequence[Type]]:
        """Read an op, parsing each distinct spelling only once: a model repeats a few hundred of them."""
        line = _WHOLE_LINE.match(self.text, self.pos)
        if not line:
            return self._parse(block, start, result_count)
        text, has_location, location = line[1].rpartition(" loc(")
        if not (has_location and _PLAIN_LOCATION.fullmatch(location)):
            text, location = line[1], ""
        pieces = _USE.split(text)
        key, uses = (result_count, *pieces[::2]), pieces[1::2]
        location = location and "loc(" + location
        if known := self._spellings.get(key):
            find = self.names.visible.get
            operands = [find(name) or find(name.removesuffix("#0")) or _NO_VALUE for name in uses]
            if [operand.type for operand in operands] == known.operand_types:
                op = Op(known.name, operands, known.attributes, start)
                op.location = location
                self.end, self.pos = line.end(1), line.end()
                return block.insert(op, block.last), known.types
        problem_count = len(self.problems)
        op, types = self._parse(block, start, result_count)
        is_plain = not (op.regions or op.successors or op.is_opaque) and len(self.problems) == problem_count
        is_whole = self.end == line.end(1) and op.location == location
        if is_plain and is_whole and [value.name for value in op.operands] == uses:
            self._spellings[key] = _Spelling(op.name, op.attributes, [value.type for value in op.operands], types)
        return op, types

    def _parse(self, block: Block, start: int, result_count: int) -> tuple[Op, Sequence[Type]]:
        if quoted := self.match(_STRING):
            op = block.append(Op(unquote(quoted[0]), start=start))
            types = self._generic(op)
        else:
            op = block.append(Op(self._custom_name(block, result_count), start=start))
            read = structured.READERS.get(op.name) or structured.READERS.get(op.dialect)
            types = read(self, op) if read else custom.read(self, op, result_count)
        op.location = self.location() or op.location
        return op, types

    def _custom_name(self, block: Block, result_count: int) -> str:
        """A name without a dialect belongs to the dialect of the op around it."""
        word = _OP_NAME.match(self.text, self.pos)
        name = word[0] if word else ""
        if name and "." not in name:
            outer = block.region.parent.dialect
            is_allowed = result_count or outer not in ("builtin", "func")
            is_own = outer == "tfg"
            dialect = outer if is_own else _BARE_NAMES.get(name) or (outer if is_allowed else "")
            name = dialect and f"{dialect}.{name}"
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

    def check_operand_types(self, op: Op, stated: Sequence[Type]) -> None:
        if len(stated) != len(op.operands):
            return self.warn(op.start, f"{op.name} has {len(op.operands)} operands, but its type lists {len(stated)}")
        mismatches = 0
        for operand, type in zip(op.operands, stated, strict=True):
            if operand.type is UNKNOWN:
                operand.type = type  # its definition is opaque, or further on, or missing
            elif operand.type != type and mismatches < _MOST_MISMATCHES:
                mismatches += 1
                place = self.text.find(operand.name, op.start, self.end)
                self.warn(
                    max(place, op.start),
                    f"{operand.name} is {operand.type.text[:200]}, but {op.name} takes it as {type.text[:200]}",
                )
        return None
