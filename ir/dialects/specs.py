"""An OpSpec holds what ODS says of an op, as plain data with no TableGen or C++ in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from ir.builtin.attributes import Attribute, with_cases
from ir.builtin.types import UNKNOWN, Type
from ir.dialects.traits import Trait

# An element of an assembly format is a "$variable", a literal token, or a sequence that starts with a directive's name:
#   ("attr-dict",)  ("type", "$x")  ("functional-type", inputs, results)  ("ref", element)  ("oilist", *clauses)
#   ("optional", anchor, elements, elements_otherwise)  ("custom", name, *parameters)  ("constant", text)
#   ("qualified", element)
Element = str | Sequence[Any]
Arity = Literal["one", "optional", "variadic"]
# A kind says how an assembly format writes an attribute. With "unknown", only text that names its own kind is read.
AttributeKind = Literal[
    "any", "array", "dense_array", "dialect", "dictionary", "enum", "number",
    "string", "symbol", "symbol_name", "type", "unit", "unknown",
]  # fmt: skip
Transform = Literal["same", "element", "i1"]

UNKNOWN_DEFAULT = "??"  # The attribute has a default, which only C++ can evaluate.


class ValueSpec(NamedTuple):
    """A ValueSpec is an operand, a result, a region or a successor."""

    name: str
    arity: Arity = "one"
    type: str = ""  # The constraint allows only this type, so a format need not state it.
    mnemonic: str = ""  # A format may strip this, such as `!acme.tile`, from the front of the type.
    segments: str = ""  # For a variadic of variadics, this attribute holds the size of each group.


class AttributeSpec(NamedTuple):
    """An AttributeSpec is an attribute or a property."""

    name: str
    kind: AttributeKind = "any"
    default: str | None = None  # It is the default's text, `UNKNOWN_DEFAULT`, "?" if optional, or None if required.
    type: str = ""  # This is the type of a number, of an enum's integer, or of a dense array's elements.
    # A format may strip this, such as `#arith.fastmath`, from a dialect's attribute. It writes it before an "enum".
    mnemonic: str = ""
    opener: str = ""  # The stripped text is one group that starts with this bracket.
    cases: Mapping[str, int] = {}  # These are the keywords of an enum.
    separator: str = ""  # It joins the cases of a bit enum.
    stores_default: bool = True  # If not, only its getter gives the default, and an op that omits it has no attribute.

    def with_mnemonic(self, stripped: str) -> str:
        """Returns the whole text of a dialect's attribute, given what follows its mnemonic."""
        if stripped.startswith("<"):
            return self.mnemonic + stripped
        dialect, _, name = self.mnemonic.partition(".")
        space = " " if self.cases and not self.opener else ""
        return f"{dialect}<{name}{space}{stripped}>"

    def enum_text(self, keywords: Sequence[str]) -> str:
        """Returns the generic text of an enum's case, or of several cases of a bit enum."""
        if self.kind == "dialect":
            joined = self.separator.join(keywords)
            return self.with_mnemonic(f"<{joined}>" if self.opener else joined)
        number = 0
        for keyword in keywords:
            number |= self.cases[keyword]
        return f"{number} : {self.type}"


class TypeRule(NamedTuple):
    """A TypeRule gives the type of an operand or a result from that of another, or of an attribute."""

    target: str
    source: str
    transform: Transform = "same"

    def apply(self, source: Type) -> Type | None:
        if self.transform == "i1":
            return source.with_element("i1")
        if self.transform == "element":
            return source.element_type if source.container else source.component_type
        return source


