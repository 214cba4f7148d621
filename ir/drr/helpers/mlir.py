"""These stand in for the methods of MLIR's types, attributes, values and ops, and for its matchers."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ir.builtin.attributes import Attribute, EnumAttribute
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Port, Signature
from ir.dialects.traits import Trait
from ir.drr.errors import Unmet
from ir.drr.helpers.builders import number_attribute
from ir.drr.helpers.classes import CLASSES, FLOAT, INTEGER, INTEGER_OR_INDEX, InstanceTest
from ir.drr.helpers.conversions import (
    DYNAMIC,
    OTHER_CONSTANTS,
    array_of,
    as_op,
    constant_of,
    element_count,
    find_constant,
    flat_elements,
    is_dense,
    is_elements,
    is_splat,
    item_at,
    python_value,
    reshaped,
    retyped,
    shape_of,
    tensor_type,
    type_of,
)
from ir.drr.helpers.enums import enum_value
from ir.drr.helpers.integers import CInt, IntegerType, integer_layout
from ir.drr.helpers.numbers import FLOAT_ELEMENTS, APInt, bit_width, element_of, number_of
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, Helper, register

_OP_TRAITS = {"IsCommutative": Trait.COMMUTATIVE, "IsTerminator": Trait.TERMINATOR}

# Types


@register(FUNCTIONS, "getElementTypeOrSelf")
def _element_type_or_self(item: Value | Op | Attribute | Type) -> Type:
    return Type.of(type_of(item).element)


@register(METHODS, "getElementType")
def _element_type(item: Attribute | Type) -> Type:
    return type_of(item).component_type or _element_type_or_self(item)


@register(METHODS, "getType")
def _type(item: Value | Op | Attribute) -> Type:
    is_plain_string = isinstance(item, Attribute) and CLASSES["StringAttr"](item) and item.type is None
    return Type.of("none") if is_plain_string else type_of(item)


@register(METHODS, "clone")
def _clone(type: Type, change: Type | list[int], element: Type | None = None) -> Type:
    """Returns a tensor type with another element type, another shape, or both."""
    if isinstance(change, Type):
        return type.with_element(change.text)
    if type.container != "tensor" or type.encoding:
        raise Unmet(f"we cannot give {type} another shape")
    return tensor_type(change, element.text if element else type.element)


@register(FUNCTIONS, "hasElement")
def _has_element(type: Type, patterns: str) -> bool:
    """Returns whether the element type is among `patterns`, where `f*` is a prefix. `dialects.td` calls this."""
    for pattern in patterns.split():
        if type.element == pattern or (pattern.endswith("*") and type.element.startswith(pattern[:-1])):
            return True
    return False


def _has_static_shape(type: Type, shape: list[int] | None = None) -> bool:
    return type.shape is not None and DYNAMIC not in shape_of(type) and shape in (None, shape_of(type))


def _type_named(pattern: str) -> Helper:
    """Returns a method such as `isInteger`. `pattern` has `{}` where the width goes, if the method takes one."""
    return lambda type, width=r"\d+": bool(re.fullmatch(pattern.format(width), type.text))


@register(TEMPLATES, "hasTrait")
def _trait_test(name: str) -> InstanceTest | None:
    name = name.rpartition("::")[2]
    if name == "ValueSemantics":
        return lambda type: type.container in ("tensor", "vector")
    if name == "ConstantLike":
        return lambda op: op.has_trait(Trait.CONSTANT_LIKE) or op.name in OTHER_CONSTANTS
    return (lambda op: op.has_trait(_OP_TRAITS[name])) if name in _OP_TRAITS else None


METHODS.update(
    getDimSize=lambda type, dimension: item_at(shape_of(type), dimension),
    getElementTypeBitWidth=lambda type: bit_width(_element_type_or_self(type)),
    getIntOrFloatBitWidth=bit_width,
    getNumDynamicDims=lambda type: shape_of(type).count(DYNAMIC),
    getNumElements=element_count,
    getRank=lambda type: len(shape_of(type)),
    getShape=shape_of,
    getShapedType=type_of,
    getTypes=lambda item: list(item.tuple_types or ()) if isinstance(item, Type) else list(map(type_of, item)),
    getWidth=bit_width,
    hasRank=lambda type: type.shape is not None,
    hasStaticShape=_has_static_shape,
    isDynamicDim=lambda type, dimension: item_at(shape_of(type), dimension) == DYNAMIC,
    isIndex=_type_named("index"),
    isIntOrFloat=_type_named(f"{INTEGER.pattern}|{FLOAT.pattern}"),
    isIntOrIndex=_type_named(INTEGER_OR_INDEX.pattern),
    isIntOrIndexOrFloat=_type_named(f"{INTEGER_OR_INDEX.pattern}|{FLOAT.pattern}"),
    isInteger=_type_named("[su]?i{}"),
    isSignedInteger=_type_named("si{}"),
    isSignlessIntOrIndex=_type_named("i{}|index"),
    isSignlessInteger=_type_named("i{}"),
    isUnsignedInteger=_type_named("ui{}"),
)
METHODS.update(
    {f"is{name}": _type_named(name.lower()) for name in ("BF16", "TF32", "F16", "F32", "F64", "F80", "F128")}
)
FUNCTIONS.update(isDynamic=lambda size: size == DYNAMIC, isStatic=lambda size: size != DYNAMIC)

# Attributes


@register(METHODS, "getValue")
def _value(item: Attribute | Op) -> Any:
    """Returns what an attribute holds, as its C++ class gives it, or the attribute of a constant op."""
    if isinstance(item, Op):
        return constant_of(item)
    if isinstance(item, EnumAttribute):
        return enum_value(item.number, item.cases, item.is_bit_enum)
    if CLASSES["ArrayAttr"](item):
        return item.elements
    if CLASSES["BoolAttr"](item):
        return bool(number_of(item))
    is_number = CLASSES["IntegerAttr"](item) or CLASSES["FloatAttr"](item)
    return number_of(item) if is_number else python_value(item)


def _element_reader(name: str) -> Callable[[Any, Type], Any] | None:
    """Returns the conversion of a constant's element to a C++ type. As in MLIR, the element's type must fit it."""
    name = name.rpartition("::")[2]
    if layout := integer_layout(name):
        width, is_signed = layout
        elements = f"{'s' if is_signed else 'u'}?i{width}" + ("|index" if width == 64 else "")

        def convert(number: Any, _: Type, /) -> Any:
            return CInt(number, layout)

    elif name in _ELEMENT_CLASSES:
        elements, convert = _ELEMENT_CLASSES[name]
    else:
        return None

    def read(number: Any, type: Type) -> Any:
        if not re.fullmatch(elements, type.text):
            raise Unmet(f"{type} cannot be read as {name}")
        return convert(number, type)

    return read


def _as_attribute(number: Any, type: Type) -> Attribute:
    return number_attribute(type, number)


_ELEMENT_CLASSES: dict[str, tuple[str, Callable[[Any, Type], Any]]] = {
    **{name: (element, lambda number, _: number) for name, element in (FLOAT_ELEMENTS | {"bool": "i1"}).items()},
    "APInt": (INTEGER_OR_INDEX.pattern, element_of),
    "APFloat": (FLOAT.pattern, element_of),
    "IntegerAttr": (INTEGER_OR_INDEX.pattern, _as_attribute),
    "FloatAttr": (FLOAT.pattern, _as_attribute),
    "Attribute": (f"{INTEGER_OR_INDEX.pattern}|{FLOAT.pattern}", _as_attribute),
}


@register(TEMPLATES, "getValues")
def _values_getter(name: str) -> Helper | None:
    read = _element_reader(name)
    if read is None:
        return None

    def values(attribute: Attribute) -> list[Any]:
        element = _element_type_or_self(attribute)
        return [read(number, element) for number in flat_elements(attribute)]

    return values


@register(TEMPLATES, "getSplatValue")
def _splat_value_getter(name: str) -> Helper | None:
    read = _element_reader(name)
    if read is None:
        return None

    def splat_value(attribute: Attribute) -> Any:
        if not is_splat(attribute):
            raise Unmet(f"{attribute} is not a splat")
        return read(array_of(attribute).item(0), _element_type_or_self(attribute))

    return splat_value


@register(FUNCTIONS, "attributeKind")
def _kind_of(attribute: Attribute) -> str:
    """Names the Python type of an attribute's value, even if that is elided. `prelude.td` calls this."""
    return "ndarray" if is_elements(attribute) else type(python_value(attribute)).__name__


