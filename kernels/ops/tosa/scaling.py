"""Defines tosa's fixed-point arithmetic: rescaling, multiplication with a shift, and table lookup."""

import numpy as np

from kernels.algebra.arrays import clamp, convert, where
from kernels.algebra.bits import from_bits
from kernels.algebra.signless import unsigned
from kernels.definitions.context import LoweringContext
from kernels.ops.tosa.operands import (
    is_known_zero,
    less_zero_point,
    lowers_tosa,
    operand_or_attribute,
    refuse_i48,
    stored_dtype,
    zero_point,
)
from kernels.ops.tosa.overflow import does_not_fit
from kernels.primitives.builders import apply, constant, reshape, take
from kernels.primitives.dtypes import F32, I32, I64, DType, ShapeError, bit_width, is_integer, is_signed, limits
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where

_I16 = np.dtype(np.int16)
_TABLE_SIZES = {"int8": 256, "int16": 513}
_FRACTION_BITS = 7  # An i16 looks a table up as a fixed-point number with this many bits after the point.


def _half_unit(shift: Tensor) -> Tensor:
    """Returns half of `1 << shift`, which is 0 for no shift."""
    return apply("shift_right_logical", apply("shift_left", 1, shift), 1)


def scale(value: Tensor, multiplier: Tensor, shift: Tensor, rounds_twice: bool = False) -> Tensor:
    """Returns `value * multiplier >> shift` in i64, with ties rounded up.

    Rounding twice imitates a multiplier that rounds off 31 bits before it shifts by the rest.
    """
    value, multiplier, shift = (convert(x, I64) for x in (value, multiplier, shift))
    bias = _half_unit(shift)
    if rounds_twice:
        first_half = where(shift > 31, constant(2**30, I64), 0)
        bias = where(value < 0, bias - first_half, bias + first_half)
    return apply("shift_right_arithmetic", value * multiplier + bias, shift)


def _scale_in_mode(context: LoweringContext, value: Tensor, multiplier: Tensor, shift: Tensor) -> Tensor:
    """Scales in the op's rounding mode. INEXACT_ROUND allows some error, and we follow the reference model's f32."""
    op = context.op
    if "rounding_mode" not in op.attributes and "double_round" not in op.attributes:
        raise ShapeError("it lacks the attribute 'rounding_mode'")
    mode = op.get("rounding_mode")
    if mode == "INEXACT_ROUND":
        # A device's division need not be exact, so the power of two is made from its bits.
        power = from_bits(apply("shift_left", 127 - convert(shift, I32), 23), F32)
        return convert(apply("rint", convert(value, F32) * convert(multiplier, F32) * power), I64)
    # Only a multiplier of 32 bits rounds twice.
    rounds_twice = (mode == "DOUBLE_ROUND" or op.get("double_round", False)) and op.get("scale32", True)
    return scale(value, multiplier, shift, rounds_twice)


@lowers_tosa("tosa.apply_scale", reads="rounding_mode double_round")
def apply_scale(value: Tensor, multiplier: Tensor, shift: Tensor, *, context: LoweringContext) -> Tensor:
    """Scales with none of the limits of `rescale`, since MLIR lowers `mul` to this op too."""
    refuse_i48(context)
    distance = unsigned(shift)
    result = convert(_scale_in_mode(context, value, multiplier, distance), stored_dtype(context))
    return poison_where(lambda: distance > 63, result, "tosa.apply_scale shifts by a distance outside 0 to 63")


