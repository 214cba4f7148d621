"""Estimates the cycles that steps take in one work item, and counts their operations and their traffic."""

import math
from collections.abc import Sequence
from functools import lru_cache

from kernels.opencl.codegen import loops
from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.loops.work_items import ceil_div
from kernels.opencl.codegen.steps import (
    Compute,
    Repeat,
    Step,
    Switch,
    walk,
)
from kernels.opencl.codegen.target import Target
from kernels.opencl.codegen.vectors import has_vectors
from kernels.opencl.scheduling.fusion import SLOW, affine_offsets
from kernels.opencl.scheduling.trip_counts import GUESSED_TRIPS
from kernels.primitives.nodes import Put, Take
from kernels.transforms.ranges import unaliased

_LIBRARY_CALL = 20  # A function such as `exp` takes about so many, on a scalar or a vector.


def serial_cycles(
    steps: Sequence[Step], target: Target, unknown: float = GUESSED_TRIPS, with_loops: bool = True
) -> float:
    """Estimates the cycles that one work item takes for the steps, if loops run `unknown` times where not known."""
    total = 0.0
    for step in steps:
        if isinstance(step, Compute):
            total += group_cycles(step.group, target)
        elif isinstance(step, Switch):
            total += max(serial_cycles(branch.steps, target, unknown, with_loops) for branch in step.branches)
        elif isinstance(step, Repeat) and with_loops and (trips := trips_of(step, unknown)):
            total += trips * (1 + serial_cycles(step.body.steps, target, unknown))
    return total


def trips_of(loop: Repeat, unknown: float) -> float:
    if loop.count is None:
        return unknown
    return loop.count if loop.go is None else min(loop.count, unknown)


@lru_cache(maxsize=4096)
def group_cycles(group: FusionGroup, target: Target) -> float:
    """Estimates the cycles that one work item takes for a whole group."""
    flops, moved = loops.counts(group)
    if not target.is_cpu:
        return 20 + 4 * flops + 2 * moved
    cycles, affine = 2 + flops / (2 * target.lanes) + moved / 32, affine_offsets(group)
    for position, node in enumerate(group):
        size = math.prod(node.shape)
        if node.function in SLOW:
            cycles += _LIBRARY_CALL * ceil_div(size, target.lanes)
        elif node.function and size > 1 and not has_vectors(node.dtype) and position not in affine:
            cycles += size / 2
        elif isinstance(node.primitive, (Take, Put)):
            offsets = unaliased(group, node.operands[1 if isinstance(node.primitive, Take) else 0])
            if group[offsets].is_input:  # The elements then move one by one.
                cycles += math.prod(group[offsets].shape) - 1
    return cycles


def work_of(steps: Sequence[Step]) -> tuple[int, int]:
    """Counts the operations and the bytes of traffic of the steps. Both are 0 if the data decides a trip count."""
    if any(isinstance(step, Repeat) and (step.count is None or step.go is not None) for step in walk(steps)):
        return 0, 0
    flops = moved = 0
    for step in steps:
        if isinstance(step, (Compute, Repeat)):
            own = loops.counts(step.group) if isinstance(step, Compute) else work_of(step.body.steps)
            trips = 1 if isinstance(step, Compute) else step.count or 0
            flops, moved = flops + trips * own[0], moved + trips * own[1]
    return flops, moved
