"""Lists the scalar functions that a Map can apply, each with its NumPy reference.

Edge cases are defined as in StableHLO and XLA.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernels.primitives.dtypes import Array, DType, bit_width, is_float, is_integer, is_signed, limits

_ON_BITS = ("clz", "popcount", "shift_left", "shift_right_arithmetic", "shift_right_logical")


class ScalarFunction(NamedTuple):
    arity: int
    kinds: str  # The operands may be of these kinds: b for bool, i for integer, f for float and c for complex.
    compute: Callable[..., Any]
    is_predicate: bool = False


def kind_of(dtype: DType) -> str:
    """Returns "b", "i", "f" or "c". NumPy's own kind is "V" for the types of ml_dtypes."""
    if is_float(dtype):
        return "f"
    return "i" if is_integer(dtype) else dtype.kind


def working_type(dtype: DType) -> DType:
    """Returns the type to compute in. A narrow type is computed in a wider one, and rounded or wrapped afterwards."""
    if is_float(dtype) and dtype.itemsize < 4:
        return np.dtype(np.float32)
    if is_integer(dtype) and dtype.kind == "V":
        return np.dtype(np.int8 if is_signed(dtype) else np.uint8)
    return dtype


def evaluate(function: str, operands: list[Array], dtype: DType) -> Array:
    if function == "bitcast":
        return operands[0].view(dtype)
    if function in _ON_BITS and (spare := 8 - bit_width(dtype)) > 0:
        return _on_narrow_bits(function, operands, spare).astype(dtype)
    operands = [operand.astype(working_type(operand.dtype), copy=False) for operand in operands]
    with np.errstate(all="ignore"):
        return convert(np.asarray(SCALAR_FUNCTIONS[function].compute(*operands)), dtype)


def _on_narrow_bits(function: str, operands: list[Array], spare: int) -> Array:
    """Computes on an integer of under 8 bits by moving it to the top of a byte, and applying the byte's function."""
    top, *others = (np.asarray(operand.astype(np.int8).view(np.uint8)) for operand in operands)
    result = SCALAR_FUNCTIONS[function].compute(np.asarray(top << spare), *others)
    return np.asarray(result >> spare if function.startswith("shift") else np.minimum(result, 8 - spare))


def convert(x: Array, dtype: DType) -> Array:
    """Converts each element. A float becomes an integer by truncating and saturating, and NaN becomes 0."""
    if x.dtype != dtype and not hasattr(np, x.dtype.name):  # ml_dtypes cannot cast between all of its own types.
        x = x.astype(working_type(x.dtype))
    if not (is_float(x.dtype) and is_integer(dtype)):
        return x.astype(dtype, copy=False)
    low, high = limits(dtype)
    wide, narrow = np.nan_to_num(x.astype(np.float64)), working_type(dtype)
    within = np.where(wide >= high, 0, np.maximum(wide, low)).astype(narrow)
    return np.where(wide >= high, narrow.type(high), within).astype(dtype)


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.dtype.itemsize}")


