"""Runs a graph on the NumPy reference, and notes for each NaN and infinity which op it started at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ir.analysis.constants import is_constant
from kernels.lowering.tracer import Origin
from kernels.primitives.builders import MOVES
from kernels.primitives.graph import Graph, Node, Stage
from kernels.primitives.scalars import kind_of
from kernels.primitives.tensor import Array
from kernels.reference import interpreter

# An element's blame is the number of a culprit. Within an op, `_MADE + n` says that the op itself made the element,
# from an infinity of culprit n or, with 0, from finite numbers. Where several meet, the least is the earliest.
_MADE, FINITE = 1 << 30, (1 << 31) - 1
_BLAME = np.dtype(np.int32)


class Culprit(NamedTuple):
    """An op that made a value that is not finite, or was the first to take one from an input or a constant."""

    at: Origin | None  # None for an input itself
    source: str = ""  # the input or constant that it passes on
    infinity: "Culprit | None" = None  # where the infinity that it made a NaN of started
    is_source: bool = False

    @property
    def is_constant(self) -> bool:
        return self.is_source and self.at is not None


class Blamer:
    def __init__(self) -> None:
        self.culprits = [Culprit(None)]
        # These go by the id of an array, which is held so that it stays its own.
        self._blames: dict[int, tuple[Array, Array]] = {}

    def blame_of(self, array: Array) -> Array | None:
        """For an output of `run`, if it is not all finite."""
        return self._blames.get(id(array), (None, None))[1]

    def run(self, graph: Graph, inputs: Sequence[tuple[str, Array]], origins: Sequence[Origin]) -> list[Array]:
        """Each input comes with its name, and may be an output of an earlier run."""
        nodes, values, blames = graph.nodes, dict[int, Array](), dict[int, Array]()
        for k, (name, array) in zip(graph.inputs, inputs, strict=True):
            values[k] = array
            if (blame := self.blame_of(array)) is not None:
                blames[k] = blame
            elif (bad := _not_finite(array)).any():
                blames[k] = np.where(bad, self._added(Culprit(None, f"the input {name}", is_source=True)), FINITE)
        last_use = interpreter.last_uses(graph)
        fixed: set[int] = set()
        for number, stage in enumerate(graph.stages):
            for k in (k for k in stage.nodes if k not in values):
                operands = [values[operand] for operand in nodes[k].operands]
                values[k] = interpreter.compute(nodes[k], operands)
                if fixed.issuperset(nodes[k].operands):
                    fixed.add(k)
                is_decided_by_nan = not _is_inexact(values[k]) and not blames.keys().isdisjoint(nodes[k].operands)
                if is_decided_by_nan or _not_finite(values[k]).any():
                    own = [
                        blames.get(j, np.broadcast_to(_BLAME.type(FINITE), nodes[j].shape)) for j in nodes[k].operands
                    ]
                    blames[k] = self._chosen_by_nan(
                        nodes[k], own, values[k], _blamed(nodes[k], operands, own, values[k])
                    )
                    if (blames[k] == FINITE).all():
                        del blames[k]
            for k in stage.results if number < len(origins) else ():
                if k in blames and k in stage.nodes:
                    blame = _through_bits(graph, stage, k, values, blames)
                    blames[k] = self._settled(blame, origins[number], k in fixed)
            for k in interpreter.touched(graph, stage):
                if last_use[k] == number:
                    values.pop(k, None)
                    blames.pop(k, None)
        outputs = [np.array(values[k]) for k in graph.outputs]
        self._blames.update((id(x), (x, blames[k])) for k, x in zip(graph.outputs, outputs, strict=True) if k in blames)
        return outputs

    def _chosen_by_nan(self, node: Node, blames: list[Array], value: Array, blame: Array) -> Array:
        """A library answers a NaN by selecting a constant one. What made the first is to blame for the second."""
        if node.primitive != "map" or node.params != "select" or not _is_inexact(value):
            return blame
        constants = [
            number for number in np.unique(blame).tolist() if number < _MADE and self.culprits[number].is_constant
        ]
        is_answer = is_nan(value) & (blames[0] < FINITE) & (np.isin(blame, constants) | (blame == _MADE))
        return np.where(is_answer, blames[0], blame)

    def _settled(self, blame: Array, at: Origin, is_fixed: bool) -> Array:
        """Makes a culprit of an op, for the elements that it made or was the first to take from a source."""
        numbers, places = np.unique(blame, return_inverse=True)
        for position, number in enumerate(numbers.tolist()):
            if number == FINITE:
                continue
            if is_constant(at.op):
                numbers[position] = self._added(Culprit(at, "a constant", is_source=True))
            elif number >= _MADE:
                numbers[position] = self._added(Culprit(at, infinity=self.culprits[number - _MADE]))
            elif self.culprits[number].is_source and not is_fixed:
                numbers[position] = self._added(Culprit(at, self.culprits[number].source))
        return np.asarray(numbers[places]).reshape(blame.shape)

    def _added(self, culprit: Culprit) -> np.int32:
        self.culprits.append(culprit)
        return np.int32(len(self.culprits) - 1)


def is_nan(x: Array) -> Array:
    return np.asarray(x != x)


def _is_inexact(x: Array) -> bool:
    return kind_of(x.dtype) in "fc"


def _not_finite(x: Array) -> Array:
    return np.asarray(~np.isfinite(x)) if _is_inexact(x) else np.zeros((), bool)


def _blamed(node: Node, operands: list[Array], blames: list[Array], value: Array) -> Array:
    if node.primitive in (*MOVES, "take"):
        moved = [blames[0], operands[1]] if node.primitive == "take" else blames
        return interpreter.compute(node._replace(dtype=_BLAME), [np.array(x, order="C") for x in moved])
    if node.primitive == "map" and node.params == "select":
        picked = np.where(operands[0], blames[1], blames[2])
        return picked if _is_inexact(value) else np.minimum(picked, blames[0])
    if not _is_inexact(value):  # A truth or an integer is blamed on a NaN that had a say in it.
        pairs = zip(operands, blames, strict=True)
        return _gathered(node, operands, [np.where(is_nan(x), b, FINITE) if _is_inexact(x) else b for x, b in pairs])
    blames = [b if _is_inexact(x) else np.full(x.shape, FINITE, _BLAME) for x, b in zip(operands, blames, strict=True)]
    nans, infinities = (
        _gathered(
            node, operands, [np.where(is_nan(x) == wanted, b, FINITE) for x, b in zip(operands, blames, strict=True)]
        )
        for wanted in (True, False)
    )
    made_nan = _MADE + np.where(infinities < _MADE, infinities, 0)
    blame = np.where(is_nan(value), np.where(nans < FINITE, nans, made_nan), np.minimum(infinities, _MADE))
    return np.where(_not_finite(value), blame, FINITE).astype(_BLAME)


def _gathered(node: Node, operands: list[Array], blames: list[Array]) -> Array:
    """The earliest blame among the elements that each element of the result is computed from."""
    if node.primitive == "matmul":
        return np.asarray(np.minimum(blames[0].min(2)[:, :, None], blames[1].min(1)[:, None, :]))
    if node.primitive == "put":
        merged, offsets = blames[0].flatten(), operands[1]
        inside = (offsets >= 0) & (offsets < merged.size)
        np.minimum.at(merged, offsets[inside], blames[2][inside])
        return merged.reshape(node.shape)
    if node.primitive == "reduce":
        blames = [x.reshape(*node.shape, -1).min(-1, initial=FINITE) if x.ndim else x for x in blames]
    merged = np.full(node.shape, FINITE, _BLAME)
    for blame in blames:
        merged = np.minimum(merged, blame)
    return np.asarray(merged)


def _through_bits(graph: Graph, stage: Stage, result: int, values: dict[int, Array], blames: dict[int, Array]) -> Array:
    """A definition may hand on a NaN as an integer, or answer one with a constant. The op has not made that NaN."""
    blame = blames[result]
    for k in interpreter.touched(graph, stage):
        if k in blames and (k not in stage.nodes or graph.nodes[k].primitive == "input"):
            if graph.nodes[k].shape not in ((), blame.shape):
                continue
            taken = np.where(is_nan(values[k]), blames[k], FINITE)
            blame = np.where((blame >= _MADE) & is_nan(values[result]), np.minimum(blame, taken), blame)
    return blame
