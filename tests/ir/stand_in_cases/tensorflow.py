"""These are the cases for the functions that TensorFlow's patterns call."""

from tests.ir.stand_in_cases import UNMET, A, T

HANDLE = "`%tensor<!tf_type.resource<tensor<4xi32>>>`"
BARE_HANDLE = "`%tensor<!tf_type.resource>`"
SHRINKING = {f"{name}_mask": A.of(int(name == "shrink_axis")) for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}  # fmt: skip
TENSORFLOW = {
    f"{{HasResourceSubtype({HANDLE}), HasResourceSubtype({BARE_HANDLE})}}": [True, False],
    f"GetResourceSubtype({HANDLE})": T("tensor<4xi32>"),
    f"{{GetResourceSubtypeOrDefault({HANDLE}, `f16`), GetResourceSubtypeOrDefault({BARE_HANDLE}, `f16`)}}": [T("tensor<4xi32>"), T("tensor<*xf16>")],
    f"readVariableLike($_builder, $x, {BARE_HANDLE})": ("tf.ReadVariableOp", ["%v"], {}, ["tensor<*xf32>"]),
    "gatherNdLike($_builder, $exp, $x, $shape)": ("tf.GatherNd", ["%x", "%shape"], {}, ["tensor<3xf32>"]),
    'GetBiasAddGradReductionIndices(4, `"NHWC"`, &$_builder)': A("dense<[0, 1, 2]> : tensor<3xi64>"),
    'GetBiasAddGradReductionIndices(4, `"NCHW"`, &$_builder)': A("dense<[0, 2, 3]> : tensor<3xi64>"),
    "CreateTFCastOpF32(&$_builder, $_loc, `%tensor<*xi8>`, `true`)": ("tf.Cast", ["%v"], {"Truncate": A("true")}, ["tensor<*xf32>"]),
    "CreateTFCastOpI32(&$_builder, $_loc, $x, `false`)": ("tf.Cast", ["%x"], {"Truncate": A("false")}, ["tensor<2x3xi32>"]),
    "GetF32Scalar(&$_builder, 2)": A("dense<2.0> : tensor<f32>"),
    "GetI64ElementsAttr({3, -1}, &$_builder)": A("dense<[3, -1]> : tensor<2xi64>"),
    "GetI64ElementsAttrForSeq(1, 4, &$_builder)": A("dense<[1, 2, 3]> : tensor<3xi64>"),
    "{GetScalarOfType(`i8`, -1), GetScalarOfType(`complex<f32>`, 2)}": [A("dense<-1> : tensor<i8>"), A("dense<(2.0, 0.0)> : tensor<complex<f32>>")],
    "{IsConstantValueOf(`%dense<6.0> : tensor<2xf16>`, 6), IsConstantValueOf(`%dense<6> : tensor<i8>`, 6)}": [True, True],
    "{IsConstantValueOf(`%dense<[6, 7]> : tensor<2xi8>`, 6), IsConstantValueOf($x, 6)}": [False, False],
    "{IsConstantValueOf(`%dense<0.0> : tensor<f32>`, 0), IsConstantValueOf(`%dense<-0.0> : tensor<f32>`, 0)}": [True, False],
    "{IsConstantValueOf(`%dense<-1> : tensor<i64>`, -1), IsConstantValueOf(`%dense<-1> : tensor<i32>`, -1)}": [True, False],
    "{IsConstantValueOf(`%dense<true> : tensor<i1>`, 1), IsConstantValueOf(`%dense<true> : tensor<i1>`, 6)}": [True, False],
    "IsConstantValueOf(`%dense<(0.0, 0.0)> : tensor<complex<f32>>`, 0)": False,
    "{IsConstantValueOf(`%dense<> : tensor<0xf32>`, 0), TFL::IsConstantValueOf(`dense<> : tensor<0xf32>`, 0)}": [False, True],
    "{IsOnGpuDevice($neg.getDefiningOp()), IsOnGpuDevice($abs.getDefiningOp()), IsOnGpuDevice($sum.getDefiningOp())}": [True, False, False],
    "{IsOnGpuDevice($exp.getDefiningOp()), IsOnGpuDevice($first.getDefiningOp())}": [True, False],
    "CopyDeviceAndUnderscoredAttributesAdaptor($neg, $abs)": {"device": "/job:a/device:GPU:1", "kept": 3, "_xla_outside_compilation": "c", "_note": 1},
    "CopyXlaOutsideCompilationAttributesAdaptor($neg, $abs)": {"device": "/device:CPU:0", "kept": 3, "_xla_outside_compilation": "c"},
    "{IsBroadcastableElementsAttrs(`dense<1.0> : tensor<2x3xf32>`, `dense<1.0> : tensor<3xf32>`), IsBroadcastableElementsAttrs(`dense<1.0> : tensor<2x3xf32>`, `dense<1.0> : tensor<2xf32>`)}": [True, False],
    "IsBroadcastableElementsAttrs(`dense<1.0> : tensor<3xf32>`, `dense<1.0> : tensor<3xf16>`)": False,
    "{IsDimensionsDegenerateExceptLastOne(`dense<1> : tensor<1x1x3xi8>`), IsDimensionsDegenerateExceptLastOne({}), IsDimensionsDegenerateExceptLastOne({3, 1})}": [True, True, False],
    "{DequantizeHalfRange(&$_builder, `%tensor<!tf_type.quint8>`), DequantizeHalfRange(&$_builder, `%tensor<!tf_type.qint16>`)}": [A("dense<0.0> : tensor<f32>"), A("dense<128.0> : tensor<f32>")],
    "DequantizeHalfRange(&$_builder, $x)": UNMET,
    "GetDimensionSize(&$_builder, $_loc, $x, -1, `false`).getDefiningOp()": ("tf.Const", [], {"value": A("dense<3> : tensor<i64>")}, ["tensor<i64>"]),
    "GetDimensionSize(&$_builder, $_loc, $sizes, -1, `true`).getDefiningOp()": ("tf.StridedSlice", [""] * 4, SHRINKING, ["tensor<i32>"]),
    "GetDimensionSize(&$_builder, $_loc, `%tensor<2x?xf32>`, -1, `true`).getDefiningOp()->getOperand(1).getDefiningOp()": ("tf.Const", [], {"value": A("dense<1> : tensor<1xi32>")}, ["tensor<1xi32>"]),
    "GetDimensionSize(&$_builder, $_loc, $unranked, -2, `true`).getDefiningOp()->getOperand(2).getDefiningOp()": ("tf.Const", [], {"value": A("dense<-1> : tensor<1xi32>")}, ["tensor<1xi32>"]),
    "GetDimensionSize(&$_builder, $_loc, $sizes, -2, `true`)": UNMET,
}  # fmt: skip
