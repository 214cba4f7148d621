"""Defines TensorFlow's activations, softmax losses and bias addition, with their gradients."""

from collections.abc import Callable

from kernels.algebra.arrays import (
    broadcast_shapes,
    clamp,
    convert,
    expand_dims,
    iota,
    other_axes,
    reduce_with,
    where,
    widen,
)
from kernels.algebra.index_checks import trap_outside
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, as_index, broadcast_in_dim, broadcast_to
from kernels.primitives.complex import conjugate
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

# In these gradients, `x` is the forward op's operand, `y` is its result, and `dy` is the gradient of `y`.
_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "tf.ReluGrad": lambda dy, x: where(x > 0, dy, 0),
    "tf.Relu6Grad": lambda dy, x: where((x > 0) & (x < 6), dy, 0),
    "tf.EluGrad": lambda dy, y: where(y < 0, dy * (y + 1), dy),
    "tf.SeluGrad": lambda dy, y: dy * where(y < 0, y + _SELU_SCALE * _SELU_ALPHA, _SELU_SCALE),
    "tf.SoftplusGrad": lambda dy, x: dy / (1 + apply("exp", -x)),
    "tf.SoftsignGrad": lambda dy, x: dy / ((1 + apply("abs", x)) * (1 + apply("abs", x))),
    "tf.SigmoidGrad": lambda y, dy: dy * (y * (1 - y)),
    "tf.TanhGrad": lambda y, dy: dy * (1 - y * y),
    # Only these three conjugate `y`, and give zero for a zero gradient even at a pole.
    "tf.SqrtGrad": lambda y, dy: where(dy.equals(0), 0, dy * 0.5 / conjugate(y)),
    "tf.RsqrtGrad": lambda y, dy: where(dy.equals(0), 0, dy * -0.5 * conjugate(y * y * y)),
    "tf.ReciprocalGrad tf.InvGrad": lambda y, dy: where(dy.equals(0), 0, -dy * conjugate(y * y)),
}
for _op_names, _gradient in _GRADIENTS.items():
    lowers(_op_names)(_gradient)


@lowers("tf.Relu tfl.relu")
def relu(x: Tensor) -> Tensor:
    return apply("maximum", x, 0)


@lowers("tf.Relu6 tfl.relu6")
def relu6(x: Tensor) -> Tensor:
    return clamp(x, 0, 6)


@lowers("tf.LeakyRelu tfl.leaky_relu")
def leaky_relu(x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return where(x > 0, x, x * alpha)


@lowers("tf.LeakyReluGrad")
def leaky_relu_grad(gradient: Tensor, x: Tensor, *, alpha: float = 0.2) -> Tensor:
    return where(x > 0, gradient, gradient * alpha)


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


def _softmax_terms(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns `x` less each row's maximum, and the sum of that row's exponentials."""
    wide, last_axis = widen(x), x.rank - 1
    shifted = wide - reduce_with("maximum", wide, [last_axis], keep_dims=True)
    return shifted, reduce_with("add", apply("exp", shifted), [last_axis], keep_dims=True)


@lowers("tf.Softmax tfl.softmax")
def softmax(x: Tensor, *, beta: float = 1) -> Tensor:
    shifted, total = _softmax_terms(x if beta == 1 else x * beta)
    return convert(apply("exp", shifted) / total, x.dtype)


@lowers("tf.LogSoftmax tfl.log_softmax")
def log_softmax(x: Tensor) -> Tensor:
    shifted, total = _softmax_terms(x)
    return convert(shifted - apply("log", total), x.dtype)


@lowers("tf.SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    shape = broadcast_shapes(logits.shape, labels.shape)
    if len(shape) != 2:
        raise ShapeError(f"{logits} and {labels} do not broadcast to a matrix")
    logits = broadcast_to(logits, shape)
    loss = reduce_with("add", -labels * log_softmax(logits), [1])
    backprop = softmax(logits) - labels
    return [loss, backprop]


@lowers("tf.SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(logits: Tensor, labels: Tensor) -> list[Tensor]:
    class_count = logits.shape[1]
    trap_outside(labels, class_count, "tf.SparseSoftmaxCrossEntropyWithLogits")
    label_column = expand_dims(convert(as_index(labels, class_count), I64), 1)
    is_label = iota(logits.shape, 1, I64).equals(label_column)
    loss = reduce_with("add", where(is_label, -log_softmax(logits), 0), [1])
    backprop = softmax(logits) - convert(is_label, logits.dtype)
    return [loss, backprop]


def channel_axis(x: Tensor, data_format: str) -> int:
    if x.rank < 2:
        raise ShapeError(f"{x} has no channels")
    return 1 if data_format.startswith("NC") else x.rank - 1


@lowers("tf.BiasAdd tf.BiasAddV1")
def bias_add(x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    axis = channel_axis(x, data_format)
    if bias.shape != (x.shape[axis],):
        raise ShapeError(f"{bias} is no bias for {x}")
    return x + broadcast_in_dim(bias, x.shape, [axis])


@lowers("tf.BiasAddGrad")
def bias_add_grad(gradient: Tensor, *, data_format: str = "NHWC") -> Tensor:
    return reduce_with("add", gradient, other_axes(gradient, channel_axis(gradient, data_format)))
