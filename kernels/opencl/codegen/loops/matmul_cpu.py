"""Writes matmuls and convolutions for a CPU.

A work item takes some rows and one panel of columns. It packs a block of the panel, small enough for the L1 cache,
and then goes down the rows with a tile of sums in registers. Meanwhile it fetches the next block from memory.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernels.opencl.codegen.group import FusionGroup, buffer_name
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.matmul import MatmulWriter
from kernels.opencl.codegen.loops.work_items import ceil_div, even_chunk, kernel_code
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter, has_vectors, lanes_within

_DEPTH = 128  # A packed block has about so many steps of the sum.
_MOST_ROWS = 288  # One work item takes so many rows, whose sums wait in the L2 cache between blocks.
_CACHED = 1 << 16  # An operand with fewer elements is taken to be in a cache already.
_NEAR = 1 << 21  # One with so many is taken to fit in the last-level cache.


class _Tiling(NamedTuple):
    """A work item takes so many `tiles`, each of `rows` by `vectors` registers."""

    rows: int
    vectors: int
    tiles: int


class _KBlock(NamedTuple):
    """A _KBlock is some runs of the summed axis. Along each run `a` has one stride, as in a row of a window."""

    first_run: Index
    runs: str
    start: Index
    length: str


def write(group: FusionGroup, target: Target) -> KernelCode:
    return _CpuMatmulWriter(group, target).code()


class _CpuMatmulWriter(MatmulWriter):
    def __init__(self, group: FusionGroup, target: Target) -> None:
        super().__init__(group)
        is_wide = self.is_float and has_vectors(self.dtype) and has_vectors(group[-1].dtype)
        most = target.lanes * 4 // max(4, self.dtype.itemsize) if is_wide else 1
        self._target, self._lanes = target, lanes_within(self.n, most)
        self.writer.lanes = self._lanes
        self._type = self.writer.type_of(self.dtype) if self.is_float else self.accumulator
        self._tiling = min(self._tilings(), key=self._cost)
        _, along_k = self.writer.through_views(self.a, self.in_a(Index(), Index(), Index.variable("k", self.k)))
        divisors = [term.divisor for term in along_k.terms if term.variable == "k" and term.divisor > 1]
        self._run = math.gcd(self.k, *divisors)
        self._runs = self.k // self._run
        deepest = _DEPTH + 32
        self._length = min(self._run, ceil_div(even_chunk(self._run, deepest), 16) * 16)
        self._runs_each = even_chunk(self._runs, max(1, deepest // self._run))
        self._depth = self._runs_each * self._length

    def _tilings(self) -> Iterator[_Tiling]:
        registers, across = self._target.registers if self.is_float else 16, ceil_div(self.n, self._lanes)
        # The members of a team keep to their own rows if they can, so that no results move between their caches.
        keeps_rows = self._target.is_inlined and self.m >= 4 * self._target.units and self.k * self.n <= _NEAR
        bands = self._target.units if keeps_rows and self.batch == 1 else 1
        for vectors in range(1, min(across, 8 if self.m < 4 else 4) + 1):
            most = min(ceil_div(self.m, bands), registers * 3 // 4 // vectors, 12)
            for rows in range(max(1, most - 2), most + 1):
                tiles, least = ceil_div(self.m, rows), ceil_div(self.m, _MOST_ROWS * bands) * bands
                for shares in range(least, least + 2 * self._target.units, bands):
                    yield _Tiling(rows, vectors, ceil_div(tiles, shares))

    def _cost(self, tiling: _Tiling) -> float:
        """Estimates the busiest core's cycles for one step of the sum, at two multiply-adds or loads in a cycle."""
        rows, vectors, tiles = tiling
        step = max(rows * vectors, rows + vectors + 2, 8) / 2 + (rows + vectors) / 12
        return ceil_div(math.prod(self._jobs(tiling)), self._target.units) * (tiles * step + 6 * vectors)

    def _jobs(self, tiling: _Tiling) -> tuple[int, int, int]:
        panels = ceil_div(ceil_div(self.n, self._lanes), tiling.vectors)
        return self.batch, ceil_div(ceil_div(self.m, tiling.rows), tiling.tiles), panels

    def code(self) -> KernelCode:
        writer, (rows, vectors, tiles), jobs = self.writer, self._tiling, self._jobs(self._tiling)
        self._matrix, band, self._panel = writer.number("get_global_id(0)", math.prod(jobs)).coordinates(jobs)
        # The last vector of a run overlaps the one before it, which takes some rows before the packed block.
        self._slack = self._lanes if self._run % self._lanes and self._is_b_transposed() else 0
        size = (self._slack + self._depth) * vectors * self._lanes
        self._packed = writer.array(self.scalar, size) if self._repays_packing() else ""
        sums = writer.array(self.accumulator, tiles * rows * vectors * self._lanes)
        blocks = ceil_div(self._runs, self._runs_each), ceil_div(self._run, self._length)
        with writer.loop(math.prod(blocks), unrolls=False) as number:
            block = self._block(*number.coordinates(blocks))
            if self._packed:
                self._pack(block)
            stop = f"min({tiles}, {ceil_div(self.m, rows)} - ({band}) * {tiles})"
            with writer.loop(tiles, stop, unrolls=False) as tile:
                top = writer.number(f"min((({band}) * {tiles} + {tile}) * {rows}, {self.m - rows})", self.m - rows + 1)
                self._prefetch(block, tile)
                self._multiply(block, top, sums, tile, str(number))
                with writer.block(f"if ({number} == {math.prod(blocks) - 1})"):
                    self._finish(top, sums, tile)
        return kernel_code(writer, self._target, (math.prod(jobs),), (1,))

    def _finish(self, top: Index, sums: str, tile: Index) -> None:
        """Writes the epilogue, with rows innermost so that what depends on the column alone is computed once."""
        writer, (rows, vectors, tiles) = self.writer, self._tiling
        with writer.loop(vectors, unrolls=False) as vector:
            column = self._column(vector)
            with writer.loop(rows, unrolls=False) as row:
                slot = Index.at([tile, row, vector, writer.lane], (tiles, rows, vectors, self._lanes))
                self.store(sums, slot, self._matrix, writer.number(top.scaled(1, row), self.m), column)

    def _block(self, outer: Index, inner: Index) -> _KBlock:
        first, start = outer.scaled(self._runs_each, Index()), inner.scaled(self._length, Index())
        runs = f"min({self._runs_each}, {self._runs} - ({first}))" if self._runs % self._runs_each else self._runs_each
        length = f"min({self._length}, {self._run} - ({start}))" if self._run % self._length else self._length
        return _KBlock(first, str(runs), start, str(length))

    @contextmanager
    def _steps(self, block: _KBlock, unit: int = 1) -> Iterator[tuple[Index, Index]]:
        """Loops over every `unit`th `k` of a block, and yields it with its row in the packed panel."""
        writer = self.writer
        with writer.loop(self._runs_each, block.runs if self._runs_each > 1 else None, unrolls=False) as run:
            whole_run = writer.number(block.first_run.scaled(1, run), self._runs)
            with writer.loop(self._length, block.length, step=unit, unrolls=False) as step:
                at, last = block.start.scaled(1, step), self._run - unit
                if self._run % unit:  # The last vector overlaps the one before it.
                    along = writer.number(f"min({at}, {last})", last + 1)
                    step = writer.number(f"{along} - ({block.start})", self._length)
                else:
                    along = writer.number(f"({at}) / {unit}", self._run // unit).scaled(unit, Index())
                yield whole_run.scaled(self._run, along), run.scaled(self._length, step)

    def _column(self, vector: Index) -> Index:
        return self.writer.along(self.n, f"({self._panel}) * {self._tiling.vectors} + {vector}")

    def _repays_packing(self) -> bool:
        """Says whether to pack `b`. A few tiles can read it in place, if that is in a cache."""
        source = self.writer.nodes[self.writer.through_views(self.b, Index())[0]]
        is_near = source.is_input and source.shape[0] <= _NEAR
        return self._tiling.tiles > (3 if is_near else 1) or self._is_b_transposed()

    def _is_b_transposed(self) -> bool:
        """Says whether `b` is contiguous along the summed axis, and can be packed a square at a time."""
        writer, lanes = self.writer, self._lanes
        if lanes == 1 or self._run < lanes:
            return False
        matrix = Index.variable("a", self.batch)
        across = Index.variable("b", self.n // lanes).scaled(lanes, writer.lane)
        if writer.vector_cost(self.b, self.in_b(matrix, Index.variable("c", self.k), across)) == (0, 0):
            return False
        within_run = VectorWriter(writer.nodes, lanes).along(self._run, "c")
        down = Index.variable("d", self._runs).scaled(self._run, within_run)
        return writer.vector_cost(self.b, self.in_b(matrix, down, Index.variable("b", self.n))) == (0, 0)

    def _slot(self, place: Index, vector: Index) -> str:
        row = self._tiling.vectors * self._lanes
        at = Index.combine([place, vector], [row, self._lanes], self._slack * row)
        return self.writer.slot(self._packed, at, self.dtype)

    def _pack(self, block: _KBlock) -> None:
        writer, lanes, vectors = self.writer, self._lanes, self._tiling.vectors
        if not self._is_b_transposed():
            with self._steps(block) as (k, place), writer.loop(vectors) as vector:
                value = writer.vector(self.b, self.in_b(self._matrix, k, self._column(vector)))
                writer.line(f"{self._slot(place, vector)} = {value};")
            return
        square = writer.array(self.scalar, lanes * lanes)
        with writer.loop(vectors, unrolls=False) as vector, self._steps(block, lanes) as (k, place):
            left = self._column(vector).first_lane
            with writer.loop(lanes) as column:
                value = writer.vector(self.b, self.in_b(self._matrix, k.scaled(1, writer.lane), left.scaled(1, column)))
                writer.line(f"{writer.slot(square, column.scaled(lanes, Index()), self.dtype)} = {value};")
            read = [
                writer.let(self._type, writer.slot(square, Index(offset=j * lanes), self.dtype)) for j in range(lanes)
            ]
            for j, value in enumerate(writer.transposed(read, self.dtype)):
                writer.line(f"{self._slot(place.scaled(1, Index(offset=j)), vector)} = {value};")

    def _prefetch(self, block: _KBlock, tile: Index) -> None:
        """Prefetches this tile's share of the next block of `b`. After the last comes the next panel's first."""
        writer, lanes, (_, vectors, tiles) = self.writer, self._lanes, self._tiling
        source = writer.nodes[writer.through_views(self.b, Index())[0]]
        if not source.is_input or source.shape[0] < _CACHED or not self._packed or self._runs_each > 1:
            return
        end = writer.let("int", f"({block.first_run}) * {self._run} + {block.start} + {block.length}")
        first = writer.let("int", f"{end} < {self.k} ? {end} : 0")
        left = writer.let("int", f"({self._panel} + ({end} >= {self.k})) * {vectors * lanes}")
        lines, is_transposed = self._length * vectors, self._is_b_transposed()
        each, per_row = ceil_div(lines, tiles), self._length // lanes if is_transposed else vectors
        with writer.loop(lines, f"min(({tile} + 1) * {each}, {lines})", f"({tile}) * {each}", unrolls=False) as line:
            along, between = f"{line} % {per_row} * {lanes}", f"{line} / {per_row}"
            k = writer.number(f"min({first} + {along if is_transposed else between}, {self.k - 1})", self.k)
            column = writer.number(f"min({left} + {between if is_transposed else along}, {self.n - 1})", self.n)
            at = writer.through_views(self.b, self.in_b(self._matrix, k, column))[1]
            writer.line(f"PREFETCH({buffer_name(source)} + {at});")

    def _multiply(self, block: _KBlock, top: Index, sums: str, tile: Index, block_number: str) -> None:
        writer, (rows, vectors, _), type = self.writer, self._tiling, self._type
        saved = f"(({type} *){sums} + ({tile}) * {rows * vectors})"
        totals = [writer.let(type, "0", is_mutable=True) for _ in range(rows * vectors)]
        with writer.block(f"if ({block_number} > 0)"):
            writer.line(" ".join(f"{total} = {saved}[{j}];" for j, total in enumerate(totals)))
        own_rows = [writer.number(f"{top} + {row}", self.m) for row in range(rows)]
        columns = [] if self._packed else [self._column(Index(offset=vector)) for vector in range(vectors)]
        with self._steps(block) as (k, place):
            if self._packed:
                factors = [writer.let(type, self._slot(place, Index(offset=vector))) for vector in range(vectors)]
            else:
                factors = [writer.vector(self.b, self.in_b(self._matrix, k, column)) for column in columns]
            for number, row in enumerate(own_rows):
                x = writer.let(type, writer.element(self.a, self.in_a(self._matrix, row, k)))
                for total, factor in zip(totals[number * vectors :], factors, strict=False):
                    self.multiply_add(total, x, factor)
        writer.line(" ".join(f"{saved}[{j}] = {total};" for j, total in enumerate(totals)))
