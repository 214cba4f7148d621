"""Writing the current document: its text, or its picture."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.graph.outline import Outline
from explorer.graph.scene import Rect, Scene
from explorer.session.document import Document
from ir.files.writing import write_whole
from ir.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.session.workspace import Workspace


def export_picture(workspace: Workspace, path: Path, view: Rect | None = None, selection_only: bool = False) -> None:
    def save(document: Document, scene: Scene) -> None:
        from explorer.graph import export

        if selection_only:
            with document.as_shown(document.steps.snapshot()):
                outline = Outline(document.module, selection)
            scene = Scene(outline, outline.all_groups())
        with workspace.lane.cancellable():
            export.save(scene, path, view, None if selection_only else decor)

    if document := workspace.document:
        selection, decor = set(document.selection), document.decor()
        workspace.lane.submit(f"Saving {path.name}", partial(save, document, document.scene), lambda _: None)


def save(workspace: Workspace, document: Document) -> bool:
    """Whether its edits are now in its file."""
    workspace.events.leaving.emit()
    try:
        if document.storage:
            document.storage.save()
    except (InputError, OSError) as error:
        workspace.report(
            error.problem if isinstance(error, InputError) else Problem(str(error.strerror), document.name)
        )
        return False
    return True


def save_as(workspace: Workspace, path: Path) -> None:
    """The module as it stands after its steps or, if it has edits, their very text."""
    workspace.events.leaving.emit()
    if (document := workspace.document) and (storage := document.storage):
        draft = storage.draft if not document.steps.progress.position else None

        def write() -> str:
            write_whole(path, text := document.module.to_text() if draft is None else draft)
            return text

        workspace.lane.submit(
            f"Saving {path.name}", write, lambda text: None if draft is None else storage.saved_as(path, text)
        )
