"""An op's signature, from its definition in an included TableGen file."""

from typing import Any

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


def defined_signature(record: Record) -> Signature | None:
    dialect, mnemonic = record.get("opDialect"), record.get("opName")
    if not isinstance(dialect, Record) or not isinstance(dialect.get("name"), str) or not isinstance(mnemonic, str):
        return None
    arguments, results = (_ports(record.get(field)) for field in ("arguments", "results"))
    defaults = {name: _default(kind) for name, kind in arguments if _is_attribute(kind)}
    operands, made = (
        tuple(Port(name, "", "", kind.is_a("Variadic", "Optional")) for name, kind in ports if not _is_attribute(kind))
        for ports in (arguments, results)
    )
    traits = frozenset(_declared_traits(record))
    return Signature(f"{dialect.get('name')}.{mnemonic}", operands, defaults, made, traits)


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
    arguments = (
        [argument for argument in dag.arguments if isinstance(argument.value, Record)] if isinstance(dag, Dag) else []
    )
    return [(argument.name or "result", argument.value.get("constraint", argument.value)) for argument in arguments]


def _is_attribute(kind: Record) -> bool:
    return any(name.endswith(("Attr", "AttrConstraint")) for name in (kind.name, *kind.classes))


def _default(kind: Record) -> str | None:
    """In the terms of `Signature.defaults`."""
    text = kind.get("defaultValue")
    if text in ("true", "false") or (isinstance(text, str) and text.lstrip("-").isdigit()):
        return str(kind.get("spelling", "$0").replace("$0", text).replace(" ", ""))
    return text if isinstance(text, str) and text.startswith('"') else "?" if kind.get("isOptional") else None
