"""Computes a tensor that an op needs before it can be lowered: a shape, an axis, or a branch's condition."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from ir.analysis.ordering import topological_sort
from kernels.primitives import scalars
from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Map, Node
from kernels.primitives.regions import CannotRoll, Region, open_regions
from kernels.primitives.tensor import Tensor
from kernels.reference import interpreter

_realize: ContextVar[Callable[[Tensor], Array]] = ContextVar("realize")
_MOST_ITERATIONS = 1 << 22  # A size inside loops is worked out for at most so many of their iterations.
_MOST_STEPS = 100_000  # A loop on constants may be endless, so it is given up after so many.


class NeedsValues(Exception):
    """The ops cannot be lowered in one piece, as that depends on the values of `wanted`, which come from inputs."""

    def __init__(self, wanted: Sequence[Tensor]) -> None:
        self.wanted = wanted


@contextmanager
def concretizing(realize: Callable[[Tensor], Array]) -> Iterator[None]:
    token = _realize.set(realize)
    try:
        yield
    finally:
        _realize.reset(token)


def concretize(tensor: Tensor) -> Array:
    """Returns a tensor's value. One that follows from constants is computed here, and any other has to be run."""
    if tensor.value is None and not tensor.is_fixed:
        regions = open_regions()
        return _inside(regions, tensor) if regions else _realize.get()(tensor)
    return compute_on_host(tensor)


def compute_on_host(tensor: Tensor) -> Array:
    """Returns the value of a tensor that needs no inputs but those that have their values."""
    for each in topological_sort([tensor], lambda each: each.operands if each.value is None else ()):
        if each.value is None:
            operands = [operand.value for operand in each.operands if operand.value is not None]
            each.value = interpreter.compute(Node(each.primitive, (), each.shape, each.dtype), operands, _MOST_STEPS)
    assert tensor.value is not None
    return tensor.value


def _inside(regions: list[Region], tensor: Tensor) -> Array:
    """Returns the value that a tensor has in every iteration of the loops around it, or raises `CannotRoll`."""
    owners = {parameter: region for region in regions for parameter in region.parameters}
    varying: dict[Tensor, None] = {}
    for each in topological_sort([tensor], lambda each: () if each.is_fixed else each.operands):
        if each in owners or any(operand in varying for operand in each.operands):
            varying[each] = None
    if not varying:
        return _realize.get()(tensor)
    loops = [region for region in regions if not varying.keys().isdisjoint(region.parameters)]
    for loop in reversed(loops):
        unknown = [p for p in loop.parameters if p in varying and (p is not loop.counter or loop.trip_count is None)]
        if unknown:
            raise CannotRoll(loop, unknown)
    counts = [loop.trip_count or 0 for loop in loops]
    is_arithmetic = all(
        each.size == 1 and (each.is_input or each.primitive.is_view or isinstance(each.primitive, Map))
        for each in varying
    )
    if not is_arithmetic or math.prod(counts) > _MOST_ITERATIONS:
        raise CannotRoll(loops[0])
    values = np.broadcast_to(_in_each_iteration(list(varying), loops), counts)
    for axis, loop in enumerate(loops):
        rows = np.moveaxis(values, axis, 0).reshape(counts[axis], -1)
        if (changes := np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))).size:
            raise CannotRoll(loop, cuts=(changes + 1).tolist())
    return np.full(tensor.shape, values.flat[0])


def _in_each_iteration(steps: list[Tensor], loops: list[Region]) -> Array:
    """Evaluates scalar arithmetic on the counters of some loops, with an axis for each loop."""
    grids = np.ix_(*(np.arange(loop.trip_count or 0) for loop in loops))
    values: dict[Tensor, Array] = {loop.counter: grid for loop, grid in zip(loops, grids, strict=True)}
    for step in steps:
        operands = [values[x] if x in values else concretize(x).reshape(()) for x in step.operands]
        if isinstance(step.primitive, Map):
            values[step] = scalars.evaluate(step.primitive.function, operands, step.dtype)
        elif operands:
            values[step] = operands[0]
    return values[steps[-1]]
