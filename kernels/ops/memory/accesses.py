"""Lowers the ops that read and write a memref's elements. An affine one does so at the results of its map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ir.builtin.types import Type
from kernels.algebra.affine import Index, add, apply_map, as_tensor, linear, static
from kernels.algebra.arrays import iota
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import can_split, for_loop
from kernels.definitions.memory import MemRef
from kernels.definitions.races import synchronized
from kernels.definitions.registry import lowers
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.definitions.values import TracedValue
from kernels.ops.atomic_kinds import combine
from kernels.primitives.dtypes import I64, Shape, ShapeError, Unsupported
from kernels.primitives.regions import CannotRoll
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import is_checking, trap_where

ignore_attributes("memref.load memref.store", "nontemporal alignment")


@lowers("memref.prefetch affine.prefetch memref.dma_wait affine.dma_wait", reads=None)
def nothing(_: MemRef, *_indices: Tensor) -> None:
    """These only hint, or wait for a transfer that has been made at once."""


def _scalars(indices: Sequence[Tensor]) -> Sequence[Tensor]:
    if any(index.shape or index.dtype != I64 for index in indices):
        raise ShapeError(f"its indices must be of type index, not {', '.join(map(str, indices))}")
    return indices


def _indices(context: LoweringContext, operands: Sequence[Tensor]) -> Sequence[Index]:
    is_affine = context.op.dialect == "affine"
    return apply_map(context.affine_map("map"), _scalars(operands)) if is_affine else _scalars(operands)


@lowers("memref.load affine.load", reads="map")
def load(ref: MemRef, *operands: Tensor, context: LoweringContext) -> Tensor:
    return ref.load(_indices(context, operands), context.op.name)


@lowers("memref.store affine.store", reads="map")
def store(x: Tensor, ref: MemRef, *operands: Tensor, context: LoweringContext) -> None:
    if (x.shape, x.dtype) != (ref.element_shape, ref.dtype):
        raise ShapeError(f"{x} is not an element of its memref")
    ref.store(_indices(context, operands), x, context.op.name)


def _window(ref: MemRef, starts: Sequence[Index], shape: Shape) -> list[Index]:
    """Returns the indices of a vector's lanes, whose axes are the last of the memref."""
    outer = len(starts) - len(shape)
    if outer < 0 or ref.element_shape:
        raise ShapeError(f"a memref of rank {ref.rank} holds no vector of shape {list(shape)}")
    return [*starts[:outer], *(add(start, iota(shape, axis, I64)) for axis, start in enumerate(starts[outer:]))]


@lowers("affine.vector_load", reads="map")
def vector_load(ref: MemRef, *operands: Tensor, context: LoweringContext) -> Tensor:
    return ref.load(_window(ref, _indices(context, operands), context.shape()), context.op.name)


@lowers("affine.vector_store", reads="map")
def vector_store(x: Tensor, ref: MemRef, *operands: Tensor, context: LoweringContext) -> None:
    ref.store(_window(ref, _indices(context, operands), x.shape), x, context.op.name)


@lowers("memref.copy")
def copy(source: MemRef, target: MemRef, *, context: LoweringContext) -> None:
    """Copies at once or, if the sizes keep changing in a loop around it, in loops of its own."""
    try:
        target.write(source.read("memref.copy"), "memref.copy")
        if is_checking() and source != target and source.may_overlap(target):
            reason = "memref.copy overwrites a part of its own source"
            trap_where(partial(source.is_shifted_onto, target, "memref.copy"), reason)
    except CannotRoll as failure:
        if can_split(failure.cuts) or source.rank != target.rank:
            raise
        for sizes in zip(source.sizes, target.sizes, strict=True):
            trap_where(partial(_differ, *sizes), "memref.copy is given memrefs of different shapes")
        _copy_in_loops(source, target, context, [])


def _differ(a: Index, b: Index) -> Tensor:
    return ~as_tensor(a).equals(b)


def _copy_in_loops(source: MemRef, target: MemRef, context: LoweringContext, point: list[Tensor]) -> list[TracedValue]:
    if len(point) == source.rank:
        target.store(point, source.load(point, "memref.copy"), "memref.copy")
        return []
    size = source.sizes[len(point)]
    return for_loop(context, size, [], lambda index, _: _copy_in_loops(source, target, context, [*point, index]))


@lowers("memref.atomic_rmw")
def atomic_rmw(x: Tensor, ref: MemRef, *indices: Tensor, context: LoweringContext, kind: int) -> Tensor:
    with synchronized():
        old = ref.load(_scalars(indices), context.op.name)
        ref.store(indices, combine(kind, old, x), context.op.name)
    return old


@lowers("memref.generic_atomic_rmw")
def generic_atomic_rmw(ref: MemRef, *indices: Tensor, context: LoweringContext) -> Tensor:
    """Gives the value from before, as the compare-and-swap loop that it is compiled to does."""
    with synchronized():
        old = ref.load(_scalars(indices), context.op.name)
        (new,) = context.region(0, [old])
        ref.store(indices, new, context.op.name)
    return old


@lowers("memref.dma_start affine.dma_start", raw=True, forwards=False, reads="src_map dst_map tag_map")
def dma_start(*operands: TracedValue, context: LoweringContext) -> None:
    """Copies at once. The elements lie in a row, except that those in the slower memory may come in strided runs."""
    name, is_affine = context.op.name, context.op.dialect == "affine"
    pending = list(operands)

    def access(map_name: str) -> tuple[MemRef, Sequence[Index], Type]:
        type = context.op.operands[len(operands) - len(pending)].type
        ref = pending.pop(0)
        if not isinstance(ref, MemRef):
            raise ShapeError(f"it has {ref} where it needs a memref")
        map = context.affine_map(map_name) if is_affine else None
        indices = [pending.pop(0) for _ in range(map.dim_count + map.symbol_count if map else ref.rank)]
        return ref, apply_map(map, indices) if map else indices, type

    ends = [access("src_map"), access("dst_map")]
    count = None if is_affine else pending.pop(0)
    access("tag_map")
    count = static(pending.pop(0) if count is None else count)
    shape, steps = (1, count), [count, count]
    if pending:
        stride, run = map(static, pending)
        if run <= 0 or count % run:
            raise ShapeError(f"{count} elements cannot be moved in runs of {run}")
        source_space, target_space = (type.memory_space or 0 for _, _, type in ends)
        if not (isinstance(source_space, int) and isinstance(target_space, int)) or source_space == target_space:
            raise Unsupported("its memory spaces do not say which side is strided")
        shape = (count // run, run)
        steps = [stride, run] if source_space < target_space else [run, stride]
    source, target = (_runs(ref, starts, shape, step) for (ref, starts, _), step in zip(ends, steps, strict=True))
    target.write(source.read(name), name)


def _runs(ref: MemRef, starts: Sequence[Index], shape: Shape, step: int) -> MemRef:
    """Views runs of adjacent elements, which start `step` elements apart."""
    width = math.prod(ref.element_shape)
    return replace(ref, offset=linear(starts, ref.strides, ref.offset), sizes=shape, strides=(step * width, width))
