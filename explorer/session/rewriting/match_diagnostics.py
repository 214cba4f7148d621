"""Explains why the rule that the user is looking at does or does not match."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.model.progress import MOST_MATCHES
from explorer.session.view.selection import Selection
from ir.core import Op
from ir.rewriting.patterns import NoMatch
from ir.text.source import Place

if TYPE_CHECKING:
    from explorer.rewriting.trace import Attempt, Trace
    from ir.rewriting.rules import Match, Rule

_MOST_MISSES = 30


class MatchDiagnostics:
    def __init__(self, model: Model, events: Events, selection: Selection) -> None:
        self._model, self._events, self._selection = model, events, selection
        self.chosen: Rule | None = None  # This is selected in the list of rules.
        self.rule: Rule | None = None  # The Rule panel shows its source.
        self.place: Place | None = None  # This is marked in that source.
        self.is_failure = False  # It says whether a match failed at that place.
        self.question, self.is_about_an_op = "", False
        self.attempts: Sequence[Attempt] = ()
        self._asked: object = None

    def choose(self, rule: Rule | None) -> None:
        self.chosen = rule
        self._show(rule, rule.place if rule else None)
        self._events.chosen_rule.emit()

    def follow_steps(self) -> None:
        """Shows the rule that has just fired, or else the one that is about to."""
        progress = self._model.progress
        self.chosen = next((rule for rule in progress.rules if self.chosen and rule.name == self.chosen.name), None)
        self.attempts, self._asked = (), None
        upcoming = progress.matches[0].rule if progress.matches else self.chosen
        if progress.last:
            fired = progress.last.rewrite.match.rule
            self._show(fired, fired.result_place or fired.place)
        elif upcoming:
            self._show(upcoming, upcoming.pattern.place if upcoming.pattern else upcoming.place)
        else:
            self._show(None, None)

    def show_match(self, match: Match) -> None:
        self._show(match.rule, match.rule.pattern.place if match.rule.pattern else None)
        self._selection.highlight(dict.fromkeys(match.found.ops, "matched"))

    def show_attempt(self, attempt: Attempt) -> None:
        """Outlines the ops that had matched, and the op where the match failed."""
        outcome = attempt.outcome
        if isinstance(outcome, NoMatch):
            self._show(attempt.rule, outcome.place or attempt.rule.place, is_failure=True)
            failed_at = outcome.at or attempt.op
            self._selection.highlight(dict.fromkeys(outcome.found.ops, "matched") | {failed_at: "differs"})
        else:
            self.show_match(outcome)

    def ask(self) -> None:
        """Lists the attempts to match the selected op, and those of the chosen rule."""
        model, rule, op, version = self._model, self.chosen, self._selection.focused_op, self._model.version
        if (version, rule, op) == self._asked:
            return
        self._asked = version, rule, op

        def find() -> list[Attempt]:
            return _attempts(model.trace, rule, op) if model.trace and version == model.version else []

        def show(attempts: list[Attempt]) -> None:
            if version == model.version:
                self.question, self.attempts, self.is_about_an_op = _question(rule, op), attempts, op is not None
                self._events.attempts.emit()

        model.executor.submit("Asking why not", find, show)

    def _show(self, rule: Rule | None, place: Place | None, is_failure: bool = False) -> None:
        self.rule, self.place, self.is_failure = rule, place, is_failure
        self._events.rule_source.emit()


def _question(rule: Rule | None, op: Op | None) -> str:
    if not rule:
        return f"each rule on this {op.name}" if op else ""
    elsewhere = f"the nearest misses of {rule}, then its matches"
    return f"{rule} on this {op.name}; {elsewhere}" if op else elsewhere


def _attempts(trace: Trace, rule: Rule | None, op: Op | None) -> list[Attempt]:
    if op and not op.is_live:
        op = None
    if rule is None:
        return trace.attempts_on(op) if op else []
    roots = islice((match.root for match in trace.matches() if match.rule is rule), MOST_MATCHES)
    others = [*trace.nearest_misses(rule, _MOST_MISSES), *(trace.why_not(rule, root) for root in roots)]
    on_op = [trace.why_not(rule, op)] if op else []
    return on_op + [attempt for attempt in others if attempt.op is not op]
