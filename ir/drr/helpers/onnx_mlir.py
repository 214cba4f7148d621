"""These stand in for the C++ functions that onnx-mlir's patterns call to look at shapes, axes and constants."""

import re

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Value
from ir.drr.helpers.conversions import as_op, dense_attribute, flat_elements, is_elements, item_at, type_of
from ir.drr.helpers.tables import FUNCTIONS, register

_WRAPPER = re.compile(r"!onnx\.(?:Seq|Opt)<(.*)>")
_OTHER_VALUES = ("sparse_value", *(f"value_{kind}{end}" for kind in ("float", "int", "string") for end in ("", "s")))


@register(FUNCTIONS, "hasShapeAndRank")
def _is_ranked(value: Value) -> bool:
    """Returns whether a value is ranked or, if it is a sequence or an optional, whether its element is."""
    wrapper = _WRAPPER.fullmatch(type_of(value).text)
    type = Type.of(wrapper[1]) if wrapper else type_of(value)
    return bool(type.container) and type.shape is not None


@register(FUNCTIONS, "getElementAttributeFromONNXValue")
def _constant_elements(value: Value) -> Attribute | None:
    op = as_op(value)
    attribute = op.attributes.get("value") if op and op.name == "onnx.Constant" else None
    return attribute if is_elements(attribute) else None


@register(FUNCTIONS, "isDenseONNXConstant")
def _is_dense_constant(value: Value) -> bool:
    op = as_op(value)
    if op is None or _constant_elements(value) is None:
        return False
    return not any(name in op.attributes for name in _OTHER_VALUES)


@register(FUNCTIONS, "AreTheSameAxesArrayAttr")
def _are_same_axes(rank: int, a: Attribute | None, b: Attribute | None) -> bool:
    if a is None or b is None:
        return False
    first, second = ({axis + rank if axis < 0 else axis for axis in flat_elements(axes)} for axes in (a, b))
    return first == second


@register(FUNCTIONS, "CombinedTransposePattern")
def _compose_permutations(_: object, first: Attribute, second: Attribute) -> Attribute:
    return Attribute.of([item_at(flat_elements(first), axis) for axis in flat_elements(second)])


def _numbers(array: Attribute | None) -> list[int]:
    return [] if array is None else flat_elements(array)


FUNCTIONS.update(
    AreTheSameAxesConstant=lambda rank, a, b: _are_same_axes(rank, _constant_elements(a), _constant_elements(b)),
    IsIdentityPermuteVector=lambda order: order is not None and _numbers(order) == list(range(len(_numbers(order)))),
    createArrayAttrOfNToM=lambda _, first, last: Attribute.of(list(range(first, last + 1))),
    createDenseElementsAttrOfNToM=lambda _, first, last: dense_attribute(range(first, last + 1), "i64"),
    hasAllOnesInArrayAttr=lambda array: set(_numbers(array)) <= {1},
    hasAllZerosInArrayAttr=lambda array: not any(_numbers(array)),
    hasNonZeroInArrayAttr=lambda array: any(_numbers(array)),
    isNoneValue=lambda value: type_of(value).text == "none",
    isScalarConstantTensor=lambda value: _is_dense_constant(value) and type_of(value).shape in ((), (1,)),
)
