"""Computes batch normalization and its gradients. Statistics, scales and offsets are vectors along the feature axis."""

from kernels.algebra.arrays import axis_in, convert, fold, other_axes, reduce_mean, widened
from kernels.primitives.builders import apply, broadcast_in_dim
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


def _broadcast_features(vector: Tensor, x: Tensor, axis: int) -> Tensor:
    if vector.shape != (x.shape[axis_in(axis, x.rank)],):
        raise ShapeError(f"{vector} does not run along axis {axis} of {x}")
    return broadcast_in_dim(widened(vector), x.shape, [axis])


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
    factor = widened(scale) * apply("rsqrt", widened(variance) + epsilon)
    factor, offset, mean = (_broadcast_features(vector, x, axis) for vector in (factor, offset, mean))
    return convert((widened(x) - mean) * factor + offset, x.dtype)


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

    gradient = widened(gradient)
    inverse_stddev = broadcast(apply("rsqrt", widened(variance) + epsilon))
    normalized = (widened(x) - broadcast(mean)) * inverse_stddev
    grad_scale = fold("add", gradient * normalized, other_axes(x, axis))
    grad_offset = fold("add", gradient, other_axes(x, axis))
    if is_training:
        elements_per_feature = x.size // max(x.shape[axis], 1)
        gradient = gradient - (broadcast(grad_offset) + normalized * broadcast(grad_scale)) / elements_per_feature
    grad_operand = gradient * broadcast(scale) * inverse_stddev
    return [convert(grad_operand, x.dtype), convert(grad_scale, scale.dtype), convert(grad_offset, scale.dtype)]
