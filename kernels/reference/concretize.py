"""The value of a tensor that an op needs before it can be lowered: a shape, an axis, or a branch's condition."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from ir.analysis.ordering import topological_sort
from kernels.primitives.graph import Node
from kernels.primitives.tensor import Array, Tensor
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
    """What follows from constants alone is worked out on the host. Anything else has to be run first."""
    if tensor.value is None and not tensor.is_fixed:
        return _realize.get()(tensor)
    for part in topological_sort([tensor], lambda part: part.operands if part.value is None else ()):
        if part.value is None:
            node = Node(part.primitive, (), part.params, part.shape, part.dtype)
            part.value = interpreter.compute(
                node, [operand.value for operand in part.operands if operand.value is not None]
            )
    assert tensor.value is not None
    return tensor.value
