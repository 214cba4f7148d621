"""Defines LiteRT's builtins that differ from TensorFlow's ops. The others share the definitions in the `tf_*` files."""

import math
from collections.abc import Callable

import numpy as np

from kernels.algebra import windows
from kernels.algebra.arrays import clamp, concrete_ints, convert, move_axis, normalize_axis, reduce_with, where
from kernels.algebra.contraction import contract
from kernels.algebra.convolution import convolution_input_gradient, convolve, group_count
from kernels.algebra.quantized import as_litert_rescales
from kernels.algebra.windows import WindowDimension, tf_window
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops import tf_indexing, tf_reductions
from kernels.ops.elementwise_division import trap_zero_divisor
from kernels.ops.tf_activations import relu, relu6
from kernels.primitives.builders import Padding, apply, concatenate, pad, reshape
from kernels.primitives.dtypes import Shape
from kernels.primitives.tensor import Tensor

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "NONE": lambda x: x,
    "RELU": relu,
    "RELU6": relu6,
    "RELU_N1_TO_1": lambda x: clamp(x, -1, 1),
    "TANH": lambda x: apply("tanh", x),
}
FUSED_ACTIVATION = "fused_activation_function"
_WINDOW_ATTRIBUTES = "padding stride_d stride_h stride_w dilation_d_factor dilation_h_factor dilation_w_factor"
_ARITHMETIC = {"tfl.add": "add", "tfl.sub": "subtract", "tfl.mul": "multiply", "tfl.div": "divide"}


def apply_activation(x: Tensor, context: LoweringContext) -> Tensor:
    """Applies the op's `fused_activation_function`."""
    return _ACTIVATIONS[context.op.get(FUSED_ACTIVATION, "NONE")](x)


def apply_weights(x: Tensor, weights: Tensor) -> Tensor:
    """Multiplies `x` by weights that are laid out as [outputs, inputs]."""
    return contract(x, convert(weights, x.dtype), ([x.rank - 1], [1]))


def _epilogue(accumulator: Tensor, context: LoweringContext, bias: Tensor | None, input_operand: int = 0) -> Tensor:
    """Adds the bias to a contraction, requantizes it as LiteRT's 8-bit kernels do, and applies the activation.

    The input is the operand at `input_operand`, and the weights are operand 1.
    """
    if bias:
        accumulator = accumulator + convert(bias, accumulator.dtype)
    input_quantization = context.op.operands[input_operand].type.quantization
    weight_quantization = context.op.operands[1].type.quantization
    result_quantization = context.op.results[0].type.quantization
    if input_quantization and weight_quantization and result_quantization and result_quantization.storage.endswith("8"):
        accumulator_scales = input_quantization.scales[0] * np.array(weight_quantization.scales)
        accumulator = as_litert_rescales(accumulator, accumulator_scales, result_quantization.scales[0])
    return apply_activation(accumulator, context)


def _spatial_window(context: LoweringContext, input_shape: Shape, sizes: Shape) -> list[WindowDimension]:
    """Builds the window over the spatial axes from the op's attributes."""
    letters = "dhw"[-len(sizes) :]
    strides = [context.op.get(f"stride_{letter}", 1) for letter in letters]
    dilations = [context.op.get(f"dilation_{letter}_factor", 1) for letter in letters]
    return tf_window(input_shape[1:-1], sizes, strides, dilations, context.op.get("padding"))


@lowers(*_ARITHMETIC, reads=FUSED_ACTIVATION)
def arithmetic(x: Tensor, y: Tensor, *, context: LoweringContext) -> Tensor:
    result = apply(_ARITHMETIC[context.op.name], x, y)
    if context.mnemonic == "div":
        trap_zero_divisor(y, result, context)
    return apply_activation(result, context)


