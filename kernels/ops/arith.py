"""Lowers the ops that are particular to arith, math and ub, apart from integer arithmetic."""

import numpy as np

from ir.builtin.types import Type
from ir.core import Op
from kernels.algebra import rounding
from kernels.algebra.arrays import clamp, convert, where, widen
from kernels.algebra.signless import signed
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import flags_of, with_fast_math
from kernels.definitions.registry import RoundingRule, lowers
from kernels.ops.elementwise_comparisons import compare, is_finite, is_nan
from kernels.ops.elementwise_division import truncate_divide
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import DType, type_info
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where, uninitialized

_FLOAT_PREDICATES = ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"]
_FLOAT_PREDICATES += ["ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"]


@lowers("arith.cmpf")
def compare_floats(a: Tensor, b: Tensor, *, predicate: int | str) -> Tensor:
    name = predicate if isinstance(predicate, str) else _FLOAT_PREDICATES[predicate]
    unordered = is_nan(a) | is_nan(b)
    by_nans = {"false": unordered & ~unordered, "true": unordered | ~unordered, "ord": ~unordered, "uno": unordered}
    if name in by_nans:
        return by_nans[name]
    return where(unordered, name.startswith("u"), compare(a, b, comparison_direction=name[1:].upper()))


def _truncation_rule(op: Op) -> RoundingRule:
    if not {"contract", "fast"}.isdisjoint(flags_of(op, "fastmath")):
        return RoundingRule.CONTRACTIBLE
    return RoundingRule.EXACT if op.get("roundingmode") else RoundingRule.DEFAULT


@lowers("arith.truncf", rounding=_truncation_rule)
def truncate_float(x: Tensor, *, context: LoweringContext, roundingmode: int = 0) -> Tensor:
    result = rounding.round_to(x, context.dtype(), rounding.MODES[roundingmode])
    if result.dtype.name == "float8_e8m0fnu":
        return poison_where(lambda: x <= 0, result, "f8E8M0FNU has no zero and no sign")
    return result


def _scale_factor(scale: Tensor, dtype: DType, context: LoweringContext) -> Tensor:
    """Rounds a scale to a power of two, as f8E8M0FNU holds it, and converts that to `dtype`."""
    exponent_type = Type.of("f8E8M0FNU").dtype
    assert exponent_type is not None
    if scale.dtype == exponent_type:
        return convert(scale, dtype)
    factor = convert(convert(scale, exponent_type), dtype)
    return poison_where(lambda: scale <= 0, factor, f"{context.op.name} is given a scale that is not positive")


@lowers("arith.scaling_extf")
def scaling_extend(x: Tensor, scale: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(x, context.dtype()) * _scale_factor(scale, context.dtype(), context)


@lowers("arith.scaling_truncf")
def scaling_truncate(x: Tensor, scale: Tensor, *, context: LoweringContext, roundingmode: int = 0) -> Tensor:
    return truncate_float(x / _scale_factor(scale, x.dtype, context), context=context, roundingmode=roundingmode)


def extreme_number(function: str, a: Tensor, b: Tensor) -> Tensor:
    """Applies `maximum` or `minimum`, but gives a NaN only if both operands are NaN."""
    return where(is_nan(a), b, where(is_nan(b), a, apply(function, a, b)))


@lowers("math.clampf")
def clamp_float(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Clamps to `[low, high]`. LLVM 22's description and expansion have the bounds exchanged, which is a mistake."""
    return poison_where(lambda: low > high, clamp(x, low, high), "math.clampf has its lower bound above its upper")


@lowers("math.isnormal")
def is_normal(x: Tensor) -> Tensor:
    return is_finite(x) & (apply("abs", widen(x)) >= float(type_info(x.dtype).tiny))


@lowers("math.sincos")
def sine_and_cosine(x: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return [with_fast_math(context.op, [x], apply(function, x)) for function in ("sin", "cos")]


lowers("arith.maxnumf")(lambda a, b: extreme_number("maximum", a, b))
lowers("arith.minnumf")(lambda a, b: extreme_number("minimum", a, b))
lowers("math.exp2 hlo.exp2")(lambda x: apply("power", 2, x))
lowers("math.log2 hlo.log2")(lambda x: convert(apply("log", widen(x)) / np.log(2), x.dtype))
lowers("math.log10")(lambda x: apply("log", x) / np.log(10))
lowers("math.fma hlo.fma")(lambda a, b, c: a * b + c)
lowers("math.fpowi")(lambda x, n: apply("power", x, convert(signed(n), x.dtype)))
lowers("math.trunc")(lambda x: truncate_divide(x, constant(1, x.dtype)))


@lowers("ub.poison")
def poison(*, context: LoweringContext) -> Tensor:
    return uninitialized(context.shape(), context.dtype(), "it comes from ub.poison")
