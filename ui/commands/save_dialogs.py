"""Asks what must be known to save a document's text: a name for it, and whether to overwrite or discard."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from explorer.session.document import Document
from explorer.session.files.origin import ChangedOnDisk, Conflict
from explorer.session.tabs import saving
from explorer.session.tabs.tabs import Tabs
from ui.widgets.questions import may_discard, offer_choices

_Button = QMessageBox.StandardButton


def save(parent: QWidget, tabs: Tabs) -> None:
    tabs.events.leaving.emit()
    if (document := tabs.current) and document.storage:
        if document.has_unsaved_edits:
            _save_edits(parent, tabs, document, lambda: None)
        elif not document.storage.path.is_file():
            save_as(parent, tabs)


def save_as(parent: QWidget, tabs: Tabs) -> None:
    if (document := tabs.current) and (path := _ask_for_path(parent, document)):
        saving.save_as(tabs, path, partial(_ask_to_overwrite, parent, document, lambda: None))


def may_close(parent: QWidget, tabs: Tabs, document: Document, retry: Callable[[], object]) -> bool:
    """Offers to save any edits. If that leads to a further question, it says no for now, and calls `retry` later."""
    tabs.events.leaving.emit()
    if not document.has_unsaved_edits:
        return True
    return may_discard(parent, document.title, lambda: _save_edits(parent, tabs, document, retry))


def _save_edits(parent: QWidget, tabs: Tabs, document: Document, settled: Callable[[], object]) -> bool:
    path = None
    if document.storage and document.storage.needs_a_name:
        path = _ask_for_path(parent, document)
        if not path:
            return False
    return saving.save(tabs, document, path, partial(_ask_to_overwrite, parent, document, settled))


def _ask_for_path(parent: QWidget, document: Document) -> Path | None:
    name = QFileDialog.getSaveFileName(parent, f"Save {document.title} as")[0]
    return Path(name) if name else None


def _ask_to_overwrite(
    parent: QWidget,
    document: Document,
    settled: Callable[[], object],
    conflict: Conflict,
    overwrite: Callable[[], bool],
) -> None:
    def save_anyway() -> None:
        if overwrite():
            settled()

    def discard() -> None:
        if document.storage:
            document.storage.discard()
        settled()

    name = Path(conflict.file).name
    if isinstance(conflict, ChangedOnDisk):
        text = f"{name} has changed on disk. Save over those changes, or discard your own edits?"
        offer_choices(parent, text, {_Button.Save: save_anyway, _Button.Discard: discard})
    else:
        offer_choices(
            parent, f"{name} holds several modules or a log. Save over all of it?", {_Button.Save: save_anyway}
        )
