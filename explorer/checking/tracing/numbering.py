"""Does global value numbering over both sides of a change, so that their common subexpressions become one node."""

import math
from collections.abc import Hashable, Iterable
from hashlib import blake2b

from ir.analysis.ordering import topological_sort
from ir.builtin.dense import is_splat
from kernels.primitives.dtypes import Array, Shape, is_row_major, row_major
from kernels.primitives.nodes import (
    RESHAPE,
    AsIndex,
    Constant,
    Map,
    Materialize,
    Node,
    Placeholder,
    Poison,
    Reshape,
    Restride,
    RuntimeScalar,
)
from kernels.primitives.tensor import Tensor
from kernels.reference import interpreter

COMMUTATIVE = frozenset(["add", "and", "equal", "maximum", "minimum", "multiply", "or", "xor"])
_MOST_FOLDED = 4096  # A value of up to so many elements that follows from constants is known by its bits.


class Numbering:
    """A Numbering holds the distinct nodes of both sides. A node's number is greater than those of its operands."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.kinds: list[Hashable] = []  # A node's kind is all of it but its operands.
        self.fixed: dict[int, Array | None] = {}  # These nodes follow from constants. Some values are known.
        self._numbers: dict[Hashable, int] = {}
        self._computed: set[int] = set()  # These fixed nodes do more than move constants about.
        self._digests: dict[int, tuple[Array, bytes]] = {}

    def number(self, tensor: Tensor, seen: dict[Tensor, int]) -> int:
        """Returns a tensor's number. `seen` holds the tensors of one tracing, so that each is numbered once."""
        for each in topological_sort([tensor], lambda each: () if each in seen else each.operands):
            if each not in seen:
                operands = tuple([seen[operand] for operand in each.operands])
                seen[each] = self.simplified(Node(each.primitive, operands, each.shape, each.dtype))
        return seen[tensor]

    def role_of(self, input_number: int) -> Hashable:
        """Returns the key that an input has in common with its counterpart on the other side."""
        primitive = self.nodes[input_number].primitive
        assert isinstance(primitive, Placeholder)
        return primitive.key

    def inputs_behind(self, number: int) -> list[int]:
        return [k for k in self.backward_slice([number]) if self.nodes[k].is_input]

    def backward_slice(self, roots: Iterable[int]) -> set[int]:
        """Returns the roots, and all that they are computed from."""
        found = set(roots)
        pending = list(found)
        while pending:
            for operand in self.nodes[pending.pop()].operands:
                if operand not in found:
                    found.add(operand)
                    pending.append(operand)
        return found

    def simplified(self, node: Node) -> int:
        """Returns the number of a node's canonical form."""
        match node.primitive:
            case Map() if node.shape:
                if all(self._is_broadcast_scalar(self.nodes[k]) for k in node.operands):
                    scalars = tuple(self.nodes[k].operands[0] for k in node.operands)
                    return self._broadcast(self._interned(node._replace(operands=scalars, shape=())), node.shape)
            case Restride() as view if 0 not in node.shape:
                return self._view(node.operands[0], node.shape, view)
            case Reshape() if 0 not in node.shape:
                return self._view(node.operands[0], node.shape, Restride(row_major(node.shape), 0))
            case Constant(value) if node.shape and value.size and is_splat(value):
                scalar = self._interned(Node(Constant(value.flat[:1].reshape(())), (), (), node.dtype))
                return self._broadcast(scalar, node.shape)
            case RuntimeScalar(value):
                return self._interned(node._replace(primitive=Constant(value)))
            case Materialize():
                return node.operands[0]
            case Poison() if (condition := self.fixed.get(node.operands[1])) is not None and not condition.any():
                return node.operands[0]
        return self._interned(node)

    def _is_broadcast_scalar(self, node: Node) -> bool:
        return isinstance(node.primitive, Restride) and not self.nodes[node.operands[0]].shape

    def _broadcast(self, scalar: int, shape: Shape) -> int:
        return self._view(scalar, shape, Restride((0,) * len(shape), 0))

    def _view(self, base: int, shape: Shape, view: Restride) -> int:
        """Folds a view of a view into one view wherever strides can say so, however the IR wrote the two."""
        inner = self.nodes[base]
        while isinstance(inner.primitive, (Reshape, Restride)):
            if isinstance(inner.primitive, Restride):
                composed = _composed(inner.primitive, inner.shape, view, shape)
                if composed is None:
                    break
                view = composed
            base = inner.operands[0]
            inner = self.nodes[base]
        strides = tuple(stride if size > 1 else 0 for size, stride in zip(shape, view.strides, strict=True))
        if math.prod(shape) != math.prod(inner.shape) or not is_row_major(shape, strides):
            return self._interned(Node(Restride(strides, view.offset), (base,), shape, inner.dtype))
        return base if shape == inner.shape else self._interned(Node(RESHAPE, (base,), shape, inner.dtype))

    def _interned(self, node: Node) -> int:
        kind = self._kind(node)
        operands = tuple(sorted(node.operands)) if node.function in COMMUTATIVE else node.operands
        number = self._numbers.get((kind, operands))
        if number is None:
            number = self._numbers[kind, operands] = self._added(node, kind)
        return number

    def _added(self, node: Node, kind: Hashable) -> int:
        number, primitive = len(self.nodes), node.primitive
        if not isinstance(primitive, (Placeholder, Poison)) and all(k in self.fixed for k in node.operands):
            known = [value for k in node.operands if (value := self.fixed[k]) is not None]
            value = None
            if math.prod(node.shape) <= _MOST_FOLDED and len(known) == len(node.operands):
                value = interpreter.compute(node, known)
                earlier = self._numbers.setdefault((node.shape, node.dtype, value.tobytes()), number)
                if earlier != number:
                    return self._folded(earlier)
            self.fixed[number] = value
            if not (primitive.only_moves or primitive.is_data) or not self._computed.isdisjoint(node.operands):
                self._computed.add(number)
        self.nodes.append(node)
        self.kinds.append(kind)
        return number

    def _folded(self, number: int) -> int:
        """Turns a node into a constant, since two computations of the same bits may round differently on the way."""
        if number in self._computed:
            self._computed.remove(number)
            value = self.fixed[number]
            assert value is not None
            self.nodes[number] = self.nodes[number]._replace(primitive=Constant(value), operands=())
        return number

    def _kind(self, node: Node) -> Hashable:
        """Returns a key for all of a node but its operands. An array stands in it as a digest."""
        primitive = node.primitive
        if isinstance(primitive, Constant):
            return Constant, self._digest(primitive.value), node.shape, node.dtype
        if isinstance(primitive, AsIndex):
            return AsIndex, self._digest(primitive.bounds), node.shape, node.dtype
        return primitive, node.shape, node.dtype

    def _digest(self, array: Array) -> bytes:
        if array.size <= _MOST_FOLDED:
            return array.tobytes()
        if id(array) not in self._digests:  # The array is held, so that no other gets its id.
            self._digests[id(array)] = array, blake2b(array.tobytes()).digest()
        return self._digests[id(array)][1]


def _composed(inner: Restride, inner_shape: Shape, outer: Restride, shape: Shape) -> Restride | None:
    """Composes two views, or returns None if an axis of the outer one runs over the end of an inner axis."""
    if not any(inner.strides):
        return Restride((0,) * len(shape), inner.offset)
    if min(outer.strides, default=0) < 0:
        return None

    def delinearized(offset: int) -> list[int]:
        return [offset // stride % size for size, stride in zip(inner_shape, row_major(inner_shape), strict=True)]

    def through_inner(index: list[int]) -> int:
        return sum(i * stride for i, stride in zip(index, inner.strides, strict=True))

    start, moves = delinearized(outer.offset), list(map(delinearized, outer.strides))
    for axis, limit in enumerate(inner_shape):
        if start[axis] + sum((size - 1) * move[axis] for size, move in zip(shape, moves, strict=True)) >= limit:
            return None
    return Restride(tuple(map(through_inner, moves)), inner.offset + through_inner(start))
