"""Marks as poison the elements whose values excuse a difference, so that a shadow can follow them to the results."""

from functools import reduce

import numpy as np

from explorer.checking.judging.rounding import rounds
from explorer.checking.judging.taint import SIGN_OPERAND
from kernels.primitives.dtypes import BOOL, is_float
from kernels.primitives.nodes import Graph, Node, Poison, Put, Restride, regions_of
from kernels.transforms.rebuild import Rebuilder, with_regions


def with_excuses_marked(graph: Graph) -> Graph:
    """Marks each NaN, each infinity that comes from finite operands, and what the sign of a zero may decide."""
    return _Marker(graph).rebuild()


class _Marker(Rebuilder):
    def rewrite(self, position: int, node: Node) -> int:
        if regions := regions_of(node.primitive):
            primitive = with_regions(node.primitive, list(map(with_excuses_marked, regions)))
            return self.add(node._replace(primitive=primitive))
        result, conditions = self.add(node), []
        if node.operands and is_float(node.dtype) and rounds(node) and not isinstance(node.primitive, Put):
            floats = [k for k in node.operands if node.function and is_float(self.nodes[k].dtype)]
            is_new = self._all([self._not(self._is_finite(result)), *map(self._is_finite, floats)])
            conditions += [is_new, self._not(self.apply("equal", result, result, dtype=BOOL))]
        if node.function in SIGN_OPERAND and is_float(self.nodes[node.operands[0]].dtype):
            conditions.append(self._compared("equal", node.operands[SIGN_OPERAND[node.function]], 0))
        if not conditions:
            return result
        where = reduce(lambda a, b: self.apply("or", a, b), conditions)
        return self.add(Node(Poison("it is not finite"), (result, where), node.shape, node.dtype))

    def _is_finite(self, position: int) -> int:
        difference = self.apply("subtract", position, position)
        return self.apply("equal", difference, difference, dtype=BOOL)

    def _compared(self, function: str, position: int, number: float) -> int:
        _, _, shape, dtype = self.nodes[position]
        scalar = self.constant(np.asarray(number), dtype)
        numbers = self.add(Node(Restride((0,) * len(shape), 0), (scalar,), shape, dtype))
        return self.apply(function, position, numbers, dtype=BOOL)

    def _not(self, position: int) -> int:
        return self.apply("not", position)

    def _all(self, positions: list[int]) -> int:
        return reduce(lambda a, b: self.apply("and", a, b), positions)
