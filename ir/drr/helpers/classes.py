"""These stand in for `isa`, `cast` and their kin, and for the classes that they can test for."""

import re
from collections.abc import Callable
from typing import Any

from ir.builtin.attributes import Attribute
from ir.builtin.types import NUMPY_NAMES, Type
from ir.core import Op, Value
from ir.dialects import signatures
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import as_op, is_dense, is_elements, is_splat, python_value, type_of
from ir.drr.helpers.tables import Helper

InstanceTest = Callable[[Any], bool]
FLOAT = re.compile(r"[bt]?f\d\w*")
INTEGER = re.compile(r"[su]?i\d+")
INTEGER_OR_INDEX = re.compile(r"[su]?i\d+|index")
# These classes each stand for one type.
SOLE_TYPES = {
    "NoneType": "none",
    "IndexType": "index",
    "BFloat16Type": "bf16",
    "FloatTF32Type": "tf32",
    **{f"Float{name[1:]}Type": name for name in (*NUMPY_NAMES, "f80", "f128") if name.startswith("f")},
}
DENSE_ARRAYS = {"Bool": "i1", "I8": "i8", "I16": "i16", "I32": "i32", "I64": "i64", "F32": "f32", "F64": "f64"}
_TF_TYPE = re.compile(r"(Qu?int\d+|\w+(?<!Mem)Ref|String|Resource|Variant)Type")
_TF_NAMESPACES = ("TF", "tf_type")


def spelled_as(pattern: str, kind: type = Attribute) -> InstanceTest:
    """Returns a test for an attribute, or for a type, whose text starts with a match of `pattern`."""
    start = re.compile(pattern)
    if kind is Type:
        return lambda item: isinstance(item, Type) and bool(start.match(item.text))
    return lambda item: isinstance(item, Attribute) and bool(start.match(item.summary(200)))


def _type_test(test: Callable[[Type], object]) -> InstanceTest:
    return lambda item: isinstance(item, Type) and bool(test(item))


def _container_test(*containers: str, is_ranked: bool | None = None) -> InstanceTest:
    return _type_test(lambda type: type.container in containers and is_ranked in (None, type.shape is not None))


def _scalar_test(types: str) -> InstanceTest:
    """Returns a test for a number whose type matches the pattern `types`."""
    is_number = spelled_as(r"[-+\d]|(true|false)$")
    return lambda item: is_number(item) and bool(re.fullmatch(types, type_of(item).text))


def _dense_test(elements: re.Pattern[str]) -> InstanceTest:
    return lambda item: is_dense(item) and bool(elements.fullmatch(type_of(item).element))


def _is_type_attribute(item: Any) -> bool:
    return spelled_as(r"(?!dense|sparse)[a-z!(]")(item) and isinstance(python_value(item), Type)


def _is_scalable(type: Type) -> bool:
    return any(dim.is_scalable for dim in type.vector_dims or ())


