"""The integer ops of arith and math. Their types have no sign, and some inputs make poison or undefined behaviour."""

from collections.abc import Callable

import numpy as np

from kernels.algebra.arrays import convert, widened
from kernels.algebra.signless import signed, unsigned, upper_half, wrapped
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import flags_of
from kernels.definitions.registry import lowers
from kernels.ops.elementwise import compare, floor_divide
from kernels.primitives.builders import apply
from kernels.primitives.tensor import BOOL, I64, Tensor, bit_width
from kernels.primitives.undefined import poison_where, trap_where

Condition = Callable[[], Tensor]

_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_DIVISIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "divsi": lambda a, b: a / b,
    "divui": lambda a, b: a / b,
    "remsi": lambda a, b: apply("remainder", a, b),
    "remui": lambda a, b: apply("remainder", a, b),
    "floordivsi": floor_divide,
    "ceildivsi": lambda a, b: floor_divide(a, b) + convert(_leaves_a_remainder(a, b), a.dtype),
    "ceildivui": lambda a, b: a / b + convert(_leaves_a_remainder(a, b), a.dtype),
}


def _leaves_a_remainder(a: Tensor, b: Tensor) -> Tensor:
    return ~apply("remainder", a, b).equals(0)


def _reader(context: LoweringContext) -> Callable[[Tensor], Tensor]:
    return unsigned if context.kind.endswith("ui") else signed


def _on_signed(function: str, a: Tensor, b: Tensor) -> Tensor:
    return wrapped(apply(function, signed(a), signed(b)), a.dtype)


def _unless_it_wraps(result: Tensor, context: LoweringContext, nsw: Condition, nuw: Condition) -> Tensor:
    flags = flags_of(context.op, "overflowFlags")
    for flag, wraps in (("nsw", nsw), ("nuw", nuw)):
        if flag in flags:
            result = poison_where(wraps, result, f"{context.op.name} overflows with {flag}")
    return result


