"""Ops on each element, under their names in every dialect."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kernels.algebra import bits, incomplete, signless, special
from kernels.algebra.arrays import clamp, convert, full, where, widened
from kernels.algebra.complex import asin_acos_kernel, conjugate, magnitude
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TensorList, TracedValue
from kernels.primitives.builders import apply, join_parts, parts, reshape
from kernels.primitives.scalars import kind_of
from kernels.primitives.tensor import BOOL, ShapeError, Tensor, bit_width, facts, is_float, is_integer, is_signed
from kernels.primitives.undefined import trap_where

_UNARY = {
    "abs": "hlo.abs tf.Abs math.absf tfl.abs tf.ComplexAbs tfl.complex_abs",
    "acos": "chlo.acos tf.Acos mhlo.acos math.acos",
    "acosh": "chlo.acosh tf.Acosh mhlo.acosh math.acosh",
    "asin": "chlo.asin tf.Asin mhlo.asin math.asin",
    "asinh": "chlo.asinh tf.Asinh mhlo.asinh math.asinh",
    "atan": "chlo.atan tf.Atan math.atan",
    "atanh": "chlo.atanh tf.Atanh mhlo.atanh math.atanh",
    "cbrt": "hlo.cbrt math.cbrt",
    "ceil": "hlo.ceil tf.Ceil math.ceil tfl.ceil",
    "clz": "hlo.count_leading_zeros",
    "cos": "hlo.cosine tf.Cos math.cos tfl.cos",
    "cosh": "chlo.cosh tf.Cosh mhlo.cosh math.cosh",
    "erf": "chlo.erf mhlo.erf tf.Erf math.erf",
    "erfc": "chlo.erfc tf.Erfc math.erfc",
    "exp": "hlo.exponential tf.Exp math.exp tfl.exp",
    "expm1": "hlo.exponential_minus_one tf.Expm1 math.expm1",
    "floor": "hlo.floor tf.Floor math.floor tfl.floor",
    "lgamma": "chlo.lgamma tf.Lgamma",
    "log": "hlo.log tf.Log math.log tfl.log",
    "log1p": "hlo.log_plus_one tf.Log1p math.log1p",
    "negate": "hlo.negate tf.Neg arith.negf tfl.neg",
    "not": "hlo.not tf.Invert tf.LogicalNot tfl.logical_not",
    "popcount": "hlo.popcnt",
    "round": "hlo.round_nearest_afz math.round",
    "rsqrt": "hlo.rsqrt tf.Rsqrt math.rsqrt tfl.rsqrt",
    "sin": "hlo.sine tf.Sin math.sin tfl.sin",
    "sinh": "chlo.sinh tf.Sinh mhlo.sinh math.sinh",
    "sqrt": "hlo.sqrt tf.Sqrt math.sqrt tfl.sqrt",
    "tan": "hlo.tan chlo.tan tf.Tan math.tan",
    "tanh": "hlo.tanh tf.Tanh math.tanh tfl.tanh",
}
_BINARY = {
    "add": "hlo.add tf.Add tf.AddV2 arith.addf chlo.broadcast_add",
    "and": "hlo.and tf.BitwiseAnd tf.LogicalAnd arith.andi chlo.broadcast_and tfl.logical_and",
    "atan2": "hlo.atan2 tf.Atan2 chlo.broadcast_atan2 tfl.atan2 math.atan2",
    "copysign": "math.copysign",
    "divide": "hlo.divide arith.divf chlo.broadcast_divide",
    "maximum": "hlo.maximum tf.Maximum arith.maximumf chlo.broadcast_maximum tfl.maximum",
    "minimum": "hlo.minimum tf.Minimum arith.minimumf chlo.broadcast_minimum tfl.minimum",
    "multiply": "hlo.multiply tf.Mul arith.mulf chlo.broadcast_multiply",
    "or": "hlo.or tf.BitwiseOr tf.LogicalOr arith.ori chlo.broadcast_or tfl.logical_or",
    "power": "hlo.power math.powf chlo.broadcast_power",
    "remainder": "hlo.remainder arith.remf chlo.broadcast_remainder",
    "shift_left": "hlo.shift_left chlo.broadcast_shift_left",
    "shift_right_arithmetic": "hlo.shift_right_arithmetic chlo.broadcast_shift_right_arithmetic",
    "shift_right_logical": "hlo.shift_right_logical chlo.broadcast_shift_right_logical",
    "subtract": "hlo.subtract tf.Sub arith.subf chlo.broadcast_subtract",
    "xor": "hlo.xor tf.BitwiseXor arith.xori chlo.broadcast_xor tfl.bitwise_xor",
}
_COMPARISONS = {
    "EQ": "tf.Equal tfl.equal",
    "NE": "tf.NotEqual tfl.not_equal",
    "LT": "tf.Less tfl.less",
    "LE": "tf.LessEqual tfl.less_equal",
    "GT": "tf.Greater tfl.greater",
    "GE": "tf.GreaterEqual tfl.greater_equal",
}
# These are computed in f32 at least.
_SPECIAL: dict[str, Callable[..., Tensor]] = {
    "chlo.digamma tf.Digamma": special.digamma,
    "chlo.polygamma chlo.broadcast_polygamma": special.polygamma,
    # Unlike tf.Digamma, its order 0 is NaN at zero.
    "tf.Polygamma": lambda n, x: where(n.equals(0) & x.equals(0), math.nan, special.polygamma(n, x)),
    "chlo.zeta chlo.broadcast_zeta tf.Zeta": special.zeta,
    "chlo.erf_inv tf.Erfinv": special.erf_inverse,
    "tf.Ndtri": lambda p: special.erf_inverse(2 * p - 1, 2 * apply("minimum", p, 1 - p)) * math.sqrt(2),
    "tf.Igamma": lambda a, x: incomplete.gamma(a, x, upper=False),
    "tf.Igammac": lambda a, x: incomplete.gamma(a, x, upper=True),
    "tf.Betainc": incomplete.beta,
    "tf.BesselI0e": lambda x: special.bessel_i_scaled(0, x),
    "chlo.bessel_i1e tf.BesselI1e": lambda x: special.bessel_i_scaled(1, x),
    "hlo.logistic tf.Sigmoid tfl.logistic": lambda x: 1 / (1 + apply("exp", -x)),
}


def _define_in_bulk() -> None:
    def define_unary(function: str) -> None:
        lowers(_UNARY[function])(lambda x: apply(function, x))

    def define_binary(function: str) -> None:
        def lower(x: Tensor, y: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
            return apply(function, *_aligned(x, y, broadcast_dimensions))

        lowers(_BINARY[function])(lower)

    def define_comparison(direction: str) -> None:
        def lower(x: Tensor, y: Tensor, *, incompatible_shape_error: bool = True) -> Tensor:
            clashes = any(1 != a != b != 1 for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))
            if clashes and not incompatible_shape_error:
                return full((), direction == "NE", BOOL)
            return compare(x, y, comparison_direction=direction)

        lowers(_COMPARISONS[direction])(lower)

    def define_special(names: str) -> None:
        def lower(x: Tensor, *rest: Tensor, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
            operands = _aligned(x, rest[0], broadcast_dimensions) if len(rest) == 1 else [x, *rest]
            return convert(_SPECIAL[names](*map(widened, operands)), x.dtype)

        lowers(names)(lower)

    tables: tuple[Iterable[str], ...] = _UNARY, _BINARY, _COMPARISONS, _SPECIAL
    for table, define in zip(tables, (define_unary, define_binary, define_comparison, define_special), strict=True):
        for key in table:
            define(key)


def _aligned(x: Tensor, y: Tensor, axes: Sequence[int] | None) -> list[Tensor]:
    """chlo may say which axes of the larger operand the smaller one's are."""
    rank = max(x.rank, y.rank)
    if axes is None or not len(axes):
        return [x, y]
    if x.rank != y.rank and (len(axes) != min(x.rank, y.rank) or max(axes) >= rank):
        raise ShapeError(f"{x} and {y} do not broadcast along the axes {list(map(int, axes))}")
    return [
        z if z.rank == rank else reshape(z, [dict(zip(axes, z.shape, strict=True)).get(k, 1) for k in range(rank)])
        for z in (x, y)
    ]


