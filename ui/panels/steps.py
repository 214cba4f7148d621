"""Shows the timeline of the steps taken, each with its verdict, and the counter-example of the current one."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QLabel, QSlider, QSplitter, QTextBrowser, QToolButton, QWidget

from explorer.formatting import bindings_text, op_label, shortened
from explorer.session.model.progress import Progress
from explorer.session.workspace import Workspace
from ui.panels.verdicts import check_html, verdict_text, verdict_width
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from explorer.rewriting.trace import Step

_Row = tuple[int, "Step | None"]  # A row has a position, where 0 is before the first step.
_PAGE = 100  # The table has a page of so many steps and those beside it. The slider reaches the rest.


class StepsPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        columns = [
            Column("#", 44, lambda row: str(row[0] or ""), colour=self._fade),
            Column("Rule", 200, lambda row: row[1].rule if row[1] else "(as read)", colour=self._fade),
            Column(
                "Verdict",
                verdict_width(self),
                lambda row: verdict_text(row[1].verdict) if row[1] else "",
                colour=_verdict_colour,
            ),
        ]
        self.table: Table[_Row] = Table(columns, lambda row: self._go_to(row[0]))
        self.table.stretch_column(1)
        self.table.setMinimumWidth(240)
        self.details = QTextBrowser()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Timeline")
        self.slider.valueChanged.connect(self._go_to)
        self.place, self.breakpoints = (QLabel(textFormat=Qt.TextFormat.PlainText) for _ in range(2))
        self.branches = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.branches.setAccessibleName("Branch")
        self.branches.setMaximumWidth(280)
        self.branches.activated.connect(self._switch_branch)
        self.export = QToolButton()
        self.export.setDefaultAction(actions["rewrite.export"])
        actions["rewrite.export"].setIconText("Export test…")
        header = look.row(self.place, self.slider, self.branches, self.breakpoints, self.export, stretched=self.slider)
        look.stack(self, header, look.split(QSplitter(), self.table, self.details, sizes=[360, 560]))
        workspace.events.steps.subscribe(self._refresh)
        workspace.events.breakpoints.subscribe(self._list_breakpoints)

    def _fade(self, row: _Row) -> str | None:
        document = self._workspace.document
        return look.theme().faint if document and row[0] > document.steps.progress.position else None

    def _go_to(self, position: int) -> None:
        if document := self._workspace.document:
            document.steps.go_to(position)

    def _switch_branch(self, branch: int) -> None:
        if document := self._workspace.document:
            document.steps.switch_to(branch)

    def _list_breakpoints(self) -> None:
        targets = self._workspace.document.steps.breakpoints if self._workspace.document else ()
        names = sorted(target if isinstance(target, str) else op_label(target) or target.name for target in targets)
        self.breakpoints.setText(shortened(f"Breaks on {', '.join(names)}", 48) if names else "")

    def _refresh(self) -> None:
        progress = self._workspace.document.steps.progress if self._workspace.document else Progress()
        steps, first = progress.steps, max(0, progress.position // _PAGE - 1) * _PAGE
        positions = range(first, min(len(steps) + 1, first + 3 * _PAGE) if progress.rules else 0)
        self.table.show_rows([(position, steps[position - 1] if position else None) for position in positions])
        self.table.follow(progress.position - first)
        self.place.setText(f"Step {progress.position:,} of {len(steps):,}")
        self.place.setToolTip(f"<nobr>Ops are tried {escape(progress.order)}.</nobr>" if progress.order else "")
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(steps))
            if not self.slider.isSliderDown():
                self.slider.setValue(progress.position)
        self.branches.clear()
        self.branches.addItems(progress.branches)
        self.branches.setCurrentIndex(progress.branch)
        self.branches.setVisible(len(progress.branches) > 1)
        self.export.setVisible(bool(progress.last and progress.last.verdict == "differs"))
        self.details.setHtml(_details(progress))
        self._list_breakpoints()


def _verdict_colour(row: _Row) -> str | None:
    return look.theme().accents[row[1].verdict] if row[1] else None


def _details(progress: Progress) -> str:
    if step := progress.last:
        bound = bindings_text(step.rewrite.match.found.bindings)
        where = escape(f"On {step.op.name} {op_label(step.op)}{f', with {bound}' if bound else ''}")
        return f'{check_html(step.check)}<p style="margin: 6px 0 0 0; color: {look.theme().faint}">{where}</p>'
    if first := next(iter(progress.matches), None):
        offer = f"{first.rule} matches {first.root.name}, outlined in the graph. Press F10 to step."
        return escape(f"{offer} Ops are tried {progress.order}.")
    if progress.warning:
        return escape(f"No rule matches: {progress.warning.message}.")
    return "No rule matches anywhere. Select an op or a rule, and see Why not." if progress.rules else ""
