"""Defines tosa's ops on `!tosa.shape` values, each of which is a vector of i64."""

from collections.abc import Callable

from kernels.algebra.arrays import concrete_int, slice_in_dim
from kernels.definitions.context import LoweringContext
from kernels.ops.tosa.operands import checked_axis, lowers_tosa
from kernels.primitives.builders import apply, concatenate, constant
from kernels.primitives.dtypes import I64
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

_ARITHMETIC = {
    "add_shape": "add",
    "max_shape": "maximum",
    "min_shape": "minimum",
    "mul_shape": "multiply",
    "sub_shape": "subtract",
}
_DIVISIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "div_ceil_shape": lambda a, b: (a + b - 1) / b,
    "div_floor_shape": lambda a, b: a / b,
    "mod_shape": lambda a, b: apply("remainder", a, b),
}


@lowers_tosa(*(f"tosa.{mnemonic}" for mnemonic in _ARITHMETIC))
def arithmetic(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    return apply(_ARITHMETIC[context.mnemonic], a, b)


@lowers_tosa(*(f"tosa.{mnemonic}" for mnemonic in _DIVISIONS))
def divide(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    trap_where(lambda: (a < 0) | (b < 1), f"{context.op.name} is given a negative size, or a divisor below 1")
    return _DIVISIONS[context.mnemonic](a, b)


@lowers_tosa("tosa.exp2_shape")
def exp2(exponents: Tensor) -> Tensor:
    trap_where(lambda: (exponents < 0) | (exponents > 62), "tosa.exp2_shape is given an exponent outside 0 to 62")
    return apply("shift_left", 1, exponents)


@lowers_tosa("tosa.log2_ceil_shape tosa.log2_floor_shape")
def log2(sizes: Tensor, *, context: LoweringContext) -> Tensor:
    trap_where(lambda: sizes < 1, f"{context.op.name} is given a size below 1")
    if context.mnemonic == "log2_ceil_shape":
        return 64 - apply("clz", sizes - 1)
    return 63 - apply("clz", sizes)


@lowers_tosa("tosa.dim")
def dim(x: Tensor, *, axis: int) -> Tensor:
    return constant([x.shape[checked_axis(axis, x)]], I64)


@lowers_tosa("tosa.concat_shape")
def concatenate_shapes(*shapes: Tensor) -> Tensor:
    return concatenate([constant([], I64), *shapes], 0)


@lowers_tosa("tosa.slice_shape")
def slice_shape(shape: Tensor, start: Tensor, size: Tensor) -> Tensor:
    first = concrete_int(start)
    return slice_in_dim(shape, 0, range(first, first + concrete_int(size)))