@lowers("hlo.compare chlo.broadcast_compare")
def compare(
    x: Tensor,
    y: Tensor,
    *,
    comparison_direction: str,
    compare_type: str = "",
    broadcast_dimensions: Sequence[int] | None = None,
) -> Tensor:
    x, y = _aligned(x, y, broadcast_dimensions)
    if compare_type == "TOTALORDER" and is_float(x.dtype):
        x, y = bits.total_order_key(x), bits.total_order_key(y)
    if compare_type in ("SIGNED", "UNSIGNED") and x.dtype == y.dtype and kind_of(x.dtype) in "bi":
        read = signless.signed if compare_type == "SIGNED" else signless.unsigned
        x, y = read(x), read(y)
    if comparison_direction in ("EQ", "NE"):
        return x.equals(y) if comparison_direction == "EQ" else ~x.equals(y)
    low, high = (x, y) if comparison_direction in ("LT", "LE") else (y, x)
    return low < high if comparison_direction in ("LT", "GT") else low <= high


@lowers("hlo.select chlo.broadcast_select tf.SelectV2 tfl.select_v2 arith.select")
def select(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return where(condition, chosen, other)


@lowers("hlo.convert hlo.uniform_quantize hlo.uniform_dequantize tf.Cast tfl.cast tfl.quantize tfl.dequantize")
@lowers("arith.extf quant.qcast quant.dcast")
def cast(x: TracedValue, *, context: LoweringContext, Truncate: bool = False) -> TracedValue:
    if not isinstance(x, Tensor):  # a handle or a list, of which only the stated type changes
        return x
    if Truncate and is_float(x.dtype) and is_float(context.dtype()):
        dropped = max(facts(x.dtype).nmant - facts(context.dtype()).nmant, 0)
        kept = bits.to_bits(x) & (1 << bit_width(x.dtype)) - (1 << dropped)
        x = where(is_nan(x), x, bits.from_bits(kept, x.dtype))
    if context.dtype() == BOOL and x.dtype.kind == "c" and context.op.dialect in ("tf", "tfl"):
        return ~parts(x)[0].equals(0)
    return convert(x, context.dtype())


@lowers("hlo.bitcast_convert tf.Bitcast tfl.bitcast arith.bitcast quant.scast", on_bits=True)
def bitcast(x: Tensor, *, context: LoweringContext) -> Tensor:
    return bits.bitcast(x, context.op.results[0].type.dtype or context.dtype())


@lowers("hlo.reduce_precision")
def reduce_precision(x: Tensor, *, exponent_bits: int, mantissa_bits: int) -> Tensor:
    return bits.reduce_precision(x, exponent_bits, mantissa_bits)


@lowers("chlo.next_after chlo.broadcast_next_after tf.NextAfter")
def next_after(x: Tensor, toward: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
    return bits.next_after(*_aligned(x, toward, broadcast_dimensions))


@lowers("hlo.complex chlo.broadcast_complex tf.Complex")
def make_complex(real: Tensor, imaginary: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
    return join_parts(*_aligned(real, imaginary, broadcast_dimensions))


lowers("chlo.mulhi hlo.mulhi")(bits.multiply_high)
lowers("hlo.real tf.Real tfl.real")(lambda z: parts(z)[0])
lowers("hlo.imag tf.Imag tfl.imag")(lambda z: parts(z)[1])
lowers("chlo.conj tf.Conj")(conjugate)
lowers("chlo._asin_acos_kernel")(asin_acos_kernel)
lowers("tf.Angle")(lambda z: apply("atan2", *parts(z)[::-1]))
lowers("chlo.is_pos_inf")(lambda x: widened(x).equals(math.inf))
lowers("chlo.is_neg_inf")(lambda x: widened(x).equals(-math.inf))


@lowers("tf.PopulationCount")
def population_count(x: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(apply("popcount", x), context.dtype())


@lowers("tf.ApproximateEqual")
def is_close(x: Tensor, y: Tensor, *, tolerance: float = 1e-5) -> Tensor:
    return apply("abs", x - y) <= tolerance


@lowers("chlo.constant_like")
def constant_like(x: Tensor, *, context: LoweringContext, value: float) -> Tensor:
    return full(x.shape, value, context.dtype())


@lowers("hlo.clamp")
def hlo_clamp(low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return clamp(x, low, high)


@lowers("tf.ClipByValue")
def clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return join_parts(*map(clip, parts(x), parts(low), parts(high)))
    return apply("maximum", apply("minimum", x, high), low)


@lowers("hlo.sign tf.Sign tfl.sign")
def sign(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return where(x.equals(0), 0, join_parts(*(part / magnitude(x) for part in parts(x))))
    one = full(x.shape, 1, x.dtype)
    return where(x > 0, one, where(x < 0, -one, x))


@lowers("hlo.round_nearest_even tf.Rint tf.Round tfl.round math.roundeven")
def round_to_even(x: Tensor) -> Tensor:
    return x if is_integer(x.dtype) else apply("rint", x)


@lowers("chlo.square tf.Square tfl.square")
def square(x: Tensor) -> Tensor:
    return x * x


@lowers("tf.SquaredDifference tfl.squared_difference")
def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    return (x - y) * conjugate(x - y)


@lowers("tf.Reciprocal tf.Inv")
def reciprocal(x: Tensor, *, context: LoweringContext) -> Tensor:
    trap_zero_divisor(x, x, context)
    return 1 / x


@lowers("hlo.is_finite tf.IsFinite math.isfinite")
def is_finite(x: Tensor) -> Tensor:
    return apply("abs", widened(x)) < math.inf


@lowers("chlo.is_inf tf.IsInf math.isinf")
def is_infinite(x: Tensor) -> Tensor:
    return apply("abs", widened(x)).equals(math.inf)


@lowers("tf.IsNan math.isnan")
def is_nan(x: Tensor) -> Tensor:
    return ~x.equals(x)


def _rounds_the_wrong_way(remainder: Tensor, y: Tensor) -> Tensor:
    return ~remainder.equals(0) & apply("xor", remainder < 0, y < 0)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if is_float(x.dtype):
        return apply("floor", x / y)
    return where(_rounds_the_wrong_way(apply("remainder", x, y), y), x / y - 1, x / y)


def floor_modulo(x: Tensor, y: Tensor) -> Tensor:
    remainder = apply("remainder", x, y)
    return where(_rounds_the_wrong_way(remainder, y), remainder + y, remainder)


def truncate_divide(x: Tensor, y: Tensor) -> Tensor:
    quotient = x / y
    return where(quotient < 0, apply("ceil", quotient), apply("floor", quotient)) if is_float(x.dtype) else quotient


_DIVISIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    **dict.fromkeys(("tf.Div", "tf.RealDiv"), Tensor.__truediv__),
    **dict.fromkeys(("tf.Mod", "tf.TruncateMod"), lambda x, y: apply("remainder", x, y)),
    **dict.fromkeys(("tf.FloorDiv", "tfl.floor_div"), floor_divide),
    **dict.fromkeys(("tf.FloorMod", "tfl.floor_mod"), floor_modulo),
    "tf.TruncateDiv": truncate_divide,
}


def trap_zero_divisor(divisor: Tensor, result: Tensor, context: LoweringContext) -> None:
    """TensorFlow and LiteRT fail on an integer division by zero, to which StableHLO gives a value."""
    if is_integer(divisor.dtype) and result.size:
        trap_where(lambda: divisor.equals(0), f"{context.op.name} divides an integer by zero")
    elif context.op.name == "tfl.floor_div" and result.size:  # It alone refuses a float zero too.
        trap_where(lambda: divisor.equals(0), "tfl.floor_div divides by zero")


@lowers(*_DIVISIONS)
def checked_division(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = _DIVISIONS[context.op.name](x, y)
    trap_zero_divisor(y, result, context)
    return result


@lowers("tf.Pow tfl.pow")
def checked_power(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = apply("power", x, y)
    if is_signed(y.dtype) and result.size:
        trap_where(lambda: y < 0, f"{context.op.name} raises an integer to a negative power")
    return result


@lowers("tf.DivNoNan")
def divide_or_zero(x: Tensor, y: Tensor) -> Tensor:
    return where(y.equals(0), 0, x / y)


@lowers("tf.MulNoNan")
def multiply_or_zero(x: Tensor, y: Tensor) -> Tensor:
    return where(y.equals(0), 0, x * y)


@lowers("tf.Xdivy")
def x_over_y(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x / y)


@lowers("tf.Xlogy")
def x_log_y(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x * apply("log", y))


@lowers("tf.Xlog1py")
def x_log1p_y(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x * apply("log1p", y))


@lowers("tf.LeftShift")
def left_shift(x: Tensor, y: Tensor) -> Tensor:
    return apply("shift_left", x, clamp(y, 0, x.dtype.itemsize * 8 - 1))


@lowers("tf.RightShift tfl.right_shift")
def right_shift(x: Tensor, y: Tensor) -> Tensor:
    function = "shift_right_arithmetic" if is_signed(x.dtype) else "shift_right_logical"
    return apply(function, x, clamp(y, 0, x.dtype.itemsize * 8 - 1))


@lowers("tf.AddN tf.AccumulateNV2 tfl.add_n")
def add_all(first: Tensor | TensorList, *rest: TracedValue) -> TracedValue:
    if isinstance(first, TensorList):  # An element that was never written counts as zeros.
        columns = zip(first.elements, *(other.elements for other in rest), strict=True)
        written = (list(filter(None, column)) for column in columns)
        return replace(first, elements=[add_all(*terms) if terms else None for terms in written])
    if any(x.shape != first.shape for x in rest):
        raise ShapeError(f"the operands must all be like {first}")
    return sum(rest, first)


@lowers("tf.ZerosLike tfl.zeros_like")
def zeros_like(x: Tensor | TensorList) -> TracedValue:
    if isinstance(x, TensorList):
        return replace(x, elements=[element and zeros_like(element) for element in x.elements])
    return full(x.shape, 0, x.dtype)


@lowers("tf.OnesLike")
def ones_like(x: Tensor) -> Tensor:
    return full(x.shape, 1, x.dtype)


_define_in_bulk()
