"""Gives a small path a leading axis of many trials, as NumPy takes hardly longer on many elements than on one."""

import math

from explorer.checking.judging.judge import Judge
from explorer.checking.tracing.paths import NEW, OLD, Path
from kernels.algebra.arrays import clamp, fold, iota
from kernels.primitives.builders import Padding, Strides, broadcast_in_dim, broadcast_to, reshape, take
from kernels.primitives.graph import Node
from kernels.primitives.tensor import I64, Tensor

_ELEMENTS = 4096  # in the largest value of a batch
_FEWEST_ROWS, _MOST_ROWS = 8, 2048
_MOST_NODES = 400


def batched(judge: Judge) -> tuple[Path, dict[int, int]] | None:
    """The batched path, with the input of `judge` behind each of its own. None if it is too large, or branches."""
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
            tensors[k] = Tensor(node.primitive, tuple(operands), node.params, node.shape, node.dtype)
        elif tensor := _with_rows(node, operands, [nodes[j] for j in node.operands], rows):
            tensors[k] = tensor
        else:
            return None

    def observed(k: int, side: int) -> Tensor:
        """A trap spoils only its own row, so it becomes poison there."""
        x = broadcast_to(tensors[k], (rows, *nodes[k].shape))
        for condition, reason in path.traps[side].items():
            each = broadcast_to(tensors[condition], (rows, *nodes[condition].shape))
            spoiled = broadcast_in_dim(fold("or", each, range(1, each.rank)), x.shape, [0])
            x = Tensor("poison", (x, spoiled), reason, x.shape, x.dtype)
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
    return (Path(observations=observations, contractible=contractible, exact=exact), originals) if originals else None


def _with_rows(node: Node, operands: list[Tensor], originals: list[Node], rows: int) -> Tensor | None:
    shape, params = (rows, *node.shape), node.params
    # A fill or an initial value has to stay a scalar.
    count = 1 if node.primitive == "pad" else len(operands) // 2 if node.primitive == "reduce" else len(operands)
    if node.primitive == "put" or any(scalar.shape for scalar in operands[count:]):
        return None
    operands[:count] = [
        broadcast_to(x, (rows, *was.shape)) for x, was in zip(operands[:count], originals, strict=False)
    ]
    if node.primitive == "restride":
        params = Strides((math.prod(originals[0].shape), *params.steps), params.offset)
    elif node.primitive == "pad":
        params = (Padding(0, 0), *params)
    elif node.primitive == "concatenate":
        params += 1
    elif node.primitive == "take":
        size = math.prod(originals[0].shape)
        return (
            take(operands[0], clamp(operands[1], 0, size - 1) + iota(shape, 0, I64) * size)
            if operands[1].dtype == I64
            else None
        )
    elif node.primitive == "matmul":
        a, b = (reshape(x, (rows * x.shape[1], *x.shape[2:])) for x in operands)
        return reshape(Tensor("matmul", (a, b), None, (a.shape[0], *node.shape[1:]), node.dtype), shape)
    return Tensor(node.primitive, tuple(operands), params, shape, node.dtype)
