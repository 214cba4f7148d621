"""Folds that both the driver's housekeeping and the canonicalization pack use."""

from typing import Any

from explorer.rewriting.packs.parts.common import hlo, is_all
from ir.analysis.constants import asks_a_static_shape, is_constant
from ir.analysis.effects import is_pure
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.rewriting.builder import is_known_by_name
from ir.rewriting.patterns import NoMatch
from ir.rewriting.python import New, require
from ir.rewriting.survey import Survey
from kernels.lowering.folding import fold
from kernels.primitives.tensor import Unsupported

COMMUTING = dict.fromkeys(f"tf.Mul arith.mulf arith.muli {hlo('multiply')}".split(), 1)
COMMUTING |= dict.fromkeys(f"tf.AddV2 arith.addi {hlo('add')}".split(), 0)
IDENTITIES = COMMUTING | dict.fromkeys(f"tf.RealDiv tf.Div arith.divf {hlo('divide')}".split(), 1)
IDENTITIES |= dict.fromkeys(f"tf.Sub arith.subi {hlo('subtract')}".split(), 0)


def is_pure_on_constants(op: Op) -> bool:
    for value in op.operands:
        if not (value.producer and is_constant(value.producer)):
            return asks_a_static_shape(op)
    return bool(op.operands) and is_pure(op)


def has_a_constant_operand(op: Op) -> bool:
    return len(op.operands) == 2 and any(value.producer and is_constant(value.producer) for value in op.operands)


def folded(root: Op, new: New, survey: Survey) -> Any:
    types = [value.type for value in root.results]
    require(not is_known_by_name(root, survey), "other nodes know it by its name")
    require(root.dialect == "tf" or all(type.is_static for type in types), "its type is not static")
    try:
        arrays = fold(root)
    except Unsupported as error:
        raise NoMatch(str(error)) from None
    return [new.constant(_as_attribute(array, type)) for array, type in zip(arrays, types, strict=True)]


def _as_attribute(array: Any, type: Type) -> Attribute:
    """The op's own type may say more than the array's, as `index` does."""
    if not type.is_static:
        return Attribute.of(array)
    literal = Attribute.of(array).text.partition(" : ")[0]
    if not type.container:
        literal = literal.removeprefix("dense<").removesuffix(">")
        literal = {"true": "1", "false": "0"}.get(literal, literal)  # MLIR takes no type after these words
    return Attribute(f"{literal} : {type}")


def without_identity(root: Op) -> Value:
    """`x * 1`, `x / 1`, `x + 0` and `x - 0`."""
    identity, orders = IDENTITIES[root.name], [root.operands, root.operands[::-1]]
    for x, other in orders if root.name in COMMUTING else orders[:1]:
        if x.type == root.results[0].type and (x.type.is_static or other.type.shape == ()) and is_all(other, identity):
            return x
    raise NoMatch(f"no operand is a constant {identity} that leaves the other's type as it is")
