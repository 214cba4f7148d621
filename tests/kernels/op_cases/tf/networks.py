"""TensorFlow's convolutions, pools, normalizations, losses and image ops."""

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import each, graph, op, raw
from tests.kernels.op_cases.values import IMAGE, VOLUME, X, counting, f32, i32, mixed, positive

STRIDED = {"strides": [1, 2, 2, 1], "padding": "SAME"}
UNEVEN = {"strides": [1, 2, 3, 1], "padding": "SAME"}
STRIDED_3D = {"strides": [1, 1, 2, 3, 1], "padding": "SAME"}
WINDOW = [1, 3, 2, 1]
POOL = {"ksize": WINDOW, **UNEVEN}
POOL_3D = {"ksize": [1, 2, 2, 3, 1], **STRIDED_3D}
POOL_OPERANDS = WINDOW, UNEVEN["strides"]
FILTER = mixed(3, 2, 2, 2)
FILTER_3D = mixed(2, 2, 3, 1, 1)
GRADIENT = mixed(1, 2, 2, 2)
GRADIENT_3D = mixed(1, 3, 2, 2, 1)
SMALL = mixed(2, 1, 3, 2)
SCALE, OFFSET, MEAN, VARIANCE = f32([2, -0.5]), f32([1, -3]), f32([0.5, -1]), f32([4, 0.25])
LRN = {"depth_radius": 1, "bias": 2.0, "alpha": 0.5, "beta": 0.75}
CHANNELS = mixed(1, 1, 2, 4)
COLOURS = f32([[[0.875, 0.25, 0.5], [0.125, 0.75, 0.25]], [[0.25, 0.5, 1], [0.5, 0.5, 0.5]]])
GREY = mixed(1, 2, 3, 1)
SAMPLINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
CROPS = f32([[0.125, 0.25, 0.875, 1.25], [1, 0.625, 0, 0]]), i32([0, 0]), [2, 3]


def pool_gradient(name: str, x, gradient, *operands, **attributes):
    """Makes a row for a gradient of a max pool, which takes the pool's own result too."""

    def build(x, gradient):
        pooled = raw("MaxPool3D", x, **POOL_3D) if "3D" in name else raw("MaxPool", x, **POOL)
        return raw(name, x, pooled, gradient, *operands, **attributes)

    return graph(name, build, x, gradient)


CONVOLUTIONS = [
    op("Conv2D", IMAGE, FILTER, **UNEVEN),
    op(
        "Conv2D",
        IMAGE,
        mixed(2, 2, 2, 1),
        strides=[1, 1, 1, 1],
        dilations=[1, 3, 2, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 0, 1, 0, 0],
    ),
    op("Conv2DBackpropInput", [1, 4, 5, 2], FILTER, GRADIENT, **UNEVEN),
    op("Conv2DBackpropFilter", IMAGE, [3, 2, 2, 2], GRADIENT, **UNEVEN),
    op("Conv3D", VOLUME, FILTER_3D, **STRIDED_3D),
    op("Conv3DBackpropInputV2", [1, 3, 3, 4, 1], FILTER_3D, GRADIENT_3D, **STRIDED_3D),
    op("Conv3DBackpropFilterV2", VOLUME, [2, 2, 3, 1, 1], GRADIENT_3D, **STRIDED_3D),
    op("DepthwiseConv2dNative", IMAGE, FILTER, **STRIDED),
    op("DepthwiseConv2dNativeBackpropInput", [1, 4, 5, 2], FILTER, mixed(1, 2, 3, 4), **STRIDED),
    op("DepthwiseConv2dNativeBackpropFilter", IMAGE, [3, 2, 2, 2], mixed(1, 2, 3, 4), **STRIDED),
    op("Dilation2D", IMAGE, mixed(2, 2, 2), rates=[1, 1, 2, 1], **UNEVEN),
    op("ExtractImagePatches", counting(1, 3, 4, 2), ksizes=[1, 2, 2, 1], rates=[1, 1, 2, 1], **UNEVEN),
    op("ExtractVolumePatches", counting(1, 2, 3, 4, 1), ksizes=[1, 2, 1, 2, 1], **STRIDED_3D),
]

