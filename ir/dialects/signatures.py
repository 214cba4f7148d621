"""Reads each op's operands, attributes and results from the `.signatures` tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from ir.builtin.attributes import Attribute
from ir.dialects import spec_tables
from ir.dialects.spec_tables import TABLES
from ir.dialects.specs import UNKNOWN_DEFAULT, OpSpec, class_name
from ir.dialects.traits import Trait

T = TypeVar("T")
_TABLE_OF = {"tf": "tf", "stablehlo": "hlo", "mhlo": "hlo", "chlo": "hlo", "tfl": "tfl"}
# These tables come from upstream's definitions, and mark each op that has effects with a `!`.
_STATING_EFFECTS = ("tf", "tfl")
_DERIVING_SHAPE = ("tf.Placeholder", "tf.VarHandleOp")  # In MLIR their result's type holds the OpDef's `shape`.
# C++ names an op's class in its own way: without underscores, and often shorter.
_ABBREVIATIONS = {
    "clz": "countleadingzeros",
    "div": "divide",
    "exp": "exponential",
    "expm1": "exponentialminusone",
    "log1p": "logplusone",
    "max": "maximum",
    "min": "minimum",
    "mul": "multiply",
    "neg": "negate",
    "populationcount": "popcnt",
    "pow": "power",
    "qconst": "pseudoqconst",
    "relu1": "relun1to1",
    "rem": "remainder",
    "round": "roundnearestafz",
}


class UnknownDefaultError(ValueError):
    """An UnknownDefaultError says that an absent attribute's value is needed, but only C++ can evaluate its default."""

    def __init__(self, op_name: str, attribute: str) -> None:
        super().__init__(
            f"{op_name} leaves out the attribute '{attribute}', whose default only C++ can evaluate; "
            "state the attribute on the op, or write its default as a literal"
        )


class Port(NamedTuple):
    """A Port is an operand or a result. For a tf op, `type` is a DataType or an attribute, and `size` an attribute."""

    name: str
    type: str
    size: str
    is_variadic: bool

    @staticmethod
    def read(text: str) -> "Port":
        single, star, count = text.partition("*")
        name, _, type = single.partition(":")
        return Port(name, type, count, bool(star))


@dataclass(frozen=True)
class Signature:
    """A Signature lists an op's operands, attributes and results, as its ODS or its OpDef does."""

    name: str
    operands: tuple[Port, ...]
    defaults: dict[str, str | None]  # of every attribute, as in `AttributeSpec.default`
    results: tuple[Port, ...]
    traits: frozenset[Trait]  # those that its own definition declares
    order: tuple[str, ...] = ()  # of its operands and attributes in ODS, where that may mix them

    @staticmethod
    def of(spec: OpSpec) -> "Signature":
        operands, results = (
            tuple(Port(value.name, "", "", value.arity != "one") for value in values)
            for values in (spec.operands, spec.results)
        )
        defaults = {name: attribute.default for name, attribute in spec.attributes.items()}
        order = tuple(argument.name for argument in spec.arguments)
        return Signature(spec.name, operands, defaults, results, spec.traits, order)

    @property
    def attributes(self) -> list[str]:
        """Returns the attributes that a pattern names, which are all but those that follow from the op's types."""
        derived = {name for port in self.operands + self.results for name in (port.type, port.size)}
        if self.name.startswith(_DERIVING_SHAPE):
            derived.add("shape")
        return [name for name in self.defaults if name not in derived]

    def knows_default(self, attribute: str) -> bool:
        """Says whether we know what the attribute's absence means. We do not if only C++ can evaluate its default."""
        return self.defaults.get(attribute) != UNKNOWN_DEFAULT

    def default(self, attribute: str) -> Attribute | None:
        """Returns an attribute's default, or None if it has none. It raises if `knows_default` is false."""
        if not self.knows_default(attribute):
            raise UnknownDefaultError(self.name, attribute)
        text = self.defaults.get(attribute)
        return Attribute(text) if text and text != "?" else None


