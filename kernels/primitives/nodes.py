"""Declares each primitive as a class that holds its parameters and its traits, and `Node`, which applies one.

To add a primitive, declare it here, list it in `Primitive`, and give it a function in `builders`. mypy then names each
`match` that lacks a rule for it, and `tests/kernels/test_primitives.py` asks for an example to try the rules on.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

from kernels.primitives.dtypes import Array, DType, Shape


class PrimitiveBase:
    """Passes ask a primitive for these traits. Each default is the answer that is safe for any primitive."""

    is_data: ClassVar[bool] = False  # Its elements are supplied, and not computed.
    only_moves: ClassVar[bool] = False  # Each element is a copy of an operand's, whatever the operands hold.
    is_view: ClassVar[bool] = False  # It only moves the elements of one operand, by index arithmetic.
    is_alias: ClassVar[bool] = False  # It is a view with its operand's layout, so the two can share a buffer.
    is_reduction: ClassVar[bool] = False  # Each element combines whole axes of the operands.
    accumulates: ClassVar[bool] = False  # An element may combine any number of others: it reduces or scatters.


@dataclass(frozen=True)
class Placeholder(PrimitiveBase):
    """A Placeholder is an input of the graph. Whoever makes it may give it a `key`, to tell it from the others."""

    key: Hashable = None
    is_data = True


@dataclass(frozen=True, eq=False)
class Constant(PrimitiveBase):
    """A Constant holds its elements. Two are equal if their bits are, so NaN equals NaN and -0 differs from 0."""

    value: Array
    is_data = True

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constant):
            return NotImplemented
        a, b = self.value, other.value
        return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()

    def __hash__(self) -> int:
        return hash(self.value.tobytes())


@dataclass(frozen=True, eq=False)
class RuntimeScalar(PrimitiveBase):
    """A RuntimeScalar is a scalar constant that a kernel reads from a buffer, so its value is no part of the source."""

    value: Array
    is_data = True


@dataclass(frozen=True)
class Arange(PrimitiveBase):
    """An Arange is a vector whose element `i` is `i`."""


@dataclass(frozen=True)
class Map(PrimitiveBase):
    """A Map applies one of `scalars.SCALAR_FUNCTIONS` to each element of operands of one shape."""

    function: str


@dataclass(frozen=True)
class Reshape(PrimitiveBase):
    """A Reshape has the elements of its operand, in the same order."""

    only_moves = is_view = is_alias = True


@dataclass(frozen=True)
class Restride(PrimitiveBase):
    """Element `i` is `x.flat[offset + i·strides]`: a broadcast, transpose, slice, reversal or sliding window."""

    strides: Shape
    offset: int
    only_moves = is_view = True


class Padding(NamedTuple):
    """A Padding counts the elements to add before an axis, after it, and between each two of its elements."""

    low: int
    high: int
    interior: int = 0


@dataclass(frozen=True)
class Pad(PrimitiveBase):
    """A Pad surrounds its first operand with its second, which is a scalar."""

    paddings: tuple[Padding, ...]
    only_moves = True


@dataclass(frozen=True)
class Concatenate(PrimitiveBase):
    """A Concatenate joins its operands along an axis."""

    axis: int
    only_moves = True


@dataclass(frozen=True)
class Take(PrimitiveBase):
    """A Take is the gather `x.flat[offsets]`, with the offsets clamped."""


@dataclass(frozen=True)
class Combining(PrimitiveBase):
    """A Combining primitive accumulates elements with a function of scalars."""

    body: Body
    accumulates = True


@dataclass(frozen=True)
class Put(Combining):
    """A Put is the scatter `x.flat[offsets] = body(x.flat[offsets], updates)`. It skips offsets outside `x`."""

    # Its updates may land in any order, or race, with each other and with those of other such Puts, so they keep no
    # loop sequential. Of several updates to one element, any may stay. Runs record their faults so.
    is_unordered: bool = False


@dataclass(frozen=True)
class Reduce(Combining):
    """A Reduce combines the last axes of some tensors. Its operands are those, and then an initial value for each."""

    output: int  # The node's value is the accumulator with this number.
    is_reduction = True


@dataclass(frozen=True)
class Matmul(PrimitiveBase):
    """A Matmul multiplies [batch, m, k] by [batch, k, n]."""

    is_reduction = accumulates = True


@dataclass(frozen=True, eq=False)
class AsIndex(PrimitiveBase):
    """An AsIndex is its operand, with a hint for input generation: it is valid below `bounds`, along its last axis."""

    bounds: Array
    only_moves = is_view = is_alias = True


@dataclass(frozen=True)
class Materialize(PrimitiveBase):
    """A Materialize is its operand, computed once and stored. Fusion does not cross it."""

    only_moves = True


@dataclass(frozen=True)
class Poison(PrimitiveBase):
    """A Poison is its first operand, which is poison where its second is true. No back end is given one."""

    reason: str


@dataclass(frozen=True, eq=False)
class Loop(PrimitiveBase):
    """A Loop runs its body up to `count` times, for as long as `go` is true. Only a run builds one.

    Its operands are `count`, `go`, the first carried values and the captured ones. The body takes the iteration's
    number, the carried values and the captured ones, and gives the next `go` and the next carried values.
    """

    body: Graph
    # The program says that the iterations may run in any order, as no two touch one element that either writes.
    is_declared_parallel: bool = False
    # They can run at once: `go` stays true, and each carried value is changed only by `Put`s, in place.
    is_parallel: bool = False

    @property
    def carried_count(self) -> int:
        return len(self.body.outputs) - 1


@dataclass(frozen=True, eq=False)
class Case(PrimitiveBase):
    """A Case runs the branch whose number is its first operand, on its other operands. Only a run builds one."""

    branches: tuple[Graph, ...]


@dataclass(frozen=True)
class Result(PrimitiveBase):
    """A Result is one of the values that a Loop or a Case gives. Those two nodes have no elements themselves."""

    number: int


Primitive = (
    Placeholder
    | Constant
    | RuntimeScalar
    | Arange
    | Map
    | Reshape
    | Restride
    | Pad
    | Concatenate
    | Take
    | Put
    | Reduce
    | Matmul
    | AsIndex
    | Materialize
    | Poison
    | Loop
    | Case
    | Result
)

# The commonest primitives are shared objects, which are quicker to compare and are pickled only once.
PLACEHOLDER, RESHAPE = Placeholder(), Reshape()


class Node(NamedTuple):
    """A Node applies a primitive to earlier nodes of a list, which it names by their positions."""

    primitive: Primitive
    operands: tuple[int, ...]
    shape: Shape
    dtype: DType

    @property
    def is_input(self) -> bool:
        return isinstance(self.primitive, Placeholder)

    @property
    def function(self) -> str:
        """Returns the name of a Map's scalar function, and "" for any other primitive."""
        return self.primitive.function if isinstance(self.primitive, Map) else ""


