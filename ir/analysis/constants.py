"""Recognizes constants, and the ops that fold to them."""

from ir.builtin.attributes import Attribute
from ir.core import Op
from ir.dialects.traits import Trait


def is_constant(op: Op) -> bool:
    return Trait.CONSTANT_LIKE in op.definition.traits and not op.operands


def literal_of(constant: Op) -> Attribute | None:
    """Returns the attribute that holds a constant's elements. tosa has it in the plural."""
    return constant.attributes.get("value") or constant.attributes.get("values")


def asks_a_static_shape(op: Op) -> bool:
    return op.has_trait(Trait.FOLDS_STATIC_SHAPE) and all(value.type.is_static for value in op.operands)
