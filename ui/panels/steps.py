"""The steps taken, each with its verdict, and the counter-example of the current one."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QSplitter, QTextBrowser

from explorer.session.workspace import Workspace
from ui import look
from ui.panels.table import Column, Table

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step

_Row = tuple[int, "Step | None"]  # a position; 0 is before the first step
_SIGNS = {"same": "✓", "edge": "≈", "differs": "✗", "unchecked": "?"}


class StepsPanel(QSplitter):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        columns = [
            Column("#", 30, lambda row: str(row[0] or ""), colour=self._fade),
            Column("Rule", 220, lambda row: row[1].rule if row[1] else "(as read)", colour=self._fade),
            Column(
                "Verdict", 80, _verdict, colour=lambda row: look.theme().accents[row[1].verdict] if row[1] else None
            ),
        ]
        self.table: Table[_Row] = Table(columns, self._go_to)
        self.details = QTextBrowser()
        self.addWidget(self.table)
        self.addWidget(self.details)
        self.setSizes([360, 560])
        workspace.events.steps.subscribe(self._refresh)

    def _fade(self, row: _Row) -> str | None:
        document = self._workspace.document
        return look.theme().faint if document and row[0] > document.steps.progress.position else None

    def _go_to(self, row: _Row) -> None:
        if document := self._workspace.document:
            document.steps.go_to(row[0], self._workspace.checks_steps)

    def _refresh(self) -> None:
        document = self._workspace.document
        if not document or not document.steps.rules:
            self.table.show_rows([])
            self.details.setPlainText("Open a TableGen (.td) file of rewrite patterns to step through them.")
            return
        progress = document.steps.progress
        self.table.show_rows(list(enumerate([None, *progress.steps])))
        self.table.follow(progress.position)
        if progress.last:
            self.details.setHtml(_details(progress.last))
        elif progress.matches:
            first = progress.matches[0]
            self.details.setPlainText(
                f"{first.rule} matches {first.root.name}, outlined in the graph. Press F10 to step."
            )
        else:
            self.details.setPlainText("No rule matches anywhere.")


def _verdict(row: _Row) -> str:
    return f"{_SIGNS[row[1].verdict]} {row[1].verdict}" if row[1] else ""


def _details(step: Step) -> str:
    theme, check = look.theme(), step.check
    verdict = f'<b style="color: {theme.accents[check.verdict]}">{check.verdict}</b>'
    rows, cells = check.example.rows() if check.example else [], ""
    for number, (name, text) in enumerate(rows):
        colour = theme.faint if number < len(rows) - 2 else theme.ink  # the last two are the results
        cells += f'<tr><td style="color: {colour}; padding-right: 14px">{escape(name)}</td>'
        cells += f'<td style="font-family: {look.code_font().family()}">{escape(text)}</td></tr>'
    table = f'<table style="margin-top: 6px" cellspacing="0" cellpadding="1">{cells}</table>'
    return f'<p style="margin: 0">{verdict}: {escape(check.reason)}</p>{table}'
