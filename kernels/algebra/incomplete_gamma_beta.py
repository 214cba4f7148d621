"""Computes the regularized incomplete gamma and beta functions. Narrow floats should be widened first.

Series and continued fractions need more terms as the parameters grow, so past `_LARGE` the density is integrated.
"""

import math
from collections.abc import Callable

import numpy as np

from kernels.algebra.arrays import convert, expand_dims, full, reduce_with, where
from kernels.algebra.iteration import repeat
from kernels.algebra.special import BERNOULLI
from kernels.primitives.builders import apply, constant, materialize
from kernels.primitives.tensor import Tensor

_LARGE = 20
_TERMS, _TERMS_PER_ITERATION = 96, 4
_QUADRATURE_NODES = 24
_CUTOFF = 36  # An integral ends where its integrand has fallen by this power of e.
_ZETA_3 = 1.2020569031595942


def _exp_excess(s: Tensor) -> Tensor:
    """Returns exp(s) - 1 - s, without cancellation near zero."""
    series = s / 16 + 1
    for k in range(15, 2, -1):
        series = 1 + series * s / k
    return where(apply("abs", s) < 0.5, series * s * s / 2, apply("expm1", s) - s)


def _stirling_error(a: Tensor) -> Tensor:
    """Returns lgamma(a) less Stirling's approximation of it."""
    square, series = 1 / (a * a), constant(0, a.dtype)
    for k, number in reversed(list(enumerate(BERNOULLI, 1))):
        series = series * square + number / (2 * k * (2 * k - 1))
    direct = apply("lgamma", a) - (a - 0.5) * apply("log", a) + a - math.log(2 * math.pi) / 2
    return where(a < 8, direct, series / a)


def _deviance(a: Tensor, x: Tensor, gap: Tensor) -> Tensor:
    """Returns x - a - a log(x / a), where `gap` is x - a."""
    log_ratio = where(a < 1, apply("log", x) - apply("log", a), apply("log", x / a))
    return where(apply("abs", gap) < a / 2, a * _exp_excess(apply("log1p", gap / a)), gap - a * log_ratio)


