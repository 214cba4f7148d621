"""The window's answers to a cell: what it shows now, and opening what the cell sends."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from explorer.naming import select
from explorer.notebook import parcels
from explorer.notebook.parcels import Parcel
from explorer.rewriting.packs import PACKS
from explorer.session.document import Document
from ir.files.modules import Modules
from ir.files.splitting import Part
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.running.result import Result
    from explorer.session.workspace import Workspace


def answer(workspace: Workspace, question: str, reply: Callable[[str], None]) -> None:
    """The reply is JSON: a string if it failed. It comes once the window has done the work, so cells stay in order."""
    answers: list[object] = [None]
    try:
        kind, parcel = json.loads(question)
        _show(workspace, parcel) if kind == "show" else _look(workspace, answers.append)
    except (LookupError, TypeError, ValueError) as error:
        answers.append(f"the window does not understand this kernel's version of IR Explorer: {error!r}")
    # What it opens may wait for the lane in its turn, and must come first.
    workspace.lane.when_idle(lambda: workspace.lane.when_idle(lambda: reply(json.dumps(answers[-1]))))


def _look(workspace: Workspace, give: Callable[[object], None]) -> None:
    def describe(document: Document) -> Parcel:
        trace = document.steps.trace
        step = trace and trace.last and (trace.position, trace.last.rule, trace.last.verdict, trace.last.check.reason)
        return parcels.of_module(document.module, selection) | {"step": step}

    if (document := workspace.document) and not document.overlay:
        selection = set(document.selection)
        document.lane.submit("Listing", partial(describe, document), give)


def _show(workspace: Workspace, parcel: Parcel) -> None:
    """It takes the place of the last tab of its name, unless the user has edited that."""
    name = f"<notebook> {parcels.label(parcel['name'])}"
    if "dumps" in parcel:
        parts = [Part(title, partial(Source, text, name, is_sealed=True)) for title, text in parcel["dumps"]]
        modules = Modules(parts, name, "\n", are_dumps=True)
    else:
        modules = Modules([Part(name, partial(Source, parcel["text"], name, is_sealed=True))], name)
    spare = (d for d in workspace.documents if d.storage and d.storage.modules.name == name and not d.storage.draft)
    old = next(spare, None)
    workspace.open_modules("Opening", lambda: modules, 0, old, then=partial(_fill, workspace, parcel, old))


def _fill(workspace: Workspace, parcel: Parcel, old: Document | None, document: Document) -> None:
    def add_run(result: Result) -> None:
        document.runs.latest = old.runs.latest if old else None
        document.runs.add(result, 0)
        workspace.runner.rooflines[result.device] = result.device.limits
        document.colour_by("time")

    def pick() -> None:
        find = partial(select, document.module, *parcel["selection"])
        document.lane.submit("Selecting", find, lambda ops: document.select(ops, reveal=True))

    if "moves" in parcel:
        texts = document.rulebook.texts = {source.name: source for source in parcels.patterns_of(parcel["rules"])}
        document.rulebook.use([*texts, *(pack for pack in parcel["packs"] if pack in PACKS)])
        document.steps.repeat(parcel["moves"], parcel["top_down"], parcel["checks"])
    if "run" in parcel:
        document.lane.submit("Reading the run", partial(parcels.result_of, parcel["run"], document.module), add_run)
    if parcel.get("selection"):
        document.lane.when_idle(pick)
