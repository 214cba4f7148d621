"""MLIR's and LLVM's own classes and functions. An iterator is the list of what it has left."""

import math
import re
from collections.abc import Callable
from typing import Any

from ir.builtin.attributes import Attribute, print_float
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
    find_constant,
    flat_elements,
    item_at,
    last_of,
    python_value,
    reshaped,
    shape_of,
    type_of,
)
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, register
from ir.mlir.structured.pieces import integer_array
from ir.rewriting.builder import Builder

Test = Callable[[Any], bool]
_FLOAT, _INTEGER = re.compile(r"[bt]?f\d\w*"), re.compile(r"[su]?i\d+")
_TF_TYPE = re.compile(r"(Qu?int\d+|\w+Ref|String|Resource|Variant)Type")


def _is_dense(item: Any) -> bool:
    return isinstance(item, Attribute) and item.summary(8).startswith("dense<")


def _is_elements(item: Any) -> bool:
    return isinstance(item, Attribute) and item.summary(8).startswith(("dense", "sparse"))


def _holds(*kinds: type) -> Test:
    return lambda item: not _is_elements(item) and type(python_value(item)) in kinds


_CLASSES: dict[str, Test] = {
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
    "ElementsAttr": _is_elements,
    "DenseElementsAttr": _is_dense,
    "DenseFPElementsAttr": lambda item: _is_dense(item) and bool(_FLOAT.fullmatch(type_of(item).element)),
    "DenseIntElementsAttr": lambda item: (
        _is_dense(item) and bool(_INTEGER.fullmatch(type_of(item).element.replace("index", "i64")))
    ),
    "DenseI64ArrayAttr": lambda item: item.summary(12).startswith("array<i64"),
    "ArrayAttr": lambda item: item.summary(4).startswith("["),
    "BoolAttr": _holds(bool),
    "IntegerAttr": _holds(int, bool),
    "FloatAttr": _holds(float),
    "StringAttr": _holds(str),
}


@register(TEMPLATES, "isa", "isa_and_nonnull", "isa_and_present")
def _class_test(name: str) -> Test | None:
    last = name.rpartition("::")[2]
    if ops := {signature.name for signature in signatures.of_class(name)}:
        return lambda item: item is not None and (op := as_op(item)) is not None and op.name in ops
    if found := _TF_TYPE.fullmatch(last):
        return lambda type: type is not None and type.text.partition("<")[0] == f"!tf_type.{found[1].lower()}"
    return (lambda item: item is not None and _CLASSES[last](item)) if last in _CLASSES else None


TEMPLATES["static_cast"] = lambda name: int if "int" in name else float if name in ("float", "double") else None
TEMPLATES["getValues"] = lambda name: flat_elements
TEMPLATES["getSplatValue"] = lambda name: lambda attribute: item_at(flat_elements(attribute), 0)
TEMPLATES["hasTrait"] = lambda name: (
    (lambda op: op.has_trait(Trait.COMMUTATIVE)) if name.endswith("IsCommutative") else None
)


@register(TEMPLATES, "cast")
def _asserted_cast(name: str) -> Helper | None:
    test = _class_test(name)

    def cast(item: Any) -> Any:
        is_resource = "Dense" in name and _is_elements(item)  # we read a resource's values as we do a literal's
        if test and not is_resource and not test(item):
            raise Unmet(f"{item} is no {name}")
        return item

    return cast if test else None


@register(TEMPLATES, "dyn_cast", "dyn_cast_or_null")
def _checked_cast(name: str) -> Helper | None:
    test = _class_test(name)
    return None if test is None else lambda item: item if test(item) else None


@register(TEMPLATES, "getDefiningOp")
def _producer(name: str) -> Helper | None:
    test = _class_test(name)
    return None if test is None else lambda value: as_op(value) if test(value) else None


@register(TEMPLATES, "create")
def _creator(name: str) -> Helper | None:
    """The builder that every op has: result types, if they are given, then operands, then attributes."""
    found = signatures.of_class(name)

    def create(builder: Builder, _: object, *arguments: Any) -> Op:
        types = [item for item in arguments if isinstance(item, Type)]
        operands = [as_value(item) for item in arguments if isinstance(item, Value | Op)]
        given = [item for item in arguments if not isinstance(item, Type | Value | Op)]
        if found[0].name == "tf.Shape" and not types:  # whose own builder takes whether to use 32 bits
            rank = None if operands[0].type.shape is None else len(operands[0].type.shape)
            types, given = [Type.tensor([rank], "i32" if python_value(given[0]) else "i64")], []
        types = [Type.of("none")] if found[0].name == "tfl.no_value" else types
        attributes = dict(zip(found[0].attributes, map(Attribute.of, given), strict=False))
        return builder.create(found[0].name, operands, attributes, types or None)

    return create if len(found) == 1 else None


