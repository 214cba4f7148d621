"""Works the Passes tab with the mouse and the keys."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

LEFT, CTRL, SHIFT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


class User:
    def __init__(self, qtbot, window, settle):
        self.qtbot, self.window, self.settle = qtbot, window, settle
        self.panel = window.panels["Passes"]

    def open(self, path):
        self.window.workspace.open([path])
        return self.settle()

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        self.qtbot.mouseClick(button, LEFT)
        return self.settle()

    def click_row(self, row):
        table = self.panel.table
        self.qtbot.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(row, 1)).center())
        return self.settle()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(self.window.graph, getattr(Qt.Key, f"Key_{key}"), modifier)
        return self.settle()

    def select(self, name):
        document = self.settle()
        document.selection.select([next(op for op in document.drawing.outline.ops if op.name == name)], reveal=True)
        self.settle()

    def answer(self, text):
        dialog = next(each for each in self.window.findChildren(QInputDialog) if each.isVisible())
        dialog.setTextValue(text)
        self.qtbot.keyClick(dialog, Qt.Key.Key_Return)
        return self.settle()

    @property
    def selected(self):
        return {op.name for op in self.settle().selection.ops}

    @property
    def listed(self):
        return [each.number for each in self.panel.table.rows]

    @property
    def details(self):
        return self.panel.details.toPlainText()
