"""Defines StableHLO's linear algebra: cholesky, triangular_solve and fft."""

from collections.abc import Sequence

import numpy as np

from kernels.algebra import linear
from kernels.algebra.fft import fourier_transform
from kernels.definitions.registry import lowers
from kernels.ops.hlo_reductions import xla_reduce_window as xla_reduce_window
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


@lowers("hlo.cholesky")
def cholesky(a: Tensor, *, lower: bool = False) -> Tensor:
    return linear.cholesky(a) if lower else linear.adjoint(linear.cholesky(linear.adjoint(a)))


@lowers("hlo.triangular_solve")
def triangular_solve(
    a: Tensor, b: Tensor, *, left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: str
) -> Tensor:
    if transpose_a != "NO_TRANSPOSE":
        a = linear.adjoint(a) if transpose_a == "ADJOINT" else linear.swapped(a)
        lower = not lower
    if left_side:
        return linear.solve_triangular(a, b, lower, unit_diagonal)
    # Transposing both sides of `x a = b` puts `a` on the left.
    solution = linear.solve_triangular(linear.swapped(a), linear.swapped(b), not lower, unit_diagonal)
    return linear.swapped(solution)


@lowers("hlo.fft")
def fft(x: Tensor, *, fft_type: str, fft_length: Sequence[int]) -> Tensor:
    lengths = np.reshape(fft_length, -1).tolist()
    if not 0 < len(lengths) <= x.rank:
        raise ShapeError(f"{x} has no transform of lengths {lengths}")
    return fourier_transform(x, lengths, fft_type)
