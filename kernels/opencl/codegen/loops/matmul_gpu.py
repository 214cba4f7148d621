"""Writes matmuls and convolutions for a GPU.

A work group takes one block of the result. It stages tiles of both operands in local memory, and loads the next tile
into registers while it works on this one.
"""

import math
from collections.abc import Iterator
from functools import partial

from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.matmul import MatmulWriter
from kernels.opencl.codegen.loops.staging import TiledOperand, TileLoader
from kernels.opencl.codegen.loops.tiling import MARGIN, Tiling, best_tiling, matmul_shape
from kernels.opencl.codegen.loops.work_items import ceil_div, kernel_code
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import has_vectors

_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def write(group: FusionGroup, target: Target) -> KernelCode:
    return GpuMatmulWriter(group, target).code()


class GpuMatmulWriter(MatmulWriter):
    """Each work item keeps squares of 4 by 4 sums, spread over the block so that its local reads do not collide."""

    def __init__(self, group: FusionGroup, target: Target) -> None:
        super().__init__(group)
        self.target, self.shape = target, matmul_shape(group, group[self.position])
        self.tiling, self.staged_type = self.choose_tiling(), self.scalar

    def choose_tiling(self) -> Tiling:
        return best_tiling(self.shape, self.target)

    def code(self) -> KernelCode:
        writer, tiling, blocks = self.writer, self.tiling, self.tiling.blocks(self.shape)
        matrix, top, left = writer.number("get_group_id(0)", math.prod(blocks)).coordinates(blocks)
        part, source = matrix.coordinates((self.splits, self.batch))
        local_id = writer.number("get_local_id(0)", tiling.work_items)
        a = TiledOperand(self.a, self.m, tiling.rows, top, partial(self.in_a, source))
        b = TiledOperand(self.b, self.n, tiling.columns, left, lambda column, k: self.in_b(source, k, column))
        loaders = [
            TileLoader(self, operand, tiling.depth, local_id, tiling.work_items, self.staged_type) for operand in (a, b)
        ]
        self._memory = writer.array(
            self.staged_type, max(2 * sum(map(self.tile_size, loaders)), tiling.pooled), "local"
        )
        totals = self.start()
        self._sum(loaders, part, local_id, totals)
        for slot, row, column in self.results(local_id, totals):
            i = writer.let("int", f"({top}) * {tiling.rows} + {row.first_lane}")
            j = writer.let("int", f"({left}) * {tiling.columns} + {column.first_lane}")
            is_even = self.m % tiling.rows == self.n % tiling.columns == 0
            with writer.block("" if is_even else f"if ({i} < {self.m} && {j} < {self.n})"):
                lanes = writer.lanes
                columns = Index.variable(f"({j} / {lanes})", self.n // lanes).scaled(lanes, writer.lane)
                self.store(totals, slot, matrix, Index.variable(i, self.m), columns)
        return kernel_code(writer, self.target, (math.prod(blocks) * tiling.work_items,), (tiling.work_items,))

    def _sum(self, loaders: list[TileLoader], part: Index, local_id: Index, totals: str) -> None:
        """Writes the double-buffered loop. Iteration `n` loads tile `n` and multiplies the one before it."""
        writer, tiles_in_all = self.writer, ceil_div(self.k, self.tiling.depth)
        each = ceil_div(tiles_in_all, self.splits)
        start = writer.let("int", f"({part}) * {each}")
        count = writer.let("int", f"min({each}, {tiles_in_all} - {start})") if tiles_in_all % self.splits else each
        first, second = map(self.tile_size, loaders)

        def tiles(number: str) -> list[str]:
            return [f"({self._memory} + ({number} & 1) * {first + second} + {offset})" for offset in (0, first)]

        with writer.loop(each + 1, unrolls=False) as iteration:
            with writer.block(f"if ({iteration} < {count})"):
                number = writer.number(f"{start} + {iteration}", tiles_in_all)
                for loader in loaders:
                    loader.load(number)
            with writer.block(f"if ({iteration} > 0 && {iteration} <= {count})"):
                self.multiply(loaders, tiles(f"({iteration} + 1)"), local_id, totals)
            with writer.block(f"if ({iteration} < {count})"):
                for loader, tile in zip(loaders, tiles(str(iteration)), strict=True):
                    self.put(loader, tile)
            writer.line(_BARRIER)

    def tile_size(self, loader: TileLoader) -> int:
        return self.tiling.depth * (loader.operand.side + MARGIN)

    def start(self) -> str:
        """Declares this work item's sums."""
        count = self.tiling.tall * self.tiling.wide
        totals = self.writer.array(self.accumulator, count)
        with self.writer.loop(count, unrolls=True) as slot:
            self.writer.line(f"{totals}[{slot}] = 0;")
        return totals

    def put(self, loader: TileLoader, tile: str) -> None:
        """Stores what a loader holds. A tile has a row for each step of the sum."""
        writer, length = self.writer, loader.operand.side + MARGIN
        for value, across, k in loader.held():
            cell = k.scaled(length, across)
            if loader.lanes == 1:
                writer.line(f"{tile}[{cell}] = {value};")
            elif loader.is_along_k:
                for lane in range(loader.lanes):
                    writer.line(f"{tile}[{cell} + {lane * length}] = {value}.s{lane};")
            else:
                writer.line(f"*(local float4 *)({tile} + {cell}) = {value};")

    def _places(self, local_id: Index) -> tuple[Index, Index, Index]:
        """Returns this work item's slice, first row and first column. A warp is 4 by 8, so that it reads least."""
        tiling = self.tiling
        down, across = tiling.rows // tiling.tall, tiling.columns // tiling.wide
        near_down, near_across = min(down, 4), min(across, 8)
        shape = (tiling.slices, down // near_down, across // near_across, near_down, near_across)
        part, far_row, far_column, row, column = local_id.coordinates(shape)
        top = Index.combine([far_row, row], [4 * near_down, 4])
        return part, top, Index.combine([far_column, column], [4 * near_across, 4])

    def multiply(self, loaders: list[TileLoader], tiles: list[str], local_id: Index, totals: str) -> None:
        writer, tiling = self.writer, self.tiling
        (part, top, left), steps = self._places(local_id), tiling.depth // tiling.slices
        with writer.loop(steps, unrolls=True) as step:
            k = part.scaled(steps, step)
            xs = self._read(tiles[0], k, top, tiling.rows, tiling.tall)
            ys = self._read(tiles[1], k, left, tiling.columns, tiling.wide)
            for row, x in enumerate(xs):
                for column, y in enumerate(ys):
                    self.multiply_add(f"{totals}[{row * tiling.wide + column}]", x, y)

    def _read(self, tile: str, k: Index, first: Index, side: int, count: int) -> list[str]:
        """Reads this work item's `count` elements of one row of a tile."""
        cell, type = k.scaled(side + MARGIN, first), f"{self.scalar}4"
        starts = range(0, side, 4 * side // count)
        quads = [self.writer.let(type, f"*(local {type} *)({tile} + {cell} + {start})") for start in starts]
        return [f"{quad}.s{lane}" for quad in quads for lane in range(4)]

    def result_lanes(self, lanes: int) -> int:
        """Gives `lanes` if the results can be finished and stored that many at a time, or else 1."""
        are_vectors = has_vectors(self.dtype) and has_vectors(self.writer.nodes[-1].dtype)
        return lanes if self.scalar == "float" and self.n % lanes == 0 and are_vectors else 1

    def results(self, local_id: Index, totals: str) -> Iterator[tuple[Index, Index, Index]]:
        """Loops over the sums, with the slot of each, and its row and column within the block."""
        if self.tiling.slices > 1:
            yield from self._pooled_results(local_id, totals)
            return
        for band in range(self.tiling.bands):
            for slot, row, column in self._sums(local_id, band, self.result_lanes(4)):
                yield slot, self._in_block(band, row), column

    def _in_block(self, band: int, row: Index) -> Index:
        return Index(offset=band).scaled(self.tiling.rows // self.tiling.bands, row)

    def _sums(self, local_id: Index, band: int, lanes: int) -> Iterator[tuple[Index, Index, Index]]:
        """Loops over this work item's sums in one band of the block, with the row of each within the band."""
        writer, tiling, (_, top, left) = self.writer, self.tiling, self._places(local_id)
        with writer.in_lanes(lanes), writer.loop(4 * tiling.wide // lanes, unrolls=True) as number:
            slot = number.scaled(lanes, writer.lane)
            row, across, column = slot.coordinates((4, tiling.wide // 4, 4))
            yield (
                Index(offset=band).scaled(4 * tiling.wide, slot),
                row.scaled(1, top),
                Index.combine([across, column, left], [4 * tiling.columns // tiling.wide, 1, 1]),
            )

    def _pooled_results(self, local_id: Index, totals: str) -> Iterator[tuple[Index, Index, Index]]:
        """Adds the slices up a band at a time. They leave their sums where the tiles were, and each takes a share."""
        writer, tiling, memory = self.writer, self.tiling, self._memory
        part, size = self._places(local_id)[0], tiling.pooled // tiling.slices
        lanes = self.result_lanes(min(4, size // tiling.work_items))
        for band in range(tiling.bands):
            if band:
                writer.line(_BARRIER)
            for slot, row, column in self._sums(local_id, band, 4):
                cell = Index.combine([part, row, column], [size, tiling.columns, 1]).first_lane
                writer.line(f"*(local float4 *)({memory} + {cell}) = *(float4 *)({totals} + {slot.first_lane});")
            writer.line(_BARRIER)
            with writer.in_lanes(lanes), writer.loop(size // lanes // tiling.work_items, unrolls=True) as number:
                cell, type = (
                    number.scaled(tiling.work_items, local_id).scaled(lanes, Index()),
                    writer.type_of(self.dtype),
                )
                terms = (f"*(local {type} *)({memory} + {cell} + {k * size})" for k in range(tiling.slices))
                writer.line(f"{writer.slot(totals, writer.lane, self.dtype)} = {' + '.join(terms)};")
                row, column = cell.coordinates((tiling.rows // tiling.bands, tiling.columns))
                yield writer.lane, self._in_block(band, row), column
