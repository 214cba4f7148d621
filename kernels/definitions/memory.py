"""Defines `MemRef`, a strided view of a buffer, whose accesses state the traps of indices that are out of range."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from kernels.algebra.affine import Index, as_tensor, folded, linear, multiply, static
from kernels.algebra.arrays import broadcast_shapes, full, iota, where
from kernels.algebra.indexing import flat_offsets, overwrite, scatter_flat
from kernels.definitions.buffers import Buffer as Buffer
from kernels.definitions.races import log_access
from kernels.primitives.builders import Combiner, as_index, broadcast_to, reshape, restride, take
from kernels.primitives.dtypes import I64, DType, Shape, ShapeError, is_row_major, row_major
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening, trap_where


@dataclass(frozen=True)
class MemRef:
    """A MemRef is a view of a buffer, in which element `i` starts at `offset + i·strides`.

    The offset and the strides count scalars, also where an element is a vector. Each method that takes a `name` states
    the traps of the op that has it.
    """

    buffer: Buffer
    offset: Index
    sizes: tuple[Index, ...]
    strides: tuple[Index, ...]
    element_shape: Shape = ()
    is_slice: bool = False  # It comes from a `memref.subview`, and so may not be freed.

    @staticmethod
    def of(x: Tensor, element_rank: int = 0, is_global: bool = False, is_constant: bool = False) -> MemRef:
        """Puts a tensor in a new buffer. Its last `element_rank` axes are those of a vector."""
        rank = x.rank - element_rank
        return MemRef(Buffer(x, is_global, is_constant), 0, x.shape[:rank], row_major(x.shape)[:rank], x.shape[rank:])

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def shape(self) -> Shape:
        """Concretizes the sizes."""
        return tuple(map(static, self.sizes))

    def of_scalars(self) -> MemRef:
        """Returns the same view, with the axes of its vectors as its own last axes."""
        inner = self.element_shape
        return MemRef(self.buffer, self.offset, self.sizes + inner, self.strides + row_major(inner))

    def subview(self, offsets: Sequence[Index], sizes: Sequence[Index], strides: Sequence[Index], name: str) -> MemRef:
        """Returns a slice of the same rank. The strides count elements of this view."""
        if not len(offsets) == len(sizes) == len(strides) == self.rank:
            raise ShapeError(f"a slice at rank {self.rank} needs as many offsets, sizes and strides")
        offsets, sizes, strides = ([folded(number) for number in numbers] for numbers in (offsets, sizes, strides))
        is_empty = _any([_is_below(size, 1) for size in sizes])
        is_used = not is_empty if isinstance(is_empty, bool) else ~is_empty
        for axis, (first, size, stride) in enumerate(zip(offsets, sizes, strides, strict=True)):
            for end in (first, linear([size - 1], [stride], first)):
                self._trap_outside(axis, end, name, is_used)
        scaled = tuple(multiply(a, b) for a, b in zip(strides, self.strides, strict=True))
        return replace(self, offset=linear(offsets, self.strides, self.offset), sizes=tuple(sizes), strides=scaled)

    def read(self, name: str) -> Tensor:
        """Returns all the elements."""
        self.buffer.trap_if_freed(name)
        view = self.of_scalars()
        log_access(self.buffer, partial(view._all_offsets, name), is_write=False)
        if layout := view._static_layout():
            return restride(self.buffer.contents, *layout)
        return self.buffer.gather(view._all_offsets(name))

    def write(self, x: Tensor, name: str) -> None:
        """Replaces all the elements."""
        self.buffer.trap_if_freed(name)
        view = self.of_scalars()
        if (x.shape, x.dtype) != (view.shape, self.dtype):
            raise ShapeError(f"{x} does not fit in a view of {self.dtype.name}{list(view.shape)}")
        log_access(self.buffer, partial(view._all_offsets, name), is_write=True)
        layout = view._static_layout()
        if layout and x.size == self.buffer.size and is_row_major(*layout[:2]):
            self.buffer.write(x, name)
        elif x.size:
            lanes = x.size if view.is_injective() else 1
            self.buffer.scatter(view._all_offsets(name), x, name, lanes)

    def load(self, indices: Sequence[Index], name: str, mask: Tensor | None = None) -> Tensor:
        """Gathers at indices that broadcast together. What it gives where `mask` is false means nothing."""
        self.buffer.trap_if_freed(name)
        offsets = self._offsets(indices, name, mask)
        log_access(self.buffer, partial(self._masked, offsets, mask), is_write=False)
        return self.buffer.gather(offsets)

    def store(
        self,
        indices: Sequence[Index],
        x: Tensor,
        name: str,
        mask: Tensor | None = None,
        combine: Combiner = overwrite,
        may_collide: bool = False,
    ) -> None:
        """Scatters where `mask` is true. If the indices `may_collide`, it goes through them in order."""
        self.buffer.trap_if_freed(name)
        offsets = self._masked(self._offsets(indices, name, mask), mask)
        offsets = broadcast_to(offsets, broadcast_shapes(offsets.shape, x.shape))
        log_access(self.buffer, lambda: offsets, is_write=True)
        lanes = 1 if may_collide else offsets.size
        self.buffer.scatter(offsets, x, name, lanes, combine)

    def _offsets(self, indices: Sequence[Index], name: str, mask: Tensor | None) -> Tensor:
        """Returns where in the buffer each scalar of the indexed elements lies."""
        if len(indices) != self.rank:
            raise ShapeError(f"it has {len(indices)} indices for rank {self.rank}")
        is_used = True if mask is None else mask
        hinted = [_hinted(folded(index), size) for index, size in zip(indices, self.sizes, strict=True)]
        for axis, index in enumerate(hinted):
            self._trap_outside(axis, index, name, is_used)
        shape = broadcast_shapes(*(index.shape for index in (*hinted, is_used) if isinstance(index, Tensor)))
        starts = broadcast_to(as_tensor(linear(hinted, self.strides, self.offset)), shape)
        self._trap_outside_buffer(starts, name, is_used)
        return self._for_each_scalar(starts) + flat_offsets(self.element_shape) if self.element_shape else starts

    def _masked(self, offsets: Tensor, mask: Tensor | None) -> Tensor:
        return offsets if mask is None else where(self._for_each_scalar(mask), offsets, -1)

    def _for_each_scalar(self, x: Tensor) -> Tensor:
        return reshape(x, x.shape + (1,) * len(self.element_shape))

    def _all_offsets(self, name: str) -> Tensor:
        shape = self.shape
        if math.prod(shape):
            for end in self._ends():
                self._trap_outside_buffer(end, name, True)
        coordinates = [iota(shape, axis, I64) if size > 1 else 0 for axis, size in enumerate(shape)]
        return broadcast_to(as_tensor(linear(coordinates, self.strides, self.offset)), shape)

    def _ends(self) -> list[Index]:
        """Returns the least and the greatest offset of a view that is not empty."""
        extents = [multiply(size - 1, stride) for size, stride in zip(self.shape, self.strides, strict=True)]
        least = [min(extent, 0) if isinstance(extent, int) else where(extent < 0, extent, 0) for extent in extents]
        greatest = [max(extent, 0) if isinstance(extent, int) else where(extent > 0, extent, 0) for extent in extents]
        return [linear(ends, [1] * self.rank, self.offset) for ends in (least, greatest)]

    def _static_layout(self) -> tuple[Shape, Shape, int] | None:
        """Returns the shape, the strides and the offset, if those are known and stay inside the buffer."""
        numbers = [number for number in (*self.strides, self.offset) if isinstance(number, int)]
        if len(numbers) <= self.rank:
            return None
        if math.prod(self.shape) and not all(0 <= static(end) < self.buffer.size for end in self._ends()):
            return None
        return self.shape, tuple(numbers[:-1]), numbers[-1]

    def is_injective(self) -> bool:
        """Says whether the strides show that no two elements share a place."""
        axes = [(stride, size) for stride, size in zip(self.strides, self.shape, strict=True) if size > 1]
        steps = sorted((abs(stride), size) for stride, size in axes if isinstance(stride, int))
        reach = 0
        for stride, size in steps:
            if stride <= reach:
                return False
            reach += stride * (size - 1)
        return len(steps) == len(axes)

    def may_overlap(self, other: MemRef) -> bool:
        if self.buffer is not other.buffer:
            return False
        (first, last), (other_first, other_last) = self._span(), other._span()
        return first <= other_last and other_first <= last

    def _span(self) -> tuple[int, int]:
        """Returns bounds on the offsets of its scalars."""
        first, last = self.of_scalars()._ends()
        return (first, last) if isinstance(first, int) and isinstance(last, int) else (0, self.buffer.size - 1)

    def is_shifted_onto(self, other: MemRef, name: str) -> Tensor:
        """Marks the elements that are another element in a view of the same shape and buffer."""
        view = self.of_scalars()
        with listening(None):  # The accesses have stated their traps.
            own, others = view._all_offsets(name), other.of_scalars()._all_offsets(name)
        # The marks cover only this view, as a tile may be copied once for each iteration of a loop.
        start, (first, last) = view._ends()[0], replace(self, offset=0)._span()
        numbers = flat_offsets(view.shape)
        marks = scatter_flat(full([last - first + 1], -1, I64), others - start, numbers, overwrite)
        found = take(marks, own - start)
        return (found >= 0) & ~found.equals(numbers)

    def _trap_outside(self, axis: int, index: Index, name: str, is_used: Tensor | bool) -> None:
        size = self.sizes[axis]
        of_size = f", of size {size}" if isinstance(size, int) else ""
        _trap_unless_below(index, size, is_used, f"{name} is given an index out of range on axis {axis}{of_size}")

    def _trap_outside_buffer(self, start: Index, name: str, is_used: Tensor | bool) -> None:
        """States the trap of an access through a view that itself reaches outside its buffer."""
        if all(isinstance(size, int) for size in self.sizes) and self.of_scalars()._static_layout():
            return
        limit = self.buffer.size - math.prod(self.element_shape) + 1
        _trap_unless_below(start, limit, is_used, f"{name} reaches outside its buffer of {self.buffer.size} elements")


def _hinted(index: Index, size: Index) -> Index:
    return as_index(index, size) if isinstance(index, Tensor) and isinstance(size, int) else index


def _is_below(a: Index, b: Index) -> Tensor | bool:
    return a < b if isinstance(a, int) and isinstance(b, int) else as_tensor(a) < b


def _any(conditions: Sequence[Tensor | bool]) -> Tensor | bool:
    if any(condition is True for condition in conditions):
        return True
    unknown = [condition for condition in conditions if isinstance(condition, Tensor)]
    for condition in unknown[1:]:
        unknown[0] |= condition
    return unknown[0] if unknown else False


def _trap_unless_below(index: Index, limit: Index, is_used: Tensor | bool, reason: str) -> None:
    if is_used is False or (isinstance(index, int) and isinstance(limit, int) and 0 <= index < limit):
        return

    def condition() -> Tensor:
        is_outside = (as_tensor(index) < 0) | (as_tensor(index) >= limit)
        return is_outside & is_used if isinstance(is_used, Tensor) else is_outside

    trap_where(condition, reason, partial(as_tensor, index))
