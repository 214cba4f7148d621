"""Sharing a matrix of elements among work items."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kernels.opencl.code.index import Index
from kernels.opencl.code.target import Code, Target
from kernels.opencl.code.vectors import VectorWriter
from kernels.primitives.tensor import Shape

_GROUP = 256  # work items, on a GPU that allows so many
_SHARE = 8192  # elements that a CPU's work item goes through


def ceiling(count: int, unit: int) -> int:
    return -(-count // unit)


def group_size(target: Target) -> int:
    return min(_GROUP, target.largest_group)


def finished(writer: VectorWriter, target: Target, work_items: Shape, group: Shape, is_explicit: bool = True) -> Code:
    """A GPU's driver budgets registers by the group's size. A vector type tells a CPU's not to vectorize again."""
    if target.is_cpu:
        hint = f"__attribute__((vec_type_hint(float{target.lanes}))) " if is_explicit else ""
    else:
        hint = f"__attribute__((reqd_work_group_size{(*group, 1, 1)[:3]})) "
    return Code(hint, writer.source(), work_items, group)


class Sweep:
    """Each vector of a matrix once. A GPU gives each to a work item, and a CPU gives a work item a run of rows.

    With one lane, a CPU's driver is left to vectorize across work items.
    """

    def __init__(self, writer: VectorWriter, target: Target, rows: int, width: int, cost: int = 1) -> None:
        """`cost` is how many elements are read for each one of the matrix."""
        self._writer, self._target, self._rows, self._width = writer, target, rows, width
        self._vectors, share = ceiling(width, writer.lanes), max(1, _SHARE // writer.lanes // cost)
        self._across = ceiling(self._vectors, ceiling(self._vectors, share))
        self._down = max(1, min(rows, share // self._across))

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
                row = loops.enter_context(share(writer, 1, rows, self._down))
                vector = loops.enter_context(share(writer, 0, vectors, self._across))
            yield row.scaled(self._width, writer.along(self._width, vector))

    def code(self) -> Code:
        writer, target, rows, vectors = self._writer, self._target, self._rows, self._vectors
        if not target.is_cpu:
            size = group_size(target)
            return finished(writer, target, (ceiling(rows * vectors, size) * size,), (size,))
        if writer.lanes > 1:
            return finished(writer, target, (ceiling(vectors, self._across), ceiling(rows, self._down)), (1, 1))
        # The driver might otherwise pick tall, narrow work groups, which walk memory by columns.
        across = next(size for size in range(min(vectors, target.largest_group), 0, -1) if vectors % size == 0)
        return finished(writer, target, (vectors, rows), (across, 1), is_explicit=False)


@contextmanager
def share(writer: VectorWriter, axis: int, count: int, each: int) -> Iterator[Index]:
    """A loop over this work item's run of `count` things."""
    if each == 1:
        yield writer.number(f"get_global_id({axis})", count)
        return
    start = writer.let("int", f"get_global_id({axis}) * {each}") if each < count else 0
    with writer.loop(count, f"min({start} + {each}, {count})" if start else None, start, unrolls=False) as index:
        yield index
