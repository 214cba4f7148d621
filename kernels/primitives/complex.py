"""Expands functions of complex numbers into real ones, so a back end needs only to store, add and multiply them."""

import math
from collections.abc import Callable

from kernels.primitives.builders import join_parts, parts
from kernels.primitives.tensor import COMPLEX_EXPANSIONS, Operand, Tensor, apply


def _where(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    return apply("select", condition, chosen, other)


def magnitude(z: Tensor) -> Tensor:
    return apply("hypot", *parts(z))


def conjugate(z: Tensor) -> Tensor:
    return join_parts(parts(z)[0], -parts(z)[1]) if z.dtype.kind == "c" else z


def _scaled(z: Tensor, factor: Tensor | float) -> Tensor:
    return join_parts(*(part * factor for part in parts(z)))


def _times_i(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(-y, x)


def _over_i(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(y, -x)


def _divide(a: Tensor, b: Tensor) -> Tensor:
    """Divides by Smith's method, which does not overflow on the square of `b`."""
    (p, q), (r, s) = parts(a), parts(b)
    is_flat = apply("abs", r) >= apply("abs", s)
    slope = _where(is_flat, _where(s.equals(0), 0, s / r), r / s)
    size = _where(is_flat, r + s * slope, r * slope + s)
    real = _where(is_flat, p + q * slope, p * slope + q)
    imaginary = _where(is_flat, q - p * slope, q * slope - p)
    return join_parts(real / size, imaginary / size)


def _exp(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(apply("exp", x) * apply("cos", y), _where(y.equals(0), y, apply("exp", x) * apply("sin", y)))


def _expm1(z: Tensor) -> Tensor:
    x, y = parts(z)
    half = apply("sin", parts(z)[1] / 2)
    return join_parts(apply("expm1", x) * apply("cos", y) - 2 * half * half, parts(_exp(z))[1])


def _log(z: Tensor) -> Tensor:
    return join_parts(apply("log", magnitude(z)), apply("atan2", *parts(z)[::-1]))


def _log1p(z: Tensor) -> Tensor:
    x, y = parts(z)
    # A complex sum would turn an imaginary -0 into +0, which is on the other side of the branch cut.
    far, angle = parts(_log(join_parts(x + 1, y)))
    return join_parts(_where(magnitude(z) < 0.5, apply("log1p", x * (2 + x) + y * y) / 2, far), angle)


def _sqrt(z: Tensor) -> Tensor:
    x, y = parts(z)
    large = apply("sqrt", magnitude(z) / 2 + apply("abs", x) / 2)
    small = _where(large.equals(0), 0, apply("abs", y) / (2 * large))
    return join_parts(_where(x >= 0, large, small), apply("copysign", _where(x >= 0, small, large), y))


def _sinh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(apply("sinh", x) * apply("cos", y), apply("cosh", x) * apply("sin", y))


def _cosh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(apply("cosh", x) * apply("cos", y), apply("sinh", x) * apply("sin", y))


def _tanh(z: Tensor) -> Tensor:
    x, y = parts(z)
    t, u, c = apply("tanh", x), apply("tan", y), apply("cosh", x)
    size = 1 + t * t * u * u
    return join_parts(t * (1 + u * u) / size, u / (c * c) / size)


def _power(a: Tensor, b: Tensor) -> Tensor:
    at_zero = _where(b.equals(0), a + 1, _where(parts(b)[0] > 0, a, a + math.nan))
    return _where(a.equals(0) | b.equals(0), _where(a.equals(0), at_zero, b + 1), _exp(b * _log(a)))


def _asin(z: Tensor) -> Tensor:
    x, y = parts(z)
    adjacent, imaginary = parts(asin_acos_kernel(z))
    return join_parts(apply("atan2", x, adjacent), apply("copysign", imaginary, y))


def _acos(z: Tensor) -> Tensor:
    x, y = parts(z)
    (p, q), (r, s) = parts(_sqrt(join_parts(1 - x, -y))), parts(_sqrt(join_parts(1 + x, y)))
    return join_parts(2 * apply("atan2", p, r), apply("asinh", r * q - s * p))


def asin_acos_kernel(z: Tensor) -> Tensor:
    """Gives the `w` for which asin(z) is atan2(z.real, w.real) + i·w.imag, up to the sign of its imaginary part.

    This is Kahan's form, which keeps the branch cuts and does not cancel.
    """
    x, y = parts(z)
    (p, q), (r, s) = parts(_sqrt(join_parts(1 - x, -y))), parts(_sqrt(join_parts(1 + x, y)))
    return join_parts(p * r - q * s, apply("abs", apply("asinh", p * s - q * r)))


def _acosh(z: Tensor) -> Tensor:
    x, y = parts(_acos(z))
    return join_parts(apply("abs", y), apply("copysign", x, parts(z)[1]))


def _atanh(z: Tensor) -> Tensor:
    return _scaled(_log1p(z) - _log1p(-z), 0.5)


def _less(a: Tensor, b: Tensor) -> Tensor:
    (p, q), (r, s) = parts(a), parts(b)
    return (p < r) | (p.equals(r) & (q < s))


_EXPANSIONS: dict[str, Callable[..., Tensor]] = {
    "abs": magnitude,
    "acos": _acos,
    "acosh": _acosh,
    "asin": _asin,
    "asinh": lambda z: _over_i(_asin(_times_i(z))),
    "atan": lambda z: _over_i(_atanh(_times_i(z))),
    "atan2": lambda y, x: _over_i(_log((x + _times_i(y)) / _sqrt(x * x + y * y))),
    "atanh": _atanh,
    "cbrt": lambda z: _exp(_scaled(_log(z), 1 / 3)),
    "cos": lambda z: _cosh(_times_i(z)),
    "cosh": _cosh,
    "divide": _divide,
    "exp": _exp,
    "expm1": _expm1,
    "less": _less,
    "less_equal": lambda a, b: _less(a, b) | a.equals(b),
    "log": _log,
    "log1p": _log1p,
    "maximum": lambda a, b: _where(_less(a, b), b, a),
    "minimum": lambda a, b: _where(_less(b, a), b, a),
    "power": _power,
    "rsqrt": lambda z: 1 / _sqrt(z),
    "sin": lambda z: _over_i(_sinh(_times_i(z))),
    "sinh": _sinh,
    "sqrt": _sqrt,
    "tan": lambda z: _over_i(_tanh(_times_i(z))),
    "tanh": _tanh,
}
COMPLEX_EXPANSIONS.update(_EXPANSIONS)
