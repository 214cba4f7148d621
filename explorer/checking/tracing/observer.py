"""Traces one side of a change, and records all that it can be seen to do."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol

from explorer.checking.tracing.inputs import SharedInputs
from explorer.checking.tracing.memory import is_modelled, with_gaps
from explorer.checking.tracing.opaque import likeness
from explorer.checking.tracing.uninterpreted import Binding, Equivalences, OpaqueValue, UninterpretedOps, is_opaque_type
from explorer.checking.tracing.variables import Variables
from ir.analysis import subgraph
from ir.analysis.effects import is_transitively_dead
from ir.analysis.memory import is_memref
from ir.analysis.ordering import topological_sort
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.registry import RoundingRule, lowering_of
from kernels.definitions.values import TracedValue
from kernels.lowering.inputs import FedInputs, is_input_op
from kernels.lowering.listener import Dispatch
from kernels.lowering.scope import Scope
from kernels.lowering.tracer import Tracer
from kernels.primitives.dtypes import Array, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import Trap, collecting, trap_where

_MAX_OPS = 300_000  # This bounds one side, with its loops unrolled.
_MAX_RANK = 24
_LARGEST_INDEX = 1 << 40


class Lowerer(Protocol):
    """A Lowerer is what a whole program lowers its ops through: an `Observer`, or the tracer of a run."""

    address_space: AddressSpace

    def run(self, ops: Iterable[Op]) -> None: ...
    def run_region(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]: ...
    def lookup(self, value: Value) -> TracedValue: ...


class ChangeSide(Protocol):
    """A ChangeSide is the code before a change, or the code after it."""

    module: Module
    functions: dict[str, Op]
    reached: Sequence[Op]  # These are all the ops that it may come to run.
    is_whole: bool  # This says whether its ops are held to their stated types as they are lowered.
    given: frozenset[Op]  # The results of these ops are inputs.

    def run(self, observer: "Observer") -> list[Binding]:
        """Lowers its ops, and returns the values that are compared."""

    def role(self, value: Value) -> Hashable:
        """Returns what an input has in common with its counterpart on the other side."""


def has_op_like(side: ChangeSide, op: Op) -> bool:
    """Says whether a side has such an op anywhere, be it on the present path or not."""
    return any(likeness(other) == likeness(op) for other in side.reached if other.name == op.name)


class PathOracle(Equivalences, Protocol):
    """A PathOracle answers the questions that depend on the inputs' values, and so picks the path that is traced."""

    def select_branch(self, op: Op, selector: Tensor, count: int, is_assertion: bool) -> int: ...
    def evaluate(self, tensor: Tensor) -> Array: ...
    def note_unrolled(self, op_count: int) -> None: ...


class AssertionFailed(Exception):
    """The side stops at this op on the present path."""

    def __init__(self, op: Op) -> None:
        self.op = op


class LimitExceeded(Exception):
    """A loop has had more iterations, or a shape has grown larger, than a check can afford."""


