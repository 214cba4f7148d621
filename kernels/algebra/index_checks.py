"""Builds the conditions under which indices are out of bounds, or are not as sorted or unique as an op declares."""

import math
from collections.abc import Sequence

from kernels.algebra.arrays import clamp, convert, full, reduce_with, slice_in_dim, transpose
from kernels.algebra.indexing import DimensionNumbers, scatter, start_indices
from kernels.primitives.builders import constant, reshape
from kernels.primitives.dtypes import BOOL, I32, I64
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where


def is_outside(indices: Tensor, bounds: int | Sequence[int]) -> Tensor:
    """Marks the indices that are negative or not below their bound. Several bounds run along the last axis."""
    wide = convert(indices, I64)
    return (wide < 0) | (wide >= constant(bounds, I64))


def vector_is_outside(vectors: Tensor, shape: Sequence[int]) -> Tensor:
    """Marks the index vectors, along the last axis, that are out of bounds for the leading axes of `shape`."""
    return reduce_with("or", is_outside(vectors, shape[: vectors.shape[-1]]), [vectors.rank - 1])


def trap_outside(indices: Tensor, bounds: int | Sequence[int], name: str) -> None:
    """Makes the op called `name` trap if any index is out of bounds."""
    trap_where(lambda: is_outside(indices, bounds), f"{name} is given an index out of range", lambda: indices)


def adjacent_pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns `x[..., :-1]` and `x[..., 1:]`."""
    axis, length = x.rank - 1, x.shape[-1]
    return slice_in_dim(x, axis, range(length - 1)), slice_in_dim(x, axis, range(1, length))


def is_unsorted(keys: Sequence[Tensor]) -> Tensor:
    """Marks the adjacent pairs along the last axis that are in descending lexicographic order of `keys`."""
    descends = constant(False, BOOL)
    for before, after in map(adjacent_pairs, reversed(keys)):
        descends = (after < before) | (after.equals(before) & descends)
    return descends


def violates_sorted_indices(
    x: Tensor, indices: Tensor, dimension_numbers: DimensionNumbers, slice_sizes: Sequence[int] | None = None
) -> Tensor:
    """Marks where `indices_are_sorted` is untrue. A gather passes `slice_sizes`, as its starts count once clamped."""
    starts, batch_shape = start_indices(x, indices, slice_sizes or [1] * x.rank, dimension_numbers)
    if slice_sizes:
        starts = {axis: clamp(start, 0, x.shape[axis] - slice_sizes[axis]) for axis, start in starts.items()}
    # Each slice along the batching dimensions is sorted by itself. The starts lack `index_vector_dim`.
    vector_dim = dimension_numbers.index_vector_dim
    batching_axes = [axis - 1 if axis > vector_dim else axis for axis in dimension_numbers.indices_batching_dims]
    sorted_axes = [axis for axis in range(len(batch_shape)) if axis not in batching_axes]
    matrix_shape = [math.prod(batch_shape[axis] for axis in group) for group in (batching_axes, sorted_axes)]
    keys = [starts[axis] for axis in sorted(dimension_numbers.start_index_map)]
    return is_unsorted([reshape(transpose(key, batching_axes + sorted_axes), matrix_shape) for key in keys])


def violates_unique_indices(x: Tensor, indices: Tensor, updates: Tensor, dimension_numbers: DimensionNumbers) -> Tensor:
    """Marks the elements of `x` that a scatter updates more than once."""
    counts = scatter(full(x.shape, 0, I32), indices, full(updates.shape, 1, I32), dimension_numbers, Tensor.__add__)
    return counts > 1
