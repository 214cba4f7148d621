"""Kernels that compute each element on its own: arithmetic, copies, gathers and transposes."""

import math

from kernels.opencl.code.group import Group
from kernels.opencl.code.index import Index
from kernels.opencl.code.loops.sharing import Sweep, ceiling, finished, group_size, share
from kernels.opencl.code.storage import c_type
from kernels.opencl.code.target import Code, Target
from kernels.opencl.code.vectors import VectorWriter, has_vectors
from kernels.primitives.tensor import Shape

_TILE = 32  # of a transpose on a GPU


def write(group: Group, target: Target) -> Code:
    shape = _own_shape(group)
    size, narrow = math.prod(shape), shape[-1]
    lanes = target.lanes if has_vectors(group[-1].dtype) else 1
    for width in dict.fromkeys([narrow, size]):
        if 1 < lanes <= width:
            writer = _swept(group, target, lanes, width)
            if writer[0].scattered and (axis := _axis_in_memory(group, shape, lanes)) is not None:
                return (_turn_in_registers if target.is_cpu else _turn_in_local_memory)(group, target, shape, axis)
            if not writer[0].scalarized and (target.is_cpu or not writer[0].scattered):
                return writer[1].code()
    return _swept(group, target, 1, narrow if narrow >= 16 else size)[1].code()


def _own_shape(group: Group) -> Shape:
    """A reshape at the end says nothing of how the elements lie."""
    node = group[-1]
    while node.primitive == "keep" or (node.primitive == "reshape" and group[node.operands[0]].primitive != "input"):
        node = group[node.operands[0]]
    return tuple(size for size in node.shape if size > 1) or (1,)


def _swept(group: Group, target: Target, lanes: int, width: int) -> tuple[VectorWriter, Sweep]:
    writer = VectorWriter(group, lanes)
    sweep = Sweep(writer, target, math.prod(group[-1].shape) // width, width)
    with sweep.elements() as index:
        writer.store(index)
    return writer, sweep


def _axis_in_memory(group: Group, shape: Shape, lanes: int) -> int | None:
    """Another axis than the last, along which all that is read lies in order."""
    writer = VectorWriter(group, lanes)
    for axis, size in enumerate(shape[:-1]):
        if min(size, shape[-1]) >= max(lanes, 8):
            at = [writer.along(n, "a") if k == axis else Index.variable(f"b{k}", n) for k, n in enumerate(shape)]
            if writer.difficulty(writer.root, Index.at(at, shape)) == (0, 0):
                return axis
    return None


def _others(writer: VectorWriter, number: str, shape: Shape, axis: int) -> tuple[list[Index], int]:
    """The coordinates along the axes that are not turned, and how many places they have."""
    rest = (*shape[:axis], 1, *shape[axis + 1 : -1], 1)
    return writer.number(number, math.prod(rest)).coordinates(rest), math.prod(rest)


def _turn_in_registers(group: Group, target: Target, shape: Shape, axis: int) -> Code:
    writer, lanes = VectorWriter(group, target.lanes), target.lanes
    (at, count), down, across = _others(writer, "get_global_id(2)", shape, axis), shape[axis], shape[-1]

    def index(along_axis: Index, along_last: Index) -> Index:
        return Index.at([*at[:axis], along_axis, *at[axis + 1 : -1], along_last], shape)

    with share(writer, 1, ceiling(down, lanes), 8) as row, share(writer, 0, ceiling(across, lanes), 8) as column:
        rows, columns = writer.along(down, row), writer.along(across, column)
        steps = [Index(offset=k) for k in range(lanes)]
        read = [writer.vector(writer.root, index(rows, columns.first_lane.scaled(1, step))) for step in steps]
        for step, vector in zip(steps, writer.transposed(read, group[-1].dtype), strict=True):
            writer.store(index(rows.first_lane.scaled(1, step), columns), vector)
    return finished(writer, target, (ceiling(across, lanes * 8), ceiling(down, lanes * 8), count), (1, 1, 1))


def _turn_in_local_memory(group: Group, target: Target, shape: Shape, axis: int) -> Code:
    """Neighbouring work items read along one axis and write along the other, so both are coalesced."""
    writer, down, across = VectorWriter(group), shape[axis], shape[-1]
    tile, tiles = (
        writer.array(c_type(group[-1].dtype), _TILE * (_TILE + 1), "local"),
        (ceiling(down, _TILE), ceiling(across, _TILE)),
    )
    at, count = _others(writer, f"get_group_id(0) / {math.prod(tiles)}", shape, axis)
    top, left = writer.number(f"get_group_id(0) % {math.prod(tiles)}", math.prod(tiles)).coordinates(tiles)
    width = min(_TILE, group_size(target))
    height = group_size(target) // width
    for is_reading in (True, False):
        with writer.loop(_TILE // height, unrolls=True) as band, writer.loop(_TILE // width) as part:
            x = writer.let("int", f"(int)get_local_id(0) + {part} * {width}")
            y = writer.let("int", f"(int)get_local_id(1) + {band} * {height}")
            i, j = (x, y) if is_reading else (y, x)
            row, column = (writer.let("int", f"({start}) * {_TILE} + {k}") for start, k in ((top, i), (left, j)))
            with writer.block(f"if ({row} < {down} && {column} < {across})"):
                index = Index.at(
                    [*at[:axis], Index.variable(row, down), *at[axis + 1 : -1], Index.variable(column, across)], shape
                )
                cell = f"{tile}[{j} * {_TILE + 1} + {i}]"
                if is_reading:
                    writer.line(f"{cell} = {writer.element(writer.root, index)};")
                else:
                    writer.store(index, cell)
        if is_reading:
            writer.line("barrier(CLK_LOCAL_MEM_FENCE);")
    return finished(writer, target, (count * math.prod(tiles) * width, height), (width, height))
