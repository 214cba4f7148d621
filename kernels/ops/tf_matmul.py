"""Defines TensorFlow's matmuls, einsum and cross product."""

from kernels.algebra import contraction
from kernels.algebra.arrays import convert, stack, unstack
from kernels.algebra.einsum import einsum
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.complex import conjugate
from kernels.primitives.dtypes import F32, ShapeError
from kernels.primitives.tensor import Tensor


@lowers("tf.MatMul tf.SparseMatMul")
def matmul(
    a: Tensor, b: Tensor, *, context: LoweringContext, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    if (a.rank, b.rank) != (2, 2):
        raise ShapeError(f"expected two matrices, found {a} and {b}")
    if context.mnemonic == "SparseMatMul":
        a, b = convert(a, F32), convert(b, F32)
    return contraction.contract(a, b, ([0 if transpose_a else 1], [1 if transpose_b else 0]))


@lowers("tf.BatchMatMul tf.BatchMatMulV2 tf.BatchMatMulV3 tfl.batch_matmul")
def batch_matmul(a: Tensor, b: Tensor, *, context: LoweringContext, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    if adj_x:
        a = conjugate(a)
    if adj_y:
        b = conjugate(b)
    dtype = context.dtype(default=a.dtype)
    return contraction.batch_matmul(convert(a, dtype), convert(b, dtype), adj_x, adj_y)


@lowers("tf.Einsum tf.XlaEinsum")
def tf_einsum(*operands: Tensor, context: LoweringContext, equation: str) -> Tensor:
    return einsum(equation, operands, broadcasts_labels=context.mnemonic == "XlaEinsum")


@lowers("tf.Cross")
def cross(a: Tensor, b: Tensor) -> Tensor:
    ax, ay, az = unstack(a, a.rank - 1)
    bx, by, bz = unstack(b, b.rank - 1)
    return stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], a.rank - 1)
