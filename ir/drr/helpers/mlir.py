"""These stand in for MLIR's and LLVM's own classes and functions. An iterator is the list of the items it has left."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from ir.builtin.attributes import Attribute, integer_array, print_float
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects import signatures
from ir.dialects.traits import Trait
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import (
    DYNAMIC,
    all_equal,
    as_op,
    as_value,
    dense_attribute,
    element_count,
    find_constant,
    flat_elements,
    is_elements,
    is_splat,
    item_at,
    last_of,
    python_value,
    reshaped,
    shape_of,
    tensor_type,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, register
from ir.rewriting.builder import Builder

InstanceTest = Callable[[Any], bool]
_FLOAT = re.compile(r"[bt]?f\d\w*")
_INTEGER = re.compile(r"[su]?i\d+")
_INTEGER_OR_INDEX = re.compile(r"[su]?i\d+|index")
_TF_TYPE = re.compile(r"(Qu?int\d+|\w+Ref|String|Resource|Variant)Type")


def _is_dense(item: Any) -> bool:
    return isinstance(item, Attribute) and item.summary(8).startswith("dense<")


def _scalar_test(*kinds: type) -> InstanceTest:
    """Returns a test for an attribute whose value has one of these Python types."""
    return lambda item: not is_elements(item) and type(python_value(item)) in kinds


# `isa`, `cast` and `dyn_cast` know these classes, besides those of ops and of TensorFlow's types.
CLASSES: dict[str, InstanceTest] = {
    "ShapedType": lambda type: bool(type.container),
    "TensorType": lambda type: type.container == "tensor",
    "RankedTensorType": lambda type: type.container == "tensor" and type.shape is not None,
    "UnrankedTensorType": lambda type: type.container == "tensor" and type.shape is None,
    "NoneType": lambda type: type.text == "none",
    "FloatType": lambda type: bool(_FLOAT.fullmatch(type.text)),
    "IntegerType": lambda type: bool(_INTEGER.fullmatch(type.text)),
    "ComplexType": lambda type: type.text.startswith("complex<"),
    "QuantizedType": lambda type: type.text.startswith("!quant."),
    "UniformQuantizedType": lambda type: bool(
        not type.container and type.quantization and type.quantization.axis is None
    ),
    "BlockArgument": lambda value: as_op(value) is None,
    "ElementsAttr": is_elements,
    "DenseElementsAttr": _is_dense,
    "DenseFPElementsAttr": lambda item: _is_dense(item) and bool(_FLOAT.fullmatch(type_of(item).element)),
    "DenseIntElementsAttr": lambda item: _is_dense(item) and bool(_INTEGER_OR_INDEX.fullmatch(type_of(item).element)),
    "DenseI64ArrayAttr": lambda item: item.summary(12).startswith("array<i64"),
    "ArrayAttr": lambda item: item.summary(4).startswith("["),
    "BoolAttr": _scalar_test(bool),
    "IntegerAttr": _scalar_test(int, bool),
    "FloatAttr": _scalar_test(float),
    "StringAttr": _scalar_test(str),
}


@register(TEMPLATES, "isa", "isa_and_nonnull", "isa_and_present")
def _class_test(name: str) -> InstanceTest | None:
    """Returns a test for an instance of the C++ class `name`, which a null fails, or None if the class is unknown."""
    unqualified = name.rpartition("::")[2]
    if op_names := {signature.name for signature in signatures.of_class(name)}:
        return lambda item: _op_name(item) in op_names
    if tf_type := _TF_TYPE.fullmatch(unqualified):
        spelling = f"!tf_type.{tf_type[1].lower()}"
        return lambda type: type is not None and type.text.partition("<")[0] == spelling
    if test := CLASSES.get(unqualified):
        return lambda item: item is not None and test(item)
    return None


def _op_name(item: Value | Op | None) -> str | None:
    op = as_op(item)
    return op.name if op else None


@register(TEMPLATES, "static_cast")
def _numeric_cast(name: str) -> Helper | None:
    if "int" in name:
        return int
    return float if name in ("float", "double") else None


@register(TEMPLATES, "getValues")
def _values_getter(_: str) -> Helper:
    return flat_elements


@register(TEMPLATES, "getSplatValue")
def _splat_value_getter(_: str) -> Helper:
    return lambda attribute: item_at(flat_elements(attribute), 0)


@register(TEMPLATES, "hasTrait")
def _trait_test(name: str) -> InstanceTest | None:
    if not name.endswith("IsCommutative"):
        return None
    return lambda op: op.has_trait(Trait.COMMUTATIVE)


@register(TEMPLATES, "cast")
def _asserted_cast(name: str) -> Helper | None:
    test = _class_test(name)
    if test is None:
        return None

    def cast(item: Any) -> Any:
        is_resource = "Dense" in name and is_elements(item)  # We read a resource's values as we do a literal's.
        if not is_resource and not test(item):
            raise Unmet(f"{item} is no {name}")
        return item

    return cast


@register(TEMPLATES, "dyn_cast", "dyn_cast_or_null")
def _checked_cast(name: str) -> Helper | None:
    test = _class_test(name)
    if test is None:
        return None
    return lambda item: item if test(item) else None


@register(TEMPLATES, "getDefiningOp")
def _defining_op_getter(name: str) -> Helper | None:
    test = _class_test(name)
    if test is None:
        return None
    return lambda value: as_op(value) if test(value) else None


@register(TEMPLATES, "create")
def _op_builder(name: str) -> Helper | None:
    """Returns the builder that ODS gives every op. It takes any result types, then operands, then attributes."""
    candidates = signatures.of_class(name)
    if len(candidates) != 1:
        return None
    signature = candidates[0]

    def create(builder: Builder, _: object, *arguments: Any) -> Op:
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
        attributes = dict(zip(signature.attributes, map(Attribute.of, others), strict=False))
        return builder.create(signature.name, operands, attributes, types or None)

    return create


@register(FUNCTIONS, "getElementTypeOrSelf")
@register(METHODS, "getElementType")
def _element_type(item: Value | Op | Attribute | Type) -> Type:
    return Type.of(type_of(item).element)


@register(FUNCTIONS, "hasElement")
def _has_element(type: Type, patterns: str) -> bool:
    """Returns whether the element type is among `patterns`, where `f*` is a prefix. `prelude.td` calls this."""
    for pattern in patterns.split():
        if type.element == pattern or (pattern.endswith("*") and type.element.startswith(pattern[:-1])):
            return True
    return False


@register(FUNCTIONS, "DenseElementsAttr::get", "DenseIntElementsAttr::get")
def _dense_of_type(type: Type, values: Any) -> Attribute:
    import numpy as np

    if not type.is_static:
        raise Unmet(f"{type} has no static size")
    elements = list(map(python_value, values)) if isinstance(values, list) else python_value(values)
    return dense_attribute(np.resize(elements, shape_of(type)), type.element)


@register(FUNCTIONS, "matchPattern")
def _matches(item: Any, pattern: InstanceTest) -> bool:
    constant = find_constant(item)
    return constant is not None and pattern(constant)


@register(FUNCTIONS, "attributeKind")
def _kind_of(attribute: Attribute) -> str:
    """Names the Python type of an attribute's value, even if that is elided. `prelude.td` calls this."""
    return "ndarray" if is_elements(attribute) else type(python_value(attribute)).__name__


