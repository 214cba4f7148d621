"""Lowers the ops that are particular to arith, math and ub, apart from integer arithmetic."""

import numpy as np

from ir.core import Op
from kernels.algebra import rounding
from kernels.algebra.arrays import convert, full, where, widen
from kernels.algebra.signless import signed
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import flags_of
from kernels.definitions.registry import RoundingRule, lowers
from kernels.ops.elementwise_comparisons import compare, is_nan
from kernels.ops.elementwise_division import truncate_divide
from kernels.primitives.builders import apply, constant
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where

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


@lowers("arith.maxnumf arith.minnumf")
def extreme_number(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    function = "maximum" if context.mnemonic == "maxnumf" else "minimum"
    return where(is_nan(a), b, where(is_nan(b), a, apply(function, a, b)))


lowers("math.exp2 hlo.exp2")(lambda x: apply("power", 2, x))
lowers("math.log2 hlo.log2")(lambda x: convert(apply("log", widen(x)) / np.log(2), x.dtype))
lowers("math.log10")(lambda x: apply("log", x) / np.log(10))
lowers("math.fma hlo.fma")(lambda a, b, c: a * b + c)
lowers("math.fpowi")(lambda x, n: apply("power", x, convert(signed(n), x.dtype)))
lowers("math.trunc")(lambda x: truncate_divide(x, constant(1, x.dtype)))


@lowers("ub.poison")
def poison(*, context: LoweringContext) -> Tensor:
    """Returns zeros that are marked as poison, which may stand for any value."""
    return poison_where(lambda: constant(True), full(context.shape(), 0, context.dtype()), "it comes from ub.poison")
