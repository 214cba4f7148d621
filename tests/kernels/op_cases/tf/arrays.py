"""TensorFlow's ops that make, move, index and search tensors."""

import tensorflow as tf

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import each, graph, op, raw
from tests.kernels.op_cases.values import TIES, X, Y, counting, f32, i32, mixed

CUBE = counting(2, 3, 2)
PADDING = [[1, 0], [1, 2]]
PLACES = i32([[1, 2], [0, 0], [1, 2]])
BACKWARDS = [1, 2], [0, 0], [1, -2]
SLICE_MASKS = {"shrink_axis_mask": 1, "end_mask": 2}
REPEATED = i32([4, -1, 4, 7, -1, 4])
SORTED = f32([[-1, 2, 2, 5], [0, 0, 3, 4]])
WIDE = counting(3, 4)

SHAPES = [
    *(op(name, value=tf.make_tensor_proto(X), dtype=tf.float32) for name in ("Const", "HostConst")),
    *each("DeepCopy GuaranteeConst Identity PreventGradient Snapshot StopGradient Rank Size", X),
    *each("CheckNumerics CheckNumericsV2", X, message="not finite"),
    *each("IdentityN ShapeN", [X, v.ROW]),
    op("Shape", CUBE[:1], out_type=tf.int64),
    op("EnsureShape", X, shape=[None, 3]),
    op("PlaceholderWithDefault", X, shape=[2, 3]),
    op("Empty", [2, 3], dtype=tf.float32, init=True),
    op("Fill", [2, 3], f32(-1.5)),
    op("Range", i32(7), i32(-3), i32(-3)),
    op("Range", f32(0.5), f32(2), f32(0.5)),
    op("LinSpace", f32(2), f32(-1), 5),
    op("Reshape", CUBE, [3, -1]),
    op("ExpandDims", X, -2),
    op("Squeeze", counting(1, 2, 1, 3), squeeze_dims=[-2]),
    op("BroadcastTo", counting(2, 1), [2, 2, 3]),
    *each("BroadcastArgs BroadcastGradientArgs", i32([2, 1, 3]), i32([4, 1])),
    op("ConcatOffset", 1, [i32([2, 3]), i32([2, 5]), i32([2, 1])]),
    op("DataFormatDimMap", i32([0, 1, -1, 2]), src_format="NHWC", dst_format="NCHW"),
    op("DataFormatVecPermute", i32([5, 6, 7, 8]), src_format="NCHW", dst_format="NHWC"),
    op("InvertPermutation", i32([2, 0, 3, 1])),
]

