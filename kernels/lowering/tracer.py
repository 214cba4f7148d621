"""The tracer walks ops, blocks and calls in the order that they run, and applies each op's lowering to tensors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import kernels.ops  # noqa: F401  (fills the table of lowerings)
from ir.analysis import subgraph
from ir.analysis.calls import library_function
from ir.analysis.cfg import ControlFlowGraph
from ir.analysis.frames import Frame, group_frames, is_back_edge
from ir.analysis.subgraph import is_control, origin
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.context import Host, LoweringContext, RollingHistory
from kernels.definitions.jumps import Jump
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.registry import REFUSALS, lowering_of
from kernels.definitions.replicas import Replicas
from kernels.definitions.values import Dead, TracedValue, Variable, as_tensors
from kernels.lowering import limits
from kernels.lowering.blocks import follow_branches
from kernels.lowering.errors import OP_FAILURES, LoweringError, MeaningError, attributed_to
from kernels.lowering.frames import run_frame
from kernels.lowering.inputs import InputSource
from kernels.lowering.listener import OpListener
from kernels.lowering.quantization import apply_dequantized
from kernels.lowering.replicas import copy_count, map_replicas
from kernels.lowering.scope import Scope
from kernels.lowering.structuring import StructuredBlocks
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.regions import CannotRoll, Region, is_rolling, refuse_to_roll, rolling
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening
from kernels.reference.concretize import concretizing
from kernels.runtime.cancellation import raise_if_cancelled


class Tracer:
    """A Tracer lowers ops to tensors. What it is for, a run or a check, is up to its three collaborators.

    `inputs` makes the values that no op computes, `host` decides what depends on run-time values, and `listener` sees
    each op. `arguments` maps a callee's arguments to what is passed for them, for ops that are picked out of a callee.
    Results are held to their stated types if it `checks_types`, and those of a user's meaning if it `checks_meanings`.
    """

    def __init__(
        self,
        functions: dict[str, Op],
        inputs: InputSource,
        host: Host,
        listener: OpListener,
        *,
        replicas: int = 1,
        arguments: Mapping[Value, Value] = {},
        checks_types: bool = True,
        checks_meanings: bool = True,
    ) -> None:
        self.host = host
        self.replicas = Replicas(replicas)
        self.address_space = AddressSpace(inputs.input)
        self.scope = Scope()
        self.histories = defaultdict[Op, RollingHistory](RollingHistory)
        self.op_count = 0  # This counts the ops met so far, with loops unrolled, but not those of inlined regions.
        self.cut_after: int | None = None  # Each unrolled loop is left after so many iterations, right or not.
        self.functions = functions
        self._inputs = inputs
        self._listener = listener
        self._arguments = arguments
        self._checks_types = checks_types
        self._checks_meanings = checks_meanings
        self._call_limits = limits.CallLimits(functions)
        self._schedules: dict[Block, list[Op]] = {}
        self._graphs: dict[Block, ControlFlowGraph] = {}  # These go by the entry blocks of their regions.

    def lookup(self, value: Value) -> TracedValue:
        """Returns the traced value of an SSA value. One that no lowered op has made is an input."""
        value = origin(value)
        values = self.scope.values
        if value not in values:
            passed = self._arguments.get(value)
            values[value] = self.lookup(passed) if passed else self._inputs.input(value)
        return values[value]

    def tensors(self, value: Value) -> list[Tensor]:
        """Returns the outputs that an SSA value stands for."""
        return as_tensors(self.lookup(value))

    def run(self, ops: Iterable[Op]) -> None:
        """Lowers ops that are in topological order, apart from the back edges of TF1 frames."""
        ops = list(ops)
        pending = {result for op in ops if not is_back_edge(op) for result in op.results}
        with concretizing(self.host.evaluate):
            for step in group_frames(ops):
                if isinstance(step, Frame):
                    run_frame(step, self)
                    pending.difference_update(result for op in (*step.entries, *step.body) for result in op.results)
                    continue
                try:
                    if not pending.isdisjoint(map(origin, step.operands)):
                        raise Unsupported("it is on a cycle")
                    self.lower(step)
                except LoweringError as error:
                    error.outermost = step
                    raise
                except OP_FAILURES as failure:
                    raise attributed_to(step, failure) from None
                pending.difference_update(step.results)

    def run_region(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a region from its entry block, and returns the operands of the terminator that leaves it."""
        if len(entry.region.blocks) > 1 and is_rolling() and self.replicas.count == 1:
            if entry not in self._graphs:
                self._graphs[entry] = ControlFlowGraph(entry.region)
            if self._graphs[entry].is_reducible:
                return StructuredBlocks(self, self._graphs[entry]).run(arguments)
        return follow_branches(self, entry, arguments)

    def run_function(self, function: Op) -> list[TracedValue]:
        """Lowers a function whose arguments are inputs, and returns its results."""
        with concretizing(self.host.evaluate):
            try:
                return self.run_region(function.body, [self.lookup(value) for value in function.body.arguments])
            except OP_FAILURES as failure:
                raise attributed_to(function, failure) from None

    def run_block(self, block: Block) -> None:
        """Lowers the ops that a block computes with, in topological order."""
        if block not in self._schedules:
            ops = [op for op in subgraph.unwrapped(block) if not op.successors]
            self._schedules[block] = subgraph.topological_order(set(ops), ops)
        self.run(self._schedules[block])

    def jump_of(self, terminator: Op) -> Jump:
        """Lowers a branch between blocks."""
        if reason := unsupported_reason(terminator):
            raise LoweringError(terminator, reason)
        (jump,) = self._apply(terminator, [self.lookup(value) for value in terminator.operands])
        assert isinstance(jump, Jump)
        return jump

    def end_stage(self, op: Op) -> None:
        """Attributes the loop or the branch that was just lowered to a terminator."""
        if not self.scope.is_inlined:
            self._listener.after_op(op, self.scope, [], is_leaf=False)

    def inline(self, entry: Block, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Lowers a region as a part of the op that holds it, so that its ops are not timed on their own."""
        with listening(None), rolling(False):  # The body of a reduction may hold only arithmetic, and so no traps.
            return [tensor for result in self.expand(entry, arguments) for tensor in as_tensors(result)]

    def expand(self, entry: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a block as a part of the present op, which then has the block's traps and poison too."""
        outer = self.scope
        self.scope = outer.for_inlining(value for op in entry for value in subgraph.uses(op))
        try:
            return self.run_region(entry, arguments)
        finally:
            self.scope = outer

    def call(self, caller: Op, callee: str, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Lowers a function's body in a scope of its own, and returns its results."""
        outer = self.scope
        if caller in outer.callers:  # Only the host can tell where a recursion ends.
            refuse_to_roll()
        self.scope = outer.for_call(caller)
        try:
            with self._call_limits.calling(callee, depth=len(self.scope.callers)):
                return self.run_region(self.body_of(callee), arguments)
        finally:
            self.scope = outer

    def body_of(self, function: str) -> Block:
        """Returns the entry block of one of the module's functions."""
        if function not in self.functions:
            raise Unsupported(f"the module has no body for @{function}")
        return self.functions[function].body

    def unroll(self, loop: Op, iterate: Callable[[], bool]) -> None:
        """Calls `iterate`, which lowers one iteration of a loop, until it returns false."""
        for number in range(limits.MAX_ITERATIONS):
            raise_if_cancelled()
            with self.scope.iteration(loop, number):
                if not iterate() or number + 1 == self.cut_after:
                    return
            self.host.end_iteration()
        raise Unsupported(limits.TOO_MANY_ITERATIONS)

    def may_roll(self, op: Op) -> bool:
        """Says whether to try to lower a loop or a branch to a primitive."""
        return is_rolling() and self.replicas.count == 1 and self.histories[op].failures < limits.MAX_FAILED_ATTEMPTS

    @contextmanager
    def attempt(self, op: Op, region: Region) -> Iterator[None]:
        """Traces a `with` block into a region. A failure there becomes `CannotRoll`, as its op might never run."""
        try:
            with region:
                yield
        except (LoweringError, *OP_FAILURES):
            self.histories[op].failures = limits.MAX_FAILED_ATTEMPTS
            raise CannotRoll(region) from None

    def lower(self, op: Op) -> None:
        """Lowers one op whose operands are known, and binds its results in the scope."""
        if self._inputs.supplies(op):
            return
        scope = self.scope
        used = [value for value in op.operands if not is_control(value)]
        defined = [value for value in op.results if not is_control(value)]
        operands = [self.lookup(value) for value in used]
        if not scope.is_inlined:
            self.op_count += 1
        if scope.deadness.propagate(op, operands):
            scope.values.update(dict.fromkeys(defined, Dead()))
            return
        count_before = self.op_count
        states = [
            (value, state, state.writes) for value, state in zip(used, map(_state, operands), strict=True) if state
        ]
        self._bind(op, defined, self._listener.around_op(op, operands, scope, self._dispatch))
        if not scope.is_inlined:
            written = [
                (origin(handle), contents)
                for handle, state, writes_before in states
                if state.writes > writes_before
                and (contents := state.contents if isinstance(state, Buffer) else state.value)
            ]
            self._listener.after_op(op, scope, written, is_leaf=self.op_count == count_before)

    def _dispatch(self, op: Op, operands: list[TracedValue]) -> list[TracedValue]:
        """Applies an op's lowering. Unless that asks otherwise, it sees one replica at a time, and real numbers."""
        lowering = lowering_of(op)
        if lowering is None and (function := library_function(op)) in self.functions:
            return self.call(op, function, operands)
        if lowering is None or op.is_opaque:
            raise Unsupported(unsupported_reason(op) or "it runs only as a part of its loop")
        if not lowering.is_raw and copy_count(operands):
            return map_replicas(partial(self._apply, op), operands)
        context = LoweringContext(op, self)
        if lowering.is_raw or lowering.is_on_bits:
            return lowering.apply(context, operands)
        return apply_dequantized(lowering, context, operands)

    def _apply(self, op: Op, operands: list[TracedValue]) -> list[TracedValue]:
        return self._listener.around_op(op, operands, self.scope, self._dispatch)

    def _bind(self, op: Op, values: list[Value], results: list[TracedValue]) -> None:
        if len(results) != len(values):
            raise _misfit(op, f"gives {len(results)} results, but has {len(values)}")
        for value, result in zip(values, results, strict=True):
            if self._is_checked(op, value.type) and isinstance(result, Tensor) and not _has_type(result, value.type):
                raise _misfit(op, f"gives {result}, but its type says {value.type}")
            self.scope.values[value] = result

    def _is_checked(self, op: Op, type: Type) -> bool:
        """Says whether a result is held to its type. An unranked type on an op that a rewrite made is only a guess."""
        if self._checks_types:
            return True
        is_stated = op.is_original or type.shape is not None
        return self._checks_meanings and op.definition.meaning is not None and is_stated


def unsupported_reason(op: Op) -> str:
    """Returns why an op cannot run whatever its operands are, or an empty string if it may."""
    if op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.VARIABLE_HANDLE) or is_back_edge(op):
        return ""
    if lowering_of(op) is None:
        return REFUSALS.get(op.name, "we have no definition of it")
    return "its custom syntax is not one that we know" if op.is_opaque else ""


def _state(operand: TracedValue) -> Variable | Buffer | None:
    """Returns what an op can write through an operand."""
    if isinstance(operand, MemRef):
        return operand.buffer.storage
    return operand if isinstance(operand, Variable) else None


def _misfit(op: Op, what: str) -> Exception:
    """Returns the error for results that are not as the op states them. A user's meaning may be the one at fault."""
    if meaning := op.definition.meaning:
        return MeaningError(meaning.place, f"by this meaning it {what}")
    return ShapeError(f"it {what}")


def _has_type(tensor: Tensor, type: Type) -> bool:
    if "unknown" in type.element:
        return True
    if type.dtype is None:
        type = type.storage
    return type.admits(tensor.shape) and type.dtype is not None and type.dtype == tensor.dtype
