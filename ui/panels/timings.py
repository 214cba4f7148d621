"""Each op's time in the last run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from explorer.formatting import counted, duration_text, op_label, results_text
from explorer.session.workspace import Workspace
from ui import look
from ui.panels.table import Column, Table

if TYPE_CHECKING:
    from explorer.running.result import Timing


class TimingsPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._total = 1.0
        self._shown: object = None
        columns = [
            Column("Time", 80, lambda t: duration_text(t.seconds), lambda t: t.seconds),
            Column("Share", 64, lambda t: f"{t.seconds / self._total:.1%} ", lambda t: t.seconds),
            Column("Op", 220, lambda t: f"  {t.op.name}"),
            Column("Name", 200, lambda t: op_label(t.op)),
            Column("Result", 160, lambda t: results_text(t.op)),
            Column("Where", 70, lambda t: t.where),
        ]
        self.summary = QLabel(textFormat=Qt.TextFormat.PlainText, margin=3, wordWrap=True)
        self.table: Table[Timing] = Table(columns, self._select)
        self.table.setSortingEnabled(True)
        self.table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
        look.stack(self, self.summary, self.table)
        workspace.events.result.subscribe(self._refresh)
        workspace.events.selection.subscribe(self._follow)

    def _select(self, timing: Timing) -> None:
        if document := self._workspace.document:
            document.select([timing.op], reveal=True)

    def _refresh(self) -> None:
        result = self._workspace.document.result if self._workspace.document else None
        if result is self._shown and self.summary.text():
            return
        self._shown = result
        self._total = (result and result.seconds) or 1.0
        self.table.show_rows(result.timings if result else [])
        self.summary.setText(
            f"{counted(len(result.timings), 'op')} in {duration_text(result.seconds)} on {result.device.description}"
            if result
            else "Select ops and press F5 to run them. With none selected, the whole function runs."
        )

    def _follow(self) -> None:
        if not self.table.hasFocus():
            focus = self._workspace.document.focus if self._workspace.document else None
            self.table.follow(next((row for row, timing in enumerate(self.table.rows) if timing.op is focus), None))
