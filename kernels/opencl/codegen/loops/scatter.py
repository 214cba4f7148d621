"""Writes the kernels that update a buffer in place. Its first values are copied there beforehand."""

import math

from kernels.opencl.codegen import storage
from kernels.opencl.codegen.group import FusionGroup, PutWithin
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.work_items import Sweep
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter, has_vectors, lanes_within
from kernels.primitives.nodes import Body, Put


def write(group: FusionGroup, target: Target) -> KernelCode:
    """Has each column go through its rows in order, so that repeated offsets give the same result on every run."""
    node, body = group[-1], _body(group)
    rows, columns = group[node.operands[0]].shape
    # The last vector may overlap the one before it only if storing twice does no harm.
    may_overlap = rows == 1 and body.outputs == body.inputs[1:]
    for width in _widths(group) if has_vectors(node.dtype) else ():
        lanes = lanes_within(width, target.lanes) if may_overlap else math.gcd(width, target.lanes)
        writer = VectorWriter(group, lanes)
        if 1 < lanes <= math.prod(node.shape) and writer.can_combine(body):
            skew = node.primitive.skew % lanes if may_overlap and isinstance(node.primitive, PutWithin) else 0
            sweep = Sweep(writer, target, columns // width, width, rows, skew)
            with sweep.elements() as column, writer.loop(rows) as row:
                is_consecutive = _update_vector(writer, Index.at([row, column], (rows, columns)))
            if is_consecutive:
                return sweep.code()
    writer = VectorWriter(group)
    sweep = Sweep(writer, target, 1, columns)
    with sweep.elements() as column, writer.loop(rows) as row:
        _update_element(writer, Index.at([row, column], (rows, columns)))
    return sweep.code()


def _body(group: FusionGroup) -> Body:
    assert isinstance(group[-1].primitive, Put)
    return group[-1].primitive.body


def _widths(group: FusionGroup) -> list[int]:
    """Returns the lengths that runs of consecutive offsets might have: the last axis that they were made with."""
    offsets = group[group[-1].operands[0]]
    columns = offsets.shape[1]
    while offsets.primitive.is_alias:
        offsets = group[offsets.operands[0]]
    innermost = next((size for size in offsets.shape[::-1] if size > 1), 1)
    return [width for width in dict.fromkeys([innermost, columns]) if width > 1 and columns % width == 0]


def _update_element(writer: VectorWriter, at: Index) -> None:
    node = writer.nodes[-1]
    offsets, updates = node.operands
    offset = writer.element(offsets, at)
    is_within = isinstance(node.primitive, PutWithin)
    with writer.block("" if is_within else f"if ({offset} >= 0 && {offset} < {math.prod(node.shape)})"):
        old = writer.let(storage.c_type(node.dtype), storage.loaded(f"out[{offset}]", node.dtype))
        (new,) = writer.combine(_body(writer.nodes), [old, writer.element(updates, at)])
        writer.line(f"out[{offset}] = {storage.stored(new, node.dtype)};")


def _update_vector(writer: VectorWriter, at: Index) -> bool:
    """Updates a vector of elements and returns true, if their offsets are consecutive where they are in bounds."""
    node, body = writer.nodes[-1], _body(writer.nodes)
    offsets, updates = node.operands
    run = writer.run_of(offsets, at, math.prod(node.shape), isinstance(node.primitive, PutWithin))
    if run is None:
        return False
    is_whole, place = run
    with writer.block(f"if ({is_whole})" if is_whole else ""):
        new = writer.vector(updates, at)
        old = new if body.outputs == body.inputs[1:] else writer.stored_result(place)
        writer.store(place, *writer.combine(body, [old, new]))
    if is_whole:
        with writer.block("else"), writer.each_lane(unrolls=False), writer.in_lanes(1):
            _update_element(writer, at)
    return True
