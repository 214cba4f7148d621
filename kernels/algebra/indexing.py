"""Lowers XLA's general gather and scatter to the `take` and `put` primitives, by computing flat offsets."""

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from kernels.algebra.arrays import (
    clamp,
    convert,
    expand_dims,
    full,
    iota,
    other_axes,
    slice_ranges,
    transpose,
    unstack,
    where,
)
from kernels.primitives.builders import (
    Combiner,
    arange,
    as_index,
    broadcast_in_dim,
    broadcast_to,
    constant,
    put,
    reshape,
    restride,
    take,
)
from kernels.primitives.dtypes import BOOL, I64, Array, Shape, ShapeError, limits, row_major
from kernels.primitives.tensor import Tensor


class DimensionNumbers(NamedTuple):
    """DimensionNumbers are those of a gather or of a scatter, which StableHLO defines alike under different names."""

    window_dims: Sequence[int]  # These are a gather's `offset_dims`, or a scatter's `update_window_dims`.
    collapsed_dims: Sequence[int]  # These are `collapsed_slice_dims`, or `inserted_window_dims`.
    start_index_map: Sequence[int]  # A scatter calls it `scatter_dims_to_operand_dims`.
    index_vector_dim: int
    operand_batching_dims: Sequence[int] = ()
    indices_batching_dims: Sequence[int] = ()

    def operand_window_dims(self, operand_rank: int) -> list[int]:
        """Returns the axis of the operand that each of `window_dims` runs along."""
        excluded = (*self.collapsed_dims, *self.operand_batching_dims)
        return [axis for axis in range(operand_rank) if axis not in excluded]

    def result_rank(self, indices: Tensor) -> int:
        """Returns the rank of a gather's result, or of a scatter's updates."""
        batch_rank = indices.rank - 1 if self.index_vector_dim < indices.rank else indices.rank
        return batch_rank + len(self.window_dims)

    def verify(self, x: Tensor, indices: Tensor) -> None:
        result_axes = range(self.result_rank(indices))
        is_valid = (
            len(self.operand_window_dims(x.rank)) == len(self.window_dims)
            and self.index_vector_dim in range(indices.rank + 1)
            and all(axis in range(x.rank) for axis in (*self.start_index_map, *self.operand_batching_dims))
            and all(axis in range(indices.rank) for axis in self.indices_batching_dims)
            and all(axis in result_axes for axis in self.window_dims)
        )
        if not is_valid:
            raise ShapeError(f"its dimension numbers do not fit {x} and the indices {indices}")
        for operand_axis, indices_axis in zip(self.operand_batching_dims, self.indices_batching_dims, strict=False):
            if x.shape[operand_axis] != indices.shape[indices_axis]:
                raise ShapeError(f"the batch axes of {x} and the indices {indices} differ")


def overwrite(old: Tensor, new: Tensor) -> Tensor:
    """Combines a scatter's update with the old element by replacing it."""
    return new


def gather(x: Tensor, indices: Tensor, slice_sizes: Sequence[int], dimension_numbers: DimensionNumbers) -> Tensor:
    """Gathers slices of `x`. Each start index is clamped so that its slice is in bounds."""
    if len(slice_sizes) != x.rank or any(0 < limit < size for size, limit in zip(slice_sizes, x.shape, strict=True)):
        raise ShapeError(f"slices of {list(slice_sizes)} cannot be taken from {x}")
    dimension_numbers.verify(x, indices)
    starts, batch_shape = start_indices(x, indices, slice_sizes, dimension_numbers)
    starts = {axis: clamp(start, 0, x.shape[axis] - slice_sizes[axis]) for axis, start in starts.items()}
    window_sizes = (slice_sizes[axis] for axis in dimension_numbers.operand_window_dims(x.rank))
    batch_sizes = iter(batch_shape)
    result_shape = [
        next(window_sizes) if axis in dimension_numbers.window_dims else next(batch_sizes)
        for axis in range(dimension_numbers.result_rank(indices))
    ]
    operand_indices = _operand_indices(x, starts, result_shape, dimension_numbers)
    return take(x, _linearize(x, operand_indices, result_shape))


