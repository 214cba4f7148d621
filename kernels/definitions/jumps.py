"""A Jump is what the lowering of a branch between blocks returns."""

from dataclasses import dataclass
from typing import NamedTuple

from kernels.primitives.tensor import Tensor


class Successor(NamedTuple):
    """A Successor is one of a branch's successors, by its position, with the operands that are passed to it."""

    number: int
    operands: slice


@dataclass(frozen=True)
class Jump:
    """A Jump goes to the one of `successors` whose position is `selector`. With only one, it needs no selector."""

    selector: Tensor | None
    successors: list[Successor]