class Stage(NamedTuple):
    """A Stage holds the positions of the nodes that one op of the IR lowered to, and those of its results."""

    nodes: range
    results: tuple[int, ...]
    # Times and previews go by this. The outermost graph's stages have their positions, and those in bodies follow.
    # A stage of a body that has no number counts as a part of the stage around it.
    number: int | None = None


@dataclass(eq=False)
class Graph:
    """A Graph lists its nodes in topological order. Its other fields name nodes by their positions."""

    nodes: list[Node] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)


def regions_of(primitive: Primitive) -> tuple[Graph, ...]:
    """Returns the body of a Loop, or the branches of a Case."""
    if isinstance(primitive, Loop):
        return (primitive.body,)
    return primitive.branches if isinstance(primitive, Case) else ()


class Body(NamedTuple):
    """A Body is a function of scalars, made of Maps and Constants.

    That of a reduction or a scatter takes the accumulators and then the new elements, and gives the next accumulators.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def function(self) -> str:
        """Returns the scalar function that the body applies to its two arguments, or "" if it does anything else."""
        last = self.nodes[-1]
        is_one_function = len(self.nodes) == 3 and self.outputs == (2,) and sorted(last.operands) == sorted(self.inputs)
        return last.function if is_one_function else ""


def with_body_rewritten(node: Node, rewrite: Callable[[Node], Node]) -> Node:
    """Returns the node with `rewrite` applied to each node of its body, if it has one."""
    primitive = node.primitive
    if not isinstance(primitive, Combining):
        return node
    body = primitive.body._replace(nodes=tuple(map(rewrite, primitive.body.nodes)))
    return node._replace(primitive=replace(primitive, body=body))
