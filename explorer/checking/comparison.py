"""Whether two sides agree on one input, telling a fault from rounding noise and from the edges of arithmetic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.checking.sides import Sides
from explorer.checking.trials import Trial
from kernels import reference
from kernels.graph import Graph, Node
from kernels.primitives import MOVES
from kernels.scalars import SCALAR_FUNCTIONS
from kernels.tensor import BOOL, Array, DType, facts, is_float, is_integer

_F64 = np.dtype(np.float64)
_LIMITS = {"exp": [0], "tanh": [-1, 1]}
_CAN_OVERFLOW = ("add", "subtract", "multiply", "negate", "abs", "power", "convert")


class Difference(NamedTuple):
    is_fault: bool  # and not just an edge
    output: int
    element: tuple[int, ...]
    before: Array
    after: Array


def compare(sides: Sides, trial: Trial) -> Difference | None:
    graphs = (sides.before, sides.after)
    runs = [reference.evaluate(graph, trial.inputs) for graph in graphs]
    worst = None
    for output, positions in enumerate(zip(sides.before.outputs, sides.after.outputs, strict=True)):
        before, after = (values[position] for values, position in zip(runs, positions, strict=True))
        noise = _cancellation_noise(graphs, runs, before.dtype)
        apart = disagreement(before, after, before.dtype, noise)
        if sides.outputs[output].type.quantization:  # rounding in another order may move it by one level
            apart = np.array(np.abs(before.astype(_F64) - after.astype(_F64)) > 1)
        if apart.any() and (is_float(before.dtype) or any(is_float(n.dtype) for n in sides.before.nodes)):
            # What f64 arithmetic makes agree was only rounding, or overflow.
            exact = [_in_float64(graph, trial.inputs)[k] for graph, k in zip(graphs, positions, strict=True)]
            apart &= disagreement(exact[0], exact[1], before.dtype, noise) | ~(_is_finite(before) & _is_finite(after))
        faults = np.zeros_like(apart)
        if apart.any() and trial.kind != "extreme":
            old, new = (_off_domain(graph, run)[k] for graph, run, k in zip(graphs, runs, positions, strict=True))
            # On tame inputs, a replacement has no excuse for leaving its domain.
            faults = apart & ~old & (~new | (trial.kind == "tame" and ~_is_finite(after)))
        if faults.any():
            return Difference(True, output, first_place(faults), before, after)
        if is_float(before.dtype):
            apart |= (before == 0) & (after == 0) & (np.signbit(before) != np.signbit(after))
        if apart.any():
            worst = worst or Difference(False, output, first_place(apart), before, after)
    return worst


def disagreement(want: Array, got: Array, dtype: DType, noise: float = 0.0, slack: float = 1.0) -> Array:
    """Where two results of type `dtype` are further apart than rounding explains."""
    if not is_float(dtype) and dtype.kind != "c":
        return np.array(want != got)
    want, got = (x.astype(np.complex128 if dtype.kind == "c" else _F64) for x in (want, got))
    epsilon = float(facts(dtype).eps)
    relative = slack * (epsilon * 4 if epsilon > 1e-4 else epsilon**0.7)
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.median(sizes[:: max(1, sizes.size // 4096)])) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return np.array(~np.isclose(got, want, relative, max(noise, relative * typical), equal_nan=True))


def first_place(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))


def _is_finite(x: Array) -> Array:
    return np.isfinite(x) if is_float(x.dtype) or x.dtype.kind == "c" else np.ones(x.shape, bool)


def _cancellation_noise(graphs: Sequence[Graph], runs: Sequence[list[Array]], dtype: DType) -> float:
    """A sum near zero still carries the rounding of its terms."""
    if not is_float(dtype):
        return 0.0
    sums = (
        (node, run) for graph, run in zip(graphs, runs, strict=True) for node in graph.nodes if node.primitive == "map"
    )
    terms = (run[k] for node, run in sums if node.params in ("add", "subtract") for k in node.operands)
    sizes = (np.abs(term.reshape(-1)[:1024].astype(_F64)) for term in terms if is_float(term.dtype) and term.size)
    largest = max((float(np.median(np.nan_to_num(size, posinf=0))) for size in sizes), default=0.0)
    return 2 * float(facts(dtype).eps) * largest


def _widened(node: Node) -> Node:
    if node.primitive in ("put", "reduce"):
        body = node.params.body
        node = node._replace(params=node.params._replace(body=replace(body, nodes=list(map(_widened, body.nodes)))))
    return node._replace(dtype=_F64) if is_float(node.dtype) else node


def _in_float64(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """Every node's value with no rounding, but for the conversions that the IR itself asks for."""
    given = dict(zip(graph.inputs, inputs, strict=True))
    values: list[Array] = []
    for position, node in enumerate(graph.nodes):
        operands = [values[k] for k in node.operands]
        if position in given:
            value = given[position]
        elif node.primitive == "map" and node.params in ("convert", "bitcast"):
            source = graph.nodes[node.operands[0]].dtype
            value = reference.compute(node, [operands[0].astype(source)] if node.params == "bitcast" else operands)
        else:
            value = reference.compute(_widened(node), operands)
        values.append(value.astype(_F64) if is_float(value.dtype) else value)
    return values


def _off_domain(graph: Graph, values: list[Array]) -> list[Array]:
    """For each node, the elements that an overflow, or an op outside its domain, has had a part in."""
    masks: list[Array] = []
    for node, value in zip(graph.nodes, values, strict=True):
        operands, tainted = [values[k] for k in node.operands], [masks[k] for k in node.operands]
        if node.primitive in MOVES:
            mask = reference.compute(node._replace(dtype=BOOL), tainted)
        elif node.primitive == "take":
            mask = reference.compute(node._replace(dtype=BOOL), [tainted[0], operands[1]]) | tainted[1]
        elif node.primitive == "map" and node.params == "select":
            mask = tainted[0] | np.where(operands[0], tainted[1], tainted[2])
        elif node.primitive == "map":
            mask = np.logical_or.reduce(tainted) | _leaves_domain(node, operands, value)
        elif node.primitive == "reduce" and node.shape == operands[0].shape:
            # Over no axes, StableHLO leaves it open whether the initial value is applied, and XLA does not apply it.
            mask = tainted[node.params.output] | (value != operands[node.params.output])
        else:
            mask = np.full(node.shape, any(mask.any() for mask in tainted)) | (~_is_finite(value) & bool(operands))
        masks.append(np.asarray(mask))
    return masks


def _leaves_domain(node: Node, operands: list[Array], value: Array) -> Array:
    function = node.params
    if function in _LIMITS and is_float(node.dtype):  # it has lost what told its inputs apart
        return ~_is_finite(value) | (
            np.isin(value.astype(_F64), _LIMITS[function]) & (np.abs(operands[0].astype(_F64)) > 1)
        )
    if function == "atan2":  # on its cut, the sign of a zero decides
        return (operands[0] == 0) & (operands[1] <= 0)
    if not is_integer(node.dtype):
        return ~_is_finite(value) & np.logical_and.reduce([_is_finite(operand) for operand in operands])
    if function in ("divide", "remainder"):
        return operands[1] == 0
    if function.startswith("shift"):
        return (operands[1] < 0) | (operands[1] >= node.dtype.itemsize * 8)
    if function in _CAN_OVERFLOW:
        with np.errstate(all="ignore"):
            unwrapped = SCALAR_FUNCTIONS[function].compute(*(np.real(operand).astype(_F64) for operand in operands))
        return ~np.isclose(np.trunc(unwrapped), value.astype(_F64), rtol=1e-9)
    return np.zeros(node.shape, bool)
