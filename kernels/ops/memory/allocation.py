"""Lowers the memref ops that allocate and free buffers, or ask about them."""

from kernels.algebra.affine import add, as_tensor
from kernels.algebra.arrays import concrete_int
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.memref_types import allocate
from kernels.definitions.registry import lowers
from kernels.definitions.shaped_types import sizes_of
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import is_checking, trap_where

ignore_attributes("memref.alloc memref.alloca memref.realloc", "alignment")


@lowers("memref.alloc memref.alloca")
def alloc(*operands: Tensor, context: LoweringContext) -> MemRef:
    op = context.op
    type = op.results[0].type
    count = (type.shape or ()).count(None)
    ref = allocate(type, sizes_of(type, operands[:count]), f"{op.name} gives no values", operands[count:])
    if context.mnemonic == "alloca":
        ref.buffer.owner = op
    return ref


@lowers("memref.dealloc")
def dealloc(ref: MemRef) -> None:
    if ref.is_slice and is_checking():  # The dialect forbids it, though compiled code frees the whole allocation.
        trap_where(lambda: constant(True), "memref.dealloc is given a subview")
    ref.buffer.free("memref.dealloc")


@lowers("memref.realloc")
def realloc(source: MemRef, *size: Tensor, context: LoweringContext) -> MemRef:
    type = context.op.results[0].type
    result = allocate(type, sizes_of(type, size), "memref.realloc gives its new elements no values")
    if (source.rank, result.rank) != (1, 1):
        raise ShapeError("it takes and gives memrefs of rank 1")
    kept = [0], [min(source.shape[0], result.shape[0])], [1]
    name = context.op.name
    result.subview(*kept, name=name).write(source.subview(*kept, name=name).read(name), name)
    source.buffer.free(name)
    return result


@lowers("memref.alloca_scope", forwards=True)
def alloca_scope(*, context: LoweringContext) -> list[TracedValue]:
    """Runs the region. Only through its results can a buffer on its stack be used afterwards, so those are freed."""
    results = context.region(0)
    for buffer in {result.buffer.storage for result in results if isinstance(result, MemRef)}:
        if buffer.owner and context.op in buffer.owner.ancestors():
            buffer.expire()
    return results


@lowers("memref.extract_aligned_pointer_as_index")
def aligned_pointer(ref: MemRef, *, context: LoweringContext) -> Tensor:
    return as_tensor(add(ref.buffer.byte_offset, context.address_space.address_of(ref.buffer)))


@lowers("memref.dim")
def dim(ref: MemRef, axis: Tensor) -> Tensor:
    number = concrete_int(axis)
    if number not in range(ref.rank):
        raise ShapeError(f"a memref of rank {ref.rank} has no axis {number}")
    return as_tensor(ref.sizes[number])


@lowers("memref.rank")
def rank(ref: MemRef) -> Tensor:
    return constant(ref.rank, I64)
