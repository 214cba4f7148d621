"""Defines elementwise arithmetic, math functions and bitwise ops, under their names in every dialect.

Comparisons, conversions, complex numbers, division and special functions each have an `elementwise_*` file.
"""

from collections.abc import Sequence

from kernels.algebra import bits
from kernels.algebra.arrays import align_ranks, clamp, convert, full, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.lists import TensorList
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import apply, join_parts, parts
from kernels.primitives.complex import conjugate, magnitude
from kernels.primitives.dtypes import ShapeError, is_integer, is_signed
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

# These tables map a scalar function of the primitives to the ops that compute exactly it.
_UNARY = {
    "abs": "hlo.abs tf.Abs math.absf tfl.abs tf.ComplexAbs tfl.complex_abs complex.abs",
    "acos": "chlo.acos tf.Acos mhlo.acos math.acos",
    "acosh": "chlo.acosh tf.Acosh mhlo.acosh math.acosh",
    "asin": "chlo.asin tf.Asin mhlo.asin math.asin",
    "asinh": "chlo.asinh tf.Asinh mhlo.asinh math.asinh",
    "atan": "chlo.atan tf.Atan math.atan",
    "atanh": "chlo.atanh tf.Atanh mhlo.atanh math.atanh",
    "cbrt": "hlo.cbrt math.cbrt",
    "ceil": "hlo.ceil tf.Ceil math.ceil tfl.ceil",
    "clz": "hlo.count_leading_zeros",
    "cos": "hlo.cosine tf.Cos math.cos tfl.cos complex.cos",
    "cosh": "chlo.cosh tf.Cosh mhlo.cosh math.cosh",
    "erf": "chlo.erf mhlo.erf tf.Erf math.erf",
    "erfc": "chlo.erfc tf.Erfc math.erfc",
    "exp": "hlo.exponential tf.Exp math.exp tfl.exp complex.exp",
    "expm1": "hlo.exponential_minus_one tf.Expm1 math.expm1 complex.expm1",
    "floor": "hlo.floor tf.Floor math.floor tfl.floor",
    "lgamma": "chlo.lgamma tf.Lgamma",
    "log": "hlo.log tf.Log math.log tfl.log complex.log",
    "log1p": "hlo.log_plus_one tf.Log1p math.log1p complex.log1p",
    "negate": "hlo.negate tf.Neg arith.negf tfl.neg complex.neg",
    "not": "hlo.not tf.Invert tf.LogicalNot tfl.logical_not",
    "popcount": "hlo.popcnt",
    "round": "hlo.round_nearest_afz math.round",
    "rsqrt": "hlo.rsqrt tf.Rsqrt math.rsqrt tfl.rsqrt complex.rsqrt",
    "sin": "hlo.sine tf.Sin math.sin tfl.sin complex.sin",
    "sinh": "chlo.sinh tf.Sinh mhlo.sinh math.sinh",
    "sqrt": "hlo.sqrt tf.Sqrt math.sqrt tfl.sqrt complex.sqrt",
    "tan": "hlo.tan chlo.tan tf.Tan math.tan complex.tan",
    "tanh": "hlo.tanh tf.Tanh math.tanh tfl.tanh complex.tanh",
}
_BINARY = {
    "add": "hlo.add tf.Add tf.AddV2 arith.addf chlo.broadcast_add complex.add",
    "and": "hlo.and tf.BitwiseAnd tf.LogicalAnd arith.andi chlo.broadcast_and tfl.logical_and index.and",
    "atan2": "hlo.atan2 tf.Atan2 chlo.broadcast_atan2 tfl.atan2 math.atan2 complex.atan2",
    "copysign": "math.copysign",
    "divide": "hlo.divide arith.divf chlo.broadcast_divide complex.div",
    "maximum": "hlo.maximum tf.Maximum arith.maximumf chlo.broadcast_maximum tfl.maximum",
    "minimum": "hlo.minimum tf.Minimum arith.minimumf chlo.broadcast_minimum tfl.minimum",
    "multiply": "hlo.multiply tf.Mul arith.mulf chlo.broadcast_multiply complex.mul",
    "or": "hlo.or tf.BitwiseOr tf.LogicalOr arith.ori chlo.broadcast_or tfl.logical_or index.or",
    "power": "hlo.power math.powf chlo.broadcast_power complex.pow",
    "remainder": "hlo.remainder arith.remf chlo.broadcast_remainder",
    "shift_left": "hlo.shift_left chlo.broadcast_shift_left",
    "shift_right_arithmetic": "hlo.shift_right_arithmetic chlo.broadcast_shift_right_arithmetic",
    "shift_right_logical": "hlo.shift_right_logical chlo.broadcast_shift_right_logical",
    "subtract": "hlo.subtract tf.Sub arith.subf chlo.broadcast_subtract complex.sub",
    "xor": "hlo.xor tf.BitwiseXor arith.xori chlo.broadcast_xor tfl.bitwise_xor index.xor",
}


