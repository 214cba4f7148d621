"""Computes the primitives in NumPy. This is the reference that OpenCL is held to, and it runs where no device does."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import assert_never

import numpy as np

from kernels.primitives import scalars
from kernels.primitives.dtypes import Array, Shape
from kernels.primitives.graph import Graph, Stage
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Body,
    Case,
    Concatenate,
    Constant,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Padding,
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
from kernels.runtime.execution import Execution, StageFacts, bytes_of, flops_of
from kernels.runtime.preview import Preview


def compute(node: Node, operands: list[Array]) -> Array:
    """Returns the value of a node, given those of its operands."""
    primitive = node.primitive
    with np.errstate(all="ignore"):
        match primitive:
            case Map():
                return scalars.evaluate(primitive.function, operands, node.dtype)
            case Restride():
                return _restride(primitive, node.shape, *operands)
            case Reshape():
                return operands[0].reshape(node.shape)
            case Constant() | RuntimeScalar():
                return primitive.value
            case AsIndex() | Poison():
                return operands[0]
            case Materialize():
                return np.ascontiguousarray(operands[0]).reshape(node.shape)
            case Arange():
                return np.arange(node.shape[0]).astype(node.dtype)
            case Pad():
                return _pad(primitive.paddings, node.shape, *operands)
            case Concatenate():
                return np.concatenate(operands, primitive.axis)
            case Take():
                x, offsets = operands
                return np.asarray(x.reshape(-1).take(offsets, mode="clip"))
            case Put():
                return _put(primitive.body, *operands)
            case Reduce():
                return _reduce(primitive.body, node.shape, operands)[primitive.output]
            case Matmul():
                a, b = (np.ascontiguousarray(x, scalars.working_type(node.dtype)) for x in operands)
                return np.matmul(a, b).astype(node.dtype, copy=False)
            case Loop():
                return _packed(_loop(primitive, operands))
            case Case():
                return _packed(_outputs(primitive.branches[int(operands[0])], operands[1:]))
            case Result():
                return np.asarray(operands[0][primitive.number])
            case Placeholder():
                raise ValueError("an input has no value to compute")
            case _:
                assert_never(primitive)


def evaluate(graph: Graph | Body, inputs: Sequence[Array]) -> list[Array]:
    """Returns the value of every node."""
    given = dict(zip(graph.inputs, inputs, strict=True))
    values: list[Array] = []
    for position, node in enumerate(graph.nodes):
        values.append(given[position] if position in given else compute(node, [values[k] for k in node.operands]))
    return values


def _outputs(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    values = evaluate(graph, inputs)
    return [values[k] for k in graph.outputs]


def _loop(loop: Loop, operands: list[Array]) -> list[Array]:
    count, go, *rest = operands
    carried, captured = rest[: loop.carried_count], rest[loop.carried_count :]
    for number in range(int(count)):
        if not go:
            break
        go, *carried = _outputs(loop.body, [np.asarray(number, np.int64), *carried, *captured])
    return carried


def _packed(results: list[Array]) -> Array:
    """Returns the value of a Loop or a Case, which is an array of its results."""
    return np.fromiter(results, object, len(results))


class ReferenceProgram:
    """A ReferenceProgram is the `Executable` that runs a graph in NumPy."""

    build_seconds = transfer_seconds = 0.0

    def __init__(self, graph: Graph, inputs: Iterable[Array]) -> None:
        self._graph = graph
        # The caller might change a writeable array later.
        self.inputs = [np.array(x) if x.flags.writeable else np.asarray(x) for x in inputs]
        self.facts = [_facts(graph, stage) for stage in graph.stages]

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution:
        graph, done, first = self._graph, Execution([], {}, {}, {}), time.perf_counter()
        values = dict(zip(graph.inputs, self.inputs, strict=True))
        last_use = last_uses(graph)
        for number, stage in enumerate(graph.stages):
            nodes = [(k, graph.nodes[k]) for k in stage.nodes if k not in values]
            start = time.perf_counter()
            for position, node in nodes:
                values[position] = compute(node, [values[k] for k in node.operands])
            done.spans[number] = start - first, time.perf_counter() - start
            if previews:
                done.previews[number] = [Preview.of(values[k]) for k in stage.results]
            if number in kept:
                done.values[number] = [np.array(values[k]) for k in stage.results]
            for position in touched(graph, stage):
                if last_use[position] == number:
                    values.pop(position, None)
        return done._replace(outputs=[np.array(values[k], order="C") for k in graph.outputs])


def _facts(graph: Graph, stage: Stage) -> StageFacts:
    nodes = graph.nodes
    if all(nodes[k].primitive.is_data or nodes[k].primitive.is_alias for k in stage.nodes):
        return StageFacts("view")
    reads = {k for k in touched(graph, stage._replace(results=())) if k not in stage.nodes or nodes[k].is_input}
    return StageFacts("host", "", flops_of(nodes, stage.nodes), bytes_of(nodes, reads, stage.nodes, stage.results))


def last_uses(graph: Graph) -> dict[int, int]:
    """Returns the number of the last stage that touches each node. An output outlives them all."""
    found = {k: number for number, stage in enumerate(graph.stages) for k in touched(graph, stage)}
    return found | dict.fromkeys(graph.outputs, len(graph.stages))


def touched(graph: Graph, stage: Stage) -> set[int]:
    """Returns the nodes that a stage computes, reads or gives."""
    return {*stage.nodes, *stage.results, *(operand for k in stage.nodes for operand in graph.nodes[k].operands)}


def _restride(view: Restride, shape: Shape, x: Array) -> Array:
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flatten()
    strides = [stride * x.itemsize for stride in view.strides]
    return np.ndarray(shape, x.dtype, flat.view(np.uint8), view.offset * x.itemsize, strides)


def _pad(paddings: Sequence[Padding], shape: Shape, x: Array, fill: Array) -> Array:
    result = np.full(shape, fill)
    indices = [p.low + np.arange(size) * (p.interior + 1) for size, p in zip(x.shape, paddings, strict=True)]
    inside = [(index >= 0) & (index < size) for index, size in zip(indices, shape, strict=True)]
    result[np.ix_(*(index[mask] for index, mask in zip(indices, inside, strict=True)))] = x[np.ix_(*inside)]
    return result


def _combine(body: Body, accumulators: Sequence[Array], elements: Sequence[Array]) -> list[Array]:
    """Applies a scalar body to whole arrays at once."""
    values = evaluate(body, [*accumulators, *elements])
    return [np.broadcast_to(values[k], elements[0].shape) for k in body.outputs]


def _put(body: Body, x: Array, offsets: Array, updates: Array) -> Array:
    result, offsets, updates = x.flatten(), offsets.reshape(-1), updates.reshape(-1)
    inside = np.flatnonzero((offsets >= 0) & (offsets < x.size))
    order = inside[np.argsort(offsets[inside], kind="stable")]
    # An update waits for the earlier ones at its offset, so go in rounds in which no offset repeats.
    rounds = np.arange(order.size) - np.searchsorted(offsets[order], offsets[order])
    for chosen in np.split(order[np.argsort(rounds, kind="stable")], np.cumsum(np.bincount(rounds))[:-1]):
        result[offsets[chosen]] = _combine(body, [result[offsets[chosen]]], [updates[chosen]])[0]
    return result.reshape(x.shape)


def _reduce(body: Body, shape: Shape, operands: list[Array]) -> list[Array]:
    """Returns the last value of each accumulator."""
    count = len(operands) // 2
    rows = [x.reshape(*shape, -1) for x in operands[:count]]
    while (length := rows[0].shape[-1]) > 1:  # Neighbours pair up, which keeps the order.
        paired = _combine(body, [x[..., : length - 1 : 2] for x in rows], [x[..., 1::2] for x in rows])
        if length % 2:
            paired = [np.concatenate([p, x[..., -1:]], -1) for p, x in zip(paired, rows, strict=True)]
        rows = paired
    return _combine(body, operands[count:], [x[..., 0] for x in rows])
