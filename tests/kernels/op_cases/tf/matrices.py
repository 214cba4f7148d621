"""TensorFlow's products, factorizations and Fourier transforms."""

import tensorflow as tf

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import each, graph, op, raw
from tests.kernels.op_cases.values import SQUARE, X, f32, mixed, mixed_complex

DIAGONALS = f32([[1, -2, 0.5, 9], [0.5, 5, -3, 4], [9, 2, 1, -1]])


def without_signs(name: str, matrix, **attributes):
    """Makes a row for a factorization into values and vectors. A vector's sign is free, so only magnitudes count."""

    def build(x):
        values, *vectors = raw(name, x, **attributes)
        return [values, *(raw("Abs", each) for each in vectors)]

    return graph(name, build, matrix)


ROWS = [
    *each("MatMul SparseMatMul", X, mixed(2, 4), transpose_a=True),
    op("MatMul", X, mixed(4, 3), transpose_b=True),
    op("BatchMatMul", mixed(2, 3, 2), mixed(2, 3, 1), adj_x=True),
    op("BatchMatMulV2", mixed_complex(2, 1, 3), mixed_complex(2, 3), adj_y=True),
    op("BatchMatMulV3", v.i8([[[100, -120, 7]]]), v.i8([[90, 1], [-80, 2], [3, -4]]), Tout=tf.int32),
    op("Einsum", [mixed(2, 3, 2), X], equation="bij,bi->jb"),
    op("Einsum", [SQUARE], equation="ii->i"),
    op("Cholesky", v.POSITIVE_DEFINITE),
    *each("LogMatrixDeterminant MatrixDeterminant", SQUARE),
    op("MatrixInverse", SQUARE, adjoint=True),
    op("MatrixSolve", SQUARE, mixed(3, 2), adjoint=True),
    op("MatrixTriangularSolve", SQUARE, mixed(3, 2)),
    op("MatrixTriangularSolve", SQUARE, mixed(3, 2), lower=False, adjoint=True),
    op("TridiagonalMatMul", DIAGONALS[:1], DIAGONALS[1:2], DIAGONALS[2:], mixed(4, 2)),
    op("TridiagonalSolve", DIAGONALS, mixed(4, 2)),
    op("Qr", mixed(3, 2), full_matrices=True),
    without_signs("Svd", X),
    without_signs("SelfAdjointEigV2", SQUARE),
    *each("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", mixed_complex(2, 2, 3)),
    op("RFFT", mixed(2, 5), [4]),
    op("RFFT2D", mixed(3, 4), [3, 4]),
    op("RFFT3D", mixed(2, 2, 3), [2, 2, 3]),
    op("IRFFT", mixed_complex(2, 3), [5]),
    op("IRFFT2D", mixed_complex(3, 3), [3, 4]),
    op("IRFFT3D", mixed_complex(2, 3, 2), [2, 3, 3]),
]
