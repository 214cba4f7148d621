"""Lowers the memref ops that give another view of a buffer, and move no data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ir.builtin.affine import AffineDimExpr
from ir.builtin.types import Type
from kernels.algebra.affine import Index, as_tensor, floor_divide, mixed_indices, multiply
from kernels.algebra.arrays import concrete_ints
from kernels.definitions.buffers import ByteView
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.memref_types import element_of, stated_layout
from kernels.definitions.registry import lowers
from kernels.definitions.shaped_types import Reassociation, collapsed, expanded, kept_axes, sizes_of
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import Shape, ShapeError, Unsupported, bit_width, row_major
from kernels.primitives.tensor import Tensor, checked_shape
from kernels.primitives.undefined import trap_where

ignore_attributes("memref.assume_alignment", "alignment")


def _result_type(context: LoweringContext) -> Type:
    return context.op.results[0].type


def _trap_unless_equal(actual: Index, expected: Index, reason: str) -> None:
    if not (isinstance(actual, int) and isinstance(expected, int) and actual == expected):
        trap_where(lambda: ~as_tensor(actual).equals(expected), reason, lambda: as_tensor(actual))


def _typed(ref: MemRef, type: Type, name: str) -> MemRef:
    """Holds a view to a type, and gives it the sizes that the type states."""
    if element_of(type) != (ref.dtype, ref.element_shape):
        raise ShapeError(f"it cannot change the type of the elements to {type.element}")
    if type.shape is None:
        return ref
    known = tuple(size if isinstance(size, int) else None for size in ref.sizes)
    if not type.admits(known):
        raise ShapeError(f"it gives the shape {['?' if size is None else size for size in known]}, not that of {type}")
    for size, stated in zip(ref.sizes, type.shape, strict=True):
        if stated is not None:
            _trap_unless_equal(size, stated, f"{name} gives a size that is not that of its type")
    sizes = tuple(size if stated is None else stated for size, stated in zip(ref.sizes, type.shape, strict=True))
    return replace(ref, sizes=sizes)


def _on_axes(ref: MemRef, axes: Sequence[int]) -> MemRef:
    return replace(ref, sizes=tuple(ref.sizes[k] for k in axes), strides=tuple(ref.strides[k] for k in axes))


@lowers("memref.subview")
def subview(
    source: MemRef,
    *operands: Tensor,
    context: LoweringContext,
    static_offsets: Sequence[int],
    static_sizes: Sequence[int],
    static_strides: Sequence[int],
) -> MemRef:
    offsets, sizes, strides = mixed_indices([static_offsets, static_sizes, static_strides], operands)
    view = replace(source.subview(offsets, sizes, strides, "memref.subview"), is_slice=True)
    type = _result_type(context)
    return _typed(_on_axes(view, kept_axes(static_sizes, type)), type, "memref.subview")


@lowers("memref.cast memref.memory_space_cast memref.assume_alignment")
def cast(source: MemRef, *, context: LoweringContext) -> MemRef:
    """Gives the same view. Compiled code believes the new type, so that has to be true of it."""
    name, type = context.op.name, _result_type(context)
    result = _typed(source, type, name)
    layout = stated_layout(type)
    if layout is None or layout == stated_layout(context.op.operands[0].type) or 0 in result.sizes:
        return result
    width = math.prod(source.element_shape)
    pairs = [(result.offset, layout.offset)]
    axes = zip(result.sizes, result.strides, layout.strides, strict=True)
    pairs += [(actual, stated) for size, actual, stated in axes if size != 1]
    for actual, stated in pairs:
        if stated is not None:
            _trap_unless_equal(
                actual, stated * width, f"{name} gives an offset or a stride that is not that of its type"
            )
    return result


@lowers("memref.distinct_objects")
def distinct_objects(*refs: MemRef) -> list[MemRef]:
    return list(refs)


@lowers("memref.reinterpret_cast")
def reinterpret_cast(
    source: MemRef,
    *operands: Tensor,
    context: LoweringContext,
    static_offsets: Sequence[int],
    static_sizes: Sequence[int],
    static_strides: Sequence[int],
) -> MemRef:
    """Views the source's buffer anew, so the offset counts from the buffer's start and not from the source's."""
    offsets, sizes, strides = mixed_indices([static_offsets, static_sizes, static_strides], operands)
    if len(offsets) != 1 or len(sizes) != len(strides):
        raise ShapeError("it needs one offset, and a stride for each size")
    offset, *strides = (multiply(number, math.prod(source.element_shape)) for number in (*offsets, *strides))
    result = replace(source, offset=offset, sizes=tuple(sizes), strides=tuple(strides))
    return _typed(result, _result_type(context), "memref.reinterpret_cast")


