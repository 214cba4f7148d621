"""This module gives the C++ in a pattern the classes and enums that mlir-tblgen would generate from the file's ODS."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from ir.builtin.attributes import Attribute, enum_mnemonic, with_cases
from ir.builtin.types import Type
from ir.dialects import signatures, spec_tables
from ir.dialects.signatures import Signature
from ir.dialects.specs import class_name
from ir.drr.definitions import defined_signature
from ir.drr.errors import Unmet
from ir.drr.helpers.builders import default_builder
from ir.drr.helpers.classes import CLASSES, InstanceTest, built_in_class, op_test, spelled_as
from ir.drr.helpers.enums import enum_value
from ir.drr.helpers.numbers import EnumValue
from ir.drr.helpers.tables import METHODS, Helper
from ir.ods.records import op_name
from ir.tablegen.records import Record

# These formats print an enum's case and nothing else, in `#dialect.mnemonic<case>` or in `#dialect<mnemonic case>`.
_ENUM_FORMATS = {"`<`$value`>`": "#{dialect}.{mnemonic}<{case}>", "$value": "#{dialect}<{mnemonic} {case}>"}


def op_signature(record: Record) -> Signature | None:
    """Returns the signature of the op that a record such as `TF_AddV2Op` or `StableHLO_MulOp` defines."""
    name = op_name(record)
    spec = spec_tables.find(name) if name else spec_tables.of_record(record.name, record.place.source.text)
    if spec:
        return signatures.find(spec.name)
    built_in = signatures.of_class(record.name.replace("_", "::", 1)) if "_" in record.name else []
    # A user's own `Shape_AddOp` is not MLIR's.
    return built_in[0] if built_in and not (name and spec_tables.find(built_in[0].name)) else defined_signature(record)


class Declarations:
    """Finds a C++ name among a file's records and then among the built-in classes. None means that it is unknown."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records = records

    def class_test(self, name: str) -> InstanceTest | None:
        declared = self._find(name)
        if not declared:
            return built_in_class(name)
        if ops := self.ops(name):
            return op_test({signature.name for signature in ops})
        return _instance_test(declared[0]) if len(declared) == 1 else None

    def ops(self, name: str) -> list[Signature]:
        """Returns the ops that a class could stand for. With no namespace, there may be several."""
        declared = self._find(name)
        if not declared:
            return signatures.of_class(name)
        return [signature for record in declared if record.is_a("Op") and (signature := op_signature(record))]

    def builder(self, name: str) -> Helper | None:
        """Returns the `create` of an op that only the file defines, unless it has builders of its own in C++."""
        declared = self._find(name)
        if len(declared) != 1 or declared[0].get("builders") or signatures.of_class(name):
            return None
        signature = defined_signature(declared[0])
        return default_builder(signature, wraps_values=False) if signature else None

    def enum_case(self, name: str) -> EnumValue | None:
        enum_name, _, symbol = name.rpartition("::")
        enums = [record for record in self._find(enum_name) if record.is_a("EnumInfo")]
        found = [(enum, case) for enum in enums for case in _cases(enum) if case.get("symbol") == symbol]
        if len(found) != 1:
            return None
        enum, case = found[0]
        return enum_value(case.get("value"), _keywords(enum), enum.is_a("BitEnumBase"))

    def value_of(self, item: Any) -> Any:
        """Implements `getValue`, for the attributes of the file's enums too."""
        enum = self._enums.get(enum_mnemonic(item)) if isinstance(item, Attribute) else None
        return METHODS["getValue"](_of_enum(item, enum) if enum else item)

    def maker(self, name: str) -> Helper | None:
        """Returns the `get` of an enum's attribute, or of a type that has no parameters."""
        declared = self._find(name)
        record = declared[0] if len(declared) == 1 else None
        if record is None:
            return None
        if record.is_a("EnumAttrInfo"):
            return lambda _, number: Attribute(f"{int(number)} : i{record.get('bitwidth')}")
        dialect, mnemonic = _dialect_name(record), record.get("mnemonic")
        if not dialect or not isinstance(mnemonic, str) or record.get("hasCustomAssemblyFormat"):
            return None
        if record.is_a("TypeDef") and not record.get("parameters").arguments:
            return lambda _: Type.of(f"!{dialect}.{mnemonic}")
        spelling = _ENUM_FORMATS.get("".join(str(record.get("assemblyFormat")).split()))
        if not record.is_a("EnumAttr") or not spelling:
            return None
        enum = record.get("enum")
        return lambda _, number: _of_enum(
            Attribute(spelling.format(dialect=dialect, mnemonic=mnemonic, case=_print_case(enum, number))), enum
        )

    def _find(self, name: str) -> list[Record]:
        namespace, _, unqualified = name.removeprefix("::").rpartition("::")
        candidates = self._by_class.get(unqualified, ())
        return [record for record in candidates if not namespace or _namespace(record).endswith(f"::{namespace}")]

    @cached_property
    def _enums(self) -> dict[str, Record]:
        """Returns the enum of each `EnumAttr`, by the attribute's dialect and mnemonic."""
        attributes = [record for record in self._records if record.is_a("EnumAttr")]
        return {f"{_dialect_name(record)}.{record.get('mnemonic')}": record.get("enum") for record in attributes}

    @cached_property
    def _by_class(self) -> dict[str, list[Record]]:
        by_class = defaultdict(list)
        for record in self._records:
            for name in _class_names(record):
                by_class[name].append(record)
        return by_class


