"""The first op where two devices part."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.formatting import counted, element_text
from explorer.running.program import Program
from ir.core import Op
from kernels.devices import Device
from kernels.primitives.tensor import Array, DType, facts, first_place, is_float

MODEL_SLACK = 16  # rounding grows through a whole model far beyond what it does in one rewrite step
_MOST_KEPT = 1 << 26  # elements at a time; a larger program is run several times


class Divergence(NamedTuple):
    op: Op
    reason: str


def first_divergence(program: Program, device: Device | str) -> Divergence | None:
    """In a loop or a function called twice, an op's last results are the ones compared."""
    batches, other = list(_batches(program)), program.on(device)
    for ops in batches:
        ours, theirs = (side.run(keep=ops).values for side in (program, other))
        for value, array in ours.items():
            if value.producer in ops and (how := _difference(array, theirs.get(value))):
                return Divergence(value.producer, f"{value.name} {how} on {other.device}")
    return None


def disagreement(want: Array, got: Array, dtype: DType, slack: float = 1.0) -> Array:
    """Where two results of type `dtype` are further apart than rounding explains."""
    if not is_float(dtype) and dtype.kind != "c":
        return np.array(want != got)
    want, got = (x.astype(np.complex128 if dtype.kind == "c" else np.float64) for x in (want, got))
    epsilon = float(facts(dtype).eps)
    relative = slack * (epsilon * 4 if epsilon > 1e-4 else epsilon**0.7)
    sizes = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.median(sizes[:: max(1, sizes.size // 4096)])) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return np.array(~np.isclose(got, want, relative, relative * typical, equal_nan=True))


def _batches(program: Program) -> Iterator[set[Op]]:
    ops, size = set[Op](), 0
    for value, preview in program.run(previews=True).previews.items():
        if value.producer:
            ops.add(value.producer)
            size += math.prod(preview.shape)
        if size > _MOST_KEPT:
            yield ops
            ops, size = set(), 0
    yield ops


def _difference(ours: Array, theirs: Array | None) -> str:
    if theirs is None or theirs.shape != ours.shape:
        return "is not computed" if theirs is None else f"has the shape {list(theirs.shape)}"
    if not (apart := disagreement(theirs, ours, ours.dtype, slack=MODEL_SLACK)).any():
        return ""
    at = first_place(apart)
    example = f"{list(at)} is {element_text(ours[at], 7)}, but {element_text(theirs[at], 7)}"
    return f"differs in {counted(int(apart.sum()), 'element')}: {example}"
