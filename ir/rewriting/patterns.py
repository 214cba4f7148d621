"""This module defines source patterns, as trees, and the matcher. A failed match says why it failed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ir.analysis.equivalence import are_equal_constants
from ir.core import Op, Value
from ir.dialects import signatures
from ir.dialects.signatures import Port, Signature, UnknownDefaultError
from ir.dialects.specs import ValueSpec, segment_lengths
from ir.text.source import Place

Bindings = dict[str, Any]  # A name stands for a value, a list of values, an attribute or an op.
_MAX_ROOT_NAMES_SHOWN = 4


class _Fit(NamedTuple):
    """Says whether operands match their patterns, apart from names, and how far they got. A better fit is greater."""

    matches: bool
    progress: int


class MatchState(NamedTuple):
    """Holds what a match has bound so far, and the ops that it has visited, starting with the root."""

    bindings: Bindings
    ops: tuple[Op, ...]
    # While an `either` tries an order, names are not bound, and this keeps how well each operand fits each pattern.
    trials: dict[tuple[int, Op, int], _Fit] | None = None

    def visit(self, op: Op) -> MatchState:
        return MatchState(self.bindings, (*self.ops, op), self.trials)

    def bind(self, name: str, item: Any, place: Place | None) -> MatchState | NoMatch:
        """Adds a binding. A name that is already bound must be bound to the same thing."""
        if name in ("", "_") or self.trials is not None:
            return self
        if name not in self.bindings:
            return MatchState(self.bindings | {name: item}, self.ops)
        # MLIR merges equal constants before it matches, so there they are one value.
        if self.bindings[name] == item or are_equal_constants(self.bindings[name], item):
            return self
        return NoMatch(f"${name} is {self.bindings[name]} in one place and {item} in another", None, place, self)


_EMPTY_STATE = MatchState({}, ())


class NoMatch(Exception):
    """Describes the first failure of a match. The matcher returns it, and a Python rule raises it.

    `at` is the op where it failed, `place` is the part of the rule that failed, and `found` is what had matched before.
    """

    conditions_held = 0

    def __init__(
        self, reason: str, at: Op | None = None, place: Place | None = None, found: MatchState = _EMPTY_STATE
    ) -> None:
        self.reason, self.place, self.found = reason, place, found
        self.at = at or (found.ops[-1] if found.ops else None)

    @property
    def progress(self) -> tuple[int, int, int]:
        """Returns a sort key that grows with how far the match got."""
        return len(self.found.ops), self.conditions_held, len(self.found.bindings)

    def __str__(self) -> str:
        return self.reason


class RuleNode:
    """A RuleNode is a node of one of a rule's trees: its source pattern, a constraint or a result pattern."""

    @property
    def children(self) -> Sequence[RuleNode]:
        return ()

    def walk(self) -> Iterator[RuleNode]:
        """Yields the nodes of this tree in post-order. It does not recurse, since a C++ call chain can be very deep."""
        backwards, stack = [], [self]
        while stack:
            node = stack.pop()
            backwards.append(node)
            stack += node.children
        return reversed(backwards)


class LeafConstraint(RuleNode, ABC):
    """A LeafConstraint restricts the operand or attribute that a `Leaf` matches."""

    @abstractmethod
    def accepts(self, item: Any) -> bool:
        """Returns whether a value, a list of values or an attribute passes. An absent attribute is None."""


class NativeMatcher(RuleNode, ABC):
    """A NativeMatcher matches an op with code, as a `NativeCodeCall` in a source pattern does."""

    @abstractmethod
    def capture(self, op: Op, count: int) -> Sequence[Any] | None:
        """Returns the `count` values or attributes that the code takes from `op`, or None if `op` does not match."""


@dataclass(frozen=True)
class Leaf(RuleNode):
    """Matches any operand or attribute that its constraint accepts, and binds it to `name`."""

    name: str = ""
    constraint: LeafConstraint | None = None
    description: str = ""  # This says in words what the constraint asks for.
    place: Place | None = None

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.constraint,) if self.constraint else ()


@dataclass(frozen=True)
class VariadicPattern(RuleNode):
    """Matches a variadic operand that has exactly one value for each of `members`."""

    name: str
    members: tuple[Pattern, ...]
    place: Place | None = None

    @property
    def children(self) -> Sequence[RuleNode]:
        return self.members


@dataclass(frozen=True)
class NativePattern(RuleNode):
    """Matches a value whose defining op `matcher` accepts. What that captures is then matched against `members`."""

    name: str
    members: tuple[Pattern, ...]
    matcher: NativeMatcher
    description: str
    place: Place | None = None

    @property
    def children(self) -> Sequence[RuleNode]:
        return (*self.members, self.matcher)


