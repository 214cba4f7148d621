"""Fourier transforms."""

import math
from collections.abc import Sequence

import numpy as np

from kernels.algebra.arrays import convert, fitted, move_axis, sliced_along
from kernels.algebra.complex import conjugate
from kernels.algebra.linear import swapped
from kernels.algebra.products import contract
from kernels.primitives.builders import concatenate, constant, parts, reshape
from kernels.primitives.tensor import Tensor

_LONGEST_DIRECT_TRANSFORM = 256


def transform(x: Tensor, lengths: Sequence[int], kind: str) -> Tensor:
    """An FFT, IFFT, RFFT or IRFFT over the last axes, which are first cut or padded to `lengths`."""
    last, length = x.rank - 1, lengths[-1]
    half = length // 2 + 1 if length else 0
    z = convert(x, np.result_type(x.dtype, np.complex64))
    for axis, size in enumerate(lengths[:-1], x.rank - len(lengths)):
        z = _along(fitted(z, axis, size), axis, kind.startswith("I"))
    if kind == "IRFFT":
        z = fitted(z, last, half)
        z = concatenate([z, conjugate(sliced_along(z, last, range(length - half, 0, -1)))], last)
    z = _along(fitted(z, last, length), last, kind.startswith("I"))
    return parts(z)[0] if kind == "IRFFT" else sliced_along(z, last, range(half)) if kind == "RFFT" else z


def _along(z: Tensor, axis: int, inverse: bool) -> Tensor:
    """As products with small transform matrices: a long axis is factored, as by Cooley and Tukey."""
    z = move_axis(z, axis, z.rank - 1)
    *batch, length = z.shape

    def twiddles(height: int, width: int, period: int, scale: float) -> Tensor:
        turns = np.outer(np.arange(height), np.arange(width)) % max(period, 1) / max(period, 1)
        return constant(np.exp((2j if inverse else -2j) * np.pi * turns) * scale, z.dtype)

    short = next((n for n in range(math.isqrt(length), 1, -1) if length % n == 0), 0)
    if length <= _LONGEST_DIRECT_TRANSFORM or not short:
        result = contract(
            z, twiddles(length, length, length, 1 / length if inverse and length else 1), ([len(batch)], [0])
        )
    else:
        inner = _along(reshape(z, (*batch, short, length // short)), len(batch), inverse)
        outer = _along(inner * twiddles(short, length // short, length, 1), len(batch) + 1, inverse)
        result = reshape(swapped(outer), z.shape)
    return move_axis(result, z.rank - 1, axis)