def _divide(a: Array, b: Array) -> Array:
    if not is_integer(a.dtype):
        return a / b
    return np.where(b == 0, ~np.zeros_like(a), (a - _remainder(a, b)) // np.where(b == 0, 1, b))


def _remainder(a: Array, b: Array) -> Array:
    if not is_integer(a.dtype):
        return np.fmod(a, b)
    return np.where(b == 0, a, np.fmod(a, np.where((b == 0) | (b == -1), 1, b)))


def _power(a: Array, b: Array) -> Array:
    if not is_integer(a.dtype):
        if (is_root := b == 0.5).any():  # NumPy may take a square root, which is not `pow` at -0 and -inf.
            a = np.where(is_root & ((a == 0) | np.isinf(a)), np.abs(a), a)
        return np.power(a, b)
    return np.where((b < 0) & (a != 1) & (a != -1), 0, np.power(a, np.where(b < 0, b & 1, b)))


def _extreme(pick: Callable[[Array, Array], Array], prefers_negative: bool) -> Callable[[Array, Array], Array]:
    def compute(a: Array, b: Array) -> Array:
        if not is_float(a.dtype):
            return pick(a, b)
        return np.where(a == b, np.where(np.signbit(a) == prefers_negative, a, b), pick(a, b))  # -0 is below +0.

    return compute


def _shift(shift: Callable[[Array, Array], Array], is_arithmetic: bool = False) -> Callable[[Array, Array], Array]:
    def compute(a: Array, b: Array) -> Array:
        bits = a.dtype.itemsize * 8
        x = a.view(f"i{a.dtype.itemsize}") if is_arithmetic else _unsigned(a)
        shifted = np.asarray(shift(x, np.minimum(_unsigned(b), bits - 1).astype(x.dtype))).view(a.dtype)
        return shifted if is_arithmetic else np.where(_unsigned(b) < bits, shifted, 0)

    return compute


def _leading_zeros(x: Array) -> Array:
    smeared = _unsigned(x)
    for distance in (1, 2, 4, 8, 16, 32)[: (x.dtype.itemsize * 8).bit_length() - 1]:
        smeared = smeared | smeared >> distance
    return np.bitwise_count(~smeared)


def _from_math(function: Callable[[float], float]) -> Callable[[Array], Array]:
    def total(x: float) -> float:
        try:
            return function(x)
        except (OverflowError, ValueError):  # lgamma raises at a pole.
            return math.inf

    return np.vectorize(total, otypes=[np.float64])


def _complex(real: Array, imaginary: Array) -> Array:
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(np.result_type(real, np.complex64))[..., 0]


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.copysign(whole + np.where(np.abs(x - whole) >= 0.5, np.sign(x), 0), x)


_ANALYTIC = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh")

SCALAR_FUNCTIONS = {
    **{name: ScalarFunction(1, "f", getattr(np, name)) for name in _ANALYTIC + _INVERSES},
    **{name: ScalarFunction(1, "f", getattr(np, name)) for name in ("cbrt", "ceil", "floor", "rint")},
    **{name: ScalarFunction(1, "f", _from_math(getattr(math, name))) for name in ("erf", "erfc", "lgamma")},
    "abs": ScalarFunction(1, "if", np.abs),
    "add": ScalarFunction(2, "bifc", np.add),
    "and": ScalarFunction(2, "bi", np.bitwise_and),
    "atan2": ScalarFunction(2, "f", np.arctan2),
    "bitcast": ScalarFunction(1, "if", np.asarray),
    "clz": ScalarFunction(1, "i", _leading_zeros),
    "complex": ScalarFunction(2, "f", _complex),
    "copysign": ScalarFunction(2, "f", np.copysign),
    "hypot": ScalarFunction(2, "f", np.hypot),
    "imag": ScalarFunction(1, "c", np.imag),
    "real": ScalarFunction(1, "c", np.real),
    "convert": ScalarFunction(1, "bif", np.asarray),
    "divide": ScalarFunction(2, "if", _divide),
    "equal": ScalarFunction(2, "bifc", np.equal, is_predicate=True),
    "less": ScalarFunction(2, "bif", np.less, is_predicate=True),
    "less_equal": ScalarFunction(2, "bif", np.less_equal, is_predicate=True),
    "maximum": ScalarFunction(2, "bif", _extreme(np.maximum, prefers_negative=False)),
    "minimum": ScalarFunction(2, "bif", _extreme(np.minimum, prefers_negative=True)),
    "multiply": ScalarFunction(2, "bifc", np.multiply),
    "negate": ScalarFunction(1, "ifc", np.negative),
    "not": ScalarFunction(1, "bi", np.invert),
    "or": ScalarFunction(2, "bi", np.bitwise_or),
    "popcount": ScalarFunction(1, "i", lambda x: np.bitwise_count(_unsigned(x))),
    "power": ScalarFunction(2, "if", _power),
    "remainder": ScalarFunction(2, "if", _remainder),
    "round": ScalarFunction(1, "f", _round_away),
    "rsqrt": ScalarFunction(1, "f", lambda x: 1 / np.sqrt(x)),
    "select": ScalarFunction(3, "bifc", np.where),
    "shift_left": ScalarFunction(2, "i", _shift(np.left_shift)),
    "shift_right_arithmetic": ScalarFunction(2, "i", _shift(np.right_shift, is_arithmetic=True)),
    "shift_right_logical": ScalarFunction(2, "i", _shift(np.right_shift)),
    "subtract": ScalarFunction(2, "ifc", np.subtract),
    "xor": ScalarFunction(2, "bi", np.bitwise_xor),
}