@register(FUNCTIONS, "getElementTypeOrSelf")
@register(METHODS, "getElementType")
def _element_type(item: Value | Op | Attribute | Type) -> Type:
    return Type.of(type_of(item).element)


@register(FUNCTIONS, "hasElement")
def _has_element(type: Type, patterns: str) -> bool:
    """Whether the element type is among `patterns`, where `f*` stands for all that start so."""
    return any(type.element.startswith(p[:-1]) if p[-1] == "*" else type.element == p for p in patterns.split())


@register(METHODS, "getNumElements")
def _element_count(item: Any) -> int:
    if DYNAMIC in (shape := shape_of(item)):
        raise Unmet(f"{type_of(item)} has no static size")
    return math.prod(shape)


@register(FUNCTIONS, "DenseElementsAttr::get", "DenseIntElementsAttr::get")
def _dense_of_type(type: Type, values: Any) -> Attribute:
    import numpy as np

    if not type.is_static:
        raise Unmet(f"{type} has no static size")
    elements = list(map(python_value, values)) if isinstance(values, list) else python_value(values)
    return dense_attribute(np.resize(elements, shape_of(type)), type.element)


@register(FUNCTIONS, "matchPattern")
def _matches(item: Any, pattern: Test) -> bool:
    constant = find_constant(item)
    return constant is not None and pattern(constant)


@register(FUNCTIONS, "attributeKind")
def _kind_of(attribute: Attribute) -> str:
    """A constant whose values are left out is still of its kind."""
    return "ndarray" if _is_elements(attribute) else type(python_value(attribute)).__name__


def _splat_matcher(kind: re.Pattern[str], number: int) -> Callable[[], Test]:
    def matches(item: Attribute) -> bool:
        if not item.type or not kind.fullmatch(item.type.element):
            return False
        if _is_elements(item):
            return _is_dense(item) and bool(flat_elements(item)) and all_equal(item, number)
        return bool(python_value(item) == number)

    return lambda: matches


def _users(item: Value | Op) -> list[Op]:
    """The latest first, as in MLIR's lists of uses."""
    return list(as_value(item).users)[::-1]


FUNCTIONS.update(
    {
        "RankedTensorType::get": lambda shape, element: Type.tensor(
            [None if n == DYNAMIC else n for n in shape], element.text
        )
    },
    abs=abs,
    all_of=lambda items, *rest: all(map(rest[-1], items)),
    any_of=lambda items, *rest: any(map(rest[-1], items)),
    distance=lambda items, _: len(items),
    infinity=lambda: math.inf,
    isDynamic=lambda size: size == DYNAMIC,
    is_sorted=lambda items: flat_elements(items) == sorted(flat_elements(items)),
    m_AnyAttrOf=lambda *patterns: lambda item: any(pattern(item) for pattern in patterns),
    m_AnyZeroFloat=_splat_matcher(_FLOAT, 0),
    m_Constant=lambda slot=None: lambda item: slot is None or not slot.append(item),
    success=lambda outcome=True: outcome,
    m_One=_splat_matcher(_INTEGER, 1),
    m_OneFloat=_splat_matcher(_FLOAT, 1),
    m_Zero=_splat_matcher(_INTEGER, 0),
    quiet_NaN=lambda: math.nan,
)
# Of types
METHODS.update(
    getDimSize=lambda type, dimension: item_at(shape_of(type), dimension),
    getNumDynamicDims=lambda type: shape_of(type).count(DYNAMIC),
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
# Of values and ops
METHODS.update(
    dict.fromkeys(["getUsers", "getUses", "use_begin"], _users),
    getDefiningOp=as_op,
    getLoc=lambda item: None,  # a new op takes the place of the root
    getOperand=lambda op, number: item_at(op.operands, number),
    getOwner=as_op,
    getResult=lambda op, number=0: item_at(op.results, number),
    hasOneUse=lambda item: len(as_value(item).users) == 1,
    use_empty=lambda item: not as_value(item).users,
    use_end=lambda item: [],
)
# Of attributes, numbers and lists
METHODS.update(
    dict.fromkeys(["getValue", "getValueAsDouble", "getSExtValue", "str"], python_value),
    asArrayRef=flat_elements,
    back=last_of,
    begin=list,
    drop_back=lambda items, count=1: items[: max(0, len(items) - count)],
    drop_front=lambda items, count=1: items[count:],
    empty=lambda items: not flat_elements(items),
    end=lambda items: [],
    front=lambda items: item_at(items, 0),
    getInt=lambda attribute: int(python_value(attribute)),
    isNegative=lambda number: math.copysign(1, number) < 0,
    isSplat=lambda attribute: len(set(flat_elements(attribute))) == 1,
    reshape=lambda attribute, type: reshaped(attribute, shape_of(type)),
    size=lambda items: len(flat_elements(items)),
)
# Of the builder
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
