"""Reads the fields of ODS records, any of which may be unset or come from an include that is missing."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from ir.dialects.specs import class_name
from ir.tablegen.records import Dag, Record


def text_of(record: Record, field: str) -> str:
    value = record.get(field)
    return value.strip() if isinstance(value, str) else ""


def record_of(record: Record, field: str) -> Record | None:
    value = record.get(field)
    return value if isinstance(value, Record) else None


def list_of(record: Record, field: str) -> list[Any]:
    value = record.get(field)
    return value if isinstance(value, list) else []


def named_records(record: Record, field: str) -> list[tuple[str, Record]]:
    """Returns the entries of a dag such as `(ins I32:$x)`."""
    dag = record.get(field)
    arguments = dag.arguments if isinstance(dag, Dag) else []
    return [(argument.name, argument.value) for argument in arguments if isinstance(argument.value, Record)]


def wrapped(record: Record, *fields: str) -> Iterator[Record]:
    """Yields a constraint, and then each that it wraps, as `OptionalAttr<I32Attr>` does `I32Attr`."""
    seen: list[Record] = []
    inner: Record | None = record
    while inner and inner not in seen:
        yield inner
        seen.append(inner)
        inner = next(filter(None, (record_of(inner, field) for field in fields)), None)


def qualified_name(record: Record, dialect_field: str, name_field: str) -> str:
    """Returns a name such as `arith.addf`, or nothing if the record lacks either part."""
    dialect = record_of(record, dialect_field)
    prefix, name = text_of(dialect, "name") if dialect else "", text_of(record, name_field)
    return f"{prefix}.{name}" if prefix and name else ""


def op_name(record: Record) -> str:
    return qualified_name(record, "opDialect", "opName")


class RecordIndex:
    """A RecordIndex finds ops, types and attributes among some records. It evaluates none until it is asked."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._records = records

    @cached_property
    def ops(self) -> dict[str, Record]:
        return {name: record for record in self._records if (name := op_name(record))}

    @cached_property
    def _definitions(self) -> dict[str, Record]:
        defined = (record for record in self._records if record.is_a("TypeDef", "AttrDef"))
        return {text_of(record, "cppType").removeprefix("::"): record for record in defined}

    def definition(self, cpp_type: str) -> Record | None:
        """Returns the `TypeDef` or `AttrDef` of a C++ class, which may lack its outer namespaces."""
        name = cpp_type.removeprefix("::")
        if not name:
            return None
        found = [record for key, record in self._definitions.items() if key == name or key.endswith(f"::{name}")]
        return found[0] if len(found) == 1 else None

    def op_of_class(self, cpp_class: str, user: str) -> str:
        """Returns the name of the op that the op `user` means by a C++ class, or nothing."""
        *namespaces, name = cpp_class.split("::")
        found = [op for op, record in self.ops.items() if class_name(record.name) == name]
        for dialect in (*namespaces[-1:], user.partition(".")[0]):
            if own := [op for op in found if op.partition(".")[0] == dialect.lower()]:
                return own[0]
        return found[0] if len(found) == 1 else ""
