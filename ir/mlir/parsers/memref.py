"""Parses those ops of the `memref` and `bufferization` dialects that have no assembly format."""

import re

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import (
    INTEGER,
    arrow_types,
    colon_types,
    ensure_terminators,
    operand_list,
    parses,
    segment_sizes,
)

_ACCESS = re.compile(r"(?:read|write)\b")
_CONVERSION_FLAG = re.compile(r"(?:read_only|restrict|writable)\b")
_CACHE = re.compile(r"(?:data|instr)\b")


def _indexed(parser: OpAsmParser) -> list[Value]:
    """Parses `%memref[%i, ...]`."""
    return [parser.operand(), *operand_list(parser, "[]")]


def _colon_type(parser: OpAsmParser) -> Type:
    parser.expect(":")
    return parser.type()


def prefetch_hints(parser: OpAsmParser) -> dict[str, Attribute]:
    """Parses `, read, locality<3>, data`."""
    parser.expect(",")
    access = parser.require(_ACCESS, "'read' or 'write'")[0]
    for token in (",", "locality", "<"):
        parser.expect(token)
    locality = parser.require(INTEGER, "a locality from 0 to 3")[0]
    parser.expect(">")
    parser.expect(",")
    cache = parser.require(_CACHE, "'data' or 'instr'")[0]
    return {
        "isWrite": Attribute.of(access == "write"),
        "localityHint": Attribute(f"{locality} : i32"),
        "isDataCache": Attribute.of(cache == "data"),
    }


@parses("memref.prefetch")
def _prefetch(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(_indexed(parser))
    op.attributes = prefetch_hints(parser) | parser.dictionary()
    _colon_type(parser)
    return []


@parses("memref.transpose")
def _transpose(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand()])
    start = parser.pos
    for opener in ("", "->"):
        parser.expect(opener)
        if not parser.at("("):
            raise parser.expected("a permutation such as (i, j) -> (j, i)")
        parser.skip_group()
    try:
        permutation = Attribute(f"affine_map<{parser.since(start)}>").affine_map
    except ValueError as error:
        raise parser.source.error(start, f"this is not a permutation: {error}") from None
    op.attributes = {"permutation": Attribute(str(permutation))} | parser.dictionary()
    parser.check_operand_types(op, [_colon_type(parser)])
    parser.expect("to")
    return [parser.type()]


@parses("memref.alloca_scope")
def _alloca_scope(parser: OpAsmParser, op: Op) -> list[Type]:
    types = arrow_types(parser)
    parser.region(op)
    ensure_terminators(op, "memref.alloca_scope.return")
    op.attributes = parser.dictionary()
    return types


@parses("memref.generic_atomic_rmw")
def _generic_atomic_rmw(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(_indexed(parser))
    memref = _colon_type(parser)
    parser.region(op)
    op.attributes = parser.dictionary()
    return [Type.of(memref.element)]


@parses("memref.dma_start")
def _dma_start(parser: OpAsmParser, op: Op) -> list[Type]:
    operands = _indexed(parser)
    while parser.take(","):
        operands += _indexed(parser)
    op.set_operands(operands)
    op.attributes = parser.dictionary()
    if len(colon_types(parser)) != 3:
        raise parser.expected("the types of the source, the destination and the tag")
    return []


@parses("bufferization.alloc_tensor")
def _alloc_tensor(parser: OpAsmParser, op: Op) -> list[Type]:
    sizes = operand_list(parser, "()")
    copied = operand_list(parser, "()") if parser.take_word("copy") else []
    hints = []
    if parser.take_word("size_hint"):
        parser.expect("=")
        hints.append(parser.operand())
    op.set_operands(sizes + copied + hints)
    op.attributes = segment_sizes(len(sizes), len(copied), len(hints)) | parser.dictionary()
    return [_colon_type(parser)]


@parses("bufferization.to_tensor", "bufferization.to_memref")
def _conversion(parser: OpAsmParser, op: Op) -> list[Type]:
    """Before version 20, these state only the memref's type. `to_memref` became `to_buffer` in version 21."""
    op.set_operands([parser.operand()])
    flags = {}
    while flag := parser.match(_CONVERSION_FLAG):
        flags[flag[0]] = Attribute("unit")
    op.attributes = flags | parser.dictionary()
    stated = _colon_type(parser)
    if parser.take_word("to"):
        source, result = stated, parser.type()
    else:
        tensor = Type.tensor(stated.shape, stated.element)
        source, result = (stated, tensor) if op.name == "bufferization.to_tensor" else (tensor, stated)
    parser.check_operand_types(op, [source])
    return [result]
