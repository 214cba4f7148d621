"""Writes the kernels that compute each element on its own: arithmetic, copies, gathers and transposes."""

import math

from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.work_items import Sweep, ceil_div, chunk_loop, group_size, kernel_code
from kernels.opencl.codegen.storage import c_type
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter, has_vectors, lanes_within
from kernels.primitives.dtypes import Shape
from kernels.primitives.nodes import Materialize

_TILE = 32  # A GPU transposes squares of this side.


def write(group: FusionGroup, target: Target) -> KernelCode:
    shape = _iteration_shape(group)
    size, innermost = math.prod(shape), shape[-1]
    lanes = target.lanes if has_vectors(group[-1].dtype) else 1
    for width in dict.fromkeys([innermost, size]):
        if 1 < lanes <= width:
            writer, sweep = _swept(group, target, lanes, width)
            if writer.scattered and (axis := _contiguous_axis(group, shape, lanes)) is not None:
                transpose = _transpose_in_registers if target.is_cpu else _transpose_in_local_memory
                return transpose(group, target, shape, axis)
            if not writer.scalarized and (target.is_cpu or not writer.scattered):
                return sweep.code()
    if target.is_inlined and lanes > 1 and size >= 4:  # Even a few vectors among scalars are better than none.
        width = innermost if innermost >= 4 else size
        return _swept(group, target, lanes_within(width, lanes), width)[1].code()
    _, sweep = _swept(group, target, 1, innermost if innermost >= 16 else size)
    return sweep.code()


def _iteration_shape(group: FusionGroup) -> Shape:
    """Returns the shape to loop over. It looks through a last reshape, which says nothing of how the elements lie."""
    node = group[-1]
    while isinstance(node.primitive, Materialize) or (node.primitive.is_alias and not group[node.operands[0]].is_input):
        node = group[node.operands[0]]
    return tuple(size for size in node.shape if size > 1) or (1,)


def _swept(group: FusionGroup, target: Target, lanes: int, width: int) -> tuple[VectorWriter, Sweep]:
    writer = VectorWriter(group, lanes)
    sweep = Sweep(writer, target, math.prod(group[-1].shape) // width, width)
    with sweep.elements() as index:
        writer.store(index)
    return writer, sweep


def _contiguous_axis(group: FusionGroup, shape: Shape, lanes: int) -> int | None:
    """Returns an axis other than the last along which all that is read is contiguous, if there is one."""
    writer = VectorWriter(group, lanes)
    for axis, size in enumerate(shape[:-1]):
        if min(size, shape[-1]) >= max(lanes, 8):
            at = [writer.along(n, "a") if k == axis else Index.variable(f"b{k}", n) for k, n in enumerate(shape)]
            if writer.vector_cost(writer.root, Index.at(at, shape)) == (0, 0):
                return axis
    return None


def _batch_coordinates(writer: VectorWriter, number: str, shape: Shape, axis: int) -> tuple[list[Index], int]:
    """Returns the coordinates along the axes that are not transposed, and the product of their sizes."""
    rest = (*shape[:axis], 1, *shape[axis + 1 : -1], 1)
    return writer.number(number, math.prod(rest)).coordinates(rest), math.prod(rest)


def _transpose_in_registers(group: FusionGroup, target: Target, shape: Shape, axis: int) -> KernelCode:
    writer, lanes = VectorWriter(group, target.lanes), target.lanes
    at, count = _batch_coordinates(writer, "get_global_id(2)", shape, axis)
    down, across = shape[axis], shape[-1]

    def index(along_axis: Index, along_last: Index) -> Index:
        return Index.at([*at[:axis], along_axis, *at[axis + 1 : -1], along_last], shape)

    with (
        chunk_loop(writer, 1, ceil_div(down, lanes), 8) as row,
        chunk_loop(writer, 0, ceil_div(across, lanes), 8) as column,
    ):
        rows, columns = writer.along(down, row), writer.along(across, column)
        steps = [Index(offset=k) for k in range(lanes)]
        read = [writer.vector(writer.root, index(rows, columns.first_lane.scaled(1, step))) for step in steps]
        for step, vector in zip(steps, writer.transposed(read, group[-1].dtype), strict=True):
            writer.store(index(rows.first_lane.scaled(1, step), columns), vector)
    return kernel_code(writer, target, (ceil_div(across, lanes * 8), ceil_div(down, lanes * 8), count), (1, 1, 1))


def _transpose_in_local_memory(group: FusionGroup, target: Target, shape: Shape, axis: int) -> KernelCode:
    """Has neighbouring work items read along one axis and write along the other, so both are coalesced."""
    writer, down, across = VectorWriter(group), shape[axis], shape[-1]
    tile = writer.array(c_type(group[-1].dtype), _TILE * (_TILE + 1), "local")
    tiles = ceil_div(down, _TILE), ceil_div(across, _TILE)
    at, count = _batch_coordinates(writer, f"get_group_id(0) / {math.prod(tiles)}", shape, axis)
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
    return kernel_code(writer, target, (count * math.prod(tiles) * width, height), (width, height))
