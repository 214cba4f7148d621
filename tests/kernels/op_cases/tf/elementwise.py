"""TensorFlow's element-wise ops, reductions and scans."""

import numpy as np
import tensorflow as tf

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.tf.graphs import each, op
from tests.kernels.op_cases.values import X, Y, f32, i32, mixed

WITH_ZEROS = f32([0, 0, 2, -3, 1.5]), f32([0, 2, 0, 0.5, 4])
SEGMENTS = mixed(5, 2), i32([0, 0, 2, 2, 2])
QUANTIZABLE = f32([[-3, -0.7, 0.1], [0.4, 1.3, 5]])
CHANNEL_RANGES = f32([-1, -2, 0]), f32([1, 0.5, 6])

UNARY = [
    *each("Abs Asinh Atan BesselI0e BesselI1e Ceil Cos Cosh Elu Erf Erfc Exp Floor Neg Relu Relu6 Rint Round", X),
    *each(
        "Selu Sigmoid Sign Sin Sinh Softplus Softsign Square Tan Tanh OnesLike ZerosLike Softmax LogSoftmax L2Loss", X
    ),
    *each("Acos Asin Atanh Erfinv", v.UNIT),
    *each("Digamma Lgamma Log Rsqrt Sqrt", v.POSITIVE),
    *each("Expm1 Log1p", v.UNIT),
    *each("Expm1 Log1p", v.TINY),
    *each("Inv Reciprocal", Y),
    *each("IsFinite IsInf IsNan", v.SPECIAL),
    *each("Angle ComplexAbs Conj Imag Real", v.COMPLEX),
    *each("Invert PopulationCount", v.INTS),
    op("Acosh", v.ABOVE_ONE),
    op("Ndtri", v.FRACTIONS),
    op("LogicalNot", v.P),
    op("LeakyRelu", X, alpha=0.25),
    op("Cast", X, DstT=tf.int32),
    op("Cast", X, DstT=tf.bool),
    op("Cast", f32([1.00390625, 1.01171875, -3.14159]), DstT=tf.bfloat16, tolerance=0),
    op("Bitcast", X, type=tf.int32),
    op("Bitcast", i32([1, -2, 65536]), type=tf.int16),
    op("Bucketize", X, boundaries=[-1, 0, 1.5]),
]

BINARY = [
    *each("Add AddV2 Atan2 Maximum Minimum Mul RealDiv SquaredDifference Sub Complex FloorDiv FloorMod", X, v.ROW),
    *each("Equal Greater GreaterEqual Less LessEqual NotEqual", X, Y),
    *each("BitwiseAnd BitwiseOr BitwiseXor Div FloorDiv FloorMod Mod TruncateDiv TruncateMod", v.INTS, v.DIVISORS),
    *each("Div TruncateDiv", X, Y),
    *each("LeftShift RightShift", v.INTS, v.SHIFTS),
    *each("LogicalAnd LogicalOr", v.P, v.Q),
    *each("DivNoNan RealDiv Xdivy Xlogy", *WITH_ZEROS),
    *each("Igamma Igammac", v.ABOVE_ONE, v.POSITIVE),
    *each("EluGrad InvGrad ReciprocalGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad", Y, X),
    *each("RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", v.FRACTIONS, v.UNIT),
    op("LeakyReluGrad", Y, X, alpha=0.25),
    op("Xlog1py", f32([0, 2, -3]), f32([-1, 0.5, 4])),
    *each("Mul MulNoNan", v.SPECIAL, f32([0, 0, 2, 1, 3, -2])),
    op("Pow", f32([2, -2, 0, 9, 0.5]), f32([-1, 3, 0, 0.5, 2.5])),
    op("Pow", v.DIVISORS, i32([10, 3, 2, 0, 1, 4])),
    op("NextAfter", f32([1, 1, -2.5, 3]), f32([2, 0, 0, 3]), tolerance=0),
    *each("ApproximateEqual Equal", f32([1, 1, -2, 2]), f32([1, 1.000001, -2.5, 2.5])),
    op("Polygamma", f32([0, 1, 2, 3, 1]), v.ABOVE_ONE),
    op("Zeta", v.ABOVE_ONE, v.POSITIVE),
    op("Betainc", v.ABOVE_ONE, v.POSITIVE, v.FRACTIONS),
    op("ClipByValue", X, f32(-1), f32(1.25)),
    op("Select", np.array([False, True]), X, Y),
    op("SelectV2", np.array([False, True, True]), X, Y),
    op("AddN", [X, Y, mixed(2, 3)]),
    op("AccumulateNV2", [X, Y, mixed(2, 3)], shape=[2, 3]),
    op("Cross", X, Y),
]

REDUCTIONS = [
    *each("EuclideanNorm Max Mean Min Prod Sum", mixed(2, 3, 2), [0, -1], keep_dims=True),
    op("Mean", v.INTS[:3], 0),
    *each("All Any", v.TRUTH_TABLE, 0),
    *each("ArgMax ArgMin", v.TIES, -1, output_type=tf.int32),
    *each("Cumprod Cumsum CumulativeLogsumexp", Y, 1),
    *each("Cumprod Cumsum", Y, -1, exclusive=True, reverse=True),
    *each("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum", *SEGMENTS),
    *(op(f"UnsortedSegment{kind}", mixed(5, 2), i32([2, 0, -1, 2, 0]), 3) for kind in ("Max", "Min", "Prod", "Sum")),
    *each("SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum", mixed(3, 2), i32([2, 0, 1, 1, 2]), SEGMENTS[1]),
    *(
        op(f"SparseSegment{kind}WithNumSegments", mixed(3, 2), i32([2, 0, 1, 1, 2]), SEGMENTS[1], 4)
        for kind in ("Mean", "SqrtN", "Sum")
    ),
    op("Bincount", i32([1, 3, 1, 0, 6]), 5, v.UNIT),
    op("DenseBincount", i32([[1, 3, 1], [0, 2, 2]]), 4, Y),
    op("DenseBincount", i32([1, 3, 1]), 4, f32([]), binary_output=True),
]

QUANTIZATION = [
    op("FakeQuantWithMinMaxArgs", QUANTIZABLE, min=-1.0, max=2.0, num_bits=4, narrow_range=True),
    op("FakeQuantWithMinMaxArgsGradient", Y, QUANTIZABLE, min=-1.0, max=2.0, num_bits=4),
    op("FakeQuantWithMinMaxVars", QUANTIZABLE, f32(-1.1), f32(2), num_bits=3),
    op("FakeQuantWithMinMaxVarsGradient", Y, QUANTIZABLE, f32(-1.1), f32(2), num_bits=3),
    op("FakeQuantWithMinMaxVarsPerChannel", QUANTIZABLE, *CHANNEL_RANGES, num_bits=4),
    op("FakeQuantWithMinMaxVarsPerChannelGradient", Y, QUANTIZABLE, *CHANNEL_RANGES, num_bits=4),
    op("QuantizeAndDequantizeV2", QUANTIZABLE, f32(0), f32(0), num_bits=4),
    op("QuantizeAndDequantizeV3", QUANTIZABLE, f32(0), f32(2), 3, signed_input=False),
    op(
        "QuantizeAndDequantizeV4",
        X,
        f32(-7),
        f32(7),
        num_bits=4,
        range_given=True,
        narrow_range=True,
        round_mode="HALF_UP",
    ),
]

ROWS = [*UNARY, *BINARY, *REDUCTIONS, *QUANTIZATION]
