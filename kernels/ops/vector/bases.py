"""Lets a vector op treat its base alike whether that is a memref or a tensor."""

from collections.abc import Sequence

from ir.builtin.types import Type
from kernels.algebra.affine import Index, add, multiply
from kernels.definitions.memory import MemRef
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import Unsupported, is_row_major
from kernels.primitives.tensor import Tensor


def as_memref(base: TracedValue) -> MemRef:
    """Returns a memref as it is, and a tensor in a buffer of its own."""
    if isinstance(base, Tensor):
        return MemRef.of(base)
    if not isinstance(base, MemRef):
        raise Unsupported("we have no numbers for its base")
    return base


def updated(base: TracedValue, ref: MemRef) -> Tensor | None:
    """Returns the result of an op that wrote to `as_memref(base)`. On a memref it has none."""
    return reshape(ref.buffer.contents, base.shape) if isinstance(base, Tensor) else None


def is_contiguous(ref: MemRef) -> bool:
    """Says whether a view of scalars is known to be in row-major order, with no gaps."""
    sizes = tuple(size for size in ref.sizes if isinstance(size, int))
    strides = tuple(stride for stride in ref.strides if isinstance(stride, int))
    return len(sizes) == len(strides) == ref.rank and is_row_major(sizes, strides)


def seen_flat(ref: MemRef, indices: Sequence[Index], type: Type) -> tuple[MemRef, list[Index]]:
    """Returns a view of scalars and indices in it, such that the rows of a contiguous base run on into each other."""
    if ref.rank == 1 or not (type.layout is None or is_contiguous(ref)):
        return ref, list(indices)
    position: Index = 0
    count: Index = 1
    for index, size in zip(indices, ref.sizes, strict=True):
        position, count = add(multiply(position, size), index), multiply(count, size)
    return MemRef(ref.buffer, ref.offset, (count,), (1,)), [position]
