"""Reads how an ODS attribute or property is written, and its default."""

import re

from ir.builtin.attributes import print_array
from ir.dialects.specs import UNKNOWN_DEFAULT, AttributeKind, AttributeSpec
from ir.ods.numbers import number_text
from ir.ods.records import RecordIndex, list_of, qualified_name, record_of, text_of, wrapped
from ir.ods.types import buildable_type
from ir.tablegen.records import Record
from ir.text.terms import CLOSERS

# These are MLIR's own classes and defs. They go by name, so its files need not be included.
_KINDS: dict[AttributeKind, re.Pattern[str]] = {
    "unit": re.compile(r"Unit(?:Attr|Prop|Property)"),
    "symbol_name": re.compile(r"SymbolNameAttr"),
    "symbol": re.compile(r"(?:Flat)?SymbolRefAttr"),
    "string": re.compile(r"StrAttr|StringBasedAttr|StringProp(?:erty)?"),
    "type": re.compile(r"TypeAttr(?:Base|Of)?"),
    "dictionary": re.compile(r"DictionaryAttr(?:Base)?"),
    "array": re.compile(
        r"(?:Typed)?ArrayAttrBase|(?:[IF]\d+|Str|Bool|Type|Dict|AffineMap|(?:Flat)?SymbolRef|)ArrayAttr"
    ),
}
_NUMBER_NAME = re.compile(r"([SU]?I\d+|F\d+|Index|Bool)(?:Attr|Prop|Property)")
_DENSE_ARRAY_NAME = re.compile(r"Dense([IF]\d+|Bool)ArrayAttr")
_BUILT_FROM_NOTHING = re.compile(r"([\w:]+)::get\(\$_builder\.getContext\(\)\)")
_ENUM_CAST = re.compile(r"static_cast<[\w:]+>\((\d\w*)\)")
_FORMAT_TOKEN = re.compile(r"`[^`]*`|\$?\w+|\S")


def is_attribute(constraint: Record) -> bool:
    names = (constraint.name, *constraint.classes)
    return any(name.endswith(("Attr", "AttrConstraint", "AttrDef", "Prop", "Property")) for name in names)


def attribute_spec(name: str, constraint: Record, index: RecordIndex) -> AttributeSpec:
    layers = list(wrapped(constraint, "baseAttr", "baseProperty"))
    spec = _syntax(AttributeSpec(name), layers, index)
    default = next(filter(None, (text_of(layer, "defaultValue") for layer in layers)), "")
    if spec.kind == "unit":
        return spec._replace(default="?")
    if default:
        text = _default_text(spec, default, layers[-1]) or _only_value(layers[-1], index)
        stores_default = not (constraint.get("isOptional") or constraint.is_a("Property"))
        return spec._replace(default=text or UNKNOWN_DEFAULT, stores_default=stores_default)
    is_optional = any(layer.get("isOptional") or layer.is_a("OptionalAttr", "OptionalProp") for layer in layers)
    return spec._replace(default="?" if is_optional else None)


def _syntax(spec: AttributeSpec, layers: list[Record], index: RecordIndex) -> AttributeSpec:
    base = layers[-1]
    if base.is_a("AttrDef"):
        return _dialect_attribute(spec, base)
    if enum := _enum_of(base):
        if base.get("storeInCustomAttribute"):
            return spec._replace(kind="unknown")
        if base.is_a("NamedEnumProp", "NamedEnumPropWithAttrForm"):
            spec = spec._replace(mnemonic=text_of(base, "mnemonic"), opener="<")
        return _with_cases(spec, enum)._replace(kind="enum", type=f"i{enum.get('bitwidth', 32)}")
    storage = text_of(base, "storageType")
    for name in (base.name, *reversed(base.classes), storage.rpartition("::")[2]):
        if number := _NUMBER_NAME.fullmatch(name):
            return spec._replace(kind="number", type=_scalar(number[1]))
        if array := _DENSE_ARRAY_NAME.fullmatch(name):
            return spec._replace(kind="dense_array", type=_scalar(array[1]))
        for kind, pattern in _KINDS.items():
            if pattern.fullmatch(name):
                return spec._replace(kind=kind)
    value_type = record_of(base, "valueType")
    if value_type and storage.endswith(("IntegerAttr", "FloatAttr")):
        if type := buildable_type(value_type, index):
            return spec._replace(kind="number", type=type)
        if text_of(value_type, "builderCall"):  # A format leaves out this type, which only C++ can build.
            return spec._replace(kind="unknown")
    if definition := index.definition(storage):
        return _dialect_attribute(spec, definition)
    is_unknown = base.is_a("Property") or any(layer.undefined for layer in layers)
    return spec._replace(kind="unknown") if is_unknown else spec


