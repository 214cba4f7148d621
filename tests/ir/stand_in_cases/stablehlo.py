"""These are the cases for the functions that StableHLO's patterns call."""

from tests.ir.stand_in_cases import UNMET, A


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
    "getInvertedBroadcastDimensions($_builder, `array<i64: 1, 2, 0>`)": A("array<i64: 2, 0, 1>"),
    "getInvertedBroadcastDimensions($_builder, `array<i64: 0, 2>`)": UNMET,
    "{isIntegerLessThanNBits($sizes, true, 64), isIntegerLessThanNBits($sizes, true, 32), isIntegerLessThanNBits($sizes, false, 64)}": [True, False, False],
    "{isIntegerWithNBits(`%tensor<ui8>`, false, 8), isIntegerWithNBits(`%tensor<ui8>`, true, 8), isIntegerWithNBits(`%tensor<ui8>`, false, 64)}": [True, False, False],
    "isIntegerWithNBits($x, true, 32)": UNMET,
    "getConvertOpUpcast($_builder, $_loc, `%tensor<?xui16>`)": ("stablehlo.convert", ["%v"], {}, ["tensor<?xui32>"]),
    "getConvertToUnsigned($_builder, $_loc, $sizes)": ("stablehlo.convert", ["%sizes"], {}, ["tensor<?xui32>"]),
}  # fmt: skip
