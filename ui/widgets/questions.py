"""Asks the questions that the user must answer before anything else happens."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

_Button = QMessageBox.StandardButton


def ask(parent: QWidget, text: str, buttons: QMessageBox.StandardButton) -> int:
    question = _question(parent, text, buttons)
    answer = question.exec()
    question.deleteLater()
    return answer


def offer_choices(
    parent: QWidget, text: str, choices: Mapping[QMessageBox.StandardButton, Callable[[], object]]
) -> None:
    """Asks without blocking, so a job's result may call it. Each choice has a risk, so Enter cancels."""
    question = _question(parent, text, reduce(or_, choices, _Button.Cancel))
    question.setDefaultButton(_Button.Cancel)
    question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    question.finished.connect(lambda answer: choices.get(_Button(answer), lambda: None)())
    question.open()


def _question(parent: QWidget, text: str, buttons: QMessageBox.StandardButton) -> QMessageBox:
    question = QMessageBox(QMessageBox.Icon.Question, "IR Explorer", text, buttons, parent)
    question.setTextFormat(Qt.TextFormat.PlainText)
    return question


def may_discard(parent: QWidget, name: str, save: Callable[[], bool]) -> bool:
    answer = ask(parent, f"Save your edits to {name}?", _Button.Save | _Button.Discard | _Button.Cancel)
    return answer == _Button.Discard or (answer == _Button.Save and save())