@dataclass(frozen=True)
class OpPattern(RuleNode):
    """Matches an op that has one of `names`, or any op if there are none, and binds it to `name`."""

    names: Collection[str]
    name: str = ""
    ports: Sequence[Port] | None = None  # There is one for each of `operands`. With None, any operands match.
    operands: tuple[Pattern, ...] = ()
    attributes: Mapping[str, Leaf] = field(default_factory=dict)
    swappable: tuple[int, ...] = ()  # These operands may change places with the next one, as in DRR's `either`.
    signature: Signature | None = None  # It gives the defaults of attributes. With None, it is looked up by name.
    test: Callable[[Op], object] | None = None  # This is a Python rule's `where`.
    description: str = ""  # This says in words what `test` asks for.
    place: Place | None = None

    @property
    def children(self) -> Sequence[RuleNode]:
        return (*self.operands, *self.attributes.values())

    def subpatterns(self) -> Iterator[OpPattern]:
        """Yields the patterns of the ops that define this op's operands."""
        for operand in self.operands:
            members = operand.members if isinstance(operand, VariadicPattern) else [operand]
            yield from (member for member in members if isinstance(member, OpPattern))

    @property
    def size(self) -> int:
        """Returns the number of ops in the pattern."""
        return 1 + sum(pattern.size for pattern in self.subpatterns())

    @property
    def depth(self) -> int:
        return 1 + max((pattern.depth for pattern in self.subpatterns()), default=0)

    def describe_names(self) -> str:
        """Returns the names of the ops that it matches, as a message lists them."""
        if not self.names:
            return "an op"
        listed = " or ".join(sorted(self.names)[:_MAX_ROOT_NAMES_SHOWN])
        return f"{listed} or the like" if len(self.names) > _MAX_ROOT_NAMES_SHOWN else listed


Pattern = Leaf | VariadicPattern | NativePattern | OpPattern


def match(pattern: OpPattern, op: Op, found: MatchState = _EMPTY_STATE) -> MatchState | NoMatch:
    """Matches `op` and the ops that define its operands against `pattern`, adding to what was `found` before."""
    place = pattern.place
    if pattern.names and op.name not in pattern.names:
        return NoMatch(f"this is {op.name}, the pattern wants {pattern.describe_names()}", op, place, found)
    if op.is_opaque:
        return NoMatch(f"{op.name} is in a custom syntax that we do not know", op, place, found)
    if pattern.test and not pattern.test(op):
        return NoMatch(f"the pattern wants {pattern.description}, which this {op.name} is not", op, place, found)
    result = found.visit(op).bind(pattern.name, op, place)
    if pattern.ports is not None and isinstance(result, MatchState):
        result = _match_operands(pattern, pattern.ports, op, result)
    if pattern.attributes and isinstance(result, MatchState):
        result = _match_attributes(pattern, op, result)
    return result


def _match_attributes(pattern: OpPattern, op: Op, found: MatchState) -> MatchState | NoMatch:
    """Matches attributes or their defaults. It raises if the others match and it needs a default that is unknown."""
    signature = pattern.signature or signatures.find(op.name)
    undecided = None
    for name, leaf in pattern.attributes.items():
        try:
            attribute = op.attributes.get(name) or (signature.default(name) if signature else None)
        except UnknownDefaultError as error:
            if leaf.constraint or leaf.name not in ("", "_"):
                place = leaf.place or pattern.place
                undecided = undecided or (place.error(str(error)) if place else error)
            continue
        if attribute and op.definition.spec:
            attribute = op.definition.spec.decoded(name, attribute)
        result = _match_leaf(leaf, attribute, found, op, name)
        if isinstance(result, NoMatch):
            return result
        found = result
    if undecided:
        raise undecided
    return found


def _match_operands(pattern: OpPattern, ports: Sequence[Port], op: Op, found: MatchState) -> MatchState | NoMatch:
    segments = _segments(ports, op)
    if segments is None:
        reason = f"{op.name} has {len(op.operands)} operands, the pattern wants {len(ports)}"
        return NoMatch(reason, op, pattern.place, found)
    operands = list(enumerate(list(values) if port.is_variadic else values[0] for port, values in segments))
    if pattern.swappable:
        _order_operands(pattern, operands, op, {} if found.trials is None else found.trials)
    return _match_all(pattern.operands, operands, found, op)


