"""Computes batch normalization and its gradients. Statistics, scales and offsets are vectors along the feature axis."""

from kernels.algebra.arrays import convert, normalize_axis, other_axes, reduce_mean, reduce_with, widen
from kernels.primitives.builders import apply, broadcast_in_dim
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


def _broadcast_features(vector: Tensor, x: Tensor, axis: int) -> Tensor:
    if vector.shape != (x.shape[normalize_axis(axis, x.rank)],):
        raise ShapeError(f"{vector} does not run along axis {axis} of {x}")
    return broadcast_in_dim(widen(vector), x.shape, [axis])


def moments(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Returns the mean and the variance of each feature."""
    mean = reduce_mean(x, other_axes(x, axis))
    centred = x - broadcast_in_dim(mean, x.shape, [axis])
    return mean, reduce_mean(centred * centred, other_axes(x, axis))


def normalize(
    x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor, epsilon: float, axis: int
) -> Tensor:
    if variance.shape != scale.shape:
        raise ShapeError(f"the variance {variance} is not like the scale {scale}")
    factor = widen(scale) * apply("rsqrt", widen(variance) + epsilon)
    factor, offset, mean = (_broadcast_features(vector, x, axis) for vector in (factor, offset, mean))
    return convert((widen(x) - mean) * factor + offset, x.dtype)


def gradients(
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    gradient: Tensor,
    epsilon: float,
    axis: int,
    is_training: bool = True,
) -> list[Tensor]:
    """Returns the gradients of `x`, the scale and the offset. In training, the statistics depend on `x` too."""

    def broadcast(vector: Tensor) -> Tensor:
        return _broadcast_features(vector, x, axis)

    gradient = widen(gradient)
    inverse_stddev = broadcast(apply("rsqrt", widen(variance) + epsilon))
    normalized = (widen(x) - broadcast(mean)) * inverse_stddev
    grad_scale = reduce_with("add", gradient * normalized, other_axes(x, axis))
    grad_offset = reduce_with("add", gradient, other_axes(x, axis))
    if is_training:
        elements_per_feature = x.size // max(x.shape[axis], 1)
        gradient = gradient - (broadcast(grad_offset) + normalized * broadcast(grad_scale)) / elements_per_feature
    grad_operand = gradient * broadcast(scale) * inverse_stddev
    return [convert(grad_operand, x.dtype), convert(grad_scale, scale.dtype), convert(grad_offset, scale.dtype)]
