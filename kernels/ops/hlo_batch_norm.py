"""Defines StableHLO's batch normalization ops."""

from kernels.algebra import batch_norm
from kernels.definitions.registry import lowers
from kernels.primitives.tensor import Tensor


@lowers("hlo.batch_norm_inference")
def batch_norm_inference(
    x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float, feature_index: int
) -> Tensor:
    return batch_norm.normalize(x, scale, offset, mean, variance, epsilon, feature_index)


@lowers("hlo.batch_norm_training")
def batch_norm_training(
    x: Tensor, scale: Tensor, offset: Tensor, *, epsilon: float, feature_index: int
) -> list[Tensor]:
    mean, variance = batch_norm.moments(x, feature_index)
    return [batch_norm.normalize(x, scale, offset, mean, variance, epsilon, feature_index), mean, variance]


@lowers("hlo.batch_norm_grad")
def batch_norm_grad(
    x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, gradient: Tensor, *, epsilon: float, feature_index: int
) -> list[Tensor]:
    return batch_norm.gradients(x, scale, mean, variance, gradient, epsilon, feature_index)
