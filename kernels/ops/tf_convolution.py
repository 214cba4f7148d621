"""Defines TensorFlow's convolutions with their gradients, patch extraction and morphological dilation."""

import math
from collections.abc import Sequence

from kernels.algebra.arrays import concrete_ints, full, move_axis, reduce_with, where
from kernels.algebra.convolution import convolution_input_gradient, convolution_kernel_gradient, convolve, group_count
from kernels.algebra.windows import WindowDimension, check_gradient_shape, sliding_windows, tf_window
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import constant, reshape
from kernels.primitives.dtypes import BOOL, ShapeError, finite_limits
from kernels.primitives.tensor import Tensor

Ints = Sequence[int]

_ATTRIBUTES = "strides dilations padding explicit_paddings data_format"


def window_of(context: LoweringContext, shape: Ints, sizes: Ints, strides: Ints = ()) -> list[WindowDimension]:
    """Builds the window over every axis of `shape` from the op's attributes. `strides` overrides the attribute."""
    get = context.op.get
    dilations = get("dilations") or get("rates") or [1] * len(shape)
    return tf_window(shape, sizes, strides or get("strides"), dilations, get("padding"), get("explicit_paddings", ()))


def _is_channels_first(context: LoweringContext) -> bool:
    return bool(context.op.get("data_format", "NHWC").startswith("NC"))


class _ConvolutionLayout:
    """A _ConvolutionLayout gives an op's window and shapes in the channels-last form that `convolve` takes."""

    def __init__(self, context: LoweringContext, input_shape: Ints, kernel_shape: Ints) -> None:
        *kernel_sizes, depth, features = kernel_shape
        self.channel_axis = 1 if _is_channels_first(context) else len(input_shape) - 1
        spatial_axes = [axis for axis in range(1, len(input_shape)) if axis != self.channel_axis]
        window_sizes = [1, *kernel_sizes]
        window_sizes.insert(self.channel_axis, 1)
        window = window_of(context, input_shape, window_sizes)
        self.window = [window[axis] for axis in spatial_axes]
        self.input_shape = [input_shape[axis] for axis in (0, *spatial_axes, self.channel_axis)]
        self.kernel_shape = kernel_shape
        if context.mnemonic.startswith("Depthwise"):
            if depth != self.input_shape[-1]:
                raise ShapeError(f"a kernel of depth {depth} does not fit {self.input_shape[-1]} features")
            # A depthwise convolution has one feature group for each input feature.
            self.kernel_shape = (*kernel_sizes, 1, depth * features)

    def to_channels_last(self, x: Tensor) -> Tensor:
        return move_axis(x, self.channel_axis, x.rank - 1)

    def from_channels_last(self, x: Tensor) -> Tensor:
        return move_axis(x, x.rank - 1, self.channel_axis)


@lowers("tf.Conv2D tf.Conv3D tf.DepthwiseConv2dNative", reads=_ATTRIBUTES)
def convolution(x: Tensor, kernel: Tensor, *, context: LoweringContext) -> Tensor:
    layout = _ConvolutionLayout(context, x.shape, kernel.shape)
    groups = group_count(layout.input_shape[-1], layout.kernel_shape[-2])
    result = convolve(layout.to_channels_last(x), reshape(kernel, layout.kernel_shape), layout.window, groups)
    return layout.from_channels_last(result)


@lowers("tf.Conv2DBackpropInput tf.Conv3DBackpropInputV2 tf.DepthwiseConv2dNativeBackpropInput", reads=_ATTRIBUTES)
def backprop_input(input_sizes: Tensor, kernel: Tensor, gradient: Tensor, *, context: LoweringContext) -> Tensor:
    input_shape = concrete_ints(input_sizes)
    if len(input_shape) == gradient.rank - 2:  # Only the spatial sizes are given.
        batch, channels = gradient.shape[0], kernel.shape[-2]
        input_shape = (
            [batch, channels, *input_shape] if _is_channels_first(context) else [batch, *input_shape, channels]
        )
    layout = _ConvolutionLayout(context, input_shape, kernel.shape)
    kernel, gradient = reshape(kernel, layout.kernel_shape), layout.to_channels_last(gradient)
    check_gradient_shape(gradient, layout.input_shape, [WindowDimension(), *layout.window])
    return layout.from_channels_last(convolution_input_gradient(gradient, kernel, layout.input_shape, layout.window))


@lowers("tf.Conv2DBackpropFilter tf.Conv3DBackpropFilterV2 tf.DepthwiseConv2dNativeBackpropFilter", reads=_ATTRIBUTES)
def backprop_filter(x: Tensor, filter_sizes: Tensor, gradient: Tensor, *, context: LoweringContext) -> Tensor:
    kernel_shape = concrete_ints(filter_sizes)
    layout = _ConvolutionLayout(context, x.shape, kernel_shape)
    x, gradient = layout.to_channels_last(x), layout.to_channels_last(gradient)
    return reshape(convolution_kernel_gradient(x, gradient, layout.kernel_shape, layout.window), kernel_shape)


@lowers("tf.ExtractImagePatches tf.ExtractVolumePatches", reads="strides rates padding")
def extract_patches(x: Tensor, *, context: LoweringContext, ksizes: Ints) -> Tensor:
    patches = sliding_windows(x, constant(0, x.dtype), window_of(context, x.shape, ksizes))
    channel_axis = x.rank - 1
    # Each patch is flattened with its channels innermost.
    channels_last = move_axis(patches, channel_axis, patches.rank - 1)
    return reshape(channels_last, (*patches.shape[:channel_axis], math.prod(patches.shape[channel_axis:])))


@lowers("tf.Dilation2D", reads="strides rates padding")
def dilation_2d(x: Tensor, kernel: Tensor, *, context: LoweringContext) -> Tensor:
    height, width, depth = kernel.shape
    window = window_of(context, x.shape, (1, height, width, 1))
    patches = sliding_windows(x, constant(0, x.dtype), window)
    sums = patches + reshape(move_axis(kernel, 2, 0), (depth, 1, height, width, 1))
    is_inside = sliding_windows(full(x.shape, True, BOOL), constant(False), window)
    lowest, _ = finite_limits(x.dtype)  # TensorFlow starts from it, and takes only what is greater.
    return reduce_with("maximum", where(is_inside & (sums > lowest), sums, lowest), range(4, 8))
