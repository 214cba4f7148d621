"""TensorFlow's convolutions and pools, with their gradients."""

import math
from collections.abc import Sequence

from kernels.algebra import products
from kernels.algebra.arrays import convert, fold, full, integers, move_axis, transpose, where, widened
from kernels.algebra.products import Window, slides_for, windows
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, constant, reshape, take
from kernels.primitives.tensor import BOOL, I64, ShapeError, Tensor, finite_limits

Ints = Sequence[int]
_OF_CONVOLUTION = "strides dilations padding explicit_paddings data_format"
# A pool's sizes and strides are in the order of its data format, so they say all that the format does.
_OF_POOL = "ksize strides padding explicit_paddings data_format"


def _slides(context: LoweringContext, shape: Ints, sizes: Ints, strides: Ints = ()) -> list[Window]:
    get = context.op.get
    dilations = get("dilations") or get("rates") or [1] * len(shape)
    return slides_for(shape, sizes, strides or get("strides"), dilations, get("padding"), get("explicit_paddings", ()))


class _Convolution:
    """Between an op's layouts and those of `products.convolve`."""

    def __init__(self, context: LoweringContext, input_shape: Ints, kernel_shape: Ints) -> None:
        *extent, depth, features = kernel_shape
        self.channels = 1 if context.op.get("data_format", "NHWC").startswith("NC") else len(input_shape) - 1
        sizes = [1, *extent]
        sizes.insert(self.channels, 1)
        space = [axis for axis in range(1, len(input_shape)) if axis != self.channels]
        slides = _slides(context, input_shape, sizes)
        self.slides = [slides[axis] for axis in space]
        self.input_shape = [input_shape[axis] for axis in (0, *space, self.channels)]
        if "Depthwise" in context.kind and depth != self.input_shape[-1]:
            raise ShapeError(f"a kernel of depth {depth} does not fit {self.input_shape[-1]} features")
        self.kernel_shape = (*extent, 1, depth * features) if "Depthwise" in context.kind else kernel_shape

    def inward(self, x: Tensor) -> Tensor:
        return move_axis(x, self.channels, x.rank - 1)

    def outward(self, x: Tensor) -> Tensor:
        return move_axis(x, x.rank - 1, self.channels)


@lowers("tf.Conv2D tf.Conv3D tf.DepthwiseConv2dNative", reads=_OF_CONVOLUTION)
def convolution(x: Tensor, kernel: Tensor, *, context: LoweringContext) -> Tensor:
    how = _Convolution(context, x.shape, kernel.shape)
    groups = products.group_count(how.input_shape[-1], how.kernel_shape[-2])
    return how.outward(products.convolve(how.inward(x), reshape(kernel, how.kernel_shape), how.slides, groups))


@lowers("tf.Conv2DBackpropInput tf.Conv3DBackpropInputV2 tf.DepthwiseConv2dNativeBackpropInput", reads=_OF_CONVOLUTION)
def input_gradient(shape: Tensor, kernel: Tensor, flow: Tensor, *, context: LoweringContext) -> Tensor:
    sizes = integers(shape)
    if len(sizes) == flow.rank - 2:  # only the spatial ones
        sizes = [flow.shape[0], *sizes]
        sizes.insert(1 if context.op.get("data_format", "").startswith("NC") else len(sizes), kernel.shape[-2])
    how = _Convolution(context, sizes, kernel.shape)
    kernel = reshape(kernel, how.kernel_shape)
    products.check_output(how.inward(flow), how.input_shape, [Window(), *how.slides])
    return how.outward(products.convolve_for_input(how.inward(flow), kernel, how.input_shape, how.slides))


@lowers(
    "tf.Conv2DBackpropFilter tf.Conv3DBackpropFilterV2 tf.DepthwiseConv2dNativeBackpropFilter", reads=_OF_CONVOLUTION
)
def kernel_gradient(x: Tensor, shape: Tensor, flow: Tensor, *, context: LoweringContext) -> Tensor:
    how = _Convolution(context, x.shape, integers(shape))
    return reshape(
        products.convolve_for_kernel(how.inward(x), how.inward(flow), how.kernel_shape, how.slides), integers(shape)
    )


