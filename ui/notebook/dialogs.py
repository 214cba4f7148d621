"""Asks what must be known before a notebook is saved, exported, closed or restarted."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from ui.widgets.questions import ask, may_discard

if TYPE_CHECKING:
    from explorer.session.notebooks.notebook import Notebook
    from explorer.session.notebooks.notebooks import Notebooks

_Button = QMessageBox.StandardButton


def save(parent: QWidget, notebook: Notebook) -> bool:
    if not notebook.path:
        return save_as(parent, notebook)
    notebook.follow_disk()
    question = f"{notebook.title} has changed on disk. Save over those changes?"
    is_wanted = not notebook.is_stale or ask(parent, question, _Button.Save | _Button.Cancel) == _Button.Save
    return is_wanted and notebook.save(notebook.path)


def save_as(parent: QWidget, notebook: Notebook) -> bool:
    offer = str(notebook.folder / notebook.title)
    name = QFileDialog.getSaveFileName(parent, "Save the notebook", offer, "Notebooks (*.ipynb)")[0]
    if not name:
        return False
    suffixed = Path(f"{name}.ipynb")  # If this exists, the dialog has not asked about replacing it.
    return notebook.save(Path(name) if Path(name).suffix or suffixed.exists() else suffixed)


def export(parent: QWidget, notebook: Notebook) -> None:
    offer = str((notebook.folder / notebook.title).with_suffix(".html"))
    if name := QFileDialog.getSaveFileName(parent, "Export the notebook", offer, "HTML (*.html)")[0]:
        notebook.export(Path(name))


def may_close(parent: QWidget, notebook: Notebook) -> bool:
    return not notebook.is_unsaved or may_discard(parent, notebook.title, lambda: save(parent, notebook))


def may_end_kernel(parent: QWidget, notebook: Notebook) -> bool:
    question = "End the present kernel? Its variables will be lost."
    return not notebook.executor.connection or ask(parent, question, _Button.Ok | _Button.Cancel) == _Button.Ok


def restart(parent: QWidget, notebook: Notebook, runs_all: bool = False) -> None:
    if may_end_kernel(parent, notebook):
        notebook.executor.stop()
        notebook.executor.run(notebook.book.cells if runs_all else [])


def connect(parent: QWidget, notebooks: Notebooks) -> None:
    label = "The server's address as it prints it, such as http://localhost:8888/?token=…\nThe token is not stored."
    if address := QInputDialog.getText(parent, "Run cells on a Jupyter server", label)[0]:
        notebooks.connect(address)
