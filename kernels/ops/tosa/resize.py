"""Defines `tosa.resize`, which samples each of the two spatial axes at positions that are exact fractions."""

import numpy as np

from kernels.algebra.arrays import convert, widen
from kernels.algebra.indexing import gather_static
from kernels.definitions.context import LoweringContext
from kernels.ops.tosa.operands import lowers_tosa, shape_operand, stored_dtype
from kernels.primitives.builders import broadcast_in_dim, constant
from kernels.primitives.dtypes import Array, ShapeError, is_float
from kernels.primitives.tensor import Tensor

_MAX_SIZE = 16384  # The specification allows no image this large.


@lowers_tosa("tosa.resize", reads="scale offset border")
def resize(
    x: Tensor,
    scales: Tensor | None = None,
    offsets: Tensor | None = None,
    borders: Tensor | None = None,
    *,
    context: LoweringContext,
    mode: str,
) -> Tensor:
    if mode not in ("BILINEAR", "NEAREST_NEIGHBOR"):
        raise ShapeError(f"it has no mode {mode}")
    scale = shape_operand(context, scales, "scale", 4)
    offset, border = shape_operand(context, offsets, "offset", 2), shape_operand(context, borders, "border", 2)
    if min(scale) < 1:
        raise ShapeError(f"its scale {scale} is not positive")
    dtype = stored_dtype(context)
    result = widen(convert(x, dtype))
    for axis, numerator, denominator in ((2, *scale[2:]), (1, *scale[:2])):
        start, end = offset[axis - 1], (x.shape[axis] - 1) * numerator + border[axis - 1]
        if not 0 <= (end - start) // denominator < _MAX_SIZE:
            raise ShapeError(f"it cannot resize axis {axis} of {x} to {(end - start) // denominator + 1}")
        positions = np.arange(start, end + 1, denominator)
        sample = _interpolate if mode == "BILINEAR" else _nearest
        result = sample(result, axis, positions, numerator)
    return convert(result, dtype)


def _pixels(x: Tensor, axis: int, indices: Array) -> Tensor:
    return gather_static(x, axis, np.clip(indices, 0, x.shape[axis] - 1))


def _nearest(x: Tensor, axis: int, positions: Array, unit: int) -> Tensor:
    """Takes the pixel nearest to each of `positions / unit`, and the later one at a tie."""
    return _pixels(x, axis, (2 * positions + unit) // (2 * unit))


def _interpolate(x: Tensor, axis: int, positions: Array, unit: int) -> Tensor:
    """Interpolates at each of `positions / unit`. Integers are left multiplied by `unit`."""
    indices, remainders = np.divmod(positions, unit)
    before, after = _pixels(x, axis, indices), _pixels(x, axis, indices + 1)
    divisor = unit if is_float(x.dtype) else 1

    def weights(parts: Array) -> Tensor:
        return broadcast_in_dim(constant(parts / divisor, x.dtype), before.shape, [axis])

    return before * weights(unit - remainders) + after * weights(remainders)
