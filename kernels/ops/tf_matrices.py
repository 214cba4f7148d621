"""TensorFlow's products, diagonals, factorizations and transforms."""

import numpy as np

from kernels.algebra import linear
from kernels.algebra.arrays import (
    broadcast_shapes,
    convert,
    expand,
    fitted,
    fold,
    full,
    integers,
    iota,
    split,
    stack,
    unstack,
    where,
)
from kernels.algebra.complex import conjugate
from kernels.algebra.einsum import einsum
from kernels.algebra.fourier import transform
from kernels.algebra.indexing import gather_along
from kernels.algebra.linear import rows_and_columns
from kernels.algebra.products import contract
from kernels.algebra.sequences import pick, sort
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.elementwise import sign
from kernels.primitives.builders import apply, broadcast_to, constant, reshape
from kernels.primitives.tensor import F32, I64, Array, ShapeError, Tensor, Unsupported
from kernels.primitives.undefined import trap_where


@lowers("tf.MatMul tf.SparseMatMul")
def matmul(
    a: Tensor, b: Tensor, *, context: LoweringContext, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    if (a.rank, b.rank) != (2, 2):
        raise ShapeError(f"expected two matrices, found {a} and {b}")
    a, b = (convert(x, F32) for x in (a, b)) if context.kind == "SparseMatMul" else (a, b)
    return contract(a, b, ([0 if transpose_a else 1], [1 if transpose_b else 0]))


@lowers("tf.BatchMatMul tf.BatchMatMulV2 tf.BatchMatMulV3 tfl.batch_matmul")
def batch_matmul(a: Tensor, b: Tensor, *, context: LoweringContext, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    a, b = conjugate(a) if adj_x else a, conjugate(b) if adj_y else b
    dtype, batch = context.dtype(default=a.dtype), broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (broadcast_to(convert(x, dtype), (*batch, *x.shape[-2:])) for x in (a, b))
    axes = range(len(batch))
    return contract(a, b, ([len(batch) + (not adj_x)], [len(batch) + adj_y]), (axes, axes))


@lowers("tf.Einsum tf.XlaEinsum")
def tf_einsum(*operands: Tensor, context: LoweringContext, equation: str) -> Tensor:
    return einsum(equation, operands, stretches=context.kind == "XlaEinsum")


@lowers("tf.Cross")
def cross(a: Tensor, b: Tensor) -> Tensor:
    (p, q, r), (x, y, z) = unstack(a, a.rank - 1), unstack(b, b.rank - 1)
    return stack([q * z - r * y, r * x - p * z, p * y - q * x], a.rank - 1)


@lowers("tf.MatrixBandPart")
def band(x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    (row, column), below, above = rows_and_columns(x.shape), convert(below, I64), convert(above, I64)
    trap_where(lambda: (below > x.shape[-2]) | (above > x.shape[-1]), "tf.MatrixBandPart is given too wide a band")
    return where(((below < 0) | (row - column <= below)) & ((above < 0) | (column - row <= above)), x, 0)


class _Diagonals:
    """Where each element of some diagonals lies, in a matrix and in the rows that hold the diagonals packed."""

    def __init__(self, height: int, width: int, offsets: Tensor | None, context: LoweringContext) -> None:
        low, high = (integers(offsets) * 2)[:2] if offsets else (0, 0)
        if low > high or any(k and not -height < k < width for k in (low, high)):
            raise ShapeError(f"a matrix of {height} by {width} has no diagonals from {low} to {high}")
        length = min(height + min(high, 0), width - max(low, 0))
        self.shape = (length,) if low == high else (high - low + 1, length)
        upper, lower = (context.op.get("align", "RIGHT_LEFT") if context.kind.endswith("V3") else "LEFT_LEFT").split(
            "_"
        )
        row, column = np.indices((height, width))
        offset = column - row
        spare = length - np.minimum(height + np.minimum(offset, 0), width - np.maximum(offset, 0))
        is_left = ((offset >= 0) & (upper == "LEFT")) | ((offset <= 0) & (lower == "LEFT"))
        packed = (high - offset) * length + np.minimum(row, column) + np.where(is_left, 0, spare)
        self.places: Array = np.where((low <= offset) & (offset <= high), packed, -1)


def _placed(x: Tensor, rank: int, places: Array, rest: Tensor) -> Tensor:
    """Elements by their offsets in the last `rank` axes of `x`, or `rest` where that is -1."""
    batch = x.shape[: x.rank - rank]
    flat = reshape(x, (*batch, int(np.prod(x.shape[len(batch) :]))))
    return where(constant(places >= 0), pick(flat, len(batch), places), rest)


@lowers("tf.MatrixSetDiag tf.MatrixSetDiagV2 tf.MatrixSetDiagV3 tfl.matrix_set_diag", reads="align")
def set_diagonals(x: Tensor, diagonals: Tensor, offsets: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    how = _Diagonals(x.shape[-2], x.shape[-1], offsets, context)
    if diagonals.shape != (wanted := (*x.shape[:-2], *how.shape)):
        raise ShapeError(f"the diagonals must have shape {list(wanted)}, but are {diagonals}")
    return _placed(diagonals, len(how.shape), how.places, x)


@lowers("tf.MatrixDiag tf.MatrixDiagV2 tf.MatrixDiagV3 tfl.matrix_diag", reads="align")
def from_diagonals(diagonals: Tensor, *rest: Tensor, context: LoweringContext) -> Tensor:
    offsets, rows, columns, fill = rest or (*(constant(n) for n in (0, -1, -1)), constant(0, diagonals.dtype))
    (low, high), (height,), (width,) = (integers(offsets) * 2)[:2], integers(rows), integers(columns)
    least = diagonals.shape[-1] - min(high, 0), diagonals.shape[-1] + max(low, 0)
    if height < 0 and width < 0:
        height = width = max(least)
    shape = (least[0] if height < 0 else height, least[1] if width < 0 else width)
    blank = broadcast_to(fill, (*diagonals.shape[: -1 if low == high else -2], *shape))
    return set_diagonals(blank, diagonals, offsets, context=context)


@lowers("tf.MatrixDiagPart tf.MatrixDiagPartV2 tf.MatrixDiagPartV3", reads="align")
def diagonals_of(
    x: Tensor, offsets: Tensor | None = None, fill: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    how = _Diagonals(x.shape[-2], x.shape[-1], offsets, context)
    sources = np.full(how.shape, -1)
    sources.flat[how.places[how.places >= 0]] = np.flatnonzero(how.places >= 0)
    return _placed(x, 2, sources, fill or constant(0, x.dtype))


@lowers("tf.Diag")
def diagonal_tensor(x: Tensor) -> Tensor:
    row, column = rows_and_columns((x.size, x.size))
    return reshape(where(row.equals(column), reshape(x, [x.size]), 0), x.shape * 2)


@lowers("tf.DiagPart")
def tensor_diagonal(x: Tensor) -> Tensor:
    labels = "abcdefghijklm"[: x.rank // 2]
    return einsum(f"{labels}{labels}->{labels}", [x])


lowers("tf.Cholesky")(linear.cholesky)


@lowers("tf.MatrixTriangularSolve")
def solve_triangular(a: Tensor, b: Tensor, *, lower: bool = True, adjoint: bool = False) -> Tensor:
    return linear.solve_triangular(linear.adjoint(a) if adjoint else a, b, lower != adjoint)


@lowers("tf.MatrixSolve")
def solve(a: Tensor, b: Tensor, *, adjoint: bool = False) -> Tensor:
    return linear.eliminate(linear.adjoint(a) if adjoint else a, b)[0]


@lowers("tf.MatrixInverse")
def invert(a: Tensor, *, adjoint: bool = False) -> Tensor:
    return solve(a, linear.identity_like(a), adjoint=adjoint)


@lowers("tf.MatrixDeterminant")
def determinant(a: Tensor) -> Tensor:
    return linear.eliminate(a, full((*a.shape[:-1], 0), 0, a.dtype))[1]


@lowers("tf.LogMatrixDeterminant")
def log_determinant(a: Tensor) -> list[Tensor]:
    wide = np.dtype("c16" if a.dtype.kind == "c" else "f8")  # A product of many pivots overflows it far later.
    value = determinant(convert(a, wide))
    return [convert(part, a.dtype) for part in (sign(value), apply("log", apply("abs", value)))]


def real_matrix(a: Tensor) -> Tensor:
    if a.dtype.kind == "c":
        raise Unsupported("a complex matrix cannot be factored")
    return a


def _columns_by(keys: Tensor, *matrices: Tensor) -> list[Tensor]:
    """The keys from least to greatest, and the columns of each matrix in that order."""
    keys, order = sort([keys, iota(keys.shape, keys.rank - 1, I64)], keys.rank - 1, lambda a, b, *_: a < b)
    return [keys, *(gather_along(matrix, order, keys.rank, keys.rank - 1) for matrix in matrices)]


@lowers("tf.SelfAdjointEigV2")
def eigen(a: Tensor, *, compute_v: bool = True) -> list[Tensor]:
    """Shifted to be positive, a symmetric matrix has its eigenvectors for singular vectors."""
    row, column = rows_and_columns(a.shape)
    a = where(row >= column, real_matrix(a), linear.swapped(a))
    shift = apply("sqrt", fold("add", a * a, [a.rank - 2, a.rank - 1], keep_dims=True))
    vectors = linear.orthogonalize(a + shift * linear.identity_like(a))[1]
    values, vectors = _columns_by(einsum("...ij,...ik,...kj->...j", [vectors, a, vectors]), vectors)
    return [values, vectors if compute_v else full([0], 0, a.dtype)]


@lowers("tf.Svd")
def singular(a: Tensor, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Tensor]:
    if a.shape[-2] < a.shape[-1]:
        values, right, left = singular(linear.swapped(a), compute_uv=compute_uv, full_matrices=full_matrices)
        return [values, left, right]
    turned, right = linear.orthogonalize(real_matrix(a))
    negated, turned, right = _columns_by(-apply("sqrt", fold("add", turned * turned, [a.rank - 2])), turned, right)
    if not compute_uv:
        return [-negated, *[full([0], 0, a.dtype)] * 2]
    left, sizes = qr(turned, full_matrices=full_matrices)  # which also completes the basis where a value is zero
    signs = where(einsum("...ii->...i", [fitted(sizes, a.rank - 2, a.shape[-1])]) < 0, constant(-1, a.dtype), 1)
    return [-negated, left, right * expand(signs, a.rank - 2)]


@lowers("tf.Qr")
def qr(a: Tensor, *, full_matrices: bool = False) -> list[Tensor]:
    (q, r), size = linear.qr(real_matrix(a)), a.shape[-2] if full_matrices else min(a.shape[-2:])
    return [fitted(q, a.rank - 1, size), fitted(r, a.rank - 2, size)]


@lowers(*(f"tf.{kind}{rank}" for kind in ("FFT", "IFFT", "RFFT", "IRFFT") for rank in ("", "2D", "3D")), "tfl.rfft2d")
def fft(x: Tensor, lengths: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    kind, _, rank = context.kind.upper().partition("FFT")
    sizes = integers(lengths) if lengths else x.shape[-int(rank[:1] or 1) :]
    if min(sizes) < 0:
        raise ShapeError(f"{x} has no transform of lengths {list(sizes)}")
    return transform(x, sizes, f"{kind}FFT")


def _tridiagonal(above: Tensor, main: Tensor, below: Tensor) -> Tensor:
    """From three rows of one length."""
    row, column = rows_and_columns(main.shape[-1:] * 2)
    above, main, below = map(linear.swapped, (above, main, below))
    return where(
        column.equals(row + 1), above, where(column.equals(row), main, where(row.equals(column + 1), below, 0))
    )


lowers("tf.TridiagonalMatMul")(
    lambda above, main, below, b: einsum("...ij,...jk", [_tridiagonal(above, main, below), b])
)
lowers("tf.TridiagonalSolve")(lambda rows, b: solve(_tridiagonal(*split(rows, rows.rank - 2, [1, 1, 1])), b))
