"""Each op's operands, attributes and results, from the `.signatures` tables beside this file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from ir.builtin.attributes import Attribute
from ir.core import Op

T = TypeVar("T")
_TABLES = {"tf": "tf", "stablehlo": "hlo", "mhlo": "hlo", "chlo": "hlo", "arith": "arith", "tfl": "tfl"}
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
_COMMUTATIVE = {
    "tf": "AddN AddV2 ApproximateEqual BitwiseAnd BitwiseOr BitwiseXor Equal LogicalAnd LogicalOr Mul NotEqual "
    "SquaredDifference",
    "hlo": "add and maximum minimum multiply or xor",
    "tfl": "add add_n not_equal equal maximum minimum mul bitwise_xor",
    "arith": "addf addi andi maximumf maxsi minimumf minsi mulf muli ori xori",
}
_CONSTANTS = (".Const", ".constant", ".pseudo_const", ".pseudo_qconst", ".HostConst", ".constant_v1")
_CONSTANT_NAMES = {"tf": "tf.Const", "mhlo": "mhlo.constant"} | dict.fromkeys(
    ["stablehlo", "chlo"], "stablehlo.constant"
)
# Stateful, but they only read, or only make a handle.
_DROPPABLE = {"tf.ReadVariableOp", "tf.ResourceGather", "tf.VariableShape", "tf.VarIsInitializedOp"}
_DROPPABLE |= {
    "tf.HashTable",
    "tf.HashTableV2",
    "tf.MutableHashTableV2",
    "tf.VarHandleOp",
    "tf.CollectiveAssignGroupV2",
}
_OF_SHAPES = ("tf.Shape", "tf.ShapeN", "tf.Size", "tf.Rank", "tfl.shape", "tfl.rank")
_REFS = ("tf.Variable", "tf.VariableV2", "tf.TemporaryVariable")
_REF_WRITERS = (
    "tf.Apply",
    "tf.Assign",
    "tf.CountUpTo",
    "tf.Destroy",
    "tf.Lookup",
    "tf.Queue",
    "tf.Scatter",
    "tf.Sparse",
)
_OPAQUE_TF = re.compile(
    r"Call$|^tfl?\.(Stateless)?(If|Case|While|if|while)$|Replica|TPU|AllToAll|Collective|tfl\.custom"
)
_HLO_EFFECTS = re.compile(
    r"all_|async|call|collective|composite|cross|custom_call|infeed|outfeed|partition_id|print|recv|reduce_scatter"
    r"|replica_id|rng$|send|while|xla\."
)
_INPUTS = ("tf.Placeholder", "tf.PlaceholderV2", "tf._Arg", "tf.Variable", "tf.VariableV2")


class Port(NamedTuple):
    """An operand or result. For a tf op, `type` is a DataType or an attribute, and `size` an attribute."""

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
    name: str
    operands: tuple[Port, ...]
    defaults: dict[str, str | None]  # of every attribute: its text, "?" if optional, or None if required
    results: tuple[Port, ...]
    has_effects: bool

    @property
    def attributes(self) -> list[str]:
        """Those that a pattern names: all but the ones that follow from the op's types."""
        derived = {name for port in self.operands + self.results for name in (port.type, port.size)}
        derived |= {"shape"} if self.name.startswith(("tf.Placeholder", "tf.VarHandleOp")) else set()
        return [name for name in self.defaults if name not in derived]

    def default(self, attribute: str) -> Attribute | None:
        text = self.defaults.get(attribute)
        return Attribute(text) if text and text != "?" else None


@cache
def _rows(table: str) -> dict[str, tuple[bool, str]]:
    rows = {}
    for line in Path(__file__).with_name(f"{table}.signatures").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            names, _, columns = line.partition("|")
            rows.update({name.rstrip("!"): (name.endswith("!"), columns) for name in names.split()})
    return rows


@cache
def find(name: str) -> Signature | None:
    dialect, _, mnemonic = name.partition(".")
    row = _rows(_TABLES[dialect]).get(mnemonic) if dialect in _TABLES else None
    if row is None:
        return None
    operands, attributes, results = (column.split() for column in row[1].split("|"))
    defaults = {name: text or None for name, _, text in (attribute.partition("=") for attribute in attributes)}
    return Signature(name, tuple(map(Port.read, operands)), defaults, tuple(map(Port.read, results)), row[0])


def spread(ports: Sequence[Port], values: Sequence[T]) -> list[tuple[Port, Sequence[T]]] | None:
    """Each port with its share of `values`, or None if their number does not fit. Variadic ports share alike."""
    variadic = sum(port.is_variadic for port in ports)
    size, excess = divmod(len(values) - len(ports) + variadic, variadic) if variadic else (0, len(values) - len(ports))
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
    """The op of a C++ class such as `TFL::Conv2DOp` or, with no namespace, that of each dialect."""
    *spaces, last = name.split("::")
    dialects = (
        [d for d in _TABLES if spaces[-1:] in ([], ["mlir"]) or spaces[-1].lower() == d] if last.endswith("Op") else []
    )
    found = []
    for dialect in dialects:
        key, mnemonics = last[:-2] if dialect == "tf" else last[:-2].lower(), _mnemonics(_TABLES[dialect])
        spellings = (key, last, _ABBREVIATIONS.get(key, ""))
        found += [find(f"{dialect}.{mnemonics[spelling]}") for spelling in spellings if spelling in mnemonics][:1]
    return list(filter(None, found))


def is_constant(op: Op) -> bool:
    return op.name.endswith(_CONSTANTS) and not op.operands


def asks_a_static_shape(op: Op) -> bool:
    return op.name in _OF_SHAPES and all(value.type.is_static for value in op.operands)


def is_commutative(op: Op) -> bool:
    """As its dialect declares it."""
    return op.dialect in _TABLES and op.name.partition(".")[2] in _COMMUTATIVE[_TABLES[op.dialect]].split()


def is_variable_handle(op: Op) -> bool:
    return op.name in ("tf.VarHandleOp", "tfl.var_handle")


def is_input(op: Op) -> bool:
    """Whether an op stands for a value that the graph's user supplies."""
    return op.name in _INPUTS


def constant_name(dialect: str) -> str:
    """The op that holds a dialect's constants."""
    return _CONSTANT_NAMES.get(dialect, "arith.constant")


def is_pure(op: Op) -> bool:
    """Whether its results follow from its operands, and it does nothing else. An unknown op may do anything."""
    if not op.results or not _is_pure_kind(op.name):
        return False
    if op.dialect == "tf":  # an op on a ref is not marked stateful, though it changes the variable
        if any(v.type.element.endswith("ref") or (v.producer and v.producer.name in _REFS) for v in op.operands):
            return not op.name.startswith(_REF_WRITERS)
    return not op.regions or all(is_pure(inner) or inner.next is None for inner in op.children())


@cache
def _is_pure_kind(name: str) -> bool:
    dialect, _, mnemonic = name.partition(".")
    if dialect in ("stablehlo", "mhlo", "chlo", "arith", "math"):
        return not _HLO_EFFECTS.match(mnemonic)
    signature = find(name)
    return signature is not None and not signature.has_effects and not _OPAQUE_TF.search(name) and name not in _INPUTS


def is_droppable(op: Op) -> bool:
    """Whether an op whose results go unused can be erased."""
    return op.name in _DROPPABLE or is_pure(op)
