"""Makes the inputs that the two sides share, at one choice of the sizes that their types leave dynamic."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from ir.builtin.types import Shape as OpenShape
from ir.builtin.types import Type
from ir.core import Value
from kernels.primitives.builders import placeholder
from kernels.primitives.dtypes import Shape, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.runtime.inputs import input_type

_TOKEN = np.dtype(np.uint64)


class Sizes(NamedTuple):
    """A Sizes is one choice of all dynamic sizes. Its `pattern` is aligned with each shape's last axis, and repeats."""

    pattern: tuple[int, ...] = (3,)
    rank: int = 2  # This is the rank of an unranked input.
    axes: Mapping[tuple[Hashable, int], int] = {}  # These override `pattern`, by an input's role and the axis.
    ranks: Mapping[Hashable, int] = {}  # These override `rank`, by an input's role.
    resized: Mapping[int, int] = {}  # This replaces any size, even a static one.

    def shape(self, role: Hashable, stated: OpenShape | None) -> Shape:
        """Returns the static shape of an input."""
        if stated is None:
            stated = (None,) * self.ranks.get(role, self.rank)
        shape = []
        for axis, size in enumerate(stated):
            if size is None:
                size = self.axes.get((role, axis), self.pattern[(axis - len(stated)) % len(self.pattern)])
            shape.append(self.resized.get(size, size))
        return tuple(shape)


class SharedName(NamedTuple):
    """A SharedName is the role of a variable that any code can find."""

    container: str
    name: str


class Input(NamedTuple):
    """An Input is a value that both sides take as given, with the placeholder that stands for it."""

    value: Value
    tensor: Tensor
    is_token: bool = False  # It stands for something that holds no numbers, such as a string or a pointer.
    unknown_reason: str = ""  # If it is no real input, this says why the op that makes it cannot run.


class SharedInputs:
    """Holds the inputs by role, which is what an input has in common with its counterpart on the other side."""

    def __init__(self, sizes: Sizes, replicas: int) -> None:
        self.sizes, self._replicas = sizes, replicas
        self.by_role: dict[Hashable, Input] = {}
        self.stated: dict[Hashable, OpenShape | None] = {}

    @property
    def unranked(self) -> list[Hashable]:
        return [role for role, shape in self.stated.items() if shape is None]

    @property
    def open_axes(self) -> list[tuple[Hashable, int]]:
        """Returns each dynamic axis, as the role of its input and its number."""
        axes = []
        for role, shape in self.stated.items():
            rank = self.by_role[role].tensor.rank if shape is None else len(shape)
            axes += [(role, axis) for axis in range(rank) if shape is None or shape[axis] is None]
        return axes

    @property
    def open_sizes(self) -> list[int]:
        return [self.by_role[role].tensor.shape[axis] for role, axis in self.open_axes]

    @property
    def is_open(self) -> bool:
        return any(shape is None or None in shape for shape in self.stated.values())

    def tensor(self, role: Hashable, value: Value, hint: Type, maker: str = "") -> Tensor:
        """Returns the placeholder of a role, and makes it if it is new."""
        if role not in self.by_role:
            shape, dtype = input_type(value, hint, self._replicas)
            self.stated[role] = shape
            self.by_role[role] = Input(value, placeholder(self.sizes.shape(role, shape), dtype, key=role), False, maker)
        first = self.by_role[role].value
        if not first.type.is_compatible(value.type):
            raise Unsupported(f"its input {first.name} was {first.type} and is now {value.type}")
        return self.by_role[role].tensor

    def exactly(self, role: Hashable, value: Value, maker: str) -> Tensor:
        """Returns the placeholder of a role whose shape follows from those of other inputs."""
        assert value.type.dtype
        tensor = placeholder(value.type.constant_shape(), value.type.dtype, key=role)
        return self.by_role.setdefault(role, Input(value, tensor, False, maker)).tensor

    def token(self, role: Hashable, value: Value, maker: str = "") -> Tensor:
        """Returns the number that stands for the identity of an opaque value."""
        return self.by_role.setdefault(role, Input(value, placeholder((), _TOKEN, key=role), True, maker)).tensor
