"""Lowers discrete Fourier transforms to matmuls with small DFT matrices."""

import math
from collections.abc import Sequence

import numpy as np

from kernels.algebra.arrays import convert, move_axis, pad_or_truncate, slice_in_dim
from kernels.algebra.contraction import contract
from kernels.algebra.linalg import matrix_transpose
from kernels.primitives.builders import concatenate, constant, parts, reshape
from kernels.primitives.complex import conjugate
from kernels.primitives.tensor import Tensor

_MAX_DIRECT_LENGTH = 256


def fourier_transform(x: Tensor, lengths: Sequence[int], fft_type: str) -> Tensor:
    """Computes an FFT, IFFT, RFFT or IRFFT over the last axes, which are first truncated or padded to `lengths`."""
    inverse = fft_type in ("IFFT", "IRFFT")
    last_axis, length = x.rank - 1, lengths[-1]
    unique_bins = length // 2 + 1 if length else 0  # The rest of a real signal's spectrum mirrors these.
    z = convert(x, np.result_type(x.dtype, np.complex64))
    for axis, size in enumerate(lengths[:-1], x.rank - len(lengths)):
        z = _transform_axis(pad_or_truncate(z, axis, size), axis, inverse)
    if fft_type == "IRFFT":
        z = pad_or_truncate(z, last_axis, unique_bins)
        mirrored = conjugate(slice_in_dim(z, last_axis, range(length - unique_bins, 0, -1)))
        z = concatenate([z, mirrored], last_axis)
    z = _transform_axis(pad_or_truncate(z, last_axis, length), last_axis, inverse)
    if fft_type == "IRFFT":
        real, _ = parts(z)
        return real
    if fft_type == "RFFT":
        return slice_in_dim(z, last_axis, range(unique_bins))
    return z


def _transform_axis(z: Tensor, axis: int, inverse: bool) -> Tensor:
    """Transforms one axis. A long axis is factored in two, by the method of Cooley and Tukey."""
    last_axis = z.rank - 1
    z = move_axis(z, axis, last_axis)
    *batch_shape, length = z.shape

    def twiddles(height: int, width: int, scale: float = 1) -> Tensor:
        period = max(length, 1)
        phases = np.outer(np.arange(height), np.arange(width)) % period / period
        return constant(np.exp((2j if inverse else -2j) * np.pi * phases) * scale, z.dtype)

    radix = next((n for n in range(math.isqrt(length), 1, -1) if length % n == 0), None)
    if length <= _MAX_DIRECT_LENGTH or radix is None:
        scale = 1 / length if inverse and length else 1
        result = contract(z, twiddles(length, length, scale), ([last_axis], [0]))
    else:
        inner = _transform_axis(reshape(z, (*batch_shape, radix, length // radix)), last_axis, inverse)
        outer = _transform_axis(inner * twiddles(radix, length // radix), last_axis + 1, inverse)
        result = reshape(matrix_transpose(outer), z.shape)
    return move_axis(result, last_axis, axis)
