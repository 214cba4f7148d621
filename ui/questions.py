"""Questions that the user must answer before anything else happens."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

_Button = QMessageBox.StandardButton


def ask(parent: QWidget, text: str, buttons: QMessageBox.StandardButton) -> int:
    question = QMessageBox(QMessageBox.Icon.Question, "IR Explorer", text, buttons, parent)
    question.setTextFormat(Qt.TextFormat.PlainText)
    answer = question.exec()
    question.deleteLater()
    return answer


def may_discard(parent: QWidget, name: str, save: Callable[[], bool]) -> bool:
    answer = ask(parent, f"Save your edits to {name}?", _Button.Save | _Button.Discard | _Button.Cancel)
    return answer == _Button.Discard or (answer == _Button.Save and save())
