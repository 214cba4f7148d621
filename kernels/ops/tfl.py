"""LiteRT's builtins that differ from TensorFlow's ops. The rest share those definitions."""

import math
from collections.abc import Callable

import numpy as np

from kernels.algebra import products
from kernels.algebra.arrays import average, axis_in, clamp, convert, fold, integers, move_axis, stack, unstack, where
from kernels.algebra.products import Window
from kernels.algebra.quantized import as_litert_rescales
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops import tf_indexing, tf_math
from kernels.ops.elementwise import trap_zero_divisor
from kernels.ops.tf_nn import relu, relu6
from kernels.primitives.builders import Padding, apply, concatenate, materialize, pad, reshape
from kernels.primitives.tensor import Tensor, Unsupported

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "NONE": lambda x: x,
    "RELU": relu,
    "RELU6": relu6,
    "RELU_N1_TO_1": lambda x: clamp(x, -1, 1),
    "TANH": lambda x: apply("tanh", x),
}
_FUSED = "fused_activation_function"
_WINDOW = "padding stride_d stride_h stride_w dilation_d_factor dilation_h_factor dilation_w_factor"
_ARITHMETIC = {"tfl.add": "add", "tfl.sub": "subtract", "tfl.mul": "multiply", "tfl.div": "divide"}


def _finished(x: Tensor, context: LoweringContext) -> Tensor:
    return _ACTIVATIONS[context.op.get(_FUSED, "NONE")](x)


def _accumulated(
    total: Tensor, context: LoweringContext, bias: Tensor | None, factors: tuple[int, int] = (0, 1)
) -> Tensor:
    """A sum of products of the two operands at `factors`."""
    total = total + convert(bias, total.dtype) if bias else total
    a, b, result = (
        value.type.quantization for value in (*(context.op.operands[k] for k in factors), context.op.results[0])
    )
    if a and b and result and result.storage.endswith("8"):
        total = as_litert_rescales(total, a.scales[0] * np.array(b.scales), result.scales[0])
    return _finished(total, context)


def _slides(context: LoweringContext, shape: tuple[int, ...], extent: tuple[int, ...]) -> list[Window]:
    """Along the spatial axes."""
    axes = "dhw"[-len(extent) :]
    strides, dilations = (
        [context.op.get(name.format(axis), 1) for axis in axes] for name in ("stride_{}", "dilation_{}_factor")
    )
    return products.slides_for(shape[1:-1], extent, strides, dilations, context.op.get("padding"))


