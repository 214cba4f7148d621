"""Rounds floats to a narrower type, in each of arith's rounding modes and as a dot algorithm does."""

import math

from ir.builtin.types import Type
from kernels.algebra.arrays import convert, full, where, widen
from kernels.algebra.bits import next_after, reduce_precision
from kernels.primitives.builders import apply
from kernels.primitives.dtypes import F32, DType, Unsupported, is_float, limits
from kernels.primitives.tensor import Tensor

# These are in the order of arith's enum.
MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


def round_to(x: Tensor, dtype: DType, mode: str) -> Tensor:
    """Converts `x` to a narrower float type, rounding by one of `MODES`."""
    nearest = convert(x, dtype)
    if mode == "to_nearest_even":
        return nearest
    if limits(dtype)[1] != math.inf:
        raise Unsupported(f"rounding {mode} is not implemented for {dtype.name}, which has no infinity")
    exact = widen(x)
    rounded = convert(nearest, exact.dtype)
    below = where(rounded > exact, next_after(nearest, full(x.shape, -math.inf, dtype)), nearest)
    above = where(rounded < exact, next_after(nearest, full(x.shape, math.inf, dtype)), nearest)
    if mode == "downward":
        return below
    if mode == "upward":
        return above
    if mode == "toward_zero":
        return where(exact < 0, above, below)
    to_below, to_above = (apply("abs", convert(side, exact.dtype) - exact) for side in (below, above))
    return where(to_below.equals(to_above), where(exact < 0, below, above), nearest)


def round_to_components(x: Tensor, precision: Type, count: int) -> Tensor:
    """Keeps as much of each element as a sum of `count` numbers of a narrower type can hold."""

    def rounded(part: Tensor) -> Tensor:
        if precision.element == "tf32":
            return reduce_precision(part, exponent_bits=8, mantissa_bits=10)
        if precision.dtype is None:
            raise Unsupported(f"the precision {precision} cannot be run")
        return convert(convert(part, precision.dtype), part.dtype)

    exact = widen(x) if is_float(x.dtype) else convert(x, F32)
    total = rounded(exact)
    for _ in range(count - 1):
        total = total + rounded(exact - total)
    return total
