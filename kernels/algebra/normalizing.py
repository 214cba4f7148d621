"""Batch normalization. Statistics, scales and offsets are vectors along one axis."""

from kernels.algebra.arrays import average, axis_in, convert, fold, widened
from kernels.primitives.builders import apply, broadcast_in_dim
from kernels.primitives.tensor import ShapeError, Tensor


def others(x: Tensor, axis: int) -> list[int]:
    return [k for k in range(x.rank) if k != axis]


def _spread(vector: Tensor, x: Tensor, axis: int) -> Tensor:
    if vector.shape != (x.shape[axis_in(axis, x.rank)],):
        raise ShapeError(f"{vector} does not run along axis {axis} of {x}")
    return broadcast_in_dim(widened(vector), x.shape, [axis])


def moments(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    mean = average(x, others(x, axis))
    centred = x - broadcast_in_dim(mean, x.shape, [axis])
    return mean, average(centred * centred, others(x, axis))


def normalize(
    x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor, epsilon: float, axis: int
) -> Tensor:
    if variance.shape != scale.shape:
        raise ShapeError(f"the variance {variance} is not like the scale {scale}")
    factor = widened(scale) * apply("rsqrt", widened(variance) + epsilon)
    factor, offset, mean = (_spread(v, x, axis) for v in (factor, offset, mean))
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
    """Of `x`, the scale and the offset. In training, the statistics depend on `x` too."""

    def spread(vector: Tensor) -> Tensor:
        return _spread(vector, x, axis)

    inverse, flow = spread(apply("rsqrt", widened(variance) + epsilon)), widened(gradient)
    unit, count = (widened(x) - spread(mean)) * inverse, x.size // max(x.shape[axis], 1)
    of_scale, of_offset = fold("add", flow * unit, others(x, axis)), fold("add", flow, others(x, axis))
    if is_training:
        flow = flow - (spread(of_offset) + unit * spread(of_scale)) / count
    return [
        convert(flow * spread(scale) * inverse, x.dtype),
        convert(of_scale, scale.dtype),
        convert(of_offset, scale.dtype),
    ]
