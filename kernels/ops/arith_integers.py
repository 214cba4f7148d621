"""Defines the integer ops of arith, index and math.

Their types are signless, and some operands give poison or undefined behaviour.
"""

from collections.abc import Callable

import numpy as np

from kernels.algebra.arrays import convert, widen
from kernels.algebra.signless import multiply_high, signed, unsigned, wrap_to
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import flags_of
from kernels.definitions.registry import lowers
from kernels.ops.elementwise_comparisons import compare
from kernels.ops.elementwise_division import floor_divide
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import BOOL, I64, bit_width
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where, trap_where

Condition = Callable[[], Tensor]

_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_DIVISIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "divsi": lambda a, b: a / b,
    "divui": lambda a, b: a / b,
    "remsi": lambda a, b: apply("remainder", a, b),
    "remui": lambda a, b: apply("remainder", a, b),
    "floordivsi": floor_divide,
    "ceildivsi": lambda a, b: floor_divide(a, b) + convert(_has_remainder(a, b), a.dtype),
    "ceildivui": lambda a, b: a / b + convert(_has_remainder(a, b), a.dtype),
}
# The index dialect has these of arith's ops under other names.
_ARITH_MNEMONICS = {
    **{f"{stem}{sign}": f"{stem}{sign}i" for stem in ("div", "rem", "ceildiv", "max", "min", "shr") for sign in "su"},
    "floordivs": "floordivsi",
    "castu": "index_castui",
}


def _arith_mnemonic(context: LoweringContext) -> str:
    return _ARITH_MNEMONICS.get(context.mnemonic, context.mnemonic)


def _has_remainder(a: Tensor, b: Tensor) -> Tensor:
    return ~apply("remainder", a, b).equals(0)


def _interpretation(context: LoweringContext) -> Callable[[Tensor], Tensor]:
    """Returns the function that reads the op's operands as unsigned or as signed, by the suffix of its name."""
    return unsigned if _arith_mnemonic(context).endswith("ui") else signed


def _apply_signed(function: str, a: Tensor, b: Tensor) -> Tensor:
    """Applies a scalar function to the operands as signed integers, and wraps the result to their type."""
    return wrap_to(apply(function, signed(a), signed(b)), a.dtype)


def _poison_on_overflow(result: Tensor, context: LoweringContext, nsw: Condition, nuw: Condition) -> Tensor:
    """Poisons the result where it overflows as signed (`nsw`) or as unsigned (`nuw`), if the op has that flag."""
    flags = flags_of(context.op, "overflowFlags")
    for flag, overflows in (("nsw", nsw), ("nuw", nuw)):
        if flag in flags:
            result = poison_where(overflows, result, f"{context.op.name} overflows with {flag}")
    return result


