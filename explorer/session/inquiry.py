"""The rule that the user is looking at, and why it does or does not match."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from explorer.session.progress import MOST_MATCHES
from ir.core import Op
from ir.rewriting.patterns import NoMatch
from ir.text.source import Place

if TYPE_CHECKING:
    from explorer.rewriting.trace import Attempt, Trace
    from explorer.session.document import Document
    from ir.rewriting.rules import Match, Rule

_MOST_MISSES = 30


class Inquiry:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.chosen: Rule | None = None  # in the list of rules
        self.rule: Rule | None = None  # whose source is shown
        self.place: Place | None = None  # in that source
        self.is_failure = False  # whether a match failed at that place
        self.question, self.is_about_an_op = "", False
        self.attempts: Sequence[Attempt] = ()
        self._asked: object = None

    def choose(self, rule: Rule | None) -> None:
        self.chosen = rule
        self._show(rule, rule.place if rule else None)
        self._document.events.chosen_rule.emit()

    def follow_steps(self) -> None:
        """Show the rule that has just fired, or else the one that is about to."""
        progress = self._document.steps.progress
        self.chosen = next((rule for rule in progress.rules if self.chosen and rule.name == self.chosen.name), None)
        self.attempts, self._asked = (), None
        if progress.last:
            fired = progress.last.rewrite.match.rule
            self._show(fired, fired.result_place or fired.place)
        elif rule := progress.matches[0].rule if progress.matches else self.chosen:
            self._show(rule, rule.pattern.place if rule.pattern else rule.place)
        else:
            self._show(None, None)

    def show_match(self, match: Match) -> None:
        self._show(match.rule, match.rule.pattern.place if match.rule.pattern else None)
        self._document.highlight(dict.fromkeys(match.found.ops, "matched"))

    def show_attempt(self, attempt: Attempt) -> None:
        """What had matched is outlined, and so is the op where it failed."""
        if not isinstance(outcome := attempt.outcome, NoMatch):
            return self.show_match(outcome)
        self._show(attempt.rule, outcome.place or attempt.rule.place, is_failure=True)
        self._document.highlight(dict.fromkeys(outcome.found.ops, "matched") | {outcome.at or attempt.op: "differs"})
        return None

    def ask(self) -> None:
        """About the selected op, and about the chosen rule."""
        document, rule = self._document, self.chosen
        op, version = document.focused_op, document.version
        if (version, rule, op) == self._asked:
            return
        self._asked = version, rule, op

        def find() -> list[Attempt]:
            trace = document.steps.trace
            return _attempts(trace, rule, op) if trace and version == document.version else []

        def show(attempts: list[Attempt]) -> None:
            if version == document.version:
                subjects = [
                    f"{rule} on this {op.name}" if op else "",
                    f"the nearest misses of {rule}, then its matches",
                ]
                self.question = (
                    "; ".join(filter(None, subjects)) if rule else f"each rule on this {op.name}" if op else ""
                )
                self.attempts, self.is_about_an_op = attempts, op is not None
                document.events.attempts.emit()

        document.lane.submit("Asking why not", find, show)

    def _show(self, rule: Rule | None, place: Place | None, is_failure: bool = False) -> None:
        self.rule, self.place, self.is_failure = rule, place, is_failure
        self._document.events.rule_source.emit()


def _attempts(trace: Trace, rule: Rule | None, op: Op | None) -> list[Attempt]:
    op = op if op and op.is_live else None
    if rule is None:
        return trace.attempts_on(op) if op else []
    roots = islice((match.root for match in trace.matches() if match.rule is rule), MOST_MATCHES)
    others = [*trace.nearest_misses(rule, _MOST_MISSES), *(trace.why_not(rule, root) for root in roots)]
    return ([trace.why_not(rule, op)] if op else []) + [attempt for attempt in others if attempt.op is not op]
