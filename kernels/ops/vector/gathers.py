"""Lowers the vector ops whose lanes each have their own place in memory: gathers, scatters and their relatives."""

from collections.abc import Sequence

from kernels.algebra.affine import Index, folded
from kernels.algebra.arrays import convert, where
from kernels.algebra.scans import cumulative
from kernels.algebra.signless import signed
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.values import TracedValue
from kernels.ops.vector.bases import as_memref, seen_flat, updated
from kernels.ops.vector.common import lowers_fixed_length
from kernels.ops.vector.masks import enclosing_mask
from kernels.ops.vector.transfers import split_masked_operands
from kernels.primitives.dtypes import I64, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor


def _displaced(ref: MemRef, starts: Sequence[Index], distances: Tensor, mask: Tensor) -> list[Index]:
    """Returns the indices that lie at some distances along the last axis. Those of inactive lanes are never poison."""
    if len(starts) != ref.rank or not starts or ref.element_shape:
        raise ShapeError(f"it has {len(starts)} indices for rank {ref.rank}, and needs an axis of scalars")
    if distances.shape != mask.shape:
        raise ShapeError(f"its indices {distances} are not shaped like its mask {mask}")
    return [*starts[:-1], where(mask, convert(signed(distances), I64), 0) + starts[-1]]


def _addressed(
    base: TracedValue, operands: Sequence[Tensor], mask: Tensor, context: LoweringContext
) -> tuple[MemRef, list[Index]]:
    """Returns a view of the base of a gather or a scatter, and each lane's indices in it.

    MLIR's vectorizer lets the index vector run on from one row into the next, so a contiguous base is seen as flat.
    """
    ref = as_memref(base)
    if not operands:
        raise ShapeError("it needs a vector of indices")
    indices = _displaced(ref, [folded(start) for start in operands[:-1]], operands[-1], mask)
    return seen_flat(ref, indices, context.op.operands[0].type)


@lowers_fixed_length("vector.gather")
def gather(base: TracedValue, *others: Tensor, context: LoweringContext) -> Tensor:
    places, mask, pass_thru = split_masked_operands(others)
    if (enclosing := enclosing_mask(context, mask.shape)) is not None:
        mask = mask & enclosing
    ref, indices = _addressed(base, places, mask, context)
    return where(mask, ref.load(indices, context.op.name, mask), pass_thru)


@lowers_fixed_length("vector.scatter")
def scatter(base: TracedValue, *others: Tensor, context: LoweringContext) -> Tensor | None:
    """Stores the lanes in order, so the last of those with one index wins, as it does in LLVM."""
    places, mask, vector = split_masked_operands(others)
    ref, indices = _addressed(base, places, mask, context)
    ref.store(indices, vector, context.op.name, mask, may_collide=True)
    return updated(base, ref)


def _consecutive(ref: MemRef, starts: Sequence[Tensor], mask: Tensor) -> list[Index]:
    """Returns the indices that give each active lane the next element."""
    if mask.rank != 1:
        raise Unsupported("MLIR defines it only on 1-D vectors")
    return _displaced(ref, starts, cumulative("add", convert(mask, I64), 0, exclusive=True), mask)


@lowers_fixed_length("vector.expandload")
def expand_load(ref: MemRef, *others: Tensor, context: LoweringContext) -> Tensor:
    starts, mask, pass_thru = split_masked_operands(others)
    return where(mask, ref.load(_consecutive(ref, starts, mask), context.op.name, mask), pass_thru)


@lowers_fixed_length("vector.compressstore")
def compress_store(ref: MemRef, *others: Tensor, context: LoweringContext) -> None:
    starts, mask, vector = split_masked_operands(others)
    ref.store(_consecutive(ref, starts, mask), vector, context.op.name, mask)
