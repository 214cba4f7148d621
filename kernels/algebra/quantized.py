"""Between a quantized type's stored integers and the real numbers that they stand for."""

from collections.abc import Sequence

import numpy as np

from ir.builtin.quantization import Quantization
from ir.builtin.types import Type
from kernels.algebra.arrays import clamp, convert, where
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import apply, broadcast_in_dim, constant
from kernels.primitives.tensor import I64, Array, DType, Tensor, Unsupported, is_float


def _along(numbers: Sequence[float], like: Tensor, scheme: Quantization, dtype: DType) -> Tensor:
    if scheme.axis is None:
        return constant(numbers[0], dtype)
    return broadcast_in_dim(constant(numbers, dtype), like.shape, [scheme.axis])


def _dtype(element: str) -> DType:
    if (dtype := Type.of(element).dtype) is None:
        raise Unsupported(f"quantization with {element} cannot be run")
    return dtype


def expressed(item: TracedValue, type: Type) -> TracedValue:
    if not (scheme := type.quantization) or not isinstance(item, Tensor):
        return item
    real = _dtype(scheme.expressed)
    steps = convert(item, I64) - _along(scheme.zero_points, item, scheme, I64)
    return convert(steps, real) * _along(scheme.scales, item, scheme, real)


def stored(item: TracedValue, type: Type, dialect: str) -> TracedValue:
    """StableHLO rounds ties to even and LiteRT away from zero. NaN is stored as 0."""
    if not (scheme := type.quantization) or not isinstance(item, Tensor) or not is_float(item.dtype):
        return item
    steps, zero = (
        item / _along(scheme.scales, item, scheme, item.dtype),
        _along(scheme.zero_points, item, scheme, item.dtype),
    )
    rounded = apply("round", steps) + zero if dialect == "tfl" else apply("rint", steps + zero)
    return convert(where(item.equals(item), clamp(convert(rounded, I64), *scheme.limits), 0), _dtype(scheme.storage))


def as_litert_rescales(total: Tensor, units: Array, scale: float) -> Tensor:
    """A sum of whole `units`, rounded to whole `scale`s in LiteRT's fixed point, which rounds twice."""
    fraction, exponent = np.frexp(units / scale)
    multiplier = np.rint(fraction * 2**31).astype(I64) << np.maximum(exponent, 0)
    count = convert(apply("rint", total / constant(units, total.dtype)), I64)
    high = apply("shift_right_arithmetic", count * constant(multiplier) + 2**30, 31)
    return apply("round", convert(high, total.dtype) * constant(2.0 ** np.minimum(exponent, 0), total.dtype)) * scale
