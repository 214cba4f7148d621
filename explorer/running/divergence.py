"""Finds the first op at which the results of two devices diverge."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.formatting import counted, element_text
from explorer.running.program import Program
from ir.core import Op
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
    batches = list(_batches(program))
    other = program.on(device)
    for ops in batches:
        ours = program.run(keep=ops).values
        theirs = other.run(keep=ops).values
        for value, array in ours.items():
            if value.producer in ops and (difference := _difference(array, theirs.get(value))):
                return Divergence(value.producer, f"{value.name} {difference} on {other.device}")
    return None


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
    """Describes difference the second result differs from the first, or returns an empty string if they agree."""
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
