"""Describes element types and shapes, and declares the errors for those that an op cannot take."""

import math
from functools import cache, lru_cache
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


@cache  # NumPy works a type's name out anew each time.
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


@cache
def is_integer(dtype: DType) -> bool:
    return "int" in dtype.name


def is_signed(dtype: DType) -> bool:
    return dtype.name.startswith("int")


def type_info(dtype: DType) -> Any:
    """Returns the `finfo` or `iinfo` of a type."""
    # Importing ml_dtypes takes a third of a second, so only its own types ask it.
    library = np if hasattr(np, dtype.name) else import_module("ml_dtypes")
    return library.iinfo(dtype) if is_integer(dtype) else library.finfo(dtype)


def limits(dtype: DType) -> tuple[Any, Any]:
    """Returns the least and greatest values of a type, which for most floats are infinite."""
    if is_integer(dtype):
        return int(type_info(dtype).min), int(type_info(dtype).max)
    if is_float(dtype) and dtype.name.endswith(("fn", "fnuz", "fnu")):  # These have no infinity.
        return finite_limits(dtype)
    return (False, True) if dtype == BOOL else (-math.inf, math.inf)


def finite_limits(dtype: DType) -> tuple[Any, Any]:
    if is_float(dtype):
        return float(type_info(dtype).min), float(type_info(dtype).max)
    return limits(dtype)


def bit_width(dtype: DType) -> int:
    if dtype == BOOL:
        return 1
    return dtype.itemsize * 8 if hasattr(np, dtype.name) else int(type_info(dtype).bits)


@lru_cache(maxsize=1024)
def row_major(shape: Shape) -> Shape:
    """Returns the strides, in elements, of a contiguous array of this shape."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_row_major(shape: Shape, strides: Shape) -> bool:
    """Says whether a view with these strides is contiguous. The stride of an axis of size 1 does not matter."""
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, row_major(shape), strict=True))


def describe(dtype: DType, shape: Shape) -> str:
    return f"{dtype.name}[{', '.join(map(str, shape))}]"


def first_true_index(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
