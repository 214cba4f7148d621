"""Converts between a quantized type's stored integers and the real numbers that they stand for."""

from collections.abc import Sequence

import numpy as np

from ir.builtin.quantization import Quantization
from ir.builtin.types import Type
from kernels.algebra.arrays import clamp, convert, where
from kernels.primitives.builders import apply, broadcast_in_dim, constant
from kernels.primitives.dtypes import I64, Array, DType, Unsupported
from kernels.primitives.tensor import Tensor


def _parameter(numbers: Sequence[float], like: Tensor, scheme: Quantization, dtype: DType) -> Tensor:
    """Returns the scales or zero points as a scalar or, if they are per axis, broadcast along that axis."""
    if scheme.axis is None:
        return constant(numbers[0], dtype)
    return broadcast_in_dim(constant(numbers, dtype), like.shape, [scheme.axis])


def _dtype(element: str) -> DType:
    if (dtype := Type.of(element).dtype) is None:
        raise Unsupported(f"quantization with {element} cannot be run")
    return dtype


def dequantize(stored: Tensor, scheme: Quantization) -> Tensor:
    """Returns the real numbers that stored integers stand for, in the expressed type."""
    real = _dtype(scheme.expressed)
    steps = convert(stored, I64) - _parameter(scheme.zero_points, stored, scheme, I64)
    return convert(steps, real) * _parameter(scheme.scales, stored, scheme, real)


def quantize(x: Tensor, scheme: Quantization, rounds_ties_away: bool) -> Tensor:
    """Returns the stored integers nearest to real numbers. Ties round to even by default, and NaN is stored as 0."""
    steps = x / _parameter(scheme.scales, x, scheme, x.dtype)
    zero_point = _parameter(scheme.zero_points, x, scheme, x.dtype)
    rounded = apply("round", steps) + zero_point if rounds_ties_away else apply("rint", steps + zero_point)
    clamped = clamp(convert(rounded, I64), *scheme.limits)
    return convert(where(x.equals(x), clamped, 0), _dtype(scheme.storage))


def as_litert_rescales(total: Tensor, units: Array, scale: float) -> Tensor:
    """Rounds a multiple of `units` to a multiple of `scale` in LiteRT's fixed point, which rounds twice."""
    fraction, exponent = np.frexp(units / scale)
    multiplier = np.rint(fraction * 2**31).astype(I64) << np.maximum(exponent, 0)
    count = convert(apply("rint", total / constant(units, total.dtype)), I64)
    high = apply("shift_right_arithmetic", count * constant(multiplier) + 2**30, 31)
    return apply("round", convert(high, total.dtype) * constant(2.0 ** np.minimum(exponent, 0), total.dtype)) * scale
