"""Defines TensorFlow's and LiteRT's divisions and remainders, which differ in their rounding and at a zero divisor."""

from collections.abc import Callable
from functools import partial

from kernels.algebra.arrays import where
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply
from kernels.primitives.dtypes import is_float, is_integer
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where


def _differs_from_floor(remainder: Tensor, divisor: Tensor) -> Tensor:
    """Marks where a truncating division, which left `remainder`, rounded up."""
    return ~remainder.equals(0) & apply("xor", remainder < 0, divisor < 0)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    quotient = x / y
    if is_float(x.dtype):
        return apply("floor", quotient)
    return where(_differs_from_floor(apply("remainder", x, y), y), quotient - 1, quotient)


def floor_modulo(x: Tensor, y: Tensor) -> Tensor:
    remainder = apply("remainder", x, y)
    return where(_differs_from_floor(remainder, y), remainder + y, remainder)


def truncate_divide(x: Tensor, y: Tensor) -> Tensor:
    quotient = x / y
    return where(quotient < 0, apply("ceil", quotient), apply("floor", quotient)) if is_float(x.dtype) else quotient


_DIVISIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "tf.Div": Tensor.__truediv__,
    "tf.RealDiv": Tensor.__truediv__,
    "tf.TruncateDiv": truncate_divide,
    "tf.FloorDiv": floor_divide,
    "tfl.floor_div": floor_divide,
    "tf.Mod": partial(apply, "remainder"),
    "tf.TruncateMod": partial(apply, "remainder"),
    "tf.FloorMod": floor_modulo,
    "tfl.floor_mod": floor_modulo,
}


def trap_zero_divisor(divisor: Tensor, result: Tensor, context: LoweringContext) -> None:
    """Traps on an integer division by zero, as TensorFlow and LiteRT do. StableHLO gives it a value."""
    if not result.size:
        return
    if is_integer(divisor.dtype):
        trap_where(lambda: divisor.equals(0), f"{context.op.name} divides an integer by zero")
    elif context.op.name == "tfl.floor_div":  # It alone refuses a float zero too.
        trap_where(lambda: divisor.equals(0), "tfl.floor_div divides by zero")


@lowers(*_DIVISIONS)
def divide(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = _DIVISIONS[context.op.name](x, y)
    trap_zero_divisor(y, result, context)
    return result


@lowers("tf.Reciprocal tf.Inv")
def reciprocal(x: Tensor, *, context: LoweringContext) -> Tensor:
    trap_zero_divisor(x, x, context)
    return 1 / x


@lowers("tf.DivNoNan")
def div_no_nan(x: Tensor, y: Tensor) -> Tensor:
    return where(y.equals(0), 0, x / y)


@lowers("tf.Xdivy")
def xdivy(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x / y)
