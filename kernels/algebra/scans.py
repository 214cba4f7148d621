"""Computes scans, such as a cumulative sum, along one axis."""

from functools import partial

from kernels.algebra.arrays import convert, identity_of, widen
from kernels.primitives.builders import Combiner, Padding, apply, materialize, pad
from kernels.primitives.tensor import Tensor


def shift(x: Tensor, axis: int, distance: int, fill: Tensor) -> Tensor:
    """Moves the elements toward the end of an axis, or toward its start if `distance` is negative."""
    return pad(x, fill, [Padding(distance, -distance) if k == axis else Padding(0, 0) for k in range(x.rank)])


def associative_scan(
    combine: Combiner, x: Tensor, axis: int, identity: Tensor, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """Scans by the method of Hillis and Steele, in which each iteration reaches twice as far as the one before."""
    direction = -1 if reverse else 1
    total = shift(x, axis, direction, identity) if exclusive else x
    for iteration in range(max(x.shape[axis] - 1, 0).bit_length()):
        combined = combine(shift(total, axis, direction * 2**iteration, identity), total)
        assert isinstance(combined, Tensor)
        total = materialize(combined)
    return total


def cumulative(function: str, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Scans with a scalar function such as `add`. Narrow floats accumulate in f32."""
    wide = widen(x)
    identity = identity_of(function, wide.dtype)
    return convert(associative_scan(partial(apply, function), wide, axis, identity, exclusive, reverse), x.dtype)
