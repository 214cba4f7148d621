"""Tabs that show what changed: between two modules, or in one of another compiler's passes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from explorer.session.document import Document
from explorer.session.passes import Passes
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.rewriting.passes import Pass
    from explorer.session.workspace import Workspace


def list_passes(workspace: Workspace) -> None:
    """Those of the current document's log or folder."""
    if (document := workspace.document) and document.storage:
        document.passes = Passes(workspace.events, workspace.pass_lane)
        document.passes.read(document.storage.modules)


def run_pipeline(workspace: Workspace, command: str) -> None:
    """On the current document as it stands."""
    if document := workspace.document:
        passes = document.passes = Passes(workspace.events, workspace.pass_lane)
        workspace.lane.submit("Listing", partial(_copy_of, document), lambda module: passes.run(module, command))


def search_passes(workspace: Workspace) -> None:
    if workspace.document and workspace.document.passes:
        workspace.document.passes.search(partial(show_pass, workspace))


def show_pass(workspace: Workspace, shown: Pass, as_diff: bool = True) -> None:
    """Its diff takes the place of the last one shown, and its dump opens in a tab of its own."""
    if not (passes := workspace.document and workspace.document.passes) or not (timeline := passes.timeline):
        return None
    passes.current = shown
    if not as_diff:
        return workspace.open_modules("Opening", lambda: timeline.dumps, shown.number, passes=passes)

    def build() -> Document | None:
        return _diff(workspace, shown.name, *timeline.sides(shown)) if passes.current is shown else None

    def add(document: Document | None) -> None:
        if document:
            document.passes = passes
            workspace.add(document, next((d for d in workspace.documents if d.overlay and d.passes is passes), None))

    return workspace.lane.submit("Comparing", build, add)


def baselines(workspace: Workspace) -> dict[str, Callable[[], Module]]:
    """What the current document can be compared with, by name: its steps, its other parts, and the other tabs."""
    if not (document := workspace.document) or document.overlay:
        return {}
    progress, storage = document.steps.progress, document.storage
    found: dict[str, Callable[[], Module]] = {}
    for position, step in enumerate([None, *progress.steps]):
        if position != progress.position:
            found[f"step {position}: {step.rule}" if step else "as read"] = partial(_copy_of, document, position)
    for number in sorted(range(len(storage.modules)), key=lambda n: abs(n + 0.1 - storage.part)) if storage else ():
        if storage and number != storage.part:
            found[f"{number}: {storage.modules.parts[number].name}"] = partial(storage.modules.fresh, number, True)
    others = (other for other in workspace.documents if other is not document and not other.overlay)
    return found | {
        f"tab {workspace.documents.index(other) + 1}: {other.name}": partial(_copy_of, other) for other in others
    }


def compare(workspace: Workspace, name: str, read_baseline: Callable[[], Module]) -> None:
    """Open a tab that shows what changed from the baseline to the current document."""

    def build(document: Document) -> Document:
        return _diff(workspace, f"{name} → {document.name}", read_baseline(), _copy_of(document))

    if workspace.document and not workspace.document.overlay:
        workspace.lane.submit("Comparing", partial(build, workspace.document), workspace.add)


def _diff(workspace: Workspace, name: str, before: Module, after: Module) -> Document:
    from explorer.diff.changes import Diff
    from explorer.diff.overlay import Overlay

    with workspace.lane.cancellable():
        overlay = Overlay(Diff(before, after))
        return Document(overlay.module, name, workspace.events, workspace.lane, overlay)


def _copy_of(document: Document, position: int | None = None) -> Module:
    source, text = document.module.source, document.steps.text_at(position)
    with document.lane.cancellable():
        return read_module(Source(text, source.name, source.first_line), salvage=True)
