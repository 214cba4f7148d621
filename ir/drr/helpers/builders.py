"""These stand in for the C++ that makes types, attributes and ops: MLIR's `OpBuilder`, and each class's `get`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ir.builtin.attributes import Attribute, Symbol, print_array, print_float, rounded_to
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Signature
from ir.drr.errors import Unmet
from ir.drr.helpers.classes import DENSE_ARRAYS, FLOAT, INTEGER_OR_INDEX, SOLE_TYPES
from ir.drr.helpers.containers import items_of
from ir.drr.helpers.conversions import DYNAMIC, as_value, dense_attribute, python_value, retyped, shape_of, tensor_type
from ir.drr.helpers.numbers import integer_of
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, register
from ir.rewriting.builder import Builder

_NULLS = ("Attribute", "ArrayAttr", "BoolAttr", "FloatAttr", "IntegerAttr", "StringAttr", "TypeAttr", "UnitAttr")


def _literal(number: float, element: str) -> str:
    """Prints a number as one of type `element`, to which it is rounded or wrapped."""
    if element == "i1":
        return "true" if int(number) % 2 else "false"
    if not FLOAT.fullmatch(element):
        integer = integer_of(int(number), Type.of(element))
        return str(integer.unsigned if element.startswith("u") else int(integer))
    rounded = rounded_to(number, element)
    if math.isfinite(rounded) or element in ("f32", "f64"):
        return print_float(rounded, "f64" if element == "f64" else "f32")
    return dense_attribute(rounded, element).text.removeprefix("dense<").partition(">")[0]


@register(FUNCTIONS, "IntegerAttr::get", "FloatAttr::get")
def number_attribute(type: Type | str, number: float) -> Attribute:
    literal = _literal(number, str(type))
    return Attribute(literal if str(type) == "i1" else f"{literal} : {type}")


def _number_maker(element: str) -> Helper:
    return lambda _, number: number_attribute(element, number)


def _type_maker(text: str) -> Helper:
    return lambda *_: Type.of(text)


def _array_maker(make_item: Callable[[Any, Any], Attribute]) -> Helper:
    return lambda builder, items: Attribute.of([make_item(builder, item) for item in items_of(items)])


def _dense_array_maker(element: str) -> Helper:
    return lambda _, items: Attribute(print_array([_literal(item, element) for item in items_of(items)], element))


def _vector_maker(container: str, element: str) -> Helper:
    return lambda _, items: _dense_of_type(Type.of(f"{container}<{len(items)}x{element}>"), items)


@register(METHODS, "getStringAttr")
def _string(_: object, text: Any = "") -> Attribute:
    return Attribute.of(str(python_value(text) or ""))


@register(FUNCTIONS, "StringAttr::get")
def _string_attribute(first: Any, second: Any = "") -> Attribute:
    """Makes a string from a context and a text, or from a text and a type."""
    if not isinstance(second, Type):
        return _string(first, second)
    string = _string(None, first)
    return string if second.text == "none" else Attribute(f"{string.text} : {second}")


@register(FUNCTIONS, "SymbolRefAttr::get")
def _symbol_reference(*arguments: Any) -> Attribute:
    """Makes a reference from any context, a name or an op that has one, and any nested references."""
    root, nested = arguments[-2:] if isinstance(arguments[-1], list) else (arguments[-1], [])
    name = root.attributes.get("sym_name") if isinstance(root, Op) else root
    if name is None:
        raise Unmet("a symbol has no name")
    return Attribute("::".join(part.text for part in (Attribute.of(Symbol(python_value(name))), *nested)))


@register(FUNCTIONS, "DenseElementsAttr::get", "DenseIntElementsAttr::get", "DenseFPElementsAttr::get")
def _dense_of_type(type: Type, values: Any) -> Attribute:
    """Makes a constant from one element, or from as many as the type has."""
    import numpy as np

    if not type.is_static:
        raise Unmet(f"{type} has no static size")
    shape = shape_of(type)
    elements = np.array([python_value(item) for item in (values if isinstance(values, list) else [values])])
    if elements.size not in (1, math.prod(shape)):
        raise Unmet(f"{type} does not have {elements.size} elements")
    return retyped(dense_attribute(np.resize(elements, shape), type.element), type)


@register(METHODS, "getZeroAttr")
def _zero(_: object, type: Type) -> Attribute | None:
    """Returns null unless the type is a number, or a vector or a ranked tensor of numbers."""
    is_number = FLOAT.fullmatch(type.element) or INTEGER_OR_INDEX.fullmatch(type.element)
    if not is_number or type.container == "memref" or type.shape is None:
        return None
    return _dense_of_type(type, 0) if type.container else number_attribute(type, 0)


@register(FUNCTIONS, "RankedTensorType::get")
def _ranked_tensor_type(shape: Sequence[int], element: Type, encoding: Attribute | None = None) -> Type:
    if any(size < 0 and size != DYNAMIC for size in shape):
        raise Unmet(f"{list(shape)} has a negative size")
    return tensor_type(shape, element.text if encoding is None else f"{element}, {encoding.text}")


@register(METHODS, "getIntegerType")
def _integer_type(_: object, width: int, is_signed: bool | None = None) -> Type:
    sign = "" if is_signed is None else "s" if is_signed else "u"
    return Type.of(f"{sign}i{width}")


@register(TEMPLATES, "getType")
def _sole_type_maker(name: str) -> Helper | None:
    text = SOLE_TYPES.get(name.removeprefix("mlir::"))
    return _type_maker(text) if text else None


@register(TEMPLATES, "create")
def _op_builder(name: str) -> Helper | None:
    candidates = signatures.of_class(name)
    return default_builder(candidates[0]) if len(candidates) == 1 else None


def default_builder(signature: Signature, wraps_values: bool = True) -> Helper:
    """Returns the builder that ODS gives every op. It takes any result types, then operands, then attributes.

    With `wraps_values`, a plain number or string is taken for an attribute of its usual type.
    """

    def create(builder: Builder, _: object, *given: Any) -> Op:
        arguments = [item for argument in given for item in (argument if _is_range(argument) else [argument])]
        types = [item for item in arguments if isinstance(item, Type)]
        operands = [as_value(item) for item in arguments if isinstance(item, Value | Op)]
        others = [item for item in arguments if not isinstance(item, Type | Value | Op)]
        if signature.name == "tf.Shape" and not types:  # Its own builder takes a flag for 32 bits, and no attribute.
            shape = operands[0].type.shape
            element = "i32" if python_value(others[0]) else "i64"
            types = [Type.tensor([None if shape is None else len(shape)], element)]
            others = []
        elif signature.name == "tfl.no_value":
            types = [Type.of("none")]
        if not wraps_values and not all(item is None or isinstance(item, Attribute) for item in others):
            raise Unmet(f"we can give {signature.name} only attributes, and not plain values")
        pairs = zip(signature.attributes, others, strict=False)
        attributes = {name: Attribute.of(item) for name, item in pairs if item is not None}
        return builder.create(signature.name, operands, attributes, types or None)

    return create


def _is_range(argument: Any) -> bool:
    """Returns whether an argument is a `ValueRange` or a `TypeRange` that is not empty."""
    return isinstance(argument, list) and bool(argument) and isinstance(argument[0], Value | Type)


FUNCTIONS.update(dict.fromkeys((*_NULLS, "Type", "Value"), lambda item=None: item))
FUNCTIONS.update({f"{name}::get": _type_maker(text) for name, text in SOLE_TYPES.items()})
FUNCTIONS.update(
    {
        "ArrayAttr::get": _array_maker(lambda _, item: item),
        "BoolAttr::get": lambda _, value: Attribute.of(bool(value)),
        "ComplexType::get": lambda part: Type.of(f"complex<{part}>"),
        "IntegerType::get": lambda context, width: _integer_type(context, width),
        "TypeAttr::get": Attribute.of,
        "UnitAttr::get": lambda _: Attribute("unit"),
        "UnrankedTensorType::get": lambda element: Type.tensor(None, element.text),
        "parseAttribute": lambda text, *_: Attribute(text),
    }
)
for _name in ("I1", "I8", "I16", "I32", "I64", "Index", "None", "BF16", "F16", "F32", "F64"):
    METHODS[f"get{_name}Type"] = _type_maker(_name.lower())
for _name in ("I8", "I16", "I32", "I64", "SI32", "UI32"):
    METHODS[f"get{_name}IntegerAttr"] = _number_maker(_name.lower())
for _name in ("F32", "F64"):
    METHODS[f"get{_name}FloatAttr"] = _number_maker(_name.lower())
for _name in ("I32", "I64", "Index", "F32", "F64"):
    METHODS[f"get{_name}ArrayAttr"] = _array_maker(_number_maker(_name.lower()))
for _name in ("I32", "I64", "Index"):
    METHODS[f"get{_name}TensorAttr"] = _vector_maker("tensor", _name.lower())
    METHODS[f"get{_name}VectorAttr"] = _vector_maker("vector", _name.lower())
for _name, _element in DENSE_ARRAYS.items():
    METHODS[f"getDense{_name}ArrayAttr"] = FUNCTIONS[f"Dense{_name}ArrayAttr::get"] = _dense_array_maker(_element)
METHODS.update(
    getArrayAttr=FUNCTIONS["ArrayAttr::get"],
    getBoolArrayAttr=_array_maker(_number_maker("i1")),
    getBoolAttr=FUNCTIONS["BoolAttr::get"],
    getContext=lambda item: item,  # Nothing that we make needs a context.
    getF16FloatAttr=lambda _, number: number_attribute("f16", rounded_to(number, "f32")),  # It takes a `float`.
    getFloatAttr=lambda _, type, number: number_attribute(type, number),
    getIndexAttr=_number_maker("index"),
    getIntegerAttr=lambda _, type, number: number_attribute(type, number),
    getStrArrayAttr=_array_maker(_string),
    getUnitAttr=FUNCTIONS["UnitAttr::get"],
)
