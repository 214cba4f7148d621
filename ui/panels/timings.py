"""Shows the last run's times as a table, as charts, and beside an earlier run's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QLabel, QStackedWidget, QToolButton, QWidget

from explorer.formatting import duration_text, op_label, results_text
from explorer.session.workspace import Workspace
from explorer.timing import text
from explorer.timing.comparison import Comparison, TimingPair
from ui.panels.charts import RooflineView, TimelineView
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from explorer.running.result import Result
    from explorer.timing.profile import Timing

_PAGES = ("Table", "Timeline", "Roofline", "Side by side")


class TimingsPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._total = 1.0
        self._shown: Result | None = None
        self._comparison: Comparison | None = None
        self.table: Table[Timing] = Table(self._columns(), self._select)
        self.pairs: Table[TimingPair] = Table(_PAIR_COLUMNS, lambda pair: self._select(pair.after))
        for table, column in ((self.table, 0), (self.pairs, 2)):
            table.setSortingEnabled(True)
            table.sortByColumn(column, Qt.SortOrder.DescendingOrder)
        self.timeline, self.roofline = TimelineView(workspace), RooflineView(workspace)
        self.choice, self._pages = QComboBox(), QStackedWidget()
        pages: list[QWidget] = [self.table, self.timeline, self.roofline, self.pairs]
        for title, page in zip(_PAGES, pages, strict=True):
            self.choice.addItem(title)
            self._pages.addWidget(page)
        self.choice.setAccessibleName("View of the timings")
        self.choice.currentIndexChanged.connect(self._show_page)
        self.summary = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        buttons = [QToolButton(), QToolButton()]
        for button, name in zip(buttons, ("run.pin", "run.timings"), strict=True):
            button.setDefaultAction(actions[name])
        look.stack(self, look.row(self.choice, self.summary, *buttons, stretched=self.summary), self._pages)
        workspace.events.result.subscribe(self._refresh)
        workspace.events.selection.subscribe(self._follow)

    def _columns(self) -> list[Column]:
        return [
            Column("Time", 76, lambda t: duration_text(t.seconds), lambda t: t.seconds),
            Column("Spread", 58, text.spread_text, lambda t: t.spread / (t.seconds or 1)),
            Column("Share", 58, lambda t: f"{t.seconds / self._total:.1%} ", lambda t: t.seconds),
            Column("Op", 200, lambda t: f"  {text.op_text(t)}", tip=_members),
            Column("Name", 190, text.name_text, tip=text.name_text),
            Column("Result", 120, lambda t: results_text(t.op)),
            Column("GFLOP/s", 70, lambda t: text.giga(t.flops_per_second), lambda t: t.flops_per_second),
            Column("GB/s", 56, lambda t: text.giga(t.bytes_per_second), lambda t: t.bytes_per_second),
            Column("Where", 60, lambda t: f"  {t.where}"),
        ]

    def _select(self, timing: Timing | None) -> None:
        if timing and (document := self._workspace.document):
            document.selection.select([*timing.fused, timing.op], reveal=True)

    def _show_page(self, page: int) -> None:
        self._pages.setCurrentIndex(page)
        self.summary.setText(self._summary())

    def _refresh(self) -> None:
        runs = self._workspace.document.runs if self._workspace.document else None
        result = runs.result if runs else None
        if result is not self._shown:
            self._shown, self.timeline.shown = result, (0, 1)
            self._total = result.seconds if result and result.seconds else 1.0
            self.table.show_rows(result.timings if result else [])
        comparison = runs.history.comparison if runs and result else None
        if comparison is not self._comparison:
            self._comparison = comparison
            self.pairs.show_rows(comparison or [])
        self.summary.setText(self._summary())

    def _summary(self) -> str:
        runs = self._workspace.document.runs if self._workspace.document else None
        if not runs or not runs.result or not runs.history.latest:
            return "Select ops and press F5 to run them. With none selected, the whole function runs."
        if self._pages.currentWidget() is not self.pairs:
            lines = text.total_text(runs.result), text.costs_text(runs.result), *text.caveats(runs.result)
            return "\n".join(line[0].upper() + line[1:] for line in lines)
        if not runs.history.baseline:
            return "Take a step, or choose another device, and run again. Both runs then show here."
        verdict = f", {self._comparison.verdict}" if self._comparison and self._comparison.verdict else ""
        return f"Before: {runs.history.baseline}\nAfter: {runs.history.latest}{verdict}"

    def _follow(self) -> None:
        if not self.table.hasFocus():
            focus = self._workspace.document.selection.focus if self._workspace.document else None
            rows = (row for row, timing in enumerate(self.table.rows) if timing.op is focus or focus in timing.fused)
            self.table.follow(next(rows, None))


def _members(timing: Timing) -> str:
    return ", ".join(f"{op.name} {op_label(op)}" for op in (timing.op, *timing.fused[:40]))


_PAIR_COLUMNS = [
    Column("Before", 76, lambda p: p.cells()[0], lambda p: p.before.seconds if p.before else 0),
    Column("After", 76, lambda p: p.cells()[1], lambda p: p.after.seconds if p.after else 0),
    Column("Change", 84, lambda p: p.cells()[2], lambda p: abs(p.change)),
    Column("", 130, lambda p: f"  {p.remark}"),
    Column("Op", 210, lambda p: text.op_text(p.either)),
    Column("Name", 190, lambda p: text.name_text(p.either)),
    Column("Result", 140, lambda p: results_text(p.either.op)),
]
