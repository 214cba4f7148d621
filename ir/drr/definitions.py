"""Reads an op's signature and traits from its ODS definition."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from ir.dialects.registry import OpDefinition
from ir.dialects.signatures import Port, Signature
from ir.dialects.traits import Trait
from ir.tablegen.records import Dag, Record

_ODS_TRAITS = {
    "Pure": Trait.PURE,
    "NoMemoryEffect": Trait.PURE,
    "Commutative": Trait.COMMUTATIVE,
    "Terminator": Trait.TERMINATOR,
    "ReturnLike": Trait.RETURN_LIKE,
}


class OdsTraits:
    """Extends an op that has no signature with the traits in its ODS. It evaluates only the ops asked about."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records = records

    @cached_property
    def _ops(self) -> dict[str, Record]:
        return {name: record for record in self._records if (name := _op_name(record))}

    def __call__(self, definition: OpDefinition) -> OpDefinition:
        if definition.signature or definition.name not in self._ops:
            return definition
        return replace(definition, traits=definition.traits | _declared_traits(self._ops[definition.name]))


def defined_signature(record: Record) -> Signature | None:
    """Returns the signature of the op that a record defines, if it defines one."""
    name = _op_name(record)
    if not name:
        return None
    arguments, results = _ports(record.get("arguments")), _ports(record.get("results"))
    defaults = {argument: _default(kind) for argument, kind in arguments if _is_attribute(kind)}
    return Signature(name, _values(arguments), defaults, _values(results), frozenset(_declared_traits(record)))


def _op_name(record: Record) -> str:
    dialect, mnemonic = record.get("opDialect"), record.get("opName")
    if isinstance(dialect, Record) and isinstance(dialect.get("name"), str) and isinstance(mnemonic, str):
        return f"{dialect.get('name')}.{mnemonic}"
    return ""


def _values(ports: list[tuple[str, Record]]) -> tuple[Port, ...]:
    """Returns the operands or results among some ODS arguments."""
    values = ((name, kind) for name, kind in ports if not _is_attribute(kind))
    return tuple(Port(name, "", "", kind.is_a("Variadic", "Optional")) for name, kind in values)


def _declared_traits(record: Record) -> set[Trait]:
    """Collects an op's traits, through any `TraitList`. They go by name, so MLIR's own files need not be included."""
    found = set()
    listed = record.get("traits")
    for trait in listed if isinstance(listed, list) else ():
        if str(trait) in _ODS_TRAITS:
            found.add(_ODS_TRAITS[str(trait)])
        elif isinstance(trait, Record):
            found |= _declared_traits(trait)
    return found


def _ports(dag: Any) -> list[tuple[str, Record]]:
    if not isinstance(dag, Dag):
        return []
    arguments = [argument for argument in dag.arguments if isinstance(argument.value, Record)]
    return [(argument.name or "result", argument.value.get("constraint", argument.value)) for argument in arguments]


def _is_attribute(kind: Record) -> bool:
    return any(name.endswith(("Attr", "AttrConstraint")) for name in (kind.name, *kind.classes))


def _default(kind: Record) -> str | None:
    """Returns an attribute's default, in the terms of `Signature.defaults`."""
    text = kind.get("defaultValue")
    if text in ("true", "false") or (isinstance(text, str) and text.lstrip("-").isdigit()):
        return str(kind.get("spelling", "$0").replace("$0", text).replace(" ", ""))
    if isinstance(text, str) and text.startswith('"'):
        return text
    return "?" if kind.get("isOptional") else None
