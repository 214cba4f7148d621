"""Chooses how a GPU shares a matrix product among its work groups and work items."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kernels.opencl.code.loops.sharing import ceiling
from kernels.opencl.code.target import Target
from kernels.primitives.graph import Node
from kernels.primitives.tensor import DType, is_float

MARGIN = 4  # elements after each row of a slab, which put neighbouring rows in different banks


class Problem(NamedTuple):
    batch: int
    m: int
    k: int
    n: int
    dtype: DType


def problem_of(nodes: Sequence[Node], product: Node) -> Problem:
    """Each part of a sum that is split counts as a product of its own."""
    (batch, m, n), a = product.shape, nodes[product.operands[0]]
    return Problem(batch, m, ceiling(a.shape[2], batch // a.shape[0]), n, a.dtype)


class Tiling(NamedTuple):
    rows: int  # of a work group's block of the result
    columns: int
    tall: int  # rows of a work item's sums
    wide: int
    depth: int  # steps of the sum in one slab
    slices: int = 1  # sets of work items that each take a part of every slab, and add their sums up at the end

    @property
    def team(self) -> int:
        return self.rows // self.tall * (self.columns // self.wide) * self.slices

    @property
    def staged(self) -> int:
        """The elements in local memory: two slabs of each operand."""
        return 2 * self.depth * (self.rows + self.columns + 2 * MARGIN)

    @property
    def bands(self) -> int:
        """A block has so many bands of rows, and a work item has four rows in each."""
        return self.tall // 4

    @property
    def pooled(self) -> int:
        """The elements in local memory when the slices add up one band."""
        return self.slices * self.rows // self.bands * self.columns if self.slices > 1 else 0

    def blocks(self, problem: Problem) -> tuple[int, int, int]:
        return problem.batch, ceiling(problem.m, self.rows), ceiling(problem.n, self.columns)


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
_FALLBACKS = (Tiling(16, 16, 4, 4, 8), Tiling(4, 4, 4, 4, 4))  # for devices whose limits rule out all the others
_PARTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)
_SHORTEST_PART = 64  # steps of the sum

# These costs are estimates, in cycles of one multiprocessor of an H100.
_READ = 1 / 128  # of an element from local memory, and also of a multiply-add
_STAGE = 0.04  # of an element on its way into local memory
_WAIT = 465  # for a slab, which the groups that are resident together spend at the same time
_FINISH = 0.12  # of one work item's sum
_LAUNCH = 20_000
_PARTIAL_SUM = 0.4  # to write it to memory and read it again
_REGISTERS = 1 << 16  # of a multiprocessor


@lru_cache(maxsize=1024)
def best_tiling(problem: Problem, target: Target) -> Tiling:
    fitting = [tiling for tiling in _TILINGS if _fits(tiling, problem.dtype, target)]
    if not fitting:
        return next(tiling for tiling in _FALLBACKS if tiling.team <= target.largest_group)
    return min(fitting, key=lambda tiling: _cycles(problem, tiling, target))


@lru_cache(maxsize=1024)
def best_parts(problem: Problem, target: Target) -> int:
    """Into how many parts the sum should be split, given that adding them up takes another kernel."""

    def cycles(parts: int) -> float:
        part = problem._replace(batch=problem.batch * parts, k=ceiling(problem.k, parts))
        adding = _LAUNCH + _PARTIAL_SUM * part.batch * part.m * part.n / target.units if parts > 1 else 0
        return _cycles(part, best_tiling(part, target), target) + adding

    if not is_float(problem.dtype):
        return 1
    return min((parts for parts in _PARTS if parts == 1 or problem.k >= parts * _SHORTEST_PART), key=cycles)


def _cycles(problem: Problem, tiling: Tiling, target: Target) -> float:
    """Estimates the time of the busiest multiprocessor."""
    blocks = ceiling(math.prod(tiling.blocks(problem)), target.units)
    sums = tiling.tall * tiling.wide
    resident = max(1, _REGISTERS // (tiling.team * (sums + 64)))
    each_step = tiling.team // tiling.slices * (sums + tiling.tall + tiling.wide) * _READ
    slab = tiling.depth * (each_step + (tiling.rows + tiling.columns) * _STAGE)
    summing = ceiling(problem.k, tiling.depth) * (blocks * slab + ceiling(blocks, resident) * _WAIT)
    return summing + blocks * tiling.team * sums * _FINISH


def _fits(tiling: Tiling, dtype: DType, target: Target) -> bool:
    is_single = is_float(dtype) and dtype.itemsize <= 4
    if not is_single and (tiling.tall * tiling.wide > 16 or tiling.slices > 1):
        return False
    local_bytes = max(tiling.staged, tiling.pooled) * max(dtype.itemsize, 4)
    return tiling.team <= target.largest_group and local_bytes <= target.local_bytes
