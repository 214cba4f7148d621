"""Writes the kernels that update a buffer in place. Its first values are copied there beforehand."""

import math

from kernels.opencl.codegen import storage
from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.work_items import Sweep
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter
from kernels.primitives.nodes import Put


def write(group: FusionGroup, target: Target) -> KernelCode:
    """Has each column go through its rows in order, so that repeated offsets give the same result on every run."""
    writer, node = VectorWriter(group), group[-1]
    assert isinstance(node.primitive, Put)
    offsets, updates = node.operands
    rows, columns = group[offsets].shape
    sweep = Sweep(writer, target, 1, columns)
    with sweep.elements() as column, writer.loop(rows) as row:
        at = Index.at([row, column], (rows, columns))
        offset = writer.element(offsets, at)
        with writer.block(f"if ({offset} >= 0 && {offset} < {math.prod(node.shape)})"):
            old = writer.let(storage.c_type(node.dtype), storage.loaded(f"out[{offset}]", node.dtype))
            (new,) = writer.combine(node.primitive.body, [old, writer.element(updates, at)])
            writer.line(f"out[{offset}] = {storage.stored(new, node.dtype)};")
    return sweep.code()
