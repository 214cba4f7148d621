"""Shows a notebook's cells in a column. With the focus on the page itself, and not in a cell, keys are commands."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPalette, QTextCursor
from PySide6.QtWidgets import QApplication, QFrame, QScrollArea, QVBoxLayout, QWidget

from explorer.notebook.cell_list import CellList
from explorer.notebook.cells import Cell
from explorer.session.notebooks.notebook import Notebook
from explorer.session.notebooks.notebooks import Notebooks
from ui.notebook.cell import CellView

_SLICE = 0.008  # Cells' views are made for so many seconds at a time, and for longer as laying them out costs more.
_PAUSE = 25  # ms. Changes are gathered for so long.

Keymap = Mapping[str, Callable[["Page"], object]]


class Page(QScrollArea):
    notebook: Notebook
    book: CellList

    def __init__(self, notebooks: Notebooks, notebook: Notebook, command_keys: Keymap, edit_keys: Keymap) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.notebooks, self.notebook, self.book = notebooks, notebook, notebook.book
        self.views: dict[Cell, CellView] = {}
        self._order: list[Cell] = []  # This is the order in which the column has them.
        self._revealed: Cell | None = self.book.current
        self._command_keys, self._edit_keys, self._last_key = command_keys, edit_keys, ""
        column = QWidget()
        self.setWidget(column)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Notebook")
        self._column = QVBoxLayout(column)
        self._column.setContentsMargins(0, 4, 0, 160)
        self._column.setSpacing(0)
        self._column.addStretch()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.follow)
        self.installEventFilter(self)
        QApplication.instance().focusChanged.connect(self._follow_focus)  # type: ignore[union-attr]
        self.follow()

    @property
    def is_complete(self) -> bool:
        return not self._timer.isActive()

    @property
    def current(self) -> CellView:
        self.follow()
        return self.views[self.book.current]

    def follow_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(_PAUSE)

    def follow(self) -> None:
        self._timer.stop()
        cells, deadline = self.book.cells, time.perf_counter() + _SLICE * (1 + len(self.views) / 100)
        for cell in self.views.keys() - set(cells):
            if self.views[cell].isAncestorOf(QApplication.focusWidget() or self):
                self.setFocus()
            self.views[cell].hide()
            self._column.removeWidget(self.views[cell])
            self.views.pop(cell).deleteLater()
            self._order.remove(cell)
        for cell in (cell for cell in (self.book.current, *cells) if cell not in self.views):
            self.views[cell] = self._view_of(cell)
            if time.perf_counter() > deadline:
                self._timer.start(0)
                break
        for number, cell in enumerate(cell for cell in cells if cell in self.views):
            if self._order[number : number + 1] != [cell]:
                self._order = [*self._order[:number], cell, *(c for c in self._order[number:] if c is not cell)]
                self._column.insertWidget(number, self.views[cell])
                self.views[cell].show()
                if cell is self.book.current and number:
                    self._revealed = None
            self.views[cell].follow()
        if self._revealed is not self.book.current:
            self._revealed = self.book.current
            QTimer.singleShot(_PAUSE, self, self._reveal)  # It must be laid out first.

    def run(self, then: str = "stay") -> None:
        """Runs the current cell, and then does as `then` says: "stay", "advance" or "insert"."""
        view, book = self.current, self.book
        self.setFocus()
        view.render_prose()
        self.notebook.executor.run([view.cell])
        if then == "insert" or (then == "advance" and view.cell is book.cells[-1]):
            book.insert([Cell.new()])
            self.current.edit()
        elif then == "advance":
            book.go_to(book.index + 1)

    def copy(self) -> None:
        self.notebooks.clipboard = self.book.current.copy()

    def paste(self) -> None:
        if self.notebooks.clipboard:
            self.book.insert([self.notebooks.clipboard.copy()])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Handles the page's keys, and claims them, or the window's shortcuts would take some."""
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease:
            return False
        key = QKeySequence(event.keyCombination()).toString().replace("Num+", "").replace("Enter", "Return")
        table = self._command_keys if watched is self else self._edit_keys
        act = table.get(f"{self._last_key}, {key}") or table.get(key)
        if event.type() == QEvent.Type.ShortcutOverride:
            event.setAccepted(bool(act))
        else:
            self._last_key = "" if act else key
            if act:
                act(self)
        return bool(act)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        self._choose(self.childAt(event.position().toPoint()))

    def _view_of(self, cell: Cell) -> CellView:
        view = CellView(self.notebook, cell)
        view.editor.installEventFilter(self)
        view.editor.left.connect(self._cross)
        view.editor.cursorPositionChanged.connect(self._keep_cursor_in_view)
        return view

    def _cross(self, direction: int) -> None:
        if self.book.index + direction in range(len(self.book.cells)):
            self.book.go_to(self.book.index + direction)
            editor, moves = self.current.editor, QTextCursor.MoveOperation
            editor.moveCursor(moves.Start if direction > 0 else moves.End)
            (editor if editor.isVisible() else self).setFocus()

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        self._choose(new)

    def _choose(self, widget: QWidget | None) -> None:
        while widget and not isinstance(widget, CellView):
            widget = widget.parentWidget()
        if isinstance(widget, CellView) and widget.cell in self.book.cells and widget.cell is not self.book.current:
            self._revealed = widget.cell
            self.book.go_to(self.book.cells.index(widget.cell))

    def _keep_cursor_in_view(self) -> None:
        if (view := self.views.get(self.book.current)) and view.editor.hasFocus():
            point = view.editor.mapTo(self._column.parentWidget() or self, view.editor.cursorRect().center())
            self.ensureVisible(0, point.y(), 0, 30)

    def _reveal(self) -> None:
        if view := self.views.get(self.book.current):
            top = view.mapTo(self._column.parentWidget() or self, QPoint()).y()
            self.ensureVisible(0, top + min(view.height(), self.height() // 2), 0, 10)
            self.ensureVisible(0, top, 0, 10)
