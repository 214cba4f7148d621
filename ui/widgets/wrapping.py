"""Lays out a panel's tools in a row that goes on in further lines, so that the panel fits a narrow window."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtWidgets import QLayout, QLayoutItem, QWidget

_LINE_GAP = 2
_LEAST_STRETCHED = 40  # A slider or a field is of no use in fewer pixels.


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
        return QSize(self._width(shown), _height(shown)).grownBy(self.contentsMargins())

    def minimumSize(self) -> QSize:
        return QSize(_LEAST_STRETCHED, self.sizeHint().height())

    def setGeometry(self, rect: QRect) -> None:
        super().setGeometry(rect)
        room = rect.marginsRemoved(self.contentsMargins())
        top = room.top()
        for line in self._lines(room.width()):
            left, spare = room.left(), max(0, room.width() - self._width(line))
            for item in line:
                width = self._wanted(item) + (spare if item.widget() is self._stretched else 0)
                item.setGeometry(QRect(left, top, min(width, room.width()), _height(line)))
                left += width + self.spacing()
            top += _height(line) + _LINE_GAP

    def _lines(self, width: int) -> list[list[QLayoutItem]]:
        lines: list[list[QLayoutItem]] = [[]]
        for item in self._items:
            if not item.isEmpty():
                if lines[-1] and self._width([*lines[-1], item]) > width:
                    lines.append([])
                lines[-1].append(item)
        return lines

    def _width(self, line: list[QLayoutItem]) -> int:
        return sum(map(self._wanted, line)) + self.spacing() * max(0, len(line) - 1)

    def _wanted(self, item: QLayoutItem) -> int:
        if item.widget() is self._stretched:
            return max(item.minimumSize().width(), _LEAST_STRETCHED)
        return item.sizeHint().width()


def _height(line: list[QLayoutItem]) -> int:
    return max((item.sizeHint().height() for item in line), default=0)
