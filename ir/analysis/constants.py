"""Recognizes constants, and the ops that fold to them."""

from ir.core import Op
from ir.dialects.traits import Trait


def is_constant(op: Op) -> bool:
    return Trait.CONSTANT_LIKE in op.definition.traits and not op.operands


def asks_a_static_shape(op: Op) -> bool:
    return op.has_trait(Trait.FOLDS_STATIC_SHAPE) and all(value.type.is_static for value in op.operands)
