"""Chooses how a GPU shares a matmul among its work groups and work items."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kernels.opencl.codegen.loops.work_items import ceil_div
from kernels.opencl.codegen.target import Target
from kernels.primitives.dtypes import DType, is_float
from kernels.primitives.nodes import Node

MARGIN = 4  # So many elements pad each row of a tile, to put neighbouring rows in different banks.


class MatmulShape(NamedTuple):
    """A MatmulShape has the sizes of [batch, m, k] by [batch, k, n], and the operands' type."""

    batch: int
    m: int
    k: int
    n: int
    dtype: DType


def matmul_shape(nodes: Sequence[Node], matmul: Node) -> MatmulShape:
    """Returns the sizes of a matmul. Each part of a split sum counts as a matrix of the batch."""
    (batch, m, n), a = matmul.shape, nodes[matmul.operands[0]]
    return MatmulShape(batch, m, ceil_div(a.shape[2], batch // a.shape[0]), n, a.dtype)


class Tiling(NamedTuple):
    """A work group computes `rows` by `columns` of the result, and each of its work items `tall` by `wide` of those."""

    rows: int
    columns: int
    tall: int
    wide: int
    depth: int  # One tile has so many steps of the sum.
    slices: int = 1  # So many sets of work items each take a part of every tile, and add their sums up at the end.

    @property
    def work_items(self) -> int:
        return self.rows // self.tall * (self.columns // self.wide) * self.slices

    @property
    def staged(self) -> int:
        """Counts the elements in local memory: two tiles of each operand."""
        return 2 * self.depth * (self.rows + self.columns + 2 * MARGIN)

    @property
    def bands(self) -> int:
        """Counts the bands of rows in a block. A work item has four rows in each."""
        return self.tall // 4

    @property
    def pooled(self) -> int:
        """Counts the elements in local memory when the slices add up one band."""
        return self.slices * self.rows // self.bands * self.columns if self.slices > 1 else 0

    def blocks(self, shape: MatmulShape) -> tuple[int, int, int]:
        return shape.batch, ceil_div(shape.m, self.rows), ceil_div(shape.n, self.columns)


_TILINGS = (
    Tiling(128, 128, 8, 8, 16),
    Tiling(128, 128, 8, 8, 8),
    Tiling(64, 64, 8, 8, 32, 4),
    Tiling(64, 64, 4, 4, 16),
    Tiling(64, 32, 8, 4, 32, 4),
    Tiling(32, 32, 4, 4, 32, 4),
    Tiling(32, 32, 4, 4, 16),
    Tiling(16, 32, 4, 4, 64, 8),
)
_FALLBACKS = (Tiling(16, 16, 4, 4, 8), Tiling(4, 4, 4, 4, 4))  # A device's limits may rule out all the others.
_SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)
_SHORTEST_SPLIT = 64  # Each part of a split sum has at least so many steps.

# These costs are estimates, in cycles of one multiprocessor of an H100.
_READ = 1 / 128  # This is the cost of reading an element from local memory, and also of a multiply-add.
_STAGE = 0.04  # This is the cost of moving an element into local memory.
_WAIT = 465  # This is a tile's latency, which the work groups that are resident together overlap.
_FINISH = 0.12  # This is the cost of finishing one of a work item's sums.
_LAUNCH = 20_000
_PARTIAL_SUM = 0.4  # A partial sum is written to memory and read again.
_REGISTERS = 1 << 16  # A multiprocessor has so many.


@lru_cache(maxsize=1024)
def best_tiling(shape: MatmulShape, target: Target) -> Tiling:
    fitting = [tiling for tiling in _TILINGS if _fits(tiling, shape.dtype, target)]
    if not fitting:
        return next(tiling for tiling in _FALLBACKS if tiling.work_items <= target.largest_group)
    return min(fitting, key=lambda tiling: _cycles(shape, tiling, target))


@lru_cache(maxsize=1024)
def best_splits(shape: MatmulShape, target: Target) -> int:
    """Chooses how many parts to split the sum into, given that adding them up takes another kernel."""

    def cycles(splits: int) -> float:
        part = shape._replace(batch=shape.batch * splits, k=ceil_div(shape.k, splits))
        adding = _LAUNCH + _PARTIAL_SUM * part.batch * part.m * part.n / target.units if splits > 1 else 0
        return _cycles(part, best_tiling(part, target), target) + adding

    if not is_float(shape.dtype):
        return 1
    return min((splits for splits in _SPLITS if splits == 1 or shape.k >= splits * _SHORTEST_SPLIT), key=cycles)


def _cycles(shape: MatmulShape, tiling: Tiling, target: Target) -> float:
    """Estimates the time of the busiest multiprocessor."""
    blocks = ceil_div(math.prod(tiling.blocks(shape)), target.units)
    sums = tiling.tall * tiling.wide
    resident = max(1, _REGISTERS // (tiling.work_items * (sums + 64)))
    each_step = tiling.work_items // tiling.slices * (sums + tiling.tall + tiling.wide) * _READ
    tile = tiling.depth * (each_step + (tiling.rows + tiling.columns) * _STAGE)
    summing = ceil_div(shape.k, tiling.depth) * (blocks * tile + ceil_div(blocks, resident) * _WAIT)
    return summing + blocks * tiling.work_items * sums * _FINISH


def _fits(tiling: Tiling, dtype: DType, target: Target) -> bool:
    is_single = is_float(dtype) and dtype.itemsize <= 4
    if not is_single and (tiling.tall * tiling.wide > 16 or tiling.slices > 1):
        return False
    local_bytes = max(tiling.staged, tiling.pooled) * max(dtype.itemsize, 4)
    return tiling.work_items <= target.largest_group and local_bytes <= target.local_bytes
