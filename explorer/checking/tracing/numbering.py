"""Global value numbering over both sides of a change. What they compute alike becomes one node."""

import math
from collections.abc import Hashable, Iterable
from hashlib import blake2b
from typing import Any

import numpy as np

from ir.analysis.ordering import topological_sort
from ir.builtin.dense import is_splat
from kernels.primitives.builders import MOVES, Combination, Strides, row_major
from kernels.primitives.graph import Node
from kernels.primitives.tensor import Array, Shape, Tensor
from kernels.reference import interpreter

COMMUTATIVE = frozenset(["add", "and", "equal", "maximum", "minimum", "multiply", "or", "xor"])
_MOST_FOLDED = 4096  # elements of a value that follows from constants, for it to be known by its bits


class Numbering:
    """A node's number is greater than those of its operands."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.kinds: list[Hashable] = []  # all of each node but its operands
        self.fixed: dict[int, Array | None] = {}  # the nodes that follow from constants, with any known values
        self._numbers: dict[Hashable, int] = {}
        self._computed: set[int] = set()  # the fixed nodes that do more than move constants about
        self._digests: dict[int, tuple[Array, bytes]] = {}

    def number(self, tensor: Tensor, seen: dict[Tensor, int]) -> int:
        """`seen` holds the tensors of one tracing, so that each is numbered once."""
        for part in topological_sort([tensor], lambda part: () if part in seen else part.operands):
            if part not in seen:
                operands = tuple([seen[operand] for operand in part.operands])
                seen[part] = self._simplified(Node(part.primitive, operands, part.params, part.shape, part.dtype))
        return seen[tensor]

    def role_of(self, input_number: int) -> Any:
        return self.nodes[input_number].params

    def inputs_behind(self, number: int) -> list[int]:
        return [k for k in self.behind([number]) if self.nodes[k].primitive == "input"]

    def behind(self, roots: Iterable[int]) -> set[int]:
        """The roots, and all that they are made from."""
        found = set(roots)
        pending = list(found)
        while pending:
            for operand in self.nodes[pending.pop()].operands:
                if operand not in found:
                    found.add(operand)
                    pending.append(operand)
        return found

    def _simplified(self, node: Node) -> int:
        if node.primitive == "keep":
            return node.operands[0]
        if node.primitive in ("constant", "number"):
            if not node.shape or not node.params.size or not is_splat(node.params):
                return self._interned(node._replace(primitive="constant"))
            scalar = self._interned(Node("constant", (), node.params.flat[:1].reshape(()), (), node.dtype))
            return self._broadcast(scalar, node.shape)
        if node.primitive in ("reshape", "restride") and 0 not in node.shape:
            return self._view(node.operands[0], node.shape, node.params or Strides(row_major(node.shape), 0))
        if node.primitive == "map" and node.shape:
            views = [self.nodes[k] for k in node.operands]
            if all(view.primitive == "restride" and not self.nodes[view.operands[0]].shape for view in views):
                scalar = self._interned(node._replace(operands=tuple(view.operands[0] for view in views), shape=()))
                return self._broadcast(scalar, node.shape)
        return self._interned(node)

    def _broadcast(self, scalar: int, shape: Shape) -> int:
        return self._view(scalar, shape, Strides((0,) * len(shape), 0))

    def _view(self, base: int, shape: Shape, strides: Strides) -> int:
        """A view of a view is one view wherever strides can say so, however the IR spelled the two."""
        while (inner := self.nodes[base]).primitive in ("reshape", "restride"):
            composed = strides if inner.primitive == "reshape" else _composed(inner, shape, strides)
            if composed is None:
                break
            base, strides = inner.operands[0], composed
        steps = tuple(step if size > 1 else 0 for size, step in zip(shape, strides.steps, strict=True))
        is_in_order = all(size == 1 or a == b for size, a, b in zip(shape, steps, row_major(shape), strict=True))
        if not is_in_order or math.prod(shape) != math.prod(inner.shape):
            return self._interned(Node("restride", (base,), Strides(steps, strides.offset), shape, inner.dtype))
        return base if shape == inner.shape else self._interned(Node("reshape", (base,), None, shape, inner.dtype))

    def _interned(self, node: Node) -> int:
        kind = self._kind(node)
        commutes = node.primitive == "map" and node.params in COMMUTATIVE
        key = kind, tuple(sorted(node.operands)) if commutes else node.operands
        if key not in self._numbers:
            self._numbers[key] = self._added(node, kind)
        return self._numbers[key]

    def _added(self, node: Node, kind: Hashable) -> int:
        number = len(self.nodes)
        if node.primitive not in ("input", "poison") and all(k in self.fixed for k in node.operands):
            known = [value for k in node.operands if (value := self.fixed[k]) is not None]
            value = None
            if math.prod(node.shape) <= _MOST_FOLDED and len(known) == len(node.operands):
                value = interpreter.compute(node, known)
                twin = self._numbers.setdefault((node.shape, node.dtype, value.tobytes()), number)
                if twin != number:
                    return self._folded(twin)
            self.fixed[number] = value
            if node.primitive not in (*MOVES, "constant") or not self._computed.isdisjoint(node.operands):
                self._computed.add(number)
        self.nodes.append(node)
        self.kinds.append(kind)
        return number

    def _folded(self, number: int) -> int:
        """Two computations that give the same bits may round differently on the way, so only the bits are kept."""
        if number in self._computed:
            self._computed.remove(number)
            self.nodes[number] = self.nodes[number]._replace(
                primitive="constant", operands=(), params=self.fixed[number]
            )
        return number

    def _kind(self, node: Node) -> Hashable:
        params = node.params
        if isinstance(params, Combination):
            body = tuple((self._kind(inner), inner.operands) for inner in params.body.nodes)
            params = body, tuple(params.body.inputs), tuple(params.body.outputs), params.output
        elif isinstance(params, np.ndarray):
            params = self._digest(params)
        return node.primitive, params, node.shape, node.dtype

    def _digest(self, array: Array) -> bytes:
        if array.size <= _MOST_FOLDED:
            return array.tobytes()
        if id(array) not in self._digests:  # The array is held, so that no other gets its id.
            self._digests[id(array)] = array, blake2b(array.tobytes()).digest()
        return self._digests[id(array)][1]


def _composed(inner: Node, shape: Shape, outer: Strides) -> Strides | None:
    """The outer view's strides through `inner`, unless one of its axes runs over the end of an inner axis."""
    if not any(inner.params.steps):
        return Strides((0,) * len(shape), inner.params.offset)
    if min(outer.steps, default=0) < 0:
        return None

    def unravelled(offset: int) -> list[int]:
        return [offset // step % size for size, step in zip(inner.shape, row_major(inner.shape), strict=True)]

    def through(index: list[int]) -> int:
        return sum(i * step for i, step in zip(index, inner.params.steps, strict=True))

    start, moves = unravelled(outer.offset), list(map(unravelled, outer.steps))
    for axis, limit in enumerate(inner.shape):
        if start[axis] + sum((size - 1) * move[axis] for size, move in zip(shape, moves, strict=True)) >= limit:
            return None
    return Strides(tuple(map(through, moves)), inner.params.offset + through(start))
