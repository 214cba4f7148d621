"""Edits a cell's text, in a view as tall as its lines, with indenting, comments, completion and help."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from PySide6.QtCore import QPoint, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QTextBlock, QTextCursor
from PySide6.QtWidgets import QCompleter, QPlainTextEdit, QToolTip

from explorer.lexers import lexer_of
from explorer.notebook.cells import KINDS, Cell, Json
from explorer.notebook.rendering import terminal_html
from explorer.session.notebooks.notebook import Notebook
from ui.widgets.lines import LinesView

_MOST_LINES = 40  # So many are in view, and a longer cell scrolls.
_MOST_LEXED = 20_000  # Python of up to so many characters is coloured as a whole, so that strings can span lines.
_Key, _Move = Qt.Key, QTextCursor.MoveOperation


@lru_cache(maxsize=8)
def _tokens_by_line(text: str) -> list[list[tuple[int, Any, str]]]:
    lines: list[list[tuple[int, Any, str]]] = [[]]
    column = 0
    for _, token, word in lexer_of("python").get_tokens_unprocessed(text + "\n"):
        for number, part in enumerate(word.split("\n")):
            if number:
                lines.append([])
                column = 0
            lines[-1].append((column, token, part))
            column += len(part)
    return lines


class CellEditor(LinesView):
    left = Signal(int)  # An arrow key has moved out of it, upward or downward.

    def __init__(self, notebook: Notebook, cell: Cell) -> None:
        super().__init__()
        self._notebook, self._cell, self._kind = notebook, cell, cell.kind
        self._completer: QCompleter | None = None
        self._completed_from = 0
        self.setTabChangesFocus(False)
        self.setAccessibleName("Cell")
        if cell.kind == "markdown":
            self.setLineWrapMode(QPlainTextEdit.LineWrapMode.WidgetWidth)
        self.show_lines(cell.source.split("\n"), KINDS[cell.kind][1], is_editable=True, keeps_place=False)
        self.edited.connect(self._commit_edit)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)
        self._fit()

    @property
    def position(self) -> int:
        """Returns the cursor's position in characters, since Qt counts some of them twice."""
        cursor = self.textCursor()
        cursor.movePosition(_Move.Start, QTextCursor.MoveMode.KeepAnchor)
        return len(cursor.selectedText())

    def tokens_of(self, block: QTextBlock) -> Iterable[tuple[int, Any, str]]:
        if self._kind == "python" and len(source := self._cell.source) < _MOST_LEXED:
            return next(iter(_tokens_by_line(source)[block.blockNumber() :]), [])
        return super().tokens_of(block)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, cursor = event.key(), self.textCursor()
        before = self._cell.source[: self.position].rpartition("\n")[2]
        is_completing = self._completer and (popup := self._completer.popup()) and popup.isVisible()
        if is_completing and key in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Tab, _Key.Key_Escape):
            event.ignore()  # The completer takes it.
        elif key == _Key.Key_Tab and before.strip() and not cursor.hasSelection() and self._kind == "python":
            self._ask("complete", self._offer)
        elif key == _Key.Key_Backtab and before.strip() and not cursor.hasSelection() and self._kind == "python":
            self._ask("inspect", self._explain)
        elif key == _Key.Key_Tab and not cursor.hasSelection():
            cursor.insertText(self._indent)
        elif key in (_Key.Key_Tab, _Key.Key_Backtab):
            self.indent(1 if key == _Key.Key_Tab else -1)
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            margin = before[: len(before) - len(before.lstrip())]
            if before.rstrip().endswith((":", "{", "(", "[")):
                margin += self._indent
            cursor.insertText("\n" + margin)
            self.ensureCursorVisible()
        elif key in (_Key.Key_Up, _Key.Key_Down) and not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            if cursor.movePosition(_Move.Up if key == _Key.Key_Up else _Move.Down):
                super().keyPressEvent(event)
            else:
                self.left.emit(-1 if key == _Key.Key_Up else 1)
        else:
            super().keyPressEvent(event)
            if is_completing:
                self._narrow()

    def indent(self, direction: int) -> None:
        pattern = f"^ {{0,{len(self._indent)}}}"
        self._rewrite(lambda lines: [self._indent + t if direction > 0 else re.sub(pattern, "", t) for t in lines])

    def toggle_comment(self) -> None:
        sign = "//" if self._kind in ("mlir", "rules") else "#"

        def toggled(lines: list[str]) -> list[str]:
            if all(line.lstrip().startswith(sign) for line in lines if line.strip()):
                return [re.sub(f"{sign} ?", "", line, count=1) for line in lines]
            return [re.sub(r"(?=\S)", f"{sign} ", line, count=1) for line in lines]

        self._rewrite(toggled)

    @property
    def _indent(self) -> str:
        return "    " if self._kind == "python" else "  "

    def _rewrite(self, change: Callable[[list[str]], list[str]]) -> None:
        """Applies `change` to the whole lines that the selection touches."""
        cursor, find = self.textCursor(), self.document().findBlock
        had_selection = cursor.hasSelection()
        start, last = find(cursor.selectionStart()).position(), find(cursor.selectionEnd())
        cursor.setPosition(start)
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText("\n".join(change(cursor.selectedText().split("\u2029"))))
        if had_selection:
            cursor.setPosition(start, QTextCursor.MoveMode.KeepAnchor)
        self.setTextCursor(cursor)

    def _commit_edit(self) -> None:
        self._notebook.book.edit(self._cell, self.edited_text())
        if self._kind != self._cell.kind or self._kind == "python":
            self._kind = self._cell.kind
            self.recolour(KINDS[self._kind][1])

    def _fit(self, *_: object) -> None:
        lines, bar = int(self.document().size().height()), self.horizontalScrollBar()
        edges = 2 * (self.document().documentMargin() + self.frameWidth())
        if bar.maximum():
            edges += bar.sizeHint().height()
        self.setFixedHeight(round(min(lines, _MOST_LINES) * self.fontMetrics().lineSpacing() + edges) + 2)

    def _ask(self, kind: str, then: Callable[[Json], None]) -> None:
        """Asks the kernel about the text at the cursor. An answer that comes after that has changed is dropped."""
        state = self._cell.source, self.position

        def take(reply: Json) -> None:
            is_there = self._cell in self._notebook.book.cells and self._cell is self._notebook.book.current
            if is_there and reply["status"] == "ok" and state == (self._cell.source, self.position):
                then(reply)

        self._notebook.executor.request(kind, *state, take)

    def _offer(self, reply: Json) -> None:
        self._completed_from = reply["cursor_start"]
        if len(reply["matches"]) == 1:
            self._complete(reply["matches"][0])
        elif reply["matches"]:
            if not self._completer:
                self._completer = QCompleter(self)
                self._completer.setWidget(self)
                self._completer.activated[str].connect(self._complete)  # type: ignore[index]
            self._completer.setModel(QStringListModel(reply["matches"], self._completer))
            self._narrow()

    def _narrow(self) -> None:
        completer = self._completer
        if completer and (popup := completer.popup()):
            completer.setCompletionPrefix(self._cell.source[self._completed_from : self.position])
            if self.position < self._completed_from:
                popup.hide()
            else:
                completer.complete(self.cursorRect().adjusted(0, 0, 280, 0))
                popup.setCurrentIndex(completer.completionModel().index(0, 0))

    def _complete(self, word: str) -> None:
        cursor = self.textCursor()
        cursor.movePosition(_Move.Left, QTextCursor.MoveMode.KeepAnchor, self.position - self._completed_from)
        cursor.insertText(word)

    def _explain(self, reply: Json) -> None:
        lines = reply["data"].get("text/plain", "There is no help on this.").split("\n")
        place = self.mapToGlobal(self.cursorRect().bottomLeft() + QPoint(0, 4))
        html = terminal_html("\n".join(lines[:30]))
        QToolTip.showText(place, f"<qt>{html}</qt>", self)
