"""StableHLO's reductions and loops."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.mlir.clauses import print_integers
from ir.mlir.structured.pieces import (
    INTEGER,
    bindings,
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

_OP_NAME = re.compile(r"\w+\.[\w.]+")


@reads("stablehlo.reduce", "mhlo.reduce")
def _reduce(reader: Reader, op: Op) -> list[Type]:
    inputs, initials = [], []
    while reader.take("("):
        inputs.append(reader.operand())
        reader.expect("init")
        reader.expect(":")
        initials.append(reader.operand())
        reader.expect(")")
        reader.take(",")
    op.set_operands(inputs + initials)
    applied = reader.require(_OP_NAME, "an op such as stablehlo.add")[0] if reader.take_word("applies") else ""
    for token in ("across", "dimensions", "=", "["):
        reader.expect(token)
    dimensions = [reader.require(INTEGER, "a dimension")[0] for _ in reader.items("]")]
    op.attributes = {"dimensions": Attribute(print_integers(dimensions, op.dialect))} | reader.dictionary()
    reader.expect(":", "':' and the op's type")
    operand_types, result_types = reader.function_type()
    reader.check_operand_types(op, operand_types)
    if applied:
        _imply_reducer(op, applied, Type.tensor((), operand_types[-1].element) if operand_types else UNKNOWN)
    else:
        reader.expect("reducer")
        pairs = []
        while reader.take("("):
            pairs.append([reader.argument() for _ in reader.items(")")])
        reader.region(
            op, [argument for side in (slice(1), slice(1, None)) for pair in pairs for argument in pair[side]]
        )
    return result_types


def _imply_reducer(op: Op, applied: str, scalar: Type) -> None:
    block = op.add_region().add_block()
    inner = block.append(Op(applied, [block.add_argument(Value(scalar)) for _ in range(2)], start=op.start))
    block.append(Op(f"{op.dialect}.return", [inner.add_result(scalar)], start=op.start))


@reads("stablehlo.while", "mhlo.while")
def _while(reader: Reader, op: Op) -> list[Type]:
    names, operands = bindings(reader)
    op.set_operands(operands)
    types = colon_types(reader)
    reader.check_operand_types(op, types)
    op.attributes = trailing_attributes(reader)
    for keyword in ("cond", "do"):
        reader.expect(keyword)
        reader.region(op, typed(names, types))
    return types


@reads("chlo.scan", "mhlo.scan")
def _scan(reader: Reader, op: Op) -> list[Type]:
    inputs = operand_list(reader, "()")
    reader.expect("inits")
    initials = operand_list(reader, "()")
    op.set_operands([*inputs, *initials])
    reader.expect("dimension")
    reader.expect("=")
    dimension = Attribute(f"{reader.require(INTEGER, 'a dimension')[0]} : i64")
    op.attributes = {"dimension": dimension} | trailing_attributes(reader) | segment_sizes(len(inputs), len(initials))
    reader.region(op, [])
    reader.expect(":")
    operand_types, results = reader.function_type()
    reader.check_operand_types(op, operand_types)
    op.attributes["resultSegmentSizes"] = integer_array([len(results) - len(initials), len(initials)], "i32")
    return results