@lowers("memref.extract_strided_metadata")
def extract_strided_metadata(source: MemRef, *, context: LoweringContext) -> list[TracedValue]:
    width = math.prod(source.element_shape)
    offset, *strides = (
        number if width == 1 else floor_divide(number, width) for number in (source.offset, *source.strides)
    )
    if layout := stated_layout(context.op.operands[0].type):  # On an axis of size 1, only the type knows the stride.
        strides = [actual if stated is None else stated for actual, stated in zip(strides, layout.strides, strict=True)]
    base = replace(source, offset=0, sizes=(), strides=(), is_slice=False)
    return [base, *map(as_tensor, (offset, *source.sizes, *strides))]


@lowers("memref.transpose", reads="permutation")
def transpose(source: MemRef, *, context: LoweringContext) -> MemRef:
    permutation = context.affine_map("permutation")
    axes = [result.position for result in permutation.results if isinstance(result, AffineDimExpr)]
    if sorted(axes) != list(range(source.rank)) or len(axes) != len(permutation.results):
        raise ShapeError(f"{permutation} is not a permutation of {source.rank} axes")
    return _typed(_on_axes(source, axes), _result_type(context), "memref.transpose")


@lowers("memref.expand_shape")
def expand_shape(
    source: MemRef,
    *operands: Tensor,
    context: LoweringContext,
    reassociation: Reassociation,
    static_output_shape: Sequence[int] = (),
) -> MemRef:
    type = _result_type(context)
    shape = expanded(source.shape, reassociation, type, static_output_shape, operands)
    strides: list[Index] = [] if reassociation else [math.prod(source.element_shape)] * len(shape)
    for group, stride in zip(reassociation, source.strides, strict=True):
        strides += [multiply(step, stride) for step in row_major(tuple(shape[axis] for axis in group))]
    return _typed(replace(source, sizes=shape, strides=tuple(strides)), type, "memref.expand_shape")


@lowers("memref.collapse_shape")
def collapse_shape(source: MemRef, *, context: LoweringContext, reassociation: Reassociation) -> MemRef:
    shape = source.shape
    sizes, strides = collapsed(shape, reassociation), []
    for group in reassociation:
        long_axes = [axis for axis in group if shape[axis] != 1] or group[-1:]
        strides.append(source.strides[long_axes[-1]])
        for outer, inner in pairwise(long_axes if min(shape) else ()):
            contiguous = multiply(source.strides[inner], shape[inner])
            _trap_unless_equal(source.strides[outer], contiguous, "memref.collapse_shape joins axes with gaps between")
    result = replace(source, sizes=sizes, strides=tuple(strides))
    return _typed(result, _result_type(context), "memref.collapse_shape")


def _contiguous(source: MemRef, shape: Shape) -> MemRef:
    return replace(source, sizes=shape, strides=row_major(shape + source.element_shape)[: len(shape)])


@lowers("memref.reshape")
def reshape(source: MemRef, shape: MemRef, *, context: LoweringContext) -> MemRef:
    sizes = checked_shape(concrete_ints(shape.read("memref.reshape")))
    if math.prod(sizes) != math.prod(source.shape):
        raise ShapeError(f"a memref of shape {list(source.shape)} cannot be reshaped to {list(sizes)}")
    return _typed(_contiguous(source, sizes), _result_type(context), "memref.reshape")


@lowers("memref.view")
def view(source: MemRef, byte_shift: Tensor, *sizes: Tensor, context: LoweringContext) -> MemRef:
    type = _result_type(context)
    dtype, element_shape = element_of(type)
    if source.rank != 1 or source.dtype.name != "int8" or source.element_shape:
        raise ShapeError("its source must be a memref of i8 with rank 1")
    if bit_width(dtype) not in (1, 8 * dtype.itemsize):
        raise Unsupported(f"we cannot view bytes as {type.element}")
    shape = sizes_of(type, sizes)
    count = math.prod(shape + element_shape)
    viewed = source.subview([byte_shift], [count * dtype.itemsize], [1], "memref.view")
    buffer = ByteView(source.buffer, viewed.offset, count, dtype)
    return _contiguous(MemRef(buffer, 0, (), (), element_shape), shape)