@register(METHODS, "reshape")
def _reshape(attribute: Attribute, type: Type) -> Attribute:
    if type_of(attribute).element != type.element:
        raise Unmet(f"{type_of(attribute)} and {type} have different elements")
    return retyped(reshaped(attribute, shape_of(type)), type)


METHODS.update(isSplat=is_splat)

# Values and ops


@register(METHODS, "getUsers", "getUses", "use_begin", "user_begin")
def _users(item: Value | Op) -> list[Op]:
    """Returns the op of each use, with the latest first, as in MLIR. An op has the uses of all its results."""
    return [user for value in _values_of(item) for user in reversed(value.users)]


def _use_count(item: Value | Op) -> int:
    return sum(len(value.users) for value in _values_of(item))


def _values_of(item: Value | Op) -> Sequence[Value]:
    return item.results if isinstance(item, Op) else [item]


def accessor(signature: Signature, method: str) -> Helper | None:
    """Returns the getter that ODS gives an op for an operand, a result or an attribute, such as `getLhs`."""
    for name in signature.defaults:
        if method == f"{_getter_name(name)}Attr":
            return lambda op: _attribute(op, name)
        if method == _getter_name(name):
            return lambda op: _unwrapped(_decoded(op, name, op.attributes.get(name) or signature.default(name)))
    for position, port in enumerate(signature.operands):
        if method == _getter_name(port.name):
            return lambda op: _segment(signature.operands, op.operands, position)
    for position, port in enumerate(signature.results):
        if method == _getter_name(port.name):
            return lambda op: _segment(signature.results, op.results, position)
    return None


