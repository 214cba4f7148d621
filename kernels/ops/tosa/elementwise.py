"""Defines tosa's elementwise ops, apart from those that scale integers."""

from collections.abc import Callable

from kernels.algebra.arrays import clamp, convert, where, widen
from kernels.algebra.signless import unsigned
from kernels.definitions.context import LoweringContext
from kernels.ops.arith import extreme_number
from kernels.ops.elementwise_comparisons import is_nan
from kernels.ops.tosa.operands import less_zero_point, lowers_tosa, refuse_i48, stored_dtype, zero_point
from kernels.ops.tosa.overflow import checked_add, checked_subtract
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import BOOL, I64, ShapeError, bit_width, is_float, is_integer, is_signed, limits
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where, trap_where
from kernels.reference.concretize import concretize

# These tables map an op to the scalar function that it applies.
_UNARY = {
    **{name: name for name in ("ceil", "clz", "cos", "erf", "exp", "floor", "log", "rsqrt", "sin", "tanh")},
    "bitwise_not": "not",
    "logical_not": "not",
}
_BINARY = {
    **{f"{kind}_{name}": name for kind in ("bitwise", "logical") for name in ("and", "or", "xor")},
    "equal": "equal",
    # The specification wants a base that is not negative, but converters rely on C's `pow`, as in GELU's cube.
    "pow": "power",
}
_SHIFTS = {"logical_left_shift": "shift_left", "logical_right_shift": "shift_right_logical"}


def _each_of(table: dict[str, str]) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    return lowers_tosa(*(f"tosa.{mnemonic}" for mnemonic in table))


@_each_of(_UNARY)
def unary(x: Tensor, *, context: LoweringContext) -> Tensor:
    refuse_i48(context)
    return apply(_UNARY[context.mnemonic], x)


