"""These stand in for the C++ functions that StableHLO's patterns call."""

import math
from importlib import import_module
from string import digits
from typing import Any

from ir.builtin.attributes import Attribute, integer_array, print_dictionary
from ir.core import Op, Value
from ir.dialects import signatures
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import (
    as_op,
    as_value,
    dense_attribute,
    flat_elements,
    integer_width,
    item_at,
    scalar_attribute,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, AttributeUpdate, register, update_attributes
from ir.rewriting.builder import Builder
from ir.text.terms import TermScanner

_FRONTEND_ATTRIBUTES = "mhlo.frontend_attributes"
_PAYLOAD = "xla_metadata_payload"


@register(FUNCTIONS, "getConstantLike")
def _constant_like(builder: Builder, _: object, number: float, like: Value) -> Op:
    type = type_of(like)
    scalar = dense_attribute(number, type.element)
    if type.is_static:
        value = Attribute(f"{scalar.text.partition(' : ')[0]} : {type}")
        return builder.create("stablehlo.constant", [], {"value": value}, [type])
    return builder.create("chlo.constant_like", [as_value(like)], {"value": scalar_attribute(scalar)}, [type])


def _float_info(like: Value) -> Any:
    """Returns the `finfo` of a value's element type."""
    type = type_of(like)
    if type.dtype is None or "float" not in type.dtype.name:
        raise Unmet(f"{type} is not of floats")
    return import_module("ml_dtypes").finfo(type.dtype)


@register(FUNCTIONS, "getConstantLikeInfValue")
def _infinity_like(builder: Builder, location: object, like: Value, is_negative: bool) -> Op:
    """Creates an infinity. LLVM gives a type that has none its NaN, and asserts on a type with neither."""
    if _float_info(like).bits < 8:
        raise Unmet(f"{type_of(like).element} has no infinity")
    return _constant_like(builder, location, -math.inf if is_negative else math.inf, like)


@register(FUNCTIONS, "getConstantLikeMaxFiniteValue")
def _max_finite_like(builder: Builder, location: object, like: Value) -> Op:
    return _constant_like(builder, location, _float_info(like).max, like)


@register(FUNCTIONS, "getConstantLikeSmallestNormalizedValue")
def _smallest_normal_like(builder: Builder, location: object, like: Value) -> Op:
    return _constant_like(builder, location, _float_info(like).tiny, like)


@register(FUNCTIONS, "getMergedBroadcastDimensions", "getMergedTransposePermutation")
def _compose_axes(_: Builder, outer: Attribute, inner: Attribute) -> Attribute:
    return integer_array([item_at(flat_elements(outer), axis) for axis in flat_elements(inner)])


@register(FUNCTIONS, "getInvertedBroadcastDimensions")
def _invert_axes(_: Builder, axes: Attribute) -> Attribute:
    positions = {axis: position for position, axis in enumerate(flat_elements(axes))}
    if sorted(positions) != list(range(len(flat_elements(axes)))):
        raise Unmet(f"{axes} is not a permutation")
    return integer_array(positions[axis] for axis in sorted(positions))


def _width_if_signed_so(value: Value, is_signed: bool) -> int | None:
    """Returns the width of a value's integers, or None if they have the other sign. Signless ones count as signed."""
    width = integer_width(value)
    is_unsigned = type_of(value).element.startswith("u")
    return None if is_unsigned == is_signed else width


@register(FUNCTIONS, "isIntegerLessThanNBits")
def _is_narrower_integer(value: Value, is_signed: bool, bits: int) -> bool:
    width = _width_if_signed_so(value, is_signed)
    return width is not None and width < bits


def _convert(builder: Builder, value: Value, element: str) -> Op:
    return builder.create("stablehlo.convert", [as_value(value)], types=[type_of(value).with_element(element)])


@register(FUNCTIONS, "getConvertOpUpcast")
def _widen(builder: Builder, _: object, value: Value) -> Op:
    kind = type_of(value).element.rstrip(digits)
    return _convert(builder, value, f"{kind}{2 * integer_width(value)}")


@register(FUNCTIONS, "mergeDiscardableAttributes")
def _merge_discardable_attributes(source: Value | Op, target: Value | Op) -> AttributeUpdate | None:
    source_op, target_op = as_op(source), as_op(target)
    if source_op is None or target_op is None:
        return None
    copied = {
        name: attribute
        for name, attribute in source_op.attributes.items()
        # MLIR stores the two kinds apart. We do not, so a name that is inherent to the target must not be overwritten.
        if not _is_inherent(name, source_op) and not _is_inherent(name, target_op)
    }
    if _FRONTEND_ATTRIBUTES in copied and _FRONTEND_ATTRIBUTES in target_op.attributes:
        own = target_op.attributes[_FRONTEND_ATTRIBUTES]
        copied[_FRONTEND_ATTRIBUTES] = _merge_frontend_attributes(copied[_FRONTEND_ATTRIBUTES], own)
    return update_attributes(target_op, copied)


def _is_inherent(name: str, op: Op) -> bool:
    """Returns whether an op declares an attribute. An unknown op is taken to declare each undotted one that it has."""
    signature = signatures.find(op.name)
    if signature is None:
        return name in op.attributes and "." not in name
    return name in signature.defaults


def _merge_frontend_attributes(source: Attribute, target: Attribute) -> Attribute:
    """Merges two dictionaries. The source's entries win, except that the target keeps its own payload."""
    source_scanner, target_scanner = TermScanner.over(source.text), TermScanner.over(target.text)
    if not (source_scanner.take("{") and target_scanner.take("{")):
        return source
    own = target_scanner.entries()
    merged = own | source_scanner.entries()
    if _PAYLOAD in own:
        merged[_PAYLOAD] = own[_PAYLOAD]
    return Attribute(print_dictionary(dict(sorted(merged.items()))))


FUNCTIONS.update(
    ComparisonTypeAttr=lambda: None,
    convertToI64Array=lambda builder, values: integer_array(flat_elements(values)),
    getConvertToUnsigned=lambda builder, _, value: _convert(builder, value, f"ui{integer_width(value)}"),
    isIntegerWithNBits=lambda value, is_signed, bits: _width_if_signed_so(value, is_signed) == bits,
    isIotaRange=lambda values: values == list(range(len(values))),
)
