"""Every stand-in for C++ has a case here, whose expected value was worked out from upstream's definition of it.

A case is a C++ expression. `$x` is the value `%x` of MODULE. Between backticks stands a type, an attribute or, after a
`%`, a value: an argument of that type, or the result of a constant op with that attribute.
"""

import math
import re

import pytest

import explorer
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.mlir import CLASSES
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, AttributeUpdate
from ir.drr.interpreter import evaluate
from ir.drr.parsing.cpp import parse_expression
from ir.drr.trees.expressions import CallExpr

MODULE = """func.func @main(%x: tensor<2x3xf32>, %sizes: tensor<?xi32>, %unused: tensor<2x3xf32>) {
  %neg = "tf.Neg"(%x) {device = "/job:a/device:GPU:1", _xla_outside_compilation = "c", _note = 1, other = 2} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %abs = "tf.Abs"(%neg) {device = "/device:CPU:0", kept = 3} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %sum = "tfl.add"(%abs, %abs) {permutation = 1, tag = 2} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %shape = arith.constant dense<[2, 3, 1]> : tensor<3xi32>
  %column = "tfl.reshape"(%x, %shape) : (tensor<2x3xf32>, tensor<3xi32>) -> tensor<2x3x1xf32>
  %row = "tfl.reshape"(%x, %shape) : (tensor<2x3xf32>, tensor<3xi32>) -> tensor<1x2x3xf32>
  %unranked = "tfl.reshape"(%x, %sizes) : (tensor<2x3xf32>, tensor<?xi32>) -> tensor<*xf32>
  %diff = "tfl.sub"(%column, %row) : (tensor<2x3x1xf32>, tensor<1x2x3xf32>) -> tensor<2x3x3xf32>
  %first, %second = "tf.Unpack"(%sum) {device = "/device:XLA_GPU:0"} : (tensor<2x3xf32>) -> (tensor<3xf32>, tensor<3xf32>)
  %exp = "tf.Exp"(%second) {device = "/gpu:0"} : (tensor<3xf32>) -> tensor<3xf32>
  %flip = stablehlo.transpose %x, dims = [1, 0] {tag = 1, mhlo.frontend_attributes = {a = "new", xla_metadata_payload = "new"}} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %back = stablehlo.transpose %flip, dims = [0, 1] {mhlo.frontend_attributes = {a = "old", b = "old", xla_metadata_payload = "old"}} : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return
}"""
UNMET = "the C++ would assert"
QUANTIZED = "!quant.uniform<i8:f32, 0.5>"
HANDLE = "`%tensor<!tf_type.resource<tensor<4xi32>>>`"
BARE_HANDLE = "`%tensor<!tf_type.resource>`"
A, T = Attribute, Type.of

# Each class has an instance, and a near miss.
INSTANCES = {
    "ShapedType": ("`memref<2xf32>`", "`f32`"),
    "TensorType": ("`tensor<*xf32>`", "`vector<2xf32>`"),
    "RankedTensorType": ("`tensor<?xf32>`", "`tensor<*xf32>`"),
    "UnrankedTensorType": ("`tensor<*xf32>`", "`tensor<f32>`"),
    "NoneType": ("`none`", "`i1`"),
    "FloatType": ("`bf16`", "`tensor<f32>`"),
    "IntegerType": ("`ui8`", "`index`"),
    "ComplexType": ("`complex<f32>`", "`tensor<complex<f32>>`"),
    "QuantizedType": (f"`{QUANTIZED}`", f"`tensor<{QUANTIZED}>`"),
    "UniformQuantizedType": (f"`{QUANTIZED}`", "`!quant.uniform<i8:f32:0, {0.5, 1.0}>`"),
    "TF::Quint8Type": ("`!tf_type.quint8`", "`!tf_type.qint8`"),
    "BlockArgument": ("$x", "$neg"),
    "mlir::TFL::AddOp": ("$sum.getDefiningOp()", "$x.getDefiningOp()"),
    "ElementsAttr": ("`sparse<[[0]], [1]> : tensor<2xi32>`", "`[1]`"),
    "DenseElementsAttr": ("`dense<1> : tensor<i32>`", "`sparse<[[0]], [1]> : tensor<2xi32>`"),
    "DenseFPElementsAttr": ("`dense<1.0> : tensor<f16>`", "`dense<1> : tensor<i32>`"),
    "DenseIntElementsAttr": ("`dense<1> : tensor<index>`", "`dense<1.0> : tensor<f32>`"),
    "DenseI64ArrayAttr": ("`array<i64: 1>`", "`array<i32: 1>`"),
    "ArrayAttr": ("`[1]`", "`array<i64: 1>`"),
    "BoolAttr": ("`false`", "`0 : i32`"),
    "IntegerAttr": ("`true`", "`1.0 : f32`"),
    "FloatAttr": ("`1.0 : f32`", "`dense<1.0> : tensor<f32>`"),
    "StringAttr": ('`"a"`', "`@a`"),
}

