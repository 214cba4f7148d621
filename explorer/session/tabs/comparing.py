"""Opens tabs that show what changed between two modules."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from explorer.configuration import Configuration, Options
from explorer.session.document import Document
from explorer.session.files.settings import Settings
from explorer.session.model.model import Model
from explorer.session.tabs.tabs import Tabs
from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.text.source import Source


def baselines(tabs: Tabs) -> dict[str, Callable[[], Module]]:
    """Returns what the current document can be compared with, by name: its steps, its other parts and other tabs."""
    document = tabs.current
    if not document or document.is_diff:
        return {}
    progress, storage = document.steps.progress, document.storage
    found: dict[str, Callable[[], Module]] = {}
    for position, step in enumerate([None, *progress.steps]):
        if position != progress.position:
            name = f"step {position}: {step.rule}" if step else "as read"
            found[name] = partial(reparse, document.model, position)
    if storage:
        modules = storage.with_dialects()
        other_parts = [number for number in range(len(storage.modules)) if number != storage.part]
        for number in sorted(other_parts, key=lambda number: abs(number - storage.part)):
            found[f"{number}: {storage.modules.parts[number].name}"] = partial(modules.fresh, number, True)
    for number, other in enumerate(tabs.documents, 1):
        if other is not document and not other.is_diff:
            found[f"tab {number}: {other.name}"] = partial(reparse, other.model)
    return found


def compare(tabs: Tabs, name: str, read_baseline: Callable[[], Module]) -> None:
    """Opens a tab that shows what changed from the baseline to the current document."""

    def build(document: Document) -> Document:
        before, after = read_baseline(), reparse(document.model)
        diff = diff_document(tabs, f"{name} → {document.name}", before, after.clone(), document)
        diff.compared = before, after
        return diff

    if tabs.current and not tabs.current.is_diff:
        tabs.executor.submit("Comparing", partial(build, tabs.current), tabs.add)


def compare_with_file(tabs: Tabs, path: Path) -> None:
    """Compares the current document with a file, which is read with the same dialects."""
    if document := tabs.current:
        compare(tabs, path.name, lambda: Modules.at(path, document.model.extensions).fresh(0, recover=True))


def diff_document(tabs: Tabs, name: str, before: Module, after: Module, source: Document | None) -> Document:
    """Draws a diff, which edits `after`. It has the configuration of the document that it was made from."""
    from explorer.diff.changes import Diff
    from explorer.diff.overlay import DiffOverlay

    with tabs.executor.cancellable():
        overlay = DiffOverlay(Diff(before, after))
        configuration = source.settings.configuration if source else Configuration(None, Options())
        settings = Settings(tabs.executor, tabs.events, configuration)
        return Document(Model(overlay.module, tabs.executor, overlay), tabs.events, tabs.runner, name, settings)


def reparse(model: Model, position: int | None = None) -> Module:
    """Returns a copy of the module after `position` steps, whose source is its present text."""
    source = Source(model.text_at(position), model.source.name, model.source.first_line)
    with model.executor.cancellable():
        return read_module(source, recover=True, dialects=model.extensions)
