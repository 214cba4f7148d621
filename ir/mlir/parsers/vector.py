"""Parses the `vector` ops that have no assembly format, and those that MLIR had until version 21."""

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.mlir.asm_parser import OpAsmParser
from ir.mlir.parsers.common import arrow_types, operand_list, parses, region_with_block, segment_sizes
from ir.text.terms import TermScanner

_ADD = {"kind": Attribute("#vector.kind<add>")}
_INDEX = Type.of("index")


def _type_pair(parser: OpAsmParser) -> tuple[Type, Type]:
    parser.expect(":")
    first = parser.type()
    parser.expect(",")
    return first, parser.type()


def _type_after(parser: OpAsmParser, token: str) -> Type:
    parser.expect(token)
    return parser.type()


def _indices(parser: OpAsmParser) -> list[Value]:
    parser.expect("[")
    return [parser.operand() for _ in parser.items("]")]


def _optional_operand(parser: OpAsmParser) -> list[Value]:
    return [parser.operand()] if parser.take(",") else []


def _transfer_defaults(parser: OpAsmParser, op: Op, base: Type, vector: Type) -> dict[str, Attribute]:
    """Returns the attributes that a transfer may omit. It then runs along the last axes, and may go out of bounds."""
    if base.shape is None or not base.container or vector.shape is None or vector.container != "vector":
        raise parser.source.error(op.start, f"{op.name} needs a vector and a ranked memref or tensor")
    rank = len(vector.shape) - len(Type.of(base.element).shape or ())
    dims = [f"d{axis}" for axis in range(len(base.shape))]
    if rank > len(dims) and "permutation_map" not in op.attributes:
        raise parser.source.error(op.start, f"{op.name} needs a permutation_map, as {vector} has more axes than {base}")
    return {
        "in_bounds": Attribute.of([False] * rank),
        "permutation_map": Attribute(f"affine_map<({', '.join(dims)}) -> ({', '.join(dims[len(dims) - rank :])})>"),
    }


@parses("vector.transfer_read")
def _transfer_read(parser: OpAsmParser, op: Op) -> list[Type]:
    base, indices = parser.operand(), _indices(parser)
    parser.expect(",", "',' and the padding")
    padding, mask = parser.operand(), _optional_operand(parser)
    op.set_operands([base, *indices, padding, *mask])
    op.attributes = segment_sizes(1, len(indices), 1, len(mask)) | parser.dictionary()
    base_type, vector_type = _type_pair(parser)
    op.attributes = _transfer_defaults(parser, op, base_type, vector_type) | dict(op.attributes)
    stated = [base_type, *[_INDEX] * len(indices), Type.of(base_type.element)]
    parser.check_operand_types(op, [*stated, *(value.type for value in mask)])
    return [vector_type]


@parses("vector.transfer_write")
def _transfer_write(parser: OpAsmParser, op: Op) -> list[Type]:
    vector = parser.operand()
    parser.expect(",")
    base, indices, mask = parser.operand(), _indices(parser), _optional_operand(parser)
    op.set_operands([vector, base, *indices, *mask])
    op.attributes = segment_sizes(1, 1, len(indices), len(mask)) | parser.dictionary()
    vector_type, base_type = _type_pair(parser)
    op.attributes = _transfer_defaults(parser, op, base_type, vector_type) | dict(op.attributes)
    parser.check_operand_types(op, [vector_type, base_type, *[_INDEX] * len(indices), *(value.type for value in mask)])
    return [base_type] if base_type.container == "tensor" else []


def _dictionary_or_alias(parser: OpAsmParser) -> dict[str, Attribute]:
    if not parser.at("#"):
        return parser.dictionary()
    start = parser.pos
    aliased = TermScanner.over(parser.expand_aliases(parser.term()))
    if not aliased.take("{"):
        raise parser.source.error(start, "expected a dictionary of attributes, or an alias of one")
    return {name: parser.attribute(text) for name, text in aliased.entries().items()}


@parses("vector.contract")
def _contract(parser: OpAsmParser, op: Op) -> list[Type]:
    attributes = _ADD | _dictionary_or_alias(parser)
    op.set_operands(operand_list(parser))
    attributes |= parser.dictionary()
    if "iterator_types" in attributes:
        # The custom syntax has strings where the op has enums.
        names = (item.text.strip('"') for item in attributes["iterator_types"].elements or [])
        enums = (name if name.startswith("#") else f"#vector.iterator_type<{name}>" for name in names)
        attributes["iterator_types"] = Attribute(f"[{', '.join(enums)}]")
    op.attributes = attributes
    stated = [*_type_pair(parser), _type_after(parser, "into")]
    parser.check_operand_types(op, stated)
    return stated[-1:]


@parses("vector.outerproduct")
def _outer_product(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(operand_list(parser))
    op.attributes = _ADD | parser.dictionary()
    lhs, rhs = _type_pair(parser)
    dims = [*(lhs.vector_dims or ()), *(rhs.vector_dims or ())]
    sizes = "".join(f"[{dim.size}]x" if dim.is_scalable else f"{dim.size}x" for dim in dims)
    result = Type.of(f"vector<{sizes}{lhs.element}>")
    parser.check_operand_types(op, [lhs, rhs, result] if len(op.operands) > 2 else [lhs, rhs])
    return [result]


@parses("vector.mask")
def _mask(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(operand_list(parser))
    region_with_block(parser, op)
    masked = op.body.last
    if masked is None or masked.name != "vector.yield":
        op.body.append(Op("vector.yield", masked.results if masked else [], start=masked.end if masked else op.start))
    op.attributes = parser.dictionary()
    mask_type = _type_after(parser, ":")
    types = arrow_types(parser)
    parser.check_operand_types(op, [mask_type, *types[: len(op.operands) - 1]])
    return types


@parses("vector.splat")
def _splat(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands([parser.operand()])
    op.attributes = parser.dictionary()
    vector = _type_after(parser, ":")
    parser.check_operand_types(op, [Type.of(vector.element)])
    return [vector]


def _element_access(parser: OpAsmParser, op: Op) -> Type:
    """Parses operands, then `[%position : type]` or `[]`. Returns the vector's type."""
    operands = operand_list(parser)
    parser.expect("[")
    for _ in parser.items("]"):
        operands.append(parser.operand())
        _type_after(parser, ":")
    op.set_operands(operands)
    op.attributes = parser.dictionary()
    return _type_after(parser, ":")


@parses("vector.extractelement")
def _extract_element(parser: OpAsmParser, op: Op) -> list[Type]:
    return [Type.of(_element_access(parser, op).element)]


@parses("vector.insertelement")
def _insert_element(parser: OpAsmParser, op: Op) -> list[Type]:
    return [_element_access(parser, op)]


@parses("vector.matrix_multiply", "vector.flat_transpose")
def _flat_matrix_op(parser: OpAsmParser, op: Op) -> list[Type]:
    op.set_operands(operand_list(parser))
    op.attributes = parser.dictionary()
    parser.expect(":")
    parser.check_operand_types(op, parser.type_list())
    return [_type_after(parser, "->")]
