"""The table of readers, and the bits of syntax that they share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.mlir.clauses import print_integers

if TYPE_CHECKING:
    from ir.mlir.reader import Reader

INTEGER = re.compile(r"-?\d+")

# Reads what follows an op's name, fills in the op, and gives its result types. A dialect's name covers all its ops.
Read = Callable[["Reader", Op], list[Type]]
READERS: dict[str, Read] = {}


def reads(*names: str) -> Callable[[Read], Read]:
    def register(read: Read) -> Read:
        READERS.update(dict.fromkeys(names, read))
        return read

    return register


def operand_list(reader: Reader, brackets: str = "") -> list[Value]:
    """Operands between `brackets`, if the opening one is there, or else in a bare list."""
    if brackets:
        return [reader.operand() for _ in reader.items(brackets[1])] if reader.take(brackets[0]) else []
    operands = [reader.operand()]
    while reader.take(","):
        operands.append(reader.operand())
    return operands


def bindings(reader: Reader) -> tuple[list[str], list[Value]]:
    """`(%argument = %operand, ...)`."""
    names, operands = [], []
    reader.expect("(")
    for _ in reader.items(")"):
        names.append(reader.argument_name())
        reader.expect("=")
        operands.append(reader.operand())
    return names, operands


def typed(names: Sequence[str], types: Sequence[Type]) -> list[Value]:
    return [Value(types[k] if k < len(types) else UNKNOWN, name) for k, name in enumerate(names)]


def colon_types(reader: Reader) -> list[Type]:
    types: list[Type] = []
    while reader.take("," if types else ":"):
        types.append(reader.type())
    return types


def arrow_types(reader: Reader) -> list[Type]:
    return reader.type_list() if reader.take("->") else []


def trailing_attributes(reader: Reader) -> dict[str, Attribute]:
    return reader.dictionary() if reader.take_word("attributes") else {}


def integer_array(numbers: Iterable[int | str], element: str = "i64") -> Attribute:
    return Attribute(print_integers(list(map(str, numbers)), "", element))


def segment_sizes(*sizes: int) -> dict[str, Attribute]:
    return {"operandSegmentSizes": integer_array(sizes, "i32")}


def close_regions(op: Op, terminator: str) -> None:
    """Add the terminator that a custom syntax lets its writer leave out."""
    for region in op.regions:
        block = region.blocks[-1] if region.blocks else region.add_block()
        if not block.last or not (block.last.name == terminator or block.last.name.endswith("unreachable")):
            block.append(Op(terminator, start=block.last.end if block.last else op.start))


def yielded_types(op: Op) -> list[Type]:
    terminator = op.regions[0].blocks[-1].last
    return [value.type for value in terminator.operands] if terminator else []
