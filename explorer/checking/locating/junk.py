"""Makes poison and uninitialized data visible, so that their first use is where the numbers diverge."""

import numpy as np

from kernels.primitives.dtypes import is_float
from kernels.primitives.nodes import Graph, Node, Poison, Restride, regions_of
from kernels.transforms.rebuild import Rebuilder, with_regions

_JUNK = 0x5A5A_5A5A_5A5A_5A5B


def with_junk_for_poison(graph: Graph) -> Graph:
    return _Junker(graph).rebuild()


class _Junker(Rebuilder):
    def rewrite(self, position: int, node: Node) -> int:
        if regions := regions_of(node.primitive):
            node = node._replace(primitive=with_regions(node.primitive, list(map(with_junk_for_poison, regions))))
        if not isinstance(node.primitive, Poison):
            return self.add(node)
        junk = self.constant(np.array(np.nan if is_float(node.dtype) else _JUNK).astype(node.dtype), node.dtype)
        everywhere = self.add(Node(Restride((0,) * len(node.shape), 0), (junk,), node.shape, node.dtype))
        return self.apply("select", node.operands[1], everywhere, node.operands[0])
