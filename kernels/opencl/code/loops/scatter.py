"""Kernels that update a buffer in place. Its first values are copied there beforehand."""

import math

from kernels.opencl.code import storage
from kernels.opencl.code.group import Group
from kernels.opencl.code.index import Index
from kernels.opencl.code.loops.sharing import Sweep
from kernels.opencl.code.target import Code, Target
from kernels.opencl.code.vectors import VectorWriter


def write(group: Group, target: Target) -> Code:
    """Each column goes through its rows in order, so repeated offsets give the same result on every run."""
    writer, node = VectorWriter(group), group[-1]
    offsets, updates = node.operands
    rows, columns = group[offsets].shape
    sweep = Sweep(writer, target, 1, columns)
    with sweep.elements() as column, writer.loop(rows) as row:
        at = Index.at([row, column], (rows, columns))
        offset = writer.element(offsets, at)
        with writer.block(f"if ({offset} >= 0 && {offset} < {math.prod(node.shape)})"):
            old = writer.let(storage.c_type(node.dtype), storage.loaded(f"out[{offset}]", node.dtype))
            (new,) = writer.combine(node.params, [old, writer.element(updates, at)])
            writer.line(f"out[{offset}] = {storage.stored(new, node.dtype)};")
    return sweep.code()
