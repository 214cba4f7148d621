"""Edits any number of lines. They load in slices and are coloured only in view, so their size never stalls it."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from pygments.styles import get_style_by_name
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QPaintEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextLayout,
)
from PySide6.QtWidgets import QPlainTextEdit

from explorer.graph.theme import DARK
from explorer.lexers import lexer_of
from ui.widgets import look

_FIRST_SLICE, _SLICE = 200, 1500  # lines
_UNCOLOURED = -1  # Any other state of a block tells the style that it was coloured in.


@cache
def _format(token: Any, style: str) -> QTextCharFormat:
    format = QTextCharFormat()
    if colour := get_style_by_name(style).style_for_token(token)["color"]:
        format.setForeground(QColor(f"#{colour}"))
    return format


class LinesView(QPlainTextEdit):
    edited = Signal()  # The user has changed the text.

    def __init__(self) -> None:
        super().__init__(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap, tabChangesFocus=True)
        self.setFont(look.code_font())
        self._lines, self._count = [""], 1  # These are all the lines, and how many the widget holds so far.
        self._language, self._is_editable = "mlir", False
        self._is_own_change = False
        self._wanted_top: int | None = None
        self._loader = QTimer(self, interval=0)
        self._loader.timeout.connect(self._load_slice)
        self.document().contentsChange.connect(self._note_change)

    def show_lines(self, lines: list[str], language: str, is_editable: bool, keeps_place: bool) -> None:
        old, top = self._lines[: self._count], self.verticalScrollBar().value()
        self._lines, self._language, self._is_editable = lines, language, is_editable
        if lines != old:
            self._is_own_change = True
            self.setUndoRedoEnabled(False)
            self._replace(old, lines)
            self._is_own_change = False
            self._wanted_top = top if keeps_place else 0
        elif not keeps_place:
            self.document().clearUndoRedoStacks()  # They belong to another text, which only looks the same.
        self._load_slice(0)

    def edited_text(self) -> str:
        self._lines = self.document().toRawText().replace("\u2028", "\u2029").split("\u2029")
        self._count = len(self._lines)
        return "\n".join(self._lines)

    def show_row(self, row: int | None, top: int | None = None) -> None:
        """Scrolls to a row. `top` becomes the first row in view, if `row` is then in view too."""
        if row is not None and top is not None:
            self._wanted_top = max(top, row + 2 - max(6, self.viewport().height() // self.fontMetrics().lineSpacing()))
            self._scroll()
        elif row is not None:
            in_view = [block.blockNumber() for block, _ in self.blocks_in_view()]
            if row not in in_view[:-1]:
                self._wanted_top = max(0, row - self.viewport().height() // self.fontMetrics().lineSpacing() // 3)
                self._scroll()
        self.viewport().update()

    def blocks_in_view(self) -> Iterator[tuple[QTextBlock, QRectF]]:
        block = self.firstVisibleBlock()
        while block.isValid():
            rect = self.blockBoundingGeometry(block).translated(self.contentOffset())
            if rect.top() > self.viewport().height():
                break
            yield block, rect
            block = block.next()

    def tokens_of(self, block: QTextBlock) -> Iterable[tuple[int, Any, str]]:
        return lexer_of(self._language).get_tokens_unprocessed(block.text())

    def recolour(self, language: str) -> None:
        self._language, block = language, self.document().begin()
        while block.isValid():
            block.setUserState(_UNCOLOURED)
            block = block.next()
        self.viewport().update()

    def _replace(self, old: list[str], lines: list[str]) -> None:
        """Replaces just the lines that differ. After a step or a reload, those are a few in the middle."""
        limit = min(len(lines), len(old)) - 1
        head = next((k for k in range(limit) if lines[k] != old[k]), limit)
        tail = next((k for k in range(limit - head) if lines[-1 - k] != old[-1 - k]), limit - head)
        if max(len(lines), len(old)) - head - tail > _SLICE or old == [""] or self.blockCount() != len(old):
            self._count = min(len(lines), _FIRST_SLICE)
            self.setPlainText("\n".join(lines[: self._count]))
            return
        cursor = QTextCursor(self.document().findBlockByNumber(head))
        last = self.document().findBlockByNumber(len(old) - tail - 1)
        cursor.setPosition(last.position() + last.length() - 1, QTextCursor.MoveMode.KeepAnchor)
        cursor.insertText("\n".join(lines[head : len(lines) - tail]))
        self._count = len(lines)

    def _load_slice(self, size: int = _SLICE) -> None:
        if more := self._lines[self._count : self._count + size]:
            self._is_own_change = True
            cursor = QTextCursor(self.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertText("\n" + "\n".join(more))
            self._count += len(more)
            self._is_own_change = False
        is_whole = self._count == len(self._lines)
        if is_whole:
            self._loader.stop()
        else:
            self._loader.start()
        self.setUndoRedoEnabled(is_whole)
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(
            flags.TextEditorInteraction
            if is_whole and self._is_editable
            else flags.TextSelectableByMouse | flags.TextSelectableByKeyboard
        )
        self._scroll()

    def _scroll(self) -> None:
        """Scrolls to the wanted row, as soon as it has loaded."""
        if self._wanted_top is not None and (self._wanted_top + 100 < self._count or self._count == len(self._lines)):
            self.verticalScrollBar().setValue(self._wanted_top)
            self._wanted_top = None

    def _note_change(self, position: int, removed: int, added: int) -> None:
        for at in (position, position + added):
            self.document().findBlock(at).setUserState(_UNCOLOURED)
        if not self._is_own_change and (removed or added):
            self.edited.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.InsertLineSeparator) and not self.isReadOnly():
            self.insertPlainText("\n")  # Qt's own separator would put two lines in one block, and rows would be off.
            self.ensureCursorVisible()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        style = look.theme().code_style
        state = int(look.theme() is DARK)
        for block in [block for block, _ in self.blocks_in_view() if block.userState() != state]:
            ranges = []
            for start, token, word in self.tokens_of(block):
                span = QTextLayout.FormatRange()
                span.start, span.length, span.format = start, len(word), _format(token, style)
                ranges.append(span)
            self._is_own_change = True
            block.layout().setFormats(ranges)
            self.document().markContentsDirty(block.position(), block.length() - 1)
            self._is_own_change = False
            block.setUserState(state)
        super().paintEvent(event)