def scatter(
    x: Tensor, indices: Tensor, updates: Tensor, dimension_numbers: DimensionNumbers, combine: Combiner
) -> Tensor:
    """Combines the updates into `x`, in order. An update that is out of bounds is dropped."""
    dimension_numbers.verify(x, indices)
    if updates.rank != dimension_numbers.result_rank(indices):
        raise ShapeError(f"the updates {updates} do not fit the indices {indices}")
    window_dims = dimension_numbers.window_dims
    update_axis_of = dict(zip(dimension_numbers.operand_window_dims(x.rank), window_dims, strict=True))
    window_sizes = [updates.shape[update_axis_of[axis]] if axis in update_axis_of else 1 for axis in range(x.rank)]
    starts, batch_shape = start_indices(x, indices, window_sizes, dimension_numbers)
    if batch_shape != tuple(size for axis, size in enumerate(updates.shape) if axis not in window_dims):
        raise ShapeError(f"the updates {updates} do not fit the indices {indices}")
    if x.size and any(size > limit for size, limit in zip(window_sizes, x.shape, strict=True)):
        raise ShapeError(f"the updates {updates} do not fit in {x}")

    # This clamp keeps the offsets from overflowing, and brings no update into bounds.
    starts = {axis: clamp(start, -window_sizes[axis], x.shape[axis]) for axis, start in starts.items()}
    operand_indices = _operand_indices(x, starts, updates.shape, dimension_numbers)
    in_bounds = full(updates.shape, True, BOOL)
    for axis in starts:
        in_bounds = in_bounds & (operand_indices[axis] >= 0) & (operand_indices[axis] < x.shape[axis])
    offsets = where(in_bounds, _linearize(x, operand_indices, updates.shape), -1)

    # Updates never collide along a window axis that no index moves, so those axes run in parallel.
    is_one_window = math.prod(batch_shape) == 1
    parallel_axes = [update_axis_of[axis] for axis in update_axis_of if axis not in starts or is_one_window]
    sequential_axes = [axis for axis in range(updates.rank) if axis not in parallel_axes]
    matrix_shape = [math.prod(updates.shape[axis] for axis in group) for group in (sequential_axes, parallel_axes)]

    def as_matrix(tensor: Tensor) -> Tensor:
        return reshape(transpose(tensor, sequential_axes + parallel_axes), matrix_shape)

    return put(x, as_matrix(offsets), as_matrix(updates), combine)


def start_indices(
    x: Tensor, indices: Tensor, window_sizes: Sequence[int], dimension_numbers: DimensionNumbers
) -> tuple[dict[int, Tensor], Shape]:
    """Returns the windows' start indices for each indexed or batching axis of `x`, and the shape that they share."""
    vector_dim, start_index_map = dimension_numbers.index_vector_dim, dimension_numbers.start_index_map
    vectors = expand_dims(indices, vector_dim) if vector_dim == indices.rank else indices
    if vectors.shape[vector_dim] != len(start_index_map):
        raise ShapeError(f"the indices {indices} must have {len(start_index_map)} entries for each place in {x}")
    batch_axes = other_axes(vectors, vector_dim)
    bounds = [x.shape[axis] - window_sizes[axis] + 1 for axis in start_index_map]
    vectors = _saturate_to_i64(as_index(transpose(vectors, [*batch_axes, vector_dim]), bounds))
    batch_shape = vectors.shape[:-1]
    components = unstack(vectors, len(batch_axes))
    starts = {axis: convert(component, I64) for axis, component in zip(start_index_map, components, strict=True)}
    batching = zip(dimension_numbers.operand_batching_dims, dimension_numbers.indices_batching_dims, strict=True)
    for operand_axis, indices_axis in batching:
        starts[operand_axis] = iota(batch_shape, batch_axes.index(indices_axis), I64)
    return starts, batch_shape


def _saturate_to_i64(indices: Tensor) -> Tensor:
    """Clamps u64 indices, so that none turns negative when it is converted to i64."""
    largest = limits(I64)[1]
    return clamp(indices, 0, largest) if limits(indices.dtype)[1] > largest else indices


def _operand_indices(
    x: Tensor, starts: dict[int, Tensor], shape: Sequence[int], dimension_numbers: DimensionNumbers
) -> dict[int, Tensor]:
    """Returns the index along each axis of `x` for each element of the result or updates, which have `shape`.

    An axis along which the index is always 0 is left out.
    """
    window_dims = dimension_numbers.window_dims
    batch_axes = [axis for axis in range(len(shape)) if axis not in window_dims]
    indices = {axis: broadcast_in_dim(start, shape, batch_axes) for axis, start in starts.items()}
    for axis, window_axis in zip(dimension_numbers.operand_window_dims(x.rank), window_dims, strict=True):
        window_index = iota(shape, window_axis, I64)
        indices[axis] = indices[axis] + window_index if axis in indices else window_index
    return indices


