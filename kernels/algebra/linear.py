"""Linear algebra on batches of matrices.

An elimination goes one column at a time with masks, so that all its steps have one shape and share their kernels.
"""

import numpy as np

from kernels.algebra.arrays import (
    broadcast_shapes,
    convert,
    expand,
    fitted,
    fold,
    full,
    iota,
    position_of_extreme,
    split,
    transpose,
    where,
)
from kernels.algebra.complex import conjugate
from kernels.algebra.indexing import gather_along
from kernels.primitives.builders import (
    apply,
    broadcast_to,
    concatenate,
    constant,
    materialize,
    parts,
    reshape,
    step_numbers,
)
from kernels.primitives.tensor import I64, ShapeError, Tensor
from kernels.primitives.undefined import poison_where

_SWEEPS = 5  # of Jacobi's method, and one more for each doubling of the size


def swapped(a: Tensor) -> Tensor:
    return transpose(a, [*range(a.rank - 2), a.rank - 1, a.rank - 2])


def adjoint(a: Tensor) -> Tensor:
    return conjugate(swapped(a))


def rows_and_columns(shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    return iota(shape[-2:], 0, I64), iota(shape[-2:], 1, I64)


def identity_like(a: Tensor) -> Tensor:
    row, column = rows_and_columns(a.shape)
    return broadcast_to(convert(row.equals(column), a.dtype), a.shape)


def _row(a: Tensor, k: Tensor) -> Tensor:
    return gather_along(a, reshape(k, [1]), a.rank - 2)


def _column(a: Tensor, k: Tensor) -> Tensor:
    return gather_along(a, reshape(k, [1]), a.rank - 1)


def _size_of(a: Tensor) -> int:
    if a.rank < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"expected square matrices, found {a}")
    return a.shape[-1]


def solve_triangular(a: Tensor, b: Tensor, lower: bool, unit_diagonal: bool = False) -> Tensor:
    """`x` such that `a x = b`. The other triangle of `a` is not read."""
    size, row = _size_of(a), rows_and_columns(b.shape)[0]
    x = broadcast_to(b, (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), size, b.shape[-1]))
    for number in range(size) if lower else reversed(range(size)):
        (k,) = step_numbers(number)
        solved = _row(x, k) if unit_diagonal else _row(x, k) / _row(_column(a, k), k)
        x = materialize(
            where(row.equals(k), solved, where(row > k if lower else row < k, x - _column(a, k) * solved, x))
        )
    if unit_diagonal:
        return x
    return poison_where(lambda: _has_zero_diagonal(a), x, "a triangular solve is given a singular matrix")


def _has_zero_diagonal(a: Tensor) -> Tensor:
    row, column = rows_and_columns(a.shape)
    return fold("or", row.equals(column) & a.equals(0), [a.rank - 2, a.rank - 1], keep_dims=True)


def cholesky(a: Tensor) -> Tensor:
    """The lower factor, from the lower triangle. It holds NaN if `a` is not positive definite."""
    row, column = rows_and_columns(a.shape)
    for number in range(_size_of(a)):
        (k,) = step_numbers(number)
        scaled = _column(a, k) / apply("sqrt", _row(_column(a, k), k))
        a = materialize(where(column.equals(k), scaled, where(column > k, a - scaled * adjoint(scaled), a)))
    return where(row >= column, a, 0)


