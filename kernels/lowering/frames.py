"""Lowers a TF1 frame, which is a loop that a graph writes as a cycle.

A run rolls one of the shape that `tf.while_loop` makes. Any other is unrolled, as TensorFlow's executor would run it.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Protocol

from ir.analysis.conditionals import Conditional, group_conditionals
from ir.analysis.frames import Frame
from ir.analysis.subgraph import data_operands, is_control
from ir.analysis.while_frames import WhileFrame, as_while, carried_value, sent_value
from ir.core import Op, Value
from kernels.definitions.context import LoweringContext, RegionTracer
from kernels.definitions.control_flow import branch, while_loop
from kernels.definitions.values import Dead, TracedValue
from kernels.lowering.errors import OP_FAILURES, LoweringError, attributed_to
from kernels.lowering.scope import Scope
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import BOOL, Unsupported
from kernels.primitives.tensor import Tensor


class FrameTracer(RegionTracer, Protocol):
    """A FrameTracer is the part of the tracer that a frame needs."""

    scope: Scope

    def run(self, ops: Iterable[Op]) -> None: ...
    def lower(self, op: Op) -> None: ...
    def lookup(self, value: Value) -> TracedValue: ...
    def end_stage(self, op: Op) -> None: ...


def run_frame(frame: Frame, tracer: FrameTracer) -> None:
    for entry in frame.entries:
        try:
            tracer.lower(entry)
        except OP_FAILURES as failure:
            raise attributed_to(entry, failure) from None
    tracer.scope.values.update(dict.fromkeys(map(carried_value, frame.back_edges), Dead()))
    is_live = not any(isinstance(tracer.lookup(entry.results[0]), Dead) for entry in frame.entries)
    try:
        if is_live and tracer.may_roll(frame.entries[0]) and (loop := as_while(frame)):
            _run_as_while(loop, LoweringContext(frame.entries[0], tracer), tracer)
        else:
            _unroll(frame, tracer)
    except Unsupported as error:
        raise LoweringError(frame.entries[0], str(error)) from None


def _unroll(frame: Frame, tracer: FrameTracer) -> None:
    """Lowers iterations until every back edge is dead. A `Merge` takes its entry first, and then its back edge."""
    values = tracer.scope.values

    def iterate() -> bool:
        tracer.run(frame.body)
        sent = [_sent_by(edge, tracer) for edge in frame.back_edges]
        values.update(zip(map(carried_value, frame.back_edges), sent, strict=True))
        if all(isinstance(traced, Dead) for traced in sent):
            return False
        for entry in frame.entries:
            if not entry.get("is_constant"):  # Only a loop invariant enters every iteration.
                values[entry.results[0]] = Dead()
        return True

    tracer.unroll(frame.entries[0], iterate)


def _run_as_while(loop: WhileFrame, context: LoweringContext, tracer: FrameTracer) -> None:
    """Lowers the body with the condition taken as true, and then once with it false, which brings the exits to life.

    After the loop's own values comes one that is dead if the condition was.
    """
    values = tracer.scope.values

    def enter(carried: Sequence[TracedValue]) -> None:
        values.update(zip(loop.entered, carried[:-1], strict=True))
        tracer.run(loop.merges)

    def test(carried: Sequence[TracedValue]) -> list[TracedValue]:
        enter(carried)
        tracer.run(loop.header)
        predicate = tracer.lookup(loop.condition)
        if isinstance(predicate, Dead) or all(isinstance(traced, Dead) for traced in carried[:-1]):
            return [constant(False), *carried[:-1], Dead()]
        return [predicate, *carried]

    def body(carried: Sequence[TracedValue], goes_on: bool = True) -> list[TracedValue]:
        enter(carried)
        values[loop.condition] = carried[-1] or constant(goes_on)
        _run_with_conditionals(loop.body, loop.back_edges, tracer)
        return [*(_sent_by(edge, tracer) for edge in loop.back_edges), None]

    first = {value: tracer.lookup(value) for value in loop.entered}
    last = while_loop(context, [*first.values(), None], test, body)
    values.update(first)
    tracer.end_stage(context.op)
    body(last, goes_on=False)


def _run_with_conditionals(ops: list[Op], later: list[Op], tracer: FrameTracer) -> None:
    for step in group_conditionals(ops, later):
        if isinstance(step, Conditional):
            _run_conditional(step, tracer)
        else:
            tracer.run(step)


def _run_conditional(conditional: Conditional, tracer: FrameTracer) -> None:
    """Lowers a conditional as a branch. Each arm is all of its ops, with the predicate taken as a constant."""
    values = tracer.scope.values
    predicates = {value: tracer.lookup(value) for _, value in map(data_operands, conditional.switches)}
    predicate = next(iter(predicates.values()))
    is_flag = isinstance(predicate, Tensor) and predicate.dtype == BOOL and not predicate.rank
    if not is_flag or not conditional.merges or any(other is not predicate for other in predicates.values()):
        tracer.run(conditional.ops)
        return
    results = [value for merge in conditional.merges for value in merge.results if not is_control(value)]

    def arm(is_true: bool) -> list[TracedValue]:
        values.update(dict.fromkeys(predicates, constant(is_true)))
        try:
            tracer.run(conditional.switches)
        finally:
            values.update(predicates)
        _run_with_conditionals(conditional.arms, conditional.merges, tracer)
        tracer.run(conditional.merges)
        return [values[value] for value in results]

    merged = branch(
        LoweringContext(conditional.switches[0], tracer), predicate, [partial(arm, False), partial(arm, True)]
    )
    values.update(zip(results, merged, strict=True))
    tracer.end_stage(conditional.merges[-1])


def _sent_by(edge: Op, tracer: FrameTracer) -> TracedValue:
    sent = tracer.lookup(sent_value(edge))
    return Dead() if tracer.scope.deadness.has_dead_control_input(edge) else sent
