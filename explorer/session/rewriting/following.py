"""Keeps the trail of the ops that the user last picked in a log, so that a move to another pass selects them again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from ir.core import Op

if TYPE_CHECKING:
    from explorer.rewriting.following import Fate, Place, Places, Trail
    from explorer.rewriting.passes import Pass, Timeline

T = TypeVar("T")
_MOMENT = 0.25  # seconds


class PassView(NamedTuple):
    """A PassView says which pass a tab shows, and where in that pass's sides its ops are."""

    shown: Pass
    before: Mapping[Op, Place]  # A diff has these for its removed ops.
    after: Mapping[Op, Place]


class Following:
    """Only the executor's jobs extend a trail. Each request ends the one before it, so a held key never queues work."""

    def __init__(self, events: Events, executor: SerialExecutor) -> None:
        self._events, self._executor = events, executor
        self.trail: Trail | None = None
        self.touches: frozenset[Pass] = frozenset()
        self.has_all_touches = False
        self.note = ""  # It says what the pass on show did to the ops.
        self._listed: Trail | None = None  # The touches are of this trail, or are being found for it.
        self._latest, self._listing = Event(), Event()  # Setting these ends the last request, and the last listing.

    def pick(self, timeline: Timeline, shown: Pass, before: Places, after: Places) -> None:
        from explorer.rewriting.following import Trail

        self.forget()
        if before or after:
            self.trail = Trail(timeline.follower, shown, before, after)

    def forget(self) -> None:
        self.stop()
        self.trail, self.touches, self.has_all_touches, self.note = None, frozenset(), False, ""

    def stop(self) -> None:
        self._latest.set()
        self._listing.set()
        self._listed = None

    def to(self, shown: Pass, select: Callable[[Fate], object]) -> None:
        """Calls `select` with what a pass did to the ops."""
        if not (trail := self.trail):
            return

        def show(fate: Fate) -> None:
            self.note = f"Following {trail.title} from #{trail.start.number}: {fate}."
            select(fate)
            self._events.passes.emit()

        self.note = ""
        self._request(lambda is_stopped: trail.fate(shown, is_stopped), show)

    def to_touch(self, shown: Pass, direction: int, show: Callable[[Pass], object]) -> None:
        if not (trail := self.trail):
            return

        def conclude(found: Pass | None) -> None:
            if found:
                show(found)
            else:
                self.note = f"No {'later' if direction > 0 else 'earlier'} pass touched {trail.title}."
                self._events.passes.emit()

        self._request(lambda is_stopped: trail.next_touch(shown, direction, is_stopped), conclude)

    def find_touches(self) -> None:
        if self.trail and self.trail is not self._listed:
            self._listed, self._listing = self.trail, Event()
            self._list_some(self.trail, self._listing)

    def _list_some(self, trail: Trail, stopped: Event) -> None:
        """Lists for a moment at a time, so that touches show as they come, and other requests need not wait."""

        def work() -> tuple[list[Pass], bool]:
            end = monotonic() + _MOMENT
            return trail.touches(lambda: stopped.is_set() or monotonic() > end), trail.is_complete

        def show(outcome: tuple[list[Pass], bool]) -> None:
            if not stopped.is_set():
                found, self.has_all_touches = outcome
                self.touches = frozenset(found)
                self._events.passes.emit()
                if not self.has_all_touches:
                    self._list_some(trail, stopped)

        self._executor.submit("Following", work, show)

    def _request(self, work: Callable[[Callable[[], bool]], T], done: Callable[[T], object]) -> None:
        self._latest.set()
        stopped = self._latest = Event()
        self._executor.submit("Following", lambda: work(stopped.is_set), lambda found: stopped.is_set() or done(found))
