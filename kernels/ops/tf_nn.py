"""TensorFlow's activations, normalizations and losses, with their gradients."""

from collections.abc import Callable

from kernels.algebra import normalizing
from kernels.algebra.arrays import broadcast_shapes, clamp, convert, expand, fold, full, iota, where, widened
from kernels.algebra.complex import conjugate
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.products import Window, pool
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import Padding, apply, as_index, broadcast_in_dim, broadcast_to
from kernels.primitives.tensor import F32, I64, ShapeError, Tensor

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "tf.ReluGrad": lambda flow, x: where(x > 0, flow, 0),
    "tf.Relu6Grad": lambda flow, x: where((x > 0) & (x < 6), flow, 0),
    "tf.EluGrad": lambda flow, y: where(y < 0, flow * (y + 1), flow),
    "tf.SeluGrad": lambda flow, y: flow * where(y < 0, y + _SELU_SCALE * _SELU_ALPHA, _SELU_SCALE),
    "tf.SoftplusGrad": lambda flow, x: flow / (1 + apply("exp", -x)),
    "tf.SoftsignGrad": lambda flow, x: flow / ((1 + apply("abs", x)) * (1 + apply("abs", x))),
    "tf.SigmoidGrad": lambda y, flow: flow * (y * (1 - y)),
    "tf.TanhGrad": lambda y, flow: flow * (1 - y * y),
    # Only these three conjugate `y`, and give zero for a zero gradient even at a pole.
    "tf.SqrtGrad": lambda y, flow: where(flow.equals(0), 0, flow * 0.5 / conjugate(y)),
    "tf.RsqrtGrad": lambda y, flow: where(flow.equals(0), 0, flow * -0.5 * conjugate(y * y * y)),
    "tf.ReciprocalGrad tf.InvGrad": lambda y, flow: where(flow.equals(0), 0, -flow * conjugate(y * y)),
}
for _names, _gradient in _GRADIENTS.items():
    lowers(_names)(_gradient)


@lowers("tf.Relu tfl.relu")
def relu(x: Tensor) -> Tensor:
    return apply("maximum", x, 0)


@lowers("tf.Relu6 tfl.relu6")
def relu6(x: Tensor) -> Tensor:
    return clamp(x, 0, 6)


