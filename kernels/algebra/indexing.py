"""Gather and scatter in XLA's general form, as offsets for the `take` and `put` primitives."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernels.algebra.arrays import clamp, convert, expand, full, iota, sliced, sliced_along, squeeze, transpose, where
from kernels.primitives.builders import (
    Combiner,
    arange,
    as_index,
    broadcast_in_dim,
    broadcast_to,
    put,
    reshape,
    row_major,
    take,
)
from kernels.primitives.tensor import BOOL, I64, Shape, ShapeError, Tensor, limits


class Addressing(NamedTuple):
    """How an index tensor picks windows from an operand. The gathered or scattered tensor is called the payload."""

    window_axes: Sequence[int]  # of the payload
    collapsed_axes: Sequence[int]  # of the operand, which have no window axis
    indexed_axes: Sequence[int]  # of the operand, one for each entry of an index vector
    vector_axis: int  # of the indices
    operand_batch_axes: Sequence[int] = ()
    index_batch_axes: Sequence[int] = ()

    def spanned_axes(self, rank: int) -> list[int]:
        """The axes of the operand that the window axes run along."""
        return [axis for axis in range(rank) if axis not in (*self.collapsed_axes, *self.operand_batch_axes)]

    def check(self, x: Tensor, indices: Tensor) -> None:
        batch_rank = indices.rank - (self.vector_axis < indices.rank)
        spans_fit = len(self.spanned_axes(x.rank)) == len(self.window_axes)
        is_within = (
            self.vector_axis in range(indices.rank + 1)
            and all(axis in range(x.rank) for axis in (*self.indexed_axes, *self.operand_batch_axes))
            and all(axis in range(indices.rank) for axis in self.index_batch_axes)
            and all(axis in range(batch_rank + len(self.window_axes)) for axis in self.window_axes)
        )
        if not (spans_fit and is_within):
            raise ShapeError(f"its dimension numbers do not fit {x} and the indices {indices}")
        for ours, theirs in zip(self.operand_batch_axes, self.index_batch_axes, strict=False):
            if x.shape[ours] != indices.shape[theirs]:
                raise ShapeError(f"the batch axes of {x} and the indices {indices} differ")


def gather(x: Tensor, indices: Tensor, sizes: Sequence[int], how: Addressing) -> Tensor:
    """A window that would reach outside `x` is moved back inside."""
    if len(sizes) != x.rank or any(size > limit and limit for size, limit in zip(sizes, x.shape, strict=True)):
        raise ShapeError(f"slices of {list(sizes)} cannot be taken from {x}")
    how.check(x, indices)
    starts, batch = window_starts(x, indices, sizes, how)
    starts = {axis: clamp(start, 0, x.shape[axis] - sizes[axis]) for axis, start in starts.items()}
    window, places = iter(sizes[axis] for axis in how.spanned_axes(x.rank)), iter(batch)
    shape = [next(window if axis in how.window_axes else places) for axis in range(len(batch) + len(how.window_axes))]
    return take(x, _offsets(x, _positions(x, starts, shape, how), shape))


def scatter(x: Tensor, indices: Tensor, updates: Tensor, how: Addressing, combine: Combiner) -> Tensor:
    """Updates apply in order. One that falls outside `x` is dropped."""
    how.check(x, indices)
    if updates.rank != len(how.window_axes) + indices.rank - (how.vector_axis < indices.rank):
        raise ShapeError(f"the updates {updates} do not fit the indices {indices}")
    spans = dict(zip(how.spanned_axes(x.rank), how.window_axes, strict=True))
    sizes = [updates.shape[spans[axis]] if axis in spans else 1 for axis in range(x.rank)]
    starts, batch = window_starts(x, indices, sizes, how)
    if batch != tuple(size for axis, size in enumerate(updates.shape) if axis not in how.window_axes):
        raise ShapeError(f"the updates {updates} do not fit the indices {indices}")
    if any(size > limit for size, limit in zip(sizes, x.shape, strict=True)) and x.size:
        raise ShapeError(f"the updates {updates} do not fit in {x}")
    starts = {axis: clamp(start, -sizes[axis], x.shape[axis]) for axis, start in starts.items()}
    positions = _positions(x, starts, updates.shape, how)
    inside = full(updates.shape, True, BOOL)
    for axis in starts:
        inside = inside & (positions[axis] >= 0) & (positions[axis] < x.shape[axis])
    offsets = where(inside, _offsets(x, positions, updates.shape), -1)
    lanes = [
        spans[axis] for axis in spans if axis not in starts or math.prod(batch) == 1
    ]  # along these, updates never collide
    rows = [axis for axis in range(updates.rank) if axis not in lanes]
    shape = [math.prod(updates.shape[axis] for axis in group) for group in (rows, lanes)]
    offsets, updates = (reshape(transpose(tensor, rows + lanes), shape) for tensor in (offsets, updates))
    return put(x, offsets, updates, combine)


def window_starts(x: Tensor, indices: Tensor, sizes: Sequence[int], how: Addressing) -> tuple[dict[int, Tensor], Shape]:
    """Where each window starts along each indexed axis, and the shape of the batch of windows."""
    axis = how.vector_axis
    vectors = expand(indices, axis) if axis == indices.rank else indices
    if vectors.shape[axis] != len(how.indexed_axes):
        raise ShapeError(f"the indices {indices} must have {len(how.indexed_axes)} entries for each place in {x}")
    others = [k for k in range(vectors.rank) if k != axis]
    vectors = as_index(transpose(vectors, [*others, axis]), [x.shape[k] - sizes[k] + 1 for k in how.indexed_axes])
    if limits(vectors.dtype)[1] > limits(I64)[1]:
        vectors = clamp(vectors, 0, limits(I64)[1])
    last, batch = len(others), vectors.shape[:-1]
    entries = (squeeze(sliced_along(vectors, last, range(k, k + 1)), [last]) for k in range(len(how.indexed_axes)))
    starts = {k: convert(entry, I64) for k, entry in zip(how.indexed_axes, entries, strict=True)}
    for operand_axis, index_axis in zip(how.operand_batch_axes, how.index_batch_axes, strict=True):
        starts[operand_axis] = iota(batch, others.index(index_axis), I64)
    return starts, batch


def _positions(x: Tensor, starts: dict[int, Tensor], shape: Sequence[int], how: Addressing) -> dict[int, Tensor]:
    """For each element of the payload, its index along each axis of `x` where that is not just 0."""
    batch_axes = [axis for axis in range(len(shape)) if axis not in how.window_axes]
    positions = {axis: broadcast_in_dim(start, shape, batch_axes) for axis, start in starts.items()}
    for axis, window_axis in zip(how.spanned_axes(x.rank), how.window_axes, strict=True):
        within = iota(shape, window_axis, I64)
        positions[axis] = positions[axis] + within if axis in positions else within
    return positions


def _offsets(x: Tensor, positions: dict[int, Tensor], shape: Sequence[int]) -> Tensor:
    steps = row_major(x.shape)
    return sum((position * steps[axis] for axis, position in positions.items()), full(shape, 0, I64))


def gather_along(x: Tensor, indices: Tensor, axis: int, batch_rank: int = 0) -> Tensor:
    """As NumPy's `take`, with the first `batch_rank` axes shared by `x` and the indices."""
    batch = range(batch_rank)
    if not 0 <= batch_rank <= min(axis, indices.rank) or x.shape[:batch_rank] != indices.shape[:batch_rank]:
        raise ShapeError(f"{x} and the indices {indices} do not share {batch_rank} batch axes")
    after = axis + indices.rank - batch_rank
    window = [*range(batch_rank, axis), *range(after, after + x.rank - axis - 1)]
    sizes = [1 if k == axis or k in batch else size for k, size in enumerate(x.shape)]
    return gather(x, indices, sizes, Addressing(window, [axis], [axis], indices.rank, batch, batch))