def _pool_slides(context: LoweringContext, shape: Ints, given: Sequence[Tensor] = ()) -> list[Window]:
    """The V2 ops take their sizes and strides as operands."""
    return _slides(context, shape, *map(integers, given)) if given else _slides(context, shape, context.op.get("ksize"))


@lowers("tf.MaxPool tf.MaxPoolV2 tf.MaxPool3D", reads=_OF_POOL)
def max_pool(x: Tensor, *given: Tensor, context: LoweringContext) -> Tensor:
    return products.pool("maximum", x, _pool_slides(context, x.shape, given))


@lowers("tf.AvgPool tf.AvgPool3D", reads=_OF_POOL)
def average_pool(x: Tensor, *, context: LoweringContext) -> Tensor:
    return products.average_pool(x, _pool_slides(context, x.shape))


@lowers("tf.MaxPoolGrad tf.MaxPoolGradV2 tf.MaxPool3DGrad", reads=_OF_POOL)
def max_pool_gradient(x: Tensor, _: Tensor, flow: Tensor, *given: Tensor, context: LoweringContext) -> Tensor:
    slides = _pool_slides(context, x.shape, given)
    return products.select_and_scatter(x, flow, constant(0, x.dtype), slides, Tensor.__ge__, Tensor.__add__)


@lowers("tf.AvgPoolGrad tf.AvgPool3DGrad", reads=_OF_POOL)
def average_pool_gradient(shape: Tensor, flow: Tensor, *, context: LoweringContext) -> Tensor:
    sizes, wide = integers(shape), widened(flow)
    slides = _pool_slides(context, sizes)
    products.check_output(flow, sizes, slides)
    shares = wide / products.window_counts(sizes, slides, wide.dtype)
    return convert(products.pool("add", shares, products.reversed_slides(slides, sizes, flow.shape)), flow.dtype)


@lowers("tf.ExtractImagePatches tf.ExtractVolumePatches", reads="strides rates padding")
def patches(x: Tensor, *, context: LoweringContext, ksizes: Ints) -> Tensor:
    found, last = windows(x, constant(0, x.dtype), _slides(context, x.shape, ksizes)), x.rank - 1
    ordered = transpose(found, [*range(last), *range(x.rank, 2 * x.rank), last])
    return reshape(ordered, (*found.shape[:last], math.prod(found.shape[last:])))


@lowers("tf.Dilation2D", reads="strides rates padding")
def dilation(x: Tensor, kernel: Tensor, *, context: LoweringContext) -> Tensor:
    height, width, depth = kernel.shape
    slides = _slides(context, x.shape, (1, height, width, 1))
    sums = windows(x, constant(0, x.dtype), slides) + reshape(move_axis(kernel, 2, 0), (depth, 1, height, width, 1))
    is_inside = windows(full(x.shape, True, BOOL), constant(False), slides)
    lowest = finite_limits(x.dtype)[0]  # TensorFlow starts from it, and takes only what is greater.
    return fold("maximum", where(is_inside & (sums > lowest), sums, lowest), range(4, 8))


@lowers("tf.MaxPoolWithArgmax", reads=_OF_POOL)
def max_pool_with_places(x: Tensor, *, context: LoweringContext, include_batch_in_index: bool = False) -> list[Tensor]:
    places = products.selected_places(x, _pool_slides(context, x.shape), Tensor.__ge__)
    within = places if include_batch_in_index else apply("remainder", places, math.prod(x.shape[1:]))
    return [take(x, places), convert(within, context.dtype(1, I64))]


@lowers("tf.MaxPoolGradGrad tf.MaxPoolGradGradV2 tf.MaxPool3DGradGrad", reads=_OF_POOL)
def max_pool_second_gradient(x: Tensor, _: Tensor, flow: Tensor, *given: Tensor, context: LoweringContext) -> Tensor:
    return take(flow, products.selected_places(x, _pool_slides(context, x.shape, given), Tensor.__ge__))
