"""Offers a list that narrows as you type, for the command palette and any other choice among many."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QFrame, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from ui.widgets import look


class Chooser(QFrame):
    """A Chooser calls the function of the choice that is taken. A tab in a title starts its second column."""

    def __init__(self, window: QWidget, prompt: str, choices: Mapping[str, Callable[[], object]]) -> None:
        super().__init__(window, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self._choices = choices
        self._titles: list[str] = []
        self.query, self.list = QLineEdit(placeholderText=prompt), QTreeWidget(columnCount=2)
        look.style_as_table(self.list, (420,))
        self.list.setHeaderHidden(True)
        look.stack(self, self.query, self.list)
        self.query.textChanged.connect(self._narrow)
        self.query.returnPressed.connect(self._take)
        self.query.installEventFilter(self)
        self.list.itemClicked.connect(self._take)
        self.resize(580, 360)
        self.move(window.mapToGlobal(QPoint((window.width() - self.width()) // 2, 60)))
        self._narrow("")
        self.query.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_move = isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down)
        return is_move and QApplication.sendEvent(self.list, event)

    def _narrow(self, query: str) -> None:
        self._titles = [
            title for title in self._choices if all(word in title.lower() for word in query.lower().split())
        ]
        self.list.clear()
        self.list.addTopLevelItems([QTreeWidgetItem(title.split("\t")) for title in self._titles])
        self.list.setCurrentIndex(self.list.model().index(0, 0))

    def _take(self, *_: object) -> None:
        if (row := self.list.currentIndex().row()) >= 0:
            self.close()
            self._choices[self._titles[row]]()
