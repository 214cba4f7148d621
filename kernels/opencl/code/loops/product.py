"""What the matrix products of all devices share."""

from typing import NamedTuple

from kernels.opencl.code.group import Group, anchor_of
from kernels.opencl.code.index import Index
from kernels.opencl.code.storage import c_type
from kernels.opencl.code.vectors import VectorWriter
from kernels.primitives.tensor import is_float, is_integer


class Form(NamedTuple):
    """The `params` of a product that the schedule has changed."""

    is_turned: bool = False  # it gives the transpose, which is the product of the transposes, swapped
    parts: int = 1  # of the sum, each of which gives a batch of results of its own


class Product:
    """[batch, m, k] by [batch, k, n], with whatever the group does to its result."""

    def __init__(self, group: Group) -> None:
        self.writer, self.position = VectorWriter(group), anchor_of(group)
        node = group[self.position]
        form = node.params or Form()
        (matrices, self.m, self.n), self.dtype = node.shape, node.dtype
        self.parts, self.batch = form.parts, matrices // form.parts
        self.k, self.is_float = group[node.operands[0]].shape[2], is_float(node.dtype)
        self._order = -1 if form.is_turned else 1
        self.a, self.b = node.operands[:: self._order]
        self.operand_dtype = group[self.a].dtype  # narrower than the result's, if that is only a part of the sum
        self.scalar = c_type(node.dtype)
        self.total = ("ulong" if node.dtype.itemsize == 8 else "uint") if is_integer(node.dtype) else self.scalar

    def in_a(self, matrix: Index, row: Index, k: Index) -> Index:
        return Index.at([matrix, *(row, k)[:: self._order]], (self.batch, *(self.m, self.k)[:: self._order]))

    def in_b(self, matrix: Index, k: Index, column: Index) -> Index:
        return Index.at([matrix, *(k, column)[:: self._order]], (self.batch, *(self.k, self.n)[:: self._order]))

    def add_product(self, total: str, x: str, y: str) -> None:
        """An integer's sum is unsigned, so that it wraps."""
        exact = (
            f"{total} | ({x} & {y})" if self.dtype.kind == "b" else f"{total} + ({self.total}){x} * ({self.total}){y}"
        )
        self.writer.line(f"{total} = {f'fma({x}, {y}, {total})' if self.is_float else exact};")

    def store(self, totals: str, slot: Index, matrix: Index, row: Index, column: Index) -> None:
        self.writer.hold(self.position, totals, slot)
        self.writer.store(Index.at([matrix, row, column], (self.parts * self.batch, self.m, self.n)))
