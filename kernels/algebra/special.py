"""Computes special functions from series and recurrences. Narrow floats should be widened first."""

import math

from kernels.algebra.arrays import where
from kernels.primitives.builders import apply, constant, materialize
from kernels.primitives.tensor import Operand, Tensor

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # These are B2, B4, ...
_SHIFT = 10  # After this many steps of a recurrence, an asymptotic series is exact to f64.


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & x.equals(apply("floor", x))


def digamma(x: Tensor) -> Tensor:
    """Computes digamma. As in TensorFlow and XLA, it is -inf at zero and NaN at the other poles."""
    z = where(x < 0.5, 1 - x, x)
    far = z + _SHIFT
    total = apply("log", far) - 0.5 / far
    for k, number in enumerate(BERNOULLI, 1):
        total = total - number / (2 * k) * apply("power", far, -2 * k)
    for k in range(_SHIFT):
        total = total - 1 / (z + k)
    reflected = total - math.pi / apply("tan", math.pi * (x - apply("rint", x)))
    total = where(_is_pole(x), math.nan, where(x < 0.5, reflected, total))
    return where(x.equals(0), -math.inf, total)


def _zeta_of_positive(x: Tensor, q: Tensor, unit: Operand) -> Tensor:
    """Sums ((q + k) / unit)^-x over all k from 0, by the Euler–Maclaurin formula."""
    far = q + 2 * _SHIFT
    last = apply("power", far / unit, -x)
    integral = apply("power", far / unit, 1 - x) * unit / (x - 1)
    total = integral + last / 2
    term = last * x / far / 2
    for k, number in enumerate(BERNOULLI, 1):
        total = total + number * term
        term = term * (x + (2 * k - 1)) / far * (x + 2 * k) / far / ((2 * k + 1) * (2 * k + 2))
    total = where(x.equals(math.inf), 0, total)
    for k in reversed(range(1, 2 * _SHIFT)):
        total = total + apply("power", (q + k) / unit, -x)
    first = apply("power", q / unit, -x)
    return materialize(where(first.equals(math.inf), first, first + total))


def zeta(x: Tensor, q: Tensor, unit: Operand = 1) -> Tensor:
    """Computes the Hurwitz zeta function, times `unit` to the power `x`.

    For negative `q`, it is the sum over all integers, which has two halves, less the terms that come before `q`.
    """
    is_even = ~apply("remainder", x, 2).equals(1)
    offset = q - apply("rint", q)
    distance = apply("abs", offset)
    near, far = _zeta_of_positive(x, distance, unit), _zeta_of_positive(x, 1 - distance, unit)
    rest = _zeta_of_positive(x, where(q > 0, q, 1 - q), unit)
    overflows = near.equals(math.inf)
    even = where(overflows, near, near + far - rest)
    odd = where(overflows, apply("copysign", near, offset), apply("copysign", near - far, offset) + rest)
    odd = where(distance.equals(0.5), rest, odd)  # The halves cancel, however large they are.
    total = where(q > 0, rest, where(is_even, even, odd))
    total = where(_is_pole(q), where(is_even, constant(math.inf, x.dtype), math.nan), total)
    is_integral = x.equals(apply("floor", x))
    is_undefined = (x < 1) | ((q <= 0) & ~is_integral)
    return where(x.equals(1), math.inf, where(is_undefined, math.nan, total))


def polygamma(n: Tensor, x: Tensor) -> Tensor:
    """Computes polygamma through zeta. Each term is scaled by n!, which alone may overflow where the result fits."""
    unit = apply("exp", apply("lgamma", n + 1) / (n + 1))
    sign = 2 * apply("remainder", n, 2) - 1
    is_positive_integer = (n > 0) & n.equals(apply("floor", n))
    return where(n.equals(0), digamma(x), where(is_positive_integer, sign * zeta(n + 1, x, unit), math.nan))


def erf_inverse(y: Tensor, tail: Tensor | None = None) -> Tensor:
    """Refines Winitzki's estimate by Halley's method. `tail` is 1 - |y|, if the caller has it more exactly."""
    magnitude = apply("abs", y)
    tail = 1 - magnitude if tail is None else tail
    log = where(magnitude < 0.5, apply("log1p", -magnitude * magnitude), apply("log", tail * (1 + magnitude)))
    shifted = 2 / (math.pi * 0.147) + log / 2
    x = apply("sqrt", apply("maximum", apply("sqrt", shifted * shifted - log / 0.147) - shifted, 0))
    for _ in range(3):
        residual = where(magnitude < 0.5, apply("erf", x) - magnitude, tail - apply("erfc", x))
        step = residual * apply("exp", x * x) * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    return apply("copysign", where(tail.equals(0), math.inf, x), y)


def bessel_i_scaled(order: int, x: Tensor) -> Tensor:
    """Computes exp(-|x|) I(x) of order 0 or 1, by the power series near zero and the asymptotic series beyond."""
    magnitude, crossover = apply("abs", x), 20
    near, far = apply("minimum", magnitude, crossover), apply("maximum", magnitude, crossover)
    series = tail = constant(1, x.dtype)
    for k in range(45, 0, -1):
        series = 1 + series * (near * near / (4 * k * (k + order)))
    for k in range(16, 0, -1):
        tail = 1 - tail * ((4 * order - (2 * k - 1) ** 2) / (8 * k) / far)
    small = series * apply("exp", -near) * (near / 2 if order else 1)
    value = where(magnitude <= crossover, small, tail / apply("sqrt", 2 * math.pi * far))
    return apply("copysign", value, x) if order else value
