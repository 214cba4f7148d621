"""Lowers both sides of a subject as a run does, with their loops rolled, onto the same inputs."""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.checking.differential.effects import EffectRecorder, HiddenEffect
from explorer.checking.tracing.inputs import SharedInputs, Sizes
from explorer.checking.tracing.observations import Mismatch, pair_effects, pair_values
from explorer.checking.tracing.observer import ChangeSide
from explorer.checking.tracing.paths import Subject
from explorer.checking.tracing.uninterpreted import Binding
from ir.builtin.types import Type
from ir.core import Op, Value
from kernels.lowering.errors import LoweringError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageOrigin, StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.graph import Graph
from kernels.primitives.regions import rolling
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import NeedsValues, concretizing


class InvalidSizes(Exception):
    """The original cannot take inputs of these sizes."""


class LoweredSide(NamedTuple):
    """A LoweredSide's graph gives the values that are compared, and then its records of faults."""

    graph: Graph
    origins: list[StageOrigin]


class LoweredPair(NamedTuple):
    sides: tuple[LoweredSide, LoweredSide]
    inputs: SharedInputs  # Both graphs take all of these, in order.
    names: list[str]  # These name the values that are compared.


def lowered_pair(subject: Subject, sizes: Sizes, recording: type[StageRecorder] = StageRecorder) -> LoweredPair:
    """Raises `Mismatch` if the sides differ whatever the numbers, and `Unsupported` if runs cannot compare them."""
    for side in subject.sides:
        _refuse_unobserved(side, subject.replicas)
    inputs, recorders = SharedInputs(sizes, subject.replicas), [recording(is_strict=True) for _ in subject.sides]
    traced, effects = [], []
    for side, recorder in zip(subject.sides, recorders, strict=True):
        try:
            effects.append(EffectRecorder(side, subject.sides, recorder))
            traced.append(_traced(side, inputs, recorder, effects[-1]))
        except HiddenEffect as error:
            raise Unsupported(str(error)) from None
        except (LoweringError, ShapeError) as error:
            reason = error.located if isinstance(error, LoweringError) else str(error)
            if isinstance(error, LoweringError) and (error.place or not error.is_invalid):
                raise Unsupported(reason) from None
            raise Mismatch(f"the replacement is not valid: {reason}") if traced else InvalidSizes(reason) from error
    olds, news = traced
    if len(olds) != len(news):
        raise Unsupported("its results are of another number or kind")
    pairs = [pair for old, new in zip(olds, news, strict=True) for pair in pair_values(old, new)]
    pairs += pair_effects(*effects)
    doubts = [*(pair.doubt for pair in pairs), *(each.unknown_reason for each in inputs.by_role.values())]
    if doubt := next(filter(None, doubts), ""):
        raise Unsupported(doubt)
    placeholders = [each.tensor for each in inputs.by_role.values()]
    outputs = [pair.before for pair in pairs], [pair.after for pair in pairs]
    old, new = (
        LoweredSide(recorder.finish(placeholders, tensors), recorder.origins)
        for recorder, tensors in zip(recorders, outputs, strict=True)
    )
    return LoweredPair((old, new), inputs, [pair.name for pair in pairs])


def _refuse_unobserved(side: ChangeSide, replicas: int) -> None:
    """Raises `Unsupported` if a side has state that a run would not show."""
    if replicas > 1:
        raise Unsupported("it has several replicas")
    for op in side.reached:
        if any(value.type.is_resource for value in op.operands):
            raise Unsupported(f"a run does not show all that {op.name} does")


class _Inputs(FedInputs):
    def __init__(self, side: ChangeSide, shared: SharedInputs) -> None:
        super().__init__(self._shared_tensor)
        self._side, self._all = side, shared

    def supplies(self, op: Op) -> bool:
        return op in self._side.given or super().supplies(op)

    def _shared_tensor(self, value: Value, hint: Type) -> Tensor:
        role = self._side.role(value)
        if isinstance(role, Value):
            raise Unsupported(f"we cannot tell what {value.name} stands for on the other side")
        return self._all.tensor(role, value, hint)


def _traced(
    side: ChangeSide, inputs: SharedInputs, recorder: StageRecorder, effects: EffectRecorder
) -> Sequence[Binding]:
    runner = SegmentRunner(recorder)
    tracer = Tracer(side.functions, _Inputs(side, inputs), runner, effects, checks_types=side.is_whole)
    effects.attach(inputs, tracer.address_space)
    try:
        with recorder.recording_traps(), rolling(True), concretizing(runner.evaluate):
            bindings = side.run(tracer)  # type: ignore[arg-type]  # A whole program needs only a `Lowerer`.
    except NeedsValues:
        raise Unsupported("its shapes depend on its inputs") from None
    if runner.is_random:
        raise Unsupported("it draws random numbers")
    return bindings
