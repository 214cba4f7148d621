"""A listener watches a tracer lower ops. A run's listener records stages, and a check's stands in for unknown ops."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ir.core import Op, Value
from kernels.definitions.values import TracedValue
from kernels.lowering.scope import Scope
from kernels.primitives.tensor import Tensor

Dispatch = Callable[[Op, list[TracedValue]], list[TracedValue]]  # This lowers an op, and returns its results.


class OpListener(Protocol):
    """An OpListener is called around and after each live op that a tracer lowers."""

    def around_op(self, op: Op, operands: list[TracedValue], scope: Scope, dispatch: Dispatch) -> list[TracedValue]:
        """Returns an op's results, which are normally `dispatch(op, operands)`. It is called for each replica too."""

    def after_op(self, op: Op, scope: Scope, written: Sequence[tuple[Value, Tensor]], is_leaf: bool) -> None:
        """Is called once the op's results are in `scope`, unless the op is in an inlined region.

        `written` has the new contents of the variables that it wrote. A leaf led to no ops in a region or callee.
        """
