"""Lowers an ordinary op once for each replica where its operands differ. Collectives are in `kernels/ops`."""

from collections.abc import Callable, Sequence

from ir.builtin.types import Type
from kernels.algebra.arrays import unstack
from kernels.definitions.values import Replicated, TracedValue, on_replica
from kernels.primitives.tensor import Tensor


def copy_count(operands: Sequence[TracedValue]) -> int:
    """Returns how many copies the replicated ones among some values have, or 0 if none is replicated."""
    for operand in operands:
        if isinstance(operand, Replicated):
            return len(operand.copies)
    return 0


def map_replicas(
    lower: Callable[[list[TracedValue]], list[TracedValue]], operands: Sequence[TracedValue]
) -> list[TracedValue]:
    """Calls `lower` on each replica's operands, and gathers the copies of each result."""
    replicas = range(copy_count(operands))
    results = [lower([on_replica(operand, replica) for operand in operands]) for replica in replicas]
    return [Replicated(copies) for copies in zip(*results, strict=True)]


def split_input(tensor: Tensor, stated: Type, replicas: int) -> TracedValue:
    """Splits an input among the replicas along its first axis, if it has more axes than its type states."""
    if replicas > 1 and stated.shape is not None and tensor.rank > len(stated.shape):
        return Replicated(tuple(unstack(tensor, 0)))
    return tensor
