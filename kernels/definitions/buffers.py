"""A buffer holds a flat tensor. A load gathers from it, and a store replaces it by a scatter.

The back ends turn those scatters back into updates in place. No access reaches outside a buffer, whatever its offsets.
"""

from __future__ import annotations

from ir.core import Op
from ir.dialects.traits import Trait
from kernels.algebra.affine import Index, add, as_tensor, static
from kernels.algebra.arrays import convert, expand_dims, where
from kernels.algebra.bits import bitcast
from kernels.algebra.indexing import flat_offsets, overwrite, scatter_flat
from kernels.primitives.builders import Combiner, broadcast_to, constant, reshape, take
from kernels.primitives.dtypes import BOOL, DType, ShapeError, Unsupported
from kernels.primitives.regions import Cell
from kernels.primitives.tensor import Tensor, next_serial
from kernels.primitives.undefined import trap_where


class Buffer:
    """A Buffer is one allocation. A global one outlives the loop or branch in which it is first used."""

    def __init__(self, contents: Tensor, is_global: bool = False, is_constant: bool = False) -> None:
        self.size, self.dtype, self.is_constant = contents.size, contents.dtype, is_constant
        self.writes = 0
        self.owner: Op | None = None  # This op has it on the stack, as a global or on loan, so nothing may free it.
        self.may_be_alias = False  # The op that made it as a copy may as well give the original.
        self.storage = self  # This is the allocation that holds its bytes, from `byte_offset` on.
        self.byte_offset: Index = 0
        self.is_pinned = is_global or is_constant  # A buffer is pinned too once its address is known.
        self.dead_description = "a buffer that has been freed"  # This names it once its life has ended.
        self.is_forfeited = False  # All of it may be overwritten by anything, and nothing has written it since.
        self._serial = next_serial()
        self._contents = Cell(reshape(contents, [contents.size]), is_global, is_steady=is_constant)
        self._is_freed = Cell(constant(False), is_global, is_steady=True)

    @property
    def contents(self) -> Tensor:
        """Returns all of its elements, as a vector."""
        return self._contents.read()

    def write(self, contents: Tensor, name: str) -> None:
        if self.is_constant:
            raise ShapeError(f"{name} writes to a constant")
        self._contents.write(reshape(contents, [self.size]))
        self.writes += 1
        self.is_forfeited = False

    def gather(self, offsets: Tensor) -> Tensor:
        return take(self.contents, offsets)

    def scatter(self, offsets: Tensor, x: Tensor, name: str, lanes: int, combine: Combiner = overwrite) -> None:
        """Updates the elements at some offsets, and skips those outside. `lanes` is as for `scatter_flat`."""
        self.write(scatter_flat(self.contents, offsets, x, combine, lanes), name)

    def is_movable(self, since: int) -> bool:
        """Says whether it is a live allocation, made after a serial number, that nothing could tell from a copy."""
        is_plain = self.storage is self and not self.owner and not self.is_pinned
        return is_plain and self._serial > since and not _may_hold(self._is_freed.read())

    def when_freed(self) -> Tensor | None:
        """Returns the condition under which it has been freed, or None if it is surely live."""
        is_freed = self.storage._is_freed.read()
        return is_freed if _may_hold(is_freed) else None

    def trap_if_freed(self, name: str) -> None:
        if (is_freed := self.when_freed()) is not None:
            trap_where(lambda: is_freed, f"{name} uses {self.storage.dead_description}")

    def free(self, name: str, condition: Tensor | None = None) -> None:
        """Frees the buffer, or does so only if a scalar `condition` is true."""
        storage, frees = self.storage, constant(True) if condition is None else condition
        if not _may_hold(frees):
            return
        if storage.owner:
            whose = "the caller" if storage.owner.has_trait(Trait.FUNCTION) else f"a {storage.owner.name}"
            trap_where(lambda: frees, f"{name} frees the memory of {whose}")
        is_freed = storage._is_freed.read()
        if _may_hold(is_freed):
            trap_where(lambda: is_freed & frees, f"{name} frees a buffer that has been freed")
        storage._is_freed.write(frees if frees.is_constant else is_freed | frees)

    def expire(self) -> None:
        """Ends the life of a buffer that no op frees, such as one on the stack."""
        self.storage._is_freed.write(constant(True))


class ByteView(Buffer):
    """A ByteView shows some of the bytes of a buffer of i8 as `size` elements of another type, low bytes first."""

    def __init__(self, source: Buffer, start: Index, size: int, dtype: DType) -> None:
        self.size, self.dtype, self.is_constant = size, dtype, source.is_constant
        self.storage = source.storage
        self.byte_offset = add(source.byte_offset, start)

    @property
    def contents(self) -> Tensor:
        return self.gather(flat_offsets([self.size]))

    def write(self, contents: Tensor, name: str) -> None:
        self.scatter(flat_offsets([self.size]), reshape(contents, [self.size]), name, self.size)

    def gather(self, offsets: Tensor) -> Tensor:
        pieces = self.storage.gather(self._byte_offsets(offsets))
        return reshape(~pieces.equals(0) if self.dtype == BOOL else bitcast(pieces, self.dtype), offsets.shape)

    def scatter(self, offsets: Tensor, x: Tensor, name: str, lanes: int, combine: Combiner = overwrite) -> None:
        if combine is not overwrite:
            raise Unsupported("it accumulates into a view of bytes")
        x, byte = broadcast_to(x, offsets.shape), self.storage.dtype
        pieces = convert(x, byte) if self.dtype == BOOL else bitcast(x, byte)
        is_inside = expand_dims((offsets >= 0) & (offsets < self.size), offsets.rank)
        places = where(is_inside, self._byte_offsets(offsets), -1)
        self.storage.scatter(places, reshape(pieces, places.shape), name, lanes * self.dtype.itemsize)

    def _byte_offsets(self, offsets: Tensor) -> Tensor:
        """Returns where the bytes of some elements lie, along a new last axis."""
        width = self.dtype.itemsize
        starts = as_tensor(add(offsets * width, self.byte_offset))
        return expand_dims(starts, offsets.rank) + flat_offsets([width])


def _may_hold(condition: Tensor) -> bool:
    return not condition.is_constant or bool(static(condition))
