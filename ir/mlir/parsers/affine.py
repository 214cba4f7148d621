"""Parses the `affine` dialect, whose custom syntax writes a map's operands inside its expressions."""

import re

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.spec_tables import atomic_kinds
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import (
    INTEGER,
    arrow_types,
    assignment_list,
    colon_types,
    conditional_regions,
    ensure_terminators,
    induction_variables,
    operand_list,
    parses,
    segment_sizes,
    typed_arguments,
)
from ir.mlir.parsers.memref import prefetch_hints
from ir.text.terms import STRING, unquote

_INDEX = Type.of("index")
_YIELD = "affine.yield"
_TOKEN = re.compile(r"0x[0-9a-fA-F]+|\d+|[-+*]|(?:floordiv|ceildiv|mod)\b")
_SYMBOL = re.compile(r"symbol\s*\(")
_MAP_OR_SET = re.compile(r"#[\w$.-]+|affine_(?:map|set)\s*(?=<)")
_STRING = re.compile(STRING)


class _MapBuilder:
    """A _MapBuilder parses expressions of SSA values, such as `%i + symbol(%n)`, into one map and its operands."""

    def __init__(self, parser: OpAsmParser) -> None:
        self._parser = parser
        self._start = parser.pos
        self._inputs: dict[str, dict[str, Value]] = {"d": {}, "s": {}}  # These are the dims and symbols, by SSA name.
        self._results: list[str] = []

    @property
    def operands(self) -> list[Value]:
        return [value for values in self._inputs.values() for value in values.values()]

    def parse_list(self, brackets: str) -> int:
        """Parses some results between `brackets`, and returns their count."""
        self._parser.expect(brackets[0])
        identifiers: dict[str, str] = {}
        results = [self._expression(identifiers) for _ in self._parser.items(brackets[1])]
        self._results += results
        return len(results)

    def parse_one(self) -> None:
        self._results.append(self._expression({}))

    def finish(self) -> Attribute:
        dims, symbols = (", ".join(f"{kind}{k}" for k in range(len(self._inputs[kind]))) for kind in "ds")
        attribute = Attribute(f"affine_map<({dims})[{symbols}] -> ({', '.join(self._results)})>")
        try:
            return Attribute(str(attribute.affine_map))
        except ValueError as error:
            raise self._parser.source.error(self._start, f"this is not an affine expression: {error}") from None

    def _expression(self, identifiers: dict[str, str]) -> str:
        """Returns an expression's text with `d0` or `s0` for each value. A value stays what `identifiers` has it as."""
        parser = self._parser
        tokens, depth = [], 0
        while depth or not parser.at((",", ")", "]")):
            if parser.at("%"):
                tokens.append(self._identifier("d", identifiers))
            elif parser.match(_SYMBOL):
                tokens.append(self._identifier("s", identifiers))
                parser.expect(")")
            elif parser.take("("):
                tokens.append("(")
                depth += 1
            elif parser.take(")"):
                tokens.append(")")
                depth -= 1
            else:
                tokens.append(parser.require(_TOKEN, "an affine expression")[0])
        return " ".join(tokens)

    def _identifier(self, kind: str, identifiers: dict[str, str]) -> str:
        value = self._parser.operand()
        if value.name not in identifiers:
            self._inputs[kind].setdefault(value.name, value)
            identifiers[value.name] = f"{kind}{list(self._inputs[kind]).index(value.name)}"
        return identifiers[value.name]


def _access(parser: OpAsmParser) -> tuple[list[Value], Attribute]:
    """Parses `%memref[expressions]`. Returns the memref followed by the map's operands, and the map."""
    memref = parser.operand()
    builder = _MapBuilder(parser)
    builder.parse_list("[]")
    return [memref, *builder.operands], builder.finish()


def _stated_types(parser: OpAsmParser, count: int) -> list[Type]:
    types = colon_types(parser)
    if len(types) != count:
        raise parser.expected("':' and the memref's type" if count == 1 else f"':' and {count} types")
    return types


@parses("affine.load", "affine.vector_load")
def _load(parser: OpAsmParser, op: Op) -> list[Type]:
    operands, map = _access(parser)
    op.set_operands(operands)
    op.attributes = {"map": map} | parser.dictionary()
    if op.name == "affine.vector_load":
        return _stated_types(parser, 2)[1:]
    (memref,) = _stated_types(parser, 1)
    parser.check_operand_types(op, [memref, *[_INDEX] * (len(operands) - 1)])
    return [Type.of(memref.element)]


@parses("affine.store", "affine.vector_store")
def _store(parser: OpAsmParser, op: Op) -> list[Type]:
    value = parser.operand()
    parser.expect(",")
    operands, map = _access(parser)
    op.set_operands([value, *operands])
    op.attributes = {"map": map} | parser.dictionary()
    memref, *vector = _stated_types(parser, 2 if op.name == "affine.vector_store" else 1)
    stored = vector[0] if vector else Type.of(memref.element)
    parser.check_operand_types(op, [stored, memref, *[_INDEX] * (len(operands) - 1)])
    return []


