"""Splits the sum of a matmul whose result is too small to fill a GPU (split-K).

One kernel sums each part on its own, and a second adds the parts up, in the same order on every run.
"""

from dataclasses import replace

from kernels.algebra.arrays import convert, transpose
from kernels.opencl.codegen.loops.matmul import scheduled
from kernels.primitives import builders
from kernels.primitives.dtypes import F32
from kernels.primitives.graph import flatten
from kernels.primitives.nodes import Node
from kernels.primitives.tensor import Tensor


def split_k(nodes: list[Node], position: int, splits: int) -> int:
    """Replaces a matmul with a reduction of its partial sums, which it appends to `nodes`. Returns their position."""
    matmul, first = nodes[position], len(nodes)
    batch, m, n = matmul.shape
    dtype = matmul.dtype if matmul.dtype.itemsize >= 4 else F32  # A narrow float is rounded only once.
    primitive = replace(scheduled(matmul), splits=splits)
    nodes.append(Node(primitive, matmul.operands, (splits * batch, m, n), dtype))
    partial = builders.placeholder(nodes[first].shape, dtype)
    terms = transpose(builders.reshape(partial, (splits, batch, m, n)), [1, 2, 3, 0])
    (total,) = builders.reduce([terms], [builders.constant(0, dtype)], 1, Tensor.__add__)
    for node in flatten([partial], [convert(total, matmul.dtype)]).nodes[1:]:
        nodes.append(node._replace(operands=tuple(first + k for k in node.operands)))
    nodes[position] = nodes.pop()
    return first
