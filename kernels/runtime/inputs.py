"""Makes the inputs of a graph: works out their shapes and the ranges that their uses allow, and generates values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ir.builtin.types import Shape as OpenShape
from ir.builtin.types import Type
from ir.core import Value
from ir.dialects.traits import Trait
from kernels.primitives.builders import placeholder
from kernels.primitives.dtypes import BOOL, Array, DType, Shape, Unsupported, is_integer
from kernels.primitives.graph import Graph
from kernels.primitives.nodes import AsIndex, Loop, Poison, Restride, Take, regions_of
from kernels.primitives.scalars import convert
from kernels.primitives.tensor import Tensor

_NEED_POSITIVE = ("log", "rsqrt", "sqrt")
_KEEP_POSITIVE = ("add", "convert")


class InputFeeder:
    """Makes each input once. A size that its type leaves open is `size`, and an unranked input is a vector.

    With several replicas, a first axis holds the input of each.
    """

    def __init__(self, given: Mapping[Value, Array] = {}, size: int = 2, replicas: int = 1) -> None:
        self.inputs: dict[Value, Tensor] = {}
        self._given, self._size, self._replicas = given, size, replicas

    def __call__(self, value: Value, hint: Type) -> Tensor:
        if value in self.inputs:
            return self.inputs[value]
        if (array := self._given.get(value)) is not None:
            self.inputs[value] = placeholder(array.shape, array.dtype)
        else:
            shape, dtype = input_type(value, hint, self._replicas)
            if shape is None:
                shape = (None,)
            sizes = [self._size if size is None else size for size in shape]
            self.inputs[value] = placeholder(sizes, dtype)
        return self.inputs[value]


def input_type(value: Value, hint: Type, replicas: int) -> tuple[OpenShape | None, DType]:
    """Returns as much as the IR says of an input's shape, and its element type."""
    stated = stated_type(value)
    dtype = stated.dtype or hint.dtype
    if dtype is None:
        raise Unsupported(f"there is no way to make an input of type {hint}")
    prefers_hint = stated.shape is None or (hint.is_static and stated.admits(hint.shape))
    shape = hint.shape if prefers_hint else stated.shape
    if shape is None and value.producer and value.producer.get("shape") == "#tf_type.shape<>":
        shape = ()  # An old placeholder takes any shape, but its writer may have meant the scalar that it spells.
    if replicas > 1 and shape is not None and not value.type.is_resource:
        return (replicas, *shape), dtype
    return shape, dtype


def stated_type(value: Value) -> Type:
    """Returns the type of an input. A variable's comes from its handle or, failing that, from what reads it."""
    if value.type.container == "memref" and value.type.shape is not None:  # A vector's axes follow the memref's own.
        element = Type.of(value.type.element)
        if element.container == "vector" and element.is_static:
            return Type.tensor(value.type.shape + element.constant_shape(), element.element)
    if not value.type.is_resource:
        return value.type
    readers = (user.results[0].type for user in value.users if user.has_trait(Trait.READS_VARIABLE) and user.results)
    types = [type for type in (value.type.subtype, *readers) if type]
    return max(types, key=lambda type: (type.is_static, type.shape is not None), default=Type.tensor(None, "none"))


@dataclass
class Domain:
    """A Domain says which values suit the uses of a tensor."""

    bounds: Array | None = None  # Each element of an index lies from 0 up to its bound.
    is_positive: bool = False
    is_divisor: bool = False  # Integers are divided by it.

    def narrow(self, other: "Domain") -> None:
        """Makes it suit the uses of another tensor too."""
        self.is_positive |= other.is_positive
        self.is_divisor |= other.is_divisor
        if other.bounds is not None:
            self.bounds = _tighter(self.bounds, other.bounds)


def domains(graph: Graph) -> list[Domain]:
    """Returns the domain of each input, found by a backward pass from its uses."""
    found = [Domain() for _ in graph.nodes]
    for position in reversed(range(len(graph.nodes))):
        node, domain = graph.nodes[position], found[position]
        primitive, function = node.primitive, node.function
        for region in regions_of(primitive):  # A loop or a branch passes its last operands to the region's last inputs.
            own_count = 2 if isinstance(primitive, Loop) else 1
            for operand, inside in zip(node.operands[own_count:][::-1], domains(region)[::-1], strict=False):
                found[operand].narrow(inside)
        bounds = _tighter(domain.bounds, primitive.bounds) if isinstance(primitive, AsIndex) else domain.bounds
        copies = primitive.only_moves or isinstance(primitive, (Poison, Take))
        is_positive = function in _NEED_POSITIVE or (domain.is_positive and (copies or function in _KEEP_POSITIVE))
        divides = function in ("divide", "remainder") and is_integer(node.dtype)
        forwards_divisor = domain.is_divisor and (copies or function in ("bitcast", "convert"))
        for number, operand in enumerate(node.operands):
            source = graph.nodes[operand]
            found[operand].is_divisor |= forwards_divisor or (divides and number == 1)
            found[operand].is_positive |= is_positive
            if bounds is None or not is_integer(source.dtype) or not (function or copies):
                continue
            if isinstance(primitive, Take) and number == 1:  # The bounds of what is gathered are not the offsets'.
                continue
            is_aligned = source.shape[-1:] == node.shape[-1:] and not isinstance(primitive, Restride)
            passed = bounds if is_aligned else bounds.min(initial=2**31)
            found[operand].bounds = _tighter(found[operand].bounds, np.asarray(passed))
    return [found[position] for position in graph.inputs]


def _tighter(old: Array | None, new: Array) -> Array:
    return new if old is None else np.minimum(old, new)


def indices_below(bounds: Array, shape: Shape, dtype: DType, random: np.random.Generator) -> Array:
    return convert(np.asarray(np.floor(random.random(shape) * bounds)), dtype)


def generate(shape: Shape, dtype: DType, domain: Domain, random: np.random.Generator) -> Array:
    """Generates values on the scale of trained weights, so that a deep model's results stay finite."""
    if domain.bounds is not None:
        return indices_below(domain.bounds, shape, dtype, random)
    if dtype == BOOL or is_integer(dtype):
        low, high = (0, 2) if dtype == BOOL else (1, 8)
        return np.asarray(random.integers(low, high, shape)).astype(dtype)
    values = np.asarray(random.random(shape, np.float32))
    if domain.is_positive:
        values += 0.5
    else:
        is_weight = len(shape) > 1 and math.prod(shape) > 256
        values -= 0.5
        values *= 2 * math.sqrt(3 / math.prod(shape[:-1])) if is_weight and shape[0] > 1 else 2
    return values.astype(dtype, copy=False)
