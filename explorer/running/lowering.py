"""A subgraph as primitives, and the inputs that it needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from explorer.running.saved_weights import saved_weights
from ir.analysis.calls import library_function
from ir.analysis.reachability import reached, replica_count
from ir.analysis.subgraph import Subgraph, loose_ends, passed_for, uses
from ir.core import Op, Value
from ir.module import Module, collector_paused
from ir.text.source import InputError, Problem
from kernels.lowering.tracer import Execute, LoweringError, Origin, Tracer, why_not
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Array, ShapeError, Tensor, Unsupported
from kernels.reference.concretize import NeedsValues
from kernels.runtime.inputs import Feeder


class Lowered:
    """With `graph`, it no longer reads the module. Without, values decide its path, and each run lowers it again.

    With `skip_unsupported`, an op that cannot run is left out with all that depends on it, and noted in `skipped`.
    """

    def __init__(
        self, module: Module, subgraph: Subgraph, given: Mapping[Value, Array] = {}, skip_unsupported: bool = False
    ) -> None:
        self.given, self.skipped = {**saved_weights(module, subgraph), **given}, list[Problem]()
        self.graph: Graph | None = None
        self.origins: list[Origin] = []
        self.names: list[str] = []
        self.module, self.subgraph = module, subgraph
        self._functions = module.functions(next(iter(subgraph.ops), None))
        self._replicas = replica_count(module, (op for op, _ in reached(subgraph.ops, self._functions)))
        self.feeder = Feeder(self.given, replicas=self._replicas)
        with self._located():
            if skip_unsupported:
                self._leave_out([error for error in self._undefined() if error.op is error.outermost])
            while True:
                try:
                    return self._lower_whole()
                except LoweringError as error:
                    if not skip_unsupported or error.is_invalid:
                        raise
                    self._leave_out([error])

    def run_in_pieces(self, execute: Execute) -> list[Array]:
        with self._located():
            tracer, outputs = self._trace(execute)
            return tracer.flush(outputs)

    def _lower_whole(self) -> None:
        try:
            tracer, outputs = self._trace(None)
            self.graph, self.origins = tracer.graph(self.feeder.inputs.values(), outputs), tracer.origins
        except NeedsValues:
            if error := next(self._undefined(), None):
                raise error from None

    def _trace(self, execute: Execute | None) -> tuple[Tracer, list[Tensor]]:
        self.feeder = Feeder(self.given, replicas=self._replicas)
        tracer = Tracer(
            self._functions, self.feeder, execute=execute, replicas=self._replicas, arguments=self.subgraph.arguments
        )
        with collector_paused(), tracer.refusing():
            tracer.run(self.subgraph.ops)
            outputs = [(value.name, tensor) for value in self.subgraph.outputs for tensor in tracer.tensors(value)]
        self.names = [name for name, _ in outputs]
        return tracer, [tensor for _, tensor in outputs]

    def _undefined(self) -> Iterator[LoweringError]:
        """The ops that cannot run, whether or not lowering has come to them."""
        for op, outermost in reached(self.subgraph.ops, self._functions):
            if (why := why_not(op)) and library_function(op) not in self._functions:
                error = LoweringError(op, why)
                error.outermost = outermost
                yield error

    def _leave_out(self, errors: list[LoweringError]) -> None:
        if not errors:
            return
        lost, kept = {error.outermost for error in errors}, list[Op]()
        spoiled: set[Value] = set()
        for op in self.subgraph.ops:
            used = [passed_for(value, self.subgraph.arguments) for value in uses(op)]
            if op in lost or not spoiled.isdisjoint(used):
                spoiled.update(op.results, (value for value in used if value.type.is_resource))
            else:
                kept.append(op)
        if not kept:
            raise errors[0]
        ends = (value for value in loose_ends(dict.fromkeys(kept), ()) if not value.type.element.endswith("string"))
        outputs = [*self.subgraph.outputs, *ends]
        self.subgraph = replace(
            self.subgraph, ops=kept, outputs=[v for v in dict.fromkeys(outputs) if v not in spoiled]
        )
        self.skipped += [
            replace(self.module.error(error.op, str(error)).problem, severity="warning") for error in errors
        ]

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except LoweringError as error:
            guessed = [
                v.name
                for v in error.op.operands
                if v in self.feeder.inputs and v not in self.given and v.type.element in ("i32", "i64", "index")
            ]
            hint = (
                f". The values of {', '.join(guessed)} were generated; give ones that suit it"
                if guessed and not self.graph and error.is_invalid
                else ""
            )
            raise self.module.error(error.op, f"{error}{hint}") from None
        except RecursionError:
            raise InputError(Problem("its calls and regions nest too deep to run", self.module.source.name)) from None
        except (MemoryError, ShapeError, Unsupported) as error:
            raise InputError(Problem(str(error) or "there is not enough memory", self.module.source.name)) from None
