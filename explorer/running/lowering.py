"""Lowers a subgraph to primitives for a run, and finds the inputs that it needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from explorer.running.saved_weights import saved_weights
from ir.analysis.calls import library_function
from ir.analysis.memory import has_ordered_effects, is_memref
from ir.analysis.reachability import reached
from ir.analysis.subgraph import Subgraph, live_outs, passed_for, uses
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module, gc_paused
from ir.text.source import InputError, Problem
from kernels.definitions.values import TracedValue, as_tensors
from kernels.lowering.errors import LoweringError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import Execute, SegmentRunner
from kernels.lowering.stages import StageOrigin, StageRecorder
from kernels.lowering.tracer import Tracer, unsupported_reason
from kernels.ops.collectives import replica_count
from kernels.primitives.dtypes import Array, ShapeError, Unsupported
from kernels.primitives.graph import Graph, nested_graphs
from kernels.primitives.regions import rolling
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import listening
from kernels.reference.concretize import NeedsValues
from kernels.runtime.inputs import InputFeeder


class LoweredSubgraph:
    """A LoweredSubgraph is ready to load on a device.

    If it has a `graph`, it no longer reads the module. Otherwise values decide its path, and each run lowers it again.
    With `skip_unsupported`, an op that cannot run is left out with all that depends on it, and noted in `skipped`.
    """

    def __init__(
        self,
        module: Module,
        subgraph: Subgraph,
        given: Mapping[Value, Array] = {},
        skip_unsupported: bool = False,
        unrolls: bool = False,
    ) -> None:
        self._unrolls = unrolls
        self.module = module
        self.subgraph = subgraph
        self.given = {**saved_weights(module, subgraph), **given}
        self.skipped: list[Problem] = []
        self.graph: Graph | None = None
        self.origins: list[StageOrigin] = []
        self._written: list[Value] = []  # These are the watched memrefs that it writes, other than outputs.
        self.names: list[str] = []  # These name the outputs.
        self._functions = module.functions(next(iter(subgraph.ops), None))
        self._replicas = replica_count(module, (op for op, _ in reached(subgraph.ops, self._functions)))
        self.feeder = InputFeeder(self.given, replicas=self._replicas)
        with self._as_diagnostics():
            if skip_unsupported:
                self._lower_supported()
            else:
                self._lower_whole()

    @property
    def as_run(self) -> Subgraph:
        """Returns the subgraph, with the watched memrefs that it has written among its outputs."""
        return replace(self.subgraph, outputs=[*self.subgraph.outputs, *self._written])

    def unrolled(self) -> "LoweredSubgraph":
        """Returns the same ops with a stage for each iteration of their loops, and only the branches that are taken."""
        if self.graph and not any(nested_graphs(self.graph)):
            return self
        return LoweredSubgraph(self.module, self.subgraph, self.given, unrolls=True)

    def run_in_segments(self, execute: Execute) -> list[Array]:
        """Lowers the ops again, hands each segment to `execute` as its values are needed, and returns the outputs."""
        recorder = StageRecorder()
        runner = SegmentRunner(recorder, execute)
        with self._as_diagnostics():
            return runner.flush(self._trace(runner, recorder))

    def _lower_whole(self) -> None:
        """Sets `graph`, unless lowering needs the values of inputs."""
        recorder = StageRecorder()
        try:
            outputs = self._trace(SegmentRunner(recorder), recorder)
        except NeedsValues:
            if error := next(self._unsupported_ops(), None):
                raise error from None
        else:
            self.graph = recorder.finish(self.feeder.inputs.values(), outputs)
            self.origins = recorder.origins

    def _lower_supported(self) -> None:
        """Leaves out the ops that cannot run, until the rest can be lowered."""
        self._leave_out([error for error in self._unsupported_ops() if error.op is error.outermost])
        while True:
            try:
                self._lower_whole()
                return
            except LoweringError as error:
                if error.is_invalid or error.place:
                    raise
                self._leave_out([error])

    def _trace(self, runner: SegmentRunner, recorder: StageRecorder) -> list[Tensor]:
        """Lowers the ops on new inputs, and returns the outputs."""
        self.feeder = InputFeeder(self.given, replicas=self._replicas)
        inputs = FedInputs(self.feeder, self._replicas)
        tracer = Tracer(
            self._functions, inputs, runner, recorder, replicas=self._replicas, arguments=self.subgraph.arguments
        )
        with gc_paused(), recorder.recording_traps(), rolling(not self._unrolls):
            results, written = self._run(tracer)
            self._written = [value for value in written if value not in self.subgraph.outputs]
            traced = zip(self.as_run.outputs, [*results, *map(tracer.lookup, self._written)], strict=True)
            outputs = [(value.name, tensor) for value, each in traced for tensor in _output_tensors(value, each)]
        self.names = [name for name, _ in outputs]
        return [tensor for _, tensor in outputs]

    def _run(self, tracer: Tracer) -> tuple[list[TracedValue], list[Value]]:
        """Lowers the ops. Returns what the subgraph's outputs stand for, and the watched memrefs that the ops write."""
        subgraph, returned = self.subgraph, list[TracedValue]()
        is_written = {value: False for values in subgraph.watched.values() for value in values}
        for ops in ([op] for op in subgraph.ops) if subgraph.watched else [subgraph.ops]:
            refs = ((value, tracer.lookup(value)) for op in ops for value in subgraph.watched.get(op, ()))
            before = [(value, ref.buffer.storage, ref.buffer.storage.writes) for value, ref in refs]
            if function := subgraph.function:
                returned = tracer.run_function(function)
            else:
                tracer.run(ops)
            is_written |= {value: True for value, buffer, writes in before if buffer.writes > writes}
        written = [value for value, was_written in is_written.items() if was_written]
        return returned or list(map(tracer.lookup, subgraph.outputs)), written

    def _unsupported_ops(self) -> Iterator[LoweringError]:
        """Yields an error for each op that cannot run, whether or not lowering has come to it."""
        for op, outermost in reached(self.subgraph.ops, self._functions):
            reason = unsupported_reason(op)
            if reason and library_function(op) not in self._functions:
                error = LoweringError(op, reason)
                error.outermost = outermost
                yield error

    def _leave_out(self, errors: list[LoweringError]) -> None:
        """Drops the ops that failed and all that depends on them. What fed those ops becomes an output."""
        if not errors:
            return
        failed = {error.outermost for error in errors}
        kept: list[Op] = []
        unavailable: set[Value] = set()
        is_memory_lost = False  # An op that is left out might have written any buffer.
        for op in self.subgraph.ops:
            used = [passed_for(value, self.subgraph.arguments) for value in uses(op)]
            is_ordered = has_ordered_effects(op, self._functions)
            if op in failed or not unavailable.isdisjoint(used) or (is_ordered and is_memory_lost):
                is_memory_lost |= is_ordered and not op.has_trait(Trait.ASSERTION)
                unavailable.update(op.results, (value for value in used if value.type.is_resource))
            else:
                kept.append(op)
        if not kept:
            raise errors[0]
        ends = (value for value in live_outs(dict.fromkeys(kept), ()) if not value.type.element.endswith("string"))
        outputs = [value for value in dict.fromkeys([*self.subgraph.outputs, *ends]) if value not in unavailable]
        watched = {op: self.subgraph.watched[op] for op in kept if op in self.subgraph.watched}
        if is_memory_lost:
            outputs, watched = [value for value in outputs if not is_memref(value)], {}
        self.subgraph = replace(self.subgraph, ops=kept, outputs=outputs, watched=watched)
        for error in errors:
            self.skipped.append(replace(self.module.error(error.op, str(error)).problem, severity="warning"))

    @contextmanager
    def _as_diagnostics(self) -> Iterator[None]:
        """Converts the failures of lowering to errors that point at the module's source."""
        try:
            yield
        except LoweringError as error:
            if error.place:
                op_place = self.module.error(error.op, "").problem.place
                raise error.place.error(f"{error} (the op is at {op_place})") from None
            raise self.module.error(error.op, f"{error}{self._advice(error)}") from None
        except RecursionError:
            raise InputError(Problem("its calls and regions nest too deep to run", self.module.source.name)) from None
        except (MemoryError, ShapeError, Unsupported) as error:
            raise InputError(Problem(str(error) or "there is not enough memory", self.module.source.name)) from None

    def _advice(self, error: LoweringError) -> str:
        """Returns a sentence to append to an error that generated shapes or axes may have caused, or an empty one."""
        if self.graph or not error.is_invalid:
            return ""
        generated = [value for value in error.op.operands if value in self.feeder.inputs and value not in self.given]
        names = [value.name for value in generated if value.type.element in ("i32", "i64", "index")]
        return f". The values of {', '.join(names)} were generated; give ones that suit it" if names else ""


def _output_tensors(value: Value, traced: TracedValue) -> list[Tensor]:
    """Returns what a value stands for. A memref that is only looked at, and not returned, may have been freed."""
    if not is_memref(value) or any(user.has_trait(Trait.RETURN_LIKE) for user in value.users):
        return as_tensors(traced)
    with listening(None):
        return as_tensors(traced)
