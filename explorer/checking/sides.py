"""What is checked, before and after a change, as two graphs on the same inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ir.core import Value
from ir.ordering import sources_first
from kernels.algebra.arrays import full
from kernels.graph import Graph
from kernels.inputs import Domain, Feeder, domains
from kernels.items import Item, TensorList
from kernels.knowing import NeedsValues
from kernels.tensor import Array, Tensor, Unsupported
from kernels.tracer import Tracer, as_tensors


@dataclass
class Pin:
    """Values for the inputs that decide a shape or a branch: `numbers` over and over, or else 0, 1, 2 by `step`."""

    numbers: Sequence[int] = ()
    step: int = 1
    is_used: bool = False

    def __call__(self, input: Tensor) -> Array:
        self.is_used = True
        return np.resize(self.numbers or range(input.size)[:: self.step], input.shape).astype(input.dtype)


class InvalidReplacement(Exception):
    """What was there before can run on some inputs, and its replacement cannot."""


class Lowering(NamedTuple):
    old: Tracer
    new: Tracer
    outputs: list[tuple[Value, Item, Item]]
    old_misfit: str = ""  # a value that is not of the type that the IR states for it
    new_misfit: str = ""


class Subject(Protocol):
    replicas: int
    fits_any_shape: bool  # whether the same change would be made to inputs of other sizes
    shapes: Sequence[Sequence[int]]  # the static ones that its types state, which its open sizes may have to be

    def lower(self, feeder: Feeder) -> Lowering: ...


class Setting(NamedTuple):
    """What is chosen where the IR leaves it open."""

    size: int
    rank: int
    pin: Pin
    resized: Mapping[int, int] = {}


@dataclass(frozen=True)
class Sides:
    before: Graph
    after: Graph
    inputs: list[Value]
    outputs: list[Value]  # the replaced values, then the variables that either side touches
    domains: list[Domain]
    pinned: dict[Value, Array]
    old_misfit: str
    new_misfit: str


def trace_sides(subject: Subject, setting: Setting) -> Sides:
    """An input whose value is needed to go on is made a constant, and the lowering starts again."""
    pinned: dict[Value, Array] = {}
    while True:
        feeder = Feeder({}, setting.size, setting.rank, setting.resized, subject.replicas, pinned)
        try:
            old, new, outputs, *misfits = subject.lower(feeder)
            break
        except NeedsValues as error:
            behind = set(sources_first(error.wanted, lambda tensor: tensor.operands))
            if not (deciding := {v: setting.pin(tensor) for v, tensor in feeder.inputs.items() if tensor in behind}):
                raise Unsupported("a loop in it takes too many turns") from None
            pinned |= deciding
    if old.draws or new.draws:
        raise Unsupported("random numbers cannot be compared")
    pairs = [(value, *pair) for value, *items in outputs for pair in _paired(value, *items)]
    before = old.graph(feeder.inputs.values(), [tensor for _, tensor, _ in pairs])
    after = new.graph(feeder.inputs.values(), [tensor for _, _, tensor in pairs])
    return Sides(before, after, list(feeder.inputs), [value for value, *_ in pairs], domains(before), pinned, *misfits)


def _paired(value: Value, old: Item, new: Item) -> Iterator[tuple[Tensor, Tensor]]:
    """An element of a list that was never written reads as zeros."""
    olds, news = (item.elements if isinstance(item, TensorList) else as_tensors(item) for item in (old, new))
    if len(olds) != len(news):
        raise InvalidReplacement(f"{value.name} held {len(olds)} tensors and now holds {len(news)}")
    for a, b in zip(olds, news, strict=True):
        if like := a or b:
            yield a or full(like.shape, 0, like.dtype), b or full(like.shape, 0, like.dtype)


def pins(shapes: Sequence[Sequence[int]]) -> list[Pin]:
    """Both truths, the first few indices and axes, each stated shape, and two permutations."""
    return [*map(Pin, [[1], [0], [2], *filter(None, shapes[:3])]), Pin(step=1), Pin(step=-1)]