def _define_unary(function: str, op_names: str) -> None:
    lowers(op_names)(lambda x: apply(function, x))


def _define_binary(function: str, op_names: str) -> None:
    @lowers(op_names)
    def lower(x: Tensor, y: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
        return apply(function, *align_ranks(x, y, broadcast_dimensions))


for _function, _op_names in _UNARY.items():
    _define_unary(_function, _op_names)
for _function, _op_names in _BINARY.items():
    _define_binary(_function, _op_names)

lowers("chlo.mulhi hlo.mulhi")(bits.multiply_high)


@lowers("chlo.next_after chlo.broadcast_next_after tf.NextAfter")
def next_after(x: Tensor, toward: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
    return bits.next_after(*align_ranks(x, toward, broadcast_dimensions))


@lowers("tf.PopulationCount")
def population_count(x: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(apply("popcount", x), context.dtype())


@lowers("hlo.clamp")
def hlo_clamp(low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return clamp(x, low, high)


@lowers("tf.ClipByValue")
def clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return join_parts(*map(clip_by_value, parts(x), parts(low), parts(high)))
    return apply("maximum", apply("minimum", x, high), low)


@lowers("hlo.sign tf.Sign tfl.sign complex.sign")
def sign(x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return where(x.equals(0), 0, join_parts(*(part / magnitude(x) for part in parts(x))))
    one = full(x.shape, 1, x.dtype)
    return where(x > 0, one, where(x < 0, -one, x))


@lowers("hlo.round_nearest_even tf.Rint tf.Round tfl.round math.roundeven")
def round_nearest_even(x: Tensor) -> Tensor:
    return x if is_integer(x.dtype) else apply("rint", x)


@lowers("chlo.square tf.Square tfl.square")
def square(x: Tensor) -> Tensor:
    return x * x


@lowers("tf.SquaredDifference tfl.squared_difference")
def squared_difference(x: Tensor, y: Tensor) -> Tensor:
    return (x - y) * conjugate(x - y)


@lowers("tf.Pow tfl.pow")
def power(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = apply("power", x, y)
    if is_signed(y.dtype) and result.size:
        trap_where(lambda: y < 0, f"{context.op.name} raises an integer to a negative power")
    return result


@lowers("tf.MulNoNan")
def mul_no_nan(x: Tensor, y: Tensor) -> Tensor:
    return where(y.equals(0), 0, x * y)


@lowers("tf.Xlogy")
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x * apply("log", y))


@lowers("tf.Xlog1py")
def xlog1py(x: Tensor, y: Tensor) -> Tensor:
    return where(x.equals(0), 0, x * apply("log1p", y))


@lowers("tf.LeftShift")
def left_shift(x: Tensor, y: Tensor) -> Tensor:
    return apply("shift_left", x, clamp(y, 0, x.dtype.itemsize * 8 - 1))


@lowers("tf.RightShift tfl.right_shift")
def right_shift(x: Tensor, y: Tensor) -> Tensor:
    function = "shift_right_arithmetic" if is_signed(x.dtype) else "shift_right_logical"
    return apply(function, x, clamp(y, 0, x.dtype.itemsize * 8 - 1))


@lowers("tf.AddN tf.AccumulateNV2 tfl.add_n")
def add_n(first: Tensor | TensorList, *rest: TracedValue) -> TracedValue:
    if isinstance(first, TensorList):
        if isinstance(first.contents, Tensor) and all(other.is_dense for other in rest):
            return first.holding(add_n(first.contents, *(other.contents for other in rest)))
        sums = []
        for terms in zip(first.elements, *(other.elements for other in rest), strict=True):
            # An element that was never written counts as zeros.
            written = [term for term in terms if term is not None]
            sums.append(add_n(*written) if written else None)
        return first.holding(sums)
    if any(x.shape != first.shape for x in rest):
        raise ShapeError(f"the operands must all be like {first}")
    return sum(rest, first)


@lowers("chlo.constant_like")
def constant_like(x: Tensor, *, context: LoweringContext, value: float) -> Tensor:
    return full(x.shape, value, context.dtype())


@lowers("tf.ZerosLike tfl.zeros_like")
def zeros_like(x: Tensor | TensorList) -> TracedValue:
    if isinstance(x, TensorList):
        if isinstance(x.contents, Tensor):
            return x.holding(zeros_like(x.contents))
        return x.holding([None if element is None else zeros_like(element) for element in x.elements])
    return full(x.shape, 0, x.dtype)


@lowers("tf.OnesLike")
def ones_like(x: Tensor) -> Tensor:
    return full(x.shape, 1, x.dtype)