def _attribute(op: Op, name: str) -> Attribute | None:
    """Returns an op's attribute, which may be a default that MLIR fills in when it creates the op."""
    if name in op.attributes or not op.definition.spec or not _has_attribute(op, name):
        return _decoded(op, name, op.attributes.get(name))
    return _decoded(op, name, Signature.of(op.definition.spec).default(name))


def _has_attribute(op: Op, name: str) -> bool:
    declared = op.definition.spec.attributes.get(name) if op.definition.spec else None
    return name in op.attributes or bool(declared and declared.stores_default and declared.default not in (None, "?"))


def _decoded(op: Op, name: str, attribute: Attribute | None) -> Attribute | None:
    spec = op.definition.spec
    return spec.decoded(name, attribute) if spec and attribute else attribute


def _getter_name(name: str) -> str:
    return "get" + "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def _unwrapped(attribute: Attribute | None) -> Any:
    """Returns what an op's getter gives: a plain number, string, type or dense array, or else the attribute."""
    if attribute is None or is_elements(attribute) or attribute.summary(2).startswith(("[", "{")):
        return attribute
    value = _value(attribute)
    if isinstance(value, APInt) and value.width in (8, 16, 32, 64):  # The getter of a signless one is unsigned.
        return CInt(value, IntegerType(value.width, type_of(attribute).text.startswith(("si", "index"))))
    return value


def _segment(ports: Sequence[Port], values: Sequence[Value], position: int) -> Value | list[Value]:
    segments = signatures.spread(ports, values)
    if segments is None:
        raise Unmet(f"the op has no {ports[position].name}")
    port, members = segments[position]
    return list(members) if port.is_variadic else members[0]


