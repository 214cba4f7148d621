"""Declares the place where two versions of a program diverge."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ir.core import Op, Value

if TYPE_CHECKING:
    from kernels.primitives.dtypes import Array


@dataclass(frozen=True, eq=False)
class Divergence:
    """A Divergence is the first value that is wrong, though it is computed from values that are right.

    The value of a memref is what it holds after the op. If the replacement fails or is invalid, there is only
    `op_after`, the op at fault.
    """

    reason: str  # This is one line, which names the op.
    op_after: Op
    op_before: Op | None = None  # This is None too if the original gives one of its inputs here.
    before: Value | None = None
    after: Value | None = None
    values: tuple[Array, Array] | None = field(default=None, repr=False)
    element: tuple[int, ...] = ()
    region: tuple[Op, ...] = ()  # If the fault may be in any of several ops, it has those, with `op_after` last.
    # If the check's example was varied to find it, these inputs give `values`, and the example's do not.
    varied_inputs: dict[str, Array] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.reason