POOLS = [
    *each("AvgPool MaxPool MaxPoolWithArgmax", IMAGE, **POOL),
    *each("AvgPool3D MaxPool3D", VOLUME, **POOL_3D),
    op("MaxPoolV2", IMAGE, *POOL_OPERANDS, padding="VALID"),
    op("AvgPoolGrad", [1, 4, 5, 2], GRADIENT, **POOL),
    op("AvgPool3DGrad", [1, 3, 3, 4, 1], GRADIENT_3D, **POOL_3D),
    pool_gradient("MaxPoolGrad", IMAGE, GRADIENT, **POOL),
    pool_gradient("MaxPoolGradV2", IMAGE, GRADIENT, *POOL_OPERANDS, padding="SAME"),
    pool_gradient("MaxPoolGradGrad", IMAGE, counting(1, 4, 5, 2), **POOL),
    pool_gradient("MaxPoolGradGradV2", IMAGE, counting(1, 4, 5, 2), *POOL_OPERANDS, padding="SAME"),
    # Among equal maxima, TensorFlow's 3D kernels do not agree with one another, so these inputs have none.
    pool_gradient("MaxPool3DGrad", counting(1, 3, 3, 4, 1) * 11 % 37, GRADIENT_3D, **POOL_3D),
    pool_gradient("MaxPool3DGradGrad", counting(1, 3, 3, 4, 1) * 11 % 37, counting(1, 3, 3, 4, 1), **POOL_3D),
]

NORMALIZATIONS = [
    op("BiasAdd", mixed(1, 2, 1, 2), OFFSET, data_format="NCHW"),
    op("BiasAddV1", X, v.ROW),
    op("BiasAddGrad", mixed(2, 3, 1, 2), data_format="NCHW"),
    *each(
        "FusedBatchNorm FusedBatchNormV3", SMALL, SCALE, OFFSET, MEAN, VARIANCE, epsilon=0.25, is_training=False, kept=1
    ),
    *each(
        "FusedBatchNormV2 FusedBatchNormV3", SMALL, SCALE, OFFSET, MEAN, VARIANCE, exponential_avg_factor=0.25, kept=3
    ),
    op("FusedBatchNormGrad", mixed(2, 1, 3, 2, seed=1), SMALL, SCALE, MEAN, VARIANCE, is_training=False, kept=3),
    op("FusedBatchNormGradV2", mixed(2, 1, 3, 2, seed=1), SMALL, SCALE, MEAN, VARIANCE, epsilon=0.25, kept=3),
    op("FusedBatchNormGradV3", mixed(2, 1, 3, 2, seed=1), SMALL, SCALE, MEAN, VARIANCE, f32(0), epsilon=0.25, kept=3),
    op(
        "BatchNormWithGlobalNormalization",
        SMALL,
        MEAN,
        VARIANCE,
        OFFSET,
        SCALE,
        variance_epsilon=0.25,
        scale_after_normalization=True,
    ),
    op("LRN", CHANNELS, **LRN),
    graph("LRNGrad", lambda x, dy: raw("LRNGrad", dy, x, raw("LRN", x, **LRN), **LRN), CHANNELS, positive(1, 1, 2, 4)),
    op("SoftmaxCrossEntropyWithLogits", X, f32([[0.25, 0, 0.75], [0, 1, 0]])),
    op("SparseSoftmaxCrossEntropyWithLogits", X, i32([2, 0])),
]

IMAGES = [
    *each("HSVToRGB RGBToHSV", COLOURS),
    op("AdjustContrastv2", COLOURS, f32(1.5)),
    op("AdjustHue", COLOURS, f32(-0.3)),
    op("AdjustSaturation", COLOURS, f32(1.25)),
    *(
        op(f"Resize{kind}", GREY, [3, 5], **how)
        for kind in ("Bicubic", "Bilinear", "NearestNeighbor")
        for how in SAMPLINGS
    ),
    op("ResizeBicubicGrad", mixed(1, 3, 5, 1), GREY, half_pixel_centers=True),
    op("ResizeBilinearGrad", mixed(1, 3, 5, 1), GREY, align_corners=True),
    op("ResizeNearestNeighborGrad", mixed(1, 3, 5, 1), [2, 3], half_pixel_centers=True),
    *(op("CropAndResize", IMAGE, *CROPS, method=method, extrapolation_value=9.0) for method in ("bilinear", "nearest")),
    op("NonMaxSuppressionV2", v.BOXES, v.SCORES, 5, f32(0.5)),
    op("NonMaxSuppressionV3", v.BOXES, v.SCORES, 5, f32(0.25), f32(0.25)),
    op("NonMaxSuppressionV4", v.BOXES, v.SCORES, 4, f32(0.5), f32(0.25), pad_to_max_output_size=True),
    op("NonMaxSuppressionV5", v.BOXES, v.SCORES, 4, f32(1), f32(0.25), f32(0.5)),
]

ROWS = [*CONVOLUTIONS, *POOLS, *NORMALIZATIONS, *IMAGES]
