"""Shows any sequence as a flat, sortable table. Only the rows in view are turned into text."""

from collections.abc import Callable, Sequence
from html import escape
from operator import is_
from typing import Any, Generic, NamedTuple, TypeVar

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeView

from ui.widgets import look

T = TypeVar("T")
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_ROLES = {
    getattr(Qt.ItemDataRole, f"{name}Role")
    for name in ("Display", "TextAlignment", "Foreground", "ToolTip", "CheckState")
}
_PLAIN = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemNeverHasChildren
_CHECKABLE = _PLAIN | Qt.ItemFlag.ItemIsUserCheckable


class Column(NamedTuple):
    title: str
    width: int
    text: Callable[[Any], str]
    number: Callable[[Any], float] | None = None  # A column that has this sorts by it, and is aligned right.
    colour: Callable[[Any], str | None] | None = None
    tip: Callable[[Any], str] | None = None
    is_checked: Callable[[Any], bool] | None = None
    toggle: Callable[[Any], object] | None = None


class _RowsModel(QAbstractTableModel):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__()
        self.columns = columns
        self.rows: list[Any] = []

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self.columns[section].title if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in _ROLES:  # A view asks for many roles of every cell, at every paint.
            return None
        column, row = self.columns[index.column()], self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.text(row)
        if role == Qt.ItemDataRole.TextAlignmentRole and column.number:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ForegroundRole and column.colour and (colour := column.colour(row)):
            return QColor(colour)
        if role == Qt.ItemDataRole.ToolTipRole and column.tip:
            return f"<qt>{escape(column.tip(row))}</qt>"
        if role == Qt.ItemDataRole.CheckStateRole and column.is_checked:
            return Qt.CheckState.Checked if column.is_checked(row) else Qt.CheckState.Unchecked
        return None

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return _CHECKABLE if self.columns[index.column()].toggle else _PLAIN

    def setData(self, index: _Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if toggle := self.columns[index.column()].toggle:
            toggle(self.rows[index.row()])
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        key = self.columns[column].number or self.columns[column].text
        self.replace(sorted(self.rows, key=key, reverse=order == Qt.SortOrder.DescendingOrder))

    def replace(self, rows: Sequence[Any]) -> None:
        self.beginResetModel()
        self.rows = list(rows)
        self.endResetModel()


class Table(QTreeView, Generic[T]):
    """A Table calls `picked` when the user moves to a row, and not when the program does."""

    def __init__(
        self, columns: Sequence[Column], picked: Callable[[T], object], activated: Callable[[T], object] | None = None
    ) -> None:
        super().__init__()
        self._model, self._picked, self._is_following = _RowsModel(columns), picked, False
        self.setModel(self._model)
        if activated:
            self.activated.connect(lambda index: activated(self.rows[index.row()]))
        look.style_as_table(self, tuple(column.width for column in columns))

    @property
    def rows(self) -> list[T]:
        return self._model.rows

    def stretch_column(self, column: int) -> None:
        """Has one column take what width the others leave, so that in a narrow table they stay in view."""
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    def show_rows(self, rows: Sequence[T]) -> None:
        if len(rows) == len(self.rows) and all(map(is_, rows, self.rows)):
            self.viewport().update()
            return
        self._model.replace(rows)
        if self.isSortingEnabled():
            self._model.sort(self.header().sortIndicatorSection(), self.header().sortIndicatorOrder())

    def follow(self, row: int | None) -> None:
        self._is_following = True
        self.setCurrentIndex(QModelIndex() if row is None else self._model.index(row, 0))
        self._is_following = False

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if not self._is_following and (indexes := selected.indexes()):
            self._picked(self.rows[indexes[0].row()])
