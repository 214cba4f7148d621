"""Defines TensorFlow's max and average pooling, with their gradients."""

import math
from collections.abc import Sequence

from kernels.algebra import windows
from kernels.algebra.arrays import concrete_ints, convert, widen
from kernels.algebra.windows import WindowDimension
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.tf_convolution import window_of
from kernels.primitives.builders import apply, constant, take
from kernels.primitives.dtypes import I64
from kernels.primitives.tensor import Tensor

# A pool's sizes and strides are in the order of its data format, so they say all that the format does.
_ATTRIBUTES = "ksize strides padding explicit_paddings data_format"


def _pool_window(
    context: LoweringContext, shape: Sequence[int], ksize_and_strides: Sequence[Tensor] = ()
) -> list[WindowDimension]:
    """Builds a pool's window. The V2 ops take their sizes and strides as operands, and the others as attributes."""
    if ksize_and_strides:
        return window_of(context, shape, *map(concrete_ints, ksize_and_strides))
    return window_of(context, shape, context.op.get("ksize"))


@lowers("tf.MaxPool tf.MaxPoolV2 tf.MaxPool3D", reads=_ATTRIBUTES)
def max_pool(x: Tensor, *ksize_and_strides: Tensor, context: LoweringContext) -> Tensor:
    return windows.pool("maximum", x, _pool_window(context, x.shape, ksize_and_strides))


@lowers("tf.MaxPoolWithArgmax", reads=_ATTRIBUTES)
def max_pool_with_argmax(x: Tensor, *, context: LoweringContext, include_batch_in_index: bool = False) -> list[Tensor]:
    offsets = windows.selected_offsets(x, _pool_window(context, x.shape), Tensor.__ge__)
    argmax = offsets if include_batch_in_index else apply("remainder", offsets, math.prod(x.shape[1:]))
    return [take(x, offsets), convert(argmax, context.dtype(1, I64))]


@lowers("tf.MaxPoolGrad tf.MaxPoolGradV2 tf.MaxPool3DGrad", reads=_ATTRIBUTES)
def max_pool_grad(
    x: Tensor, _output: Tensor, gradient: Tensor, *ksize_and_strides: Tensor, context: LoweringContext
) -> Tensor:
    window = _pool_window(context, x.shape, ksize_and_strides)
    return windows.select_and_scatter(x, gradient, constant(0, x.dtype), window, Tensor.__ge__, Tensor.__add__)


@lowers("tf.MaxPoolGradGrad tf.MaxPoolGradGradV2 tf.MaxPool3DGradGrad", reads=_ATTRIBUTES)
def max_pool_grad_grad(
    x: Tensor, _output: Tensor, gradient: Tensor, *ksize_and_strides: Tensor, context: LoweringContext
) -> Tensor:
    window = _pool_window(context, x.shape, ksize_and_strides)
    return take(gradient, windows.selected_offsets(x, window, Tensor.__ge__))


@lowers("tf.AvgPool tf.AvgPool3D", reads=_ATTRIBUTES)
def avg_pool(x: Tensor, *, context: LoweringContext) -> Tensor:
    return windows.average_pool(x, _pool_window(context, x.shape))


@lowers("tf.AvgPoolGrad tf.AvgPool3DGrad", reads=_ATTRIBUTES)
def avg_pool_grad(shape: Tensor, gradient: Tensor, *, context: LoweringContext) -> Tensor:
    input_shape, wide = concrete_ints(shape), widen(gradient)
    window = _pool_window(context, input_shape)
    windows.check_gradient_shape(gradient, input_shape, window)
    per_element = wide / windows.window_counts(input_shape, window, wide.dtype)
    transposed = windows.transpose_window(window, input_shape, gradient.shape)
    return convert(windows.pool("add", per_element, transposed), gradient.dtype)
