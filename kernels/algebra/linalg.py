"""Factors batches of matrices and solves linear systems.

An elimination handles one column in each iteration, with masks, so that one loop body serves them all.
"""

import numpy as np

from kernels.algebra.arrays import (
    arg_extremum,
    broadcast_shapes,
    convert,
    expand_dims,
    full,
    iota,
    pad_or_truncate,
    reduce_with,
    split,
    transpose,
    where,
)
from kernels.algebra.indexing import gather_along
from kernels.algebra.iteration import repeat
from kernels.primitives.builders import (
    apply,
    broadcast_to,
    concatenate,
    constant,
    materialize,
    parts,
    reshape,
)
from kernels.primitives.complex import conjugate
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where

_JACOBI_SWEEPS = 5  # Jacobi's method takes this many sweeps, and one more for each doubling of the size.


def matrix_transpose(a: Tensor) -> Tensor:
    """Transposes the last two axes."""
    return transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2])


def adjoint(a: Tensor) -> Tensor:
    return conjugate(matrix_transpose(a))


def rows_and_columns(shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Returns the row index and the column index of each element of a matrix."""
    return iota(shape[-2:], 0, I64), iota(shape[-2:], 1, I64)


def identity_like(a: Tensor) -> Tensor:
    row, column = rows_and_columns(a.shape)
    return broadcast_to(convert(row.equals(column), a.dtype), a.shape)


def _row(a: Tensor, k: Tensor) -> Tensor:
    return gather_along(a, reshape(k, [1]), a.rank - 2)


def _column(a: Tensor, k: Tensor) -> Tensor:
    return gather_along(a, reshape(k, [1]), a.rank - 1)


def _diagonal_element(a: Tensor, k: Tensor) -> Tensor:
    return _row(_column(a, k), k)


def _column_sums(a: Tensor) -> Tensor:
    """Sums each column, and returns the sums as one row."""
    return reduce_with("add", a, [a.rank - 2], keep_dims=True)


def _square_size(a: Tensor) -> int:
    if a.rank < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"expected square matrices, found {a}")
    return a.shape[-1]


def solve_triangular(a: Tensor, b: Tensor, lower: bool, unit_diagonal: bool = False) -> Tensor:
    """Solves `a x = b` by substitution. The other triangle of `a` is not read."""
    size = _square_size(a)
    row, _ = rows_and_columns(b.shape)
    batch_shape = broadcast_shapes(a.shape[:-2], b.shape[:-2])

    def substitute(number: Tensor, x: Tensor) -> list[Tensor]:
        k = number if lower else size - 1 - number
        solved_row = _row(x, k) if unit_diagonal else _row(x, k) / _diagonal_element(a, k)
        is_unsolved = row > k if lower else row < k
        substituted = where(is_unsolved, x - _column(a, k) * solved_row, x)
        return [where(row.equals(k), solved_row, substituted)]

    (x,) = repeat(size, [broadcast_to(b, (*batch_shape, size, b.shape[-1]))], substitute)
    if unit_diagonal:
        return x
    return poison_where(lambda: _has_zero_diagonal(a), x, "a triangular solve is given a singular matrix")


def _has_zero_diagonal(a: Tensor) -> Tensor:
    row, column = rows_and_columns(a.shape)
    return reduce_with("or", row.equals(column) & a.equals(0), [a.rank - 2, a.rank - 1], keep_dims=True)


def cholesky(a: Tensor) -> Tensor:
    """Computes the lower factor from the lower triangle of `a`. It holds NaN if `a` is not positive definite."""
    row, column = rows_and_columns(a.shape)

    def eliminate(k: Tensor, a: Tensor) -> list[Tensor]:
        factor_column = _column(a, k) / apply("sqrt", _diagonal_element(a, k))
        updated = where(column > k, a - factor_column * adjoint(factor_column), a)
        return [where(column.equals(k), factor_column, updated)]

    (factor,) = repeat(_square_size(a), [a], eliminate)
    return where(row >= column, factor, 0)


def gauss_jordan(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Solves `a x = b` by Gauss–Jordan elimination with partial pivoting, and returns `x` and the determinant."""
    size = _square_size(a)
    augmented = concatenate([a, b], a.rank - 1)
    row = iota((size, 1), 0, I64)
    determinant = full((*a.shape[:-2], 1, 1), 1, a.dtype)

    def eliminate(k: Tensor, augmented: Tensor, determinant: Tensor) -> list[Tensor]:
        magnitudes = where(row >= k, apply("abs", _column(augmented, k)), -1)
        pivot_index = reshape(arg_extremum(magnitudes, a.rank - 2, is_max=True), determinant.shape)
        pivot_row = _column_sums(where(row.equals(pivot_index), augmented, 0))
        pivot = _column(pivot_row, k)
        augmented = where(row.equals(pivot_index), _row(augmented, k), augmented)
        after_swap = where(pivot_index.equals(k), determinant, -determinant)
        determinant = where(determinant.equals(0), 0, after_swap * pivot)
        unit_row = pivot_row / pivot
        return [where(row.equals(k), unit_row, augmented - _column(augmented, k) * unit_row), determinant]

    augmented, determinant = repeat(size, [augmented, determinant], eliminate)
    solution = gather_along(augmented, constant(np.arange(size, augmented.shape[-1])), a.rank - 1)
    return solution, reshape(determinant, a.shape[:-2])


def lu(a: Tensor) -> tuple[Tensor, Tensor]:
    """Returns L and U in one matrix, and the pivot row of each iteration, as LAPACK's `getrf` chooses it."""
    row, column = iota((a.shape[-2], 1), 0, I64), iota([a.shape[-1]], 0, I64)
    count, row_axis = min(a.shape[-2:]), a.rank - 2

    def eliminate(k: Tensor, a: Tensor, pivots: Tensor) -> list[Tensor]:
        real, imaginary = parts(_column(a, k))
        magnitudes = where(row >= k, apply("abs", real) + apply("abs", imaginary), -1)
        pivot_index = apply("maximum", arg_extremum(magnitudes, row_axis, is_max=True), k)
        pivot_row = materialize(gather_along(a, pivot_index, row_axis, batch_rank=row_axis))
        pivot_index = expand_dims(pivot_index, row_axis)
        a = where(row.equals(k), pivot_row, where(row.equals(pivot_index), _row(a, k), a))
        pivot = _column(pivot_row, k)
        multipliers = _column(a, k) / where(pivot.equals(0), 1, pivot)
        eliminated = where(column > k, a - multipliers * pivot_row, multipliers)
        pivots = where(iota([count], 0, I64).equals(k), pivot_index, pivots)
        return [where((row > k) & (column >= k), eliminated, a), pivots]

    a, pivots = repeat(count, [a, full((*a.shape[:-2], 1, count), 0, I64)], eliminate)
    return a, reshape(pivots, (*a.shape[:-2], count))


def householder_qr(a: Tensor) -> list[Tensor]:
    """Returns R with the Householder vectors below its diagonal, and their `taus`, as LAPACK's `geqrf` does."""
    row, column = iota((a.shape[-2], 1), 0, I64), iota([a.shape[-1]], 0, I64)
    count = min(a.shape[-2:])

    def reflect(k: Tensor, a: Tensor, taus: Tensor) -> list[Tensor]:
        alpha, below = _diagonal_element(a, k), where(row > k, _column(a, k), 0)
        norm_below = apply("sqrt", _column_sums(below * below))
        is_reduced = norm_below.equals(0)
        beta = where(is_reduced, alpha, -apply("copysign", apply("hypot", alpha, norm_below), alpha))
        tau = materialize(where(is_reduced, 0, (beta - alpha) / beta))
        v = materialize(where(row.equals(k), 1, where(is_reduced, 0, below / (alpha - beta))))
        reflected = a - tau * v * _column_sums(v * a)
        packed = where(column.equals(k) & (row > k), v, reflected)
        return [where(column < k, a, packed), where(iota([count], 0, I64).equals(k), tau, taus)]

    a, taus = repeat(count, [a, full((*a.shape[:-2], 1, count), 0, a.dtype)], reflect)
    return [a, reshape(taus, (*a.shape[:-2], count))]


def householder_product(packed: Tensor, taus: Tensor) -> Tensor:
    """Builds the leading columns of Q from the results of `householder_qr`, as LAPACK's `orgqr` does."""
    row, count = iota((packed.shape[-2], 1), 0, I64), taus.shape[-1]

    def reflect(number: Tensor, q: Tensor) -> list[Tensor]:
        k = count - 1 - number
        v = where(row > k, _column(packed, k), convert(row.equals(k), q.dtype))
        tau = _column(expand_dims(taus, q.rank - 2), k)
        return [q - tau * v * _column_sums(v * q)]

    return repeat(count, [identity_like(packed)], reflect)[0]


def qr(a: Tensor) -> tuple[Tensor, Tensor]:
    """Computes the full QR factorization of real matrices by Householder reflections, with LAPACK's signs."""
    packed, taus = householder_qr(a)
    row, column = rows_and_columns(a.shape)
    q = householder_product(pad_or_truncate(packed, a.rank - 1, a.shape[-2]), taus)
    return q, where(row <= column, packed, 0)


def one_sided_jacobi(a: Tensor) -> tuple[Tensor, Tensor]:
    """Finds a rotation `v` that makes the columns of the real matrix `a v` orthogonal, and returns `a v` and `v`.

    Each iteration rotates disjoint pairs of columns at once, and the pairs change in round-robin order.
    """
    height, width = a.shape[-2:]
    row_axis, column = a.rank - 2, iota([width], 0, I64)
    # `v` starts as an identity below `a`, so that one update rotates both.
    identity = identity_like(full((*a.shape[:-2], width, width), 0, a.dtype))
    sweeps = _JACOBI_SWEEPS + width.bit_length() if width > 1 else 0

    def rotate(number: Tensor, stacked: Tensor) -> list[Tensor]:
        partner = apply("remainder", number + width - column, width)
        partners = materialize(gather_along(stacked, partner, a.rank - 1))
        p, q = pad_or_truncate(stacked, row_axis, height), pad_or_truncate(partners, row_axis, height)
        dot, norm_gap = _column_sums(p * q), _column_sums(q * q - p * p)
        # Columns of equal norm still need opposite signs, which their order gives them.
        direction = where(norm_gap.equals(0), convert(column < partner, a.dtype) - 0.5, norm_gap)
        denominator = apply("abs", norm_gap) + apply("hypot", norm_gap, 2 * dot)
        tangent = 2 * dot / apply("copysign", denominator, direction)
        tangent = materialize(where(dot.equals(0) | partner.equals(column), 0, tangent))
        cosine = apply("rsqrt", 1 + tangent * tangent)
        return [(stacked - tangent * partners) * cosine]

    (stacked,) = repeat(width * sweeps, [concatenate([a, identity], row_axis)], rotate)
    rotated, rotation = split(stacked, row_axis, [height, width])
    return rotated, rotation
