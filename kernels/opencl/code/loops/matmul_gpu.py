"""Matrix products and convolutions on a GPU.

A work group takes one square of the result. It stages slabs of both operands in local memory, with coalesced loads, and
loads the next slab into registers while it works on this one.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernels.opencl.code import storage
from kernels.opencl.code.group import Group
from kernels.opencl.code.index import Index
from kernels.opencl.code.loops.product import Product
from kernels.opencl.code.loops.sharing import ceiling, finished
from kernels.opencl.code.target import Code, Target
from kernels.opencl.code.vectors import has_vectors

# NVIDIA's m16n8k16 product. A warp holds its operands in the layout that `_TensorCores` loads.
PTX = """\
#define MMA_SETUP
#define MMA(TYPE, c, a, b) asm volatile( \\
  "mma.sync.aligned.m16n8k16.row.col.f32." #TYPE "." #TYPE ".f32 " \\
  "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \\
  : "+f"((c)[0]), "+f"((c)[1]), "+f"((c)[2]), "+f"((c)[3]) \\
  : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))
"""
MMA_TYPES = {"float16": "f16", "bfloat16": "bf16"}  # f32 never goes there, as that would round it

Locate = Callable[[Index, Index], Index]  # an operand's index, from a place across the square and one along the sum


def write(group: Group, target: Target) -> Code:
    product = _GpuProduct(group, target)
    is_suited = target.tensor_cores and product.dtype.name in MMA_TYPES and min(product.m, product.n, product.k) >= 16
    return (_TensorCores(group, target) if is_suited else product).code()


class _GpuProduct(Product):
    """Each work item keeps one or four 4 by 4 tiles, half a square apart, so that its local reads do not collide."""

    def __init__(self, group: Group, target: Target) -> None:
        super().__init__(group)
        self._target, sides = target, (128, 64, 32) if self.scalar == "float" else (64, 32)
        self.side = next((side for side in sides if math.prod(self._squares(side)) >= target.units), 32)
        self.each = 8 if self.side == 128 else 4
        self.team, self.depth = (self.side // self.each) ** 2, 8 if self.side == 128 or self.total != "float" else 16
        self.staged_type, self.row_length = self.scalar, self.side + 4
        self.slab = self.depth * self.row_length

    def _squares(self, side: int) -> tuple[int, int, int]:
        return self.batch, ceiling(self.m, side), ceiling(self.n, side)

    def code(self) -> Code:
        writer, squares = self.writer, self._squares(self.side)
        slabs = [writer.array(self.staged_type, 2 * self.slab, "local") for _ in range(2)]
        matrix, top, left = writer.number("get_group_id(0)", math.prod(squares)).coordinates(squares)
        own, totals = writer.number("get_local_id(0)", self.team), self._start()
        a = _Stage(self, self.a, self.m, top, own, lambda row, k: self.in_a(matrix, row, k))
        b = _Stage(self, self.b, self.n, left, own, lambda column, k: self.in_b(matrix, k, column))
        count = ceiling(self.k, self.depth)
        with writer.loop(count + 1, unrolls=False) as turn:
            with writer.block(f"if ({turn} < {count})"):
                a.load(turn)
                b.load(turn)
            with writer.block(f"if ({turn} > 0)"):
                self._multiply([f"({slab} + ({turn} + 1) % 2 * {self.slab})" for slab in slabs], own, totals)
            with writer.block(f"if ({turn} < {count})"):
                for stage, slab in zip((a, b), slabs, strict=True):
                    stage.put(f"({slab} + {turn} % 2 * {self.slab})")
            writer.line("barrier(CLK_LOCAL_MEM_FENCE);")
        for slot, row, column in self._results(own):
            i, j = (
                writer.let("int", f"({start}) * {self.side} + {k.first_lane}")
                for start, k in ((top, row), (left, column))
            )
            with writer.block(f"if ({i} < {self.m} && {j} < {self.n})"):
                lanes = writer.lanes
                columns = Index.variable(f"({j} / {lanes})", self.n // lanes).scaled(lanes, writer.lane)
                self.store(totals, slot, matrix, Index.variable(i, self.m), columns)
        return finished(writer, self._target, (math.prod(squares) * self.team,), (self.team,))

    def cell(self, across: Index, k: Index) -> Index:
        """Where an element is in a slab."""
        return k.scaled(self.row_length, across)

    def _start(self, count: int = 0) -> str:
        totals = self.writer.array(self.total, count or self.each**2)
        with self.writer.loop(count or self.each**2, unrolls=True) as slot:
            self.writer.line(f"{totals}[{slot}] = 0;")
        return totals

    def _places(self, own: Index) -> list[Index]:
        """Of this work item's first row and first column."""
        return [place.scaled(4, Index()) for place in own.coordinates((self.side // self.each,) * 2)]

    def _multiply(self, slabs: list[str], own: Index, totals: str) -> None:
        writer, each = self.writer, self.each
        with writer.loop(self.depth, unrolls=True) as k:
            quads = [
                [
                    writer.let(f"{self.scalar}4", f"*(local {self.scalar}4 *)({slab} + {self.cell(place, k)} + {half})")
                    for half in range(0, each // 4 * 64, 64)
                ]
                for slab, place in zip(slabs, self._places(own), strict=True)
            ]
            xs, ys = ([f"{quad}.s{j}" for quad in side for j in range(4)] for side in quads)
            for slot in range(each**2):
                self.add_product(f"{totals}[{slot}]", xs[slot // each], ys[slot % each])

    def _results(self, own: Index) -> Iterator[tuple[Index, Index, Index]]:
        """Loops over the sums, with the row and column of each within the square."""
        writer, (top, left), halves = self.writer, self._places(own), self.each // 4
        is_wide = (
            self.is_float and self.n % 4 == 0 and all(has_vectors(t) for t in (self.dtype, writer.nodes[-1].dtype))
        )
        writer.lanes = 4 if is_wide and self.scalar == "float" else 1
        with writer.loop(self.each**2 // writer.lanes, unrolls=True) as number:
            slot = number.scaled(writer.lanes, writer.lane)
            down, row, across, column = slot.coordinates((halves, 4, halves, 4))
            yield slot, down.scaled(64, row.scaled(1, top)), across.scaled(64, column.scaled(1, left))


class _TensorCores(_GpuProduct):
    """Each of four warps keeps 32 by 32 sums, as 2 by 4 of the instruction's tiles. Slabs lie along the sum."""

    def __init__(self, group: Group, target: Target) -> None:
        super().__init__(group, target)
        self.side, self.team, self.depth, self.staged_type, self.row_length = 64, 128, 32, "ushort", 40
        self.slab = self.side * self.row_length

    def cell(self, across: Index, k: Index) -> Index:
        return across.scaled(self.row_length, k)

    def _start(self, count: int = 0) -> str:
        self.writer.line("MMA_SETUP;")
        return super()._start(32)

    def _multiply(self, slabs: list[str], own: Index, totals: str) -> None:
        writer, (down, across, line, pair) = self.writer, own.coordinates((2, 2, 8, 4))

        def fragment(slab: str, warp: Index, offsets: list[tuple[int, int]]) -> str:
            cells = (
                self.cell(warp.scaled(32, line), pair.scaled(2, Index(offset=row * self.row_length + k)))
                for row, k in offsets
            )
            name = writer.array("uint", len(offsets))
            writer.line(" ".join(f"{name}[{j}] = *(local uint *)({slab} + {cell});" for j, cell in enumerate(cells)))
            return name

        for k in range(0, self.depth, 16):
            xs = [fragment(slabs[0], down, [(i, k), (i + 8, k), (i, k + 8), (i + 8, k + 8)]) for i in (0, 16)]
            ys = [fragment(slabs[1], across, [(j, k), (j, k + 8)]) for j in range(0, 32, 8)]
            for tile in range(8):
                writer.line(
                    f"MMA({MMA_TYPES[self.dtype.name]}, {totals} + {4 * tile}, {xs[tile // 4]}, {ys[tile % 4]});"
                )

    def _results(self, own: Index) -> Iterator[tuple[Index, Index, Index]]:
        down, across, line, pair = own.coordinates((2, 2, 8, 4))
        with self.writer.loop(32, unrolls=True) as slot:
            tall, wide, half, column = slot.coordinates((2, 4, 2, 2))
            yield (
                slot,
                Index.combine([down, tall, half, line], [32, 16, 8, 1]),
                Index.combine([across, wide, pair, column], [32, 8, 2, 1]),
            )


class _Stage:
    """One operand's way into local memory. Neighbouring work items go along whichever axis it lies along."""

    def __init__(
        self, product: _GpuProduct, position: int, size: int, square: Index, own: Index, locate: Locate
    ) -> None:
        self._product, self._position, self._size, self._square, self._locate = product, position, size, square, locate
        writer, self._own = product.writer, own
        steps = (
            writer.through_views(position, locate(*pair))[1]
            for quad in [Index.variable("a", max(2, size // 4, product.k // 4)).scaled(4, Index.variable("lane", 4))]
            for pair in ((Index.variable("b", size), quad), (quad, Index.variable("b", product.k)))
        )
        along_sum, along_side = steps
        self._is_along_sum = along_sum.lane_step == 1 or (along_side.lane_step != 1 and position == product.a)
        length, way = (product.k, along_sum) if self._is_along_sum else (size, along_side)
        self._lanes = (
            4
            if product.scalar == "float" and has_vectors(product.dtype) and length % 4 == 0 and way.lane_step == 1
            else 1
        )
        self._count = product.side * product.depth // product.team // self._lanes
        self._held = writer.array(product.scalar, self._count * self._lanes)

    @contextmanager
    def _cells(self) -> Iterator[tuple[Index, Index, Index]]:
        """This work item's vectors: the slot of each, and its number along the side and along the sum."""
        product, writer, lanes = self._product, self._product.writer, self._lanes
        with writer.in_lanes(lanes), writer.loop(self._count, unrolls=True) as number:
            cell = number.scaled(product.team, self._own)
            shape = (
                (product.side, product.depth // lanes) if self._is_along_sum else (product.depth, product.side // lanes)
            )
            across, k = cell.coordinates(shape)[:: 1 if self._is_along_sum else -1]
            yield number.scaled(lanes, writer.lane), across, k

    def load(self, turn: Index) -> None:
        product, writer = self._product, self._product.writer
        with self._cells() as (slot, across, k):
            wide = (1, self._lanes) if self._is_along_sum else (self._lanes, 1)
            side = writer.let("int", f"({self._square}) * {product.side // wide[0]} + {across}")
            along = writer.let("int", f"{turn} * {product.depth // wide[1]} + {k}")
            place = [
                writer.number(f"min({number}, {size // unit - 1})", size // unit).scaled(
                    unit, Index.variable("lane", unit)
                )
                for number, size, unit in zip((side, along), (self._size, product.k), wide, strict=True)
            ]
            value = writer.vector(self._position, self._locate(*place))
            zero = f"({writer.type_of(product.dtype)})0"
            value = f"{along} < {product.k // wide[1]} ? {value} : {zero}" if product.k % product.depth else value
            writer.line(f"{writer.slot(self._held, slot, product.dtype)} = {value};")

    def put(self, slab: str) -> None:
        product, writer, lanes = self._product, self._product.writer, self._lanes
        with self._cells() as (slot, across, k):
            if lanes > 1 and not self._is_along_sum and product.staged_type == "float":
                cell = product.cell(across.scaled(lanes, Index()), k)
                return writer.line(
                    f"*(local float4 *)({slab} + {cell}) = {writer.slot(self._held, slot, product.dtype)};"
                )
            for lane in (Index(offset=j) for j in range(lanes)):
                cell = (
                    product.cell(across, k.scaled(lanes, lane))
                    if self._is_along_sum
                    else product.cell(across.scaled(lanes, lane), k)
                )
                value = f"{self._held}[{slot.first_lane.scaled(1, lane)}]"
                is_narrow = product.staged_type != product.scalar
                writer.line(f"{slab}[{cell}] = {storage.stored(value, product.dtype) if is_narrow else value};")
        return None
