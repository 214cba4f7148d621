"""An ElementType is the `dtype` that a meaning sees. It reads a type's name just as `astype` does."""

from typing import Any

import numpy as np

from ir.builtin.types import NUMPY_NAMES, Type, element_of
from kernels.primitives.dtypes import DType, is_signed
from kernels.primitives.scalars import kind_of


def as_dtype(name: Any) -> DType:
    """Returns the element type that a NumPy type, an IR type, or the name of either stands for."""
    if isinstance(name, str):
        text = str.__str__(name)  # A _Name would compare by calling this function.
        # MLIR's names come first, as NumPy reads "i8" and "f16" as widths in bytes.
        name = Type.of(next((element for element, numpy in NUMPY_NAMES.items() if numpy == text), text))
    dtype = name.dtype if isinstance(name, Type | ElementType) else np.dtype(name)
    if dtype is None or name is None or dtype.name not in NUMPY_NAMES.values():
        raise TypeError(f"expected an element type such as 'f32', found {name}")
    return dtype


class _ComparedAsType:
    """This equals each spelling of its type, and refuses to be compared with what is no type."""

    def __eq__(self, other: object) -> bool:
        return other is not None and as_dtype(self) == as_dtype(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        # No hash can agree with those of all the spellings, so a lookup would miss silently.
        raise TypeError("an element type has several spellings, so it cannot be a key; use == or `in` with a tuple")


class _Name(_ComparedAsType, str):
    """A _Name is MLIR's name of an element type."""


class ElementType(_ComparedAsType):
    """An ElementType equals its name in MLIR, its long name in NumPy, and NumPy's own type."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype  # NumPy's functions take any object with this attribute as a type.
        self.type = dtype.type
        self.itemsize = dtype.itemsize

    @property
    def name(self) -> str:
        return _Name(element_of(self.dtype))

    @property
    def kind(self) -> str:
        """Returns "b", "i", "u", "f" or "c", even for the types that NumPy calls "V", such as bf16."""
        kind = kind_of(self.dtype)
        return "u" if kind == "i" and not is_signed(self.dtype) else kind

    def __repr__(self) -> str:
        return self.name