METHODS.update(
    getAttr=_attribute,
    getDefiningOp=as_op,
    getDialectNamespace=lambda name: name.partition(".")[0],
    getLoc=lambda item: None,  # A new op takes the location of the root.
    getName=lambda op: op.name,
    getNumOperands=lambda op: len(op.operands),
    getNumResults=lambda op: len(op.results),
    getNumUses=_use_count,
    getOperand=lambda op, number=0: item_at(op.operands, number),
    getOperands=lambda op: list(op.operands),
    getOperation=as_op,
    getOwner=as_op,
    getResult=lambda op, number=0: item_at(op.results, number),
    getResults=lambda op: list(op.results),
    getStringRef=str,
    hasAttr=_has_attribute,
    hasOneUse=lambda item: _use_count(item) == 1,
    use_empty=lambda item: _use_count(item) == 0,
    use_end=lambda item: [],
    user_end=lambda item: [],
)

# Matchers. A pattern is a test of an attribute, or of a value that a constant op defines.


@register(FUNCTIONS, "matchPattern")
def _matches(item: Any, pattern: InstanceTest) -> bool:
    return (pattern is _is_constant_like or find_constant(item) is not None) and pattern(item)


def _is_constant_like(item: Attribute | Value | Op | None) -> bool:
    """Returns whether `item` is a constant, even one whose op has no attribute named `value`."""
    if isinstance(item, Attribute) or find_constant(item) is not None:
        return True
    op = as_op(item)
    if op is None:
        return False
    return op.name in OTHER_CONSTANTS or (op.has_trait(Trait.CONSTANT_LIKE) and not op.has_trait(Trait.HIDDEN_CONSTANT))


def _splat_matcher(kind: re.Pattern[str], accepts: Callable[[Any], bool]) -> Callable[[], InstanceTest]:
    """Returns a function such as `m_Zero`, whose pattern matches a scalar or a splat that `accepts` takes."""

    def matches(item: Attribute | Value | Op) -> bool:
        constant = constant_of(item)
        type = constant.implied_type
        if not type or not kind.fullmatch(type.element) or type_of(item).shape is None:
            return False
        if not type_of(item).container and not kind.fullmatch(type_of(item).text):  # It may be a `!shape.size`.
            return False
        if not is_elements(constant):
            return accepts(number_of(constant))
        if not (is_dense(constant) and is_splat(constant)):
            return False
        return accepts(element_of(array_of(constant).item(0), Type.of(type.element)))

    return lambda: matches


@register(FUNCTIONS, "m_Constant")
def _constant_matcher(output: list[Attribute] | None = None) -> InstanceTest:
    """Returns a pattern that matches any constant, and writes its attribute to `output`."""
    if output is None:
        return _is_constant_like

    def matches(item: Attribute | Value | Op) -> bool:
        output.append(constant_of(item))
        return True

    return matches


FUNCTIONS.update(
    constant_float_predicate_matcher=lambda accepts: _splat_matcher(FLOAT, accepts)(),
    constant_int_predicate_matcher=lambda accepts: _splat_matcher(INTEGER_OR_INDEX, accepts)(),
    failed=lambda outcome: not outcome,
    failure=lambda outcome=True: not outcome,
    m_AnyAttrOf=lambda *patterns: lambda item: any(pattern(item) for pattern in patterns),
    m_AnyZeroFloat=_splat_matcher(FLOAT, lambda number: number == 0),
    m_NegZeroFloat=_splat_matcher(FLOAT, lambda number: str(float(number)) == "-0.0"),
    m_NonZero=_splat_matcher(INTEGER_OR_INDEX, lambda number: number != 0),
    m_One=_splat_matcher(INTEGER_OR_INDEX, lambda number: number.unsigned == 1),
    m_OneFloat=_splat_matcher(FLOAT, lambda number: number == 1),
    m_PosZeroFloat=_splat_matcher(FLOAT, lambda number: str(float(number)) == "0.0"),
    m_Zero=_splat_matcher(INTEGER_OR_INDEX, lambda number: number == 0),
    succeeded=bool,
    success=lambda outcome=True: outcome,
)