def _linearize(x: Tensor, indices: dict[int, Tensor], shape: Sequence[int]) -> Tensor:
    """Turns indices along the axes of `x` into flat offsets."""
    strides = row_major(x.shape)
    return sum((index * strides[axis] for axis, index in indices.items()), full(shape, 0, I64))


def gather_along(x: Tensor, indices: Tensor, axis: int, batch_rank: int = 0) -> Tensor:
    """Gathers along one axis, as NumPy's `take` does. `x` and the indices share their first `batch_rank` axes."""
    if not 0 <= batch_rank <= min(axis, indices.rank) or x.shape[:batch_rank] != indices.shape[:batch_rank]:
        raise ShapeError(f"{x} and the indices {indices} do not share {batch_rank} batch axes")
    batch_axes = range(batch_rank)
    first_trailing = axis + indices.rank - batch_rank
    trailing_rank = x.rank - axis - 1
    dimension_numbers = DimensionNumbers(
        window_dims=[*range(batch_rank, axis), *range(first_trailing, first_trailing + trailing_rank)],
        collapsed_dims=[axis],
        start_index_map=[axis],
        index_vector_dim=indices.rank,
        operand_batching_dims=batch_axes,
        indices_batching_dims=batch_axes,
    )
    slice_sizes = [1 if k == axis or k in batch_axes else size for k, size in enumerate(x.shape)]
    return gather(x, indices, slice_sizes, dimension_numbers)


def gather_static(x: Tensor, axis: int, indices: Sequence[int] | Array) -> Tensor:
    """Gathers along one axis at indices that are known while lowering."""
    return gather_along(x, constant(np.array(indices), I64), axis)


def basic_index(x: Tensor, index: tuple[int | slice | EllipsisType | None, ...]) -> Tensor:
    """Returns `x[index]`, as NumPy's basic indexing does."""
    if ... not in index:
        index = (*index, ...)  # With an ellipsis, NumPy returns a view even of a single element.
    # NumPy works out the view. It indexes an array that has the strides of `x` but no memory, and is never read.
    whole = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), x.shape, row_major(x.shape), writeable=False)
    try:
        view = whole[index]
    except IndexError as error:
        raise ShapeError(f"{x} cannot be sliced so: {error}") from None
    return restride(x, view.shape, view.strides, view.ctypes.data - whole.ctypes.data)


def flat_offsets(shape: Sequence[int]) -> Tensor:
    """Returns each element's flat offset. A view of these tells `scatter_flat` how to undo the same view."""
    return reshape(arange(math.prod(shape), I64), shape)


def dynamic_slice_offsets(x: Tensor, starts: Sequence[Tensor], slice_sizes: Sequence[int]) -> Tensor:
    """Returns the flat offsets of one slice's elements. The starts are clamped so that the slice is in bounds."""
    has_rank = len(starts) == len(slice_sizes) == x.rank
    if not has_rank or any(size > limit for size, limit in zip(slice_sizes, x.shape, strict=True)):
        raise ShapeError(f"{x} has no window of {list(slice_sizes)} at {len(starts)} indices")
    offsets = slice_ranges(flat_offsets(x.shape), [range(size) for size in slice_sizes])
    for start, size, limit, stride in zip(starts, slice_sizes, x.shape, row_major(x.shape), strict=True):
        last_start = limit - size
        index = _saturate_to_i64(as_index(reshape(start, []), last_start + 1))
        if last_start > 0:
            offsets = offsets + clamp(convert(index, I64), 0, last_start) * stride
    return offsets


def scatter_flat(
    x: Tensor, offsets: Tensor, updates: Tensor, combine: Combiner = Tensor.__add__, lanes: int = 1
) -> Tensor:
    """Combines the updates into `x` at flat offsets.

    `lanes` is the total size of any trailing axes along which the offsets never collide. They run in parallel.
    """
    shape = (offsets.size // max(lanes, 1), lanes)
    return put(x, reshape(offsets, shape), reshape(broadcast_to(updates, offsets.shape), shape), combine)
