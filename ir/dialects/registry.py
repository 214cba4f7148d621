"""The registry of ops gives each op's definition, from the tables in `tables/`.

A `.traits` table has headings and rows. A heading such as `[stablehlo mhlo]` names the dialects of the rows below it,
and `[*]` stands for every dialect. A row such as `Commutative: add multiply` gives a trait to some ops, whose names may
hold a `*`. An indented line continues a row.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from ir.dialects import signatures, spec_tables
from ir.dialects.meanings import Meaning
from ir.dialects.signatures import Signature
from ir.dialects.spec_tables import TABLES
from ir.dialects.specs import OpSpec
from ir.dialects.traits import Trait

# These attributes name functions, the main one first. Those of the second line name functions of scalars.
_CALLEE_ATTRIBUTES = (
    *("callee", "f", "func", "decomposition", "body", "cond", "then_branch", "else_branch", "branches"),
    *("comparator", "computation", "reducer", "update_computation", "called_computations"),
)
_CONSTANT_OPS = {
    "tf": "tf.Const",
    "mhlo": "mhlo.constant",
    "stablehlo": "stablehlo.constant",
    "chlo": "stablehlo.constant",
}


@dataclass(frozen=True, slots=True)
class OpDefinition:
    """An OpDefinition is all that is known of a kind of op without running it."""

    name: str
    traits: frozenset[Trait]
    signature: Signature | None
    callee_attributes: tuple[str, ...]
    meaning: Meaning | None = None  # A user has said what the op computes.
    spec: OpSpec | None = None
    parser: Callable[..., Any] | None = None  # A user's function reads its custom syntax.
    normalizer: Callable[..., Any] | None = None  # A user's function restates the programs that hold it.

    @property
    def has_known_effects(self) -> bool:
        """Says whether its operands and attributes show all that it can reach. ODS does not promise that."""
        return self.signature is not None and self.spec is None


Lookup = Callable[[str], OpDefinition]
# An extension adds to an op's definition what a user has loaded, such as its ODS. Others it returns as they are.
Extension = Callable[[OpDefinition], OpDefinition]


@cache
def lookup(name: str) -> OpDefinition:
    """Returns the definition of an op. One that no table knows is not pure, and so it is taken to have effects."""
    if spec := spec_tables.find(name):
        return with_spec(OpDefinition(name, frozenset(_listed_traits(name)), None, _CALLEE_ATTRIBUTES), spec)
    signature = signatures.find(name)
    if signature is None:
        return OpDefinition(name, _reconciled(_listed_traits(name)), None, _CALLEE_ATTRIBUTES)
    callees = tuple(attribute for attribute in _CALLEE_ATTRIBUTES if attribute in signature.defaults)
    return OpDefinition(name, _reconciled(_listed_traits(name) | signature.traits), signature, callees)


def with_spec(definition: OpDefinition, spec: OpSpec) -> OpDefinition:
    """Adds what ODS says of an op. Any symbol that the op names may be a function that it calls."""
    symbols = (name for name, attribute in spec.attributes.items() if attribute.kind == "symbol")
    return replace(
        definition,
        traits=_reconciled(definition.traits | spec.traits),
        signature=Signature.of(spec),
        callee_attributes=tuple(dict.fromkeys([*definition.callee_attributes, *symbols])),
        spec=spec,
    )


def extended(extensions: Sequence[Extension]) -> Lookup:
    """Returns a lookup that passes each definition through some extensions, in order."""

    @cache
    def extended_lookup(name: str) -> OpDefinition:
        definition = lookup(name)
        for extend in extensions:
            definition = extend(definition)
        meaning = definition.meaning and definition.meaning.among(extended_lookup)
        return replace(definition, traits=_reconciled(definition.traits), meaning=meaning)

    return extended_lookup if extensions else lookup


def ops_with(trait: Trait) -> list[str]:
    """Returns the ops that the `.traits` tables give a trait by name, such as the roots of a pattern."""
    rows = ((dialect, row) for dialect, rows in _rows().items() if dialect != "*" for row in rows)
    names = (f"{dialect}.{name}" for dialect, (listed, names, _) in rows if listed == trait for name in names)
    return sorted(name for name in names if "*" not in name)


def constant_op(dialect: str) -> str:
    """Returns the name of the op that holds a dialect's constants."""
    return _CONSTANT_OPS.get(dialect, "arith.constant")


def _reconciled(traits: Set[Trait]) -> frozenset[Trait]:
    return frozenset(traits - {Trait.PURE} if Trait.HAS_EFFECTS in traits else traits)


def _listed_traits(name: str) -> set[Trait]:
    dialect, _, mnemonic = name.partition(".")
    traits = set()
    for trait, mnemonics, patterns in (*_rows().get(dialect, ()), *_rows()["*"]):
        if mnemonic in mnemonics or any(fnmatchcase(mnemonic, pattern) for pattern in patterns):
            traits.add(trait)
    return traits


@cache
def _rows() -> dict[str, list[tuple[Trait, set[str], list[str]]]]:
    """Reads each dialect's rows: a trait, the ops that have it, and those of their names that are patterns."""
    rows = defaultdict(list)
    for path in sorted(TABLES.glob("*.traits")):
        dialects: list[str] = []
        text = re.sub(r"#.*", "", path.read_text(encoding="utf-8")).replace("\n ", " ")
        for line in filter(str.strip, text.splitlines()):
            if line.startswith("["):
                dialects = line.strip("[] ").split()
                continue
            trait, _, listed = line.partition(":")
            mnemonics = listed.split()
            patterns = [mnemonic for mnemonic in mnemonics if "*" in mnemonic]
            for dialect in dialects:
                rows[dialect].append((Trait(trait), set(mnemonics), patterns))
    return dict(rows)
