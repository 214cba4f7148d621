"""Lowers the ops that are particular to the complex dialect. The `elementwise` files have the others."""

from collections.abc import Sequence

from kernels.algebra.arrays import convert
from kernels.algebra.signless import signed
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


@lowers("complex.constant")
def complex_constant(*, context: LoweringContext, value: Sequence[float]) -> Tensor:
    if not isinstance(value, list) or len(value) != 2:
        raise ShapeError("its value must be a real and an imaginary part")
    return constant(complex(*value), context.dtype())


@lowers("complex.powi")
def integer_power(z: Tensor, exponent: Tensor) -> Tensor:
    return apply("power", z, convert(signed(exponent), z.dtype))


lowers("complex.eq")(lambda a, b: a.equals(b))
lowers("complex.neq")(lambda a, b: ~a.equals(b))
