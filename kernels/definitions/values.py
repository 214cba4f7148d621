"""A traced value is what an SSA value stands for during lowering. Most are tensors, and the other kinds are here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ir.builtin.types import Type, element_of
from kernels.algebra.arrays import stack
from kernels.definitions.memory import MemRef
from kernels.primitives.dtypes import DType, Shape, Unsupported
from kernels.primitives.regions import CannotRoll, Cell, open_regions
from kernels.primitives.tensor import Tensor

# This is a Tensor, a list, a memref, one of the classes below, a tuple of those, or None for a token or no operand.
TracedValue = Any


class Variable:
    """A Variable is a resource variable. Its initial value is an input, made when a reader can first say its type.

    Unless it `is_local`, it outlives the loop or branch in which it is first used.
    """

    def __init__(self, make_initial: Callable[[Type], Tensor], is_local: bool = False) -> None:
        self._home = len(open_regions()) if is_local else 0
        self._make_initial = make_initial
        self._cell: Cell | None = None
        self.writes = 0

    @staticmethod
    def holding(x: Tensor) -> Variable:
        variable = Variable(lambda _: x)
        variable.read_like(x.shape, x.dtype)
        return variable

    @property
    def value(self) -> Tensor | None:
        return self._cell.read() if self._cell else None

    def read(self, hint: Type) -> Tensor:
        if self._cell is None:
            self._cell = Cell(self._make_initial(hint), home=self._home)
        return self._cell.read()

    def read_like(self, shape: Shape, dtype: DType) -> Tensor:
        return self.read(Type.tensor(shape, element_of(dtype)))

    def clobber(self, make_next: Callable[[Type], Tensor]) -> None:
        """Makes it hold an input again, because code that we cannot see into may have changed it."""
        self._make_initial = make_next
        self._cell = None
        self.writes = 0

    def write(self, value: Tensor) -> None:
        if self._cell is None:
            if regions := open_regions()[self._home :]:  # They would need its value from before, which may be no input.
                raise CannotRoll(regions[0])
            self._cell = Cell(value)
        self._cell.write(value)
        self.writes += 1


@dataclass(frozen=True)
class Replicated:
    """A Replicated value differs between replicas. An ordinary op that takes one is lowered once for each."""

    copies: tuple[TracedValue, ...]


class Dead:
    """A Dead value is the output of a `Switch` that was not taken. An op with a dead operand does not run."""


def on_replica(traced: TracedValue, replica: int) -> TracedValue:
    """Returns the copy of a value that one replica holds."""
    return traced.copies[replica] if isinstance(traced, Replicated) else traced


def as_tensors(traced: TracedValue) -> list[Tensor]:
    """Flattens a value into outputs: a tuple gives its members, and the copies of replicas are stacked."""
    if isinstance(traced, tuple):
        return [tensor for member in traced for tensor in as_tensors(member)]
    if isinstance(traced, Replicated):
        return [stack(column, 0) for column in zip(*map(as_tensors, traced.copies), strict=True)]
    if isinstance(traced, Dead):
        raise Unsupported("an output is on a branch that these inputs do not take")
    if isinstance(traced, MemRef):
        return [traced.read("an output")]
    if isinstance(traced, Variable):
        return [traced.read(Type.tensor(None, "f32"))]
    return [traced] if isinstance(traced, Tensor) else []
