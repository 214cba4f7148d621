"""Defines tosa's ops on microscaling formats, in which each block of the last axis shares a power of two."""

import math

import numpy as np

from kernels.algebra.arrays import clamp, convert, expand_dims, move_axis, reduce_with, where
from kernels.algebra.bits import from_bits, to_bits
from kernels.algebra.contraction import batch_matmul
from kernels.definitions.context import LoweringContext
from kernels.ops.tosa.operands import lowers_tosa, stored_dtype
from kernels.primitives.builders import apply, reshape
from kernels.primitives.dtypes import F32, I32, ShapeError, Unsupported, type_info
from kernels.primitives.tensor import Tensor

_BLOCK_SIZE = 32
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127  # These are f32's. A scale is an exponent with the same bias.
_NAN_EXPONENT = 255


def _blocks(data: Tensor, block_size: str, scales: Tensor | None = None) -> Tensor:
    """Converts to f32, and splits the last axis into blocks, for each of which `scales` must have an element."""
    if block_size != f"BLOCK_SIZE_{_BLOCK_SIZE}":
        raise Unsupported(f"we do not implement its block size {block_size}")
    if not data.rank or data.shape[-1] % _BLOCK_SIZE:
        raise ShapeError(f"the last axis of {data} is not made of blocks of {_BLOCK_SIZE}")
    shape = (*data.shape[:-1], data.shape[-1] // _BLOCK_SIZE)
    if scales is not None and scales.shape != shape:
        raise ShapeError(f"{scales} does not have a scale for each block of {data}")
    return reshape(convert(data, F32), (*shape, _BLOCK_SIZE))


@lowers_tosa("tosa.cast_from_block_scaled")
def cast_from_block_scaled(data: Tensor, scales: Tensor, *, context: LoweringContext, block_size: str) -> Tensor:
    scaled = _blocks(data, block_size, scales) * expand_dims(convert(scales, F32), scales.rank)
    return convert(reshape(scaled, data.shape), stored_dtype(context))


@lowers_tosa("tosa.cast_to_block_scaled")
def cast_to_block_scaled(x: Tensor, *, context: LoweringContext, block_size: str) -> list[Tensor]:
    """Gives each block the least scale at which its greatest magnitude rounds to a finite element."""
    blocks, dtype = _blocks(x, block_size), stored_dtype(context)
    element = type_info(dtype)
    bits = reduce_with("maximum", from_bits(to_bits(apply("abs", blocks)), I32), [x.rank])
    exponent = apply("shift_right_logical", bits, _FRACTION_BITS)
    fraction = bits & (2**_FRACTION_BITS - 1)

    greatest_exponent = math.floor(math.log2(element.max))
    greatest_fraction = round((float(element.max) / 2**greatest_exponent - 1) * 2**element.nmant)
    # Halfway past the greatest element, a tie rounds to the even fraction.
    halfway = (2 * greatest_fraction + 1) * 2 ** (_FRACTION_BITS - element.nmant - 1)
    rounds_past = fraction >= halfway if greatest_fraction % 2 else fraction > halfway
    fitting = clamp(exponent - greatest_exponent + convert(rounds_past, I32), 0, 2 * _EXPONENT_BIAS)
    biased = where(exponent.equals(_NAN_EXPONENT), _NAN_EXPONENT, fitting)

    scales = from_bits(convert(biased, np.dtype(np.uint8)), stored_dtype(context, 1))
    data = blocks / expand_dims(convert(scales, F32), scales.rank)
    return [convert(reshape(data, x.shape), dtype), scales]


@lowers_tosa("tosa.matmul_t_block_scaled")
def matmul_block_scaled(
    a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, *, context: LoweringContext, block_size: str
) -> Tensor:
    """Multiplies each pair of blocks before it scales them, since a scaled element alone may overflow."""
    left, right = (move_axis(_blocks(x, block_size, scales), 2, 1) for x, scales in ((a, a_scales), (b, b_scales)))
    products = batch_matmul(left, right, transposes_b=True)  # This is laid out as [batch, block, row, column].
    row_scales, column_scales = (move_axis(convert(scales, F32), 2, 1) for scales in (a_scales, b_scales))
    scaled = products * (expand_dims(row_scales, 3) * expand_dims(column_scales, 2))
    return convert(reduce_with("add", scaled, [1]), stored_dtype(context))