def _segments(ports: Sequence[Port], op: Op) -> list[tuple[Port, Sequence[Value]]] | None:
    """Pairs each port with its operands, by the op's `operandSegmentSizes` if several ports are variadic."""
    sizes = op.attributes.get("operandSegmentSizes")
    if sizes is None or sum(port.is_variadic for port in ports) < 2:
        return signatures.spread(ports, op.operands)
    declared = [ValueSpec(port.name, arity="variadic" if port.is_variadic else "one") for port in ports]
    lengths = segment_lengths(declared, len(op.operands), sizes)
    if lengths is None:
        return None
    operands = iter(op.operands)
    return [(port, list(islice(operands, length))) for port, length in zip(ports, lengths, strict=True)]


def _order_operands(
    pattern: OpPattern, operands: list[tuple[int, Any]], op: Op, trials: dict[tuple[int, Op, int], _Fit]
) -> None:
    """Swaps the two operands of each `either` that fit better the other way round.

    As in the code that mlir-tblgen generates, the first order whose ops and leaves match is final. Repeated names and
    the rule's constraints are checked later, and a failure there does not bring the other order.
    """

    def fit(members: Sequence[Pattern], pair: Sequence[tuple[int, Any]]) -> _Fit:
        progress = 0
        for member, (position, item) in zip(members, pair, strict=True):
            key = (id(member), op, position)
            if key not in trials:
                outcome = _match_operand(member, item, MatchState({}, (op,), trials), op, "")
                if isinstance(outcome, MatchState):
                    trials[key] = _Fit(True, len(outcome.ops))
                else:
                    trials[key] = _Fit(False, len(outcome.found.ops) - 1)
            progress += trials[key].progress
            if not trials[key].matches:
                return _Fit(False, progress)
        return _Fit(True, progress)

    for first in pattern.swappable:
        members, pair = pattern.operands[first : first + 2], operands[first : first + 2]
        as_written = fit(members, pair)
        if not as_written.matches and fit(members, pair[::-1]) > as_written:
            operands[first : first + 2] = pair[::-1]


def _match_all(
    patterns: Sequence[Pattern], items: list[tuple[int, Any]], found: MatchState, op: Op
) -> MatchState | NoMatch:
    for pattern, (position, item) in zip(patterns, items, strict=True):
        result = _match_operand(pattern, item, found, op, f"operand {position}")
        if isinstance(result, NoMatch):
            return result
        found = result
    return found


def _match_operand(pattern: Pattern, item: Any, found: MatchState, op: Op, role: str) -> MatchState | NoMatch:
    if isinstance(pattern, Leaf):
        return _match_leaf(pattern, item, found, op, role)
    if isinstance(pattern, VariadicPattern):
        if len(item) == len(pattern.members):
            return _match_members(pattern, item, item, found, op)
        reason = f"{role} has {len(item)} values, the pattern wants {len(pattern.members)}"
        return NoMatch(reason, op, pattern.place, found)

    producer = item.producer if isinstance(item, Value) else None
    if isinstance(pattern, OpPattern):
        if producer and (producer.name in pattern.names or not pattern.names):
            return match(pattern, producer, found)
        wanted = pattern.describe_names()
    else:
        if producer and (captured := pattern.matcher.capture(producer, len(pattern.members))) is not None:
            return _match_members(pattern, item, captured, found.visit(producer), producer)
        wanted = pattern.description
    origin = f"comes from {producer.name}" if producer else "is an argument"
    reason = f"{_qualified(role, op, found)} {origin}, the pattern wants {wanted}"
    return NoMatch(reason, producer or op, pattern.place, found)


def _match_members(
    pattern: VariadicPattern | NativePattern, whole: Any, parts: Sequence[Any], found: MatchState, op: Op
) -> MatchState | NoMatch:
    result = _match_all(pattern.members, list(enumerate(parts)), found, op)
    return result.bind(pattern.name, whole, pattern.place) if isinstance(result, MatchState) else result


def _match_leaf(leaf: Leaf, item: Any, found: MatchState, op: Op, role: str) -> MatchState | NoMatch:
    if leaf.constraint is None or leaf.constraint.accepts(item):
        return found.bind(leaf.name, item, leaf.place)
    shown = item.type if isinstance(item, Value) else item or "absent"
    reason = f"{_qualified(role, op, found)} is {shown}, the pattern wants {leaf.description}"
    return NoMatch(reason, op, leaf.place, found)


def _qualified(role: str, op: Op, found: MatchState) -> str:
    """Adds the op's name to a role such as `operand 1`, unless the op is the root."""
    return role if op is found.ops[0] else f"{role} of {op.name}"
