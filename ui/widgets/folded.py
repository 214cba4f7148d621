"""Edits text whose long lines are folded. A fold's mark is edited and copied as the text that it stands for."""

from typing import NamedTuple

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QTextCursor

from explorer.session.view.folds import Folds
from ir.text.decoding import normalized
from ui.widgets.lines import LinesView

_Move, _Keys, _KEEP = QTextCursor.MoveOperation, QKeySequence.StandardKey, QTextCursor.MoveMode.KeepAnchor
_DELETIONS = {
    _Keys.Backspace: _Move.PreviousCharacter,
    _Keys.Delete: _Move.NextCharacter,
    _Keys.DeleteStartOfWord: _Move.PreviousWord,
    _Keys.DeleteEndOfWord: _Move.NextWord,
}


class _Mark(NamedTuple):
    start: int
    end: int
    text: str


class FoldedView(LinesView):
    """The cursor never rests inside a mark, so typing, pasting or cutting takes all of a mark or none of it."""

    def __init__(self) -> None:
        super().__init__()
        self.folds = Folds()
        self._before_key: int | None = None  # The cursor was here before the key that is being handled.
        self.cursorPositionChanged.connect(self._leave_marks)
        self.selectionChanged.connect(self._leave_marks)

    def unfolded_text(self) -> str:
        return self.folds.unfold(self.edited_text())

    def createMimeDataFromSelection(self) -> QMimeData:
        data = super().createMimeDataFromSelection()
        data.text()  # Qt fills in its formats at the first use, which must come before they are replaced.
        data.clear()
        shown = self.textCursor().selectedText().replace("\u2028", "\n").replace("\u2029", "\n")
        data.setText(self.folds.unfold(shown))
        return data

    def insertFromMimeData(self, source: QMimeData) -> None:
        if source.hasText() and not self.isReadOnly():
            self._leave_marks()  # A drop puts the cursor anywhere.
            self.insertPlainText("\n".join(map(self.folds.fold, normalized(source.text()).split("\n"))))
            self.ensureCursorVisible()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        cursor, move = self.textCursor(), _deletion_by(event)
        if move and not (self.isReadOnly() or cursor.hasSelection()) and self._marks_near(cursor.position()):
            self._delete(cursor, move)
        else:
            self._before_key = cursor.position()
            super().keyPressEvent(event)
            self._before_key = None

    def _delete(self, cursor: QTextCursor, move: QTextCursor.MoveOperation) -> None:
        at, is_forward = cursor.position(), move in (_Move.NextCharacter, _Move.NextWord)
        mark = next((m for m in self._marks_near(at) if at == (m.start if is_forward else m.end)), None)
        if not mark:
            cursor.movePosition(move, _KEEP)
            self._outside_marks(cursor).removeSelectedText()
            return
        cursor.setPosition(mark.start)
        cursor.setPosition(mark.end, _KEEP)
        cursor.insertText(self.folds.without_first(mark.text) if is_forward else self.folds.without_last(mark.text))
        if is_forward:
            cursor.setPosition(mark.start)
        self.setTextCursor(cursor)

    def _leave_marks(self) -> None:
        cursor = self.textCursor()
        mark = self._mark_around(cursor.position())
        if mark and self._before_key in (mark.start, mark.end):  # An arrow key steps over it.
            mode = _KEEP if cursor.hasSelection() else QTextCursor.MoveMode.MoveAnchor
            cursor.setPosition(mark.end if self._before_key == mark.start else mark.start, mode)
        if mark or self._mark_around(cursor.anchor()):
            self.setTextCursor(self._outside_marks(cursor))

    def _outside_marks(self, cursor: QTextCursor) -> QTextCursor:
        """Shrinks a selection so that it gives up any mark that it holds only a part of."""
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        if mark := self._mark_around(start):
            start = mark.end
        if mark := self._mark_around(end):
            end = mark.start
        end = max(start, end)
        anchor, position = (start, end) if cursor.anchor() <= cursor.position() else (end, start)
        cursor.setPosition(anchor)
        cursor.setPosition(position, _KEEP)
        return cursor

    def _mark_around(self, position: int) -> _Mark | None:
        return next((mark for mark in self._marks_near(position) if mark.start < position < mark.end), None)

    def _marks_near(self, position: int) -> list[_Mark]:
        """Returns the marks on that position's line."""
        block = self.document().findBlock(position)
        line, marks = block.text(), []
        for found in self.folds.marks_in(line):
            start = block.position() + len(line[: found.start()].encode("utf-16-le")) // 2  # Qt counts in UTF-16.
            marks.append(_Mark(start, start + len(found[0]), found[0]))
        return marks


def _deletion_by(event: QKeyEvent) -> QTextCursor.MoveOperation | None:
    plain = _Move.PreviousCharacter if event.key() == Qt.Key.Key_Backspace else None
    if event.matches(_Keys.Undo) or event.matches(_Keys.Redo):  # Alt+Backspace is undo on some systems.
        return None
    return next((move for keys, move in _DELETIONS.items() if event.matches(keys)), plain)
