"""Writing the current document: its text, or its picture."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.graph.outline import Outline
from explorer.graph.scene import Rect, Scene
from explorer.session.document import Document
from explorer.session.origin import Conflict
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.session.workspace import Workspace

Ask = Callable[[Conflict, Callable[[], bool]], None]  # is given the function that saves in spite of the conflict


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


def save(
    workspace: Workspace,
    document: Document,
    path: Path | None = None,
    ask: Ask | None = None,
    rewritten: str | None = None,
) -> bool:
    """Whether its text is now in `path`, or in its own file. If that would destroy other text, `ask` is called."""

    def write(overwrites: bool) -> bool:
        try:
            storage.save(target, rewritten, overwrites)
        except InputError as error:
            if isinstance(error, Conflict) and ask:
                ask(error, partial(write, True))
            else:
                workspace.report(error.problem)
        except OSError as error:
            workspace.report(Problem(error.strerror or str(error), str(target)))
        else:
            workspace.note_file(storage.modules.name if target == storage.path else str(target))
            workspace.runner.recall_inputs(document)
            return True
        return False

    workspace.events.leaving.emit()
    if not document.storage or (path is None and document.storage.draft is None):
        return True
    storage, target = document.storage, path or document.storage.path
    return write(False)


def save_as(workspace: Workspace, path: Path, ask: Ask | None = None) -> None:
    """The module is saved as it stands after its steps or, if it has taken none, as its very text."""

    def rewritten(document: Document) -> str | None:
        return document.module.to_text() if document.module.is_edited else None

    workspace.events.leaving.emit()
    if (document := workspace.document) and document.storage:
        write = partial(save, workspace, document, path, ask)
        workspace.lane.submit(f"Saving {path.name}", partial(rewritten, document), write)
