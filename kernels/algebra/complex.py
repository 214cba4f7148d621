"""Functions of complex numbers, from their parts. A back end needs only complex storage, sums and products."""

import math
from collections.abc import Callable

from kernels.primitives.builders import apply, join_parts, parts
from kernels.primitives.tensor import Tensor


def _f(function: str, *operands: Tensor | float) -> Tensor:
    return apply(function, *operands)


def magnitude(z: Tensor) -> Tensor:
    return _f("hypot", *parts(z))


def conjugate(z: Tensor) -> Tensor:
    return join_parts(parts(z)[0], -parts(z)[1]) if z.dtype.kind == "c" else z


def _scaled(z: Tensor, factor: Tensor | float) -> Tensor:
    return join_parts(*(part * factor for part in parts(z)))


def _turned(z: Tensor, quarters: int) -> Tensor:
    """`z` times i or, with -1, divided by it."""
    x, y = parts(z)
    return join_parts(-y, x) if quarters > 0 else join_parts(y, -x)


def _divide(a: Tensor, b: Tensor) -> Tensor:
    """Smith's way, which does not overflow on the square of `b`."""
    (p, q), (r, s) = parts(a), parts(b)
    is_flat = _f("abs", r) >= _f("abs", s)
    slope = _f("select", is_flat, _f("select", s.equals(0), 0, s / r), r / s)
    size = _f("select", is_flat, r + s * slope, r * slope + s)
    real, imaginary = (
        _f("select", is_flat, p + q * slope, p * slope + q),
        _f("select", is_flat, q - p * slope, q * slope - p),
    )
    return join_parts(real / size, imaginary / size)


def _exp(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(_f("exp", x) * _f("cos", y), _f("select", y.equals(0), y, _f("exp", x) * _f("sin", y)))


def _expm1(z: Tensor) -> Tensor:
    (x, y), half = parts(z), _f("sin", parts(z)[1] / 2)
    return join_parts(_f("expm1", x) * _f("cos", y) - 2 * half * half, parts(_exp(z))[1])


def _log(z: Tensor) -> Tensor:
    return join_parts(_f("log", magnitude(z)), _f("atan2", *parts(z)[::-1]))


def _log1p(z: Tensor) -> Tensor:
    x, y = parts(z)
    # A complex sum would turn an imaginary -0 into +0, which is on the other side of the branch cut.
    far, angle = parts(_log(join_parts(x + 1, y)))
    return join_parts(_f("select", magnitude(z) < 0.5, _f("log1p", x * (2 + x) + y * y) / 2, far), angle)


def _sqrt(z: Tensor) -> Tensor:
    x, y = parts(z)
    large = _f("sqrt", magnitude(z) / 2 + _f("abs", x) / 2)
    small = _f("select", large.equals(0), 0, _f("abs", y) / (2 * large))
    return join_parts(_f("select", x >= 0, large, small), _f("copysign", _f("select", x >= 0, small, large), y))


def _sinh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(_f("sinh", x) * _f("cos", y), _f("cosh", x) * _f("sin", y))


def _cosh(z: Tensor) -> Tensor:
    x, y = parts(z)
    return join_parts(_f("cosh", x) * _f("cos", y), _f("sinh", x) * _f("sin", y))


def _tanh(z: Tensor) -> Tensor:
    x, y = parts(z)
    t, u, c = _f("tanh", x), _f("tan", y), _f("cosh", x)
    size = 1 + t * t * u * u
    return join_parts(t * (1 + u * u) / size, u / (c * c) / size)


def _power(a: Tensor, b: Tensor) -> Tensor:
    at_zero = _f("select", b.equals(0), a + 1, _f("select", parts(b)[0] > 0, a, a + math.nan))
    return _f("select", a.equals(0) | b.equals(0), _f("select", a.equals(0), at_zero, b + 1), _exp(b * _log(a)))


def _asin(z: Tensor) -> Tensor:
    x, y = parts(z)
    adjacent, imaginary = parts(asin_acos_kernel(z))
    return join_parts(_f("atan2", x, adjacent), _f("copysign", imaginary, y))


def _acos(z: Tensor) -> Tensor:
    x, y = parts(z)
    (p, q), (r, s) = parts(_sqrt(join_parts(1 - x, -y))), parts(_sqrt(join_parts(1 + x, y)))
    return join_parts(2 * _f("atan2", p, r), _f("asinh", r * q - s * p))


def asin_acos_kernel(z: Tensor) -> Tensor:
    """Gives the `w` for which asin(z) is atan2(z.real, w.real) + i·w.imag, up to the sign of its imaginary part.

    This is Kahan's form, which keeps the branch cuts and does not cancel.
    """
    x, y = parts(z)
    (p, q), (r, s) = parts(_sqrt(join_parts(1 - x, -y))), parts(_sqrt(join_parts(1 + x, y)))
    return join_parts(p * r - q * s, _f("abs", _f("asinh", p * s - q * r)))


def _acosh(z: Tensor) -> Tensor:
    x, y = parts(_acos(z))
    return join_parts(_f("abs", y), _f("copysign", x, parts(z)[1]))


def _atanh(z: Tensor) -> Tensor:
    return _scaled(_log1p(z) - _log1p(-z), 0.5)


def _less(a: Tensor, b: Tensor) -> Tensor:
    (p, q), (r, s) = parts(a), parts(b)
    return (p < r) | (p.equals(r) & (q < s))


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "abs": magnitude,
    "acos": _acos,
    "acosh": _acosh,
    "asin": _asin,
    "asinh": lambda z: _turned(_asin(_turned(z, 1)), -1),
    "atan": lambda z: _turned(_atanh(_turned(z, 1)), -1),
    "atan2": lambda y, x: _turned(_log((x + _turned(y, 1)) / _sqrt(x * x + y * y)), -1),
    "atanh": _atanh,
    "cbrt": lambda z: _exp(_scaled(_log(z), 1 / 3)),
    "cos": lambda z: _cosh(_turned(z, 1)),
    "cosh": _cosh,
    "divide": _divide,
    "exp": _exp,
    "expm1": _expm1,
    "less": _less,
    "less_equal": lambda a, b: _less(a, b) | a.equals(b),
    "log": _log,
    "log1p": _log1p,
    "maximum": lambda a, b: _f("select", _less(a, b), b, a),
    "minimum": lambda a, b: _f("select", _less(b, a), b, a),
    "power": _power,
    "rsqrt": lambda z: 1 / _sqrt(z),
    "sin": lambda z: _turned(_sinh(_turned(z, 1)), -1),
    "sinh": _sinh,
    "sqrt": _sqrt,
    "tan": lambda z: _turned(_tanh(_turned(z, 1)), -1),
    "tanh": _tanh,
}
