"""Splits the sum of a matrix product whose result is too small to fill a GPU (split-K).

One kernel sums each part on its own, and a second adds the parts up, in the same order on every run.
"""

from kernels.algebra.arrays import convert, transpose
from kernels.opencl.code.loops.product import Form
from kernels.primitives import builders
from kernels.primitives.graph import Node, flatten
from kernels.primitives.tensor import F32, Tensor


def split_product(nodes: list[Node], position: int, parts: int) -> int:
    """Turns a product into a reduction of its partial sums. Gives their position, the first of the new last nodes."""
    product, first = nodes[position], len(nodes)
    batch, m, n = product.shape
    dtype = product.dtype if product.dtype.itemsize >= 4 else F32  # a narrow float is rounded only once
    form = (product.params or Form())._replace(parts=parts)
    nodes.append(product._replace(params=form, shape=(parts * batch, m, n), dtype=dtype))
    partial = builders.placeholder(nodes[first].shape, dtype)
    terms = transpose(builders.reshape(partial, (parts, batch, m, n)), [1, 2, 3, 0])
    (total,) = builders.reduce([terms], [builders.constant(0, dtype)], 1, Tensor.__add__)
    for node in flatten([partial], [convert(total, product.dtype)]).nodes[1:]:
        nodes.append(node._replace(operands=tuple(first + k for k in node.operands)))
    nodes[position] = nodes.pop()
    return first
