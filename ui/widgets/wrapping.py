"""Lays out a panel's tools in a row that goes on in further lines, so that the panel fits a narrow window."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtWidgets import QLayout, QLayoutItem, QWidget

_LINE_GAP = 2
_LEAST_STRETCHED = 40  # A slider or a field is of no use in fewer pixels.
_LEAST_WRAPPED = 240  # A label that wraps its text makes do with so many.
_Line = list[tuple[QLayoutItem, int]]  # Each item comes with its width.


class WrappingRow(QLayout):
    """A WrappingRow gives each widget the width that it asks for, and the rest of its line to the `stretched` one."""

    def __init__(self, holder: QWidget, stretched: QWidget) -> None:
        super().__init__(holder)
        self._stretched = stretched
        self._items: list[QLayoutItem] = []

    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    def expandingDirections(self) -> Qt.Orientation:
        return Qt.Orientation.Horizontal

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        margins = self.contentsMargins()
        heights = [_height(line) for line in self._lines(width - margins.left() - margins.right())]
        return margins.top() + sum(heights) + _LINE_GAP * (len(heights) - 1) + margins.bottom()

    def sizeHint(self) -> QSize:
        shown = [item for item in self._items if not item.isEmpty()]
        height = max((item.sizeHint().height() for item in shown), default=0)
        return QSize(self._width(shown), height).grownBy(self.contentsMargins())

    def minimumSize(self) -> QSize:
        height = max((item.minimumSize().height() for item in self._items), default=0)
        return QSize(_LEAST_STRETCHED, height).grownBy(self.contentsMargins())

    def setGeometry(self, rect: QRect) -> None:
        super().setGeometry(rect)
        room = rect.marginsRemoved(self.contentsMargins())
        top = room.top()
        for line in self._lines(room.width()):
            left = room.left()
            for item, width in line:
                item.setGeometry(QRect(left, top, width, _height(line)))
                left += width + self.spacing()
            top += _height(line) + _LINE_GAP

    def _lines(self, width: int) -> list[_Line]:
        lines: list[list[QLayoutItem]] = [[]]
        for item in self._items:
            if not item.isEmpty():
                if lines[-1] and self._width([*lines[-1], item]) > width:
                    lines.append([])
                lines[-1].append(item)
        return [self._filled(items, width) for items in lines]

    def _filled(self, items: list[QLayoutItem], width: int) -> _Line:
        spare = max(0, width - self._width(items))
        extras = [spare if item.widget() is self._stretched else 0 for item in items]
        return [(item, min(self._wanted(item) + extra, width)) for item, extra in zip(items, extras, strict=True)]

    def _width(self, line: list[QLayoutItem]) -> int:
        return sum(map(self._wanted, line)) + self.spacing() * max(0, len(line) - 1)

    def _wanted(self, item: QLayoutItem) -> int:
        if item.hasHeightForWidth():
            return min(item.sizeHint().width(), _LEAST_WRAPPED)
        if item.widget() is self._stretched:
            return max(item.minimumSize().width(), _LEAST_STRETCHED)
        return item.sizeHint().width()


def _height(line: _Line) -> int:
    """Returns the height of a line, in which a label may wrap its own text."""
    heights = (
        item.heightForWidth(width) if item.hasHeightForWidth() else item.sizeHint().height() for item, width in line
    )
    return max(heights, default=0)
