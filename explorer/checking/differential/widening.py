"""Rewrites a graph to compute in f64 with its roundings left out or nudged, as `judging.rounding` does when unrolled.

A nudged graph takes two more scalars: the direction of the nudges, which is 1 or -1, and an odd key. A nudge is a hash
of the key and of the number that it moves, so a tie stays a tie, and it needs no state inside a loop.
"""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from explorer.checking.judging import rounding
from explorer.checking.judging.rounding import F64, unit_roundoff
from kernels.primitives.dtypes import BOOL, F32, I64, DType, Shape
from kernels.primitives.nodes import PLACEHOLDER, Constant, Graph, Loop, Node, Put, Restride, Result, regions_of
from kernels.transforms.rebuild import Rebuilder, with_regions


def widened_graph(graph: Graph, nudges: bool) -> Graph:
    return _Widener(graph, None, nudges).rebuild()


class _Widener(Rebuilder):
    """A _Widener tracks each node's grain, which is the unit roundoff of the coarsest type that it came from."""

    def __init__(self, old: Graph, grains: Sequence[float] | None, nudges: bool) -> None:
        """`grains` has those of a region's inputs. The outermost graph has none, and its inputs keep their types."""
        super().__init__(old)
        self._is_region, self._nudges = grains is not None, nudges
        self._given = dict(zip(old.inputs, grains or (), strict=False))
        self._knobs = [self.add(Node(PLACEHOLDER, (), (), dtype)) for dtype in (F64, I64) if nudges]
        self._inputs: dict[int, int] = {}
        self._fixed: set[int] = set()  # These old nodes follow from constants, so the other side may have folded them.
        self._result_grains: dict[int, list[float]] = {}
        self.grains: list[float] = []

    def rewrite(self, position: int, node: Node) -> int:
        old, own = self.old.nodes[position], unit_roundoff(node.dtype)
        grain = max((self.grains[k] for k in old.operands), default=self._given.get(position, own))
        if isinstance(node.primitive, Result):
            grain = self._result_grains[old.operands[0]][node.primitive.number]
        is_as_written = rounding.bitcasts(node) or (node.function == "convert" and not 0 < own <= grain)
        self.grains.append(own if is_as_written else grain)
        if not node.is_input and self._fixed.issuperset(old.operands):
            self._fixed.add(position)
        if node.is_input:
            self._inputs[position] = self.add(rounding.widened_node(node) if self._is_region else node)
            return self._widened(self._inputs[position])
        if regions_of(node.primitive):
            return self._with_regions(position, node)
        if isinstance(node.primitive, Constant):
            return self._constant(node, node.primitive)
        if is_as_written:
            types = [self.old.nodes[k].dtype for k in old.operands]
            operands = tuple(map(self._converted, node.operands, types))
            return self._widened(self.add(node._replace(operands=operands)))
        if self._nudges and rounding.rounds(node):
            return self._rounded(node, is_fixed=position in self._fixed)
        return self._exact(node)

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        inputs[:] = [*(self._inputs[k] for k in self.old.inputs), *self._knobs]

    def _with_regions(self, position: int, node: Node) -> int:
        given = [self.grains[k] for k in self.old.nodes[position].operands[1:]]
        wideners = [_Widener(region, given, self._nudges) for region in regions_of(node.primitive)]
        primitive = with_regions(node.primitive, [widener.rebuild() for widener in wideners])
        rows = [[widener.grains[k] for k in widener.old.outputs] for widener in wideners]
        self._result_grains[position] = list(map(max, zip(*rows, strict=True)))[isinstance(primitive, Loop) :]
        return self.add(node._replace(primitive=primitive, operands=(*node.operands, *self._knobs)))

    def _constant(self, node: Node, constant: Constant) -> int:
        wide = rounding.widened(constant.value)
        position = self.constant(wide, wide.dtype)
        if not (self._nudges and rounding.rounds(node)) or wide.dtype != F64:
            return position
        is_long = self.constant(rounding.is_long(wide, node.dtype), BOOL)
        nudged = self._nudged(position, rounding.nudge_of(node) * unit_roundoff(node.dtype))
        return self.apply("select", is_long, nudged, position)

    def _exact(self, node: Node) -> int:
        wide = rounding.widened_node(node)
        is_same = node.function == "convert" and self.nodes[node.operands[0]].dtype == wide.dtype
        return node.operands[0] if is_same else self.add(wide)

    def _rounded(self, node: Node, is_fixed: bool) -> int:
        """Adds a node that rounds. Plain arithmetic is nudged just enough to shake a boundary."""
        if node.dtype.kind == "c":
            return self._exact(node)
        is_plain = node.primitive.accumulates or node.function in ("add", "subtract", "multiply")
        size = rounding.nudge_of(node) * unit_roundoff(node.dtype)
        if is_plain and not is_fixed:
            size = rounding.least_nudge(node.dtype)
        if node.primitive.accumulates:  # A sum that is near zero still carries the rounding of its terms.
            node = self._with_nudged_terms(node, size)
        exact = self._exact(node)
        if isinstance(node.primitive, Put):  # Its other elements must stay as they are.
            return exact
        return self.apply("select", self._is_exact(node, exact), exact, self._nudged(exact, size))

    def _with_nudged_terms(self, node: Node, size: float) -> Node:
        """Nudges both factors of a product, since two terms that cancel may differ only in the sign of either."""
        kept = node.operands[:-1] if isinstance(node.primitive, Put) else ()
        factors = node.operands[len(kept) :]
        nudged = (self._nudged(k, size / len(factors)) if self.nodes[k].dtype == F64 else k for k in factors)
        return node._replace(operands=(*kept, *nudged))

    def _is_exact(self, node: Node, result: int) -> int:
        """Marks the results that fit their type, and so were not rounded."""
        pairs = [(self._converted(self._converted(result, F32 if node.dtype == F64 else node.dtype), F64), result)]
        if node.function in ("add", "subtract"):  # Even f64 may have absorbed the smaller term.
            a, b = node.operands
            b = b if node.function == "add" else self.apply("negate", b)
            pairs += [(self.apply("subtract", result, a), b), (self.apply("subtract", result, b), a)]
        return reduce(partial(self.apply, "and"), (self.apply("equal", *pair, dtype=BOOL) for pair in pairs))

    def _nudged(self, position: int, size: float) -> int:
        """Moves each element by up to `size` of itself."""
        direction, key = self._knobs
        shape = self.nodes[position].shape
        hashes = self.apply("multiply", self.apply("bitcast", position, dtype=I64), self._broadcast(key, shape))
        scale = self.apply("multiply", direction, self.constant(size * 2.0**-63, F64))
        shares = self.apply("multiply", self._converted(hashes, F64), self._broadcast(scale, shape))
        ones = self._broadcast(self.constant(np.ones(()), F64), shape)
        return self.apply("multiply", position, self.apply("add", ones, shares))

    def _broadcast(self, scalar: int, shape: Shape) -> int:
        view = Node(Restride((0,) * len(shape), 0), (scalar,), shape, self.nodes[scalar].dtype)
        return self.add(view) if shape else scalar

    def _widened(self, position: int) -> int:
        return self._converted(position, rounding.widened_node(self.nodes[position]).dtype)

    def _converted(self, position: int, dtype: DType) -> int:
        source = self.nodes[position].dtype
        if source == dtype:
            return position
        if dtype.kind != "c":
            return self.apply("convert", position, dtype=dtype)
        parts = (self.apply(part, position, dtype=np.finfo(source).dtype) for part in ("real", "imag"))
        return self.apply("complex", *(self._converted(k, np.finfo(dtype).dtype) for k in parts), dtype=dtype)