@lowers("tfl.conv_2d tfl.conv_3d tfl.depthwise_conv_2d", reads=f"{FUSED_ACTIVATION} {_WINDOW_ATTRIBUTES}")
def convolution(x: Tensor, kernel: Tensor, bias: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    # The kernel goes into TensorFlow's layout, which that of conv_3d already has.
    if context.mnemonic == "conv_2d":
        kernel = move_axis(kernel, 0, 3)
    elif context.mnemonic == "depthwise_conv_2d":
        kernel = move_axis(kernel, 0, 2)
    window = _spatial_window(context, x.shape, kernel.shape[:-2])
    groups = group_count(x.shape[-1], kernel.shape[-2])
    return _epilogue(convolve(x, convert(kernel, x.dtype), window, groups), context, bias)


@lowers("tfl.transpose_conv tfl.conv_3d_transpose", reads=f"{FUSED_ACTIVATION} {_WINDOW_ATTRIBUTES}")
def transposed_convolution(
    shape: Tensor, kernel: Tensor, x: Tensor, bias: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    output_shape = tuple(concrete_ints(shape))
    if kernel.rank == 4:
        kernel = move_axis(kernel, 0, 2)
    window = _spatial_window(context, output_shape, kernel.shape[:-2])
    return _epilogue(convolution_input_gradient(x, kernel, output_shape, window), context, bias, input_operand=2)


@lowers("tfl.fully_connected", reads=FUSED_ACTIVATION)
def fully_connected(
    x: Tensor, weights: Tensor, bias: Tensor | None = None, *, context: LoweringContext, keep_num_dims: bool = False
) -> Tensor:
    if not keep_num_dims:
        input_size = weights.shape[1]
        x = reshape(x, (x.size // max(input_size, 1), input_size))
    return _epilogue(apply_weights(x, weights), context, bias)


@lowers("tfl.max_pool_2d tfl.average_pool_2d tfl.l2_pool_2d", reads=f"{FUSED_ACTIVATION} {_WINDOW_ATTRIBUTES}")
def pool(x: Tensor, *, context: LoweringContext, filter_height: int, filter_width: int) -> Tensor:
    window = [WindowDimension(), *_spatial_window(context, x.shape, (filter_height, filter_width)), WindowDimension()]
    if context.mnemonic == "max_pool_2d":
        result = windows.pool("maximum", x, window)
    elif context.mnemonic == "l2_pool_2d":
        result = apply("sqrt", windows.average_pool(x * x, window))
    elif quantization := context.op.operands[0].type.quantization:
        # LiteRT averages the stored integers, and rounds half away from zero.
        (scale,), (zero_point,) = quantization.scales, quantization.zero_points
        stored = apply("rint", x / scale) + zero_point
        result = (apply("round", windows.average_pool(stored, window)) - zero_point) * scale
    else:
        result = windows.average_pool(x, window)
    return apply_activation(result, context)


@lowers("tfl.mean")
def mean(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    result = tf_reductions.mean(x, axes, context=context, keep_dims=keep_dims)
    input_quantization = context.op.operands[0].type.quantization
    result_quantization = context.op.results[0].type.quantization
    if input_quantization and result_quantization:
        accumulator_scales = np.array(input_quantization.scales) * result.size / x.size
        return as_litert_rescales(result, accumulator_scales, result_quantization.scales[0])
    return result


@lowers("tfl.concatenation", reads=FUSED_ACTIVATION)
def concatenation(*operands: Tensor, context: LoweringContext, axis: int) -> Tensor:
    return apply_activation(concatenate(operands, normalize_axis(axis, operands[0].rank)), context)


@lowers("tfl.l2_normalization", reads=FUSED_ACTIVATION)
def l2_normalization(x: Tensor, *, context: LoweringContext) -> Tensor:
    norm = apply("sqrt", reduce_with("add", x * x, [x.rank - 1], keep_dims=True))
    return apply_activation(x / apply("maximum", norm, 1e-6), context)


@lowers("tfl.gather")
def gather(x: Tensor, indices: Tensor, *, context: LoweringContext, axis: int, batch_dims: int = 0) -> Tensor:
    return tf_indexing.gather(x, indices, axis, context=context, batch_dims=batch_dims)


@lowers("tfl.embedding_lookup")
def embedding_lookup(rows: Tensor, table: Tensor, *, context: LoweringContext) -> Tensor:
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
    return pad(x, reshape(fill, ()), [Padding(0, 0, dilation - 1) for dilation in concrete_ints(dilations)])