@parses("affine.prefetch")
def _prefetch(parser: OpAsmParser, op: Op) -> list[Type]:
    operands, map = _access(parser)
    op.set_operands(operands)
    op.attributes = {"map": map} | prefetch_hints(parser) | parser.dictionary()
    _stated_types(parser, 1)
    return []


@parses("affine.dma_start", "affine.dma_wait")
def _dma(parser: OpAsmParser, op: Op) -> list[Type]:
    names = ("src_map", "dst_map", "tag_map") if op.name == "affine.dma_start" else ("tag_map",)
    operands, maps = [], {}
    for name in names:
        accessed, maps[name] = _access(parser)
        operands += accessed
        parser.expect(",")
    op.set_operands(operands + operand_list(parser))
    op.attributes = maps
    _stated_types(parser, len(names))
    return []


def _applied(parser: OpAsmParser, what: str) -> tuple[list[Value], Attribute]:
    """Parses a map or a set with its operands, as in `#map(%i)[%n]`."""
    start = parser.pos
    if not parser.require(_MAP_OR_SET, what)[0].startswith("#"):
        parser.skip_group()
    attribute = parser.attribute(parser.since(start))
    return operand_list(parser, "()") + operand_list(parser, "[]"), attribute


def _loop_bound(parser: OpAsmParser, keyword: str) -> tuple[list[Value], Attribute]:
    parser.take_word(keyword)
    if parser.at("%"):
        return [parser.operand()], Attribute("affine_map<()[s0] -> (s0)>")
    if number := parser.match(INTEGER):
        return [], Attribute(f"affine_map<() -> ({number[0]})>")
    return _applied(parser, "a loop's bound")


@parses("affine.for")
def _for(parser: OpAsmParser, op: Op) -> list[Type]:
    induction_variable = Value(_INDEX, parser.argument_name())
    induction_variable.location = parser.location()
    parser.expect("=")
    lower_operands, lower = _loop_bound(parser, "max")
    parser.expect("to")
    upper_operands, upper = _loop_bound(parser, "min")
    step = parser.require(INTEGER, "a loop's step")[0] if parser.take_word("step") else "1"
    names, initials = assignment_list(parser) if parser.take_word("iter_args") else ([], [])
    op.set_operands(lower_operands + upper_operands + initials)
    op.attributes = {
        "lowerBoundMap": lower,
        "upperBoundMap": upper,
        "step": Attribute(f"{step} : index"),
        **segment_sizes(len(lower_operands), len(upper_operands), len(initials)),
    }
    types = arrow_types(parser)
    parser.region(op, [induction_variable, *typed_arguments(names, types)])
    ensure_terminators(op, _YIELD)
    op.attributes = {**op.attributes, **parser.dictionary()}
    return types


@parses("affine.if")
def _if(parser: OpAsmParser, op: Op) -> list[Type]:
    operands, condition = _applied(parser, "an integer set")
    op.set_operands(operands)
    op.attributes = {"condition": condition}
    return conditional_regions(parser, op, _YIELD)


def _parallel_bounds(parser: OpAsmParser, side: str, keyword: str) -> tuple[list[Value], dict[str, Attribute]]:
    """Parses one bound for each induction variable. It is an expression, or the `min` or `max` of several."""
    builder, counts = _MapBuilder(parser), []
    parser.expect("(")
    for _ in parser.items(")"):
        if parser.take_word(keyword):
            counts.append(builder.parse_list("()"))
        else:
            builder.parse_one()
            counts.append(1)
    listed = str(counts) if len(set(counts)) > 1 else "".join(map(str, counts[:1]))
    groups = Attribute(f"dense<{listed}> : tensor<{len(counts)}xi32>")
    return builder.operands, {f"{side}BoundsMap": builder.finish(), f"{side}BoundsGroups": groups}


def _reduction_kind(parser: OpAsmParser) -> int:
    kinds = atomic_kinds()
    start = parser.pos
    name = unquote(parser.require(_STRING, 'a reduction such as "addf"')[0])
    if name not in kinds:
        raise parser.source.error(start, f"expected one of the reductions {', '.join(kinds)}, found {name!r}")
    return kinds[name]


@parses("affine.parallel")
def _parallel(parser: OpAsmParser, op: Op) -> list[Type]:
    variables = induction_variables(parser)
    parser.expect("=")
    lower_operands, lower = _parallel_bounds(parser, "lower", "max")
    parser.expect("to")
    upper_operands, upper = _parallel_bounds(parser, "upper", "min")
    op.set_operands(lower_operands + upper_operands)
    steps, reductions = [1] * len(variables), []
    if parser.take_word("step"):
        parser.expect("(")
        steps = [int(parser.require(INTEGER, "a loop's step")[0]) for _ in parser.items(")")]
    if parser.take_word("reduce"):
        parser.expect("(")
        reductions = [_reduction_kind(parser) for _ in parser.items(")")]
    op.attributes = lower | upper | {"steps": Attribute.of(steps), "reductions": Attribute.of(reductions)}
    types = arrow_types(parser)
    parser.region(op, variables)
    ensure_terminators(op, _YIELD)
    op.attributes = {**op.attributes, **parser.dictionary()}
    return types
