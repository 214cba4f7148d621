"""The inputs that the two sides share, at one choice of the sizes that their types leave open."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from ir.builtin.types import Shape as OpenShape
from ir.builtin.types import Type
from ir.core import Value
from kernels.primitives.tensor import DType, Shape, Tensor, Unsupported
from kernels.runtime.inputs import input_type

_TOKEN = np.dtype(np.uint64)


class Sizes(NamedTuple):
    """Open axes take their sizes from `pattern`, which is lined up with each shape's last axis and repeats."""

    pattern: tuple[int, ...] = (3,)
    rank: int = 2  # of an unranked input
    axes: Mapping[tuple[Hashable, int], int] = {}  # exceptions, by an input's role and the axis
    ranks: Mapping[Hashable, int] = {}  # exceptions, by an input's role
    resized: Mapping[int, int] = {}  # swaps any size, even a static one

    def shape(self, role: Hashable, stated: OpenShape | None) -> Shape:
        stated = (None,) * self.ranks.get(role, self.rank) if stated is None else stated
        shape = []
        for axis, size in enumerate(stated):
            if size is None:
                size = self.axes.get((role, axis), self.pattern[(axis - len(stated)) % len(self.pattern)])
            shape.append(self.resized.get(size, size))
        return tuple(shape)


class SharedName(NamedTuple):
    """The role of a variable that any code can find."""

    container: str
    name: str


class Input(NamedTuple):
    value: Value
    tensor: Tensor
    is_token: bool = False  # It stands for something that holds no numbers, such as a string or a memref.
    maker: str = ""  # why the op that makes it could not run, if it is no real input


class Inputs:
    """An input's role is what it has in common with its counterpart on the other side."""

    def __init__(self, sizes: Sizes, replicas: int) -> None:
        self.sizes, self._replicas = sizes, replicas
        self.by_role: dict[Hashable, Input] = {}
        self.stated: dict[Hashable, OpenShape | None] = {}

    @property
    def unranked(self) -> list[Hashable]:
        return [role for role, shape in self.stated.items() if shape is None]

    @property
    def open_axes(self) -> list[tuple[Hashable, int]]:
        shapes = {
            role: [None] * self.by_role[role].tensor.rank if shape is None else shape
            for role, shape in self.stated.items()
        }
        return [(role, axis) for role, shape in shapes.items() for axis, size in enumerate(shape) if size is None]

    @property
    def open_sizes(self) -> list[int]:
        return [self.by_role[role].tensor.shape[axis] for role, axis in self.open_axes]

    @property
    def is_open(self) -> bool:
        return any(shape is None or None in shape for shape in self.stated.values())

    def tensor(self, role: Hashable, value: Value, hint: Type, maker: str = "") -> Tensor:
        if role not in self.by_role:
            shape, dtype = input_type(value, hint, self._replicas)
            self.stated[role] = shape
            self.by_role[role] = Input(value, _placeholder(role, self.sizes.shape(role, shape), dtype), False, maker)
        first = self.by_role[role].value
        if not first.type.is_compatible(value.type):
            raise Unsupported(f"its input {first.name} was {first.type} and is now {value.type}")
        return self.by_role[role].tensor

    def token(self, role: Hashable, value: Value, maker: str = "") -> Tensor:
        return self.by_role.setdefault(role, Input(value, _placeholder(role, (), _TOKEN), True, maker)).tensor


def _placeholder(role: Hashable, shape: Shape, dtype: DType) -> Tensor:
    return Tensor("input", (), role, shape, dtype)
