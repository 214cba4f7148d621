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
    """Returns a view of scalars and indices in it, such that contiguous rows run on into each other."""
    outer_axes = range(ref.rank - 1)
    first = next((axis for axis in outer_axes if type.layout is None or _is_contiguous_from(ref, axis)), None)
    if first is None or len(indices) != ref.rank:
        return ref, list(indices)
    position: Index = 0
    count: Index = 1
    for index, size in zip(indices[first:], ref.sizes[first:], strict=True):
        position, count = add(multiply(position, size), index), multiply(count, size)
    flat = MemRef(ref.buffer, ref.offset, (*ref.sizes[:first], count), (*ref.strides[:first], 1))
    return flat, [*indices[:first], position]


def _is_contiguous_from(ref: MemRef, axis: int) -> bool:
    rows = ref.sizes[axis] if isinstance(ref.sizes[axis], int) else 2  # Any number of rows lie as two do.
    return is_contiguous(MemRef(ref.buffer, ref.offset, (rows, *ref.sizes[axis + 1 :]), ref.strides[axis:]))