@lowers("arith.addi", reads="overflowFlags")
def add(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    total = _on_signed("add", a, b)
    return _unless_it_wraps(
        total, context, nsw=lambda: signed((a ^ total) & (b ^ total)) < 0, nuw=lambda: unsigned(total) < unsigned(a)
    )


@lowers("arith.subi", reads="overflowFlags")
def subtract(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    rest = _on_signed("subtract", a, b)
    return _unless_it_wraps(
        rest, context, nsw=lambda: signed((a ^ b) & (a ^ rest)) < 0, nuw=lambda: unsigned(a) < unsigned(b)
    )


@lowers("arith.muli", reads="overflowFlags")
def multiply(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    product = _on_signed("multiply", a, b)

    def wraps_as_signed() -> Tensor:
        sign_bits = apply("shift_right_arithmetic", signed(product), bit_width(a.dtype) - 1)
        return ~signed(upper_half(a, b, as_signed=True)).equals(sign_bits)

    return _unless_it_wraps(product, context, wraps_as_signed, nuw=lambda: ~upper_half(a, b, as_signed=False).equals(0))


@lowers("arith.addui_extended")
def add_with_carry(a: Tensor, b: Tensor) -> list[Tensor]:
    total = _on_signed("add", a, b)
    return [total, unsigned(total) < unsigned(a)]


@lowers("arith.mulsi_extended arith.mului_extended")
def multiply_in_full(a: Tensor, b: Tensor, *, context: LoweringContext) -> list[Tensor]:
    return [_on_signed("multiply", a, b), upper_half(a, b, as_signed=context.kind == "mulsi_extended")]


@lowers(*(f"arith.{kind}" for kind in _DIVISIONS))
def divide(a: Tensor, b: Tensor, *, context: LoweringContext, isExact: bool = False) -> Tensor:
    name, read = context.op.name, _reader(context)
    x, y = read(a), read(b)
    trap_where(lambda: y.equals(0), f"{name} divides by zero")
    if read is signed:
        least = -(1 << bit_width(a.dtype) - 1)
        trap_where(lambda: x.equals(least) & y.equals(-1), f"{name} divides the least integer by -1")
    result = wrapped(_DIVISIONS[context.kind](x, y), a.dtype)
    if isExact:
        return poison_where(lambda: _leaves_a_remainder(x, y), result, f"{name} leaves a remainder with exact")
    return result


@lowers("arith.maxsi arith.maxui arith.minsi arith.minui")
def extreme(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    read, function = _reader(context), "maximum" if context.kind.startswith("max") else "minimum"
    return wrapped(apply(function, read(a), read(b)), a.dtype)


def _shifted(function: str, x: Tensor, distance: Tensor) -> Tensor:
    if x.dtype == BOOL:  # Only a shift by 0 is defined.
        return x if function == "shift_right_arithmetic" else x & ~distance
    return apply(function, x, distance)


def _unless_too_far(result: Tensor, distance: Tensor, context: LoweringContext) -> Tensor:
    width = bit_width(result.dtype)
    return poison_where(
        lambda: unsigned(distance) >= width, result, f"{context.op.name} shifts by {width} bits or more"
    )


@lowers("arith.shli", reads="overflowFlags")
def shift_left(x: Tensor, distance: Tensor, *, context: LoweringContext) -> Tensor:
    moved = _shifted("shift_left", x, distance)
    return _unless_it_wraps(
        _unless_too_far(moved, distance, context),
        context,
        nsw=lambda: ~_shifted("shift_right_arithmetic", moved, distance).equals(x),
        nuw=lambda: ~_shifted("shift_right_logical", moved, distance).equals(x),
    )


@lowers("arith.shrsi arith.shrui")
def shift_right(x: Tensor, distance: Tensor, *, context: LoweringContext, isExact: bool = False) -> Tensor:
    moved = _shifted("shift_right_arithmetic" if context.kind == "shrsi" else "shift_right_logical", x, distance)
    result = _unless_too_far(moved, distance, context)
    if isExact:
        reason = f"{context.op.name} drops a set bit with exact"
        return poison_where(lambda: ~_shifted("shift_left", moved, distance).equals(x), result, reason)
    return result


@lowers("arith.cmpi")
def compare_integers(a: Tensor, b: Tensor, *, predicate: int | str) -> Tensor:
    name = predicate if isinstance(predicate, str) else _PREDICATES[predicate]
    read = unsigned if name.startswith("u") else signed
    return compare(read(a), read(b), comparison_direction=name[-2:].upper())


@lowers("arith.extsi arith.index_cast arith.extui arith.index_castui")
def resize(x: Tensor, *, context: LoweringContext) -> Tensor:
    return wrapped(_reader(context)(x), context.dtype())


@lowers("arith.trunci", reads="overflowFlags")
def truncate(x: Tensor, *, context: LoweringContext) -> Tensor:
    narrow = wrapped(signed(x), context.dtype())

    def loses_bits(read: Callable[[Tensor], Tensor]) -> Tensor:
        return ~wrapped(read(narrow), x.dtype).equals(x)

    return _unless_it_wraps(narrow, context, nsw=lambda: loses_bits(signed), nuw=lambda: loses_bits(unsigned))


@lowers("arith.sitofp arith.uitofp")
def to_float(x: Tensor, *, context: LoweringContext) -> Tensor:
    return convert(signed(x) if context.kind == "sitofp" else unsigned(x), context.dtype())


@lowers("arith.fptosi arith.fptoui")
def from_float(x: Tensor, *, context: LoweringContext) -> Tensor:
    dtype, width = context.dtype(), bit_width(context.dtype())
    if context.kind == "fptosi":
        low, past = -(2.0 ** (width - 1)), 2.0 ** (width - 1)
        result = wrapped(convert(x, I64), BOOL) if dtype == BOOL else convert(x, dtype)
    else:
        low, past = 0.0, 2.0**width
        result = wrapped(convert(x, np.dtype("u8")), dtype)

    def is_outside() -> Tensor:
        """Both bounds are powers of two, which f32 holds exactly. A NaN fails either test."""
        return ~((apply("ceil", widened(x)) >= low) & (widened(x) < past))

    return poison_where(is_outside, result, f"{context.op.name} is given a number that {width} bits cannot hold")


@lowers("math.ipowi")
def power(base: Tensor, exponent: Tensor) -> Tensor:
    trap_where(lambda: base.equals(0) & (signed(exponent) < 0), "math.ipowi raises 0 to a negative power")
    return _on_signed("power", base, exponent)


@lowers("math.absi")
def absolute(x: Tensor) -> Tensor:
    return wrapped(apply("abs", signed(x)), x.dtype)


@lowers("math.ctpop")
def count_ones(x: Tensor) -> Tensor:
    return x if x.dtype == BOOL else apply("popcount", x)


@lowers("math.ctlz")
def count_leading_zeros(x: Tensor) -> Tensor:
    return ~x if x.dtype == BOOL else apply("clz", x)


@lowers("math.cttz")
def count_trailing_zeros(x: Tensor) -> Tensor:
    return ~x if x.dtype == BOOL else apply("popcount", ~x & (x - 1))
