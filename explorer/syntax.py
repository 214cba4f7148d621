"""Exports all that a Python file of parsers needs, for ops whose syntax only C++ states. See docs/plugins.md."""

from collections.abc import Callable
from functools import wraps

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.hooks import Hook, hook
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import Parse, colon_types, operand_list, segment_sizes, trailing_attributes
from ir.mlir.parsers.func import parse_function
from ir.text.source import InputError

__all__ = [
    "Attribute",
    "Op",
    "OpAsmParser",
    "Type",
    "Value",
    "colon_types",
    "integer_array",
    "operand_list",
    "parse_function",
    "parses",
    "segment_sizes",
    "trailing_attributes",
]


def parses(op_names: str) -> Callable[[Parse], Hook]:
    """Makes a function the parser of an op, or of several whose names are separated by spaces.

    The function parses what follows the op's name, fills in the op, and returns its result types.
    """
    register = hook("parser", op_names)

    def decorate(parse: Parse) -> Hook:
        @wraps(parse)
        def guarded(parser: OpAsmParser, op: Op) -> list[Type]:
            try:
                return parse(parser, op)
            except (InputError, MemoryError, RecursionError):
                raise
            except Exception as error:
                raise parser.source.error(op.start, f"the parser of {op.name} raised {error!r}") from None

        return register(guarded)

    return decorate
