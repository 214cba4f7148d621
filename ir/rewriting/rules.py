"""A rule is a source pattern, conditions on what that binds, and a way to build the replacement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ir.core import Op, Value
from ir.dialects.registry import Extension
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import MatchState, NoMatch, OpPattern, match
from ir.rewriting.survey import Survey
from ir.text.source import Place, Problem

Condition = Callable[[MatchState, Survey], NoMatch | None]


@dataclass(eq=False, repr=False, kw_only=True)
class Rule(ABC):
    """A Rule is what the driver matches and applies. `DrrRule` and `PythonRule` are its two kinds."""

    name: str
    place: Place
    pattern: OpPattern | None  # It is None if the root is an unknown op.
    conditions: Sequence[Condition] = ()
    benefit: int = 0
    missing: Sequence[str] = ()  # Nothing defines these names. The constraints that use them are skipped.
    missing_hint: str = ""  # This names the includes that were not found, if one may define a missing name.
    warnings: Sequence[Problem] = ()  # They are about its whole file, whose rules share them.
    fits_any_shape: bool = False  # It matches, and builds the same ops, whatever the sizes of the operands.
    is_non_local: bool = False  # It may depend on ops outside its pattern.
    result_place: Place | None = None  # The result pattern starts here.
    record: str = ""  # This is its name in TableGen, which breaks a tie between benefits.
    extensions: tuple[Extension, ...] = ()  # Its file defines ops through these.

    @property
    def needs(self) -> str:
        """Lists the missing names for a message."""
        return ", ".join(self.missing) + self.missing_hint

    @abstractmethod
    def build(self, found: MatchState, builder: Builder) -> Sequence[Value | None]:
        """Builds the replacement, and returns a value for each result of the root, or None for one with no uses."""

    def match(self, op: Op, survey: Survey) -> Match | NoMatch:
        """Tries the pattern with `op` as its root, and then each condition. The IR is not changed."""
        if self.pattern is None:
            return NoMatch(f"the rule needs {self.needs}", op, self.place)
        found = match(self.pattern, op)
        if isinstance(found, NoMatch):
            return found
        for held, condition in enumerate(self.conditions):
            if failure := condition(found, survey):
                failure.found = found
                failure.at = failure.at or op
                failure.conditions_held = held + 1
                return failure
        if self.missing:
            failure = NoMatch(f"its structure matches, but it needs {self.needs}", op, self.place, found)
            failure.conditions_held = len(self.conditions) + 1
            return failure
        return Match(self, found)

    def would_match(self, op: Op, survey: Survey) -> bool:
        """Returns whether only its `missing` names keep the rule from firing on `op`."""
        outcome = self.match(op, survey)
        return isinstance(outcome, NoMatch) and outcome.conditions_held > len(self.conditions)

    def admits(self, name: str) -> bool:
        """Returns whether an op of this name could be the rule's root."""
        return self.pattern is not None and (name in self.pattern.names or not self.pattern.names)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


class Match(NamedTuple):
    """A Match is a rule that is ready to fire, with what its pattern bound."""

    rule: Rule
    found: MatchState

    @property
    def root(self) -> Op:
        return self.found.ops[0]


def file_warnings(rules: Iterable[Rule]) -> list[Problem]:
    """Returns the warnings about the files that some rules came from, each once."""
    return list(dict.fromkeys(warning for rule in rules for warning in rule.warnings))
