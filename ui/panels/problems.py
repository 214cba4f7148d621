"""Lists errors and warnings, each with the line that it points at."""

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPlainTextEdit, QSplitter

from explorer.session.workspace import Workspace
from ir.text.source import Problem
from ui.widgets import look
from ui.widgets.table import Column, Table


class ProblemsPanel(QSplitter):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        columns = [
            Column("Kind", 70, lambda p: p.severity, colour=_colour),
            Column("Problem", 200, lambda p: p.message),
        ]
        self.table: Table[Problem] = Table(columns, self._pick)
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setFont(look.code_font())
        look.split(self, self.table, self.details, sizes=[300, 640])
        workspace.events.problems.subscribe(self._refresh)

    def _refresh(self) -> None:
        problems = self._workspace.problems
        self.table.show_rows(problems)
        self.table.follow(0 if problems else None)
        self._describe(problems[0] if problems else None)

    def _describe(self, problem: Problem | None) -> None:
        # Wrapping would separate the caret from its column.
        wrap = QPlainTextEdit.LineWrapMode
        self.details.setLineWrapMode(wrap.NoWrap if problem and problem.excerpt else wrap.WidgetWidth)
        self.details.setPlainText(
            str(problem).replace(f": {problem.severity}: ", f": {problem.severity}:\n", 1) if problem else ""
        )

    def _pick(self, problem: Problem) -> None:
        self._describe(problem)
        document = self._workspace.document
        if document and problem.line and problem.file == document.model.source.name:
            self._workspace.events.line_requested.emit(problem.line)


def _colour(problem: Problem) -> str:
    return look.theme().accents["differs" if problem.severity == "error" else "edge"]
