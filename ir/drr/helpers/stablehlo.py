"""What StableHLO's patterns call."""

import math
from importlib import import_module
from typing import Any

from ir.attributes import Attribute
from ir.core import Op, Value
from ir.drr.helpers.tables import FUNCTIONS, as_value, dense, named, numbers, type_of
from ir.drr.helpers.tensorflow import copier
from ir.mlir.structured.pieces import integer_array
from ir.rewriting.builder import Builder


@named(FUNCTIONS, "getConstantLike")
def _constant_like(builder: Builder, _: object, number: float, like: Value) -> Op:
    type = type_of(like)
    literal = dense(number, type.element).text.partition(" : ")[0]
    if type.is_static:
        return builder.create("stablehlo.constant", [], {"value": Attribute(f"{literal} : {type}")}, [type])
    value = Attribute(f"{literal.removeprefix('dense<').removesuffix('>')} : {type.element}")
    return builder.create("chlo.constant_like", [as_value(like)], {"value": value}, [type])


def _float_facts(like: Value) -> Any:
    return import_module("ml_dtypes").finfo(type_of(like).dtype)


def _composed(_: Builder, outer: Attribute, inner: Attribute) -> Attribute:
    return integer_array([numbers(outer)[axis] for axis in numbers(inner)])


FUNCTIONS.update(
    ComparisonTypeAttr=lambda: None,
    getConstantLikeInfValue=lambda builder, _, like, is_negative: _constant_like(
        builder, _, -math.inf if is_negative else math.inf, like
    ),
    getConstantLikeMaxFiniteValue=lambda builder, _, like: _constant_like(builder, _, _float_facts(like).max, like),
    getConstantLikeSmallestNormalizedValue=lambda builder, _, like: _constant_like(
        builder, _, _float_facts(like).tiny, like
    ),
    getMergedBroadcastDimensions=_composed,
    getMergedTransposePermutation=_composed,
    convertToI64Array=lambda builder, values: integer_array(numbers(values)),
    isIotaRange=lambda values: values == list(range(len(values))),
    mergeDiscardableAttributes=copier(lambda name: "." in name),
)
