"""Defines TensorFlow's batch normalization and local response normalization, with their gradients."""

from kernels.algebra import batch_norm
from kernels.algebra.arrays import convert, full
from kernels.algebra.windows import WindowDimension, pool
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.tf_activations import channel_axis
from kernels.primitives.builders import Padding, apply
from kernels.primitives.dtypes import F32
from kernels.primitives.tensor import Tensor


def _with_reserve_spaces(results: list[Tensor], context: LoweringContext) -> list[Tensor]:
    """Appends zeros for the op's remaining results. They are scratch space, whose contents TensorFlow leaves open."""
    reserve_spaces = []
    for value in context.op.results[len(results) :]:
        shape = [size or 0 for size in value.type.shape or ()]
        reserve_spaces.append(full(shape, 0, value.type.dtype or F32))
    return results + reserve_spaces


@lowers("tf.FusedBatchNorm tf.FusedBatchNormV2 tf.FusedBatchNormV3")
def fused_batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    context: LoweringContext,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
    exponential_avg_factor: float = 1,
) -> list[Tensor]:
    axis = channel_axis(x, data_format)
    batch_mean, batch_variance = running_mean, running_variance = mean, variance
    if is_training:
        batch_mean, batch_variance = batch_norm.moments(convert(x, scale.dtype), axis)
        count = x.size // max(x.shape[axis], 1)
        bessel_correction = count / max(count - 1, 1)
        running_mean, running_variance = batch_mean, batch_variance * bessel_correction
        if exponential_avg_factor != 1:
            decay = 1 - exponential_avg_factor
            running_mean = mean * decay + running_mean * exponential_avg_factor
            running_variance = variance * decay + running_variance * exponential_avg_factor
    result = batch_norm.normalize(x, scale, offset, batch_mean, batch_variance, epsilon, axis)
    return _with_reserve_spaces([result, running_mean, running_variance, batch_mean, batch_variance], context)


@lowers("tf.FusedBatchNormGrad tf.FusedBatchNormGradV2 tf.FusedBatchNormGradV3")
def fused_batch_norm_grad(
    gradient: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    *_: Tensor,
    context: LoweringContext,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Tensor]:
    axis = channel_axis(x, data_format)
    results = batch_norm.gradients(x, scale, mean, variance, gradient, epsilon, axis, is_training)
    return _with_reserve_spaces(results, context)


@lowers("tf.BatchNormWithGlobalNormalization")
def batch_norm_with_global_normalization(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    offset: Tensor,
    scale: Tensor,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Tensor:
    if not scale_after_normalization:
        scale = full(scale.shape, 1, scale.dtype)
    return batch_norm.normalize(x, scale, offset, mean, variance, variance_epsilon, channel_axis(x, "NHWC"))


def _sum_nearby_channels(x: Tensor, radius: int) -> Tensor:
    window = [WindowDimension()] * (x.rank - 1) + [WindowDimension(2 * radius + 1, padding=Padding(radius, radius))]
    return pool("add", x, window)


@lowers("tf.LRN tfl.local_response_normalization")
def lrn(
    x: Tensor, *, depth_radius: int = 5, radius: int | None = None, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    """Normalizes across channels. LiteRT's name for `depth_radius` is `radius`."""
    norm = bias + alpha * _sum_nearby_channels(x * x, depth_radius if radius is None else radius)
    return x * apply("power", norm, -beta)


@lowers("tf.LRNGrad")
def lrn_grad(
    gradient: Tensor,
    x: Tensor,
    y: Tensor,
    *,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
) -> Tensor:
    norm = bias + alpha * _sum_nearby_channels(x * x, depth_radius)
    through_norm = 2 * alpha * beta * x * _sum_nearby_channels(gradient * y / norm, depth_radius)
    return gradient * apply("power", norm, -beta) - through_norm
