"""Records the prints and the outside calls of a side that is lowered for a run, so that their operands are compared."""

from collections.abc import Sequence

from explorer.checking.tracing import opaque
from explorer.checking.tracing.inputs import SharedInputs
from explorer.checking.tracing.observer import ChangeSide, has_op_like
from explorer.checking.tracing.uninterpreted import Effect, UninterpretedOps
from explorer.checking.tracing.variables import Variables
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.values import TracedValue
from kernels.lowering.listener import Dispatch, OpListener
from kernels.lowering.scope import Scope
from kernels.primitives.regions import open_regions
from kernels.primitives.tensor import Tensor


class HiddenEffect(Exception):
    """A run cannot show an effect. This is no failure of an op, which would only have its loop unrolled."""


class EffectRecorder:
    """An EffectRecorder stands in for the visible ops, and passes all others on to the listener of the run."""

    def __init__(self, side: ChangeSide, sides: Sequence[ChangeSide], listener: OpListener) -> None:
        self.side, self._sides, self._listener = side, sides, listener
        self.effects: list[Effect] = []
        self._visible = {op for op in side.reached if _is_recorded(op, side)}
        # A failed assertion does not stop a run, so we could not tell which effects come before it.
        if self._visible and any(op.has_trait(Trait.ASSERTION) for op in side.reached):
            raise HiddenEffect("a run does not show which effects come before a failed assertion")

    def attach(self, inputs: SharedInputs, space: AddressSpace) -> None:
        self._uninterpreted = UninterpretedOps(self.side.module, inputs, Variables(inputs), space, self)
        self.effects = self._uninterpreted.effects

    def around_op(self, op: Op, operands: list[TracedValue], scope: Scope, dispatch: Dispatch) -> list[TracedValue]:
        if op not in self._visible:
            return self._listener.around_op(op, operands, scope, dispatch)
        if open_regions() or scope.is_inlined:
            raise HiddenEffect(f"a run does not show what {op.name} does in a loop or a branch")
        return self._listener.around_op(op, operands, scope, self._record)

    def after_op(self, op: Op, scope: Scope, written: Sequence[tuple[Value, Tensor]], is_leaf: bool) -> None:
        self._listener.after_op(op, scope, written, is_leaf)

    def number(self, tensor: Tensor) -> int:
        return tensor.serial

    def is_on_both_sides(self, op: Op) -> bool:
        return all(has_op_like(side, op) for side in self._sides)

    def _record(self, op: Op, operands: list[TracedValue]) -> list[TracedValue]:
        used = list(zip(op.operands, operands, strict=False))
        reason = f"a run does not show all that {op.name} does"
        results = self._uninterpreted.apply(op, used, reason)
        if not all(isinstance(result, Tensor) for result in results):
            raise HiddenEffect(reason)
        return results


def _is_recorded(op: Op, side: ChangeSide) -> bool:
    if op.has_trait(Trait.SYMBOL_CALL):
        return op.get("callee") not in side.functions and opaque.is_visible(op, side.module)
    return op.has_trait(Trait.OBSERVABLE)
