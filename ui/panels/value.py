"""Shows one value in full, a matrix of it at a time, as a table and as a heat map."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QAction, QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSpinBox, QSplitter, QTableView, QWidget

from explorer.formatting import element_text
from explorer.session.workspace import Workspace
from ui.widgets import look

if TYPE_CHECKING:
    from explorer.running.slices import Slice

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class _Cells(QAbstractTableModel):
    shown: Slice | None = None
    colours: list[QColor]

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return self.shown.matrix.shape[0] if self.shown and not parent.isValid() else 0

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return self.shown.matrix.shape[1] if self.shown and not parent.isValid() else 0

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return section if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        at = index.row(), index.column()
        if self.shown and role == Qt.ItemDataRole.DisplayRole:
            return element_text(self.shown.matrix[at], 5)
        if self.shown and role == Qt.ItemDataRole.BackgroundRole:
            return self.colours[self.shown.levels[at]]
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None


class _HeatMap(QWidget):
    def __init__(self, table: QTableView) -> None:
        super().__init__()
        self.image, self._table = QImage(), table
        self.setMinimumWidth(120)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self.image)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        model, at = self._table.model(), event.position()
        row, column = at.y() / self.height() * model.rowCount(), at.x() / self.width() * model.columnCount()
        self._table.setCurrentIndex(model.index(math.floor(row), math.floor(column)))


class ValuePanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace, self._cells = workspace, _Cells()
        self._shown: object = None
        self.choice = QComboBox()
        self.summary = QLabel("Run, select an op, and press F4.", textFormat=Qt.TextFormat.PlainText)
        self.summary.setMinimumWidth(1)  # In a narrow window it is cut short, and the controls are not.
        self.positions: list[QSpinBox] = []
        self.table = QTableView()
        self.table.setModel(self._cells)
        self.table.setAccessibleName("Value")
        self.table.horizontalHeader().setDefaultSectionSize(84)
        self.table.verticalHeader().setDefaultSectionSize(20)
        self.heat_map = _HeatMap(self.table)
        header, body = QWidget(), QSplitter()
        self._bar = QHBoxLayout(header)
        self._bar.setContentsMargins(3, 2, 3, 2)
        self._bar.addWidget(self.choice)
        self._bar.addWidget(self.summary, 1)
        body.addWidget(self.table)
        body.addWidget(self.heat_map)
        body.setSizes([700, 240])
        look.stack(self, header, body)
        self.choice.activated.connect(self._choose)
        workspace.events.result.subscribe(self._refresh)

    def _values(self) -> dict[str, Any]:
        return self._workspace.document.runs.values if self._workspace.document else {}

    def _refresh(self) -> None:
        if (self._values() or None) is not self._shown:
            self._shown = self._values() or None
            self.choice.clear()
            self.choice.addItems(list(self._values()))
            self._choose()

    def _choose(self) -> None:
        for box in self.positions:
            box.deleteLater()
        array = self._values().get(self.choice.currentText())
        sizes = array.shape[:-2] if array is not None else ()
        self.positions = [
            QSpinBox(prefix=f"axis {axis}: ", maximum=max(size - 1, 0)) for axis, size in enumerate(sizes)
        ]
        for place, box in enumerate(self.positions, 1):
            self._bar.insertWidget(place, box)
            box.valueChanged.connect(self._show_slice)
        self._show_slice()

    def _show_slice(self) -> None:
        from explorer.running.slices import LEVELS, Slice

        array, theme = self._values().get(self.choice.currentText()), look.theme()
        shown = None if array is None else Slice(array, [box.value() for box in self.positions])
        self._cells.beginResetModel()
        colours = [*(theme.heat_colour(level / (LEVELS - 1)) for level in range(LEVELS)), theme.accents["selected"]]
        self._cells.shown, self._cells.colours = shown, list(map(QColor, colours))
        self._cells.endResetModel()
        self.heat_map.image = QImage()
        if shown and shown.matrix.size:
            height, width = shown.levels.shape
            self.heat_map.image = QImage(shown.levels.data, width, height, width, QImage.Format.Format_Indexed8).copy()
            self.heat_map.image.setColorTable([colour.rgb() for colour in self._cells.colours])
        self.heat_map.update()
        self.summary.setText(str(shown.preview) if shown else "Run, select an op, and press F4.")