MLIR = {
    **{f"{{isa<{name}>({yes}), isa<{name}>({no})}}": [True, False] for name, (yes, no) in INSTANCES.items()},
    "{isa_and_nonnull<FloatType>(nullptr), isa_and_present<FloatType>(`f32`)}": [False, True],
    "cast<ShapedType>(`tensor<f32>`)": T("tensor<f32>"),
    "cast<ShapedType>(`f32`)": UNMET,
    "{dyn_cast<FloatType>(`f32`), dyn_cast<FloatType>(`i1`), dyn_cast_or_null<FloatType>(nullptr)}": [T("f32"), None, None],
    "{static_cast<int64_t>(-2.75), static_cast<float>(1) / 2}": [-2, 0.5],
    # Types
    "{getElementTypeOrSelf($x), getElementTypeOrSelf(`i8`), `vector<2xi1>`.getElementType()}": [T("f32"), T("i8"), T("i1")],
    "{`tensor<2x3xf32>`.getNumElements(), `dense<> : tensor<0x3xf32>`.getNumElements()}": [6, 0],
    "`tensor<2x?xf32>`.getShape()": [2, -(2**63)],
    "{`tensor<?x5x?xf32>`.getRank(), `tensor<?x5x?xf32>`.getNumDynamicDims(), `tensor<?x5xf32>`.getDimSize(1)}": [3, 2, 5],
    "{`tensor<?x5xf32>`.isDynamicDim(0), `tensor<?x5xf32>`.isDynamicDim(1)}": [True, False],
    "{ShapedType::isDynamic(`tensor<?xf32>`.getDimSize(0)), ShapedType::isDynamic(-1)}": [True, False],
    "{`tensor<?xf32>`.hasRank(), `tensor<*xf32>`.hasRank()}": [True, False],
    "{`tensor<f32>`.hasStaticShape(), `tensor<?xf32>`.hasStaticShape(), `tensor<*xf32>`.hasStaticShape()}": [True, False, False],
    "{`bf16`.isBF16(), `f16`.isBF16(), `f16`.isF16(), `bf16`.isF16()}": [True, False, True, False],
    "{`f32`.isF32(), `tensor<f32>`.isF32(), `f64`.isF64(), `f32`.isF64()}": [True, False, True, False],
    "{`ui8`.isInteger(), `si8`.isInteger(8), `i16`.isInteger(1), `index`.isInteger()}": [True, True, False, False],
    "{`i8`.isSignlessInteger(), `i8`.isSignlessInteger(32), `ui8`.isSignlessInteger(8)}": [True, False, False],
    "RankedTensorType::get(`tensor<?x3xi1>`.getShape(), `f16`)": T("tensor<?x3xf16>"),
    # Values and ops
    "{$x.getType(), `dense<1> : tensor<2xi8>`.getShapedType()}": [T("tensor<2x3xf32>"), T("tensor<2xi8>")],
    "{$x.getDefiningOp(), $neg.getDefiningOp<TF::AbsOp>(), $abs.getDefiningOp<TF::AbsOp>()->getOperand(0)}": [None, None, "%neg"],
    "{$first.getDefiningOp()->getResult(1), $neg.getDefiningOp().getResult()}": ["%second", "%neg"],
    "{$sum.getDefiningOp()->hasTrait<OpTrait::IsCommutative>(), $diff.getDefiningOp()->hasTrait<OpTrait::IsCommutative>()}": [True, False],
    "{$neg.hasOneUse(), $abs.hasOneUse(), $unused.hasOneUse()}": [True, False, False],
    "{$unused.use_empty(), $neg.use_empty()}": [True, False],
    "{$first.getDefiningOp()->use_empty(), $first.getDefiningOp()->hasOneUse(), $first.hasOneUse()}": [False, True, False],
    "{(*$shape.getUsers().begin())->getResult(0), $shape.getUses().back().getOwner()->getResult(0)}": ["%row", "%column"],
    "std::distance($abs.use_begin(), $abs.use_end())": 2,
    # Attributes, numbers and lists
    '{`"a"`.getValue().str(), `-3 : i8`.getInt(), `-3 : i8`.getValue().getSExtValue(), `0.5 : f16`.getValueAsDouble()}': ["a", -3, -3, 0.5],
    "{`-0.0 : f32`.getValue().isNegative(), `0.0 : f32`.getValue().isNegative()}": [True, False],
    "`dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>`.getValues<int32_t>()": [1, 2, 3, 4],
    "`dense<1.5> : tensor<2xf32>`.getSplatValue<float>()": 1.5,
    "{`dense<[7, 7]> : tensor<2xi8>`.isSplat(), `dense<[7, 8]> : tensor<2xi8>`.isSplat()}": [True, False],
    "{`dense<[0.0, -0.0]> : tensor<2xf32>`.isSplat(), `dense<0x7FC00000> : tensor<2xf32>`.isSplat()}": [False, True],
    "{`dense<[\"a\", \"a\"]> : tensor<2x!tf_type.string>`.isSplat(), `dense<[\"a\", \"b\"]> : tensor<2x!tf_type.string>`.isSplat()}": [True, False],
    "{`dense<(1.0, 0.0)> : tensor<2xcomplex<f64>>`.isSplat(), `dense<[(1.0, 0.0), (1.0, -0.0)]> : tensor<2xcomplex<f64>>`.isSplat()}": [True, False],
    "`dense<[1, 2]> : tensor<2xi8>`.reshape(`tensor<2x1xi8>`)": A("dense<[[1], [2]]> : tensor<2x1xi8>"),
    "`dense<[1, 2]> : tensor<2xi8>`.reshape(`tensor<3xi8>`)": UNMET,
    "DenseElementsAttr::get(`tensor<2xf16>`, `0.5 : f16`)": A("dense<0.5> : tensor<2xf16>"),
    "DenseIntElementsAttr::get(`tensor<2xi64>`, {4, 5})": A("dense<[4, 5]> : tensor<2xi64>"),
    "{`array<i64: 4, 5>`.asArrayRef().front(), {4, 5}.back(), `[4, 5, 6]`.size()}": [4, 5, 3],
    "{`array<i64>`.empty(), {0}.empty()}": [True, False],
    '{`""`.getValue().empty(), `"a"`.empty(), `"abc"`.getValue().size()}': [True, False, 3],
    "{{1, 2, 3}.drop_front(), {1, 2, 3}.drop_back(2)}": [[2, 3], [1]],
    "{llvm::all_of({1, 2}, [](int n) { return n > 1; }), llvm::all_of({}, [](int n) { return false; })}": [False, True],
    "std::any_of({1, 2}.begin(), {1, 2}.end(), [](int n) { return n > 1; })": True,
    "{llvm::is_sorted({1, 1, 2}), llvm::is_sorted({2, 1})}": [True, False],
    "{std::abs(-2), std::numeric_limits<double>::infinity()}": [2, math.inf],
    "std::numeric_limits<float>::quiet_NaN() != std::numeric_limits<float>::quiet_NaN()": True,
    "{success(), success(false)}": [True, False],
    # Matchers
    "{matchPattern($shape, m_Constant()), matchPattern($neg, m_Constant()), matchPattern($x, m_Constant())}": [True, False, False],
    "{matchPattern(`%dense<0> : tensor<2xi8>`, m_Zero()), matchPattern(`0.0 : f32`, m_Zero())}": [True, False],
    "{matchPattern(`1 : i32`, m_One()), matchPattern(`dense<[1, 2]> : tensor<2xi8>`, m_One())}": [True, False],
    "{matchPattern(`%dense<0> : tensor<2xindex>`, m_Zero()), matchPattern(`1 : index`, m_One()), matchPattern(`true`, m_One())}": [True, True, True],
    "{matchPattern(`dense<-0.0> : tensor<2xf32>`, m_AnyZeroFloat()), matchPattern(`0 : i32`, m_AnyZeroFloat())}": [True, False],
    "matchPattern(`dense<[0.0, -0.0]> : tensor<2xf32>`, m_AnyZeroFloat())": False,
    "{matchPattern(`1.0 : f16`, m_OneFloat()), matchPattern(`dense<> : tensor<0xf32>`, m_OneFloat())}": [True, False],
    "{matchPattern(`1 : i8`, m_AnyAttrOf(m_Zero(), m_One())), matchPattern(`2 : i8`, m_AnyAttrOf(m_Zero(), m_One()))}": [True, False],
    # The builder
    '{$_builder.getBoolAttr(1), $_builder.getStringAttr("a"), $_builder.getUnitAttr()}': [A("true"), A('"a"'), A("unit")],
    "{$_builder.getI32IntegerAttr(-1), $_builder.getI64IntegerAttr(2), $_builder.getF32FloatAttr(3)}": [A("-1 : i32"), A("2 : i64"), A("3.0 : f32")],
    "$_builder.getDenseI64ArrayAttr({1, 0}).asArrayRef()": [1, 0],
    "{$_builder.getI32Type(), $_builder.getI64Type(), $_builder.getIntegerType(4)}": [T("i32"), T("i64"), T("i4")],
    "$_builder.create<TF::CastOp>($x.getLoc(), `tensor<2x3xi8>`, $x, `true`)": ("tf.Cast", ["%x"], {"Truncate": A("true")}, ["tensor<2x3xi8>"]),
    "TF::ShapeOp::create($_builder, $_loc, $x, `false`)": ("tf.Shape", ["%x"], {}, ["tensor<2xi64>"]),
    # These two serve `prelude.td`, and are not upstream's.
    '{hasElement(`tensor<f16>`, "i1 f*"), hasElement(`tensor<i16>`, "i1 f*")}': [True, False],
    "{attributeKind(`1 : i8`), attributeKind(`[]`), attributeKind(`dense_resource<gone> : tensor<2xi8>`)}": ["int", "list", "ndarray"],
}  # fmt: skip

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
}  # fmt: skip

