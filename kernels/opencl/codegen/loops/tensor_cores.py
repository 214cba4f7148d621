"""Writes matmuls of f16 and bf16 for NVIDIA's tensor cores, through inline PTX. An f32 matmul never goes there."""

from collections.abc import Iterator

from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.matmul_gpu import GpuMatmulWriter
from kernels.opencl.codegen.loops.staging import TileLoader
from kernels.opencl.codegen.loops.tiling import MatmulShape, Tiling
from kernels.opencl.codegen.target import KernelCode, Target

# MMA is the m16n8k16 matmul. FRAGMENTS loads four 8 by 8 matrices, whose rows the work items of a warp point at.
PTX = """\
#define MMA_SETUP
#define MMA(TYPE, c, a, b0, b1) __asm__ volatile( \\
  "mma.sync.aligned.m16n8k16.row.col.f32." #TYPE "." #TYPE ".f32 " \\
  "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \\
  : "+f"((c)[0]), "+f"((c)[1]), "+f"((c)[2]), "+f"((c)[3]) \\
  : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))
#define LDMATRIX(HOW, x, row) __asm__ volatile( \\
  "ldmatrix.sync.aligned.m8n8.x4" HOW ".shared.b16 {%0, %1, %2, %3}, [%4];" \\
  : "=r"((x)[0]), "=r"((x)[1]), "=r"((x)[2]), "=r"((x)[3]) : "r"((uint)(size_t)(row)) : "memory")
#define FRAGMENTS(x, row) LDMATRIX("", x, row)
#define TRANSPOSED_FRAGMENTS(x, row) LDMATRIX(".trans", x, row)
"""
MMA_TYPES = {"float16": "f16", "bfloat16": "bf16"}
_MARGIN = 8  # So many elements pad each row of a tile, to put the eight rows of a fragment in different banks.
_LARGE, _SMALL = Tiling(128, 128, 8, 8, 32), Tiling(64, 64, 4, 8, 32)


def suits(shape: MatmulShape, target: Target) -> bool:
    is_large = min(shape.m, shape.k, shape.n) >= 16
    has_cores = bool(target.tensor_cores) and target.largest_group >= _SMALL.work_items
    return has_cores and is_large and shape.dtype.name in MMA_TYPES


def write(group: FusionGroup, target: Target) -> KernelCode:
    return _TensorCoreWriter(group, target).code()


class _TensorCoreWriter(GpuMatmulWriter):
    """A warp keeps `8 * tall` by `4 * wide` sums. Each tile lies as its operand does, so it is stored in vectors."""

    def __init__(self, group: FusionGroup, target: Target) -> None:
        super().__init__(group, target)
        self.staged_type = "ushort"

    def choose_tiling(self) -> Tiling:
        batch, down, across = _LARGE.blocks(self.shape)
        is_filled = batch * down * across >= self.target.units and min(self.m, self.n) > _SMALL.rows
        return _LARGE if is_filled and self.target.largest_group >= _LARGE.work_items else _SMALL

    def tile_size(self, loader: TileLoader) -> int:
        side, depth = loader.operand.side, self.tiling.depth
        return side * (depth + _MARGIN) if loader.is_along_k else depth * (side + _MARGIN)

    def _cell(self, loader: TileLoader, across: Index, k: Index) -> Index:
        if loader.is_along_k:
            return across.scaled(self.tiling.depth + _MARGIN, k)
        return k.scaled(loader.operand.side + _MARGIN, across)

    def start(self) -> str:
        self.writer.line("MMA_SETUP;")
        return super().start()

    def put(self, loader: TileLoader, tile: str) -> None:
        for value, across, k in loader.held():
            self.writer.line(f"*(local {loader.type} *)({tile} + {self._cell(loader, across, k)}) = {value};")

    def _warp(self, local_id: Index) -> tuple[Index, Index, Index]:
        """Returns the first row and column of this work item's warp, and its own number within the warp."""
        height, width = 8 * self.tiling.tall, 4 * self.tiling.wide
        down, across, member = local_id.coordinates((self.tiling.rows // height, self.tiling.columns // width, 32))
        return down.scaled(height, Index()), across.scaled(width, Index()), member

    def multiply(self, loaders: list[TileLoader], tiles: list[str], local_id: Index, totals: str) -> None:
        tiling, (top, left, member) = self.tiling, self._warp(local_id)
        name = MMA_TYPES[self.operand_dtype.name]
        for k in range(0, tiling.depth, 16):
            xs = [self._square(loaders[0], tiles[0], top, i, k, member) for i in range(0, 8 * tiling.tall, 16)]
            ys = [self._square(loaders[1], tiles[1], left, j, k, member) for j in range(0, 4 * tiling.wide, 16)]
            pairs = [(x, f"{y}[{half}], {y}[{half + 2}]") for x in xs for y in ys for half in range(2)]
            for number, (x, y) in enumerate(pairs):
                self.writer.line(f"MMA({name}, {totals} + {4 * number}, {x}, {y});")

    def _square(self, loader: TileLoader, tile: str, first: Index, offset: int, k: int, member: Index) -> str:
        """Loads 16 by 16 elements as four fragments, which go first along the side and then along the sum."""
        later, further, row = member.coordinates((2, 2, 8))
        across = Index.combine([first, further, row], [1, 8, 1 if loader.is_along_k else 0], offset)
        step = Index.combine([later, row], [8, 0 if loader.is_along_k else 1], k)
        name, load = self.writer.array("uint", 4), "FRAGMENTS" if loader.is_along_k else "TRANSPOSED_FRAGMENTS"
        self.writer.line(f"{load}({name}, {tile} + {self._cell(loader, across, step)});")
        return name

    def results(self, local_id: Index, totals: str) -> Iterator[tuple[Index, Index, Index]]:
        writer, tiling, (top, left, member) = self.writer, self.tiling, self._warp(local_id)
        (line, pair), lanes = member.coordinates((8, 4)), self.result_lanes(2)
        with writer.in_lanes(lanes), writer.loop(tiling.tall * tiling.wide // lanes, unrolls=True) as number:
            slot = number.scaled(lanes, writer.lane)
            down, across, half, column = slot.coordinates((tiling.tall // 2, tiling.wide // 2, 2, 2))
            yield (
                slot,
                Index.combine([top, down, half, line], [1, 16, 8, 1]),
                Index.combine([left, across, pair, column], [1, 8, 2, 1]),
            )
