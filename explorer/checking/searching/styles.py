"""Lists the styles of input that a change is tried on. Each is aimed at one way in which rewrites go wrong."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernels.primitives.dtypes import (
    Array,
    DType,
    Shape,
    bit_width,
    finite_limits,
    is_integer,
    is_signed,
    limits,
    type_info,
)
from kernels.primitives.scalars import convert
from kernels.runtime.inputs import Domain, generate

_LONGEST_DRAW = 262_139  # A larger input repeats so many numbers. It is prime, so that no two rows are alike.


class Draw(NamedTuple):
    """A Draw asks a style for `size` numbers, as f64 for floats and as wrapping i64 for integers."""

    random: np.random.Generator
    size: int
    dtype: DType
    constants: Array  # These are the constants of the change, in the same type.


class Style(NamedTuple):
    """A Style says how to draw the numbers, the booleans and the indices of an input."""

    numbers: Callable[[Draw], Array] | None  # None stands for the scale of a trained model.
    kind: str = "unusual"
    truth: float = 0.5  # This share of the booleans is true.
    indices: str = (
        "any"  # It may also be "repeated", "distinct", "ascending", "ends", "outside", or "free" (any integer).
    )


def _signs(draw: Draw) -> Array:
    return draw.random.integers(0, 2, draw.size) * 2 - 1


def _small(draw: Draw) -> Array:
    """Draws ties, zeros and negatives."""
    return draw.random.integers(-2, 3, draw.size)


def _moderate(draw: Draw) -> Array:
    if is_integer(draw.dtype):
        return draw.random.integers(1, 20, draw.size) * _signs(draw)
    return draw.random.normal(0, 1.5, draw.size)


def _positive(draw: Draw) -> Array:
    return draw.random.integers(1, 12, draw.size) if is_integer(draw.dtype) else draw.random.uniform(1, 4, draw.size)


def _negative(draw: Draw) -> Array:
    return -_positive(draw)


def _probabilities(draw: Draw) -> Array:
    if is_integer(draw.dtype):
        return draw.random.integers(0, 2, draw.size)
    return draw.random.uniform(0.02, 0.98, draw.size)


def _halves(draw: Draw) -> Array:
    """Draws ties for rounding, and both sides of relu6."""
    whole = draw.random.integers(-16, 17, draw.size)
    return whole if is_integer(draw.dtype) else whole / 2


def _every_size(draw: Draw) -> Array:
    """Draws integers of every bit length, and floats of every size that has a square."""
    if is_integer(draw.dtype):
        lengths = draw.random.integers(1, bit_width(draw.dtype) + 1, draw.size).astype(np.uint64)
        bits = draw.random.integers(0, 1 << 64, draw.size, np.uint64) | np.uint64(1 << 63)
        return (bits >> (np.uint64(64) - lengths)).view(np.int64) * (_signs(draw) if is_signed(draw.dtype) else 1)
    reach = min(13.0, math.log10(float(type_info(draw.dtype).max)) * 0.9)
    return 10.0 ** draw.random.uniform(-reach, reach, draw.size) * _signs(draw)


def _every_bit(draw: Draw) -> Array:
    if is_integer(draw.dtype):
        return draw.random.integers(0, 1 << 64, draw.size, np.uint64).view(np.int64)
    return draw.random.normal(0, 1, draw.size) * 10.0 ** draw.random.integers(-2, 4, draw.size)


def _one_scale(draw: Draw) -> Array:
    """Draws numbers that are all tiny, where an epsilon matters, or all large."""
    if is_integer(draw.dtype):
        return draw.random.integers(-200, 201, draw.size)
    return draw.random.normal(0, 1, draw.size) * 10.0 ** draw.random.choice([-7, -5, -3, -2, 1, 2, 3])


def _small_probabilities(draw: Draw) -> Array:
    if is_integer(draw.dtype):
        return draw.random.integers(0, bit_width(draw.dtype) + 2, draw.size)  # These are amounts to shift by.
    tail = 10.0 ** draw.random.uniform(-9, -1, draw.size)
    return np.where(draw.random.random(draw.size) < 0.75, tail, 1 - tail)


def _near_constants(draw: Draw) -> Array:
    """Draws numbers near the constants, where a comparison with one changes its answer."""
    chosen = draw.random.choice(draw.constants, draw.size)
    if is_integer(draw.dtype):
        multiples = draw.random.choice([1, 1, 1, 1, -1, 2, 3], draw.size)
        return chosen * multiples + draw.random.choice([0, 0, -1, 1], draw.size)
    factors = draw.random.choice([1, 1, 1, 1, -1, 0.5, 2, 0.99, 1.01], draw.size)
    return chosen * factors + draw.random.choice([0, 0, 0, 0, -1, 1], draw.size)


def _corners(draw: Draw) -> Array:
    """Draws the ends of each integer type, and the powers of two at which a float runs out of digits or range."""
    if is_integer(draw.dtype):
        top = np.int64(1) << np.int64(bit_width(draw.dtype) - 1)
        powers = np.int64(1) << draw.random.integers(0, bit_width(draw.dtype), draw.size)
        ends = draw.random.choice(np.array([0, 0, top, top]), draw.size)
        return np.where(_signs(draw) > 0, ends, powers * _signs(draw)) + draw.random.integers(-1, 2, draw.size)
    powers = 2.0 ** draw.random.choice([0, 7, 8, 11, 15, 16, 22, 23, 24, 31, 32, 52, 53, 63, 64], draw.size)
    near = powers * _signs(draw) + draw.random.choice([0, 0.5, -0.5, 1, -1], draw.size)
    return np.where(draw.random.random(draw.size) < 0.1, np.nextafter(np.float32(0.5), 0) * _signs(draw), near)


def _mixed(draw: Draw) -> Array:
    kinds = (_small, _moderate, _halves, _every_size, _every_bit, _small_probabilities, _near_constants, _corners)
    return np.choose(draw.random.integers(0, len(kinds), draw.size), [kind(draw) for kind in kinds])


def _all_alike(draw: Draw) -> Array:
    kind = (_small, _halves, _mixed)[draw.random.integers(3)]
    return np.repeat(kind(draw._replace(size=1)), draw.size)


def _zeros(draw: Draw) -> Array:
    return np.zeros(draw.size, np.int64)


def _ramp(draw: Draw) -> Array:
    """Draws a ramp, which puts each row's greatest and least elements at its ends."""
    steps = np.arange(draw.size) - draw.size // 2
    return (steps if is_integer(draw.dtype) else steps / max(draw.size / 8, 1)) * draw.random.choice([-1, 1])