ORDER = "`%dense<[1, 2, 0]> : tensor<3xi32>`"
CHANNELS = "`dense<1.0> : tensor<1x3xf32>`"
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
    "CreateInt32ConstOrCast(`%dense<[-9223372036854775808, 4]> : tensor<2xi64>`, $_loc, $_builder).getDefiningOp()": ("arith.constant", [], {"value": A("dense<[-1, 4]> : tensor<2xi32>")}, ["inferred"]),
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
}  # fmt: skip


def constant(literal, type):
    return "stablehlo.constant", [], {"value": A(f"dense<{literal}> : {type}")}, [type]


STABLEHLO = {
    "getConstantLike($_builder, $_loc, 0.5, $x)": constant("0.5", "tensor<2x3xf32>"),
    "getConstantLike($_builder, $_loc, 2, `%tensor<?xi8>`)": ("chlo.constant_like", ["%v"], {"value": A("2 : i8")}, ["tensor<?xi8>"]),
    "getConstantLikeInfValue($_builder, $_loc, $x, true)": constant("0xFF800000", "tensor<2x3xf32>"),
    "getConstantLikeInfValue($_builder, $_loc, $shape, false)": UNMET,
    "getConstantLikeMaxFiniteValue($_builder, $_loc, `%tensor<f16>`)": constant("65504.0", "tensor<f16>"),
    "getConstantLikeSmallestNormalizedValue($_builder, $_loc, `%tensor<f16>`)": constant("0x0400", "tensor<f16>"),
    "getMergedBroadcastDimensions($_builder, `array<i64: 0, 2, 3>`, `array<i64: 1, 2>`)": A("array<i64: 2, 3>"),
    "getMergedTransposePermutation($_builder, `array<i64: 1, 0, 2>`, `array<i64: 1, 2, 0>`)": A("array<i64: 0, 2, 1>"),
    "convertToI64Array($_builder, `dense<[-1, 2]> : tensor<2xi32>`)": A("array<i64: -1, 2>"),
    "{isIotaRange({0, 1, 2}), isIotaRange({}), isIotaRange({1, 2})}": [True, True, False],
    "stablehlo::ComparisonTypeAttr()": None,
    "mergeDiscardableAttributes($flip, $abs)": {"device": "/device:CPU:0", "kept": 3, "tag": 1, "mhlo.frontend_attributes": {"a": "new", "xla_metadata_payload": "new"}},
    "mergeDiscardableAttributes($flip, $back)": {"permutation": [0, 1], "tag": 1, "mhlo.frontend_attributes": {"a": "new", "b": "old", "xla_metadata_payload": "old"}},
    "mergeDiscardableAttributes($sum, $flip)": {"permutation": [1, 0], "tag": 2, "mhlo.frontend_attributes": {"a": "new", "xla_metadata_payload": "new"}},
    "mergeDiscardableAttributes($flip, $x)": None,
}  # fmt: skip

