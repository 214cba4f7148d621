"""Holds what the matmul kernels of all devices share."""

from dataclasses import dataclass

from kernels.opencl.codegen.group import FusionGroup, anchor_of
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.storage import c_type
from kernels.opencl.codegen.vectors import VectorWriter
from kernels.primitives.dtypes import is_float, is_integer
from kernels.primitives.nodes import Matmul, Node


@dataclass(frozen=True)
class ScheduledMatmul(Matmul):
    """A ScheduledMatmul is a matmul that scheduling has changed. Only this back end knows how to compute one."""

    is_transposed: bool = False  # It gives the transpose, by multiplying the operands' transposes in reverse order.
    splits: int = 1  # The sum is split into so many parts, and each gives a batch of results of its own.


def scheduled(matmul: Node) -> ScheduledMatmul:
    return matmul.primitive if isinstance(matmul.primitive, ScheduledMatmul) else ScheduledMatmul()


class MatmulWriter:
    """A MatmulWriter multiplies [batch, m, k] by [batch, k, n], and applies the group's epilogue to the result."""

    def __init__(self, group: FusionGroup) -> None:
        self.writer, self.position = VectorWriter(group), anchor_of(group)
        node = group[self.position]
        matrices, self.m, self.n = node.shape
        self.k = group[node.operands[0]].shape[2]
        self.splits, self._is_transposed = scheduled(node).splits, scheduled(node).is_transposed
        self.batch = matrices // self.splits
        self.a, self.b = reversed(node.operands) if self._is_transposed else node.operands
        self.dtype, self.is_float = node.dtype, is_float(node.dtype)
        self.operand_dtype = group[self.a].dtype  # It is narrower than the result's, if that is a partial sum.
        self.scalar = self.accumulator = c_type(node.dtype)
        if is_integer(node.dtype):  # An integer's sum is unsigned, so that it wraps.
            self.accumulator = "ulong" if node.dtype.itemsize == 8 else "uint"

    def in_a(self, matrix: Index, row: Index, k: Index) -> Index:
        if self._is_transposed:
            return Index.at([matrix, k, row], (self.batch, self.k, self.m))
        return Index.at([matrix, row, k], (self.batch, self.m, self.k))

    def in_b(self, matrix: Index, k: Index, column: Index) -> Index:
        if self._is_transposed:
            return Index.at([matrix, column, k], (self.batch, self.n, self.k))
        return Index.at([matrix, k, column], (self.batch, self.k, self.n))

    def multiply_add(self, total: str, x: str, y: str) -> None:
        if self.is_float:
            self.writer.line(f"{total} = fma({x}, {y}, {total});")
        elif self.dtype.kind == "b":
            self.writer.line(f"{total} = {total} | ({x} & {y});")
        else:
            self.writer.line(f"{total} = {total} + ({self.accumulator}){x} * ({self.accumulator}){y};")

    def store(self, totals: str, slot: Index, matrix: Index, row: Index, column: Index) -> None:
        self.writer.hold(self.position, totals, slot)
        self.writer.store(Index.at([matrix, row, column], (self.splits * self.batch, self.m, self.n)))