def numbered(shape: Sequence[int]) -> Tensor:
    """Each element's offset. A view of this tells `put_back` where each element of the same view came from."""
    return reshape(arange(math.prod(shape), I64), shape)


def window_at(x: Tensor, starts: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """The offsets of one window's elements. If it would reach outside `x`, it is moved back inside."""
    if not len(starts) == len(sizes) == x.rank or any(size > n for size, n in zip(sizes, x.shape, strict=True)):
        raise ShapeError(f"{x} has no window of {list(sizes)} at {len(starts)} indices")
    offsets = sliced(numbered(x.shape), list(map(range, sizes)))
    for start, size, n, step in zip(starts, sizes, x.shape, row_major(x.shape), strict=True):
        index = as_index(reshape(start, []), n - size + 1)
        index = clamp(index, 0, limits(I64)[1]) if limits(index.dtype)[1] > limits(I64)[1] else index
        offsets = offsets + clamp(convert(index, I64), 0, n - size) * step if size < n else offsets
    return offsets


def put_back(x: Tensor, offsets: Tensor, updates: Tensor, combine: Combiner = Tensor.__add__, lanes: int = 1) -> Tensor:
    """`lanes` is the size of any trailing axes along which offsets never collide."""
    shape = (offsets.size // max(lanes, 1), lanes)
    return put(x, reshape(offsets, shape), reshape(broadcast_to(updates, offsets.shape), shape), combine)
