"""Patterns over ops, and the matcher. A failed match says why."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ir.analysis.equivalence import are_equal_constants
from ir.core import Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Port, Signature
from ir.text.source import Place

Bindings = dict[str, Any]  # a name stands for a value, a list of values, an attribute or an op


class Found(NamedTuple):
    bindings: Bindings
    ops: tuple[Op, ...]  # the root first

    def bind(self, name: str, item: Any, place: Place | None) -> Found | NoMatch:
        if name in ("", "_"):
            return self
        if name not in self.bindings:
            return Found(self.bindings | {name: item}, self.ops)
        # MLIR merges equal constants before it matches, so there they are one value.
        if self.bindings[name] == item or are_equal_constants(self.bindings[name], item):
            return self
        return NoMatch(f"${name} is {self.bindings[name]} in one place and {item} in another", None, place, self)


NOTHING = Found({}, ())


class NoMatch(Exception):
    """The first thing that failed: `at` an op of the graph, and at a `place` in the rule, once it had `found` so much.

    The matcher returns it, and a Python rule raises it.
    """

    conditions_held = 0

    def __init__(self, reason: str, at: Op | None = None, place: Place | None = None, found: Found = NOTHING) -> None:
        self.reason, self.place, self.found = reason, place, found
        self.at = at or (found.ops[-1] if found.ops else None)

    @property
    def nearness(self) -> tuple[int, int, int]:
        return len(self.found.ops), self.conditions_held, len(self.found.bindings)

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Leaf:
    """Any value or attribute that passes `test`."""

    name: str = ""
    test: Callable[[Any], bool] | None = None
    wanted: str = ""  # what `test` asks for, in words
    place: Place | None = None


@dataclass(frozen=True)
class Variadic:
    """Exactly these values, as one variadic operand."""

    name: str
    members: Sequence[Pattern]
    place: Place | None = None


@dataclass(frozen=True)
class Extraction:
    """A value from whose producer `extract` gets something for each of `members`, or else None."""

    name: str
    members: Sequence[Pattern]
    extract: Callable[[Op], Sequence[Any] | None]
    wanted: str
    place: Place | None = None


@dataclass(frozen=True)
class OpPattern:
    names: Collection[str]  # of the ops that it admits; with none, any
    name: str = ""
    ports: Sequence[Port] | None = None  # one for each of `operands`; with None, the op may have any
    operands: Sequence[Pattern] = ()
    attributes: dict[str, Leaf] = field(default_factory=dict)
    swappable: Sequence[int] = ()  # the first of each pair of operands that may come in either order
    signature: Signature | None = None  # for the defaults of attributes, if it is not a built-in one
    test: Callable[[Op], object] | None = None
    wanted: str = ""  # what `test` asks for, in words
    place: Place | None = None

    def subpatterns(self) -> Iterator[OpPattern]:
        for operand in self.operands:
            members = operand.members if isinstance(operand, Variadic) else [operand]
            yield from (member for member in members if isinstance(member, OpPattern))

    @property
    def size(self) -> int:
        return 1 + sum(pattern.size for pattern in self.subpatterns())

    @property
    def depth(self) -> int:
        return 1 + max((pattern.depth for pattern in self.subpatterns()), default=0)

    @property
    def kinds(self) -> str:
        first = sorted(self.names)[:4]
        return " or ".join(first) + " or the like" * (len(self.names) > len(first)) if first else "an op"


Pattern = Leaf | Variadic | Extraction | OpPattern


def match(pattern: OpPattern, op: Op, found: Found = NOTHING) -> Found | NoMatch:
    place = pattern.place
    if pattern.names and op.name not in pattern.names:
        return NoMatch(f"this is {op.name}, the pattern wants {pattern.kinds}", op, place, found)
    if op.is_opaque:
        return NoMatch(f"{op.name} is in a custom syntax that we do not know", op, place, found)
    if pattern.test and not pattern.test(op):
        return NoMatch(f"the pattern wants {pattern.wanted}, which this {op.name} is not", op, place, found)
    result = Found(found.bindings, (*found.ops, op)).bind(pattern.name, op, place)
    if pattern.ports is not None and isinstance(result, Found):
        result = _match_operands(pattern, pattern.ports, op, result)
    for name, leaf in pattern.attributes.items():
        if isinstance(result, Found):
            signature = pattern.signature or signatures.find(op.name)
            attribute = op.attributes.get(name) or (signature.default(name) if signature else None)
            result = _match_leaf(leaf, attribute, result, op, name)
    return result


def _match_operands(pattern: OpPattern, ports: Sequence[Port], op: Op, found: Found) -> Found | NoMatch:
    shares = signatures.spread(ports, op.operands)
    if shares is None:
        reason = f"{op.name} has {len(op.operands)} operands, the pattern wants {len(ports)}"
        return NoMatch(reason, op, pattern.place, found)
    failures = []
    operands = [list(values) if port.is_variadic else values[0] for port, values in shares]
    for order in _orders(list(enumerate(operands)), pattern.swappable):
        attempt = _match_all(pattern.operands, order, found, op)
        if isinstance(attempt, Found):
            return attempt
        failures.append(attempt)
    return max(failures, key=lambda failure: failure.nearness)


def _orders(operands: list[Any], swappable: Sequence[int]) -> list[list[Any]]:
    orders = [operands]
    for first in swappable[::-1]:
        orders += [[*order[:first], order[first + 1], order[first], *order[first + 2 :]] for order in orders]
    return orders


def _match_all(patterns: Sequence[Pattern], items: list[tuple[int, Any]], found: Found, op: Op) -> Found | NoMatch:
    for pattern, (position, item) in zip(patterns, items, strict=True):
        result = _match_operand(pattern, item, found, op, f"operand {position}")
        if isinstance(result, NoMatch):
            return result
        found = result
    return found


def _match_operand(pattern: Pattern, item: Any, found: Found, op: Op, role: str) -> Found | NoMatch:
    if isinstance(pattern, Leaf):
        return _match_leaf(pattern, item, found, op, role)
    producer = item.producer if isinstance(item, Value) else None
    if isinstance(pattern, OpPattern):
        if producer and (producer.name in pattern.names or not pattern.names):
            return match(pattern, producer, found)
        wanted = pattern.kinds
    elif isinstance(pattern, Variadic):
        if len(item) == len(pattern.members):
            return _match_members(pattern, item, item, found, op)
        reason = f"{role} has {len(item)} values, the pattern wants {len(pattern.members)}"
        return NoMatch(reason, op, pattern.place, found)
    elif producer and (parts := pattern.extract(producer)) is not None:
        return _match_members(pattern, item, parts, Found(found.bindings, (*found.ops, producer)), producer)
    else:
        wanted = pattern.wanted
    origin = f"comes from {producer.name}" if producer else "is an argument"
    return NoMatch(
        f"{_whose(role, op, found)} {origin}, the pattern wants {wanted}", producer or op, pattern.place, found
    )


def _match_members(
    pattern: Variadic | Extraction, whole: Any, parts: Sequence[Any], found: Found, op: Op
) -> Found | NoMatch:
    result = _match_all(pattern.members, list(enumerate(parts)), found, op)
    return result.bind(pattern.name, whole, pattern.place) if isinstance(result, Found) else result


def _whose(role: str, op: Op, found: Found) -> str:
    return role if op is found.ops[0] else f"{role} of {op.name}"


def _match_leaf(leaf: Leaf, item: Any, found: Found, op: Op, role: str) -> Found | NoMatch:
    if leaf.test and not (item is not None and leaf.test(item)):
        shown = item.type if isinstance(item, Value) else item or "absent"
        return NoMatch(f"{_whose(role, op, found)} is {shown}, the pattern wants {leaf.wanted}", op, leaf.place, found)
    return found.bind(leaf.name, item, leaf.place)
