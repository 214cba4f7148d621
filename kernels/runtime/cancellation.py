"""Lets another thread end a run that is under way on this one, as it must if a loop is endless."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from ir.text.source import InputError, Problem

_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def cancellable(cancelled: Event) -> Iterator[None]:
    """Has `raise_if_cancelled` look at the event, both now and inside the block."""
    token = _cancelled.set(cancelled)
    try:
        raise_if_cancelled()
        yield
    finally:
        _cancelled.reset(token)


def raise_if_cancelled() -> None:
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise InputError(Problem("the run was cancelled"))
