"""These are the cases for onnx-mlir's functions."""

from tests.ir.stand_in_cases import A

ONNX_MLIR = {
    "{hasShapeAndRank($x), hasShapeAndRank($unranked), hasShapeAndRank(`%none`), hasShapeAndRank(`%!onnx.Seq<tensor<?xf32>>`)}": [True, False, False, True],
    "{isDenseONNXConstant($axes), isDenseONNXConstant($shape), isDenseONNXConstant($x)}": [True, False, False],
    "{isScalarConstantTensor($axes), isScalarConstantTensor($shape), isNoneValue(`%none`), isNoneValue($x)}": [True, False, True, False],
    "{getElementAttributeFromONNXValue($axes), getElementAttributeFromONNXValue($shape)}": [A("dense<-1> : tensor<1xi64>"), None],
    "{AreTheSameAxesArrayAttr(3, `[0, -1]`, `[2, 0]`), AreTheSameAxesArrayAttr(4, `[-1]`, `[2]`), AreTheSameAxesArrayAttr(1, nullptr, nullptr)}": [True, False, False],
    "{AreTheSameAxesConstant(2, $axes, $axes), AreTheSameAxesConstant(2, $axes, $x)}": [True, False],
    "CombinedTransposePattern($_builder, `[1, 0, 2]`, `[1, 2, 0]`)": A("[0, 2, 1]"),
    "{IsIdentityPermuteVector(`[0, 1]`), IsIdentityPermuteVector(`[1, 0]`), IsIdentityPermuteVector(nullptr)}": [True, False, False],
    "{createArrayAttrOfNToM($_builder, 2, 3), createDenseElementsAttrOfNToM($_builder, 1, 2)}": [A("[2, 3]"), A("dense<[1, 2]> : tensor<2xi64>")],
    "{hasAllOnesInArrayAttr(nullptr), hasAllOnesInArrayAttr(`[1, 2]`), hasAllZerosInArrayAttr(`[0]`), hasNonZeroInArrayAttr(`[0, 2]`)}": [True, False, True, True],
}  # fmt: skip
