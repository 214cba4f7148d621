"""Defines the combining kinds, such as `add` and `maxui`, by which vector ops reduce and accumulate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kernels.algebra import arrays
from kernels.algebra.arrays import convert, where, widen
from kernels.algebra.signless import signed, unsigned, wrap_to
from kernels.ops.arith import extreme_number
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import DType, ShapeError, bit_width, is_float
from kernels.primitives.tensor import Tensor

# Each kind has a scalar function and an identity element.
_FLOAT_KINDS = {
    "add": ("add", -0.0),
    "mul": ("multiply", 1.0),
    "minimumf": ("minimum", math.inf),
    "maximumf": ("maximum", -math.inf),
    "minnumf": ("minimum", math.nan),
    "maxnumf": ("maximum", math.nan),
}


def _integer_kinds(width: int) -> dict[str, tuple[str, int]]:
    return {
        "add": ("add", 0),
        "mul": ("multiply", 1),
        "and": ("and", -1),
        "or": ("or", 0),
        "xor": ("xor", 0),
        "minsi": ("minimum", 2 ** (width - 1) - 1),
        "maxsi": ("maximum", -(2 ** (width - 1))),
        "minui": ("minimum", 2**width - 1),
        "maxui": ("maximum", 0),
    }


@dataclass(frozen=True)
class CombiningKind:
    """A CombiningKind combines elements of `dtype`. It computes on what `working` gives, and `stored` converts back."""

    name: str
    dtype: DType
    function: str
    identity: float

    @staticmethod
    def of(name: str, dtype: DType) -> "CombiningKind":
        kinds = _FLOAT_KINDS if is_float(dtype) else _integer_kinds(bit_width(dtype))
        if name not in kinds:
            raise ShapeError(f"the kind {name} is not defined on {dtype.name}")
        return CombiningKind(name, dtype, *kinds[name])

    def working(self, x: Tensor) -> Tensor:
        """Widens a narrow float, and reads an integer with the sign that the kind gives it."""
        if x.dtype != self.dtype:
            raise ShapeError(f"{x} cannot be combined with elements of {self.dtype.name}")
        if is_float(self.dtype):
            return widen(x)
        return unsigned(x) if self.name.endswith("ui") else signed(x)

    def stored(self, x: Tensor) -> Tensor:
        return convert(x, self.dtype) if is_float(self.dtype) else wrap_to(x, self.dtype)

    def combine(self, a: Tensor, b: Tensor) -> Tensor:
        """Combines two working values."""
        return extreme_number(self.function, a, b) if self.name.endswith("numf") else apply(self.function, a, b)

    def reduce(self, x: Tensor, axes: Sequence[int], accumulator: Tensor | None, mask: Tensor | None) -> Tensor:
        """Reduces the lanes of `x` that the mask leaves on, and combines the outcome with the accumulator."""
        x = self.working(x)
        identity = constant(self.identity, x.dtype)
        if mask is not None:
            x = where(mask, x, identity)
        if axes:
            (x,) = arrays.reduce([x], [identity], axes, self.combine)
        if accumulator is None:
            return self.stored(x)
        if accumulator.shape != x.shape:
            raise ShapeError(f"its accumulator must have the shape {list(x.shape)}, but is {accumulator}")
        return self.stored(self.combine(self.working(accumulator), x))
