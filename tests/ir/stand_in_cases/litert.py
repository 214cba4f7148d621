"""These are the cases for the functions that LiteRT's patterns call."""

from tests.ir.stand_in_cases import UNMET, A, T

ORDER = "`%dense<[1, 2, 0]> : tensor<3xi32>`"
CHANNELS = "`dense<1.0> : tensor<1x3xf32>`"
PER_AXIS = "`tensor<3x2x!quant.uniform<i8<-127:127>:f32:1, {0.5, 0.25:1}>>`"


def ints(*numbers, element="i32"):
    return f"`dense<{list(numbers)}> : tensor<{len(numbers)}x{element}>`"


def constant(text, name="arith.constant"):
    return name, [], {"value": A(text)}, [str(A(text).type)]


def quantized(low, high, bits=8, narrow="false", signed="false", axis=-1):
    return f"GetQuantizedTypeAttr($_builder, $x.getType(), `{low}`, `{high}`, {axis}, `{bits} : i64`, `{narrow}`, {signed}).getValue()"


def requantized(source, target, axis):
    return f"CastQuantizedTypeAttrFromExpressedType($_builder, {source}, `{target}`, {axis})"


LITERT = {
    "{IsTailOfShape(`tensor<3xf32>`, `tensor<2x3xi8>`), IsTailOfShape(`tensor<f32>`, `tensor<2xf32>`)}": [True, True],
    "{IsTailOfShape(`tensor<1x3xf32>`, `tensor<2x3xf32>`), IsTailOfShape(`tensor<f32>`, `tensor<*xf32>`)}": [False, False],
    "{IsReducedTailOfShape(`tensor<1x1x3xf32>`, `tensor<2x3xf32>`), IsReducedTailOfShape(`tensor<1xf32>`, `tensor<1xf32>`)}": [True, False],
    f"{{CanFuseConvOrDepthwiseConv($x, {CHANNELS}, true), CanFuseConvOrDepthwiseConv($x, {CHANNELS}, false)}}": [True, False],
    "CanFuseConvOrDepthwiseConv($x, `dense<1.0> : tensor<1x1xf32>`, false)": True,
    "CanFuseConvOrDepthwiseConv($x, `dense<1.0> : tensor<2x3xf32>`, true)": False,
    f"{{CanFuseConvOrDepthwiseConv($x, `1.0 : f32`, true), CanFuseConvOrDepthwiseConv(`%tensor<f32>`, {CHANNELS}, true)}}": [False, False],
    "{L2NormalizeReduceAxis($x, `dense<-1> : tensor<i32>`), L2NormalizeReduceAxis($x, `dense<0> : tensor<i32>`)}": [True, False],
    "{L2NormalizeReduceAxis($x, `dense<[0, 1]> : tensor<2xi32>`), L2NormalizeReduceAxis($x, `dense<> : tensor<0xi32>`)}": [True, False],
    "{IsL2NormalizationKeepDimsReshape($column), IsL2NormalizationKeepDimsReshape($row), IsL2NormalizationKeepDimsReshape($x)}": [True, False, False],
    "IsL2NormalizationKeepDimsReshape($unranked)": False,
    "OperandsBroadcastToOutputType(`tensor<?x1x?xf32>`, `tensor<4x3xf32>`, `tensor<?x4x3xi1>`)": True,
    "OperandsBroadcastToOutputType(`tensor<2xf32>`, `tensor<3xf32>`, `tensor<3xf32>`)": False,
    "OperandsBroadcastToOutputType(`tensor<*xf32>`, `tensor<3xf32>`, `tensor<*xf32>`)": True,
    "OperandsBroadcastToOutputType(`tensor<3xf32>`, `tensor<3xf32>`, `tensor<*xf32>`)": False,
    "OperandsBroadcastToOutputType(`tensor<0xf32>`, `tensor<?xf32>`, `tensor<?xf32>`)": True,
    "ShapeMatchesReduceWithKeepAxes($x, `dense<1> : tensor<i32>`, `dense<[2, 1]> : tensor<2xi32>`)": True,
    "ShapeMatchesReduceWithKeepAxes($x, `dense<-1> : tensor<i32>`, `dense<[2, 1]> : tensor<2xi32>`)": False,
    "ShapeMatchesReduceWithKeepAxes($unranked, `dense<0> : tensor<i32>`, `dense<1> : tensor<1xi32>`)": False,
    f"{{AreLastTwoDimsTransposed(`%dense<[0, 2, 1]> : tensor<3xi32>`), AreLastTwoDimsTransposed({ORDER}), AreLastTwoDimsTransposed($x)}}": [True, False, False],
    "GetShapeAttr(`%tensor<1x?x1xf32>`)": A("dense<[1, -1, 1]> : tensor<3xi32>"),
    "GetShapeAttr(`%tensor<1x?x1xf32>`, true)": A("dense<[-1, 1]> : tensor<2xi32>"),
    "CreateCastToInt32($shape, $_loc, $_builder)": "%shape",
    "CreateCastToInt32(`%tensor<?xi64>`, $_loc, $_builder).getDefiningOp()": ("tf.Cast", ["%v"], {"Truncate": A("false")}, ["tensor<?xi32>"]),
    "CreateInt32ConstOrCast(`%dense<[-9223372036854775808, 4]> : tensor<2xi64>`, $_loc, $_builder).getDefiningOp()": ("arith.constant", [], {"value": A("dense<[-1, 4]> : tensor<2xi32>")}, ["tensor<2xi32>"]),
    "CreateInt32ConstOrCast(`%tensor<2xi64>`, $_loc, $_builder).getType()": T("tensor<2xi32>"),
    "NonBroadcastingNonContractingDimsProductEqual(`%tensor<2x3x4x5xf32>`, `%tensor<2x12x5xf32>`, true, 1)": True,
    "NonBroadcastingNonContractingDimsProductEqual(`%tensor<2x3x4x5xf32>`, `%tensor<2x3x20xf32>`, false, 2)": True,
    "NonBroadcastingNonContractingDimsProductEqual(`%tensor<2x3x4x5xf32>`, `%tensor<2x12x5xf32>`, true, 0, 1)": False,
    "{ContractingDimsProductEqual($diff, `%tensor<2x9xf32>`, 1), ContractingDimsProductEqual($diff, `%tensor<2x9xf32>`, 2)}": [True, False],
    "ContractingDimsProductEqual($sizes, $sizes, 0)": False,
    "CanOptimizeIdentityGatherNdOrScatterNdOp($x, `dense<[[0], [1]]> : tensor<2x1xi32>`, $x.getType())": True,
    "CanOptimizeIdentityGatherNdOrScatterNdOp($x, `dense<[[1], [0]]> : tensor<2x1xi32>`, $x.getType())": False,
    "CanOptimizeIdentityGatherNdOrScatterNdOp($unranked, `dense<0> : tensor<1x1xi32>`, $unranked.getType())": False,
    "CanOptimizeIdentityGatherNdOrScatterNdOp($sizes, `dense<> : tensor<0x1xi32>`, $sizes.getType())": False,
    "CanOptimizeIdentityGatherNdOrScatterNdOp($x, `dense<[[0], [1]]> : tensor<2x1xi32>`, `tensor<?x3xf32>`)": False,
    f"{{IsTransposeTrivial({{1, 2, 3}}, {ORDER}), IsTransposeTrivial({{2, 1, 3}}, {ORDER}), IsTransposeTrivial({{1}}, $x)}}": [True, False, False],
    "IsTransposeTrivial({1, 2}, `%dense<[-1, 0]> : tensor<2xi32>`)": True,
    "{IsTransposeTrivial({2, 3}, `%dense<[0, 2]> : tensor<2xi32>`), IsTransposeTrivial({2, 3}, `%dense<0> : tensor<2xi32>`)}": [False, False],
    "GetTransposedType(`%tensor<2x?x4xi8>`, {1, 2, 0})": T("tensor<?x4x2xi8>"),
    "GetTransposedType($column, {1, 0})": None,
    f"RemapPermutation({ORDER}, `%dense<[0, 2, 1]> : tensor<3xi64>`)": A("dense<[1, 0, 2]> : tensor<3xi32>"),
    f"{{IsPermutationNCHW(`%dense<[0, 3, 1, 2]> : tensor<4xi32>`), IsPermutationNCHW({ORDER}), IsPermutationNCHW($x)}}": [True, False, False],
    "{AreInputDimensionsOneInAxes($column, `dense<[-1, 2]> : tensor<2xi32>`), AreInputDimensionsOneInAxes($column, `dense<3> : tensor<i32>`)}": [True, False],
    "{FloatValueEquals(`dense<0.1> : tensor<2xf16>`, 0.1), FloatValueEquals(`dense<1> : tensor<i32>`, 1), FloatValueEquals(nullptr, 1)}": [True, False, False],
    "{FloatValueEquals(`dense<[0.0, -0.0]> : tensor<2xf32>`, 0), FloatValueEquals(`dense<-0.0> : tensor<bf16>`, -0.0)}": [False, True],
    "{AllValuesAreZero(`%dense<[0.0, -0.0]> : tensor<2xf32>`), AllValuesAreZero(`%dense<1.0> : tensor<f32>`), AllValuesAreZero($x)}": [True, False, False],
    "{IsAllOnesConstant(`dense<1> : tensor<2xi32>`), IsAllOnesConstant(`dense<[1, 2]> : tensor<2xi32>`)}": [True, False],
    f"{{IsF32Splat({CHANNELS}), IsF32Splat(`dense<1.0> : tensor<f16>`), IsF32Splat(`dense<> : tensor<0xf32>`)}}": [True, False, False],
    "IsF32Splat(`dense<[0.0, -0.0]> : tensor<2xf32>`)": False,
    "{OpHasSameStaticShapes($sum.getDefiningOp()), OpHasSameStaticShapes($diff.getDefiningOp())}": [True, False],
    f"ExpandTo4DForConv({CHANNELS})": A("dense<1.0> : tensor<3x1x1x1xf32>"),
    f"ExpandTo4DForConv({CHANNELS}, 2)": A("dense<1.0> : tensor<1x1x3x1xf32>"),
    f"ExpandTo4DForDepthwiseConv({CHANNELS})": A("dense<1.0> : tensor<1x1x1x3xf32>"),
    "FlattenTo1D(`dense<[[1], [2]]> : tensor<2x1xi8>`)": A("dense<[1, 2]> : tensor<2xi8>"),
    "{HasOneUseOrUsedByOnlyBinaryOps($neg), HasOneUseOrUsedByOnlyBinaryOps($abs), HasOneUseOrUsedByOnlyBinaryOps($x)}": [True, True, False],
    "{IsLastDimEqualToNumElements(`tensor<?x6xf32>`, $x.getType()), IsLastDimEqualToNumElements(`tensor<f32>`, `tensor<f32>`)}": [True, False],
    "IsLastDimEqualToNumElements($x.getType(), $sizes.getType())": UNMET,
    "{IsLastDimensionEqualOne($column), IsLastDimensionEqualOne(`%tensor<?x1xf32>`), IsLastDimensionEqualOne(`%tensor<f32>`)}": [True, False, False],
    "{TFIntListIs11XY(`[1, 1, 2, 3]`), TFIntListIs11XY(`[1, 2, 3, 1]`), TFIntListIs11XY(`[1, 1]`)}": [True, False, False],
    "{TFIntListIs1XY1(`[1, 2, 3, 1]`), TFIntListIs1XY1(`[1, 1, 2, 3]`), TFIntListIs1XY1(`[1, 1, 1, 1, 1]`)}": [True, False, False],
    "{TFIntListIsAllOnes(`[1, 1]`), TFIntListIsAllOnes(`[]`), TFIntListIsAllOnes(`[1, 2]`)}": [True, True, False],
    "AllValuesAreZero(`%dense<0> : tensor<i32>`)": UNMET,
    "IsAllOnesConstant(`dense<1> : tensor<2xi64>`)": UNMET,
    "L2NormalizeReduceAxis($x, `dense<-1> : tensor<i64>`)": UNMET,
    f"RemapPermutation($sizes, {ORDER})": A("dense<> : tensor<0xi32>"),
    f"RemapPermutation({ORDER}, $sizes)": UNMET,
    "CreateInt32ConstOrCast($dynamic_constant, $_loc, $_builder).getDefiningOp()": ("tf.Cast", ["%dynamic_constant"], {"Truncate": A("false")}, ["tensor<?xi32>"]),
    "CreateStridedSliceIndexToInt32(`%dense<[-4294967296, 5, 4294967296]> : tensor<3xi64>`, $_loc, $_builder).getDefiningOp()": constant("dense<[-2147483648, 5, 2147483647]> : tensor<3xi32>"),
    "CreateStridedSliceIndexToInt32(`%tensor<2xi64>`, $_loc, $_builder).getType()": T("tensor<2xi32>"),
    f"{{ExtractSingleElementAsFloat(`dense<0.5> : tensor<1x1xf32>`), ExtractSingleElementAsFloat({CHANNELS}), ExtractSingleElementAsFloat({ints(1)})}}": [A("0.5 : f32"), None, None],
    f"{{ExtractSingleElementAsInteger({ints(-2)}), ExtractSingleElementAsInteger({ints(1, 1)}), ExtractSingleElementAsInteger({ints(1, element='ui8')})}}": [A("-2 : i32"), None, None],
    f"GetBiasMultiplier($_builder, $sum, {CHANNELS}).getDefiningOp()": constant("dense<1.0> : tensor<f32>"),
    "GetBiasMultiplier($_builder, $diff, `dense<2.0> : tensor<2xf16>`).getDefiningOp()": constant("dense<-1.0> : tensor<f16>"),
    'GetFcOutput(&$_builder, $exp, $x, $neg, $abs, `"RELU"`, `"DEFAULT"`, `true`, nullptr).getDefiningOp()': ("tfl.fully_connected", ["%x", "%neg", "%abs"], {"fused_activation_function": A('"RELU"'), "weights_format": A('"DEFAULT"'), "keep_num_dims": A("true")}, ["tensor<3xf32>"]),
    "ReshapeNCHWBiasToNHWC(`%tensor<1x2x1x1xf32>`, `dense<1.0> : tensor<1x2x1x1xf32>`)": A("dense<1.0> : tensor<1x1x1x2xf32>"),
    "ReshapeNCHWBiasToNHWC($column, `dense<1.0> : tensor<2x3x1xf32>`)": A("dense<1.0> : tensor<2x3x1xf32>"),
    # Slices
    f"{{CanOptimizeIdentitySliceOp($x, {ints(0, 0)}, {ints(2, -1)}), CanOptimizeIdentitySliceOp($x, {ints(0, 1)}, {ints(2, -1)}), CanOptimizeIdentitySliceOp($x, {ints(0, 0)}, {ints(2, 2)})}}": [True, False, False],
    f"{{CanOptimizeIdentitySliceOp($unranked, {ints(0)}, {ints(-1)}), CanOptimizeIdentitySliceOp($sizes, {ints(0, element='i8')}, {ints(-1)}), CanOptimizeIdentitySliceOp($x, {ints(0, 0)}, {ints(2)})}}": [False, False, False],
    f"{{GetOffSet({ints(1, 2)}, {ints(4, 1)}), GetOffSet({ints(1)}, {ints(4, 1)})}}": [A("dense<[3, -1]> : tensor<2xi32>"), A("dense<> : tensor<0xi32>")],
    f"{{HasNonNegativeValues({ints(0, 2)}), HasNonNegativeValues({ints(0, -2)}), HasNonNegativeValues({ints(200, element='ui8')})}}": [True, False, False],
    f"{{HasNonNegativeOffset({ints(1, 2)}, {ints(4, 2)}), HasNonNegativeOffset({ints(1, 2)}, {ints(4, 1)})}}": [True, False],
    # One-hot encodings
    f"{{IsOneHotIndexAttribute(`dense<[[0, 1]]> : tensor<1x2xi64>`), IsOneHotIndexAttribute(`dense<[[0], [1]]> : tensor<2x1xi32>`), IsOneHotIndexAttribute({ints(1, 2)})}}": [True, False, False],
    f"{{IsOneHotIndexAttribute(`dense<0> : tensor<i32>`), IsOneHotIndexAttribute({ints(0, 1, element='i8')})}}": [False, False],
    "ReshapeValueDroppingLastDim($_builder, $column).getDefiningOp()->getOperand(1).getDefiningOp()": constant("dense<[2, 3]> : tensor<2xi32>"),
    "ReshapeValueDroppingLastDim($_builder, `%tensor<?x1xi32>`).getDefiningOp()->getOperand(1).getDefiningOp()": constant("dense<-1> : tensor<1xi32>"),
    "{GetNumElementsOrOne($x.getType()), GetNumElementsOrOne($sizes.getType())}": [A("dense<6> : tensor<i32>"), A("dense<1> : tensor<i32>")],
    "{ConvertSingleElementAttrToFloatAttr(`dense<true> : tensor<i1>`), ConvertSingleElementAttrToFloatAttr(`dense<2.0> : tensor<f16>`)}": [A("dense<1.0> : tensor<f32>"), A("dense<2.0> : tensor<f16>")],
    f"{{ConvertSingleElementAttrToFloatAttr({ints(-1, element='i8')}), ConvertSingleElementAttrToFloatAttr({ints(-1, element='si8')})}}": [A("dense<255.0> : tensor<f32>"), A("dense<-1.0> : tensor<f32>")],
    "Get1DShapeValue($_builder, $x).getDefiningOp()": constant("dense<6> : tensor<1xi32>", "tfl.pseudo_const"),
    "{Get1DShapeValue($_builder, $sizes), GetEmbeddingLookupShape($sizes, $x), GetEmbeddingLookupShape($x, $column)}": [None, None, None],
    "GetEmbeddingLookupShape($column, `%tensor<5x7xi8>`)": T("tensor<6x5xi8>"),
    # Padding
    f"{{IsBalancedPaddingArray(1, 3, {ints(0, 0, 1, 1, 1, 2, 0, 0)}), IsBalancedPaddingArray(1, 3, {ints(0, 0, 1, 1, 2, 1, 0, 0)})}}": [True, False],
    f"{{IsBalancedPaddingArray(1, 2, {ints(0, 0, 1, 1, 1, 1)}), IsBalancedPaddingArray(0, 1, {ints(1, 1)})}}": [False, False],
    "{HasSameStridedShape($conv.getDefiningOp(), {1, 5, 4, 1}), HasSameStridedShape($conv.getDefiningOp(), {1, 6, 4, 1})}": [True, True],
    "{HasSameStridedShape($conv.getDefiningOp(), {1, 7, 4, 1}), HasSameStridedShape($conv.getDefiningOp(), {1, 5, 3, 1})}": [False, False],
    'MirrorPaddingTypeAttr::get(nullptr, GetTFLMirrorPaddingFromString(`"REFLECT"`))': A("#tfl<mirror_pad_attr REFLECT>"),
    'GetTFLMirrorPaddingFromString(`"SYMMETRIC"`)': 1,
    'GetTFLMirrorPaddingFromString(`"WRAP"`)': UNMET,
    # Reshapes
    "{IsReshapeEquivalentToTranspose($column.getType(), $row.getType()), IsReshapeEquivalentToTranspose($x.getType(), $row.getType()), IsReshapeEquivalentToTranspose($x.getType(), $flip.getType())}": [True, False, False],
    "GetPermutationFromTrivialReshape(`tensor<1x2x1x3xf32>`, `tensor<2x3x1x1xf32>`)": A("dense<[1, 3, 0, 2]> : tensor<4xi32>"),
    "{GetExpandedShapeAttr($x, 2), GetExpandedShapeType($x, 1)}": [A("dense<[1, 1, 2, 3]> : tensor<4xi32>"), T("tensor<1x2x3xf32>")],
    # Quantized types
    quantized("-1.0 : f32", "126.5 : f32"): T("tensor<2x3x!quant.uniform<u8:f32, 5.000000e-01:2>>"),
    quantized("-2.5 : f32", "252.5 : f32"): T("tensor<2x3x!quant.uniform<u8:f32, 1.000000e+00:3>>"),
    quantized("dense<1.0> : tensor<f32>", "dense<15.0> : tensor<f32>", 3, "true"): T("tensor<2x3x!quant.uniform<u4<1:15>:f32, 1.000000e+00:1>>"),
    quantized("0.0 : f32", "0.0 : f32") + ".getElementType()": T(f"!quant.uniform<u8:f32, {1e-6 / 255:.16e}:127>"),
    quantized("dense<0.0> : tensor<2xf32>", "dense<[255.0, 510.0]> : tensor<2xf32>", axis=0): T("tensor<2x3x!quant.uniform<u8:f32:0, {1.000000e+00, 2.000000e+00}>>"),
    quantized("-64.0 : f32", "63.5 : f32", signed="true"): T("tensor<2x3x!quant.uniform<i8:f32, 5.000000e-01>>"),
    quantized("0.0 : f32", "1.0 : f32", 33).removesuffix(".getValue()"): None,
    requantized("`tensor<6x!quant.uniform<u8:f32, 0.5:3>>`", "tensor<?x3xf32>", -1) + ".getValue()": T("tensor<?x3x!quant.uniform<u8:f32, 0.5:3>>"),
    requantized(PER_AXIS, "tensor<4x3xf32>", 0) + ".getValue()": T("tensor<4x3x!quant.uniform<i8<-127:127>:f32:0, {5.000000e-01, 2.500000e-01:1, 5.000000e-01, 2.500000e-01:1}>>"),
    requantized(PER_AXIS, "tensor<1x3x2xf32>", 2) + ".getValue()": T("tensor<1x3x2x!quant.uniform<i8<-127:127>:f32:2, {5.000000e-01, 2.500000e-01:1}>>"),
    **{requantized(PER_AXIS, *refused): None for refused in [("tensor<2x3xf32>", -1), ("tensor<2x3xf32>", 1), ("tensor<2x3xf16>", 0), ("tensor<6xf32>", 0)]},
}  # fmt: skip
