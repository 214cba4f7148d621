"""What a value of the IR can stand for while it is lowered, besides a plain tensor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ir.builtin.types import Type, element_of
from kernels.primitives.tensor import DType, Shape, Tensor


class Variable:
    """A resource variable. Its first value is an input, made when a reader first needs it and can say its type."""

    def __init__(self, first_value: Callable[[Type], Tensor]) -> None:
        self._first_value = first_value
        self.value: Tensor | None = None
        self.writes = 0

    def read(self, hint: Type) -> Tensor:
        self.value = self.value or self._first_value(hint)
        return self.value

    def read_like(self, shape: Shape, dtype: DType) -> Tensor:
        return self.read(Type.tensor(shape, element_of(dtype)))

    def forget(self, next_value: Callable[[Type], Tensor]) -> None:
        """Code that we cannot see into may have changed it, so it holds an input again."""
        self._first_value, self.value, self.writes = next_value, None, 0

    def write(self, value: Tensor) -> None:
        self.value = value
        self.writes += 1


@dataclass(eq=False)
class TensorList:
    """A TensorList, which ops copy, or a TensorArray, which they change. An element never written is None."""

    elements: list[Tensor | None] = field(default_factory=list)
    shape: Shape | None = None  # of an element, if it was stated in full
    grows: bool = True


@dataclass(frozen=True)
class Replicated:
    """A value that differs between replicas. Other ops are lowered once for each."""

    copies: tuple[Any, ...]


class Dead:
    """The output of a `Switch` that was not taken. An op with a dead operand does not run."""


TracedValue = Any  # a Tensor, one of the above, a tuple of items, or None for a token or an absent operand
