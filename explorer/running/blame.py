"""Runs a graph on the NumPy reference, and notes for each NaN and infinity which op it started at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ir.analysis.constants import is_constant
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph, Stage
from kernels.primitives.nodes import Node, Take
from kernels.primitives.scalars import kind_of
from kernels.reference import interpreter
from kernels.reference.dependence import propagate
from kernels.runtime.cancellation import raise_if_cancelled

# An element's blame is the number of a culprit. Within an op, `_MADE + n` says that the op itself made the element,
# from an infinity of culprit n or, with 0, from finite numbers. Where several meet, the least is the earliest.
_MADE, FINITE = 1 << 30, (1 << 31) - 1
_NO_BLAME = np.int32(FINITE)


class Culprit(NamedTuple):
    """A Culprit is an op that made a NaN or an infinity, or was the first to take one from an input or a constant."""

    at: StageOrigin | None  # It is None for an input itself.
    source: str = ""  # This names the input or constant that it passes on.
    infinity: "Culprit | None" = None  # If it made a NaN of an infinity, that infinity started here.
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
        """Returns the blame of each element of an output of `run`, or None if all are finite."""
        return self._blames.get(id(array), (None, None))[1]

    def run(self, graph: Graph, inputs: Sequence[tuple[str, Array]], origins: Sequence[StageOrigin]) -> list[Array]:
        """Runs a graph and returns its outputs. Each input has a name, and may be an output of an earlier run."""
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
            raise_if_cancelled()
            for k in (k for k in stage.nodes if k not in values):
                operands = [values[operand] for operand in nodes[k].operands]
                values[k] = interpreter.compute(nodes[k], operands)
                if fixed.issuperset(nodes[k].operands):
                    fixed.add(k)
                is_decided_by_nan = not _is_inexact(values[k]) and not blames.keys().isdisjoint(nodes[k].operands)
                if is_decided_by_nan or _not_finite(values[k]).any():
                    own = [blames.get(j, np.broadcast_to(_NO_BLAME, nodes[j].shape)) for j in nodes[k].operands]
                    blame = _blamed(nodes[k], operands, own, values[k])
                    blame = self._chosen_by_nan(nodes[k], own, values[k], blame)
                    if (blame != FINITE).any():
                        blames[k] = blame
            for k in stage.results:
                if number < len(origins) and k in blames and k in stage.nodes:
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
        """Blames a NaN that a select picks on the NaN behind its condition, as libraries answer one with another."""
        if node.function != "select" or not _is_inexact(value):
            return blame
        constants = [
            number for number in np.unique(blame).tolist() if number < _MADE and self.culprits[number].is_constant
        ]
        is_answer = is_nan(value) & (blames[0] < FINITE) & (np.isin(blame, constants) | (blame == _MADE))
        return np.where(is_answer, blames[0], blame)

    def _settled(self, blame: Array, at: StageOrigin, is_fixed: bool) -> Array:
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
    """Returns the blame of each element of a node, given those of its operands."""

    def earliest(marks: list[Array]) -> Array:
        return propagate(node, operands, marks, np.minimum, _NO_BLAME)

    if node.primitive.only_moves or isinstance(node.primitive, Take):
        return earliest(blames)
    if node.function == "select":
        return earliest(blames) if _is_inexact(value) else np.minimum(earliest(blames), blames[0])
    pairs = list(zip(operands, blames, strict=True))
    if not _is_inexact(value):  # A boolean or an integer is blamed on a NaN that had a say in it.
        return earliest([np.where(is_nan(x), blame, FINITE) if _is_inexact(x) else blame for x, blame in pairs])
    nans = earliest([np.where(is_nan(x), blame, FINITE) for x, blame in pairs])
    infinities = earliest([np.where(~is_nan(x) & _is_inexact(x), blame, FINITE) for x, blame in pairs])
    made_nan = _MADE + np.where(infinities < _MADE, infinities, 0)
    blame = np.where(is_nan(value), np.where(nans < FINITE, nans, made_nan), np.minimum(infinities, _MADE))
    return np.where(_not_finite(value), blame, FINITE).astype(_NO_BLAME.dtype)


def _through_bits(graph: Graph, stage: Stage, result: int, values: dict[int, Array], blames: dict[int, Array]) -> Array:
    """Blames an op's NaN on its operand's, which a definition may pass as an integer or answer with a constant."""
    blame = blames[result]
    for k in interpreter.touched(graph, stage):
        if k in blames and (k not in stage.nodes or graph.nodes[k].is_input):
            if graph.nodes[k].shape not in ((), blame.shape):
                continue
            taken = np.where(is_nan(values[k]), blames[k], FINITE)
            blame = np.where((blame >= _MADE) & is_nan(values[result]), np.minimum(blame, taken), blame)
    return blame
