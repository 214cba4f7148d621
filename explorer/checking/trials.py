"""The inputs that a step is tried on. Each style is aimed at one way in which patterns go wrong."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from explorer.checking.sides import Sides
from kernels.inputs import indices_below
from kernels.scalars import convert
from kernels.tensor import Array, DType, Shape, finite_limits, is_float

_ELEMENTS_PER_STYLE = 256  # small inputs are drawn again until there have been about this many
_MOST_ROUNDS = 16

Style = Callable[[np.random.Generator, Shape], Array]


class Trial(NamedTuple):
    inputs: list[Array]
    kind: str = "ordinary"  # or "tame" if all are positive and near 1, or "extreme"


def trials(sides: Sides) -> Iterator[Trial]:
    nodes = [sides.before.nodes[position] for position in sides.before.inputs]
    thresholds = _thresholds(sides)
    styles: list[Style] = [
        lambda random, shape: random.uniform(1, 4, shape),
        lambda random, shape: random.integers(-2, 3, shape),  # ties, zeros and negatives
        lambda random, shape: random.integers(1, 4, shape),  # ties within the domain of log and division
        lambda random, shape: random.integers(-16, 17, shape) / 2,  # ties for rounding, and both sides of relu6
        lambda random, shape: random.normal(0, 1, shape),
        lambda random, shape: random.uniform(1, 9, shape) * random.choice([-1, 1], shape),  # signs, but no zeros
        lambda random, shape: random.normal(0, 1, shape) * 10.0 ** random.integers(-2, 4, shape),
        lambda random, shape: random.normal(0, 0.003, shape),  # where an epsilon matters
        lambda random, shape: (
            random.choice(thresholds, shape) * random.choice([1, 1, 0.5, 2], shape) + random.integers(-1, 2, shape)
        ),
    ]
    random = np.random.default_rng(0)
    largest = max((math.prod(node.shape) for node in nodes), default=_ELEMENTS_PER_STYLE)
    rounds = min(_MOST_ROUNDS, -(-_ELEMENTS_PER_STYLE // max(largest, 1)))

    def draw(values: Callable[[Shape, DType], Array], repeats_indices: bool) -> list[Array]:
        return [
            values(node.shape, node.dtype)
            if domain.bounds is None
            else _indices(domain.bounds, node.shape, node.dtype, random, repeats_indices)
            for node, domain in zip(nodes, sides.domains, strict=True)
        ]

    for attempt in range(rounds):
        for number, style in enumerate(styles):
            inputs = draw(partial(_as, style, random), repeats_indices=(number + attempt) % 2 == 1)
            yield Trial(inputs, "ordinary" if number else "tame")
    for _ in range(rounds):
        yield Trial(draw(lambda shape, dtype: _extremes(dtype)[random.integers(0, 8, shape), ...], False), "extreme")


def _as(style: Style, random: np.random.Generator, shape: Shape, dtype: DType) -> Array:
    values = np.asarray(style(random, shape), np.float64)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind == "c":
        return np.asarray(values + 1j * style(random, shape)).astype(dtype)
    with np.errstate(over="ignore"):
        return np.asarray(convert(np.asarray(np.abs(values)) if dtype.name.startswith("u") else values, dtype))


def _indices(bounds: Array, shape: Shape, dtype: DType, random: np.random.Generator, repeats: bool) -> Array:
    indices = indices_below(bounds, shape, dtype, random)
    if not repeats or not indices.size:
        return indices
    vectors = indices.reshape(-1, bounds.size)
    return vectors[random.integers(0, max(1, len(vectors) // 2), len(vectors))].reshape(shape)


def _thresholds(sides: Sides) -> list[float]:
    """The step's own constants, since a comparison with one of them changes its answer there."""
    constants = (
        node.params for graph in (sides.before, sides.after) for node in graph.nodes if node.primitive == "constant"
    )
    numbers = {float(np.real(number)) for array in constants for number in array.reshape(-1)[:4]}
    return sorted({0.0, *(number for number in numbers if abs(number) < 1e6)})


def _extremes(dtype: DType) -> Array:
    low, high = finite_limits(dtype)
    if is_float(dtype) or dtype.kind == "c":
        with np.errstate(all="ignore"):
            return np.array([math.nan, math.inf, -math.inf, 0.0, -0.0, 1, low, high]).astype(dtype)
    return np.array([low, high, low, high, 0, 1, max(low, -1), 1]).astype(dtype)
