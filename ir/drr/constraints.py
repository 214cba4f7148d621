"""These nodes hold a DRR rule's predicates. The matcher asks them, and they ask the interpreter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ir.builtin.attributes import Attribute, EnumAttribute
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import type_of
from ir.drr.interpreter import WHILE_MATCHING, lookup, numbered, run
from ir.drr.trees.expressions import Expr, NativeCode
from ir.rewriting.patterns import Leaf, LeafConstraint, MatchState, NativeMatcher, NoMatch, Pattern, RuleNode
from ir.rewriting.survey import Survey
from ir.text.source import Place


@dataclass(frozen=True)
class Constraint(LeafConstraint):
    """A Constraint is a record such as `F32Tensor` or `HasOneUse`: a predicate on `$0`, `$1` and so on.

    `$_self` is the first argument or, in a type constraint, the type of that.
    """

    code: NativeCode
    summary: str = ""
    is_type_constraint: bool = False
    admits_absent: bool = False  # It is also asked about an optional attribute that the op lacks.

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def predicate(self) -> Expr:
        return self.code.expression

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.code,)

    def holds(self, arguments: Sequence[Any]) -> bool:
        environment = numbered(arguments) | WHILE_MATCHING
        try:
            if arguments:
                environment["_self"] = type_of(arguments[0]) if self.is_type_constraint else arguments[0]
            return bool(run(self.code, environment))
        except Unmet:
            return False

    def accepts(self, item: Any) -> bool:
        if not self.code.is_resolved:
            return True  # The rule cannot fire, but Why not still shows where the rest of it matches.
        if self.is_type_constraint and isinstance(item, list):
            return all(self.holds([value]) for value in item)
        return (item is not None or self.admits_absent) and self.holds([item])


@dataclass(frozen=True)
class AppliedConstraint(RuleNode):
    """An AppliedConstraint is one item of a pattern's list of constraints, such as `(HasOneUse $x)`."""

    constraint: Constraint
    names: tuple[str, ...]  # The constraint's arguments are bound to these.
    spelling: str  # This names the constraint as the pattern does, such as `HasRank<2>`.
    place: Place

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.constraint,)

    def check(self, found: MatchState, survey: Survey) -> NoMatch | None:
        """Returns why the constraint does not hold of a match, or None if it holds."""
        try:
            arguments = [lookup(name, found.bindings) for name in self.names]
        except KeyError:  # The name is bound inside an unresolved part of the source pattern.
            return None
        if self.constraint.holds(arguments):
            return None
        reason = f"({self.spelling} {', '.join(f'${name}' for name in self.names)})"
        if self.constraint.summary:
            reason += f' ("{self.constraint.summary}")'
        reason += " does not hold"
        for name, argument in zip(self.names, arguments, strict=True):
            reason += f"; ${name} is {_describe(argument)}"
        return NoMatch(reason, _owner(arguments[0], found) if arguments else None, self.place)


def _describe(item: Any) -> str:
    if isinstance(item, Value) and len(item.users) != 1:
        return f"{item} with {len(item.users)} uses"
    return str(item)


def _owner(item: Any, found: MatchState) -> Op | None:
    """Returns the op that defines a value, or the matched op that has an attribute."""
    if isinstance(item, Value):
        return item.producer
    if isinstance(item, EnumAttribute):
        item = item.stated
    return next((op for op in found.ops if any(item is attribute for attribute in op.attributes.values())), None)


@dataclass(frozen=True)
class CppMatcher(NativeMatcher):
    """Matches with C++ that gets the op as `$_self`, and writes what it captures to `$0`, `$1` and so on."""

    code: NativeCode
    place: Place

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.code,)

    def capture(self, op: Op, count: int) -> Sequence[Any] | None:
        outputs: list[list[Any]] = [[] for _ in range(count)]  # A helper writes to an output by appending to it.
        try:
            if not run(self.code, WHILE_MATCHING | {"_self": op} | numbered(outputs)):
                return None
        except Unmet:
            return None
        if not all(outputs):
            raise self.place.error(f"{self.code.name} finds nothing for ${outputs.index([])}")
        return [output[0] for output in outputs]


@dataclass(frozen=True)
class HelperMatcher(NativeMatcher):
    """Matches with a user's helper, which gets the op and returns a list of what it captures, or None."""

    code: NativeCode

    @property
    def children(self) -> Sequence[RuleNode]:
        return (self.code,)

    def capture(self, op: Op, count: int) -> Sequence[Any] | None:
        captured = run(self.code, numbered([op]))
        if captured is None:
            return None
        return [item if isinstance(item, Value) else Attribute.of(item) for item in captured]


@dataclass(frozen=True, kw_only=True)
class UnresolvedPattern(Leaf):
    """Stands for a subpattern whose op or native code is missing. It matches anything, and binds nothing."""

    members: tuple[Pattern, ...]
    operator: NativeCode

    @property
    def children(self) -> Sequence[RuleNode]:
        return (*self.members, self.operator)
