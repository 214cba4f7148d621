"""What StableHLO's patterns call."""

import math
from importlib import import_module
from typing import Any

from ir.builtin.attributes import Attribute, print_float
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import as_value, dense_attribute, flat_elements, item_at, type_of
from ir.drr.helpers.tables import FUNCTIONS, register
from ir.drr.helpers.tensorflow import copier
from ir.mlir.structured.pieces import integer_array
from ir.rewriting.builder import Builder


@register(FUNCTIONS, "getConstantLike")
def _constant_like(builder: Builder, _: object, number: float, like: Value) -> Op:
    type = type_of(like)
    scalar = dense_attribute(number, type.element)
    if type.is_static:
        value = Attribute(f"{scalar.text.partition(' : ')[0]} : {type}")
        return builder.create("stablehlo.constant", [], {"value": value}, [type])
    return builder.create("chlo.constant_like", [as_value(like)], {"value": _bare(scalar, type.element)}, [type])


def _bare(scalar: Attribute, element: str) -> Attribute:
    """A tensor's one element, as an attribute by itself."""
    if element.startswith("complex<"):
        number, part = complex(scalar.value), element.removeprefix("complex<").removesuffix(">")
        parts = ", ".join(print_float(value, "f64") for value in (number.real, number.imag))
        return Attribute(f"#complex.number<:{part} {parts}> : {element}")
    literal = scalar.text.partition(" : ")[0].removeprefix("dense<").removesuffix(">")
    return Attribute(literal if element == "i1" else f"{literal} : {element}")


def _float_facts(like: Value) -> Any:
    type = type_of(like)
    if type.dtype is None or "float" not in type.dtype.name:
        raise Unmet(f"{type} is not of floats")
    return import_module("ml_dtypes").finfo(type.dtype)


@register(FUNCTIONS, "getConstantLikeInfValue")
def _infinity_like(builder: Builder, place: object, like: Value, is_negative: bool) -> Op:
    """LLVM gives a type with no infinity its NaN, and has no answer for a type with neither."""
    if _float_facts(like).bits < 8:
        raise Unmet(f"{type_of(like).element} has no infinity")
    return _constant_like(builder, place, -math.inf if is_negative else math.inf, like)


def _composed(_: Builder, outer: Attribute, inner: Attribute) -> Attribute:
    return integer_array([item_at(flat_elements(outer), axis) for axis in flat_elements(inner)])


FUNCTIONS.update(
    ComparisonTypeAttr=lambda: None,
    getConstantLikeMaxFiniteValue=lambda builder, _, like: _constant_like(builder, _, _float_facts(like).max, like),
    getConstantLikeSmallestNormalizedValue=lambda builder, _, like: _constant_like(
        builder, _, _float_facts(like).tiny, like
    ),
    getMergedBroadcastDimensions=_composed,
    getMergedTransposePermutation=_composed,
    convertToI64Array=lambda builder, values: integer_array(flat_elements(values)),
    isIotaRange=lambda values: values == list(range(len(values))),
    mergeDiscardableAttributes=copier(lambda name: "." in name),
)
