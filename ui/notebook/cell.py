"""Shows one cell, with its count, its text and its outputs."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from explorer.notebook.cells import Cell
from explorer.notebook.rendering import parts_of
from explorer.session.notebooks.notebook import Notebook
from ui.notebook.editor import CellEditor
from ui.notebook.outputs import OutputsView
from ui.widgets import look

_GUTTER = 44


class CellView(QWidget):
    def __init__(self, notebook: Notebook, cell: Cell) -> None:
        super().__init__()
        self.cell, self._book = cell, notebook.book
        self.editor, self.outputs = CellEditor(notebook, cell), OutputsView(is_prose=cell.kind == "markdown")
        self.outputs.opened.connect(self._edit_prose)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(_GUTTER, 5, 8, 5)
        layout.setSpacing(4)
        layout.addWidget(self.editor)
        layout.addWidget(self.outputs)
        self._version, self._gutter = -1, ("", False)
        self.render_prose()
        self.follow()

    def edit(self) -> None:
        if self.cell.kind == "markdown":
            self.outputs.hide()
            self.editor.show()
        self.editor.setFocus()

    def _edit_prose(self) -> None:
        if self.cell.kind == "markdown":
            self.edit()

    def render_prose(self) -> None:
        if self.cell.kind == "markdown" and self.cell.source.strip():
            self.outputs.show_parts(list(parts_of(self.cell)))
            self.editor.hide()
            self.outputs.show()

    def follow(self) -> None:
        cell = self.cell
        if cell.is_code and self._version != cell.output_version:
            self._version = cell.output_version
            self.outputs.show_parts(list(parts_of(cell)))
            self.outputs.setVisible(bool(cell.outputs))
        number = "*" if cell.state else cell.data.get("execution_count") or " "
        count = f"[{number}]" if cell.is_code else ""
        if self._gutter != (count, cell is self._book.current):
            self._gutter = count, cell is self._book.current
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        (count, is_current), theme = self._gutter, look.theme()
        with QPainter(self) as painter:
            if is_current:
                painter.fillRect(2, 5, 4, self.height() - 10, QColor(theme.accents["selected"]))
            painter.setPen(QColor(theme.faint))
            painter.setFont(self.editor.font())
            painter.drawText(0, 10, _GUTTER - 3, 20, Qt.AlignmentFlag.AlignRight, count)
