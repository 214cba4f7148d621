"""Defines TensorFlow's linear algebra: solvers, determinants, factorizations and FFTs."""

import numpy as np

from kernels.algebra import linalg, sorting
from kernels.algebra.arrays import (
    concrete_ints,
    convert,
    expand_dims,
    full,
    iota,
    pad_or_truncate,
    reduce_with,
    split,
    where,
)
from kernels.algebra.einsum import einsum
from kernels.algebra.fft import fourier_transform
from kernels.algebra.indexing import gather_along
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.elementwise import sign
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import I64, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor

lowers("tf.Cholesky")(linalg.cholesky)


@lowers("tf.MatrixTriangularSolve")
def matrix_triangular_solve(a: Tensor, b: Tensor, *, lower: bool = True, adjoint: bool = False) -> Tensor:
    if adjoint:
        return linalg.solve_triangular(linalg.adjoint(a), b, not lower)
    return linalg.solve_triangular(a, b, lower)


@lowers("tf.MatrixSolve")
def matrix_solve(a: Tensor, b: Tensor, *, adjoint: bool = False) -> Tensor:
    solution, _ = linalg.gauss_jordan(linalg.adjoint(a) if adjoint else a, b)
    return solution


@lowers("tf.MatrixInverse")
def matrix_inverse(a: Tensor, *, adjoint: bool = False) -> Tensor:
    return matrix_solve(a, linalg.identity_like(a), adjoint=adjoint)


@lowers("tf.MatrixDeterminant")
def matrix_determinant(a: Tensor) -> Tensor:
    no_columns = full((*a.shape[:-1], 0), 0, a.dtype)
    _, determinant = linalg.gauss_jordan(a, no_columns)
    return determinant


@lowers("tf.LogMatrixDeterminant")
def log_matrix_determinant(a: Tensor) -> list[Tensor]:
    wide = np.dtype("c16" if a.dtype.kind == "c" else "f8")  # A product of many pivots overflows it far later.
    determinant = matrix_determinant(convert(a, wide))
    log_abs = apply("log", apply("abs", determinant))
    return [convert(sign(determinant), a.dtype), convert(log_abs, a.dtype)]


def require_real(a: Tensor) -> Tensor:
    """Returns `a`, or refuses it if it is complex."""
    if a.dtype.kind == "c":
        raise Unsupported("a complex matrix cannot be factored")
    return a


def _sort_columns(keys: Tensor, *matrices: Tensor) -> list[Tensor]:
    """Sorts the keys in ascending order, and the columns of each matrix along with them."""
    axis = keys.rank - 1
    keys, permutation = sorting.sort([keys, iota(keys.shape, axis, I64)], axis, lambda a, b, *_: a < b)
    return [keys, *(gather_along(matrix, permutation, axis + 1, batch_rank=axis) for matrix in matrices)]


@lowers("tf.SelfAdjointEigV2")
def self_adjoint_eig(a: Tensor, *, compute_v: bool = True) -> list[Tensor]:
    """Computes the eigenvalues and eigenvectors of a symmetric matrix from its lower triangle."""
    row, column = linalg.rows_and_columns(a.shape)
    a = where(row >= column, require_real(a), linalg.matrix_transpose(a))
    # Adding the norm makes the matrix positive semidefinite, so that its singular vectors are its eigenvectors.
    norm = apply("sqrt", reduce_with("add", a * a, [a.rank - 2, a.rank - 1], keep_dims=True))
    _, vectors = linalg.one_sided_jacobi(a + norm * linalg.identity_like(a))
    rayleigh_quotients = einsum("...ij,...ik,...kj->...j", [vectors, a, vectors])
    values, vectors = _sort_columns(rayleigh_quotients, vectors)
    return [values, vectors if compute_v else full([0], 0, a.dtype)]


@lowers("tf.Svd")
def svd(a: Tensor, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Tensor]:
    """Returns the singular values in descending order, then U and V."""
    if a.shape[-2] < a.shape[-1]:
        values, v, u = svd(linalg.matrix_transpose(a), compute_uv=compute_uv, full_matrices=full_matrices)
        return [values, u, v]
    row_axis = a.rank - 2
    scaled_u, v = linalg.one_sided_jacobi(require_real(a))
    column_norms = apply("sqrt", reduce_with("add", scaled_u * scaled_u, [row_axis]))
    negated_values, scaled_u, v = _sort_columns(-column_norms, scaled_u, v)
    if not compute_uv:
        empty = full([0], 0, a.dtype)
        return [-negated_values, empty, empty]
    # QR normalizes the columns, and also completes the basis where a singular value is zero.
    u, r = qr(scaled_u, full_matrices=full_matrices)
    r_diagonal = einsum("...ii->...i", [pad_or_truncate(r, row_axis, a.shape[-1])])
    signs = where(r_diagonal < 0, constant(-1, a.dtype), 1)
    return [-negated_values, u, v * expand_dims(signs, row_axis)]


@lowers("tf.Qr")
def qr(a: Tensor, *, full_matrices: bool = False) -> list[Tensor]:
    q, r = linalg.qr(require_real(a))
    inner_size = a.shape[-2] if full_matrices else min(a.shape[-2:])
    return [pad_or_truncate(q, a.rank - 1, inner_size), pad_or_truncate(r, a.rank - 2, inner_size)]


def _tridiagonal_matrix(superdiagonal: Tensor, diagonal: Tensor, subdiagonal: Tensor) -> Tensor:
    """Builds a dense matrix from its three diagonals, which are rows of one length."""
    size = diagonal.shape[-1]
    row, column = linalg.rows_and_columns((size, size))
    matrix = where(row.equals(column + 1), linalg.matrix_transpose(subdiagonal), 0)
    matrix = where(column.equals(row), linalg.matrix_transpose(diagonal), matrix)
    return where(column.equals(row + 1), linalg.matrix_transpose(superdiagonal), matrix)


@lowers("tf.TridiagonalMatMul")
def tridiagonal_matmul(superdiagonal: Tensor, diagonal: Tensor, subdiagonal: Tensor, b: Tensor) -> Tensor:
    return einsum("...ij,...jk", [_tridiagonal_matrix(superdiagonal, diagonal, subdiagonal), b])


@lowers("tf.TridiagonalSolve")
def tridiagonal_solve(diagonals: Tensor, b: Tensor) -> Tensor:
    rows = split(diagonals, diagonals.rank - 2, [1, 1, 1])
    return matrix_solve(_tridiagonal_matrix(*rows), b)


@lowers("tf.FFT tf.FFT2D tf.FFT3D tf.IFFT tf.IFFT2D tf.IFFT3D")
@lowers("tf.RFFT tf.RFFT2D tf.RFFT3D tf.IRFFT tf.IRFFT2D tf.IRFFT3D tfl.rfft2d")
def fft(x: Tensor, fft_length: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    prefix, _, suffix = context.mnemonic.upper().partition("FFT")
    fft_rank = int(suffix.removesuffix("D")) if suffix else 1
    lengths = concrete_ints(fft_length) if fft_length else x.shape[-fft_rank:]
    if min(lengths) < 0:
        raise ShapeError(f"{x} has no transform of lengths {list(lengths)}")
    return fourier_transform(x, lengths, fft_type=f"{prefix}FFT")
