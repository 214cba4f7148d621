"""The text of a rule, with the line that matters now marked."""

import re
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor, QTextFormat
from PySide6.QtWidgets import QLabel, QSizePolicy, QTextEdit, QWidget

from explorer.session.workspace import Workspace
from ui import look
from ui.panels.lines import LinesView

_BEFORE, _AFTER = 12, 60  # lines shown around the rule
_WORD = re.compile(r"\(?[\w$:<>]+")


class RuleSourcePanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.heading = QLabel(margin=4, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.lines = LinesView()
        self.lines.setAccessibleName("Rule")
        look.stack(self, self.heading, self.lines)
        workspace.events.rule_source.subscribe(self._refresh)

    def _refresh(self) -> None:
        inquiry = self._workspace.document.inquiry if self._workspace.document else None
        if not (inquiry and (rule := inquiry.rule) and (place := inquiry.place)):
            self.lines.setExtraSelections([])
            self.heading.setText("Pick a rule to see its source.")
            return self.lines.show_lines([""], "tablegen", is_editable=False, keeps_place=False)
        source, line = place.source, place.line
        start = min(line, rule.place.line) if rule.place.source is source and line - rule.place.line < _AFTER else line
        first = max(source.first_line, start - _BEFORE)
        lacks = f". It needs {', '.join(rule.missing)}" if rule.missing else ""
        self.heading.setText(f"{rule.name}, {Path(source.name).name}:{line}{lacks}")
        language = "python" if source.name.endswith(".py") else "tablegen"
        self.lines.show_lines(source.lines(first, line + _AFTER), language, is_editable=False, keeps_place=False)
        self._mark(line - first, source.problem(place.offset, "").column - 1, inquiry.is_failure)
        return self.lines.show_row(line - first, top=start - first)

    def _mark(self, row: int, column: int, is_failure: bool) -> None:
        block, theme = self.lines.document().findBlockByNumber(row), look.theme()
        whole, word = QTextEdit.ExtraSelection(), QTextEdit.ExtraSelection()
        wash, stress = QTextCharFormat(), QTextCharFormat()
        wash.setBackground(QColor(theme.washes["removed" if is_failure else "matched"]))
        wash.setProperty(QTextFormat.Property.FullWidthSelection, True)
        stress.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        stress.setUnderlineColor(QColor(theme.accents["differs"]))
        stress.setForeground(QColor(theme.accents["differs"]))
        cursor, found = QTextCursor(block), _WORD.match(block.text(), column)
        cursor.setPosition(block.position() + min(column, len(block.text())))
        cursor.setPosition(
            block.position() + found.end() if found else cursor.position(), QTextCursor.MoveMode.KeepAnchor
        )
        whole.cursor, whole.format, word.cursor, word.format = QTextCursor(block), wash, cursor, stress
        self.lines.setExtraSelections([whole, word] if is_failure else [whole])
