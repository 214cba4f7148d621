"""Special functions, from series and recurrences. Narrow floats should be widened first."""

import math

from kernels.algebra.arrays import where
from kernels.primitives.builders import apply, constant, materialize
from kernels.primitives.tensor import Operand, Tensor

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4, ...
_SHIFT = 10  # steps of a recurrence, after which an asymptotic series is exact to f64


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & x.equals(apply("floor", x))


def digamma(x: Tensor) -> Tensor:
    """TensorFlow and XLA give -inf at zero, and NaN at the other poles."""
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
    total, term = apply("power", far / unit, 1 - x) * unit / (x - 1) + last / 2, last * x / far / 2
    for k, number in enumerate(BERNOULLI, 1):
        total = total + number * term
        term = term * (x + (2 * k - 1)) / far * (x + 2 * k) / far / ((2 * k + 1) * (2 * k + 2))
    total = where(x.equals(math.inf), 0, total)
    for k in reversed(range(1, 2 * _SHIFT)):
        total = total + apply("power", (q + k) / unit, -x)
    first = apply("power", q / unit, -x)
    return materialize(where(first.equals(math.inf), first, first + total))


def zeta(x: Tensor, q: Tensor, unit: Operand = 1) -> Tensor:
    """Gives Hurwitz's function, times `unit` to the power `x`.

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
    is_whole = x.equals(apply("floor", x))
    return where(x.equals(1), math.inf, where((x < 1) | ((q <= 0) & ~is_whole), math.nan, total))


def polygamma(n: Tensor, x: Tensor) -> Tensor:
    """The factorial of `n` goes into each term of the sum, as it may overflow where the result does not."""
    unit = apply("exp", apply("lgamma", n + 1) / (n + 1))
    higher = (2 * apply("remainder", n, 2) - 1) * zeta(n + 1, x, unit)
    return where(n.equals(0), digamma(x), where((n > 0) & n.equals(apply("floor", n)), higher, math.nan))


def erf_inverse(y: Tensor, tail: Tensor | None = None) -> Tensor:
    """Winitzki's estimate, polished by Halley's method. `tail` is 1 - |y|, where the caller has it more exactly."""
    size = apply("abs", y)
    tail = 1 - size if tail is None else tail
    log = where(size < 0.5, apply("log1p", -size * size), apply("log", tail * (1 + size)))
    shifted = 2 / (math.pi * 0.147) + log / 2
    x = apply("sqrt", apply("maximum", apply("sqrt", shifted * shifted - log / 0.147) - shifted, 0))
    for _ in range(3):
        miss = where(size < 0.5, apply("erf", x) - size, tail - apply("erfc", x))
        step = miss * apply("exp", x * x) * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    return apply("copysign", where(tail.equals(0), math.inf, x), y)


def bessel_i_scaled(order: int, x: Tensor) -> Tensor:
    """exp(-|x|) I(x), of order 0 or 1: the power series near zero, and the asymptotic one beyond."""
    size, edge = apply("abs", x), 20
    near, far = apply("minimum", size, edge), apply("maximum", size, edge)
    series = tail = constant(1, x.dtype)
    for k in range(45, 0, -1):
        series = 1 + series * (near * near / (4 * k * (k + order)))
    for k in range(16, 0, -1):
        tail = 1 - tail * ((4 * order - (2 * k - 1) ** 2) / (8 * k) / far)
    small = series * apply("exp", -near) * (near / 2 if order else 1)
    value = where(size <= edge, small, tail / apply("sqrt", 2 * math.pi * far))
    return apply("copysign", value, x) if order else value