def eliminate(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """`x` such that `a x = b`, and the determinant of `a`: Gauss–Jordan with partial pivoting."""
    size, both = _size_of(a), concatenate([a, b], a.rank - 1)
    row, determinant = iota((size, 1), 0, I64), full((*a.shape[:-2], 1, 1), 1, a.dtype)
    for number in range(size):
        (k,) = step_numbers(number)
        sizes = where(row >= k, apply("abs", _column(both, k)), -1)
        best = reshape(position_of_extreme(sizes, a.rank - 2, is_max=True), determinant.shape)
        pivot_row = fold("add", where(row.equals(best), both, 0), [a.rank - 2], keep_dims=True)
        pivot, both = _column(pivot_row, k), where(row.equals(best), _row(both, k), both)
        determinant = materialize(
            where(determinant.equals(0), 0, where(best.equals(k), determinant, -determinant) * pivot)
        )
        both = materialize(where(row.equals(k), pivot_row / pivot, both - _column(both, k) * (pivot_row / pivot)))
    return gather_along(both, constant(np.arange(size, both.shape[-1])), a.rank - 1), reshape(determinant, a.shape[:-2])


def lu(a: Tensor) -> tuple[Tensor, Tensor]:
    """Gives both factors in one matrix, and the row that each step swapped in, as LAPACK's `getrf` chooses it."""
    row, column = iota((a.shape[-2], 1), 0, I64), iota([a.shape[-1]], 0, I64)
    count = min(a.shape[-2:])
    pivots = full((*a.shape[:-2], 1, count), 0, I64)
    for number in range(count):
        (k,) = step_numbers(number)
        real, imaginary = parts(_column(a, k))
        sizes = where(row >= k, apply("abs", real) + apply("abs", imaginary), -1)
        best = apply("maximum", position_of_extreme(sizes, a.rank - 2, is_max=True), k)
        pivot_row = materialize(gather_along(a, best, a.rank - 2, a.rank - 2))
        best = expand(best, a.rank - 2)
        a = where(row.equals(k), pivot_row, where(row.equals(best), _row(a, k), a))
        pivot = _column(pivot_row, k)
        factors = _column(a, k) / where(pivot.equals(0), 1, pivot)
        a = materialize(where((row > k) & (column >= k), where(column > k, a - factors * pivot_row, factors), a))
        pivots = materialize(where(iota([count], 0, I64).equals(k), best, pivots))
    return a, reshape(pivots, (*a.shape[:-2], count))


def reflectors(a: Tensor) -> list[Tensor]:
    """Gives R with Householder's vectors below its diagonal, and their scales, as LAPACK's `geqrf` does."""
    row, column = iota((a.shape[-2], 1), 0, I64), iota([a.shape[-1]], 0, I64)
    count, down = min(a.shape[-2:]), [a.rank - 2]
    scales = full((*a.shape[:-2], 1, count), 0, a.dtype)
    for number in range(count):
        (k,) = step_numbers(number)
        x, head = where(row > k, _column(a, k), 0), _row(_column(a, k), k)
        rest = apply("sqrt", fold("add", x * x, down, keep_dims=True))
        diagonal = where(rest.equals(0), head, -apply("copysign", apply("hypot", head, rest), head))
        scale = materialize(where(rest.equals(0), 0, (diagonal - head) / diagonal))
        v = materialize(where(row.equals(k), 1, where(rest.equals(0), 0, x / (head - diagonal))))
        reflected = a - scale * v * fold("add", v * a, down, keep_dims=True)
        a = materialize(where(column < k, a, where(column.equals(k) & (row > k), v, reflected)))
        scales = materialize(where(iota([count], 0, I64).equals(k), scale, scales))
    return [a, reshape(scales, (*a.shape[:-2], count))]


def product_of_reflectors(packed: Tensor, scales: Tensor) -> Tensor:
    """Gives the first columns of Q from what `reflectors` gives."""
    row, q = iota((packed.shape[-2], 1), 0, I64), identity_like(packed)
    for number in reversed(range(scales.shape[-1])):
        (k,) = step_numbers(number)
        v = where(row > k, _column(packed, k), convert(row.equals(k), q.dtype))
        scale = _column(expand(scales, q.rank - 2), k)
        q = materialize(q - scale * v * fold("add", v * q, [q.rank - 2], keep_dims=True))
    return q


def qr(a: Tensor) -> tuple[Tensor, Tensor]:
    """Of real matrices, in full, by Householder's reflections and with LAPACK's signs."""
    packed, scales = reflectors(a)
    row, column = rows_and_columns(a.shape)
    return product_of_reflectors(fitted(packed, a.rank - 1, a.shape[-2]), scales), where(row <= column, packed, 0)


def orthogonalize(a: Tensor) -> tuple[Tensor, Tensor]:
    """`a v` and `v`, a rotation such that the columns of `a v` are orthogonal: one-sided Jacobi, on real matrices.

    Each round turns disjoint pairs of columns at once, and the pairs change as in a round-robin tournament.
    """
    height, width = a.shape[-2:]
    both = concatenate([a, identity_like(full((*a.shape[:-2], width, width), 0, a.dtype))], a.rank - 2)
    column, down = iota([width], 0, I64), [a.rank - 2]
    for number in range(width * (_SWEEPS + width.bit_length()) if width > 1 else 0):
        (k,) = step_numbers(number % width + width)
        partner = apply("remainder", k - column, width)
        other = materialize(gather_along(both, partner, a.rank - 1))
        ours, theirs = fitted(both, a.rank - 2, height), fitted(other, a.rank - 2, height)
        overlap, gap = (
            fold("add", terms, down, keep_dims=True) for terms in (ours * theirs, theirs * theirs - ours * ours)
        )
        side = where(gap.equals(0), convert(column < partner, a.dtype) - 0.5, gap)
        tangent = 2 * overlap / apply("copysign", apply("abs", gap) + apply("hypot", gap, 2 * overlap), side)
        tangent = materialize(where(overlap.equals(0) | partner.equals(column), 0, tangent))
        both = materialize((both - tangent * other) * apply("rsqrt", 1 + tangent * tangent))
    turned, rotation = split(both, a.rank - 2, [height, width])
    return turned, rotation
