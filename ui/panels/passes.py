"""Lists another compiler's passes. A click shows what one changed, and a double click opens its dump."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QSlider, QSplitter, QTextBrowser, QToolButton, QWidget

from explorer.session.tabs import comparing
from explorer.session.workspace import Workspace
from ui.panels.verdicts import check_html, verdict_text
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass


class PassesPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        columns = [
            Column("#", 40, lambda each: str(each.number)),
            Column(
                "Dump", 210, lambda each: each.name, colour=lambda each: None if each.changed else look.theme().faint
            ),
            Column("Changes", 90, _changes),
            Column("Verdict", 80, _verdict, colour=lambda each: look.theme().accents[each.verdict]),
        ]
        self.table: Table[Pass] = Table(
            columns,
            partial(comparing.show_pass, workspace.tabs),
            lambda each: comparing.show_pass(workspace.tabs, each, as_diff=False),
        )
        self.details = QTextBrowser()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Passes")
        self.slider.valueChanged.connect(lambda row: comparing.show_pass(workspace.tabs, self.table.rows[row]))
        self.unchanged = QCheckBox()
        self.unchanged.toggled.connect(self._refresh)
        self.search = QToolButton()
        self.search.setDefaultAction(actions["rewrite.passes.search"])
        actions["rewrite.passes.search"].setIconText("Find the first that changes the results")
        header = look.row(self.slider, self.unchanged, self.search, stretched=self.slider)
        look.stack(self, header, look.split(QSplitter(), self.table, self.details, sizes=[520, 400]))
        workspace.events.passes.subscribe(self._refresh)

    def _refresh(self) -> None:
        passes = self._workspace.document.passes if self._workspace.document else None
        if not (passes and (timeline := passes.timeline)):
            self.table.show_rows([])
            return
        rows, current = timeline.every_pass if self.unchanged.isChecked() else timeline.passes, passes.current
        self.unchanged.setText(f"Show the {len(timeline.every_pass) - len(timeline.passes):,} unchanged")
        self.table.show_rows(rows)
        self.table.follow(rows.index(current) if current in rows else None)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(max(0, len(rows) - 1))
            if not self.slider.isSliderDown():
                self.slider.setValue(rows.index(current) if current in rows else 0)
        hint = passes.finding or "Click a pass to see what it changed. Double-click to open its dump."
        check = check_html(current.check) if current and _verdict(current) else ""
        self.details.setHtml(f'<p style="margin: 0 0 6px 0">{escape(hint)}</p>{check}')


def _changes(each: Pass) -> str:
    if each.is_first:
        return ""
    return ", ".join(f"@{name}" if name else "the module" for name in each.changed[:6])


def _verdict(each: Pass) -> str:
    return verdict_text(each.verdict) if each.was_checked and not each.is_start else ""
