"""Writes the current document's text or its picture."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from explorer.graph.outline import Outline
from explorer.graph.scene import Rect, Scene
from explorer.session.document import Document
from explorer.session.files.origin import Conflict
from explorer.session.model.model import Model
from explorer.session.tabs.tabs import Tabs
from ir.text.source import InputError, Problem

Ask = Callable[[Conflict, Callable[[], bool]], None]  # It is given the function that saves in spite of the conflict.


def export_picture(tabs: Tabs, path: Path, view: Rect | None = None, selection_only: bool = False) -> None:
    def save(model: Model, scene: Scene) -> None:
        from explorer.graph import export

        if selection_only:
            with model.as_drawn(model.take_progress()):
                outline = Outline(model.module, selected)
            scene = Scene(outline, outline.all_groups())
        with tabs.executor.cancellable():
            export.save(scene, path, view, None if selection_only else decor)

    if document := tabs.current:
        selected, decor = set(document.selection.ops), document.decor()
        tabs.executor.submit(f"Saving {path.name}", partial(save, document.model, document.drawing.scene))


def save(
    tabs: Tabs, document: Document, path: Path | None = None, ask: Ask | None = None, rewritten: str | None = None
) -> bool:
    """Saves the text to `path` or to its own file, and returns whether it is there now.

    If that would destroy other text, it calls `ask` instead.
    """

    def write(overwrites: bool) -> bool:
        try:
            storage.save(target, rewritten, overwrites)
        except InputError as error:
            if isinstance(error, Conflict) and ask:
                ask(error, partial(write, True))
            else:
                tabs.log.report(error.problem)
        except OSError as error:
            tabs.log.report(Problem(error.strerror or str(error), str(target)))
        else:
            tabs.log.note_file(storage.modules.name if target == storage.path else str(target))
            tabs.recall_inputs(document)
            return True
        return False

    tabs.events.leaving.emit()
    if not document.storage or (path is None and not document.has_unsaved_edits):
        return True
    storage, target = document.storage, path or document.storage.path
    return write(False)


def save_as(tabs: Tabs, path: Path, ask: Ask | None = None) -> None:
    """Saves the module as it stands after its steps or, if it has taken none, as its very text."""

    def print_if_rewritten(model: Model) -> str | None:
        return model.module.to_text() if model.module.is_edited else None

    tabs.events.leaving.emit()
    if (document := tabs.current) and document.storage:
        write = partial(save, tabs, document, path, ask)
        tabs.executor.submit(f"Saving {path.name}", partial(print_if_rewritten, document.model), write)
