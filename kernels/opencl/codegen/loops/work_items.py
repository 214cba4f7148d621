"""Distributes a matrix of elements among work items."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter
from kernels.primitives.dtypes import Shape
from kernels.primitives.nodes import Concatenate

_GROUP = 256  # A work group has so many work items, on a GPU that allows it.
_SHORT_ROW = 8  # A row of so many vectors may be unrolled.
_CHUNK = 8192  # A CPU's work item goes through so many elements.
_LEAST_SHARE = 1024  # A member of a team takes at least so many.


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def even_chunk(count: int, most: int) -> int:
    """Returns the size of a chunk, if `count` things go evenly into the fewest chunks of at most `most`."""
    return ceil_div(count, ceil_div(count, most))


def group_size(target: Target) -> int:
    return min(_GROUP, target.largest_group)


def kernel_code(
    writer: VectorWriter, target: Target, work_items: Shape, group: Shape, is_explicit: bool = True
) -> KernelCode:
    """Returns the finished kernel, with the attribute that the target's driver needs."""
    if target.is_cpu:  # A vector type tells a CPU's driver not to vectorize again.
        hint = f"__attribute__((vec_type_hint(float{target.lanes}))) " if is_explicit else ""
    else:  # A GPU's driver budgets registers by the size of the work group.
        hint = f"__attribute__((reqd_work_group_size{(*group, 1, 1)[:3]})) "
    return KernelCode(hint, writer.source(), work_items, group)


class Sweep:
    """A Sweep visits each vector of a matrix once. A GPU's work item takes one, and a CPU's takes a chunk of rows.

    With one lane, a CPU's driver is left to vectorize across work items.
    """

    def __init__(
        self, writer: VectorWriter, target: Target, rows: int, width: int, cost: int = 1, skew: int = 0
    ) -> None:
        """Plans the chunks. `cost` is how many elements are read for each one of the matrix.

        If a row starts `skew` elements past an aligned vector, its first two vectors overlap, to align the rest.
        """
        self._writer, self._target, self._rows, self._width = writer, target, rows, width
        self._skew = skew if target.is_cpu and width > _SHORT_ROW * writer.lanes else 0
        self._vectors = ceil_div(width + self._skew, writer.lanes)
        chunk = max(1, _CHUNK // writer.lanes // cost)
        self._across = even_chunk(self._vectors, chunk)
        self._down = max(1, min(rows, chunk // self._across))
        if target.is_inlined and rows * width * cost >= _LEAST_SHARE * target.units:  # A team forks cheaply.
            self._down = min(self._down, ceil_div(rows, target.units))

    @contextmanager
    def elements(self) -> Iterator[Index]:
        writer, rows, vectors = self._writer, self._rows, self._vectors
        with ExitStack() as loops:
            if not self._target.is_cpu:
                number = writer.number("get_global_id(0)", rows * vectors)
                loops.enter_context(writer.block(f"if (get_global_id(0) < {rows * vectors})"))
                row, vector = number.coordinates((rows, vectors))
            elif writer.lanes == 1:
                row, vector = writer.number("get_global_id(1)", rows), writer.number("get_global_id(0)", vectors)
            else:
                row = loops.enter_context(chunk_loop(writer, 1, rows, self._down))
                # In a short row, unrolling settles which operand each vector of a concatenation lies in.
                unrolls = vectors <= _SHORT_ROW and any(
                    isinstance(node.primitive, Concatenate) for node in writer.nodes
                )
                vector = loops.enter_context(chunk_loop(writer, 0, vectors, self._across, unrolls))
            yield row.scaled(self._width, writer.along(self._width, vector, self._skew))

    def code(self) -> KernelCode:
        writer, target, rows, vectors = self._writer, self._target, self._rows, self._vectors
        if not target.is_cpu:
            size = group_size(target)
            return kernel_code(writer, target, (ceil_div(rows * vectors, size) * size,), (size,))
        if writer.lanes > 1:
            return kernel_code(writer, target, (ceil_div(vectors, self._across), ceil_div(rows, self._down)), (1, 1))
        # The driver might otherwise pick tall, narrow work groups, which walk memory by columns.
        across = next(size for size in range(min(vectors, target.largest_group), 0, -1) if vectors % size == 0)
        return kernel_code(writer, target, (vectors, rows), (across, 1), is_explicit=False)


@contextmanager
def chunk_loop(writer: VectorWriter, axis: int, count: int, each: int, unrolls: bool = False) -> Iterator[Index]:
    """Loops over this work item's chunk of `count` things, of which every work item takes `each`."""
    if each == 1:
        yield writer.number(f"get_global_id({axis})", count)
        return
    start = writer.let("int", f"get_global_id({axis}) * {each}") if each < count else 0
    with writer.loop(count, f"min({start} + {each}, {count})" if start else None, start, unrolls=unrolls) as index:
        yield index
