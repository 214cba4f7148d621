"""Opens tabs that show what changed, between two modules or in one of another compiler's passes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.configuration import Configuration, Options
from explorer.session.document import Document
from explorer.session.files.settings import Settings
from explorer.session.model.model import Model
from explorer.session.rewriting.passes import Passes
from explorer.session.tabs.tabs import Tabs
from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass


def run_pipeline(tabs: Tabs, command: str) -> None:
    """Runs a tool such as `mlir-opt` on the current document as it stands, and lists its passes."""
    if document := tabs.current:
        passes = document.passes = Passes(tabs.events, tabs.pass_executor)
        tabs.executor.submit("Listing", partial(_reparse, document.model), lambda module: passes.run(module, command))


def search_passes(tabs: Tabs) -> None:
    if tabs.current and tabs.current.passes:
        tabs.current.passes.search(partial(show_pass, tabs))


def show_pass(tabs: Tabs, shown: Pass, as_diff: bool = True) -> None:
    """Shows the pass's diff in the place of the last one shown, or opens its dump in a tab of its own."""
    passes = tabs.current.passes if tabs.current else None
    if not passes or not passes.timeline:
        return
    timeline, passes.current = passes.timeline, shown
    owners = (each for each in tabs.documents if each.passes is passes and not each.is_diff)
    configuration = next((each.settings.configuration for each in owners), None)

    def build() -> Document | None:
        return _diff(tabs, shown.name, *timeline.sides(shown)) if passes.current is shown else None

    def add(document: Document | None) -> None:
        if document:
            document.passes = passes
            tabs.add(document, next((old for old in tabs.documents if old.is_diff and old.passes is passes), None))

    if as_diff:
        tabs.executor.submit("Comparing", build, add)
    else:
        tabs.open("Opening", lambda: timeline.dumps, shown.number, passes=passes, configuration=configuration)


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
            found[name] = partial(_reparse, document.model, position)
    if storage:
        modules = storage.with_dialects()
        other_parts = [number for number in range(len(storage.modules)) if number != storage.part]
        for number in sorted(other_parts, key=lambda number: abs(number - storage.part)):
            found[f"{number}: {storage.modules.parts[number].name}"] = partial(modules.fresh, number, True)
    for number, other in enumerate(tabs.documents, 1):
        if other is not document and not other.is_diff:
            found[f"tab {number}: {other.name}"] = partial(_reparse, other.model)
    return found


def compare(tabs: Tabs, name: str, read_baseline: Callable[[], Module]) -> None:
    """Opens a tab that shows what changed from the baseline to the current document."""

    def build(document: Document) -> Document:
        return _diff(tabs, f"{name} → {document.name}", read_baseline(), _reparse(document.model))

    if tabs.current and not tabs.current.is_diff:
        tabs.executor.submit("Comparing", partial(build, tabs.current), tabs.add)


def compare_with_file(tabs: Tabs, path: Path) -> None:
    """Compares the current document with a file, which is read with the same dialects."""
    if document := tabs.current:
        compare(tabs, path.name, lambda: Modules.at(path, document.model.extensions).fresh(0, recover=True))


def _diff(tabs: Tabs, name: str, before: Module, after: Module) -> Document:
    from explorer.diff.changes import Diff
    from explorer.diff.overlay import DiffOverlay

    with tabs.executor.cancellable():
        overlay = DiffOverlay(Diff(before, after))
        settings = Settings(tabs.executor, tabs.events, Configuration(None, Options()))
        return Document(Model(overlay.module, tabs.executor, overlay), tabs.events, tabs.runner, name, settings)


def _reparse(model: Model, position: int | None = None) -> Module:
    """Returns a copy of the module after `position` steps, whose source is its present text."""
    source = Source(model.text_at(position), model.source.name, model.source.first_line)
    with model.executor.cancellable():
        return read_module(source, recover=True, dialects=model.extensions)