def _splat_matcher(kind: re.Pattern[str], number: int) -> Callable[[], InstanceTest]:
    """Returns a function such as `m_Zero`, whose pattern matches a scalar or a splat of `number`."""

    def matches(item: Attribute) -> bool:
        type = Type.of("i1") if item.summary(8) in ("true", "false") else item.type
        if not type or not kind.fullmatch(type.element):
            return False
        if is_elements(item):
            return _is_dense(item) and is_splat(item) and all_equal(item, number)
        return bool(python_value(item) == number)

    return lambda: matches


@register(FUNCTIONS, "m_Constant")
def _constant_matcher(output: list[Attribute] | None = None) -> InstanceTest:
    """Returns a pattern that matches any constant, and writes its attribute to `output`."""

    def matches(constant: Attribute) -> bool:
        if output is not None:
            output.append(constant)
        return True

    return matches


@register(FUNCTIONS, "RankedTensorType::get")
def _ranked_tensor_type(shape: list[int], element: Type) -> Type:
    return tensor_type(shape, element.text)


@register(METHODS, "getUsers", "getUses", "use_begin")
def _users(item: Value | Op) -> list[Op]:
    """Returns the op of each use, with the latest first, as in MLIR. An op has the uses of all its results."""
    return [user for value in _values_of(item) for user in reversed(value.users)]


