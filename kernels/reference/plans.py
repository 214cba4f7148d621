"""Works out once for a graph what the evaluator would otherwise work out in each iteration."""

import math
import operator
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernels.primitives import scalars
from kernels.primitives.dtypes import Array, DType, Shape
from kernels.primitives.nodes import Constant, Graph, Loop, Map, Node, Put, Result, Stage, Take, regions_of

# On operands of these kinds, the function needs none of the care that `scalars.evaluate` takes.
_PLAIN: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("iuf", operator.add),
    "subtract": ("iuf", operator.sub),
    "multiply": ("iuf", operator.mul),
    "divide": ("f", operator.truediv),
    "equal": ("biuf", operator.eq),
    "less": ("biuf", operator.lt),
    "less_equal": ("biuf", operator.le),
    "and": ("biu", operator.and_),
    "or": ("biu", operator.or_),
    "xor": ("biu", operator.xor),
    "not": ("biu", operator.invert),
    "minimum": ("iu", np.minimum),
    "maximum": ("iu", np.maximum),
    "select": ("biuf", np.where),
}


class Step(NamedTuple):
    position: int
    node: Node
    shapes: list[Shape]  # These are the shapes of its operands.
    shortcut: Callable[..., Array] | None  # It computes the node from arrays, with or without lanes.
    consumed: list[int]  # It is the last user of the operands with these indices, and uses each only once.
    is_one_access: bool  # It is a Take of a scalar, or a Put of one element.


class Plan:
    """A Plan lists a graph's steps stage by stage, each stage with the values that are not needed after it."""

    def __init__(self, graph: Graph, keeps_results: bool) -> None:
        """If it `keeps_results`, no Put changes a stage's result before that stage ends."""
        nodes = graph.nodes
        self.constants: list[Any] = [_constant(node) for node in nodes]
        stages = [*graph.stages, Stage(range(len(nodes), len(nodes)), ())]
        roots: list[int] = []  # An alias has the position of the node whose memory it shares.
        last_reads: dict[int, float] = {}
        last_uses: dict[int, int] = {}
        spans, start = [], 0
        for index, stage in enumerate(stages):
            spans.append(range(start, stage.nodes.stop))
            start = stage.nodes.stop
            for position in spans[-1]:
                node = nodes[position]
                roots.append(roots[node.operands[0]] if node.primitive.is_alias else position)
                for k in node.operands:
                    last_uses[k] = index
                    if not node.primitive.is_alias:
                        last_reads[roots[k]] = position
                last_uses[position] = index
            for k in stage.results:
                last_uses[k] = index
                if keeps_results:
                    last_reads[roots[k]] = start - 0.5
        for k in graph.outputs:
            last_reads[roots[k]] = math.inf
            last_uses.pop(k, None)

        def step(position: int) -> Step:
            node = nodes[position]
            used = [roots[k] for k in node.operands]
            consumed = [j for j, root in enumerate(used) if last_reads.get(root) == position and used.count(root) == 1]
            operands = [nodes[k] for k in node.operands]
            shapes = [x.shape for x in operands]
            is_one_store = isinstance(node.primitive, Put) and math.prod(shapes[1]) == 1
            is_one_load = isinstance(node.primitive, Take) and not node.shape
            return Step(position, node, shapes, _shortcut(node, operands), consumed, is_one_store or is_one_load)

        self.stages: list[tuple[Stage, list[Step], list[int]]] = [
            (stage, [step(k) for k in span if self.constants[k] is None and not nodes[k].is_input], [])
            for stage, span in zip(stages, spans, strict=True)
        ]
        for k, index in last_uses.items():
            self.stages[index][2].append(k)


def _constant(node: Node) -> Any:
    """Returns a constant's value. NumPy's scalars are many times quicker than its arrays of rank 0."""
    return node.primitive.value[()] if isinstance(node.primitive, Constant) else None


def _shortcut(node: Node, operands: list[Node]) -> Callable[..., Array] | None:
    if node.primitive.is_alias:
        return partial(_reshaped, len(operands[0].shape), node.shape)
    if not isinstance(node.primitive, Map):
        return None
    dtype = operands[-1].dtype
    kinds, function = _PLAIN.get(node.function, ("", None))
    if dtype.kind in kinds and scalars.working_type(dtype) == dtype:
        return function
    return partial(_mapped, node.function, node.dtype)


def _reshaped(rank: int, shape: Shape, x: Array) -> Array:
    return x.reshape(x.shape[: x.ndim - rank] + shape)


def _mapped(function: str, dtype: DType, *operands: Array) -> Array:
    return scalars.evaluate(function, [np.asarray(x) for x in operands], dtype)


def lane_size(loop: Loop) -> int:
    """Returns the size of the largest value that each iteration of a parallel loop has for itself."""
    return _largest_private(loop.body, loop.body.inputs[1 : 1 + loop.carried_count])[0]


def _largest_private(graph: Graph, buffers: Collection[int]) -> tuple[int, set[int]]:
    """Also returns the numbers of the outputs that are versions of the shared `buffers`."""
    largest, shared, shared_results = 1, set(buffers), dict[int, set[int]]()
    for position, (primitive, operands, shape, _) in enumerate(graph.nodes):
        is_update = (primitive.is_alias or isinstance(primitive, Put)) and operands[0] in shared
        if regions := regions_of(primitive):
            for region in regions:  # A loop's inputs and outputs begin with one more than a branch's.
                skipped = int(isinstance(primitive, Loop))
                given = zip(region.inputs[skipped:], operands[1 + skipped :], strict=True)
                size, outputs = _largest_private(region, [inner for inner, outer in given if outer in shared])
                largest = max(largest, size)
                shared_results[position] = {number - skipped for number in outputs}
        elif is_update or (isinstance(primitive, Result) and primitive.number in shared_results[operands[0]]):
            shared.add(position)
        elif not primitive.is_alias and not primitive.is_data:
            read = operands if primitive.is_reduction else ()
            largest = max(largest, math.prod(shape), *(math.prod(graph.nodes[k].shape) for k in read))
    return largest, {number for number, k in enumerate(graph.outputs) if k in shared}