def _lowest(draw: Draw) -> Array:
    """Puts every element at the low end of its type, so that a sum or a product is as large as it can be."""
    return in_type((limits(draw.dtype)[0] if is_integer(draw.dtype) else -1,), draw.dtype).repeat(draw.size)


def _highest(draw: Draw) -> Array:
    return in_type((limits(draw.dtype)[1] if is_integer(draw.dtype) else 1,), draw.dtype).repeat(draw.size)


def _large_mean(draw: Draw) -> Array:
    """Draws numbers with a large mean. A sum of such integers is as long as one can be, and uses its last bits."""
    if is_integer(draw.dtype):
        return _highest(draw) - draw.random.integers(0, 4, draw.size)
    return draw.random.uniform(20, 21, draw.size)


def _wave(draw: Draw) -> Array:
    """Draws a wave, which puts the greatest elements next to each other, somewhere inside a row."""
    period = 8 * max(draw.size / 8, 1) ** draw.random.random()
    wave = np.sin(2 * np.pi * (np.arange(draw.size) / period + draw.random.random()))
    return (wave * 100).astype(np.int64) if is_integer(draw.dtype) else wave * 4


def _few_peaks(draw: Draw) -> Array:
    """Draws a few greatest elements that tie, and may lie far apart."""
    share = 0.2 * min(15 / draw.size, 1) ** draw.random.random() if draw.size else 0
    return np.where(draw.random.random(draw.size) < share, 12, _positive(draw))


def _not_finite(draw: Draw) -> Array:
    if is_integer(draw.dtype):
        return _corners(draw)
    low, high = finite_limits(np.finfo(draw.dtype).dtype if draw.dtype.kind == "c" else draw.dtype)
    specials = draw.random.choice([math.nan, math.inf, -math.inf, 0.0, -0.0, low, high, 1 / high], draw.size)
    return np.where(draw.random.random(draw.size) < draw.random.choice([0.1, 0.8]), specials, _small(draw))


