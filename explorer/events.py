"""Lets models notify their listeners, with no toolkit involved."""

from collections.abc import Callable
from typing import Generic, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Post = Callable[[Callable[[], None]], None]  # It has a function called on the UI thread.


class Event(Generic[*Arguments]):
    """An Event calls its listeners in the order in which they subscribed, on the thread that emits it."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[*Arguments], object]] = []

    def subscribe(self, listener: Callable[[*Arguments], object]) -> None:
        self._listeners.append(listener)

    def emit(self, *arguments: *Arguments) -> None:
        for listener in self._listeners:
            listener(*arguments)
