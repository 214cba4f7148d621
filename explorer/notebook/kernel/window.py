"""Lets a cell reach the window. Its requests go as requests for input, so they pass through a server too."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from explorer.naming import select
from explorer.notebook import protocol, serialization
from ir.core import Op
from ir.module import Module
from ir.text.source import InputError, Problem


class CurrentStep(NamedTuple):
    number: int  # It is counted from 1.
    rule: str
    verdict: str
    reason: str


class WindowState(NamedTuple):
    """A WindowState is a copy of what the window shows."""

    module: Module  # This is as it stands after its steps.
    selection: list[Op]
    step: CurrentStep | None


def window() -> WindowState | None:
    """Returns what the window shows, or None if it has nothing open or if the cell runs elsewhere."""
    if not (seen := _request("look")):
        return None
    module = serialization.deserialize_module(seen)
    step = CurrentStep(*seen["step"]) if seen["step"] else None
    return WindowState(module, select(module, *seen["selection"]), step)


def show(shown: object, selection: Collection[Op] = ()) -> None:
    """Displays a module, a trace or a run and, in the window, opens it in the main views too."""
    from IPython.display import display

    serialize = serialization.serializer_for(shown)
    display(shown)  # type: ignore[no-untyped-call]
    if _window_kernel():
        _request("show", serialize(shown, selection))


def _window_kernel() -> Any:
    """Returns the kernel, if it is the window that has asked it to run this cell."""
    from IPython.core.getipython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    return kernel if kernel and kernel.get_parent().get("metadata", {}).get(protocol.MARK) else None


def _request(kind: str, payload: object = None) -> Any:
    if not (kernel := _window_kernel()):
        return None
    chunks, chunk = [], kernel.raw_input(protocol.MARK + json.dumps([kind, payload]))
    while chunk.startswith(protocol.MORE):
        chunks.append(chunk.removeprefix(protocol.MORE))
        chunk = kernel.raw_input(protocol.MARK + protocol.MORE)
    answer = json.loads("".join([*chunks, chunk]))
    if isinstance(answer, str):
        raise InputError(Problem(answer))
    return answer