@_each_of(_BINARY)
def binary(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    return apply(_BINARY[context.mnemonic], a, b)


lowers_tosa("tosa.greater")(lambda a, b: a > b)
lowers_tosa("tosa.greater_equal")(lambda a, b: a >= b)
lowers_tosa("tosa.select")(lambda condition, a, b: where(condition, a, b))
lowers_tosa("tosa.reciprocal")(lambda x: 1 / x)
lowers_tosa("tosa.add")(lambda a, b, *, context: checked_add(a, b, context))
lowers_tosa("tosa.sub")(lambda a, b, *, context: checked_subtract(a, b, context))


def _poison_at_least_integer(result: Tensor, x: Tensor, context: LoweringContext) -> Tensor:
    return poison_where(lambda: x.equals(limits(x.dtype)[0]), result, f"{context.op.name} overflows")


@lowers_tosa("tosa.abs")
def absolute(x: Tensor, *, context: LoweringContext) -> Tensor:
    result = apply("abs", x)
    return _poison_at_least_integer(result, x, context) if is_signed(x.dtype) else result


@lowers_tosa("tosa.negate", reads="quantization_info input1_zp output_zp")
def negate(
    x: Tensor, input_zero: Tensor | None = None, output_zero: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    input_name = "input_zp" if "quantization_info" in context.op.attributes else "input1_zp"
    input_zero = zero_point(context, input_zero, input_name)
    if is_float(x.dtype):
        return -less_zero_point(x, input_zero, x.dtype)
    wide = convert(zero_point(context, output_zero, "output_zp"), I64) - less_zero_point(x, input_zero, I64)
    if bit_width(x.dtype) < 32:
        return convert(clamp(wide, *limits(x.dtype)), x.dtype)
    return _poison_at_least_integer(convert(wide, x.dtype), x, context)


@lowers_tosa("tosa.intdiv tosa.int_div tosa.div")
def divide(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    if not is_integer(a.dtype):
        raise ShapeError(f"it divides integers, not {a}")
    trap_where(lambda: b.equals(0), f"{context.op.name} divides by zero")
    if is_signed(a.dtype):
        least = limits(a.dtype)[0]
        trap_where(lambda: a.equals(least) & b.equals(-1), f"{context.op.name} divides the least integer by -1")
    return a / b


def _poison_on_overshift(result: Tensor, distance: Tensor, context: LoweringContext) -> Tensor:
    width = bit_width(result.dtype)
    reason = f"{context.op.name} shifts by a distance outside 0 to {width - 1}"
    return poison_where(lambda: unsigned(distance) >= width, result, reason)


@_each_of(_SHIFTS)
def logical_shift(x: Tensor, distance: Tensor, *, context: LoweringContext) -> Tensor:
    refuse_i48(context)
    return _poison_on_overshift(apply(_SHIFTS[context.mnemonic], x, distance), distance, context)


@lowers_tosa("tosa.arithmetic_right_shift")
def arithmetic_right_shift(x: Tensor, distance: Tensor, *, context: LoweringContext, round: bool) -> Tensor:
    result = apply("shift_right_arithmetic", x, distance)
    if round:
        last_bit_out = apply("shift_right_arithmetic", x, distance - 1) & 1
        result = result + where(distance > 0, last_bit_out, 0)
    return _poison_on_overshift(result, distance, context)


def extreme(function: str, a: Tensor, b: Tensor, nan_mode: str) -> Tensor:
    """Applies `maximum` or `minimum`. If NaNs are ignored, the result is one only if both operands are."""
    ignores_nans = nan_mode == "IGNORE" and is_float(a.dtype)
    return extreme_number(function, a, b) if ignores_nans else apply(function, a, b)


@lowers_tosa("tosa.maximum tosa.minimum")
def maximum_or_minimum(a: Tensor, b: Tensor, *, context: LoweringContext, nan_mode: str = "PROPAGATE") -> Tensor:
    return extreme(context.mnemonic, a, b, nan_mode)


@lowers_tosa("tosa.clamp", reads="min_val max_val min_int max_int min_fp max_fp")
def clamp_to_range(x: Tensor, *, context: LoweringContext, nan_mode: str = "PROPAGATE") -> Tensor:
    low, high = (_bound(context, side, x) for side in ("min", "max"))
    if not concretize(low <= high):
        raise ShapeError(f"its bounds {concretize(low)} and {concretize(high)} are not in order")
    return extreme("minimum", extreme("maximum", x, low, nan_mode), high, nan_mode)


def _bound(context: LoweringContext, side: str, x: Tensor) -> Tensor:
    """Returns a bound of a clamp. Older versions state it twice, as an i64 and as a float."""
    op = context.op
    if (value := op.get(f"{side}_val")) is not None:
        return constant(value, x.dtype)
    if (value := op.get(f"{side}_fp" if is_float(x.dtype) else f"{side}_int")) is None:
        raise ShapeError(f"it lacks the attribute '{side}_val'")
    least, greatest = limits(x.dtype)
    return constant(min(max(value, least), greatest), x.dtype)


@lowers_tosa("tosa.cast")
def cast(x: Tensor, *, context: LoweringContext, input_unsigned: bool = False) -> Tensor:
    dtype = stored_dtype(context)
    if dtype == BOOL:
        return x if x.dtype == BOOL else ~widen(x).equals(0)
    if is_float(x.dtype) and is_integer(dtype):
        saturated = convert(apply("rint", widen(x)), dtype)
        result = poison_where(lambda: is_nan(x), saturated, "tosa.cast converts a NaN to an integer")
    else:
        result = convert(unsigned(x) if input_unsigned else x, dtype)
    return _to_48_bits(result, saturates=is_float(x.dtype)) if context.op.results[0].type.is_i48 else result


def _to_48_bits(x: Tensor, saturates: bool) -> Tensor:
    if saturates:
        return clamp(x, -(2**47), 2**47 - 1)
    return apply("shift_right_arithmetic", apply("shift_left", x, 16), 16)