def _use_count(item: Value | Op) -> int:
    return sum(len(value.users) for value in _values_of(item))


def _values_of(item: Value | Op) -> Sequence[Value]:
    return item.results if isinstance(item, Op) else [item]


@register(METHODS, "size")
def _size(item: Any) -> int:
    value = python_value(item)
    return len(value) if isinstance(value, str) else len(flat_elements(item))


FUNCTIONS.update(
    abs=abs,
    all_of=lambda items, *rest: all(map(rest[-1], items)),
    any_of=lambda items, *rest: any(map(rest[-1], items)),
    distance=lambda items, _: len(items),
    infinity=lambda: math.inf,
    isDynamic=lambda size: size == DYNAMIC,
    is_sorted=lambda items: flat_elements(items) == sorted(flat_elements(items)),
    m_AnyAttrOf=lambda *patterns: lambda item: any(pattern(item) for pattern in patterns),
    m_AnyZeroFloat=_splat_matcher(_FLOAT, 0),
    m_One=_splat_matcher(_INTEGER_OR_INDEX, 1),
    m_OneFloat=_splat_matcher(_FLOAT, 1),
    m_Zero=_splat_matcher(_INTEGER_OR_INDEX, 0),
    quiet_NaN=lambda: math.nan,
    success=lambda outcome=True: outcome,
)
# These are methods of types.
METHODS.update(
    getDimSize=lambda type, dimension: item_at(shape_of(type), dimension),
    getNumDynamicDims=lambda type: shape_of(type).count(DYNAMIC),
    getNumElements=element_count,
    getRank=lambda type: len(shape_of(type)),
    getShape=shape_of,
    getShapedType=type_of,
    getType=type_of,
    hasRank=lambda type: type.shape is not None,
    hasStaticShape=lambda type: type.is_static,
    isBF16=lambda type: type.text == "bf16",
    isDynamicDim=lambda type, dimension: item_at(shape_of(type), dimension) == DYNAMIC,
    isF16=lambda type: type.text == "f16",
    isF32=lambda type: type.text == "f32",
    isF64=lambda type: type.text == "f64",
    isInteger=lambda type, width=r"\d+": bool(re.fullmatch(f"[su]?i{width}", type.text)),
    isSignlessInteger=lambda type, width=r"\d+": bool(re.fullmatch(f"i{width}", type.text)),
)
# These are methods of values and ops.
METHODS.update(
    getDefiningOp=as_op,
    getLoc=lambda item: None,  # A new op takes the location of the root.
    getOperand=lambda op, number: item_at(op.operands, number),
    getOwner=as_op,
    getResult=lambda op, number=0: item_at(op.results, number),
    hasOneUse=lambda item: _use_count(item) == 1,
    use_empty=lambda item: _use_count(item) == 0,
    use_end=lambda item: [],
)
# These are methods of attributes, numbers and lists.
METHODS.update(
    dict.fromkeys(["getValue", "getValueAsDouble", "getSExtValue", "str"], python_value),
    asArrayRef=flat_elements,
    back=last_of,
    begin=list,
    drop_back=lambda items, count=1: items[: max(0, len(items) - count)],
    drop_front=lambda items, count=1: items[count:],
    empty=lambda items: _size(items) == 0,
    end=lambda items: [],
    front=lambda items: item_at(items, 0),
    getInt=lambda attribute: int(python_value(attribute)),
    isNegative=lambda number: math.copysign(1, number) < 0,
    isSplat=is_splat,
    reshape=lambda attribute, type: reshaped(attribute, shape_of(type)),
)
# These are methods of the builder.
METHODS.update(
    getBoolAttr=lambda builder, value: Attribute.of(bool(value)),
    getDenseI64ArrayAttr=lambda builder, values: integer_array(values),
    getF32FloatAttr=lambda builder, value: Attribute(f"{print_float(value)} : f32"),
    getI32IntegerAttr=lambda builder, value: Attribute(f"{int(value)} : i32"),
    getI32Type=lambda builder: Type.of("i32"),
    getI64IntegerAttr=lambda builder, value: Attribute.of(int(value)),
    getI64Type=lambda builder: Type.of("i64"),
    getIntegerType=lambda builder, width: Type.of(f"i{width}"),
    getStringAttr=lambda builder, value: Attribute.of(str(value)),
    getUnitAttr=lambda builder: Attribute("unit"),
)
