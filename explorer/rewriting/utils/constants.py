"""Reads the operands that are constants."""

from typing import Any

import numpy as np

from explorer.rules import NoMatch, Value
from ir.analysis.constants import is_constant, literal_of
from ir.builtin.dense import is_splat


def require_constant(value: Value, role: str) -> Any:
    """Returns a constant's elements, and refuses the match for any other value. `role` names it in the reason."""
    try:
        if value.producer and is_constant(value.producer) and (literal := literal_of(value.producer)):
            return np.asarray(literal.value)
    except ValueError as error:
        raise NoMatch(f"{role} cannot be read: {error}", value.producer) from None
    raise NoMatch(f"{role} is not a constant", value.producer)


def constant_or_none(value: Value) -> Any:
    """Returns a constant's elements, or None for any other value."""
    try:
        return require_constant(value, "it")
    except NoMatch:
        return None


def is_splat_of(value: Value, number: float) -> bool:
    """Says whether a value is a constant, not quantized, whose elements all equal a number."""
    producer = value.producer
    attribute = literal_of(producer) if producer and is_constant(producer) else None
    try:
        array = np.asarray(attribute.value) if attribute and not value.type.quantization else None
    except ValueError:  # The file elides its elements.
        return False
    return array is not None and bool(array.size and array.flat[0] == number and is_splat(array))
