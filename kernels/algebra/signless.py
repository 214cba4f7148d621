"""Signless integers, whose bits an op reads as signed or as unsigned. An `i1` is stored as a bool."""

import numpy as np

from kernels.algebra.arrays import convert
from kernels.algebra.bits import from_bits, multiply_high, to_bits
from kernels.primitives.builders import apply
from kernels.primitives.tensor import BOOL, I64, DType, ShapeError, Tensor, bit_width, is_integer, is_signed

_I8, _U64 = np.dtype("i1"), np.dtype("u8")


def _check(x: Tensor) -> None:
    if x.dtype != BOOL and not is_integer(x.dtype):
        raise ShapeError(f"expected integers, found {x}")


def signed(x: Tensor) -> Tensor:
    """Reads the bits in two's complement, so a true `i1` is -1."""
    _check(x)
    if x.dtype == BOOL:
        return -convert(x, _I8)
    return x if is_signed(x.dtype) else convert(x, np.dtype(x.dtype.name.removeprefix("u")))


def unsigned(x: Tensor) -> Tensor:
    """Reads the bits as a number from zero up, in a type of at least 8 bits."""
    _check(x)
    return to_bits(x)


def wrapped(x: Tensor, dtype: DType) -> Tensor:
    """Keeps the low bits that fit in `dtype`."""
    if dtype == BOOL:
        return convert(x & 1, BOOL)
    is_same_width = bit_width(x.dtype) == bit_width(dtype)
    return from_bits(x, dtype) if is_same_width else convert(x, dtype)


def upper_half(a: Tensor, b: Tensor, as_signed: bool) -> Tensor:
    """Gives the bits of a product that do not fit in its operands' type."""
    width, read = bit_width(a.dtype), signed if as_signed else unsigned
    if width == 64:
        return wrapped(multiply_high(read(a), read(b)), a.dtype)
    wide = I64 if as_signed else _U64
    return wrapped(apply("shift_right_logical", convert(read(a), wide) * convert(read(b), wide), width), a.dtype)
