"""Reads the bits of MLIR's signless integers as signed or as unsigned. An `i1` is stored as a bool."""

import numpy as np

from kernels.algebra import bits
from kernels.algebra.arrays import convert
from kernels.primitives.builders import apply
from kernels.primitives.dtypes import BOOL, I64, DType, ShapeError, bit_width, is_integer, is_signed
from kernels.primitives.tensor import Tensor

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
    """Reads the bits as an unsigned number, in a type of at least 8 bits."""
    _check(x)
    return bits.to_bits(x)


def wrap_to(x: Tensor, dtype: DType) -> Tensor:
    """Converts to `dtype`, keeping the low bits that fit in it."""
    if dtype == BOOL:
        return convert(x & 1, BOOL)
    is_same_width = bit_width(x.dtype) == bit_width(dtype)
    return bits.from_bits(x, dtype) if is_same_width else convert(x, dtype)


def multiply_high(a: Tensor, b: Tensor, as_signed: bool) -> Tensor:
    """Returns the high half of the double-width product of `a` and `b`."""
    width = bit_width(a.dtype)
    interpret = signed if as_signed else unsigned
    if width == 64:
        return wrap_to(bits.multiply_high(interpret(a), interpret(b)), a.dtype)
    wide = I64 if as_signed else _U64
    product = convert(interpret(a), wide) * convert(interpret(b), wide)
    return wrap_to(apply("shift_right_logical", product, width), a.dtype)
