"""Finds the first op at which the results of two devices diverge."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from explorer.formatting import counted, element_text
from explorer.running.program import Program
from ir.analysis.callers import is_in_loop
from ir.analysis.memory import is_memref
from ir.analysis.subgraph import uses
from ir.core import Op, Value
from ir.text.source import InputError, Problem
from kernels.devices import Device
from kernels.primitives.dtypes import Array, DType, first_true_index, is_float, type_info

MODEL_SLACK = 16  # Rounding error grows through a whole model far beyond what it does in one rewrite step.
_MAX_ELEMENTS = 1 << 26  # So many elements are read back at a time, and a larger program is run several times.


class Divergence(NamedTuple):
    """A Divergence is an op whose results differ between two devices by more than rounding explains."""

    op: Op
    reason: str


def first_divergence(program: Program, device: Device | str) -> Divergence | None:
    """Runs a program on a second device too. In a loop, or a function called twice, it compares the last results."""
    other = program.on(device)
    if other.device == program.device and not program.is_fused:
        raise InputError(Problem(f"it already runs on {other.device}, so there is nothing to compare; choose another"))
    for ops in list(_batches(program)):
        ours, theirs = program.run(keep=ops), other.run(keep=ops)
        for value, array in ours.values.items():
            if value.producer in ops and (difference := _difference(array, theirs.values.get(value))):
                return Divergence(value.producer, f"{value.name} {difference} on {other.device}{_caveat(value)}")
    # An op that only writes memory has no result, so what it does shows in the outputs alone.
    for name, array, their_array in zip(ours.names, ours.outputs, theirs.outputs, strict=True):
        if difference := _difference(array, their_array):
            reason = f"{name} {difference} on {other.device}; this is the last op to give or use it"
            return Divergence(_last_to_touch(name, program.ops), reason)
    return None


def _caveat(value: Value) -> str:
    """Returns a clause that says why the op that gives a value may not be the one at fault, or an empty one."""
    if is_memref(value):
        return "; that is what it holds in the end, so the cause is an op that writes it"
    if value.producer and is_in_loop(value.producer):
        return "; that is in the last iteration, so the cause may be another op in an earlier one"
    return ""


def _last_to_touch(name: str, ops: Sequence[Op]) -> Op:
    return next((op for op in reversed(ops) if name in (value.name for value in (*op.results, *uses(op)))), ops[-1])


def disagreement(want: Array, got: Array, dtype: DType, slack: float = 1.0) -> Array:
    """Returns a mask of where two results of type `dtype` are further apart than rounding explains."""
    if not is_float(dtype) and dtype.kind != "c":
        return np.array(want != got)
    want, got = (x.astype(np.complex128 if dtype.kind == "c" else np.float64) for x in (want, got))
    epsilon = float(type_info(dtype).eps)
    relative = slack * (epsilon * 4 if epsilon > 1e-4 else epsilon**0.7)
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.median(sizes[:: max(1, sizes.size // 4096)])) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return np.array(~np.isclose(got, want, relative, relative * typical, equal_nan=True))


def _batches(program: Program) -> Iterator[set[Op]]:
    """Yields the ops in order, in sets whose results fit in memory together."""
    ops, size = set[Op](), 0
    for value, preview in program.run(previews=True).previews.items():
        if value.producer:
            ops.add(value.producer)
            size += math.prod(preview.shape)
        if size > _MAX_ELEMENTS:
            yield ops
            ops, size = set(), 0
    yield ops


def _difference(ours: Array, theirs: Array | None) -> str:
    """Describes how the second result differs from the first, or returns an empty string if they agree."""
    if theirs is None:
        return "is not computed"
    if theirs.shape != ours.shape:
        return f"has the shape {list(theirs.shape)}"
    apart = disagreement(theirs, ours, ours.dtype, slack=MODEL_SLACK)
    if not apart.any():
        return ""
    at = first_true_index(apart)
    example = f"{list(at)} is {element_text(ours[at], 7)}, but {element_text(theirs[at], 7)}"
    return f"differs in {counted(int(apart.sum()), 'element')}: {example}"
