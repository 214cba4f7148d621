"""Unrolls a TF1 frame, which is a loop that a graph writes as a cycle, as TensorFlow's executor would run it."""

from collections.abc import Callable, Iterable
from typing import Protocol

from ir.analysis.frames import Frame
from ir.core import Op, Value
from kernels.definitions.values import Dead, TracedValue
from kernels.lowering.errors import OP_FAILURES, LoweringError, attributed_to
from kernels.lowering.scope import Scope
from kernels.primitives.dtypes import Unsupported


class FrameTracer(Protocol):
    """A FrameTracer is the part of the tracer that a frame needs."""

    scope: Scope

    def run(self, ops: Iterable[Op]) -> None: ...
    def lower(self, op: Op) -> None: ...
    def lookup(self, value: Value) -> TracedValue: ...
    def unroll(self, loop: Op, iterate: Callable[[], bool]) -> None: ...


def run_frame(frame: Frame, tracer: FrameTracer) -> None:
    """Lowers iterations until every back edge is dead. A `Merge` takes its entry first, and then its back edge."""
    scope = tracer.scope
    carried = [_carried_value(edge) for edge in frame.back_edges]

    def sent_by(edge: Op) -> TracedValue:
        sent = tracer.lookup(_sent_value(edge))
        return Dead() if scope.deadness.has_dead_control_input(edge) else sent

    def iterate() -> bool:
        tracer.run(frame.body)
        sent = [sent_by(edge) for edge in frame.back_edges]
        scope.values.update(zip(carried, sent, strict=True))
        if all(isinstance(traced, Dead) for traced in sent):
            return False
        for entry in frame.entries:
            if not entry.get("is_constant"):  # Only a loop invariant enters every iteration.
                scope.values[entry.results[0]] = Dead()
        return True

    for entry in frame.entries:
        try:
            tracer.lower(entry)
        except OP_FAILURES as failure:
            raise attributed_to(entry, failure) from None
    scope.values.update(dict.fromkeys(carried, Dead()))
    try:
        tracer.unroll(frame.entries[0], iterate)
    except Unsupported as error:
        raise LoweringError(frame.entries[0], str(error)) from None


def _sent_value(edge: Op) -> Value:
    """Returns what a back edge passes on. MLIR splits one into a source and a sink, which takes a token first."""
    return edge.operands[0] if edge.results else edge.operands[1]


def _carried_value(edge: Op) -> Value:
    """Returns the value by which the next iteration reads a back edge."""
    if edge.results:
        return edge.results[0]
    source = edge.operands[0].producer or edge
    return source.results[0]
