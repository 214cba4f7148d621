"""Computes a tensor that an op needs before it can be lowered: a shape, an axis, or a branch's condition."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from ir.analysis.ordering import topological_sort
from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Node
from kernels.primitives.tensor import Tensor
from kernels.reference import interpreter

_realize: ContextVar[Callable[[Tensor], Array]] = ContextVar("realize")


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
        return _realize.get()(tensor)
    for each in topological_sort([tensor], lambda each: each.operands if each.value is None else ()):
        if each.value is None:
            operands = [operand.value for operand in each.operands if operand.value is not None]
            each.value = interpreter.compute(Node(each.primitive, (), each.shape, each.dtype), operands)
    assert tensor.value is not None
    return tensor.value
