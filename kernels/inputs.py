"""Inputs for a graph: their shapes, the ranges that their uses allow, and seeded values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ir.core import Value
from ir.types import Type
from kernels.graph import Graph
from kernels.primitives import MOVES, constant, placeholder
from kernels.scalars import convert
from kernels.tensor import BOOL, Array, DType, Shape, Tensor, Unsupported, is_integer

_MOVES = (*MOVES, "take")
_NEED_POSITIVE = ("log", "rsqrt", "sqrt")
_KEEP_POSITIVE = ("add", "convert")


class Feeder:
    """Makes each input once. What a type leaves open is filled with `rank` axes of `size`. `resized` swaps sizes.

    With several replicas, a first axis holds the input of each. A `pinned` value is a constant instead.
    """

    def __init__(
        self,
        given: Mapping[Value, Array] = {},
        size: int = 2,
        rank: int = 1,
        resized: Mapping[int, int] = {},
        replicas: int = 1,
        pinned: Mapping[Value, Array] = {},
    ) -> None:
        self.inputs: dict[Value, Tensor] = {}
        self._given, self._size, self._rank, self._resized = given, size, rank, resized
        self._replicas, self.pinned = replicas, pinned

    def __call__(self, value: Value, hint: Type) -> Tensor:
        if value in self.pinned:
            return constant(self.pinned[value])
        if value not in self.inputs:
            array = self._given.get(value)
            self.inputs[value] = self._generic(value, hint) if array is None else placeholder(array.shape, array.dtype)
        return self.inputs[value]

    def _generic(self, value: Value, hint: Type) -> Tensor:
        stated = stated_type(value)
        dtype = stated.dtype or hint.dtype
        if dtype is None:
            raise Unsupported(f"there is no way to make an input of type {hint}")
        shape = hint.shape if stated.shape is None or (hint.is_static and stated.admits(hint.shape)) else stated.shape
        sizes = [self._size] * self._rank if shape is None else [self._size if n is None else n for n in shape]
        if self._replicas > 1 and shape is not None and not value.type.is_resource:
            sizes.insert(0, self._replicas)
        return placeholder([self._resized.get(size, size) for size in sizes], dtype)


def stated_type(value: Value) -> Type:
    """The type of an input. A variable's comes from its handle or, failing that, from what reads it."""
    if not value.type.is_resource:
        return value.type
    readers = (user.results[0].type for user in value.users if user.name == "tf.ReadVariableOp" and user.results)
    types = [type for type in (value.type.subtype, *readers) if type]
    return max(types, key=lambda type: (type.is_static, type.shape is not None), default=Type.tensor(None, "none"))


@dataclass
class Domain:
    bounds: Array | None = None  # of an index: each element lies from 0 up to its bound
    is_positive: bool = False


def domains(graph: Graph) -> list[Domain]:
    """What each input's uses ask of it, found by walking back from them."""
    found = [Domain() for _ in graph.nodes]
    for position in reversed(range(len(graph.nodes))):
        node, domain = graph.nodes[position], found[position]
        function = node.params if node.primitive == "map" else ""
        bounds = _tighter(domain.bounds, node.params if node.primitive == "index" else None)
        is_positive = function in _NEED_POSITIVE or (
            domain.is_positive and (node.primitive in _MOVES or function in _KEEP_POSITIVE)
        )
        for number, operand in enumerate(node.operands):
            source = graph.nodes[operand]
            found[operand].is_positive |= is_positive
            if bounds is not None and is_integer(source.dtype) and (function or node.primitive in _MOVES):
                if not (node.primitive == "take" and number):
                    is_aligned = source.shape[-1:] == node.shape[-1:] and node.primitive != "restride"
                    passed = bounds if is_aligned else bounds.min(initial=2**31)
                    found[operand].bounds = _tighter(found[operand].bounds, np.asarray(passed))
    return [found[position] for position in graph.inputs]


def _tighter(a: Array | None, b: Array | None) -> Array | None:
    return a if b is None else b if a is None else np.minimum(a, b)


def indices_below(bounds: Array, shape: Shape, dtype: DType, random: np.random.Generator) -> Array:
    return convert(np.asarray(np.floor(random.random(shape) * bounds)), dtype)


def generate(shape: Shape, dtype: DType, domain: Domain, random: np.random.Generator) -> Array:
    """Values on the scale of trained weights, so that a deep model's results stay finite."""
    if domain.bounds is not None:
        return indices_below(domain.bounds, shape, dtype, random)
    if dtype == BOOL or is_integer(dtype):
        return np.asarray(random.integers(*((0, 2) if dtype == BOOL else (1, 8)), shape)).astype(dtype)
    values = np.asarray(random.random(shape, np.float32))
    if domain.is_positive:
        values += 0.5
    else:
        is_weight = len(shape) > 1 and math.prod(shape) > 256
        values -= 0.5
        values *= 2 * math.sqrt(3 / math.prod(shape[:-1])) if is_weight and shape[0] > 1 else 2
    return values.astype(dtype, copy=False)
