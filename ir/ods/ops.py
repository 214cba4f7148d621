"""Turns the record of an op into its spec."""

import re
from collections.abc import Iterator

from ir.dialects.specs import AttributeSpec, Element, OpSpec, Transform, TypeRule, ValueSpec
from ir.dialects.traits import Trait
from ir.ods.attributes import attribute_spec, is_attribute
from ir.ods.formats import parse_format
from ir.ods.records import RecordIndex, list_of, named_records, op_name, record_of, text_of
from ir.ods.types import value_spec
from ir.tablegen.records import Record
from ir.text.source import InputError

# Traits go by name, so MLIR's own files need not be included.
_TRAITS = {
    "Pure": Trait.PURE,
    "NoMemoryEffect": Trait.PURE,
    "Commutative": Trait.COMMUTATIVE,
    "Terminator": Trait.TERMINATOR,
    "ReturnLike": Trait.RETURN_LIKE,
}
_SEGMENT_SIZES = {"AttrSizedOperandSegments": "operandSegmentSizes", "AttrSizedResultSegments": "resultSegmentSizes"}
_SELF = r"(?:\$_self(?:\.cast<[\w:]+>\(\))?|[\w:]*cast<[\w:]+>\(\$_self\))"
_ELEMENT = rf"{_SELF}\.getElementType\(\)"
_TRANSFORMS: dict[Transform, re.Pattern[str]] = {
    "same": re.compile(_SELF),
    "element": re.compile(rf"{_ELEMENT}|[\w:]*SmallVector<[\w:,]+>\({_SELF}\.getNumElements\(\),{_ELEMENT}\)"),
    "i1": re.compile(r"[\w:]*getI1SameShape\(\$_self\)"),
}
_IMPLICIT_TERMINATOR = re.compile(r"SingleBlockImplicitTerminator<\s*([\w:]+)\s*>")


def op_spec(record: Record, index: RecordIndex) -> OpSpec:
    """Returns the spec of an op's record. `index` finds the types, attributes and ops that it names in C++."""
    traits = list(_flattened(record, set()))
    names = {str(trait) for trait in traits}
    arguments = tuple(_arguments(record, index))
    results = _values(record, "results", index)
    operand_names = [argument.name for argument in arguments if isinstance(argument, ValueSpec)]
    same_types = [tuple(list_of(trait, "values")) for trait in traits if trait.is_a("AllTypesMatch")]
    if "SameOperandsAndResultType" in names:
        same_types.append((*operand_names, *(result.name for result in results)))
    elif "SameTypeOperands" in names:
        same_types.append(tuple(operand_names))
    terminator = _implicit_terminator(record, traits, index)
    dialect = record_of(record, "opDialect")
    return OpSpec(
        name=op_name(record),
        record_name=record.name,
        arguments=arguments,
        results=results,
        regions=_values(record, "regions", index),
        successors=_values(record, "successors", index),
        traits=_known_traits(record, traits),
        same_types=tuple(group for group in same_types if len(group) > 1),
        type_rules=tuple(filter(None, map(_type_rule, traits))),
        segment_sizes=tuple(attribute for trait, attribute in _SEGMENT_SIZES.items() if trait in names),
        has_single_blocks="SingleBlock" in names,
        terminator=terminator or "",
        has_properties=not dialect or bool(dialect.get("usePropertiesForAttributes", True)),
        format=None if terminator is None else _format(record),
    )


def _constraint(argument: Record) -> Record:
    """Returns the constraint of an argument, which may be wrapped in `Arg` or `Res`."""
    return record_of(argument, "constraint") or argument


def _arguments(record: Record, index: RecordIndex) -> Iterator[ValueSpec | AttributeSpec]:
    for position, (name, argument) in enumerate(named_records(record, "arguments")):
        constraint = _constraint(argument)
        describe = attribute_spec if is_attribute(constraint) else value_spec
        yield describe(name or f"operand{position}", constraint, index)


def _values(record: Record, field: str, index: RecordIndex) -> tuple[ValueSpec, ...]:
    stem = field.removesuffix("s")
    return tuple(
        value_spec(name or f"{stem}{position or ''}", _constraint(value), index)
        for position, (name, value) in enumerate(named_records(record, field))
    )


def _flattened(record: Record, seen: set[Record]) -> Iterator[Record]:
    """Yields an op's traits, and those in each `TraitList`."""
    for trait in list_of(record, "traits"):
        if isinstance(trait, Record) and trait not in seen:
            seen.add(trait)
            yield trait
            yield from _flattened(trait, seen)


def _known_traits(record: Record, declared: list[Record]) -> frozenset[Trait]:
    traits = {_TRAITS[name] for name in map(str, declared) if name in _TRAITS}
    values = (*named_records(record, "arguments"), *named_records(record, "results"))
    if any(list_of(value, "decorators") for _, value in values):  # These are effects, as in `Arg<T, "", [MemWrite]>`.
        traits.discard(Trait.PURE)
    if any(list_of(trait, "effects") or "MemoryEffects" in trait.undefined for trait in declared):
        traits.discard(Trait.PURE)  # It also lists effects of its own, as in `MemoryEffects<[MemWrite]>`.
    return frozenset(traits)


def _type_rule(trait: Record) -> TypeRule | None:
    if not trait.is_a("TypesMatchWith"):
        return None
    code = "".join(text_of(trait, "transformer").split())
    for transform, pattern in _TRANSFORMS.items():
        if pattern.fullmatch(code):
            return TypeRule(text_of(trait, "rhs"), text_of(trait, "lhs"), transform)
    return None


def _implicit_terminator(record: Record, traits: list[Record], index: RecordIndex) -> str | None:
    """Returns the op that its regions end with by default, nothing if there is none, or None if it cannot be found."""
    for trait in traits:
        if found := _IMPLICIT_TERMINATOR.match(text_of(trait, "trait")):
            return index.op_of_class(found[1], op_name(record)) or _name_in_own_dialect(found[1], record)
    return None if any(trait.is_a("SingleBlockImplicitTerminator") for trait in traits) else ""


def _name_in_own_dialect(cpp_class: str, record: Record) -> str | None:
    """Names an op that another file of the dialect defines. The reader trusts the name only if that file is loaded."""
    dialect = record_of(record, "opDialect")
    namespace, _, name = cpp_class.rpartition("::")
    if dialect is None or not f"::{text_of(dialect, 'cppNamespace')}".endswith(namespace):
        return None
    words = re.findall(r"[A-Z][^A-Z]*", name.removesuffix("Op"))
    return f"{text_of(dialect, 'name')}.{'_'.join(words).lower()}"


def _format(record: Record) -> tuple[Element, ...] | None:
    text = text_of(record, "assemblyFormat")
    if not text:
        return None
    try:
        return parse_format(text)
    except InputError:  # It may be from a later MLIR. The op then stays opaque, as one with a C++ parser does.
        return None
