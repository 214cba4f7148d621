"""An OpAsmParser parses what any op's syntax is made of: types, attributes, operands, blocks and regions."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Block, Op, Region, Value
from ir.mlir.comments import without_comments
from ir.mlir.generic import WHOLE_PROPERTIES
from ir.mlir.names import NAME, USE, ValueScope
from ir.text.limits import ResultBudget
from ir.text.source import InputError, Problem, Source
from ir.text.terms import STRING, TermScanner, end_of_line

MAX_ALIAS_EXPANSION = 1 << 28  # This counts characters, over the whole file.
_MAX_MISMATCHES = 10  # No more are reported of one op.

_NAME, _USE = re.compile(NAME), re.compile(USE)
_LABEL = re.compile(r"\^[\w$.-]+")
_PLAIN_TYPE = re.compile(r"tensor<(?:\d{1,9}x)*+[fi]\d\d?>")  # Most types are like this, and need no closer look.
_ALIAS_USE = re.compile(rf"{STRING}|[#!][\w$.]+(?:-\w+)*+(?!<)")
_LOCATION = re.compile(r"loc\s*(?=\()")


class OpAsmParser(TermScanner, ABC):
    """This is all that the parser of a custom syntax sees. The reader supplies `op`, which dispatches to those."""

    def __init__(self, source: Source, recover: bool, resources: Mapping[str, str]) -> None:
        super().__init__(source, recover)
        self.text = without_comments(self.text)
        self.scope = ValueScope(source)
        self.budget = ResultBudget(source)
        self.problems: list[Problem] = []
        self._aliases: dict[str, str] = {}
        self._expanded = 0
        self._resources = resources

    @abstractmethod
    def op(self, block: Block) -> Op:
        """Parses one op with its results' names, and appends it to the block."""

    def warn(self, offset: int, message: str) -> None:
        self.problems.append(self.source.problem(offset, message, "warning"))

    def _skip_bad_op(self, error: InputError, start: int, block: Block) -> None:
        """Keeps as much of the op as was read, and goes on from the next line."""
        self.report(error)
        end = end_of_line(self.text, max(start, self.end - 1))
        op = block.last
        if op and op.start == start:
            op.end, op.is_opaque = end, True
            if self.text[start] == "%":
                for name in _NAME.findall(self.text[start:end].partition("=")[0]):
                    self.scope.define(op.add_result(UNKNOWN, name), start)
        if not self.finished:
            self.advance(end)

    # Types and attributes

    def expand_aliases(self, text: str) -> str:
        """Returns the text with each alias replaced by what it stands for."""

        def definition(use: re.Match[str]) -> str:
            found = self._aliases.get(use[0], "")
            self._expanded += len(found)
            if self._expanded > MAX_ALIAS_EXPANSION:
                raise self.source.error(self.end, f"aliases expand past the limit of {MAX_ALIAS_EXPANSION} characters")
            return found or use[0]

        return _ALIAS_USE.sub(definition, text) if self._aliases else text

    def type(self) -> Type:
        start = self.pos
        plain = self.match(_PLAIN_TYPE)
        return Type.of(plain[0]) if plain else self.checked_type(self.term(), start)

    def checked_type(self, text: str, offset: int) -> Type:
        type = Type.of(self.expand_aliases(text))
        if not type.is_well_formed:
            place = max(offset, self.text.find(text, offset, self.end))
            raise self.source.error(place, f"expected a type such as tensor<2x?xf32>, found {text[:60]!r}")
        return type

    def type_list(self) -> list[Type]:
        return [self.type() for _ in self.items(")")] if self.take("(") else [self.type()]

    def function_type(self) -> tuple[list[Type], list[Type]]:
        if not self.at(("(", "!")):
            raise self.expected("a function type such as (i32) -> i32")
        if self.at("!"):
            aliased = TermScanner.over(self.type().text)
            inputs = aliased.term_list()
            results = aliased.term_list() if aliased.take("->") else []
            return [Type.of(text) for text in inputs], [Type.of(text) for text in results]
        input_types = self.type_list()
        self.expect("->")
        return input_types, self.type_list()

    def attribute(self, text: str, is_property: bool = False) -> Attribute:
        return Attribute(self.expand_aliases(text), is_property, self._resources)

    def dictionary(self) -> dict[str, Attribute]:
        """Parses any `<{properties}>` and `{attributes}` at the cursor."""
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
        """Parses properties, which are most often a dictionary, but may be any attribute or an alias of one."""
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
        return self.scope.use(self.require(_USE, "a value such as %0")[0], start)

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
        with self.nested(), self.scope.region(self.pos):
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
            if self.take("("):
                arguments = [self.argument() for _ in self.items(")")]
            self.expect(":", "':' after the block's label")
        for argument in arguments:
            self.scope.define(block.add_argument(argument), self.end)
        while not self.at(("}", "^")):
            if self.finished:
                line = self.source.line_of(region.parent.start)
                raise self.expected(f"'}}' to close the {region.parent.name} of line {line}")
            start = self.pos
            try:
                self.op(block)
            except InputError as error:
                self._skip_bad_op(error, start, block)

    def check_operand_types(self, op: Op, stated: Sequence[Type]) -> None:
        if len(stated) != len(op.operands):
            self.warn(op.start, f"{op.name} has {len(op.operands)} operands, but its type lists {len(stated)}")
            return
        mismatches = 0
        for operand, type in zip(op.operands, stated, strict=True):
            if operand.type is UNKNOWN:
                operand.type = type  # Its definition is opaque, further on or missing.
            elif operand.type != type and mismatches < _MAX_MISMATCHES:
                mismatches += 1
                place = self.text.find(operand.name, op.start, self.end)
                self.warn(
                    max(place, op.start),
                    f"{operand.name} is {operand.type.text[:200]}, but {op.name} takes it as {type.text[:200]}",
                )
