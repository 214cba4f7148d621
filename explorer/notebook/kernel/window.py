"""A cell's way to the window. Its questions go as requests for input, so they reach it through a server too."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from explorer.naming import select
from explorer.notebook import parcels
from ir.core import Op
from ir.module import Module
from ir.text.source import InputError, Problem


class CurrentStep(NamedTuple):
    number: int  # counted from 1
    rule: str
    verdict: str
    reason: str


class View(NamedTuple):
    """A copy of what the window shows."""

    module: Module  # as it stands after its steps
    selection: list[Op]
    step: CurrentStep | None


def window() -> View | None:
    """None if the window has nothing open, or if the cell runs elsewhere."""
    if not (seen := _ask("look")):
        return None
    module = parcels.module_of(seen)
    return View(module, select(module, *seen["selection"]), seen["step"] and CurrentStep(*seen["step"]))


def show(shown: object, selection: Collection[Op] = ()) -> None:
    """Display a module, a trace or a run and, in the window, open it in the main views too."""
    from IPython.display import display

    pack = parcels.packer_of(shown)
    display(shown)  # type: ignore[no-untyped-call]
    if _window_kernel():
        _ask("show", pack(shown, selection))


def _window_kernel() -> Any:
    """The kernel, if it is the window that has asked it to run this cell."""
    from IPython.core.getipython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    return kernel if kernel and kernel.get_parent().get("metadata", {}).get(parcels.MARK) else None


def _ask(question: str, parcel: object = None) -> Any:
    if not (kernel := _window_kernel()):
        return None
    pieces, piece = [], kernel.raw_input(parcels.MARK + json.dumps([question, parcel]))
    while piece.startswith(parcels.MORE):
        pieces.append(piece.removeprefix(parcels.MORE))
        piece = kernel.raw_input(parcels.MARK + parcels.MORE)
    answer = json.loads("".join([*pieces, piece]))
    if isinstance(answer, str):
        raise InputError(Problem(answer))
    return answer
