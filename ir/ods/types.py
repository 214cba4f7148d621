"""Reads what an ODS type constraint says of an operand or a result."""

import re

from ir.dialects.specs import Arity, ValueSpec
from ir.ods.records import RecordIndex, qualified_name, text_of, wrapped
from ir.tablegen.records import Record

_SCALAR = r"[SU]?I\d+|[BT]?F\d+|Index"
_NAMED_BUILDER = re.compile(rf"\$_builder\.get(?:({_SCALAR}|None)Type|Type<(?:::)?(?:mlir::)?(\w+)Type>)\(\)")
_INTEGER_BUILDER = re.compile(r"\$_builder\.getIntegerType\((\d+)(?:,(?:/\*\w+=\*/)?(true|false))?\)")
_CLASS_BUILDER = re.compile(r"\$_builder\.getType<([\w:]+)>\(\)|([\w:]+)::get\(\$_builder\.getContext\(\)(,0)?\)")
_PDL_RANGE_BUILDER = re.compile(r"::mlir::pdl::RangeType::get\(\$_builder\.getType<::mlir::pdl::(\w+)Type>\(\)\)")
_BUILTIN_CLASSES = {"Index": "index", "None": "none", "BFloat16": "bf16", "FloatTF32": "tf32"}


def value_spec(name: str, constraint: Record, index: RecordIndex) -> ValueSpec:
    layers = list(wrapped(constraint, "baseType"))
    arity: Arity = "one"
    if constraint.is_a("Variadic", "VariadicOfVariadic", "VariadicRegion", "VariadicSuccessor"):
        arity = "variadic"
    elif constraint.is_a("Optional"):
        arity = "optional"
    single = layers[1] if arity != "one" and len(layers) > 1 else constraint
    definition = single if single.is_a("TypeDef") else index.definition(text_of(single, "cppType"))
    segments = text_of(constraint, "segmentAttrName")
    return ValueSpec(name, arity, buildable_type(single, index), _mnemonic(definition), segments)


def buildable_type(constraint: Record, index: RecordIndex) -> str:
    """Returns the one type that a constraint allows, or nothing if it allows several or only C++ can build it."""
    if re.fullmatch(_SCALAR, constraint.name):
        return constraint.name.lower()
    if constraint.is_a("TypeDef") and not getattr(constraint.get("parameters"), "arguments", None):
        return _mnemonic(constraint)
    call = "".join(text_of(constraint, "builderCall").split())
    if members := _PDL_RANGE_BUILDER.fullmatch(call):
        return f"!pdl.range<{members[1].lower()}>"
    if integer := _INTEGER_BUILDER.fullmatch(call):
        return {None: "i", "true": "si", "false": "ui"}[integer[2]] + integer[1]
    if named := _NAMED_BUILDER.fullmatch(call):
        if named[1]:
            return named[1].lower()
        if named[2] in _BUILTIN_CLASSES:
            return _BUILTIN_CLASSES[named[2]]
        if re.fullmatch(r"Float\d\w*", named[2]):
            return named[2].replace("Float", "f")
    if built := _CLASS_BUILDER.fullmatch(call):
        cpp_type = built[1] or built[2]
        if cpp_type.endswith("LLVMPointerType"):  # Address space 0 is not printed.
            return "!llvm.ptr"
        if not built[3]:
            return _mnemonic(index.definition(cpp_type))
    return ""


def _mnemonic(definition: Record | None) -> str:
    name = qualified_name(definition, "dialect", "mnemonic") if definition else ""
    return f"!{name}" if name and not name.startswith("builtin.") else ""
