"""Draws the trials of one search, suited to what the paths so far have shown of each input's uses."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from explorer.checking.searching.styles import STYLES, TRAINED, Style, drawn
from explorer.checking.tracing.paths import Paths
from explorer.checking.tracing.trial import Trial
from ir.core import Value
from kernels.primitives.dtypes import Array, DType, Shape, is_integer
from kernels.primitives.graph import Graph
from kernels.primitives.nodes import Constant, Node
from kernels.primitives.scalars import kind_of
from kernels.runtime.inputs import Domain, domains

_MANY_INPUTS = 6  # With more, it is taken for a model, which a wild value in each input would only saturate.
_MOST_PINNED = 16  # An input that is a shape, an axis or a count has at most so many elements.
_MOST_CONSTANTS = 64


class Sampler:
    def __init__(self, paths: Paths) -> None:
        self._paths, self.random = paths, np.random.default_rng(0)
        self.constants: Sequence[float] = [0, 1]
        self._domains: dict[int, Domain] = {}
        self._surveyed = 0
        self._valid: list[dict[int, Array]] = []  # The original accepted these values of the deciding inputs.
        self._pins = 0

    def trial(self, number: int) -> Trial:
        """Makes a trial. In the first round all inputs share a style, and later rounds also mix styles."""
        self._survey()
        style = STYLES[number % len(STYLES)]
        is_mixed = number // len(STYLES) % 2 == 1 and style.kind == "unusual"
        return Trial(self._paths.numbering, partial(self._draw, style, is_mixed), style.kind, self._pinned())

    def domain(self, number: int) -> Domain:
        return self._domains.get(number, Domain())

    def accept(self, trial: Trial) -> None:
        """Notes that the original ran on this trial."""
        if pinned := {k: trial.inputs[k] for k in self.pinnable() if k in trial.inputs}:
            self._valid.append(pinned)

    def _draw(self, style: Style, is_mixed: bool, number: int) -> Array:
        node, source = self._paths.numbering.nodes[number], self._paths.input_at(number)
        if source.is_token:
            return np.asarray(self.random.integers(0, 1 << 63, node.shape), node.dtype)
        style = diluted(style, len(self._paths.inputs.by_role), node.dtype, self.random)
        if is_mixed and style is not TRAINED and self.random.random() < 0.6:
            finite = [each for each in STYLES if each.kind != "special"]
            style = finite[self.random.integers(len(finite))]
        values = drawn(style, node.shape, node.dtype, self.domain(number), self.constants, self.random)
        return self.admissible(number, values)

    def admissible(self, number: int, values: Array) -> Array:
        return admissible(self._paths.input_at(number).value, values)

    def _survey(self) -> None:
        """Collects the inputs' domains and the constants again, if new paths have added enough nodes."""
        numbering = self._paths.numbering
        if len(numbering.nodes) <= 1.2 * self._surveyed:
            return
        self._surveyed = len(numbering.nodes)
        inputs = [k for k, node in enumerate(numbering.nodes) if node.is_input]
        self._domains = dict(zip(inputs, domains(Graph(numbering.nodes, inputs)), strict=True))
        self.constants = constants_in(numbering.nodes)

    def pinnable(self) -> list[int]:
        """Returns the inputs that are a shape, an axis or a count."""
        nodes = self._paths.numbering.nodes
        return [
            k
            for k in sorted(self._paths.deciding)
            if is_integer(nodes[k].dtype) and math.prod(nodes[k].shape) <= _MOST_PINNED
        ]

    def _pinned(self) -> dict[int, Array]:
        """Picks the shapes and axes of a trial. Few are valid, so it tries likely ones and varies those that work."""
        numbers, nodes = self.pinnable(), self._paths.numbering.nodes
        if not numbers:
            return {}
        shapes = [*self._paths.subject.shapes[:3], *(each.tensor.shape for each in self._paths.inputs.by_role.values())]
        counts = [n + step for n in self._paths.subject.counts.stated[:8] for step in (0, 1, 2)]
        likely: list[Shape] = [(1,), (0,), (2,), (0, 1, 2, 3, 4, 5), *filter(None, shapes), (-1,), (3,), (5,), (9,)]
        likely = list(dict.fromkeys([*likely, *((n,) for n in counts)]))

        def pin(k: int, choice: int) -> Array:
            size = math.prod(nodes[k].shape)
            if choice < len(likely):
                values = np.resize(likely[choice], size)
            elif choice % 2 and size > 1:
                values = self.random.permutation(size)
            else:
                values = self.random.integers(-2, 8, size)
            return values.reshape(nodes[k].shape).astype(nodes[k].dtype)

        self._pins += 1
        if self._pins % 2 and self._pins // 2 < len(likely) + 2:
            return {k: pin(k, self._pins // 2) for k in numbers}
        pinned = {k: pin(k, int(self.random.integers(len(likely) + 4))) for k in numbers}
        if self._valid:
            varied = numbers[self.random.integers(len(numbers))] if self.random.random() < 0.5 else None
            accepted = self._valid[self.random.integers(len(self._valid))]
            pinned |= {k: values for k, values in accepted.items() if k != varied}
        return pinned


def diluted(style: Style, input_count: int, dtype: DType, random: np.random.Generator) -> Style:
    """Returns the style for one input. Most of a model's many floats stay at a trained scale."""
    is_model = input_count > _MANY_INPUTS and kind_of(dtype) == "f"
    return TRAINED if is_model and random.random() > max(0.25, 3 / input_count) else style


def admissible(value: Value, values: Array) -> Array:
    """Clamps the values of a quantized input, whose type may use only some of its integers."""
    scheme = value.type.quantization
    return np.asarray(np.clip(values.astype(np.int64), *scheme.limits)).astype(values.dtype) if scheme else values


def constants_in(nodes: Iterable[Node]) -> list[float]:
    numbers: list[float] = []
    for node in nodes:
        if isinstance(node.primitive, Constant) and node.dtype.kind != "b" and node.primitive.value.size <= 64:
            numbers += [x.real for x in node.primitive.value.reshape(-1)[:4].tolist()]
    return list(dict.fromkeys([0, 1, *filter(math.isfinite, numbers)]))[:_MOST_CONSTANTS]