@lowers("arith.addi index.add", reads="overflowFlags")
def add(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    total = _apply_signed("add", a, b)
    return _poison_on_overflow(
        total, context, nsw=lambda: signed((a ^ total) & (b ^ total)) < 0, nuw=lambda: unsigned(total) < unsigned(a)
    )


@lowers("arith.subi index.sub", reads="overflowFlags")
def subtract(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    result = _apply_signed("subtract", a, b)
    return _poison_on_overflow(
        result, context, nsw=lambda: signed((a ^ b) & (a ^ result)) < 0, nuw=lambda: unsigned(a) < unsigned(b)
    )


@lowers("arith.muli index.mul", reads="overflowFlags")
def multiply(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    product = _apply_signed("multiply", a, b)

    def overflows_signed() -> Tensor:
        sign_bits = apply("shift_right_arithmetic", signed(product), bit_width(a.dtype) - 1)
        return ~signed(multiply_high(a, b, as_signed=True)).equals(sign_bits)

    def overflows_unsigned() -> Tensor:
        return ~multiply_high(a, b, as_signed=False).equals(0)

    return _poison_on_overflow(product, context, nsw=overflows_signed, nuw=overflows_unsigned)


@lowers("arith.addui_extended")
def add_extended(a: Tensor, b: Tensor) -> list[Tensor]:
    total = _apply_signed("add", a, b)
    return [total, unsigned(total) < unsigned(a)]


@lowers("arith.mulsi_extended arith.mului_extended")
def multiply_extended(a: Tensor, b: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return [_apply_signed("multiply", a, b), multiply_high(a, b, as_signed=context.mnemonic == "mulsi_extended")]


@lowers(*(f"arith.{kind}" for kind in _DIVISIONS))
@lowers("index.divs index.divu index.rems index.remu index.floordivs index.ceildivs index.ceildivu")
def divide(a: Tensor, b: Tensor, *, context: LoweringContext, isExact: bool = False) -> Tensor:
    name, interpret = context.op.name, _interpretation(context)
    x, y = interpret(a), interpret(b)
    trap_where(lambda: y.equals(0), f"{name} divides by zero")
    if interpret is signed:
        least = -(2 ** (bit_width(a.dtype) - 1))
        trap_where(lambda: x.equals(least) & y.equals(-1), f"{name} divides the least integer by -1")
    result = wrap_to(_DIVISIONS[_arith_mnemonic(context)](x, y), a.dtype)
    if isExact:
        return poison_where(lambda: _has_remainder(x, y), result, f"{name} leaves a remainder with exact")
    return result


@lowers("arith.maxsi arith.maxui index.maxs index.maxu")
def maximum(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    interpret = _interpretation(context)
    return wrap_to(apply("maximum", interpret(a), interpret(b)), a.dtype)


@lowers("arith.minsi arith.minui index.mins index.minu")
def minimum(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    interpret = _interpretation(context)
    return wrap_to(apply("minimum", interpret(a), interpret(b)), a.dtype)


def _shift(function: str, x: Tensor, distance: Tensor) -> Tensor:
    if x.dtype == BOOL:  # Only a shift by 0 is defined.
        return x if function == "shift_right_arithmetic" else x & ~distance
    return apply(function, x, distance)


def _poison_on_overshift(result: Tensor, distance: Tensor, context: LoweringContext) -> Tensor:
    """Poisons the result of a shift by the bit width or more."""
    width = bit_width(result.dtype)
    return poison_where(
        lambda: unsigned(distance) >= width, result, f"{context.op.name} shifts by {width} bits or more"
    )


@lowers("arith.shli index.shl", reads="overflowFlags")
def shift_left(x: Tensor, distance: Tensor, *, context: LoweringContext) -> Tensor:
    moved = _shift("shift_left", x, distance)
    return _poison_on_overflow(
        _poison_on_overshift(moved, distance, context),
        context,
        nsw=lambda: ~_shift("shift_right_arithmetic", moved, distance).equals(x),
        nuw=lambda: ~_shift("shift_right_logical", moved, distance).equals(x),
    )


@lowers("arith.shrsi arith.shrui index.shrs index.shru")
def shift_right(x: Tensor, distance: Tensor, *, context: LoweringContext, isExact: bool = False) -> Tensor:
    is_arithmetic = _arith_mnemonic(context) == "shrsi"
    moved = _shift("shift_right_arithmetic" if is_arithmetic else "shift_right_logical", x, distance)
    result = _poison_on_overshift(moved, distance, context)
    if isExact:
        reason = f"{context.op.name} drops a set bit with exact"
        return poison_where(lambda: ~_shift("shift_left", moved, distance).equals(x), result, reason)
    return result


@lowers("arith.cmpi")
def compare_integers(a: Tensor, b: Tensor, *, predicate: int | str) -> Tensor:
    name = predicate if isinstance(predicate, str) else _PREDICATES[predicate]
    interpret = unsigned if name.startswith("u") else signed
    direction = name[-2:].upper()  # Both `slt` and `ult` compare as `LT`.
    return compare(interpret(a), interpret(b), comparison_direction=direction)


lowers("index.cmp")(lambda a, b, *, pred: compare_integers(a, b, predicate=pred))
lowers("index.sizeof")(lambda: constant(bit_width(I64), I64))


@lowers("arith.extsi arith.index_cast arith.extui arith.index_castui index.casts index.castu")
def extend(x: Tensor, *, context: LoweringContext) -> Tensor:
    return wrap_to(_interpretation(context)(x), context.dtype())


@lowers("arith.trunci", reads="overflowFlags")
def truncate(x: Tensor, *, context: LoweringContext) -> Tensor:
    narrow = wrap_to(signed(x), context.dtype())

    def loses_bits(interpret: Callable[[Tensor], Tensor]) -> Tensor:
        return ~wrap_to(interpret(narrow), x.dtype).equals(x)

    return _poison_on_overflow(narrow, context, nsw=lambda: loses_bits(signed), nuw=lambda: loses_bits(unsigned))


@lowers("arith.sitofp arith.uitofp")
def to_float(x: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(signed(x) if context.mnemonic == "sitofp" else unsigned(x), context.dtype())


@lowers("arith.fptosi arith.fptoui")
def from_float(x: Tensor, *, context: LoweringContext) -> Tensor:
    dtype = context.dtype()
    width = bit_width(dtype)
    if context.mnemonic == "fptosi":
        least, limit = -(2.0 ** (width - 1)), 2.0 ** (width - 1)
        result = wrap_to(convert(x, I64), BOOL) if dtype == BOOL else convert(x, dtype)
    else:
        least, limit = 0.0, 2.0**width
        result = wrap_to(convert(x, np.dtype("u8")), dtype)

    def is_out_of_range() -> Tensor:
        # Both bounds are powers of two, which f32 holds exactly. A NaN fails either test.
        return ~((apply("ceil", widen(x)) >= least) & (widen(x) < limit))

    return poison_where(is_out_of_range, result, f"{context.op.name} is given a number that {width} bits cannot hold")


@lowers("math.ipowi")
def power(base: Tensor, exponent: Tensor) -> Tensor:
    trap_where(lambda: base.equals(0) & (signed(exponent) < 0), "math.ipowi raises 0 to a negative power")
    return _apply_signed("power", base, exponent)


@lowers("math.absi")
def absolute(x: Tensor) -> Tensor:
    return wrap_to(apply("abs", signed(x)), x.dtype)


@lowers("math.ctpop")
def population_count(x: Tensor) -> Tensor:
    return x if x.dtype == BOOL else apply("popcount", x)


@lowers("math.ctlz")
def count_leading_zeros(x: Tensor) -> Tensor:
    return ~x if x.dtype == BOOL else apply("clz", x)


@lowers("math.cttz")
def count_trailing_zeros(x: Tensor) -> Tensor:
    return ~x if x.dtype == BOOL else apply("popcount", ~x & (x - 1))
