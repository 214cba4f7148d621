"""Shows the module's text, with its lines marked by the selection and by changes, and hands edits to the document."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QAction, QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from explorer.formatting import SIGNS
from explorer.session.document import Document
from explorer.session.view.source_lines import SourceLines
from explorer.session.workspace import Workspace
from ui.widgets import look
from ui.widgets.folded import FoldedView

_PAUSE = 300  # ms. The graph follows after so long without typing.


class _Gutter(QWidget):
    def __init__(self, source: "SourcePanel") -> None:
        super().__init__(source)
        self._source = source

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, text = look.theme(), self._source.text
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.groups[0]))
            if not text:
                return
            for block, rect in self._source.blocks_in_view():
                mark, number = text.marks.get(block.blockNumber()), text.number(block.blockNumber())
                painter.setPen(QColor(theme.accents[mark] if mark else theme.faint))
                place = QRectF(0, rect.top(), self.width() - 3, rect.height())
                painter.drawText(place, Qt.AlignmentFlag.AlignRight, f"{number or ''}{SIGNS.get(mark or '', ' ')}")


class SourcePanel(FoldedView):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._document: Document | None = None
        self.text: SourceLines | None = None
        self._gutter = _Gutter(self)
        self._pause = QTimer(self, interval=_PAUSE, singleShot=True)
        self._pause.timeout.connect(self._commit_edit)
        self.edited.connect(self._pause.start)
        self.setAccessibleName("Source")
        self.updateRequest.connect(lambda *_: self._gutter.update())
        workspace.events.leaving.subscribe(self._commit_pending_edit)
        workspace.events.line_requested.subscribe(self.show_line)
        workspace.events.text.subscribe(self._follow_text)
        workspace.events.selection.subscribe(self._follow_selection)

    def show_line(self, number: int) -> None:
        self.show_row(self.text.row_of(number) if self.text else None)

    def _commit_pending_edit(self) -> None:
        if self._pause.isActive():
            self._commit_edit()

    def _commit_edit(self) -> None:
        self._pause.stop()
        if self.text and self._document and self._document.storage:
            self._document.storage.edit(self.unfolded_text(), self.text.source)

    def _follow_text(self) -> None:
        document = self._workspace.document
        text, storage = (document.listing.text, document.storage) if document else (None, None)
        is_same_document = document is self._document and self.text is not None
        self._document = document
        is_outdated = bool(text and storage and text.source.text != storage.text)
        if text is self.text or (is_same_document and (is_outdated or self._pause.isActive())):
            return
        self.text = text
        if document:
            self.folds = document.listing.folds
        is_editable = bool(text and storage and text.is_verbatim and document and not document.steps.progress.position)
        lines = text.lines if text else [""]
        if text and is_same_document and self._has_own_edit(text):
            lines = self.edited_text().split("\n")  # Folding them anew would move the cursor and end undo.
        # Typing in an outdated text would undo the edits that it does not show yet.
        self.show_lines(lines, text.language if text else "mlir", is_editable and not is_outdated, is_same_document)
        self.setToolTip("" if is_editable else "Only a file's text as it was read, before any step, can be edited.")
        digits = len(str(text and text.last_number))
        self.setViewportMargins(self.fontMetrics().horizontalAdvance("9") * (digits + 2), 0, 0, 0)
        self._place_gutter()
        if text and not self.hasFocus():
            self.show_row(min(text.marks, default=None if is_same_document else text.start))
            self._follow_selection()

    def _has_own_edit(self, text: SourceLines) -> bool:
        has_history = self.document().isUndoAvailable() or self.document().isRedoAvailable()
        is_alike = has_history and text.is_verbatim and self.blockCount() == len(text.lines)
        return is_alike and self.unfolded_text() == text.source.text

    def _follow_selection(self) -> None:
        document = self._workspace.document
        ops = document.drawing.outline.ops_of(document.selection.focus) if document and document.selection.focus else []
        self.show_row(self.text.first_row(ops) if self.text and not self.hasFocus() else None)

    def _pick(self) -> None:
        """Selects the ops on the lines that the cursor covers."""
        if self.text and self._document and not self._pause.isActive():
            cursor = self.textCursor()
            first, last = (
                self.document().findBlock(at).blockNumber() for at in (cursor.selectionStart(), cursor.selectionEnd())
            )
            self._document.selection.select(
                dict.fromkeys(filter(None, map(self.text.op_at, range(first, last + 1)))), reveal=True
            )

    def _place_gutter(self) -> None:
        frame = self.contentsRect()
        self._gutter.setGeometry(frame.left(), frame.top(), self.viewportMargins().left(), self.viewport().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if (text := self.text) and (document := self._workspace.document):
            washes = look.theme().washes
            with QPainter(self.viewport()) as painter:
                for block, rect in self.blocks_in_view():
                    row = block.blockNumber()
                    state = "selected" if text.op_at(row) in document.selection.ops else text.marks.get(row)
                    if state:
                        painter.fillRect(
                            QRectF(0, rect.top(), self.viewport().width(), rect.height()), QColor(washes[state])
                        )
        super().paintEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._place_gutter()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self._pick()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.textCursor().blockNumber()
        super().keyPressEvent(event)
        if self.textCursor().blockNumber() != row:
            self._pick()
