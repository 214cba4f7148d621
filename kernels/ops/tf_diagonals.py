"""Defines TensorFlow's ops that read and set the diagonals of matrices."""

import math

import numpy as np

from kernels.algebra import linalg
from kernels.algebra.arrays import concrete_ints, convert, where
from kernels.algebra.einsum import einsum
from kernels.algebra.indexing import gather_static
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import broadcast_to, constant, reshape
from kernels.primitives.dtypes import I64, Array, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where


@lowers("tf.MatrixBandPart")
def matrix_band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    row, column = linalg.rows_and_columns(x.shape)
    lower, upper = convert(num_lower, I64), convert(num_upper, I64)
    trap_where(lambda: (lower > x.shape[-2]) | (upper > x.shape[-1]), "tf.MatrixBandPart is given too wide a band")
    # A negative count keeps the whole triangle.
    is_within_lower = (lower < 0) | (row - column <= lower)
    is_within_upper = (upper < 0) | (column - row <= upper)
    return where(is_within_lower & is_within_upper, x, 0)


def _diagonal_range(k: Tensor | None) -> tuple[int, int]:
    """Returns the first and the last diagonal that the operand `k` names. The main diagonal is 0."""
    if k is None:
        return 0, 0
    numbers = concrete_ints(k)
    first, last = numbers * 2 if len(numbers) == 1 else numbers[:2]
    return first, last


class _PackedDiagonals:
    """_PackedDiagonals maps a matrix to the tensor that holds some of its diagonals, one to a row.

    `shape` is that tensor's shape. `offsets` has each matrix element's flat offset in it, or -1 if it is not there.
    """

    def __init__(self, height: int, width: int, k: Tensor | None, context: LoweringContext) -> None:
        first, last = _diagonal_range(k)
        if first > last or any(number != 0 and not -height < number < width for number in (first, last)):
            raise ShapeError(f"a matrix of {height} by {width} has no diagonals from {first} to {last}")
        longest = min(height + min(last, 0), width - max(first, 0))
        self.shape = (longest,) if first == last else (last - first + 1, longest)

        # A shorter diagonal is aligned to the left or to the right of its row.
        align = context.op.get("align", "RIGHT_LEFT") if context.mnemonic.endswith("V3") else "LEFT_LEFT"
        superdiagonal_side, subdiagonal_side = align.split("_")
        row, column = np.indices((height, width))
        diagonal = column - row
        length = np.minimum(height + np.minimum(diagonal, 0), width - np.maximum(diagonal, 0))
        is_left = ((diagonal >= 0) & (superdiagonal_side == "LEFT")) | ((diagonal <= 0) & (subdiagonal_side == "LEFT"))
        packed_column = np.minimum(row, column) + np.where(is_left, 0, longest - length)
        offsets = (last - diagonal) * longest + packed_column
        self.offsets: Array = np.where((first <= diagonal) & (diagonal <= last), offsets, -1)


def _take_or_default(x: Tensor, inner_rank: int, offsets: Array, default: Tensor) -> Tensor:
    """Takes elements by their flat offsets in the last `inner_rank` axes of `x`, or `default` for an offset of -1."""
    batch_shape = x.shape[: x.rank - inner_rank]
    flat = reshape(x, (*batch_shape, math.prod(x.shape[len(batch_shape) :])))
    return where(constant(offsets >= 0), gather_static(flat, len(batch_shape), offsets), default)


@lowers("tf.MatrixSetDiag tf.MatrixSetDiagV2 tf.MatrixSetDiagV3 tfl.matrix_set_diag", reads="align")
def matrix_set_diag(x: Tensor, diagonals: Tensor, k: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    packed = _PackedDiagonals(x.shape[-2], x.shape[-1], k, context)
    expected = (*x.shape[:-2], *packed.shape)
    if diagonals.shape != expected:
        raise ShapeError(f"the diagonals must have shape {list(expected)}, but are {diagonals}")
    return _take_or_default(diagonals, len(packed.shape), packed.offsets, x)


@lowers("tf.MatrixDiag tf.MatrixDiagV2 tf.MatrixDiagV3 tfl.matrix_diag", reads="align")
def matrix_diag(diagonals: Tensor, *rest: Tensor, context: LoweringContext) -> Tensor:
    k, num_rows, num_cols, padding_value = rest or (
        constant(0),
        constant(-1),
        constant(-1),
        constant(0, diagonals.dtype),
    )
    first, last = _diagonal_range(k)
    (height,), (width,) = concrete_ints(num_rows), concrete_ints(num_cols)
    # A negative size is the least that holds the diagonals. If both are negative, the matrix is square.
    least_height, least_width = diagonals.shape[-1] - min(last, 0), diagonals.shape[-1] + max(first, 0)
    if height < 0 and width < 0:
        height = width = max(least_height, least_width)
    elif height < 0:
        height = least_height
    elif width < 0:
        width = least_width
    batch_shape = diagonals.shape[:-1] if first == last else diagonals.shape[:-2]
    return matrix_set_diag(broadcast_to(padding_value, (*batch_shape, height, width)), diagonals, k, context=context)


@lowers("tf.MatrixDiagPart tf.MatrixDiagPartV2 tf.MatrixDiagPartV3", reads="align")
def matrix_diag_part(
    x: Tensor, k: Tensor | None = None, padding_value: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    packed = _PackedDiagonals(x.shape[-2], x.shape[-1], k, context)
    is_packed = packed.offsets >= 0
    matrix_offsets = np.full(packed.shape, -1)
    matrix_offsets.flat[packed.offsets[is_packed]] = np.flatnonzero(is_packed)
    return _take_or_default(x, 2, matrix_offsets, padding_value or constant(0, x.dtype))


@lowers("tf.Diag")
def diag(x: Tensor) -> Tensor:
    row, column = linalg.rows_and_columns((x.size, x.size))
    matrix = where(row.equals(column), reshape(x, [x.size]), 0)
    return reshape(matrix, (*x.shape, *x.shape))


@lowers("tf.DiagPart")
def diag_part(x: Tensor) -> Tensor:
    labels = "abcdefghijklm"[: x.rank // 2]
    return einsum(f"{labels}{labels}->{labels}", [x])
