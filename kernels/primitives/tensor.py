"""A tensor that is not computed yet: one primitive applied to other such tensors."""

from __future__ import annotations

import math
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]
BOOL, I32, I64, F32 = np.dtype(bool), np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float32)


class ShapeError(ValueError):
    """An op cannot take operands of these shapes or types."""


class Unsupported(Exception):
    """An op may well be valid, but we cannot run it."""


@cache  # NumPy works a type's name out anew each time
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


@cache
def is_integer(dtype: DType) -> bool:
    return "int" in dtype.name


def is_signed(dtype: DType) -> bool:
    return dtype.name.startswith("int")


def facts(dtype: DType) -> Any:
    """The `finfo` or `iinfo` of a type. ml_dtypes takes a third of a second to import, so only its own types ask it."""
    library = np if hasattr(np, dtype.name) else import_module("ml_dtypes")
    return (library.iinfo if is_integer(dtype) else library.finfo)(dtype)


def limits(dtype: DType) -> tuple[Any, Any]:
    """The least and greatest values, which for most floats are infinite."""
    if is_integer(dtype):
        return int(facts(dtype).min), int(facts(dtype).max)
    if is_float(dtype) and dtype.name.endswith(("fn", "fnuz", "fnu")):  # it has no infinity
        return finite_limits(dtype)
    return (False, True) if dtype == BOOL else (-math.inf, math.inf)


def finite_limits(dtype: DType) -> tuple[Any, Any]:
    return (float(facts(dtype).min), float(facts(dtype).max)) if is_float(dtype) else limits(dtype)


def bit_width(dtype: DType) -> int:
    return 1 if dtype == BOOL else dtype.itemsize * 8 if hasattr(np, dtype.name) else int(facts(dtype).bits)


def describe(dtype: DType, shape: Shape) -> str:
    return f"{dtype.name}[{', '.join(map(str, shape))}]"


def first_place(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))


class Tensor:
    """Arithmetic broadcasts as in NumPy, and a Python number takes the type of the tensor beside it."""

    __slots__ = ("dtype", "is_fixed", "operands", "params", "primitive", "shape", "value")

    def __init__(self, primitive: str, operands: tuple[Tensor, ...], params: Any, shape: Shape, dtype: DType) -> None:
        self.primitive = primitive
        self.operands = operands
        self.params = params
        self.shape = shape
        self.dtype = dtype
        self.is_fixed: bool = primitive != "input" and all(
            operand.is_fixed for operand in operands
        )  # made of constants
        self.value: Array | None = None  # once the host has it

    def settle(self, value: Array) -> None:
        """It has been computed, so from now on it is an input, and what it was made from can be freed."""
        self.primitive, self.operands, self.params, self.value = "input", (), None, value

    @property
    def is_input(self) -> bool:
        return self.primitive == "input"

    @property
    def is_constant(self) -> bool:
        return self.primitive == "constant"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return describe(self.dtype, self.shape)

    def __neg__(self) -> Tensor:
        return _apply("negate", self)

    def __invert__(self) -> Tensor:
        return _apply("not", self)

    def __add__(self, other: Operand) -> Tensor:
        return _apply("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return _apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return _apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return _apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        """Integers divide toward zero."""
        return _apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return _apply("divide", other, self)

    def __and__(self, other: Operand) -> Tensor:
        return _apply("and", self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return _apply("xor", self, other)

    def __or__(self, other: Operand) -> Tensor:
        return _apply("or", self, other)

    def __lt__(self, other: Operand) -> Tensor:
        return _apply("less", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return _apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return _apply("less", other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return _apply("less_equal", other, self)

    # `==` is left as identity, so that tensors can be keys.
    def equals(self, other: Operand) -> Tensor:
        return _apply("equal", self, other)

    __radd__, __rmul__ = __add__, __mul__


Operand = Tensor | float


def _apply(function: str, *operands: Operand) -> Tensor:
    from kernels.primitives.builders import apply  # which is built on this module

    return apply(function, *operands)
