"""Proves that the offsets of gathers and scatters are in bounds, so that their kernels need not test them."""

from collections.abc import Mapping, Sequence

from kernels.opencl.codegen.group import PutWithin, TakeWithin
from kernels.primitives.dtypes import is_integer, limits
from kernels.primitives.nodes import Arange, Constant, Node, Put, Restride, Take

Interval = tuple[int, int]  # Both ends are included.
_DEEPEST = 48  # Nothing is known of a node that takes a longer chain of operands to work out.


class Intervals:
    """An Intervals bounds the elements of integer nodes, given the bounds of some inputs."""

    def __init__(self, nodes: Sequence[Node], inputs: Mapping[int, Interval]) -> None:
        self._nodes, self._known = nodes, dict(inputs)

    def of(self, position: int, depth: int = 0) -> Interval:
        if position not in self._known:
            node = self._nodes[position]
            least, most = map(int, limits(node.dtype))
            found = self._unwrapped(node, depth + 1) if depth < _DEEPEST and 0 not in node.shape else None
            self._known[position] = found if found and least <= found[0] <= found[1] <= most else (least, most)
        return self._known[position]

    def _unwrapped(self, node: Node, depth: int) -> Interval | None:
        primitive = node.primitive
        if isinstance(primitive, Constant):
            return int(primitive.value.min()), int(primitive.value.max())
        if isinstance(primitive, Arange):
            return 0, node.shape[0] - 1
        if isinstance(primitive, Restride) and self._is_arange(node.operands[0], depth):
            extents = [stride * (size - 1) for stride, size in zip(primitive.strides, node.shape, strict=True)]
            return primitive.offset + sum(min(k, 0) for k in extents), primitive.offset + sum(
                max(k, 0) for k in extents
            )
        operands = node.operands[1:] if node.function == "select" else node.operands
        if not (primitive.only_moves or node.function) or not all(is_integer(self._nodes[k].dtype) for k in operands):
            return None
        ends = [self.of(k, depth) for k in operands]
        if primitive.only_moves or node.function in ("select", "convert"):
            return min(low for low, _ in ends), max(high for _, high in ends)
        return _of_binary(node.function, *ends) if len(ends) == 2 else None

    def _is_arange(self, position: int, depth: int) -> bool:
        while self._nodes[position].primitive.is_alias:
            position = self._nodes[position].operands[0]
        node = self._nodes[position]
        return isinstance(node.primitive, Arange) and self.of(position, depth) == (0, node.shape[0] - 1)

    def proven(self, node: Node, size: int) -> Node:
        """Returns a Take or a Put on `size` elements, marked if its offsets are sure to be in bounds."""
        low, high = self.of(node.operands[1])
        if low < 0 or high >= size:
            return node
        assert isinstance(node.primitive, (Take, Put))
        return node._replace(
            primitive=PutWithin(node.primitive.body) if isinstance(node.primitive, Put) else TakeWithin()
        )


def _of_binary(function: str, a: Interval, b: Interval) -> Interval | None:
    match function:
        case "add":
            return a[0] + b[0], a[1] + b[1]
        case "subtract":
            return a[0] - b[1], a[1] - b[0]
        case "multiply":
            products = [x * y for x in a for y in b]
            return min(products), max(products)
        case "minimum":
            return min(a[0], b[0]), min(a[1], b[1])
        case "maximum":
            return max(a[0], b[0]), max(a[1], b[1])
        case "divide" if a[0] >= 0 and b[0] > 0:
            return a[0] // b[1], a[1] // b[0]
        case "remainder" if a[0] >= 0 and b[0] > 0:
            return 0, min(a[1], b[1] - 1)
    return None
