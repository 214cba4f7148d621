"""Defines StableHLO's linear algebra: cholesky, triangular_solve and fft."""

from collections.abc import Sequence

import numpy as np

from kernels.algebra import linalg
from kernels.algebra.fft import fourier_transform
from kernels.definitions.registry import lowers
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


@lowers("hlo.cholesky")
def cholesky(a: Tensor, *, lower: bool = False) -> Tensor:
    return linalg.cholesky(a) if lower else linalg.adjoint(linalg.cholesky(linalg.adjoint(a)))


@lowers("hlo.triangular_solve")
def triangular_solve(
    a: Tensor, b: Tensor, *, left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: str
) -> Tensor:
    if transpose_a != "NO_TRANSPOSE":
        a = linalg.adjoint(a) if transpose_a == "ADJOINT" else linalg.matrix_transpose(a)
        lower = not lower
    if left_side:
        return linalg.solve_triangular(a, b, lower, unit_diagonal)
    # Transposing both sides of `x a = b` puts `a` on the left.
    solution = linalg.solve_triangular(linalg.matrix_transpose(a), linalg.matrix_transpose(b), not lower, unit_diagonal)
    return linalg.matrix_transpose(solution)


@lowers("hlo.fft")
def fft(x: Tensor, *, fft_type: str, fft_length: Sequence[int]) -> Tensor:
    lengths = np.reshape(fft_length, -1).tolist()
    if not 0 < len(lengths) <= x.rank:
        raise ShapeError(f"{x} has no transform of lengths {lengths}")
    return fourier_transform(x, lengths, fft_type)