CASES = MLIR | TENSORFLOW | LITERT | STABLEHLO


class DetachedBuilder:
    """Creates ops that are in no block."""

    def create(self, name, operands, attributes=None, types=None):
        op = Op(name, operands, attributes or {})
        for type in types or [T("inferred")]:
            op.add_result(type)
        return op


def from_literal(text):
    if text.startswith("%dense"):
        attribute = A(text[1:])
        return DetachedBuilder().create("arith.constant", [], {"value": attribute}, [attribute.type]).results[0]
    if text.startswith("%"):
        return Value(T(text[1:]), "%v")
    return T(text) if T(text).is_well_formed else A(text)


def parse_case(code):
    """Returns the case's tree, in which its literals are `$0`, `$1` and so on, and the text of each literal."""
    literals = []

    def to_placeholder(literal):
        literals.append(literal[1])
        return f"${len(literals) - 1}"

    return parse_expression(re.sub(r"`(.*?)`", to_placeholder, code)), literals


def comparable(result):
    """Turns a value into its name, a new op into its parts, and an update into the values of its attributes."""
    if isinstance(result, AttributeUpdate):
        return {name: attribute.value for name, attribute in result.attributes.items()}
    if isinstance(result, Op):
        types = [str(value.type) for value in result.results]
        return result.name, comparable(list(result.operands)), dict(result.attributes), types
    if isinstance(result, list):
        return [comparable(item) for item in result]
    return result.name if isinstance(result, Value) else result


