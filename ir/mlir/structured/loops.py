"""The `scf` dialect's structured control flow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.clauses import DYNAMIC
from ir.mlir.structured.pieces import (
    INTEGER,
    arrow_types,
    bindings,
    close_regions,
    colon_types,
    integer_array,
    operand_list,
    reads,
    segment_sizes,
    trailing_attributes,
    typed,
)

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

_INDEX = Type.of("index")


def _after(reader: Reader, keyword: str) -> Value:
    reader.expect(keyword)
    return reader.operand()


def _finish(reader: Reader, op: Op, terminator: str = "scf.yield") -> None:
    close_regions(op, terminator)
    op.attributes = {**op.attributes, **reader.dictionary()}


@reads("scf.for")
def _for(reader: Reader, op: Op) -> list[Type]:
    op.attributes = {"unsignedCmp": Attribute("unit")} if reader.take_word("unsigned") else {}
    counter = reader.argument_name()
    bounds = [_after(reader, keyword) for keyword in ("=", "to", "step")]
    names, initials = bindings(reader) if reader.take_word("iter_args") else ([], [])
    op.set_operands(bounds + initials)
    types = arrow_types(reader)
    reader.region(op, typed([counter, *names], [reader.type() if reader.take(":") else _INDEX, *types]))
    _finish(reader, op)
    return types


@reads("scf.if")
def _if(reader: Reader, op: Op) -> list[Type]:
    op.set_operands([reader.operand()])
    types = arrow_types(reader)
    reader.region(op)
    has_else = reader.take_word("else") and reader.region(op)
    _finish(reader, op)
    if not has_else:
        op.add_region()
    return types


@reads("scf.while")
def _while(reader: Reader, op: Op) -> list[Type]:
    names, initials = bindings(reader) if reader.at("(") else ([], [])
    op.set_operands(initials)
    reader.expect(":")
    inputs, results = reader.function_type()
    reader.region(op, typed(names, inputs))
    reader.expect("do")
    reader.region(op)
    op.attributes = trailing_attributes(reader)
    return results


@reads("scf.execute_region")
def _execute_region(reader: Reader, op: Op) -> list[Type]:
    types = arrow_types(reader)
    attributes = {"no_inline": Attribute("unit")} if reader.take_word("no_inline") else {}
    reader.region(op)
    op.attributes = attributes | reader.dictionary()
    return types


@reads("scf.index_switch")
def _index_switch(reader: Reader, op: Op) -> list[Type]:
    op.set_operands([reader.operand()])
    attributes, types, cases = reader.dictionary(), arrow_types(reader), []
    while types and reader.take(","):
        types.append(reader.type())
    while reader.take_word("case"):
        cases.append(reader.require(INTEGER, "a case's value")[0])
        reader.region(op)
    reader.expect("default")
    reader.region(op)
    op.regions = (op.regions[-1], *op.regions[:-1])
    op.attributes = attributes | {"cases": integer_array(cases)}
    close_regions(op, "scf.yield")
    return types


def _counters(reader: Reader) -> list[Value]:
    reader.expect("(")
    return [Value(_INDEX, reader.argument_name()) for _ in reader.items(")")]


def _bounds(reader: Reader, keyword: str) -> list[Value | str]:
    reader.expect(keyword)
    reader.expect("(")
    return [reader.operand() if reader.at("%") else reader.require(INTEGER, "a bound")[0] for _ in reader.items(")")]


@reads("scf.forall")
def _forall(reader: Reader, op: Op) -> list[Type]:
    counters = _counters(reader)
    if reader.at("in"):
        bounds: list[Sequence[Value | str]] = [["0"] * len(counters), _bounds(reader, "in"), ["1"] * len(counters)]
    else:
        bounds = [_bounds(reader, keyword) for keyword in ("=", "to", "step")]
    names, outputs = bindings(reader) if reader.take_word("shared_outs") else ([], [])
    dynamic = [[bound for bound in listed if isinstance(bound, Value)] for listed in bounds]
    op.set_operands(value for listed in (*dynamic, outputs) for value in listed)
    op.attributes = segment_sizes(*map(len, dynamic), len(outputs)) | {
        f"static{name}": integer_array(DYNAMIC if isinstance(bound, Value) else bound for bound in listed)
        for name, listed in zip(("LowerBound", "UpperBound", "Step"), bounds, strict=True)
    }
    types = arrow_types(reader)
    reader.region(op, counters + typed(names, types))
    _finish(reader, op, "scf.forall.in_parallel")
    if (terminator := op.body.last) and not terminator.regions:
        terminator.add_region().add_block()
    return types


@reads("scf.forall.in_parallel")
def _in_parallel(reader: Reader, op: Op) -> list[Type]:
    region = reader.region(op)
    if not region.blocks:
        region.add_block()
    op.attributes = reader.dictionary()
    return []


@reads("scf.parallel")
def _parallel(reader: Reader, op: Op) -> list[Type]:
    counters = _counters(reader)
    groups = [[b for b in _bounds(reader, keyword) if isinstance(b, Value)] for keyword in ("=", "to", "step")]
    groups.append(operand_list(reader, "()") if reader.take_word("init") else [])
    op.set_operands(value for group in groups for value in group)
    op.attributes = segment_sizes(*map(len, groups))
    types = arrow_types(reader)
    reader.region(op, counters)
    _finish(reader, op, "scf.reduce")
    return types


@reads("scf.reduce")
def _reduce(reader: Reader, op: Op) -> list[Type]:
    if reader.take("("):
        op.set_operands(operand_list(reader))
        colon_types(reader)
        reader.expect(")")
        colon_types(reader)  # where they stood before reductions were variadic
        while not op.regions or reader.take(","):
            reader.region(op)
    op.attributes = reader.dictionary()
    return []