def _one_nan(draw: Draw) -> Array:
    numbers = _small(draw)
    return numbers if is_integer(draw.dtype) else np.where(np.arange(draw.size) == draw.size // 2, math.nan, numbers)


TRAINED = Style(None, "ordinary")
ZEROS = Style(_zeros, truth=0.0, indices="free")
# Those that find the most come first, since a large change is tried on only a few.
STYLES = [
    TRAINED,
    Style(_small, truth=0.5, indices="repeated"),
    Style(_mixed, indices="ends"),
    Style(_not_finite, "special"),
    Style(_negative, truth=0.0, indices="outside"),
    Style(_probabilities, "ordinary", truth=1.0, indices="ascending"),
    Style(_moderate, "ordinary", indices="distinct"),
    Style(_one_scale, truth=0.05, indices="free"),
    Style(_ramp, truth=0.95, indices="ascending"),
    Style(_positive, "ordinary", indices="repeated"),
    Style(_near_constants, indices="free"),
    Style(_every_size, indices="ends"),
    Style(_halves, indices="outside"),
    ZEROS,
    Style(_corners, indices="free"),
    Style(_all_alike, truth=1.0, indices="ends"),
    Style(_small_probabilities, indices="repeated"),
    Style(_every_bit, indices="distinct"),
    Style(_one_nan, "special"),
    Style(_lowest, truth=0.0),
    Style(_highest, truth=1.0),
    Style(_large_mean, truth=0.9),
    Style(_wave, indices="ascending"),
    Style(_few_peaks, truth=0.02),
]


def drawn(
    style: Style, shape: Shape, dtype: DType, domain: Domain, constants: Sequence[float], random: np.random.Generator
) -> Array:
    count = math.prod(shape)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < style.truth)
    if domain.bounds is not None and style.indices != "free" and count:
        return _indices(style.indices, domain.bounds, shape, dtype, random)
    if style.numbers is None:
        return _trained(shape, dtype, domain, random)
    size = count if style.numbers is _ramp else min(count, _LONGEST_DRAW)
    draw = Draw(random, size, dtype, in_type(tuple(constants), dtype))
    with np.errstate(all="ignore"):
        numbers = style.numbers(draw)
        if is_integer(dtype):
            if not is_signed(dtype) and style.kind == "ordinary":
                numbers = np.abs(numbers)
            values = numbers.astype(np.int64).astype(dtype)
            if domain.is_divisor and random.random() < 0.8:
                values = np.where(values == 0, np.ones((), dtype), values)
        else:
            if domain.is_positive and (style.kind == "ordinary" or random.random() < 0.5):
                numbers = np.abs(numbers)
            if dtype.kind == "c":
                numbers = np.stack([numbers, style.numbers(draw)], -1).astype(np.float64).view(np.complex128)[..., 0]
            values = convert(numbers, dtype) if style.kind == "special" else finite(numbers, dtype)
    return np.resize(values, shape)


def _trained(shape: Shape, dtype: DType, domain: Domain, random: np.random.Generator) -> Array:
    """Draws values on the scale of a trained model."""
    if math.prod(shape) > _LONGEST_DRAW and not is_integer(dtype):
        is_weight = not domain.is_positive and len(shape) > 1 and shape[0] > 1
        scale = math.sqrt(3 / math.prod(shape[:-1])) if is_weight else 1  # This is the scale that `generate` uses.
        return np.resize((generate((_LONGEST_DRAW,), np.dtype("f4"), domain, random) * scale).astype(dtype), shape)
    real = generate(shape, dtype, domain, random)
    if dtype.kind == "c":
        return np.asarray(real + 1j * generate(shape, dtype, domain, random)).astype(dtype)
    return real


def finite(numbers: Array, dtype: DType) -> Array:
    """Converts numbers to `dtype`, with 1 for any that overflow it, and with no subnormal or negative zero."""
    if dtype.kind == "c":
        halves = [finite(part, np.finfo(dtype).dtype) for part in (np.real(numbers), np.imag(numbers))]
        return np.asarray(halves[0] + 1j * halves[1]).astype(dtype)
    numbers = np.asarray(numbers, np.float64)
    fits = np.abs(numbers) <= float(type_info(dtype).max)
    values = np.where(np.abs(numbers) < float(type_info(dtype).tiny), 0.0, np.where(fits, numbers, 1.0)).astype(dtype)
    return np.where(values == values, values, np.ones((), dtype))


@cache
def in_type(constants: tuple[float, ...], dtype: DType) -> Array:
    if not is_integer(dtype):
        return np.array(constants, np.float64)
    return np.array([int(number) % (1 << 64) for number in constants], np.uint64).view(np.int64)


def _indices(how: str, bounds: Array, shape: Shape, dtype: DType, random: np.random.Generator) -> Array:
    bounds = np.broadcast_to(bounds, shape)
    indices = np.floor(random.random(shape) * bounds).astype(np.int64)
    if how == "ascending":
        rows = np.arange(indices.size).reshape(shape) // (shape[-1] if bounds.ndim > 1 and bounds.strides[-1] else 1)
        indices = np.minimum(rows, bounds - 1)
    elif how == "distinct":
        indices = random.permutation(indices.size).reshape(shape) % bounds
    elif how == "repeated" and shape:
        vectors = indices.reshape(-1, shape[-1] if bounds.strides[-1] else 1)
        indices = vectors[random.integers(0, max(1, len(vectors) // 2), len(vectors))].reshape(shape)
    elif how == "ends":
        indices = np.choose(random.integers(0, 3, shape), [0 * bounds, bounds - 1, bounds - 1])
    elif how == "outside":
        indices = np.choose(
            random.integers(0, 6, shape), [indices, 0 * bounds - 1, -bounds, -bounds - 1, bounds, indices - bounds]
        )
    return np.asarray(indices).astype(dtype)