CLASSES: dict[str, InstanceTest] = {
    **{name: spelled_as(rf"{text}$", Type) for name, text in SOLE_TYPES.items()},
    "Type": lambda item: isinstance(item, Type),
    "ShapedType": _container_test("tensor", "memref", "vector"),
    "TensorType": _container_test("tensor"),
    "RankedTensorType": _container_test("tensor", is_ranked=True),
    "UnrankedTensorType": _container_test("tensor", is_ranked=False),
    "BaseMemRefType": _container_test("memref"),
    "MemRefType": _container_test("memref", is_ranked=True),
    "UnrankedMemRefType": _container_test("memref", is_ranked=False),
    "VectorType": _container_test("vector"),
    "FixedVectorType": _type_test(lambda type: type.container == "vector" and not _is_scalable(type)),
    "ScalableVectorType": _type_test(_is_scalable),
    "FloatType": _type_test(lambda type: FLOAT.fullmatch(type.text)),
    "IntegerType": _type_test(lambda type: INTEGER.fullmatch(type.text)),
    "ComplexType": spelled_as(r"complex\s*<", Type),
    "TupleType": spelled_as(r"tuple\s*<", Type),
    "FunctionType": spelled_as(r"\(", Type),
    "QuantizedType": spelled_as(r"!quant\.", Type),
    "UniformQuantizedType": spelled_as(r"!quant\.uniform<[^{]*$", Type),
    "UniformQuantizedPerAxisType": spelled_as(r"!quant\.uniform<[^{]*:\s*\d+\s*,\s*\{", Type),
    "BlockArgument": lambda item: isinstance(item, Value) and item.producer is None,
    "OpResult": lambda item: isinstance(item, Value) and item.producer is not None,
    "Attribute": lambda item: isinstance(item, Attribute),
    "TypedAttr": lambda item: isinstance(item, Attribute) and (item.implied_type is not None or item.text[0] == '"'),
    "ElementsAttr": is_elements,
    "DenseElementsAttr": is_dense,
    "DenseFPElementsAttr": _dense_test(FLOAT),
    "DenseIntElementsAttr": _dense_test(INTEGER_OR_INDEX),
    "DenseStringElementsAttr": _dense_test(re.compile(r"!(?!quant\.).*")),
    "SplatElementsAttr": lambda item: is_dense(item) and is_splat(item),
    "SparseElementsAttr": spelled_as("sparse<"),
    "DenseResourceElementsAttr": spelled_as("dense_resource<"),
    "DenseArrayAttr": spelled_as("array<"),
    **{f"Dense{name}ArrayAttr": spelled_as(rf"array<\s*{element}\b") for name, element in DENSE_ARRAYS.items()},
    "ArrayAttr": spelled_as(r"\["),
    "DictionaryAttr": spelled_as(r"\{"),
    "BoolAttr": _scalar_test("i1"),
    "IntegerAttr": _scalar_test(INTEGER_OR_INDEX.pattern),
    "FloatAttr": _scalar_test(FLOAT.pattern),
    "StringAttr": spelled_as('"'),
    "UnitAttr": spelled_as("unit$"),
    "TypeAttr": _is_type_attribute,
    "SymbolRefAttr": spelled_as("@"),
    "FlatSymbolRefAttr": spelled_as("@(?!.*::@)"),
    "AffineMapAttr": spelled_as("affine_map<"),
    "IntegerSetAttr": spelled_as("affine_set<"),
    "LocationAttr": spelled_as(r"loc\("),
}


def built_in_class(name: str) -> InstanceTest | None:
    """Returns a test for an instance of the C++ class `name`, or None if we do not know the class."""
    *namespaces, unqualified = name.split("::")
    if op_names := {signature.name for signature in signatures.of_class(name)}:
        return op_test(op_names)
    tf_type = _TF_TYPE.fullmatch(unqualified)
    if tf_type and (not namespaces or namespaces[-1] in _TF_NAMESPACES):
        return spelled_as(rf"!tf(_type)?\.{_tf_mnemonic(tf_type[1])}\b", Type)
    # Another namespace may have a class of the same name, as `firrtl::IntegerType` would be.
    return CLASSES.get(unqualified) if set(namespaces) <= {"", "mlir", "quant"} else None


def _tf_mnemonic(stem: str) -> str:
    return {"FloatRef": "f32ref", "DoubleRef": "f64ref"}.get(stem, stem.lower())


def op_test(names: set[str]) -> InstanceTest:
    """Returns a test for an op that has one of these names, or for a result of one."""

    def test(item: Any) -> bool:
        op = as_op(item)
        return isinstance(op, Op) and op.name in names

    return test


def _asserted_cast(test: InstanceTest, name: str) -> Helper:
    def cast(item: Any) -> Any:
        # We read a resource's values as we do a literal's.
        is_resource = "ElementsAttr" in name and CLASSES["DenseResourceElementsAttr"](item)
        if not is_resource and not test(item):
            raise Unmet(f"{item} is no {name}")
        return item

    return cast


def _instance_test(test: InstanceTest, _: str) -> Helper:
    return test


def _checked_cast(test: InstanceTest, _: str) -> Helper:
    return lambda item: item if test(item) else None


def _defining_op_getter(test: InstanceTest, _: str) -> Helper:
    return lambda value: as_op(value) if test(value) else None


# Each of these gets the test for a class, and the name of that class. A null fails every test.
CASTS: dict[str, Callable[[InstanceTest, str], Helper]] = {
    **dict.fromkeys(("isa", "isa_and_nonnull", "isa_and_present"), _instance_test),
    **dict.fromkeys(("dyn_cast", "dyn_cast_or_null", "dyn_cast_if_present"), _checked_cast),
    "cast": _asserted_cast,
    "getDefiningOp": _defining_op_getter,
}