@cache
def _rows(table: str) -> dict[str, tuple[bool, str]]:
    rows = {}
    for line in (TABLES / f"{table}.signatures").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            names, _, columns = line.partition("|")
            rows.update({name.rstrip("!"): (name.endswith("!"), columns) for name in names.split()})
    return rows


@cache
def find(name: str) -> Signature | None:
    if spec := spec_tables.find(name):
        return Signature.of(spec)
    dialect, _, mnemonic = name.partition(".")
    row = _rows(_TABLE_OF[dialect]).get(mnemonic) if dialect in _TABLE_OF else None
    if row is None:
        return None
    has_effects, columns = row
    is_pure = dialect in _STATING_EFFECTS and not has_effects
    return _read_columns(name, columns, frozenset([Trait.PURE] if is_pure else []))


def _read_columns(name: str, columns: str, traits: frozenset[Trait]) -> Signature:
    """Reads a row's operands, attributes and results. A fourth column gives their order, if ODS mixes the first two."""
    operands, attributes, results, *rest = (column.split() for column in columns.split("|"))
    defaults = {name: text or None for name, _, text in (attribute.partition("=") for attribute in attributes)}
    order = tuple(rest[0]) if rest else ()
    return Signature(name, tuple(map(Port.read, operands)), defaults, tuple(map(Port.read, results)), traits, order)


@cache
def _from_tf_ods(op_class: str) -> Signature | None:
    """Returns a tf op's arguments as patterns give them, if it has no OpDef or its ODS departs from that."""
    for mnemonic in (op_class.removesuffix("Op"), op_class):
        if row := _rows("tf_ods").get(mnemonic):
            return _read_columns(f"tf.{mnemonic}", row[1], frozenset())
    return None


def spread(ports: Sequence[Port], values: Sequence[T]) -> list[tuple[Port, Sequence[T]]] | None:
    """Pairs each port with its values, or returns None if their number does not fit. Variadic ports share alike."""
    variadic = sum(port.is_variadic for port in ports)
    left_for_variadic = len(values) - (len(ports) - variadic)
    size, excess = divmod(left_for_variadic, variadic) if variadic else (0, left_for_variadic)
    if size < 0 or excess:
        return None
    shares, start = [], 0
    for port in ports:
        end = start + (size if port.is_variadic else 1)
        shares.append((port, values[start:end]))
        start = end
    return shares


@cache
def _mnemonics(table: str) -> dict[str, str]:
    return {name if table == "tf" else name.replace("_", ""): name for name in _rows(table)}


def of_class(name: str) -> list[Signature]:
    """Finds the op of a C++ class such as `TFL::Conv2DOp` or, if it has no namespace, that of each dialect."""
    *namespaces, op_class = name.split("::")
    if not op_class.endswith("Op"):
        return []
    namespace = namespaces[-1] if namespaces else "mlir"
    found = []
    for dialect, table in _TABLE_OF.items():
        if namespace != "mlir" and namespace.lower() != dialect:
            continue
        stem = op_class.removesuffix("Op")
        if dialect != "tf":
            stem = stem.lower()
        elif signature := _from_tf_ods(op_class):
            found.append(signature)
            continue
        mnemonics = _mnemonics(table)
        keys = [key for key in (stem, op_class, _ABBREVIATIONS.get(stem, "")) if key in mnemonics]
        if keys and (signature := find(f"{dialect}.{mnemonics[keys[0]]}")):
            found.append(signature)
    # Too many of MLIR's dialects have a `ReshapeOp` or an `AddOp` for a bare name to mean any but arith's.
    dialect = "arith" if namespace == "mlir" else namespace.lower()
    for mnemonic, (record_name, _) in spec_tables.rows(dialect).items():
        if class_name(record_name) == op_class and (signature := find(f"{dialect}.{mnemonic}")):
            found.append(signature)
    return found