def _scalar(name: str) -> str:
    return "i1" if name == "Bool" else name.lower()


def _enum_of(record: Record) -> Record | None:
    return record if list_of(record, "enumerants") else record_of(record, "enum")


def _cases(enum: Record) -> list[Record]:
    cases = (case for case in list_of(enum, "enumerants") if isinstance(case, Record))
    return [case for case in cases if isinstance(case.get("value"), int)]


def _keyword(case: Record) -> str:
    return text_of(case, "str") or text_of(case, "symbol")


def _with_cases(spec: AttributeSpec, enum: Record) -> AttributeSpec:
    cases = {_keyword(case): case.get("value") for case in _cases(enum)}
    return spec._replace(cases=cases, separator=text_of(enum, "separator"))


def _dialect_attribute(spec: AttributeSpec, definition: Record) -> AttributeSpec:
    """Describes an `AttrDef`. Its stripped text can be read if it is an enum's keyword, or one bracketed group."""
    dialect = record_of(definition, "dialect")
    if dialect and text_of(dialect, "name") == "builtin":
        return spec
    name = qualified_name(definition, "dialect", "mnemonic")
    if not name:
        return spec._replace(kind="unknown")
    spec = spec._replace(kind="dialect", mnemonic=f"#{name}")
    tokens = [token for token in _FORMAT_TOKEN.findall(text_of(definition, "assemblyFormat")) if token.strip("` ")]
    if (enum := _enum_of(definition)) and tokens in (["$value"], ["`<`", "$value", "`>`"]):
        spec = _with_cases(spec, enum)
    first = next((token.strip("`") for token in tokens if token != "("), "<")
    return spec._replace(opener=first) if first in CLOSERS else spec


def _default_text(spec: AttributeSpec, cpp: str, base: Record) -> str:
    """Converts a default from C++ to MLIR's text. It returns nothing for one that only C++ can evaluate."""
    if spec.kind == "dictionary" and cpp == "{}":
        return cpp
    if spec.cases and ((cast := _ENUM_CAST.fullmatch(cpp)) or cpp == "{}"):
        wanted = number_text(cast[1], "i64") if cast else "0"
        keywords = [keyword for keyword, number in spec.cases.items() if str(number) == wanted]
        return spec.enum_text(keywords[:1]) if keywords else ""
    if spec.cases and (enum := _enum_of(base)):
        keywords = [_keyword(case) for case in _cases(enum) if text_of(case, "symbol") == cpp.rpartition("::")[2]]
        return spec.enum_text(keywords) if keywords and re.fullmatch(r"[\w:]+", cpp) else ""
    if spec.kind == "string":
        return cpp if re.fullmatch(r'"[^"\\]*"', cpp) else ""
    if spec.kind == "number":
        literal = number_text(cpp, spec.type)
        return f"{literal} : {spec.type}" if literal and spec.type != "i1" else literal
    if spec.kind in ("array", "dense_array") and (listed := re.fullmatch(r"(?:[\w:<>]*)\{([^{}]*)\}", cpp)):
        items = [number_text(item.strip(), spec.type or "i64") for item in listed[1].split(",") if item.strip()]
        if spec.kind == "dense_array" and all(items):
            return print_array(items, spec.type)
        if not items or (base.name == "I64ArrayAttr" and all(items)):
            return f"[{', '.join(items)}]"
    return ""


def _only_value(constraint: Record, index: RecordIndex) -> str:
    """Returns the attribute that a constraint builds whatever its default is, such as `#ub.poison`."""
    built = _BUILT_FROM_NOTHING.fullmatch(text_of(constraint, "constBuilderCall"))
    definition = index.definition(built[1]) if built else None
    name = qualified_name(definition, "dialect", "mnemonic") if definition else ""
    return f"#{name}" if name else ""
