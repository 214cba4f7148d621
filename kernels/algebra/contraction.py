"""Lowers a general contraction, as in `stablehlo.dot_general`, to a batched matmul."""

import math
from collections.abc import Sequence

from kernels.algebra.arrays import broadcast_shapes, reduce_with, transpose
from kernels.primitives import builders
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import F32, ShapeError
from kernels.primitives.tensor import Tensor

Axes = Sequence[int]


def contract(
    lhs: Tensor, rhs: Tensor, contracting: tuple[Axes, Axes], batching: tuple[Axes, Axes] = ((), ())
) -> Tensor:
    """Contracts two tensors. The result has the batching axes, then the free axes of `lhs`, then those of `rhs`."""
    lhs_contracting, rhs_contracting = contracting
    lhs_batching, rhs_batching = batching
    lhs_free = _free_axes(lhs, [*lhs_contracting, *lhs_batching])
    rhs_free = _free_axes(rhs, [*rhs_contracting, *rhs_batching])
    batch_shape = _sizes(lhs, lhs_batching)
    if _sizes(lhs, lhs_contracting) != _sizes(rhs, rhs_contracting) or batch_shape != _sizes(rhs, rhs_batching):
        raise ShapeError(
            f"axes {list(lhs_contracting)} of {lhs} cannot be contracted with axes {list(rhs_contracting)} of {rhs}"
        )
    left = _collapse(lhs, lhs_batching, lhs_free, lhs_contracting)
    right = _collapse(rhs, rhs_batching, rhs_contracting, rhs_free)
    has_vector = 1 in (left.shape[1], right.shape[2])
    if has_vector and lhs.dtype == rhs.dtype == F32:
        # A matrix-vector multiply has no reuse for a matmul kernel to exploit.
        result = reduce_with("add", left * transpose(right, [0, 2, 1]), [2])
    else:
        result = builders.matmul(left, right)
    return reshape(result, [*batch_shape, *_sizes(lhs, lhs_free), *_sizes(rhs, rhs_free)])


def batch_matmul(a: Tensor, b: Tensor, transposes_a: bool = False, transposes_b: bool = False) -> Tensor:
    """Multiplies the matrices in the last two axes, and broadcasts the axes before them."""
    batch_shape = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (builders.broadcast_to(x, (*batch_shape, *x.shape[-2:])) for x in (a, b))
    batch_axes = range(len(batch_shape))
    row_axis, column_axis = len(batch_shape), len(batch_shape) + 1
    contracting = [row_axis if transposes_a else column_axis], [column_axis if transposes_b else row_axis]
    return contract(a, b, contracting, (batch_axes, batch_axes))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiplies as NumPy's `matmul` does, where either operand may be a vector."""
    if not a.rank or not b.rank:
        raise ShapeError(f"{a} cannot be multiplied by {b}")
    if a.rank == 1 or b.rank == 1:
        return contract(a, b, ([a.rank - 1], [max(b.rank - 2, 0)]))
    return batch_matmul(a, b)


def _sizes(x: Tensor, axes: Axes) -> list[int]:
    return [x.shape[axis] for axis in axes]


def _free_axes(x: Tensor, used: list[int]) -> list[int]:
    if any(axis not in range(x.rank) for axis in used):
        raise ShapeError(f"{x} lacks one of the axes {used}")
    return [axis for axis in range(x.rank) if axis not in used]


def _collapse(x: Tensor, *groups: Axes) -> Tensor:
    """Transposes and reshapes `x` so that each group of axes becomes one axis."""
    ordered = transpose(x, [axis for group in groups for axis in group])
    return reshape(ordered, [math.prod(_sizes(x, group)) for group in groups])
