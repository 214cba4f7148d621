"""Operations on the bits of numbers."""

import numpy as np

from kernels.algebra.arrays import convert, expand, fold, iota, stack, unstack, where
from kernels.primitives.builders import apply, broadcast_to, constant, join_parts, parts, reshape
from kernels.primitives.tensor import BOOL, DType, Tensor, bit_width, facts, is_signed


def _unsigned(bits: int) -> DType:
    return np.dtype(f"u{max(bits, 8) // 8}")


def to_bits(x: Tensor) -> Tensor:
    bits = _unsigned(bit_width(x.dtype))
    if x.dtype in (BOOL, bits):
        return convert(x, bits)
    raw = apply("bitcast", x, dtype=bits)
    return raw & (1 << bit_width(x.dtype)) - 1 if bit_width(x.dtype) < 8 else raw


def from_bits(bits: Tensor, dtype: DType) -> Tensor:
    return convert(bits, dtype) if dtype in (BOOL, bits.dtype) else apply("bitcast", bits, dtype=dtype)


def bitcast(x: Tensor, dtype: DType) -> Tensor:
    """To a narrower type, a new last axis holds each element's pieces, lowest first. To a wider one, it is used up."""
    if x.dtype == dtype:
        return x
    old, new = bit_width(x.dtype), bit_width(dtype)
    if x.dtype.kind == "c":
        halves = stack(parts(x), x.rank)
        pieces = bitcast(halves, dtype)
        return pieces if new >= old // 2 else reshape(pieces, (*x.shape, old // new))
    if dtype.kind == "c":
        real = np.finfo(dtype).dtype
        halves = bitcast(reshape(x, (*x.shape[:-1], 2, x.shape[-1] // 2)) if old < new // 2 else x, real)
        return join_parts(*unstack(halves, halves.rank - 1))
    bits, target = to_bits(x), _unsigned(new)
    if old > new:
        shape = (*x.shape, old // new)
        pieces = apply(
            "shift_right_logical", broadcast_to(expand(bits, x.rank), shape), iota(shape, x.rank, bits.dtype) * new
        )
        bits = convert(pieces & (1 << new) - 1, target)
    elif old < new:
        bits = fold(
            "or", apply("shift_left", convert(bits, target), iota(x.shape, x.rank - 1, target) * old), [x.rank - 1]
        )
    return from_bits(bits, dtype)


def total_order_key(x: Tensor) -> Tensor:
    """Unsigned integers that order floats as -NaN, -inf, ..., -0, +0, ..., inf, NaN."""
    bits, sign = to_bits(x), 1 << bit_width(x.dtype) - 1
    return where(bits >= sign, ~bits & sign - 1, bits | sign)


def next_after(x: Tensor, toward: Tensor) -> Tensor:
    bits, sign = to_bits(x), 1 << bit_width(x.dtype) - 1
    outward = where(x > 0, toward > x, toward < x)
    stepped = where(x.equals(0), (to_bits(toward) & sign) | 1, where(outward, bits + 1, bits - 1))
    return where(
        x.equals(toward), toward, where(x.equals(x) & toward.equals(toward), from_bits(stepped, x.dtype), x + toward)
    )


def reduce_precision(x: Tensor, exponent_bits: int, mantissa_bits: int) -> Tensor:
    """Round to nearest even. What leaves the narrower exponent's range becomes infinite or zero."""
    info, bits = facts(x.dtype), to_bits(x)
    if (dropped := info.nmant - mantissa_bits) > 0:
        odd = apply("shift_right_logical", bits, dropped) & 1
        bits = (bits + odd + ((1 << dropped - 1) - 1)) & ~constant((1 << dropped) - 1, bits.dtype)
    if exponent_bits < info.nexp:
        bias, narrow_bias, field = (1 << info.nexp - 1) - 1, (1 << exponent_bits - 1) - 1, (1 << info.nexp) - 1
        exponent, zero = apply("shift_right_logical", bits, info.nmant) & field, bits & 1 << info.bits - 1
        bits = where(
            exponent > bias + narrow_bias, zero | field << info.nmant, where(exponent <= bias - narrow_bias, zero, bits)
        )
    return where(x.equals(x), from_bits(bits, x.dtype), x if mantissa_bits else np.inf)  # no bit is left to mark a NaN


def multiply_high(a: Tensor, b: Tensor) -> Tensor:
    """The upper half of the product."""
    width = bit_width(a.dtype)
    if width < 64:
        wide = np.dtype("i8" if is_signed(a.dtype) else "u8")
        return convert(apply("shift_right_logical", convert(a, wide) * convert(b, wide), width), a.dtype)

    def halves(x: Tensor) -> tuple[Tensor, Tensor]:
        return apply("shift_right_logical", x, 32), x & 0xFFFFFFFF

    (p, q), (r, s) = halves(to_bits(a)), halves(to_bits(b))
    carry, middle = halves(p * s + halves(q * s)[0])
    high = from_bits(p * r + carry + halves(q * r + middle)[0], a.dtype)
    return high - where(a < 0, b, 0) - where(b < 0, a, 0) if is_signed(a.dtype) else high


def random_uniform(shape: tuple[int, ...], seed: int) -> Tensor:
    """f32 from 0 up to 1: a hash of each element's position, so the same on every device and run."""
    size = int(np.prod(shape, dtype=np.int64))
    state = (iota([size], 0, _unsigned(64)) + (seed * 0x632BE5AB + 1) % 2**62) * 0x9E3779B97F4A7C15
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        state = apply("xor", state, apply("shift_right_logical", state, 30)) * factor
    return reshape(convert(apply("shift_right_logical", state, 40), np.dtype("f4")) * 2.0**-24, shape)