@lowers("tf.LeakyRelu tfl.leaky_relu")
def leaky_relu(x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return where(x > 0, x, x * alpha)


@lowers("tf.Elu tfl.elu")
def elu(x: Tensor) -> Tensor:
    return where(x > 0, x, apply("expm1", x))


@lowers("tf.Selu")
def selu(x: Tensor) -> Tensor:
    return where(x > 0, x, apply("expm1", x) * _SELU_ALPHA) * _SELU_SCALE


@lowers("tf.Softplus")
def softplus(x: Tensor) -> Tensor:
    return relu(x) + apply("log1p", apply("exp", -apply("abs", x)))


@lowers("tf.Softsign")
def softsign(x: Tensor) -> Tensor:
    return x / (1 + apply("abs", x))


@lowers("tf.LeakyReluGrad")
def leaky_relu_gradient(flow: Tensor, x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return where(x > 0, flow, flow * alpha)


def _exponents(x: Tensor) -> tuple[Tensor, Tensor]:
    """`x` less each row's greatest, and the sum of that row's exponentials."""
    shifted = widened(x) - fold("maximum", widened(x), [x.rank - 1], keep_dims=True)
    return shifted, fold("add", apply("exp", shifted), [x.rank - 1], keep_dims=True)


@lowers("tf.Softmax tfl.softmax")
def softmax(x: Tensor, *, beta: float = 1) -> Tensor:
    shifted, total = _exponents(x if beta == 1 else x * beta)
    return convert(apply("exp", shifted) / total, x.dtype)


@lowers("tf.LogSoftmax tfl.log_softmax")
def log_softmax(x: Tensor) -> Tensor:
    shifted, total = _exponents(x)
    return convert(shifted - apply("log", total), x.dtype)


@lowers("tf.SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    shape = broadcast_shapes(logits.shape, labels.shape)
    if len(shape) != 2:
        raise ShapeError(f"{logits} and {labels} do not broadcast to a matrix")
    logits = broadcast_to(logits, shape)
    return [fold("add", -labels * log_softmax(logits), [1]), softmax(logits) - labels]


@lowers("tf.SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    trap_outside(labels, logits.shape[1], "tf.SparseSoftmaxCrossEntropyWithLogits")
    is_label = iota(logits.shape, 1, I64).equals(expand(convert(as_index(labels, logits.shape[1]), I64), 1))
    return [
        fold("add", where(is_label, -log_softmax(logits), 0), [1]),
        softmax(logits) - convert(is_label, logits.dtype),
    ]


def _channel_axis(x: Tensor, data_format: str) -> int:
    if x.rank < 2:
        raise ShapeError(f"{x} has no channels")
    return 1 if data_format.startswith("NC") else x.rank - 1


@lowers("tf.BiasAdd tf.BiasAddV1")
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    axis = _channel_axis(x, data_format)
    if bias.shape != x.shape[axis : axis + 1]:
        raise ShapeError(f"{bias} is no bias for {x}")
    return x + broadcast_in_dim(bias, x.shape, [axis])


@lowers("tf.BiasAddGrad")
def bias_gradient(flow: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return fold("add", flow, normalizing.others(flow, _channel_axis(flow, data_format)))


def _with_reserves(results: list[Tensor], context: LoweringContext) -> list[Tensor]:
    """The last results are scratch space, whose contents TensorFlow leaves open."""
    types = [value.type for value in context.op.results[len(results) :]]
    return results + [full([size or 0 for size in type.shape or ()], 0, type.dtype or F32) for type in types]


@lowers("tf.FusedBatchNorm tf.FusedBatchNormV2 tf.FusedBatchNormV3")
def batch_norm(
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
    axis, share = _channel_axis(x, data_format), exponential_avg_factor
    used = running = mean, variance
    if is_training:
        used, count = normalizing.moments(convert(x, scale.dtype), axis), x.size // max(x.shape[axis], 1)
        running = used[0], used[1] * (count / max(count - 1, 1))
        if share != 1:
            running = mean * (1 - share) + running[0] * share, variance * (1 - share) + running[1] * share
    return _with_reserves([normalizing.normalize(x, scale, offset, *used, epsilon, axis), *running, *used], context)


@lowers("tf.BatchNormWithGlobalNormalization")
def global_batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    offset: Tensor,
    scale: Tensor,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Tensor:
    scale = scale if scale_after_normalization else full(scale.shape, 1, scale.dtype)
    return normalizing.normalize(x, scale, offset, mean, variance, variance_epsilon, _channel_axis(x, "NHWC"))


@lowers("tf.FusedBatchNormGrad tf.FusedBatchNormGradV2 tf.FusedBatchNormGradV3")
def batch_norm_gradients(
    flow: Tensor,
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
    axis = _channel_axis(x, data_format)
    return _with_reserves(normalizing.gradients(x, scale, mean, variance, flow, epsilon, axis, is_training), context)


def _nearby_sums(x: Tensor, radius: int) -> Tensor:
    slides = [*[Window()] * (x.rank - 1), Window(2 * radius + 1, padding=Padding(radius, radius))]
    return pool("add", x, slides)


@lowers("tf.LRN tfl.local_response_normalization")
def local_response(
    x: Tensor, *, depth_radius: int = 5, radius: int | None = None, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    return x * apply("power", bias + alpha * _nearby_sums(x * x, depth_radius if radius is None else radius), -beta)


@lowers("tf.LRNGrad")
def local_response_gradient(
    flow: Tensor, x: Tensor, y: Tensor, *, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    norm = bias + alpha * _nearby_sums(x * x, depth_radius)
    return flow * apply("power", norm, -beta) - 2 * alpha * beta * x * _nearby_sums(flow * y / norm, depth_radius)