MOVES = [
    op("Transpose", CUBE, [1, 2, 0]),
    *each("ConjugateTranspose Transpose", v.mixed_complex(2, 3), [1, 0]),
    op("Concat", 1, [X, counting(2, 1)]),
    op("ConcatV2", [X, counting(1, 3)], -2),
    op("Pack", [X, Y], axis=-1),
    op("Unpack", X, num=3, axis=1),
    op("Split", -1, TIES, num_split=2),
    op("SplitV", TIES, [1, -1], 1, num_split=2),
    op("Tile", X, [2, 2]),
    op("Reverse", CUBE, [True, False, True]),
    op("ReverseV2", CUBE, [-2]),
    op("ReverseSequence", WIDE, i32([3, 0, 2, 1]), seq_dim=0, batch_dim=1),
    op("Roll", WIDE, [1, -5], [0, 1]),
    op("Pad", X, PADDING),
    op("PadV2", X, PADDING, f32(9)),
    *(op("MirrorPad", X, PADDING, mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    *(op("MirrorPadGrad", counting(3, 6), PADDING, mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    op("Slice", WIDE, i32([1, 1]), [-1, 2]),
    op("StridedSlice", WIDE, *BACKWARDS, **SLICE_MASKS),
    op("StridedSlice", CUBE, [0, 0, 1], [0, 0, 1], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2, begin_mask=4),
    op("StridedSliceGrad", [3, 4], *BACKWARDS, f32([5, -6]), **SLICE_MASKS),
    op("TensorStridedSliceUpdate", WIDE, *BACKWARDS, f32([-5, -6]), **SLICE_MASKS),
    op("SpaceToDepth", counting(1, 2, 4, 2), block_size=2),
    op("DepthToSpace", counting(1, 1, 2, 8), block_size=2),
    op("SpaceToBatch", counting(2, 1, 3, 1), [[1, 0], [0, 1]], block_size=2),
    op("BatchToSpace", counting(8, 1, 2, 1), [[1, 0], [0, 1]], block_size=2),
    op("SpaceToBatchND", counting(2, 4, 1), [3], [[2, 0]]),
    op("BatchToSpaceND", counting(6, 2, 1), [3], [[2, 1]]),
]

INDEXING = [
    op("Gather", WIDE, i32([[2], [0]])),
    op("GatherV2", WIDE, i32([3, 0, 3]), -1),
    op("GatherV2", X, i32([[2, 0], [1, 1]]), 1, batch_dims=1),
    op("GatherNd", CUBE, PLACES),
    op("ScatterNd", PLACES, v.ROW, [2, 3]),
    *each("TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub", Y, PLACES, f32([-3, -0.75, 3])),
    op("TensorScatterUpdate", Y, PLACES[:2], f32([8, -9])),
    *each("InplaceAdd InplaceSub InplaceUpdate", counting(3, 3), i32([2, 0]), Y),
    op("SparseToDense", i32([[0, 1], [1, 2]]), [2, 3], f32([4, -5]), f32(9)),
    op("OneHot", i32([2, -1, 0, 3]), 3, f32(5), f32(-1), axis=0),
    op("DynamicPartition", counting(4, 2), i32([1, 0, 1, 1]), num_partitions=3),
    op("DynamicStitch", [i32([2, 0]), i32([1, 2])], [X, Y]),
    op("ParallelDynamicStitch", [i32([2, 0]), i32([1, 3])], [X, Y]),
    op("Diag", counting(2, 2)),
    op("DiagPart", counting(2, 2, 2, 2)),
    op("MatrixDiag", X),
    op("MatrixDiagV2", X, [-1, 0], 3, 4, f32(9)),
    op("MatrixDiagV3", X, [0, 1], -1, -1, f32(9), align="RIGHT_LEFT"),
    op("MatrixDiagPart", CUBE),
    op("MatrixDiagPartV2", WIDE, [-1, 2], f32(-9)),
    op("MatrixDiagPartV3", WIDE, [-1, 2], f32(-9), align="LEFT_RIGHT"),
    op("MatrixSetDiag", WIDE, v.ROW),
    op("MatrixSetDiagV2", WIDE, Y, [1, 2]),
    op("MatrixSetDiagV3", WIDE, Y, [1, 2], align="RIGHT_LEFT"),
    op("MatrixBandPart", WIDE, 0, 1),
    op("MatrixBandPart", WIDE, 1, -1),
]

SEARCHES = [
    op("Where", v.P),
    *each("Unique UniqueWithCounts", REPEATED),
    op("ListDiff", REPEATED, i32([-1, 3])),
    *each("LowerBound UpperBound", SORTED, f32([[2, -3, 9], [0, 3.5, 4]])),
    op("TopKV2", TIES, 3),
    op("NthElement", mixed(2, 5), 1, reverse=True),
    op("InTopK", TIES, i32([2, 3]), k=1),
    op("InTopKV2", TIES, i32([1, 3]), 2),
]

DEQUANTIZATION = [
    graph(
        "Dequantize",
        lambda x, mode=mode: raw("Dequantize", raw("Bitcast", x, type=tf.qint8), -1.5, 4.0, mode=mode),
        v.i8([-128, -3, 0, 127]),
    )
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
]

ROWS = [*SHAPES, *MOVES, *INDEXING, *SEARCHES, *DEQUANTIZATION]
