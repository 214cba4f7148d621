"""A rule: a pattern, conditions on what it bound, and a way to build the replacement."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ir.core import Op, Value
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Found, NoMatch, OpPattern, match
from ir.rewriting.survey import Survey
from ir.text.source import Place

Condition = Callable[[Found, Survey], NoMatch | None]


@dataclass(eq=False, repr=False)
class Rule:
    name: str
    place: Place
    pattern: OpPattern | None  # None if its root is an op that we do not know
    build: Callable[[Found, Builder], Sequence[Value | None]]  # None stands for a result that nothing uses
    conditions: Sequence[Condition] = ()
    benefit: int = 0
    missing: Sequence[str] = ()  # the helpers that it needs and we lack; the tests that call them are left out
    fits_any_shape: bool = False  # whether it matches, and builds the same ops, whatever the operands' sizes
    is_non_local: bool = False  # whether it may depend on ops outside its pattern
    result_place: Place | None = None  # of the part that builds
    record: str = ""  # its name in TableGen, which settles a tie of benefits

    def match(self, op: Op, survey: Survey) -> Match | NoMatch:
        if self.pattern is None:
            return NoMatch(f"the rule needs {', '.join(self.missing)}", op, self.place)
        found = match(self.pattern, op)
        if isinstance(found, NoMatch):
            return found
        for held, condition in enumerate(self.conditions):
            if failure := condition(found, survey):
                failure.found, failure.at, failure.conditions_held = found, failure.at or op, held + 1
                return failure
        if self.missing:
            failure = NoMatch(f"its structure matches, but it needs {', '.join(self.missing)}", op, self.place, found)
            failure.conditions_held = len(self.conditions) + 1
            return failure
        return Match(self, found)

    def would_match(self, op: Op, survey: Survey) -> bool:
        """Whether nothing but what it lacks keeps it from firing here."""
        outcome = self.match(op, survey)
        return isinstance(outcome, NoMatch) and outcome.conditions_held > len(self.conditions)

    def admits(self, name: str) -> bool:
        """Whether an op of this name could be its root."""
        return self.pattern is not None and (name in self.pattern.names or not self.pattern.names)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


class Match(NamedTuple):
    rule: Rule
    found: Found

    @property
    def root(self) -> Op:
        return self.found.ops[0]
