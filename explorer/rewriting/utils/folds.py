"""Folds constants and identity operands, for both the driver's own rules and the canonicalization pack."""

from typing import Any

from explorer.rewriting.utils.constants import is_splat_of
from explorer.rewriting.utils.hlo import hlo
from explorer.rules import New, NoMatch, Op, Survey, Type, Value, require
from ir.analysis.constants import asks_a_static_shape, is_constant
from ir.analysis.effects import is_pure
from ir.builtin.attributes import Attribute
from ir.dialects.registry import constant_op
from ir.dialects.traits import Trait
from ir.rewriting.builder import is_known_by_name
from kernels.lowering.folding import fold
from kernels.primitives.dtypes import Unsupported

# Each of these ops has this right identity element.
IDENTITIES = {
    **dict.fromkeys(f"tf.Mul tf.RealDiv tf.Div arith.mulf arith.muli arith.divf {hlo('multiply divide')}".split(), 1),
    **dict.fromkeys(f"tf.AddV2 tf.Sub arith.addi arith.subi {hlo('add subtract')}".split(), 0),
}


def is_pure_on_constants(op: Op) -> bool:
    """Says whether an op's results are constants: it is pure with constant operands, or reads a static shape."""
    for value in op.operands:
        if not (value.producer and is_constant(value.producer)):
            return asks_a_static_shape(op)
    return bool(op.operands) and is_pure(op)


def has_a_constant_operand(op: Op) -> bool:
    """Says whether an op is binary, and one of its operands is a constant."""
    return len(op.operands) == 2 and any(value.producer and is_constant(value.producer) for value in op.operands)


def fold_to_constants(root: Op, new: New, survey: Survey) -> Any:
    """Evaluates an op, and materializes its results as constants."""
    types = [value.type for value in root.results]
    require(not is_known_by_name(root, survey), "other nodes know it by its name")
    # A constant in a TF1 branch or loop is tied to it by a control input, which the result would lose.
    require(
        not any(value.producer and value.producer.controls for value in root.operands), "an operand waits for a node"
    )
    require(all(_can_materialize(root, type) for type in types), "arith.constant cannot hold its type")
    require(root.dialect == "tf" or all(type.is_static for type in types), "its type is not static")
    try:
        arrays = fold(root)
    except Unsupported as error:
        raise NoMatch(str(error)) from None
    return [new.constant(_as_attribute(array, type)) for array, type in zip(arrays, types, strict=True)]


def _can_materialize(root: Op, type: Type) -> bool:
    """Says whether a result's constant would be valid. `arith.constant` takes no signed integer or complex scalar."""
    if root.has_trait(Trait.HAS_FOLDER) or constant_op(root.dialect) != "arith.constant":
        return True
    is_complex_scalar = not type.container and type.element.startswith("complex")
    return not is_complex_scalar and not type.element.startswith(("si", "ui"))


def _as_attribute(array: Any, type: Type) -> Attribute:
    """Returns an array as an attribute of a result's type, which may say more than the array's, as `index` does."""
    if not type.is_static:
        return Attribute.of(array)
    literal = Attribute.of(array).text.partition(" : ")[0]
    if not type.container:
        literal = literal.removeprefix("dense<").removesuffix(">")
        literal = {"true": "1", "false": "0"}.get(literal, literal)  # MLIR takes no type after these words.
    return Attribute(f"{literal} : {type}")


def fold_identity(root: Op) -> Value:
    """Returns the `x` of `x * 1`, `x / 1`, `x + 0` or `x - 0`, unless the constant may broadcast it."""
    identity = IDENTITIES[root.name]
    orders = [root.operands, root.operands[::-1]] if root.has_trait(Trait.COMMUTATIVE) else [root.operands]
    for x, other in orders:
        keeps_its_type = x.type == root.results[0].type and (x.type.is_static or other.type.shape == ())
        if keeps_its_type and is_splat_of(other, identity):
            return x
    raise NoMatch(f"no operand is a constant {identity} that leaves the other's type as it is")
