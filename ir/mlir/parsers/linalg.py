"""Parses linalg's structured ops."""

import re
from functools import lru_cache

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Op
from ir.dialects import linalg
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import INTEGER, arrow_types, colon_types, operand_list, parses, segment_sizes
from ir.mlir.parsers.linalg_bodies import BodyBuilder, BodyError, build_named_body
from ir.text.terms import TermScanner

_OP_NAME = re.compile(r"\w+\.[\w.]+")
_ITERATOR_STRING = re.compile(r'"(parallel|reduction)"')
# MLIR prints most generic ops with just these attributes, which then need no closer look.
_USUAL_ATTRIBUTES = re.compile(
    r'\{indexing_maps = (\[#\w++(?:, #\w++)*+\]), iterator_types = (\["\w++"(?:, "\w++")*+\])\}'
)
_NAMED = linalg.op_names(
    *linalg.CONTRACTIONS, *linalg.CONVOLUTIONS, *linalg.POOLINGS, *linalg.ELEMENTWISE, "contract", "elementwise"
)
_segment_sizes = lru_cache(maxsize=64)(segment_sizes)  # Ops that share the attribute decode it once.
_WITH_DEFAULT_MAPS = ("matmul", "batch_matmul", "batch_reduce_matmul")


def _ins_and_outs(parser: OpAsmParser, op: Op) -> list[int]:
    """Parses `ins(%a : type) outs(%b : type)`, and returns the number of operands in each."""
    operands, types, counts = [], [], []
    for keyword in ("ins", "outs"):
        group = []
        if parser.take_word(keyword):
            parser.expect("(")
            group = operand_list(parser) if parser.at("%") else []
            types += colon_types(parser)
            parser.expect(")")
        operands += group
        counts.append(len(group))
    if not operands:
        raise parser.expected("'ins' or 'outs'")
    op.set_operands(operands)
    parser.check_operand_types(op, types)
    return counts


def _dictionaries(parser: OpAsmParser) -> dict[str, Attribute]:
    """Parses properties and then attributes, either of which may be absent."""
    properties = parser.dictionary() if parser.at("<") else {}
    return properties | parser.dictionary()


def _aliased_dictionary(parser: OpAsmParser) -> dict[str, Attribute]:
    """Parses a dictionary, or an alias such as `#matmul_trait` that stands for one."""
    if not parser.at("#"):
        return parser.dictionary()
    start = parser.pos
    aliased = TermScanner.over(parser.expand_aliases(parser.term()))
    if not aliased.take("{"):
        raise parser.source.error(start, "expected a dictionary of attributes, or an alias of one")
    return {name: parser.attribute(text) for name, text in aliased.entries().items()}


@lru_cache(maxsize=256)
def _iterator_types(text: str) -> Attribute:
    """Turns the strings of the custom syntax into the enums that the op holds."""
    return Attribute(_ITERATOR_STRING.sub(r"#linalg.iterator_type<\1>", text))


@parses("linalg.generic")
def _generic(parser: OpAsmParser, op: Op) -> list[Type]:
    if usual := parser.match(_USUAL_ATTRIBUTES):
        attributes = {"indexing_maps": parser.attribute(usual[1]), "iterator_types": Attribute(usual[2])}
    else:
        attributes = _aliased_dictionary(parser)
    attributes |= _dictionaries(parser)
    if "iterator_types" in attributes:
        attributes["iterator_types"] = _iterator_types(attributes["iterator_types"].text)
    attributes |= _segment_sizes(*_ins_and_outs(parser, op))
    if parser.take_word("attrs"):
        parser.expect("=")
        attributes |= parser.dictionary()
    op.attributes = attributes
    parser.region(op)
    return arrow_types(parser)


def _imply_body(parser: OpAsmParser, op: Op) -> None:
    try:
        build_named_body(op)
    except (BodyError, ValueError) as error:
        parser.warn(op.start, f"{op.name} {error}")


@parses(*_NAMED)
def _named(parser: OpAsmParser, op: Op) -> list[Type]:
    attributes = {}
    for name in ("kind", "indexing_maps"):
        if parser.take_word(name):
            parser.expect("=")
            attributes[name] = parser.attribute(parser.attribute_text())
    attributes |= _dictionaries(parser)
    attributes |= _segment_sizes(*_ins_and_outs(parser, op))
    attributes |= parser.dictionary()
    types = arrow_types(parser)
    mnemonic = op.name.partition(".")[2]
    if mnemonic in _WITH_DEFAULT_MAPS:
        attributes.setdefault("indexing_maps", Attribute(linalg.contraction_maps(mnemonic)))
    elif mnemonic == "elementwise":
        rank = len(op.operands[-1].type.shape or ())
        attributes.setdefault("indexing_maps", Attribute(linalg.projections(rank, [range(rank)] * len(op.operands))))
    op.attributes = attributes
    _imply_body(parser, op)
    return types


def _destination_style(parser: OpAsmParser, op: Op, list_name: str = "") -> list[Type]:
    """Parses the operands and attributes of an op whose results have the types of its `outs`, and returns those."""
    attributes = _dictionaries(parser)
    input_count, _ = _ins_and_outs(parser, op)
    if list_name:
        for token in (list_name, "=", "["):
            parser.expect(token)
        attributes[list_name] = integer_array([parser.require(INTEGER, "an axis")[0] for _ in parser.items("]")])
    op.attributes = attributes | parser.dictionary()
    return [output.type for output in op.operands[input_count:] if output.type.container == "tensor"]


@parses("linalg.transpose", "linalg.broadcast")
def _relayout(parser: OpAsmParser, op: Op) -> list[Type]:
    types = _destination_style(parser, op, "permutation" if op.name == "linalg.transpose" else "dimensions")
    _imply_body(parser, op)
    return types


@parses("linalg.map", "linalg.reduce")
def _map_or_reduce(parser: OpAsmParser, op: Op) -> list[Type]:
    """Parses an op whose body is written out, or else is one op that is named in braces."""
    is_reduce = op.name == "linalg.reduce"
    payload, payload_attributes = "", {}
    if parser.take("{"):
        payload = parser.require(_OP_NAME, "an op such as arith.addf")[0]
        payload_attributes = parser.dictionary()
        parser.expect("}")
    types = _destination_style(parser, op, "dimensions" if is_reduce else "")
    if not payload:
        parser.expect("(", "'(' and the body's arguments")
        parser.region(op, [parser.argument() for _ in parser.items(")")])
        return types
    body = BodyBuilder(op)
    *inputs, output = body.arguments
    body.finish(body.add(payload, [output, *inputs] if is_reduce else inputs, output.type, payload_attributes))
    return types
