"""The ops that TensorFlow runs only by compiling them with XLA."""

import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2 as xla

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import each, function, op, raw
from tests.kernels.op_cases.values import TIES, X, Y, counting, f32, i32, mixed

F32, I32 = tf.float32, tf.int32
WIDE = counting(3, 4)
ADD = function("add", lambda x, y: raw("AddV2", x, y), F32, F32)
MAXIMUM = function("maximum", lambda x, y: raw("Maximum", x, y), F32, F32)
SUM_AND_MAXIMUM = function("both", lambda a, b, c, d: (raw("AddV2", a, c), raw("Maximum", b, d)), F32, F32, F32, F32)
IS_SMALL = function("is_small", lambda x: raw("Less", x, 20.0), F32)
SQUARE = function("square_once", lambda x: raw("Square", x), F32)
IS_GREATER = function("is_greater", lambda a, b, c, d: raw("Greater", a, b), F32, F32, F32, F32)

DOT = xla.DotDimensionNumbers(lhs_contracting_dimensions=[0], rhs_contracting_dimensions=[1]).SerializeToString()
GATHER = xla.GatherDimensionNumbers(
    offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0, 1], index_vector_dim=1
)
SCATTER = xla.ScatterDimensionNumbers(
    update_window_dims=[1], inserted_window_dims=[1], scatter_dims_to_operand_dims=[1], index_vector_dim=1
)
CONVOLUTION = xla.ConvolutionDimensionNumbers(
    input_batch_dimension=0,
    input_feature_dimension=1,
    input_spatial_dimensions=[2],
    kernel_output_feature_dimension=0,
    kernel_input_feature_dimension=1,
    kernel_spatial_dimensions=[2],
    output_batch_dimension=0,
    output_feature_dimension=2,
    output_spatial_dimensions=[1],
).SerializeToString()

ROWS = [
    *each("SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2", mixed(5, 2), i32([0, 0, 2, 2, 2]), 4),
    op("ApproxTopK", f32([[3, -1, 2, 0], [-2, 5, 1, 4]]), k=2, is_max_k=False),
    op(
        "XlaConv",
        mixed(1, 2, 5),
        mixed(3, 2, 2),
        [2],
        [[1, 2]],
        [1],
        [2],
        1,
        dimension_numbers=CONVOLUTION,
        precision_config="",
    ),
    op(
        "XlaConvV2",
        mixed(1, 2, 3),
        mixed(2, 1, 2),
        [1],
        [[0, 1]],
        [2],
        [1],
        2,
        dimension_numbers=CONVOLUTION,
        precision_config="",
        preferred_element_type=F32,
    ),
    op("XlaDot", X, mixed(4, 2), dimension_numbers=DOT, precision_config=""),
    op(
        "XlaDotV2",
        v.i8([[100], [-120]]),
        v.i8([[90, -80], [1, 2]]),
        dimension_numbers=DOT,
        precision_config="",
        preferred_element_type=I32,
    ),
    op("XlaEinsum", X, mixed(4, 3), equation="ij,kj->ki"),
    op("XlaDynamicSlice", WIDE, i32([1, 3]), [2, 2]),
    op("XlaDynamicUpdateSlice", WIDE, Y, i32([-1, 3])),
    op(
        "XlaGather",
        WIDE,
        i32([[2, 1], [0, 3]]),
        [1, 2],
        dimension_numbers=GATHER.SerializeToString(),
        indices_are_sorted=False,
    ),
    op(
        "XlaScatter",
        WIDE,
        i32([[3], [1]]),
        Y,
        update_computation=ADD,
        dimension_numbers=SCATTER.SerializeToString(),
        indices_are_sorted=False,
    ),
    op("XlaPad", X, f32(9), [1, -1], [0, 1], [0, 1]),
    op("XlaReduce", Y, 0.0, dimensions_to_reduce=[1], reducer=ADD),
    op("XlaReduceWindow", mixed(3, 4), -9.0, [2, 2], [1, 2], [1, 1], [2, 1], [[1, 0], [0, 1]], computation=MAXIMUM),
    *(
        op(name, [X, Y], [0.0, -9.0], dimensions_to_reduce=[0], reducer=SUM_AND_MAXIMUM)
        for name in ("XlaVariadicReduce", "XlaVariadicReduceV2")
    ),
    op("XlaSort", TIES),
    op("XlaKeyValueSort", f32([3, -1, 2, -4]), i32([0, 1, 2, 3])),
    op("XlaVariadicSort", [TIES, counting(2, 4)], 1, comparator=IS_GREATER, is_stable=True),
    op("XlaWhile", [f32(1.5)], cond=IS_SMALL, body=SQUARE),
    op("XlaOptimizationBarrier", [X, v.ROW]),
    op("XlaSetBound", i32(3), 5),
    op("XlaSharding", X),
]
