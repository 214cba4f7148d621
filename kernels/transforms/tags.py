"""A tag says of one element whether it is undefined, and why. Each primitive has a rule here for its elements' tags.

A tag is an i64, and 0 if the element is defined. Its low bits number the undefined element that it comes from, and its
high bits the stage that first loaded that or computed with it. Where tags meet, the greatest goes on.
"""

from collections.abc import Sequence
from functools import reduce
from typing import assert_never

from kernels.primitives import builders
from kernels.primitives.builders import apply, broadcast_in_dim, broadcast_to, constant
from kernels.primitives.dtypes import BOOL, I64, Array, Shape, is_integer
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Body,
    Case,
    Concatenate,
    Constant,
    Graph,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Placeholder,
    Poison,
    Put,
    Reduce,
    Reshape,
    Restride,
    Result,
    RuntimeScalar,
    Take,
)
from kernels.primitives.tensor import Tensor
from kernels.transforms.rebuild import needed

Tags = Tensor | None  # This is None if all the elements are sure to be defined.

_UNREAD = 1 << 40  # The tags below this are of elements that have only been moved.


def source_tags(first: int, shape: Shape, size: int) -> Tensor:
    """Returns the tags of undefined elements with the numbers from `first`. The earliest is the greatest."""
    return builders.reshape(_UNREAD - 1 - first - builders.arange(size, I64), shape)


def decoded(tag: int) -> tuple[int, int | None]:
    """Returns the number of a tag's undefined element, and that of the stage that read it."""
    reader, source = divmod(tag, _UNREAD)
    return _UNREAD - 1 - source, reader - 1 if reader else None


def were_read(tags: Array) -> Array:
    return tags >= _UNREAD


def or_zeros(tags: Tags, shape: Shape) -> Tensor:
    return broadcast_to(constant(0, I64), shape) if tags is None else tags


def greater(a: Tensor, b: Tensor) -> Tensor:
    return apply("maximum", a, b)


def _joined(*tags: Tags) -> Tags:
    present = list(dict.fromkeys(each for each in tags if each is not None))
    return reduce(greater, present) if present else None


class TagRules:
    """TagRules build the tags of a node from its operands' values and tags."""

    def __init__(self) -> None:
        self.stage = 0  # This is the number of the stage that the next node is in.
        self._read: set[Tensor] = set()  # These name a reader wherever they are not 0.

    def read(self, tags: Tags) -> Tags:
        """Returns the tags with the present stage as the reader of those that have none."""
        if tags is None or tags in self._read:
            return tags
        result = apply("select", (tags > 0) & (tags < _UNREAD), tags + (self.stage + 1) * _UNREAD, tags)
        self._read.add(result)
        return result

    def _computed(self, *tags: Tags) -> Tags:
        joined = _joined(*tags)
        if joined is not None and all(each is None or each in self._read for each in tags):
            self._read.add(joined)
        return self.read(joined)

    def apply(self, node: Node, values: Sequence[Tensor], tags: Sequence[Tags]) -> Tags:
        primitive = node.primitive
        match primitive:
            case Map("select"):
                if tags[1] is None and tags[2] is None:
                    return self.read(tags[0])
                chosen = apply("select", values[0], *(or_zeros(each, node.shape) for each in tags[1:]))
                return _joined(chosen, self.read(tags[0]))
            case Map(function):
                return self._computed(*_unabsorbed(function, values, tags))
            case Reshape() | Restride() | Pad() | Concatenate() | Materialize():
                operands = tuple(or_zeros(each, x.shape) for each, x in zip(tags, values, strict=True))
                return Tensor(primitive, operands, node.shape, I64)
            case AsIndex() | Poison():
                return tags[0]
            case Take():
                # An undefined offset does no harm in a lane that is masked off, so it only spoils what is loaded.
                taken = None if tags[0] is None else builders.take(tags[0], values[1])
                return _joined(self.read(taken) if values[1].size == 1 else taken, self.read(tags[1]))
            case Put(body):
                return self._put(body, values, tags)
            case Reduce(body, output):
                count, axes = len(values) // 2, values[0].rank - len(node.shape)
                sources = _accumulated_from(body, output)
                rows = _greatest(_joined(*(tags[k] for k in sources)), axes)
                initial = _joined(*(tags[count + k] for k in sources))
                return self._computed(rows, initial and broadcast_to(initial, node.shape))
            case Matmul():
                (batch, _, width), depth = node.shape, values[0].shape[2]
                by_column = tags[1] and builders.restride(tags[1], (batch, width, depth), (depth * width, 1, width))
                rows, columns = _greatest(tags[0], 1), _greatest(by_column, 1)
                return self._computed(
                    rows and broadcast_in_dim(rows, node.shape, [0, 1]),
                    columns and broadcast_in_dim(columns, node.shape, [0, 2]),
                )
            case Placeholder() | Constant() | RuntimeScalar() | Arange() | Loop() | Case() | Result():
                raise TypeError(f"the tags of a {type(primitive).__name__} do not follow from its operands' alone")
            case _:
                assert_never(primitive)

    def _put(self, body: Body, values: Sequence[Tensor], tags: Sequence[Tags]) -> Tags:
        if tags[0] is None and tags[2] is None:
            return None
        is_needed = needed(Graph(list(body.nodes)), body.outputs)

        def combine(*arguments: Tensor) -> Tensor:
            if body.outputs[0] in body.inputs:
                return arguments[body.inputs.index(body.outputs[0])]
            return or_zeros(
                self._computed(*(x for x, k in zip(arguments, body.inputs, strict=True) if is_needed[k])), ()
            )

        return builders.put(or_zeros(tags[0], values[0].shape), values[1], or_zeros(tags[2], values[2].shape), combine)


def _greatest(tags: Tags, axis_count: int) -> Tags:
    return tags and builders.reduce([tags], [constant(0, I64)], axis_count, greater)[0]


def _unabsorbed(function: str, values: Sequence[Tensor], tags: Sequence[Tags]) -> Sequence[Tags]:
    """Clears an operand's tags where the other is defined and decides the result alone, as 0 does in `x & 0`."""
    dtype = values[0].dtype
    zero_decides = function in ("and", "multiply") or (function == "minimum" and dtype == BOOL)
    ones_decide = function == "or" or (function in ("add", "maximum") and dtype == BOOL)
    if not (zero_decides or ones_decide) or not (dtype == BOOL or is_integer(dtype)):
        return tags

    def unless_decided(own: Tags, other: Tensor, other_tags: Tags) -> Tags:
        decides = (other if zero_decides else ~other).equals(0)
        return own and apply("select", decides & other_tags.equals(0) if other_tags else decides, 0, own)

    return [unless_decided(tags[0], values[1], tags[1]), unless_decided(tags[1], values[0], tags[0])]


def _accumulated_from(body: Body, output: int) -> list[int]:
    """Returns the numbers of the tensors of a reduction that one of its accumulators depends on."""
    count, sources = len(body.outputs), [output]
    for source in sources:
        is_needed = needed(Graph(list(body.nodes)), [body.outputs[source]])
        sources += sorted({k % count for k, position in enumerate(body.inputs) if is_needed[position]} - {*sources})
    return sources