@dataclass(frozen=True)
class OpSpec:
    """An OpSpec lists an op's parts, its traits and its assembly format."""

    name: str
    record_name: str = ""  # Patterns know it by this name, such as `Arith_AddFOp`.
    arguments: tuple[ValueSpec | AttributeSpec, ...] = ()
    results: tuple[ValueSpec, ...] = ()
    regions: tuple[ValueSpec, ...] = ()
    successors: tuple[ValueSpec, ...] = ()
    traits: frozenset[Trait] = frozenset()
    same_types: tuple[Sequence[str], ...] = ()  # All that one group names have one type.
    type_rules: tuple[TypeRule, ...] = ()
    segment_sizes: tuple[str, ...] = ()  # It has these of `operandSegmentSizes` and `resultSegmentSizes`.
    has_single_blocks: bool = False
    terminator: str = ""  # Its custom syntax may leave this op out of its regions.
    has_properties: bool = True  # If so, the generic form puts its own attributes in `<{...}>`.
    format: Sequence[Element] | None = None  # It is None if C++ parses the op, or if only the generic form does.

    @cached_property
    def operands(self) -> tuple[ValueSpec, ...]:
        return tuple(argument for argument in self.arguments if isinstance(argument, ValueSpec))

    @cached_property
    def attributes(self) -> dict[str, AttributeSpec]:
        return {argument.name: argument for argument in self.arguments if isinstance(argument, AttributeSpec)}

    @cached_property
    def values(self) -> dict[str, ValueSpec]:
        """Returns its operands and results, by name."""
        return {value.name: value for value in (*self.operands, *self.results)}

    def decoded(self, name: str, attribute: Attribute) -> Attribute:
        """Returns the op's attribute `name` with the cases of its enum, if it has one."""
        spec = self.attributes.get(name)
        return with_cases(attribute, spec.cases, bool(spec.separator)) if spec and spec.cases else attribute

    def without_defaults(self, attributes: Mapping[str, Attribute]) -> dict[str, Attribute]:
        """Returns those of an op's attributes that are not written as their defaults are."""
        defaults = {name: attribute.default for name, attribute in self.attributes.items()}
        return {name: value for name, value in attributes.items() if value.summary() != defaults.get(name)}

    def is_unit(self, element: Element) -> bool:
        """Says whether an element of its format is a unit attribute."""
        is_variable = isinstance(element, str) and element.startswith("$")
        attribute = self.attributes.get(str(element[1:])) if is_variable else None
        return attribute is not None and attribute.kind == "unit"

    def flag_of(self, clause: Sequence[Element]) -> Element:
        """Returns the unit attribute that a clause of an `oilist` stands for by its keyword alone, or nothing."""
        return clause[1] if len(clause) == 2 and self.is_unit(clause[1]) else ""

    def infer_types(self, stated: Mapping[str, Sequence[Type]]) -> dict[str, Sequence[Type]]:
        """Adds the types that follow from those of some operands, results and attributes.

        An inferred type is given once, however many values its operand or result has.
        """
        known = {name: types for name, types in stated.items() if types and UNKNOWN not in types}
        for value in self.values.values():
            if value.type:
                known.setdefault(value.name, [Type.of(value.type)])
        count = -1
        while count != len(known):
            count = len(known)
            for group in self.same_types:
                if source := next((name for name in group if name in known), None):
                    known = dict.fromkeys(group, known[source]) | known
            for rule in self.type_rules:
                if rule.source in known and rule.target not in known:
                    types = [rule.apply(type) for type in known[rule.source]]
                    if all(types):
                        known[rule.target] = [type for type in types if type]
        return known

    def result_types(self, operands: Sequence[Type], attributes: Mapping[str, Attribute]) -> list[Type] | None:
        """Returns the result types of an op with such operands and attributes, or None if ODS leaves any open."""
        lengths = segment_lengths(self.operands, len(operands), attributes.get("operandSegmentSizes"))
        if lengths is None:
            return None
        stated, types = self.attribute_types(attributes), iter(operands)
        for operand, length in zip(self.operands, lengths, strict=True):
            stated[operand.name] = list(islice(types, length))
        known = self.infer_types(stated)
        if any(result.arity != "one" or result.name not in known for result in self.results):
            return None
        return [known[result.name][0] for result in self.results]

    def attribute_types(self, attributes: Mapping[str, Attribute]) -> dict[str, Sequence[Type]]:
        """Returns the types of those attributes from which other types follow."""
        sources = {name for group in self.same_types for name in group} | {rule.source for rule in self.type_rules}
        types: dict[str, Sequence[Type]] = {}
        for name in sources.intersection(attributes, self.attributes):
            is_boolean = attributes[name].summary() in ("true", "false")
            types[name] = [Type.of("i1") if is_boolean else attributes[name].type or UNKNOWN]
        return types


def class_name(record_name: str) -> str:
    """Returns the C++ class of an op, which is its record's name without the prefix."""
    return record_name.partition("_")[2] or record_name


def segment_lengths(values: Sequence[ValueSpec], count: int, segment_sizes: Attribute | None) -> list[int] | None:
    """Shares `count` values out among some operands or results, or returns None if they do not fit."""
    arities = [value.arity for value in values]
    if segment_sizes is None:
        variable = len(arities) - arities.count("one")
        share = (count - arities.count("one")) // variable if variable else 0
        lengths = [1 if arity == "one" else share for arity in arities]
    else:
        try:
            lengths = [int(size) for size in segment_sizes.value]
        except (TypeError, ValueError):
            return None
    if len(lengths) != len(arities) or sum(lengths) != count:
        return None
    allowed = {"one": range(1, 2), "optional": range(2), "variadic": range(count + 1)}
    fits = all(length in allowed[arity] for arity, length in zip(arities, lengths, strict=True))
    return lengths if fits else None
