"""The primitives in NumPy: the reference that OpenCL is held to, and what runs where there is no device."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from kernels.primitives import scalars
from kernels.primitives.builders import Combination
from kernels.primitives.graph import Graph, Node, Stage
from kernels.primitives.tensor import Array
from kernels.runtime.execution import Execution, StageFacts, bytes_of, flops_of
from kernels.runtime.preview import Preview


def compute(node: Node, operands: list[Array]) -> Array:
    with np.errstate(all="ignore"):
        return _RULES[node.primitive](node, *operands)


def evaluate(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """The value of every node."""
    given = dict(zip(graph.inputs, inputs, strict=True))
    values: list[Array] = []
    for position, node in enumerate(graph.nodes):
        values.append(given[position] if position in given else compute(node, [values[k] for k in node.operands]))
    return values


class ReferenceProgram:
    build_seconds = transfer_seconds = 0.0

    def __init__(self, graph: Graph, inputs: Iterable[Array]) -> None:
        self._graph, self.inputs = graph, [np.array(x, copy=x.flags.writeable or None) for x in inputs]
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
    if all(nodes[k].primitive in ("constant", "index", "input", "number", "reshape") for k in stage.nodes):
        return StageFacts("view")
    reads = {
        k for k in touched(graph, stage._replace(results=())) if k not in stage.nodes or nodes[k].primitive == "input"
    }
    return StageFacts("host", "", flops_of(nodes, stage.nodes), bytes_of(nodes, reads, stage.nodes, stage.results))


def last_uses(graph: Graph) -> dict[int, int]:
    """The last stage that touches each node. An output outlives them all."""
    found = {k: number for number, stage in enumerate(graph.stages) for k in touched(graph, stage)}
    return found | dict.fromkeys(graph.outputs, len(graph.stages))


def touched(graph: Graph, stage: Stage) -> set[int]:
    """The nodes that a stage computes, reads or gives."""
    return {*stage.nodes, *stage.results, *(operand for k in stage.nodes for operand in graph.nodes[k].operands)}


def _restride(node: Node, x: Array) -> Array:
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flatten()
    strides = [step * x.itemsize for step in node.params.steps]
    return np.ndarray(node.shape, x.dtype, flat.view(np.uint8), node.params.offset * x.itemsize, strides)


def _pad(node: Node, x: Array, fill: Array) -> Array:
    result = np.full(node.shape, fill)
    places = [p.low + np.arange(size) * (p.interior + 1) for size, p in zip(x.shape, node.params, strict=True)]
    kept = [(place >= 0) & (place < size) for place, size in zip(places, node.shape, strict=True)]
    result[np.ix_(*(place[keep] for place, keep in zip(places, kept, strict=True)))] = x[np.ix_(*kept)]
    return result


def _combine(combination: Combination, accumulators: Sequence[Array], elements: Sequence[Array]) -> list[Array]:
    """A scalar body, on whole arrays at once."""
    values = evaluate(combination.body, [*accumulators, *elements])
    return [np.broadcast_to(values[k], elements[0].shape) for k in combination.body.outputs]


def _put(node: Node, x: Array, offsets: Array, updates: Array) -> Array:
    result, offsets, updates = x.flatten(), offsets.reshape(-1), updates.reshape(-1)
    inside = np.flatnonzero((offsets >= 0) & (offsets < x.size))
    order = inside[np.argsort(offsets[inside], kind="stable")]
    # An update waits for the earlier ones at its offset, so go in rounds in which no offset repeats.
    rounds = np.arange(order.size) - np.searchsorted(offsets[order], offsets[order])
    for chosen in np.split(order[np.argsort(rounds, kind="stable")], np.cumsum(np.bincount(rounds))[:-1]):
        result[offsets[chosen]] = _combine(node.params, [result[offsets[chosen]]], [updates[chosen]])[0]
    return result.reshape(x.shape)


def _reduce(node: Node, *operands: Array) -> Array:
    count = len(operands) // 2
    rows = [x.reshape(*node.shape, -1) for x in operands[:count]]
    while (length := rows[0].shape[-1]) > 1:  # neighbours pair up, which keeps the order
        paired = _combine(node.params, [x[..., : length - 1 : 2] for x in rows], [x[..., 1::2] for x in rows])
        rows = (
            [np.concatenate([p, x[..., -1:]], -1) for p, x in zip(paired, rows, strict=True)] if length % 2 else paired
        )
    return _combine(node.params, operands[count:], [x[..., 0] for x in rows])[node.params.output]


def _matmul(node: Node, a: Array, b: Array) -> Array:
    working = scalars.working_type(node.dtype)
    return np.matmul(np.ascontiguousarray(a, working), np.ascontiguousarray(b, working)).astype(node.dtype, copy=False)


_RULES: dict[str, Callable[..., Array]] = {
    "arange": lambda node: np.arange(node.shape[0]).astype(node.dtype),
    "concatenate": lambda node, *parts: np.concatenate(parts, node.params),
    "constant": lambda node: node.params,
    "index": lambda node, x: x,
    "keep": lambda node, x: np.ascontiguousarray(x).reshape(node.shape),
    "map": lambda node, *operands: scalars.evaluate(node.params, list(operands), node.dtype),
    "matmul": _matmul,
    "number": lambda node: node.params,
    "pad": _pad,
    "poison": lambda node, x, condition: x,
    "put": _put,
    "reduce": _reduce,
    "reshape": lambda node, x: x.reshape(node.shape),
    "restride": _restride,
    "take": lambda node, x, offsets: np.asarray(x.reshape(-1).take(offsets, mode="clip")),
}
