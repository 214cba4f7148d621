"""Decides how a subject's sums of narrow floats are done.

A run does them in f32, which is fast. A linalg op states that each partial sum is rounded, and that matters to a change
that makes or removes such a sum.
"""

from contextlib import AbstractContextManager, nullcontext

from explorer.checking.tracing.paths import Subject
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.precision import rounding_partial_sums


def accumulating_as_needed(subject: Subject) -> AbstractContextManager[None]:
    old, new = (sum(map(_has_narrow_accumulator, side.reached)) for side in subject.sides)
    return rounding_partial_sums() if old != new and not settles_precision(subject) else nullcontext()


def settles_precision(subject: Subject) -> bool:
    """Says whether the change lowers a narrow sum whose precision was open, and so is free to lose accuracy."""
    old, new = (
        sum(op.has_trait(Trait.OPEN_PRECISION) and any(map(_is_narrow, op.results)) for op in side.reached)
        for side in subject.sides
    )
    return new < old


def _has_narrow_accumulator(op: Op) -> bool:
    if not (op.has_trait(Trait.ACCUMULATES) and op.operands):
        return False
    if not op.regions or not op.body.arguments:
        return _is_narrow(op.operands[-1])
    accumulator = op.body.arguments[-1]
    return _is_narrow(accumulator) and bool(accumulator.users)


def _is_narrow(value: Value) -> bool:
    return (value.type.element or "").startswith(("bf16", "f16", "f8"))
