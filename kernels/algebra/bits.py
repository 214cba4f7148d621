"""Operates on the bit patterns of numbers."""

import numpy as np

from kernels.algebra.arrays import convert, expand_dims, iota, reduce_with, stack, unstack, where
from kernels.primitives.builders import apply, broadcast_to, constant, join_parts, parts, reshape
from kernels.primitives.dtypes import BOOL, F32, DType, bit_width, is_signed, type_info
from kernels.primitives.tensor import Tensor


def _unsigned_type(width: int) -> DType:
    return np.dtype(f"u{max(width, 8) // 8}")


def _low_mask(width: int) -> int:
    return (1 << width) - 1


def _sign_bit(dtype: DType) -> int:
    return 1 << (bit_width(dtype) - 1)


def to_bits(x: Tensor) -> Tensor:
    """Returns each element's bit pattern, as an unsigned integer of at least 8 bits."""
    width = bit_width(x.dtype)
    dtype = _unsigned_type(width)
    if x.dtype in (BOOL, dtype):
        return convert(x, dtype)
    bits = apply("bitcast", x, dtype=dtype)
    return bits & _low_mask(width) if width < 8 else bits


def from_bits(bits: Tensor, dtype: DType) -> Tensor:
    """Reads bit patterns as elements of `dtype`."""
    return convert(bits, dtype) if dtype in (BOOL, bits.dtype) else apply("bitcast", bits, dtype=dtype)


def bitcast(x: Tensor, dtype: DType) -> Tensor:
    """Reinterprets the bits, as `stablehlo.bitcast_convert` does.

    A narrower type adds a last axis that holds each element's pieces, lowest first. A wider type consumes that axis.
    """
    if x.dtype == dtype:
        return x
    old_width, new_width = bit_width(x.dtype), bit_width(dtype)
    if x.dtype.kind == "c":
        pieces = bitcast(stack(parts(x), x.rank), dtype)
        return pieces if new_width >= old_width // 2 else reshape(pieces, (*x.shape, old_width // new_width))
    if dtype.kind == "c":
        if old_width < new_width // 2:
            x = reshape(x, (*x.shape[:-1], 2, x.shape[-1] // 2))
        halves = bitcast(x, np.finfo(dtype).dtype)
        return join_parts(*unstack(halves, halves.rank - 1))
    bits, new_type = to_bits(x), _unsigned_type(new_width)
    if old_width > new_width:
        shape = (*x.shape, old_width // new_width)
        shifts = iota(shape, x.rank, bits.dtype) * new_width
        pieces = apply("shift_right_logical", broadcast_to(expand_dims(bits, x.rank), shape), shifts)
        bits = convert(pieces & _low_mask(new_width), new_type)
    elif old_width < new_width:
        shifts = iota(x.shape, x.rank - 1, new_type) * old_width
        bits = reduce_with("or", apply("shift_left", convert(bits, new_type), shifts), [x.rank - 1])
    return from_bits(bits, dtype)


def total_order_key(x: Tensor) -> Tensor:
    """Maps floats to unsigned integers that order them as -NaN, -inf, ..., -0, +0, ..., inf, NaN."""
    bits, sign = to_bits(x), _sign_bit(x.dtype)
    return where(bits >= sign, ~bits & (sign - 1), bits | sign)


def next_after(x: Tensor, toward: Tensor) -> Tensor:
    bits = to_bits(x)
    is_away_from_zero = where(x > 0, toward > x, toward < x)
    smallest_subnormal = (to_bits(toward) & _sign_bit(x.dtype)) | 1
    stepped = where(x.equals(0), smallest_subnormal, where(is_away_from_zero, bits + 1, bits - 1))
    has_no_nan = x.equals(x) & toward.equals(toward)
    return where(x.equals(toward), toward, where(has_no_nan, from_bits(stepped, x.dtype), x + toward))


def reduce_precision(x: Tensor, exponent_bits: int, mantissa_bits: int) -> Tensor:
    """Rounds the mantissa to nearest even. A value outside the narrower exponent's range becomes infinite or zero."""
    info, bits = type_info(x.dtype), to_bits(x)
    dropped = info.nmant - mantissa_bits
    if dropped > 0:
        last_kept_bit = apply("shift_right_logical", bits, dropped) & 1
        rounded = bits + last_kept_bit + _low_mask(dropped - 1)
        bits = rounded & ~constant(_low_mask(dropped), bits.dtype)
    if exponent_bits < info.nexp:
        bias, narrow_bias = _low_mask(info.nexp - 1), _low_mask(exponent_bits - 1)
        exponent_mask = _low_mask(info.nexp)
        exponent = apply("shift_right_logical", bits, info.nmant) & exponent_mask
        signed_zero = bits & (1 << (info.bits - 1))
        signed_infinity = signed_zero | (exponent_mask << info.nmant)
        overflows, underflows = exponent > bias + narrow_bias, exponent <= bias - narrow_bias
        bits = where(overflows, signed_infinity, where(underflows, signed_zero, bits))
    nan = x if mantissa_bits else np.inf  # Without a mantissa, no bit is left to mark a NaN.
    return where(x.equals(x), from_bits(bits, x.dtype), nan)


def multiply_high(a: Tensor, b: Tensor) -> Tensor:
    """Returns the high half of the double-width product of `a` and `b`."""
    width = bit_width(a.dtype)
    if width < 64:
        wide = np.dtype("i8" if is_signed(a.dtype) else "u8")
        return convert(apply("shift_right_logical", convert(a, wide) * convert(b, wide), width), a.dtype)

    def high(x: Tensor) -> Tensor:
        return apply("shift_right_logical", x, 32)

    def low(x: Tensor) -> Tensor:
        return x & 0xFFFFFFFF

    # This is long multiplication with 32-bit digits.
    x, y = to_bits(a), to_bits(b)
    first_cross = high(x) * low(y) + high(low(x) * low(y))
    second_cross = low(x) * high(y) + low(first_cross)
    result = from_bits(high(x) * high(y) + high(first_cross) + high(second_cross), a.dtype)
    if is_signed(a.dtype):
        return result - where(a < 0, b, 0) - where(b < 0, a, 0)
    return result


def random_uniform(shape: tuple[int, ...], seed: int | Tensor) -> Tensor:
    """Returns f32 in [0, 1) by hashing each element's offset, so that every device and run gives the same."""
    size = int(np.prod(shape, dtype=np.int64))
    start: int | Tensor
    if isinstance(seed, Tensor):
        start = (to_bits(seed) * 0x632BE5AB + 1) & (2**62 - 1)
    else:
        start = (seed * 0x632BE5AB + 1) % 2**62
    # The multipliers are SplitMix64's.
    state = (iota([size], 0, _unsigned_type(64)) + start) * 0x9E3779B97F4A7C15
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        state = apply("xor", state, apply("shift_right_logical", state, 30)) * factor
    top_24_bits = apply("shift_right_logical", state, 40)
    return reshape(convert(top_24_bits, F32) * 2.0**-24, shape)