def _class_names(record: Record) -> Iterator[str]:
    if record.is_a("Op"):
        yield class_name(record.name)
    elif record.is_a("AttrOrTypeDef") and _dialect_name(record) != "builtin":
        yield str(record.get("cppClassName"))
    elif record.is_a("EnumInfo"):
        yield str(record.get("className"))
        if record.get("genSpecializedAttr"):
            yield str(record.get("specializedAttrClassName"))


def _namespace(record: Record) -> str:
    dialect = record.get("dialect")
    owner = dialect if isinstance(dialect, Record) and not record.get("cppNamespace") else record
    return f"::{owner.get('cppNamespace')}"


def _dialect_name(record: Record) -> str | None:
    dialect = record.get("dialect")
    return dialect.get("name") if isinstance(dialect, Record) else None


def _instance_test(record: Record) -> Callable[[Any], bool] | None:
    if record.is_a("EnumAttrInfo"):
        type, is_integer = Type.of(f"i{record.get('bitwidth')}"), CLASSES["IntegerAttr"]
        numbers = {case.get("value") for case in _cases(record)}
        takes_any = record.is_a("BitEnumBase")
        return lambda item: is_integer(item) and item.implied_type == type and (takes_any or item.value in numbers)
    dialect, mnemonic = _dialect_name(record), record.get("mnemonic")
    if not dialect or not isinstance(mnemonic, str):
        return None
    name = rf"{re.escape(dialect)}[.<]{re.escape(mnemonic)}(?![\w.])"
    return spelled_as(f"!{name}", Type) if record.is_a("TypeDef") else spelled_as(f"#{name}")


def _cases(enum: Record) -> list[Record]:
    return [case for case in enum.get("enumerants") or () if isinstance(case.get("value"), int)]


def _keywords(enum: Record) -> dict[str, int]:
    return {case.get("str"): case.get("value") for case in _cases(enum)}


def _of_enum(attribute: Attribute, enum: Record) -> Attribute:
    return with_cases(attribute, _keywords(enum), enum.is_a("BitEnumBase"))


def _print_case(enum: Record, number: int) -> str:
    """Prints an enum's value as its case or, in a bit enum, as the cases of its bits."""
    names: dict[int, str] = {case.get("value"): case.get("str") for case in _cases(enum)}
    if number in names:
        return names[number]
    bits = [bit for bit in names if bit.bit_count() == 1 and bit & number]
    if not enum.is_a("BitEnumBase") or sum(bits) != number:
        raise Unmet(f"{number} is not a case of {enum}")
    return str(enum.get("separator")).join(names[bit] for bit in bits)
