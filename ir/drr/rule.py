"""A DRR rule is data: a source pattern, constraints and result patterns, each of them a frozen tree."""

from collections.abc import Sequence
from dataclasses import dataclass

from ir.core import Op, Value
from ir.drr.constraints import AppliedConstraint, UnresolvedPattern
from ir.drr.errors import PatternError
from ir.drr.interpreter import ResultInterpreter
from ir.drr.trees.results import ResultNode, ResultPattern
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import MatchState, NoMatch, OpPattern
from ir.rewriting.rules import Match, Rule
from ir.rewriting.survey import Survey


@dataclass(eq=False, repr=False, kw_only=True)
class DrrRule(Rule):
    """A DrrRule keeps the whole of a TableGen `Pattern`, including the parts that use missing names.

    The fields of `Rule` are derived from these trees. Its `conditions` are the `constraints` that can be evaluated.
    """

    source: OpPattern | UnresolvedPattern
    constraints: tuple[AppliedConstraint, ...]
    results: tuple[ResultPattern, ...]
    supplemental: tuple[ResultNode, ...]  # These are evaluated last, for their effects.

    def match(self, op: Op, survey: Survey) -> Match | NoMatch:
        try:
            return super().match(op, survey)
        except PatternError as error:
            raise self.place.error(str(error)) from error

    def build(self, found: MatchState, builder: Builder) -> Sequence[Value]:
        interpreter = ResultInterpreter(found.bindings, builder)
        try:
            values = interpreter.build_replacement(self.results)
            if len(values) != len(builder.root.results):
                raise PatternError(f"expected {len(builder.root.results)} values to replace {builder.root.name}")
            for node in self.supplemental:
                interpreter.build(node)
        except PatternError as error:
            raise self.place.error(str(error)) from error
        return values
