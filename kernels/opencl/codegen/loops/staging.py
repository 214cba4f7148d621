"""Moves an operand of a GPU's matmul into local memory, a tile at a time, with coalesced loads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernels.opencl.codegen.index import LANE, Index
from kernels.opencl.codegen.loops.matmul import MatmulWriter
from kernels.opencl.codegen.loops.work_items import ceil_div
from kernels.opencl.codegen.vectors import has_vectors


class TiledOperand(NamedTuple):
    """A TiledOperand is one operand of a matmul, as a work group sees it."""

    position: int
    size: int  # Its axis that is not summed has this size.
    side: int  # A work group takes so much of that axis.
    block: Index  # This work group takes this block of that axis.
    locate: Callable[[Index, Index], Index]  # This gives its index, from coordinates along that axis and along k.


class TileLoader:
    """A TileLoader holds a tile in registers between its load and its store. Work items follow the contiguous axis."""

    def __init__(
        self, matmul: MatmulWriter, operand: TiledOperand, depth: int, local_id: Index, work_items: int, type: str
    ) -> None:
        """Declares registers of `type`, which is the matmul's scalar or the bits that a narrow float is stored in."""
        self._matmul, self._writer, self.operand = matmul, matmul.writer, operand
        self._depth, self._local_id, self._work_items = depth, local_id, work_items
        self._is_raw = type != matmul.scalar
        lies_along_side = self._is_contiguous(4, along_k=False)
        self.is_along_k = self._is_contiguous(4, along_k=True) or (operand.position == matmul.a and not lies_along_side)
        self.lanes = self._widest_load()
        self._vectors = operand.side * depth // self.lanes
        self._each = ceil_div(self._vectors, work_items)
        self.type = f"{type}{self.lanes}" if self.lanes > 1 else type
        self._held = self._writer.array(self.type, self._each)

    def _is_contiguous(self, lanes: int, along_k: bool) -> bool:
        """Says whether the elements of a vector along the sum, or else along the side, are neighbours in memory."""
        size, k = self.operand.size, self._matmul.k
        vector = Index.variable("a", max(2, size // lanes, k // lanes)).scaled(lanes, Index.variable(LANE, lanes))
        place = (Index.variable("b", size), vector) if along_k else (vector, Index.variable("b", k))
        return self._writer.through_views(self.operand.position, self.operand.locate(*place))[1].lane_step == 1

    def _widest_load(self) -> int:
        """Returns the lanes of a load, which takes up to 16 bytes."""
        matmul = self._matmul
        if matmul.scalar != "float" or not has_vectors(matmul.operand_dtype):
            return 1
        length = matmul.k if self.is_along_k else self.operand.size
        widths = (8, 4) if self._is_raw else (4,)
        return next((n for n in widths if length % n == 0 and self._is_contiguous(n, self.is_along_k)), 1)

    def load(self, iteration: Index) -> None:
        """Loads a tile into registers. Past the end of the sum it holds zeros."""
        matmul, writer, operand = self._matmul, self._writer, self.operand
        side_unit, sum_unit = (1, self.lanes) if self.is_along_k else (self.lanes, 1)
        with self._cells() as (slot, across, k):
            side = self._within(operand.block, operand.side // side_unit, across, operand.size // side_unit)
            along = self._within(iteration, self._depth // sum_unit, k, matmul.k // sum_unit)
            places = side.scaled(side_unit, Index.variable(LANE, side_unit))
            steps = along.scaled(sum_unit, Index.variable(LANE, sum_unit))
            read = writer.bits if self._is_raw else writer.vector
            value = read(operand.position, operand.locate(places, steps))
            if matmul.k % self._depth:
                is_inside = f"({iteration}) * {self._depth // sum_unit} + {k} < {matmul.k // sum_unit}"
                value = f"{is_inside} ? {value} : ({self.type})0"
            writer.line(f"{self._held}[{slot}] = {value};")

    def _within(self, block: Index, length: int, place: Index, size: int) -> Index:
        """Returns the coordinate of a place in a block, clamped to the end of the axis."""
        if size % length == 0:
            return block.scaled(length, place)
        return self._writer.number(f"min(({block}) * {length} + {place}, {size - 1})", size)

    def held(self) -> Iterator[tuple[str, Index, Index]]:
        """Loops over the vectors in registers, with the place of each one's first lane along the side and the sum."""
        with self._cells() as (slot, across, k):
            if self.is_along_k:
                yield f"{self._held}[{slot}]", across, k.scaled(self.lanes, Index())
            else:
                yield f"{self._held}[{slot}]", across.scaled(self.lanes, Index()), k

    @contextmanager
    def _cells(self) -> Iterator[tuple[Index, Index, Index]]:
        """Loops over this work item's vectors: the slot of each, and its number along the side and along the sum."""
        writer, lanes, side = self._writer, self.lanes, self.operand.side
        with writer.in_lanes(lanes), writer.loop(self._each, unrolls=True) as number:
            cell = number.scaled(self._work_items, self._local_id)
            with writer.block(f"if ({cell} < {self._vectors})" if self._vectors % self._work_items else ""):
                if self.is_along_k:
                    # Short runs along the sum keep a warp's transposed stores in different banks.
                    run = min(self._depth // lanes, 4 if lanes > 1 else 8)
                    high, across, low = cell.coordinates((self._depth // lanes // run, side, run))
                    k = high.scaled(run, low)
                else:
                    k, across = cell.coordinates((self._depth, side // lanes))
                yield number, across, k
