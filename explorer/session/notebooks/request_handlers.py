"""Handles the requests that a cell sends to the window: to say what it shows, and to open what the cell made."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from explorer.naming import select
from explorer.notebook import serialization
from explorer.notebook.serialization import Payload
from explorer.rewriting.packs import PACKS
from explorer.session.document import Document
from explorer.session.model.model import Model
from explorer.session.tabs.tabs import Tabs
from ir.files.modules import Modules
from ir.files.splitting import Part
from ir.text.source import Source

if TYPE_CHECKING:
    from explorer.running.result import Result


def handle(tabs: Tabs, request: str, reply: Callable[[str], None]) -> None:
    """Replies with JSON, which is a string if it failed. It replies once the work is done, so cells stay in order."""
    answers: list[object] = [None]
    try:
        kind, payload = json.loads(request)
        if kind == "show":
            _show(tabs, payload)
        else:
            _look(tabs, answers.append)
    except (LookupError, TypeError, ValueError) as error:
        answers.append(f"the window does not understand this kernel's version of IR Explorer: {error!r}")
    # What it opens may also wait for the executor to be idle, and must come first.
    tabs.executor.when_idle(lambda: tabs.executor.when_idle(lambda: reply(json.dumps(answers[-1]))))


def _look(tabs: Tabs, answer: Callable[[object], None]) -> None:
    def describe(model: Model) -> Payload:
        trace, step = model.trace, None
        if trace and trace.last:
            step = trace.position, trace.last.rule, trace.last.verdict, trace.last.check.reason
        return serialization.serialize_module(model.module, selected) | {"step": step}

    if (document := tabs.current) and not document.is_diff:
        selected = set(document.selection.ops)
        tabs.executor.submit("Listing", partial(describe, document.model), answer)


def _show(tabs: Tabs, payload: Payload) -> None:
    """Opens a module in the place of the last tab of its name, unless the user has edited that."""
    name = f"<notebook> {serialization.base_name(payload['name'])}"
    if "dumps" in payload:
        parts = [Part(title, partial(Source, text, name, is_sealed=True)) for title, text in payload["dumps"]]
        modules = Modules(parts, name, "\n", are_dumps=True)
    else:
        modules = Modules([Part(name, partial(Source, payload["text"], name, is_sealed=True))], name)
    unedited = (d for d in tabs.documents if d.storage and d.storage.modules.name == name and not d.storage.draft)
    old = next(unedited, None)
    tabs.open("Opening", lambda: modules, 0, old, then=partial(_restore, tabs, payload, old))


def _restore(tabs: Tabs, payload: Payload, old: Document | None, document: Document) -> None:
    """Gives the new document the steps, the run and the selection that came with its module."""
    model = document.model

    def add_run(result: Result) -> None:
        document.runs.history.latest = old.runs.history.latest if old else None
        tabs.runner.rooflines[result.device] = result.device.limits
        document.runs.add(result, 0)

    def restore_selection() -> None:
        show = partial(document.selection.select, reveal=True)
        tabs.executor.submit("Selecting", lambda: select(model.module, *payload["selection"]), show)

    if "moves" in payload:
        texts = {source.name: source for source in serialization.deserialize_patterns(payload["rules"])}
        document.rule_set.texts = texts
        document.rule_set.use([*texts, *(pack for pack in payload["packs"] if pack in PACKS)])
        document.steps.repeat(payload["moves"], payload["top_down"], payload["checks"])
    if "run" in payload:
        read = partial(serialization.deserialize_result, payload["run"])
        tabs.executor.submit("Reading the run", lambda: read(model.module), add_run)
    if payload.get("selection"):
        tabs.executor.when_idle(restore_selection)
