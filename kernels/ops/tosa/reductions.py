"""Defines tosa's reductions, argmax and pooling."""

import math
from collections.abc import Sequence

from ir.builtin.types import Type
from kernels.algebra import windows
from kernels.algebra.arrays import clamp, convert, expand_dims, identity_of, iota, reduce, reduce_with, where, widen
from kernels.algebra.windows import WindowDimension
from kernels.definitions.context import LoweringContext
from kernels.ops.elementwise_comparisons import is_nan
from kernels.ops.tosa.elementwise import extreme
from kernels.ops.tosa.operands import (
    checked_axis,
    less_zero_point,
    lowers_tosa,
    refuse_i48,
    spatial_window,
    stored_dtype,
    zero_point,
)
from kernels.ops.tosa.overflow import does_not_fit
from kernels.ops.tosa.scaling import scale
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import I32, I64, DType, ShapeError, Unsupported, bit_width, is_float, is_signed, limits
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where

_FUNCTIONS = {"reduce_all": "and", "reduce_any": "or", "reduce_product": "multiply", "reduce_prod": "multiply"}


@lowers_tosa(*(f"tosa.{mnemonic}" for mnemonic in _FUNCTIONS))
def reduce_axis(x: Tensor, *, context: LoweringContext, axis: int) -> Tensor:
    refuse_i48(context)
    return reduce_with(_FUNCTIONS[context.mnemonic], x, [checked_axis(axis, x)], keep_dims=True)


@lowers_tosa("tosa.reduce_sum")
def reduce_sum(x: Tensor, *, axis: int) -> Tensor:
    def total(terms: Tensor) -> Tensor:
        return reduce_with("add", terms, [checked_axis(axis, x)], keep_dims=True)

    if not is_signed(x.dtype) or bit_width(x.dtype) == 64:
        return total(x)
    return poison_where(lambda: does_not_fit(total(convert(x, I64)), x.dtype), total(x), "tosa.reduce_sum overflows")


def _identity(function: str, dtype: DType, nan_mode: str) -> Tensor:
    return constant(math.nan, dtype) if nan_mode == "IGNORE" and is_float(dtype) else identity_of(function, dtype)


def _reduce_to_extreme(function: str, x: Tensor, axes: Sequence[int], nan_mode: str) -> Tensor:
    wide = widen(x)
    identity = _identity(function, wide.dtype, nan_mode)
    (result,) = reduce([wide], [identity], axes, lambda a, b: extreme(function, a, b, nan_mode))
    return convert(result, x.dtype)


@lowers_tosa("tosa.reduce_max tosa.reduce_min")
def reduce_max_or_min(x: Tensor, *, context: LoweringContext, axis: int, nan_mode: str = "PROPAGATE") -> Tensor:
    function = "maximum" if context.mnemonic == "reduce_max" else "minimum"
    return expand_dims(_reduce_to_extreme(function, x, [checked_axis(axis, x)], nan_mode), axis)


@lowers_tosa("tosa.argmax")
def argmax(x: Tensor, *, context: LoweringContext, axis: int, nan_mode: str = "PROPAGATE") -> Tensor:
    """Finds the first element that is what `reduce_max` gives, which may be a NaN."""
    greatest = expand_dims(_reduce_to_extreme("maximum", x, [checked_axis(axis, x)], nan_mode), axis)
    is_greatest = x.equals(greatest)
    if is_float(x.dtype):
        is_greatest = is_greatest | (is_nan(x) & is_nan(greatest))
    candidates = where(is_greatest, iota(x.shape, axis, I32), x.shape[axis])
    return convert(reduce_with("minimum", candidates, [axis]), stored_dtype(context))


def _pooling_window(kernel: Sequence[int], stride: Sequence[int], pad: Sequence[int]) -> list[WindowDimension]:
    window = spatial_window(2, kernel, stride, pad)
    if any(max(dim.padding) >= dim.size for dim in window):
        raise ShapeError(f"its padding {list(pad)} must be less than its kernel {list(kernel)}")
    return [WindowDimension(), *window, WindowDimension()]


@lowers_tosa("tosa.max_pool2d")
def max_pool(
    x: Tensor,
    *,
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[int],
    nan_mode: str = "PROPAGATE",
    dilation: Sequence[int] = (),
) -> Tensor:
    if any(step != 1 for step in dilation):  # MLIR lets the op carry this attribute, which TOSA does not define.
        raise Unsupported(f"we do not implement its attribute dilation = {list(dilation)}")
    window = _pooling_window(kernel, stride, pad)
    patches = windows.sliding_windows(x, _identity("maximum", x.dtype, nan_mode), window)
    return _reduce_to_extreme("maximum", patches, range(x.rank, patches.rank), nan_mode)


@lowers_tosa("tosa.avg_pool2d", reads="quantization_info input_zp output_zp")
def average_pool(
    x: Tensor,
    input_zero: Tensor | None = None,
    output_zero: Tensor | None = None,
    *,
    context: LoweringContext,
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[int],
    acc_type: Type | None = None,
) -> Tensor:
    window = _pooling_window(kernel, stride, pad)
    input_zero = zero_point(context, input_zero, "input_zp")
    if is_float(x.dtype):
        return windows.average_pool(less_zero_point(x, input_zero, x.dtype), window)
    total = windows.pool("add", less_zero_point(x, input_zero, I32), window)
    mean = scale(total, *_reciprocal(windows.window_counts(x.shape, window, I64)))
    output_zero = convert(zero_point(context, output_zero, "output_zp"), I64)
    return convert(clamp(mean + output_zero, *limits(x.dtype)), x.dtype)


def _reciprocal(count: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the multiplier and the shift with which TOSA divides by `count`."""
    bits = 64 - apply("clz", count - 1)
    return apply("shift_left", 2**30 + 1, bits) / count, bits + 30
