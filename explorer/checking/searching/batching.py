"""Gives a small path a leading axis of many trials, as NumPy takes hardly longer on many elements than on one."""

import math
from typing import assert_never

from explorer.checking.judging.judge import Judge
from explorer.checking.tracing.paths import NEW, OLD, TracedPath
from kernels.algebra.arrays import clamp, iota, reduce_with
from kernels.primitives.builders import broadcast_in_dim, broadcast_to, reshape, take
from kernels.primitives.dtypes import I64
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Case,
    Concatenate,
    Constant,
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
from kernels.reference.lanes import with_leading_axis

_ELEMENTS = 4096  # The largest value of a batch has so many elements.
_FEWEST_ROWS, _MOST_ROWS = 8, 2048
_MOST_NODES = 400


def batched(judge: Judge) -> tuple[TracedPath, dict[int, int]] | None:
    """Returns the batched path and the original of each of its inputs, or None if the path is large or branches."""
    change, path, nodes = judge.change, judge.path, judge.change.nodes
    largest = max((math.prod(nodes[k].shape) for k in change.order), default=0)
    rows = min(_MOST_ROWS, _ELEMENTS // max(largest, 1))
    if path.decisions or judge.unknown or not judge.inputs or rows < _FEWEST_ROWS or len(change.order) > _MOST_NODES:
        return None
    tensors: dict[int, Tensor] = {}
    for k in change.order:
        node = nodes[k]
        operands = [tensors[operand] for operand in node.operands]
        if k in change.numbering.fixed:
            tensors[k] = Tensor(node.primitive, tuple(operands), node.shape, node.dtype)
        elif tensor := _with_rows(node, operands, [nodes[j] for j in node.operands], rows):
            tensors[k] = tensor
        else:
            return None

    def observed(k: int, side: int) -> Tensor:
        """Returns a batched result. A trap spoils only its own row, so it becomes poison there."""
        x = broadcast_to(tensors[k], (rows, *nodes[k].shape))
        for condition, reason in path.traps[side].items():
            each = broadcast_to(tensors[condition], (rows, *nodes[condition].shape))
            spoiled = broadcast_in_dim(reduce_with("or", each, range(1, each.rank)), x.shape, [0])
            x = Tensor(Poison(reason), (x, spoiled), x.shape, x.dtype)
        return x

    seen: dict[Tensor, int] = {}
    observations = [
        each._replace(
            before=change.numbering.number(observed(each.before, OLD), seen),
            after=change.numbering.number(observed(each.after, NEW), seen),
        )
        for each in change.observations
    ]
    originals = {seen[tensors[k]]: k for k in judge.inputs if tensors[k] in seen}
    contractible, exact = (
        {seen[tensors[k]] for k in numbers if tensors.get(k) in seen} for numbers in (path.contractible, path.exact)
    )
    return (
        (TracedPath(observations=observations, contractible=contractible, exact=exact), originals)
        if originals
        else None
    )


def _with_rows(node: Node, operands: list[Tensor], originals: list[Node], rows: int) -> Tensor | None:
    """Applies a primitive's batching rule, as `vmap` would. Returns None if the node cannot be batched."""
    primitive, shape = node.primitive, (rows, *node.shape)
    count = len(operands)  # So many operands are batched. A fill or an initial value has to stay a scalar.
    if isinstance(primitive, (Pad, Reduce)):
        count //= 2
    if any(scalar.shape for scalar in operands[count:]):
        return None
    operands[:count] = [
        broadcast_to(x, (rows, *was.shape)) for x, was in zip(operands[:count], originals, strict=False)
    ]
    match primitive:
        case Placeholder() | Map() | Reshape() | Reduce() | AsIndex() | Materialize() | Poison():
            pass
        case Restride() | Pad() | Concatenate():
            primitive = with_leading_axis(primitive, originals[0].shape)
        case Take():
            x, offsets = operands
            if offsets.dtype != I64:
                return None
            size = math.prod(originals[0].shape)
            return take(x, clamp(offsets, 0, size - 1) + iota(shape, 0, I64) * size)
        case Matmul():
            a, b = (reshape(x, (rows * x.shape[1], *x.shape[2:])) for x in operands)
            return reshape(Tensor(primitive, (a, b), (a.shape[0], *node.shape[1:]), node.dtype), shape)
        case Put() | Constant() | RuntimeScalar() | Arange():  # A scatter has no rule, and the others are always fixed.
            return None
        case Loop() | Case() | Result():
            raise TypeError("a check unrolls its loops")
        case _:
            assert_never(primitive)
    return Tensor(primitive, tuple(operands), shape, node.dtype)
