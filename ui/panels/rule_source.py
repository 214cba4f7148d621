"""Shows the text of a rule, with the line that matters now marked."""

import re
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QLabel, QSizePolicy, QTextEdit, QWidget

from explorer.session.workspace import Workspace
from ui.widgets import look
from ui.widgets.lines import LinesView

_BEFORE, _AFTER = 12, 60  # So many lines are shown around the rule.
_WORD = re.compile(r"\(?[\w$:<>]+")


class RuleSourcePanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self.heading = QLabel(margin=4, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.lines = LinesView()
        self.lines.setAccessibleName("Rule")
        look.stack(self, self.heading, self.lines)
        workspace.events.rule_source.subscribe(self._refresh)

    def _refresh(self) -> None:
        diagnostics = self._workspace.document.diagnostics if self._workspace.document else None
        if not (diagnostics and diagnostics.rule and diagnostics.place):
            self.lines.setExtraSelections([])
            self.heading.setText("Pick a rule to see its source.")
            self.lines.show_lines([""], "tablegen", is_editable=False, keeps_place=False)
            return
        rule, place = diagnostics.rule, diagnostics.place
        source, line = place.source, place.line
        start = min(line, rule.place.line) if rule.place.source is source and line - rule.place.line < _AFTER else line
        first = max(source.first_line, start - _BEFORE)
        missing = f". It needs {rule.needs}" if rule.missing else ""
        self.heading.setText(f"{rule.name}, {Path(source.name).name}:{line}{missing}")
        language = "python" if source.name.endswith(".py") else "tablegen"
        self.lines.show_lines(source.lines(first, line + _AFTER), language, is_editable=False, keeps_place=False)
        self._mark(line - first, source.problem(place.offset, "").column - 1, diagnostics.is_failure)
        self.lines.show_row(line - first, top=start - first)

    def _mark(self, row: int, column: int, is_failure: bool) -> None:
        block, theme = self.lines.document().findBlockByNumber(row), look.theme()
        whole, word = QTextEdit.ExtraSelection(), QTextEdit.ExtraSelection()
        background, underline = QTextCharFormat(), QTextCharFormat()
        background.setBackground(QColor(theme.washes["removed" if is_failure else "matched"]))
        background.setProperty(QTextFormat.Property.FullWidthSelection, True)
        underline.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        underline.setUnderlineColor(QColor(theme.accents["differs"]))
        underline.setForeground(QColor(theme.accents["differs"]))
        cursor, found = QTextCursor(block), _WORD.match(block.text(), column)
        cursor.setPosition(block.position() + min(column, len(block.text())))
        cursor.setPosition(
            block.position() + found.end() if found else cursor.position(), QTextCursor.MoveMode.KeepAnchor
        )
        whole.cursor, whole.format, word.cursor, word.format = QTextCursor(block), background, cursor, underline
        self.lines.setExtraSelections([whole, word] if is_failure else [whole])
