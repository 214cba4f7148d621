"""Reads from a subject's ops what precision they promise on narrow floats.

A run widens a sum or a compound op to f32, whatever the IR promises. A linalg op states that each partial sum is
rounded, and that matters to a change that makes or removes such a sum.
"""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext

from explorer.checking.tracing.paths import Subject
from ir.analysis.equivalence import local_key
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.precision import rounding_partial_sums


def accumulating_as_needed(subject: Subject) -> AbstractContextManager[None]:
    old, new = (sum(map(_has_narrow_accumulator, side.reached)) for side in subject.sides)
    return rounding_partial_sums() if old != new and not settles_precision(subject) else nullcontext()


def settles_precision(subject: Subject) -> bool:
    """Says whether the change lowers a narrow sum whose precision was open, and so is free to lose accuracy."""
    old, new = (
        sum(op.has_trait(Trait.OPEN_PRECISION) and _gives_narrow(op) for op in side.reached) for side in subject.sides
    )
    return new < old


def may_be_widened_by_us(subject: Subject) -> bool:
    """Says whether the original has a narrow sum, or loses a narrow op, and so may promise less than it seems to."""
    old, new = (
        [op for op in side.reached if _gives_narrow(op) and any(map(_is_narrow, op.operands))] for side in subject.sides
    )
    has_sum = any(op.has_trait(Trait.OPEN_PRECISION) or _has_narrow_accumulator(op) for op in old)
    return has_sum or bool(Counter(map(local_key, old)) - Counter(map(local_key, new)))


def _gives_narrow(op: Op) -> bool:
    """An op on memrefs has no results, and writes to its last operand."""
    return any(map(_is_narrow, op.results or op.operands[-1:]))


def _has_narrow_accumulator(op: Op) -> bool:
    if not (op.has_trait(Trait.ACCUMULATES) and op.operands):
        return False
    if not op.regions or not op.body.arguments:
        return _is_narrow(op.operands[-1])
    accumulator = op.body.arguments[-1]
    return _is_narrow(accumulator) and bool(accumulator.users)


def _is_narrow(value: Value) -> bool:
    return (value.type.element or "").startswith(("bf16", "f16", "f8"))
