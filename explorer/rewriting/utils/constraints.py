"""Tests the types and values that a rule has matched."""

from explorer.rules import Type, Value, require
from ir.analysis.effects import is_ref
from ir.dialects.traits import Trait


def has_varying_scales(type: Type) -> bool:
    """Says whether a type is quantized other than per tensor, so that its elements cannot be moved about."""
    return type.element.startswith("!quant.") and not (type.quantization and type.quantization.axis is None)


def require_no_refs(*values: Value) -> None:
    """Refuses a match on a TF1 ref. It is read when its user runs, so a user that moves may see another value."""
    for value in values:
        is_assigned = value.producer is not None and value.producer.has_trait(Trait.RETURNS_REF)
        require(not (is_ref(value) or is_assigned), "it reads a ref, which may be assigned to in between")


def require_static_shape(type: Type, role: str) -> list[int]:
    """Returns a type's sizes, and refuses the match if any is dynamic. `role` names it in the reason."""
    require(type.is_static, f"{role} is {type}, which is not static")
    return [size or 0 for size in type.shape or ()]