@lowers(*_ARITHMETIC, reads=_FUSED)
def arithmetic(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = apply(_ARITHMETIC[context.op.name], x, y)
    if context.kind == "div":
        trap_zero_divisor(y, result, context)
    return _finished(result, context)


@lowers("tfl.conv_2d tfl.conv_3d tfl.depthwise_conv_2d", reads=f"{_FUSED} {_WINDOW}")
def convolution(x: Tensor, kernel: Tensor, bias: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    if context.kind != "conv_3d":  # whose kernel is laid out as TensorFlow's
        kernel = move_axis(kernel, 0, 3 if context.kind == "conv_2d" else 2)
    slides = _slides(context, x.shape, kernel.shape[:-2])
    return _accumulated(
        products.convolve(x, convert(kernel, x.dtype), slides, products.group_count(x.shape[-1], kernel.shape[-2])),
        context,
        bias,
    )


@lowers("tfl.transpose_conv tfl.conv_3d_transpose", reads=f"{_FUSED} {_WINDOW}")
def transposed_convolution(
    shape: Tensor, kernel: Tensor, x: Tensor, bias: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    sizes, kernel = tuple(integers(shape)), move_axis(kernel, 0, 2) if kernel.rank == 4 else kernel
    return _accumulated(
        products.convolve_for_input(x, kernel, sizes, _slides(context, sizes, kernel.shape[:-2])), context, bias, (2, 1)
    )


@lowers("tfl.fully_connected", reads=_FUSED)
def fully_connected(
    x: Tensor, weights: Tensor, bias: Tensor | None = None, *, context: LoweringContext, keep_num_dims: bool = False
) -> Tensor:
    rows = x if keep_num_dims else reshape(x, (x.size // max(weights.shape[1], 1), weights.shape[1]))
    return _accumulated(_times(rows, weights), context, bias)


@lowers("tfl.max_pool_2d tfl.average_pool_2d tfl.l2_pool_2d", reads=f"{_FUSED} {_WINDOW}")
def pool(x: Tensor, *, context: LoweringContext, filter_height: int, filter_width: int) -> Tensor:
    slides = [Window(), *_slides(context, x.shape, (filter_height, filter_width)), Window()]
    if context.kind.startswith("l2"):
        return _finished(apply("sqrt", products.average_pool(x * x, slides)), context)
    if "average" in context.kind and (
        scheme := context.op.operands[0].type.quantization
    ):  # it rounds the stored integers
        (scale,), (zero,) = scheme.scales, scheme.zero_points
        return _finished(
            (apply("round", products.average_pool(apply("rint", x / scale) + zero, slides)) - zero) * scale, context
        )
    return _finished(
        products.pool("maximum", x, slides) if "max" in context.kind else products.average_pool(x, slides), context
    )


@lowers("tfl.mean")
def mean(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    result = tf_math.mean(x, axes, context=context, keep_dims=keep_dims)
    old, new = context.op.operands[0].type.quantization, context.op.results[0].type.quantization
    return (
        as_litert_rescales(result, np.array(old.scales) * result.size / x.size, new.scales[0])
        if old and new
        else result
    )


@lowers("tfl.concatenation", reads=_FUSED)
def concatenation(*parts: Tensor, context: LoweringContext, axis: int) -> Tensor:
    return _finished(concatenate(parts, axis_in(axis, parts[0].rank)), context)


@lowers("tfl.l2_normalization", reads=_FUSED)
def l2_normalization(x: Tensor, *, context: LoweringContext) -> Tensor:
    return _finished(
        x / apply("maximum", apply("sqrt", fold("add", x * x, [x.rank - 1], keep_dims=True)), 1e-6), context
    )


@lowers("tfl.gather")
def gather(x: Tensor, indices: Tensor, *, context: LoweringContext, axis: int, batch_dims: int = 0) -> Tensor:
    return tf_indexing.gather(x, indices, axis, context=context, batch_dims=batch_dims)


@lowers("tfl.embedding_lookup")
def look_up(rows: Tensor, table: Tensor, *, context: LoweringContext) -> Tensor:
    return tf_indexing.gather(table, rows, context=context)


@lowers("tfl.gelu")
def gelu(x: Tensor, *, approximate: bool = False) -> Tensor:
    if approximate:
        return 0.5 * x * (1 + apply("tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * apply("erfc", x * -math.sqrt(0.5))


lowers("tfl.hard_swish")(lambda x: x * relu6(x + 3) / 6)
lowers("tfl.prelu")(lambda x, alpha: where(x >= 0, x, x * alpha))
lowers("tfl.relu_n1_to_1")(_ACTIVATIONS["RELU_N1_TO_1"])
lowers("tfl.relu_0_to_1")(lambda x: clamp(x, 0, 1))


@lowers("tfl.dilate")
def dilate(x: Tensor, dilations: Tensor, fill: Tensor) -> Tensor:
    return pad(x, reshape(fill, ()), [Padding(0, 0, dilation - 1) for dilation in integers(dilations)])


@lowers("tfl.unidirectional_sequence_rnn", reads=_FUSED)
def rnn(
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor,
    state: Tensor,
    *,
    context: LoweringContext,
    time_major: bool,
) -> Tensor:
    states = []
    for step in unstack(x, int(not time_major)):
        states.append(state := materialize(_finished(_times(step, weights) + _times(state, recurrent) + bias, context)))
    return stack(states, int(not time_major))


@lowers("tfl.unidirectional_sequence_lstm tfl.lstm", reads=_FUSED)
def lstm(
    x: Tensor,
    *rest: Tensor,
    context: LoweringContext,
    time_major: bool = True,
    cell_clip: float = 0,
    proj_clip: float = 0,
) -> Tensor:
    """The gates are input, forget, cell and output. Without an input gate, it is one less the forget gate."""
    weights, recurrent, peepholes, biases = rest[:4], rest[4:8], (*rest[8:10], None, rest[10]), rest[11:15]
    (projection, projection_bias, hidden, cell), norms = rest[15:19], rest[19:] or [None] * 4
    if not cell.dtype == hidden.dtype == x.dtype or context.op.operands[0].type.quantization:
        raise Unsupported("a quantized LSTM cannot be run")

    def gate(k: int, step: Tensor) -> Tensor:
        total = _times(step, weights[k]) + _times(hidden, recurrent[k])
        total = total + cell * peephole if (peephole := peepholes[k]) else total
        if norm := norms[k]:
            centred = total - average(total, [1], keep_dims=True)
            total = centred * apply("rsqrt", average(centred * centred, [1], keep_dims=True) + 1e-8) * norm
        return _finished(total + biases[k], context) if k == 2 else 1 / (1 + apply("exp", -(total + biases[k])))

    outputs, axis = [], int(not time_major)
    for step in unstack(x, axis) if x.rank == 3 else [x]:
        forget = gate(1, step)
        cell = materialize(
            _clipped(forget * cell + (gate(0, step) if weights[0] else 1 - forget) * gate(2, step), cell_clip)
        )
        output = gate(3, step) * _finished(cell, context)
        outputs.append(
            hidden := materialize(
                _clipped(_times(output, projection) + (projection_bias or 0), proj_clip) if projection else output
            )
        )
    return stack(outputs, axis) if x.rank == 3 else hidden


def _times(rows: Tensor, weights: Tensor) -> Tensor:
    return products.contract(rows, convert(weights, rows.dtype), ([rows.rank - 1], [1]))


def _clipped(x: Tensor, limit: float) -> Tensor:
    return clamp(x, -limit, limit) if limit else x