@lowers_tosa("tosa.mul", reads="shift")
def multiply(a: Tensor, b: Tensor, distance: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    refuse_i48(context)
    if a.dtype != b.dtype:
        raise ShapeError(f"{a} cannot be multiplied by {b}")
    shift = constant(context.op.get("shift", 0), I64) if distance is None else reshape(distance, ())
    dtype = stored_dtype(context) if context.op.results[0].type.storage.dtype else a.dtype
    if is_known_zero(shift):
        return convert(a, dtype) * convert(b, dtype)
    if a.dtype != I32:
        product = convert(a, dtype) * convert(b, dtype)
        if shift.is_fixed:
            raise ShapeError(f"it shifts only products of i32, not of {a}")
        return poison_where(lambda: ~shift.equals(0), product, "tosa.mul shifts a product that is not of i32")
    wide = scale(a, b, shift)
    result = poison_where(lambda: (shift > 0) & does_not_fit(wide, I32), convert(wide, dtype), "tosa.mul overflows")
    return poison_where(lambda: unsigned(shift) > 63, result, "tosa.mul shifts by a distance outside 0 to 63")


@lowers_tosa("tosa.rescale", reads="rounding_mode double_round multiplier shift input_zp output_zp")
def rescale(
    x: Tensor,
    multipliers: Tensor | None = None,
    shifts: Tensor | None = None,
    input_zero: Tensor | None = None,
    output_zero: Tensor | None = None,
    *,
    context: LoweringContext,
    scale32: bool,
    per_channel: bool,
    input_unsigned: bool = False,
    output_unsigned: bool = False,
) -> Tensor:
    dtype = stored_dtype(context)
    if not is_integer(x.dtype) or not is_integer(dtype) or bit_width(dtype) > 32:
        raise ShapeError(f"it cannot rescale {x} to {context.op.results[0].type}")
    multiplier = _by_channel(operand_or_attribute(context, multipliers, "multiplier"), x, per_channel)
    shift = _by_channel(operand_or_attribute(context, shifts, "shift"), x, per_channel)
    input_type = _as_unsigned(x.dtype) if input_unsigned else x.dtype
    output_type = _as_unsigned(dtype) if output_unsigned else dtype
    input_zero = _extended(zero_point(context, input_zero, "input_zp"), input_type)
    output_zero = _extended(zero_point(context, output_zero, "output_zp"), output_type)

    value = less_zero_point(convert(x, input_type), input_zero, I64)
    scaled = _scale_in_mode(context, value, multiplier, shift)
    moved = scaled + output_zero
    result = convert(clamp(moved, *limits(output_type)), dtype)

    def overflows() -> Tensor:
        if not scale32:
            return does_not_fit(scaled, I32) | does_not_fit(moved, I32)
        return (value < -_half_unit(shift)) | (value >= _half_unit(shift))

    result = poison_where(overflows, result, "tosa.rescale is given a value that is too large for its shift")
    reason = "tosa.rescale is given a negative multiplier, or a shift outside 2 to 62"
    return poison_where(lambda: (multiplier < 0) | (shift < 2) | (shift > 62), result, reason)


def _by_channel(parameter: Tensor, x: Tensor, per_channel: bool) -> Tensor:
    """Shapes a multiplier or a shift so that it broadcasts along the last axis of `x`."""
    if per_channel and (not x.rank or parameter.size != x.shape[-1]):
        raise ShapeError(f"{parameter} does not have an entry for each channel of {x}")
    return convert(reshape(parameter, x.shape[-1:] if per_channel else ()), I64)


def _as_unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.name}") if is_signed(dtype) else dtype


def _extended(zero: Tensor, dtype: DType) -> Tensor:
    """Extends a zero point to i64, with zeros if it is that of an unsigned type."""
    return convert(zero if is_signed(dtype) else convert(zero, dtype), I64)


@lowers_tosa("tosa.table")
def look_up(x: Tensor, table: Tensor) -> Tensor:
    if table.dtype != x.dtype or table.shape != (_TABLE_SIZES.get(x.dtype.name),):
        raise ShapeError(f"it looks i8 up in 256 entries or i16 in 513, not {x} in {table}")
    position = convert(x, I64) - limits(x.dtype)[0]
    if x.dtype != _I16:
        return take(table, position)
    index = apply("shift_right_arithmetic", position, _FRACTION_BITS)
    fraction = convert(x, I32) & (2**_FRACTION_BITS - 1)
    base, following = (convert(take(table, at), I32) for at in (index, index + 1))
    slope = following - base
    result = base * 2**_FRACTION_BITS + slope * fraction
    return poison_where(lambda: does_not_fit(slope, _I16), result, "tosa.table has a slope that i16 cannot hold")
