"""Shows three tables on matching: what matches now, why a rule does not, and what each rule has cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QLabel, QWidget

from explorer.formatting import bindings_text, counted, duration_text, op_label
from explorer.session.workspace import Workspace
from ir.core import Op
from ir.rewriting.patterns import NoMatch
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from explorer.rewriting.trace import Attempt
    from ir.rewriting.rules import Match, Rule
    from ir.rewriting.worklist import RuleStatistics


def op_text(op: Op) -> str:
    return f"{op.name}  {op_label(op)}"


class _MatchingPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.summary = QLabel(margin=4, textFormat=Qt.TextFormat.PlainText, wordWrap=True)

    def _apply(self, match: Match | NoMatch) -> None:
        if (document := self._workspace.document) and not isinstance(match, NoMatch):
            document.steps.forward(match)


class MatchesPanel(_MatchingPanel):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__(workspace)
        columns = [
            Column("Rule", 240, lambda match: match.rule.name),
            Column("Op", 220, lambda match: op_text(match.root)),
            Column("Bindings", 200, lambda match: bindings_text(match.found.bindings)),
        ]
        self.table: Table[Match] = Table(columns, self._show, self._apply)
        look.stack(self, self.summary, self.table)
        workspace.events.steps.subscribe(self._refresh)

    def _refresh(self) -> None:
        progress = self._workspace.document.steps.progress if self._workspace.document else None
        matches, count = (progress.matches, progress.match_counts.total()) if progress else ((), 0)
        summary = f"{counted(count, 'match')}, the next first. Double-click one to take it."
        if count > len(matches):
            summary += f" These are the first {len(matches)}; Why not lists those of a rule or an op."
        self.summary.setText(summary)
        self.table.show_rows(matches)

    def _show(self, match: Match) -> None:
        if document := self._workspace.document:
            document.diagnostics.show_match(match)


class WhyNotPanel(_MatchingPanel):
    """A WhyNotPanel asks for the attempts to match only while it is in view."""

    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__(workspace)
        columns = [
            Column("Rule", 200, lambda attempt: attempt.rule.name, tip=lambda attempt: attempt.rule.name),
            Column("Op", 170, lambda attempt: op_text(attempt.op)),
            Column("Outcome", 200, lambda attempt: attempt.reason, colour=_colour, tip=lambda attempt: attempt.reason),
        ]
        self.table: Table[Attempt] = Table(columns, self._show, lambda attempt: self._apply(attempt.outcome))
        look.stack(self, self.summary, self.table)
        for event in (workspace.events.selection, workspace.events.chosen_rule):
            event.subscribe(self._ask)
        workspace.events.attempts.subscribe(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def _ask(self) -> None:
        if self.isVisible() and (document := self._workspace.document):
            document.diagnostics.ask()

    def _refresh(self) -> None:
        diagnostics = self._workspace.document.diagnostics if self._workspace.document else None
        question, attempts = (diagnostics.question, diagnostics.attempts) if diagnostics else ("", ())
        none = "" if attempts else " There is nothing to list: no rule is rooted at such an op."
        self.summary.setText(f"Showing {question}.{none}" if question else "Select an op, or a rule.")
        self.table.show_rows(attempts)
        if diagnostics and attempts and diagnostics.is_about_an_op:
            self.table.follow(0)
            self._show(attempts[0])

    def _show(self, attempt: Attempt) -> None:
        if document := self._workspace.document:
            document.diagnostics.show_attempt(attempt)


def _colour(attempt: Attempt) -> str | None:
    return None if isinstance(attempt.outcome, NoMatch) else look.theme().accents["same"]


class RuleTimesPanel(_MatchingPanel):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__(workspace)
        columns = [
            Column("Rule", 320, lambda row: row[0].name),
            Column("Tries", 90, lambda row: f"{row[1].tries:,}", lambda row: row[1].tries),
            Column("Hits", 90, lambda row: f"{row[1].hits:,}", lambda row: row[1].hits),
            Column("Time", 90, lambda row: duration_text(row[1].seconds), lambda row: row[1].seconds),
            Column("", 0, lambda _: ""),
        ]
        self.table: Table[tuple[Rule, RuleStatistics]] = Table(columns, self._choose)
        self.table.setSortingEnabled(True)
        self.table.sortByColumn(3, Qt.SortOrder.DescendingOrder)
        self.summary.setText("Since the rules were loaded. Time is that of matching and building, without the checks.")
        look.stack(self, self.summary, self.table)
        workspace.events.steps.subscribe(self._refresh)

    def _refresh(self) -> None:
        document = self._workspace.document
        self.table.show_rows(list(document.steps.progress.tallies.items()) if document else [])

    def _choose(self, row: tuple[Rule, RuleStatistics]) -> None:
        if document := self._workspace.document:
            document.diagnostics.choose(row[0])
