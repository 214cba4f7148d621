"""Lists another compiler's passes. A click shows what one changed, and a double click opens its dump."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSlider, QSplitter, QTextBrowser, QWidget

from explorer.formatting import listed
from explorer.session.rewriting.passes import Passes
from explorer.session.tabs import pass_tabs
from explorer.session.workspace import Workspace
from ui.panels.verdicts import check_html, verdict_text, verdict_width
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass

_HINT = "Click a pass to see what it changed, or double-click to open its dump. F7 takes the selection to the next."
_WITH_FLAG = re.compile(r"(After|Before) \S+ \(([\w-]+)\)")
_DUMP, _CHANGES = 1, 2  # These are the numbers of columns.
_LEAST_TABLE_WIDTH, _LEAST_WIDTH_FOR_CHANGES = 280, 680
_VERDICTS = ("", "differs", "edge", "unchecked", "same")


class PassesPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace, self._html = workspace, ""
        columns = [
            Column("#", 44, lambda each: str(each.number)),
            Column("Dump", 230, _short_name, colour=_fade, tip=lambda each: each.title),
            Column("Changes", 70, _changes, tip=_changes),
            Column("Verdict", verdict_width(self), _verdict, colour=lambda each: look.theme().accents[each.verdict]),
        ]
        show = partial(pass_tabs.show_pass, workspace.tabs)
        self.table: Table[Pass] = Table(columns, show, partial(show, as_diff=False))
        self.table.stretch_column(_DUMP)
        self.table.setMinimumWidth(_LEAST_TABLE_WIDTH)
        self.details = QTextBrowser()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Passes")
        self.slider.valueChanged.connect(lambda row: show(self.table.rows[row]))
        self.words = QLineEdit(placeholderText="pass or @function", clearButtonEnabled=True)
        self.words.setAccessibleName("Filter the passes")
        self.words.setFixedWidth(140)
        self.words.textChanged.connect(lambda words: self._narrow(words=words))
        self.verdict = QComboBox()
        self.verdict.setAccessibleName("Verdict")
        self.verdict.addItems([verdict or "Any verdict" for verdict in _VERDICTS])
        self.verdict.activated.connect(lambda index: self._narrow(verdict=_VERDICTS[index]))
        self.unchanged = QCheckBox()
        self.unchanged.toggled.connect(lambda is_on: self._narrow(with_unchanged=is_on))
        self.touching, self.search, self.reduce = (
            look.button(actions[f"rewrite.passes.{name}"]) for name in ("touching", "search", "reduce")
        )
        filters = (self.words, self.verdict, self.touching, self.unchanged)
        tools = look.row(*filters, self.slider, self.search, self.reduce, stretched=self.slider, spacing=6)
        look.stack(self, tools, look.split(QSplitter(), self.table, self.details, sizes=[500, 420]))
        workspace.events.passes.subscribe(self._refresh)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.table.setColumnHidden(_CHANGES, self.width() < _LEAST_WIDTH_FOR_CHANGES)

    @property
    def _passes(self) -> Passes | None:
        return self._workspace.document.passes if self._workspace.document else None

    def _narrow(self, **fields: object) -> None:
        if self._passes:
            self._passes.narrow(**fields)

    def _refresh(self) -> None:
        passes = self._passes
        if not passes:
            self.table.show_rows([])
            return
        timeline = passes.timeline
        rows = passes.listed
        row = rows.index(passes.current) if passes.current in rows else None
        self.table.show_rows(rows)
        self.table.follow(row)
        with QSignalBlocker(self.slider), QSignalBlocker(self.words), QSignalBlocker(self.unchanged):
            unchanged = len(timeline.every_pass) - len(timeline.passes) if timeline else 0
            self.unchanged.setText(f"{unchanged:,} unchanged")
            self.unchanged.setChecked(passes.filter.with_unchanged)
            self.verdict.setCurrentIndex(_VERDICTS.index(passes.filter.verdict))
            if self.words.text() != passes.filter.words:
                self.words.setText(passes.filter.words)
            self.slider.setMaximum(max(0, len(rows) - 1))
            if not self.slider.isSliderDown():
                self.slider.setValue(row or 0)
        self.reduce.setVisible(passes.culprit is not None)
        if (html := _details(passes, bool(rows))) != self._html:
            self._html = html
            self.details.setHtml(html)


def _details(passes: Passes, has_rows: bool) -> str:
    current = passes.current
    divergence = passes.divergence if current is passes.culprit else None
    lines = [passes.finding, f"{divergence}." if divergence else "", passes.following.note]
    if divergence and passes.following.trail and passes.following.trail.start is current:
        lines.pop()  # The divergence has said what became of the op.
    if progress := passes.progress:
        lines[0] = "Checked {:,} of {:,} passes. Shift+F5 cancels.".format(*progress)
    if passes.given_inputs:  # They are kept between launches, so the user may have forgotten them.
        lines.append(f"You set {listed(passes.given_inputs)} for this check. Ctrl+F5 changes the inputs.")
    if passes.filter.only_touching and not passes.following.trail:
        lines.append("Select an op to list the passes that touched it.")
    elif passes.filter.only_touching and not passes.following.has_all_touches:
        lines.append("These are the passes found so far.")
    elif not has_rows and passes.timeline and passes.timeline.every_pass:
        lines.append("No pass fits the filter.")
    html = _heading(passes)
    html += "".join(f'<p style="margin: 0 0 6px 0">{escape(line)}</p>' for line in [*filter(None, lines)] or [_HINT])
    if current and _verdict(current):
        html += check_html(current.check, with_example=not divergence)
    return html


def _heading(passes: Passes) -> str:
    """Names the log with its folder, as two builds often give their logs one name."""
    path, place = Path(passes.source), ""
    if passes.source and not passes.source.startswith("<"):
        place = f"in {path.absolute().parent.name}" if path.exists() else "as it was before it was deleted"
    faint = f'<span style="color: {look.theme().faint}">{escape(place)}</span>'
    return f'<p style="margin: 0 0 4px 0"><b>{escape(passes.name)}</b> {faint}</p>'


def _short_name(each: Pass) -> str:
    """Names a pass by its flag, if its dump gives one, since that is shorter and is what the user typed."""
    named = _WITH_FLAG.match(each.title)
    return " ".join(named.groups()) if named and not each.has_failed else each.title


def _fade(each: Pass) -> str | None:
    return None if each.changed else look.theme().faint


def _changes(each: Pass) -> str:
    if each.is_first:
        return ""
    return ", ".join(f"@{name}" if name else "the module" for name in each.changed[:6])


def _verdict(each: Pass) -> str:
    return verdict_text(each.verdict) if each.was_checked and not each.is_start else ""