def _evaluate_nested(step: Callable[[Tensor, Tensor], Tensor], like: Tensor, count: int = _TERMS) -> Tensor:
    """Returns step(1, step(2, ... step(count, 0)))."""

    def several_steps(number: Tensor, total: Tensor) -> list[Tensor]:
        last = convert(count - number * _TERMS_PER_ITERATION, like.dtype)
        for back in range(_TERMS_PER_ITERATION):
            total = step(last - back, total)
        return [total]

    return repeat(count // _TERMS_PER_ITERATION, [materialize(full(like.shape, 0, like.dtype))], several_steps)[0]


def _tail_integral(decay: Callable[[Tensor], Tensor], slope: Tensor, curvature: Tensor) -> Tensor:
    """Integrates exp(-decay(s)) over positive s. The function is convex, with these derivatives at zero, where it is 0.

    `decay` is given points along a new first axis.
    """
    width = _CUTOFF / (slope / 2 + apply("hypot", slope / 2, apply("sqrt", curvature) * math.sqrt(_CUTOFF / 2)))
    width = materialize(expand_dims(width, 0))
    # The parabola is only an estimate. Beyond its end, the decay grows at least in proportion.
    width = materialize(width * apply("maximum", _CUTOFF / decay(width), 1))
    shape = (_QUADRATURE_NODES, *[1] * slope.rank)
    nodes, weights = (part.reshape(shape) for part in np.polynomial.legendre.leggauss(_QUADRATURE_NODES))
    heights = apply("exp", -decay(width * constant((nodes + 1) / 2, slope.dtype)))
    return reduce_with("add", materialize(heights * width * constant(weights / 2, slope.dtype)), [0])


def _upper_gamma_near_zero(a: Tensor, x: Tensor) -> Tensor:
    """Sums a series for the upper function, for `x` up to 2 and small `a`, where 1 - lower would cancel."""
    taylor = a * (a * (math.pi**2 / 12 - a * (_ZETA_3 / 3)) - np.euler_gamma)
    log_factorial = where(a < 2e-4, taylor, apply("lgamma", 1 + a) * (a / ((1 + a) - 1)))
    log_prefactor = a * apply("log", x) - log_factorial
    series = _evaluate_nested(lambda k, rest: (rest + 1 / (a + k)) * x / -k, log_prefactor, count=24)
    return materialize(-apply("expm1", log_prefactor) - apply("exp", log_prefactor) * a * series)


def gamma(a: Tensor, x: Tensor, upper: bool) -> Tensor:
    """Computes the lower or upper incomplete gamma function from its smaller tail, with TensorFlow's edge cases."""
    gap, is_large = x - a, a > _LARGE
    is_below = where(is_large, x < a, x < a + 1)
    prefactor = materialize(apply("exp", -_deviance(a, x, gap) - _stirling_error(a)) * apply("sqrt", a / (2 * math.pi)))
    series = 1 + _evaluate_nested(lambda k, rest: (1 + rest) * x / (a + k), gap)
    fraction = gap + 1 + _evaluate_nested(lambda k, rest: k * (a - k) / (gap + (2 * k + 1) + rest), gap)
    # The variable of the integral is the distance from log(x).
    slope = apply("abs", gap)
    integral = _tail_integral(lambda s: slope * s + x * _exp_excess(where(is_below, -s, s)), slope, x)
    tail = prefactor * where(is_large, integral, where(is_below, series / a, 1 / fraction))
    tail = where(x.equals(0) | x.equals(math.inf) | a.equals(math.inf), 0, tail)
    is_valid = (a > 0) & (x >= 0)
    if not upper:
        lower = where(is_below, tail, 1 - tail)
        return where(x.equals(0), 0, where(is_valid, lower, math.nan))
    complement = where(a < 0.5, _upper_gamma_near_zero(a, x), 1 - tail)
    return where(is_valid, where(is_below, complement, tail), math.nan)


def beta(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """Computes the incomplete beta function, with TensorFlow's edge cases.

    It evaluates the lower tail at `x` or, with the parameters swapped, at 1 - x.
    """
    total, is_large = a + b, apply("minimum", a, b) > _LARGE
    gap = a * (1 - x) - b * x
    is_mirrored = where(is_large, gap < 0, gap < 2 * x - 1)
    p, q = materialize(where(is_mirrored, b, a)), materialize(where(is_mirrored, a, b))
    z, y = materialize(where(is_mirrored, 1 - x, x)), materialize(where(is_mirrored, x, 1 - x))
    slope = materialize(where(is_mirrored, -gap, gap))
    deviance = _deviance(p, total * z, -slope) + _deviance(q, total * y, slope)
    error = _stirling_error(total) - _stirling_error(p) - _stirling_error(q)
    prefactor = materialize(
        apply("exp", error - deviance) * apply("sqrt", p / total) * apply("sqrt", q / (2 * math.pi))
    )

    def fraction_term(k: Tensor, rest: Tensor) -> Tensor:
        """Evaluates a term of DiDonato and Morris's continued fraction, which suits parameters far apart in size."""
        below, above = p + (2 * k - 1), p + (2 * k + 1)
        shared = (q - k) * z / below * k
        numerator = shared * ((p + (k - 1)) / below) * ((total + (k - 1)) * z)
        return numerator / (shared + k + (p + k) / above * (slope + 1 + k * (1 + y)) + rest)

    def decay(s: Tensor) -> Tensor:
        """Returns how far the log of the density has fallen at a distance `s` from logit(z)."""
        return slope * s + total * apply("log1p", y * _exp_excess(z * s) + z * _exp_excess(-y * s))

    fraction = p / (p + 1) * (slope + 1) + _evaluate_nested(fraction_term, slope)
    tail = prefactor * where(is_large, _tail_integral(decay, slope, total * z * y), 1 / fraction)
    value = where(x.equals(0) | x.equals(1), x, where(is_mirrored, 1 - tail, tail))
    value = where(a.equals(0), 1, where(b.equals(0), 0, value))
    is_valid = (a >= 0) & (b >= 0) & (total > 0) & (x >= 0) & (x <= 1)
    return where(is_valid, value, math.nan)
