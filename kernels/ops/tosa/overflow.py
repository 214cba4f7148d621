"""Marks integer results as poison where they overflow, which TOSA leaves unpredictable."""

from kernels.algebra.arrays import convert
from kernels.definitions.context import LoweringContext
from kernels.primitives.dtypes import DType, is_signed, limits
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where


def checked_add(a: Tensor, b: Tensor, context: LoweringContext) -> Tensor:
    total = a + b
    if not is_signed(total.dtype):
        return total
    return poison_where(lambda: ((a ^ total) & (b ^ total)) < 0, total, f"{context.op.name} overflows")


def checked_subtract(a: Tensor, b: Tensor, context: LoweringContext) -> Tensor:
    difference = a - b
    if not is_signed(difference.dtype):
        return difference
    return poison_where(lambda: ((a ^ b) & (a ^ difference)) < 0, difference, f"{context.op.name} overflows")


def does_not_fit(wide: Tensor, dtype: DType) -> Tensor:
    low, high = limits(dtype)
    return (wide < low) | (wide > high)


def checked_narrow(wide: Tensor, dtype: DType, context: LoweringContext) -> Tensor:
    return poison_where(lambda: does_not_fit(wide, dtype), convert(wide, dtype), f"{context.op.name} overflows")