class Observer:
    """An Observer owns the tracer of one side, and is that tracer's `InputSource`, `Host` and `OpListener`."""

    def __init__(
        self, side: ChangeSide, inputs: SharedInputs, oracle: PathOracle, replicas: int, is_original: bool
    ) -> None:
        self.side = side
        self.inputs = inputs
        self.variables = Variables(inputs)
        self.traps: list[Trap] = []
        self.contractible: list[Tensor] = []  # The IR says that the rounding of these conversions may be left out.
        self.exact: list[Tensor] = []  # These are the steps of a rounding that the IR specifies to the bit.
        self.type_error = ""  # This describes a value that is not of the type that the IR states for it.
        self.asked_for_values = False
        self._iterations = 0
        self._oracle = oracle
        self._is_original = is_original
        self._plain_inputs = FedInputs(lambda value, hint: inputs.tensor(side.role(value), value, hint), replicas)
        self._tracer = Tracer(
            side.functions, inputs=self, host=self, listener=self, replicas=replicas, checks_types=side.is_whole
        )
        self.address_space = self._tracer.address_space
        self._uninterpreted = UninterpretedOps(side.module, inputs, self.variables, self.address_space, oracle)
        self.effects = self._uninterpreted.effects

    @property
    def op_count(self) -> int:
        return self._tracer.op_count

    def cut_loops_after(self, count: int) -> None:
        """Has only the first iterations of each loop traced, so that the results mean nothing."""
        self._tracer.cut_after = count

    def observe(self) -> list[Binding]:
        """Traces the side, and returns the values that are compared."""
        with collecting(self.traps):
            return self.side.run(self)

    # A side lowers its ops through these.

    def run(self, ops: Iterable[Op]) -> None:
        self._tracer.run(ops)

    def run_region(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        return self._tracer.run_region(entry, arguments)

    def lookup(self, value: Value) -> TracedValue:
        return self._tracer.lookup(value)

    # These make it an `InputSource`.

    def supplies(self, op: Op) -> bool:
        return op in self.side.given or is_input_op(op)

    def input(self, value: Value) -> TracedValue:
        if value.type.is_resource:
            return self.variables.get(self.side.role(value), value)
        if not is_modelled(value.type) if is_memref(value) else is_opaque_type(value.type):
            return OpaqueValue(self.inputs.token(self.side.role(value), value))
        if self.side.is_whole:
            return self._plain_inputs.input(value)
        return with_gaps(value.type, self._plain_inputs.input(value))

    # These make it a `Host`.

    def evaluate(self, tensor: Tensor) -> Array:
        self.asked_for_values = True
        return self._oracle.evaluate(tensor)

    def select_branch(self, op: Op, selector: Tensor, count: int) -> int:
        return self._oracle.select_branch(op, selector, count, is_assertion=False)

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        # TensorFlow declares `EnsureShape` pure, so one that leads to nothing may be erased, though it could fail.
        may_be_erased = not op.is_node and is_transitively_dead(op)
        if not may_be_erased and not self._oracle.select_branch(op, condition, 2, is_assertion=True):
            raise AssertionFailed(op)

    def random_seed(self, op: Op) -> int:
        raise Unsupported("it draws random numbers")

    def end_iteration(self) -> None:
        self._iterations += 1  # An op's own loops, as those of a linalg op, add nothing to the count of ops.
        self._oracle.note_unrolled(max(self.op_count - len(self.side.reached), self._iterations))
        if self.op_count > _MAX_OPS:
            raise LimitExceeded(f"its loops unroll to more than {_MAX_OPS:,} ops, which is the limit")

    # These make it an `OpListener`.

    def around_op(self, op: Op, operands: list[TracedValue], scope: Scope, dispatch: Dispatch) -> list[TracedValue]:
        lowering = lowering_of(op)
        opaque_operands = [operand for operand in operands if isinstance(operand, OpaqueValue)]
        count_before = self._tracer.op_count
        try:
            if opaque_operands and lowering and not lowering.forwards:
                raise Unsupported("we have no numbers for what it takes")
            if lowering and not lowering.forwards and op.has_trait(Trait.OBSERVABLE) and not op.definition.meaning:
                raise Unsupported("what it shows is compared as an effect")
            if self._is_original and op.has_trait(Trait.IGNORES_OVERFLOW):
                _assume_moderate(op, operands)
            results = dispatch(op, operands)
        except Unsupported as error:
            # Only a whole op that gives values can be uninterpreted, and only if none of its body has had effects.
            if scope.is_inlined or self._tracer.op_count > count_before or op.successors:
                raise
            upstream_reasons = (operand.reason for operand in opaque_operands if operand.reason)
            reason = next(upstream_reasons, f"{op.name} cannot run: {error}")
            used = [(value, self.lookup(value)) for value in subgraph.uses(op) if not subgraph.is_control(value)]
            return self._uninterpreted.apply(op, used, reason)
        if lowering and lowering.rounding and isinstance(results[0], Tensor):
            self._note_rounding(lowering.rounding(op), operands[0], results[0])
        return results

    def after_op(self, op: Op, scope: Scope, written: Sequence[tuple[Value, Tensor]], is_leaf: bool) -> None:
        for value in op.results:
            result = scope.values.get(value)
            if isinstance(result, Tensor) and result.rank > _MAX_RANK:
                raise LimitExceeded(f"{op.name} gives a tensor of more than {_MAX_RANK} axes, which is the limit")

    def _note_rounding(self, rule: RoundingRule, operand: Tensor, result: Tensor) -> None:
        if rule is RoundingRule.CONTRACTIBLE:
            self.contractible.append(result)
        elif rule is RoundingRule.EXACT:
            steps = topological_sort([result], lambda tensor: () if tensor is operand else tensor.operands)
            self.exact += [step for step in steps if step is not operand]


def _assume_moderate(op: Op, operands: list[TracedValue]) -> None:
    """Takes the original to be undefined on huge indices, as compilers rewrite this op as if it could not overflow."""
    for value, x in zip(op.operands, operands, strict=True):
        if value.type.text == "index" and isinstance(x, Tensor) and not x.is_fixed:
            is_huge = (x > _LARGEST_INDEX) | (x < -_LARGEST_INDEX)
            trap_where(lambda: is_huge, f"{op.name} is given an index that may overflow")  # noqa: B023
