"""The conditions under which an op refuses its indices, or breaks a promise about them."""

import math
from collections.abc import Sequence

from kernels.algebra.arrays import clamp, convert, fold, full, sliced_along, transpose
from kernels.algebra.indexing import Addressing, scatter, window_starts
from kernels.primitives.builders import constant, reshape
from kernels.primitives.tensor import BOOL, I32, I64, Tensor
from kernels.primitives.undefined import trap_where


def is_outside(indices: Tensor, bounds: int | Sequence[int]) -> Tensor:
    """Says which indices are negative or not below their bound. Several bounds run along the last axis."""
    wide = convert(indices, I64)
    return (wide < 0) | (wide >= constant(bounds, I64))


def vector_is_outside(vectors: Tensor, shape: Sequence[int]) -> Tensor:
    """Says which vectors, along the last axis, name no place in the leading axes of `shape`."""
    return fold("or", is_outside(vectors, shape[: vectors.shape[-1]]), [vectors.rank - 1])


def trap_outside(indices: Tensor, bounds: int | Sequence[int], name: str) -> None:
    trap_where(lambda: is_outside(indices, bounds), f"{name} is given an index out of range")


def neighbours(x: Tensor) -> tuple[Tensor, Tensor]:
    """Gives each element but the last, along the last axis, and the element that follows it."""
    axis, length = x.rank - 1, x.shape[-1]
    return sliced_along(x, axis, range(length - 1)), sliced_along(x, axis, range(1, length))


def descends(keys: Sequence[Tensor]) -> Tensor:
    """Says where a place is followed by an earlier one, along the last axis. The first key counts most."""
    found = constant(False, BOOL)
    for before, after in map(neighbours, reversed(keys)):
        found = (after < before) | (after.equals(before) & found)
    return found


def starts_descend(x: Tensor, indices: Tensor, how: Addressing, sizes: Sequence[int] | None = None) -> Tensor:
    """Says where `indices_are_sorted` is untrue. A gather gives its `sizes`, as its starts count once clamped."""
    starts, batch = window_starts(x, indices, sizes or [1] * x.rank, how)
    if sizes:
        starts = {axis: clamp(start, 0, x.shape[axis] - sizes[axis]) for axis, start in starts.items()}
    # Each member of a batch is sorted by itself.
    members = [axis - (axis > how.vector_axis) for axis in how.index_batch_axes]
    within = [axis for axis in range(len(batch)) if axis not in members]
    shape = [math.prod(batch[axis] for axis in group) for group in (members, within)]
    return descends([reshape(transpose(starts[axis], members + within), shape) for axis in sorted(how.indexed_axes)])


def is_written_twice(x: Tensor, indices: Tensor, updates: Tensor, how: Addressing) -> Tensor:
    """Says where `unique_indices` is untrue."""
    return scatter(full(x.shape, 0, I32), indices, full(updates.shape, 1, I32), how, Tensor.__add__) > 1