@pytest.mark.parametrize(("code", "expected"), CASES.items(), ids=[code[:60] for code in CASES])
def test_stand_in_does_what_its_namesake_does(code, expected):
    module = explorer.parse(MODULE)
    values = [*module.functions()["main"].body.arguments, *(value for op in module.walk() for value in op.results)]
    tree, literals = parse_case(code)
    environment = {value.name[1:]: value for value in values} | {"_builder": DetachedBuilder(), "_loc": None}
    environment |= {str(position): from_literal(text) for position, text in enumerate(literals)}
    if expected is UNMET:
        with pytest.raises(Unmet):
            evaluate(tree, environment)
    else:
        result = comparable(evaluate(tree, environment))
        assert result == expected
        if isinstance(expected, Attribute):  # Attributes of two kinds, such as a list and an array, can be equal.
            assert result.text[:5] == expected.text[:5]


def test_every_stand_in_has_a_case():
    calls = [node for code in CASES for node in parse_case(code)[0].walk() if isinstance(node, CallExpr)]
    untested = {
        "functions": FUNCTIONS.keys() - {call.name for call in calls if not call.receiver and not call.template},
        "methods": METHODS.keys() - {call.name for call in calls if call.receiver and not call.template},
        "templates": TEMPLATES.keys() - {call.name for call in calls if call.template},
        "classes": CLASSES.keys() - INSTANCES.keys(),
    }
    assert not any(untested.values()), untested
