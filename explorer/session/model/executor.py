"""Keeps slow work off the UI thread."""

import traceback
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from explorer.events import Event, Post
from explorer.session.model.interrupter import Cancelled, Interrupter
from ir.text.source import InputError, Problem

T = TypeVar("T")
Report = Callable[[Problem], None]


def _ignore(result: object) -> None:
    pass


class SerialExecutor:
    """A SerialExecutor runs jobs one after another on its own thread, and hands each result to the UI thread."""

    def __init__(self, post: Post, changed: Event[()], report: Report) -> None:
        self.titles: list[str] = []  # These name the jobs that are not done yet.
        self._post, self._changed, self._report = post, changed, report
        self._pool = ThreadPoolExecutor(max_workers=1)
        self._epoch = self._submitted = 0
        self._awaits_showing = False
        self._interrupter = Interrupter()
        self.cancellable = self._interrupter.section
        self._idle_callbacks: list[Callable[[], object]] = []

    def submit(self, title: str, work: Callable[[], T], done: Callable[[T], object] = _ignore) -> None:
        """Queues a job, which the status bar shows by its title. If `work` raises, a problem is reported."""

        def unlist() -> None:
            self.titles.remove(title)
            self._notify_idle()
            self._changed.emit()

        self.titles.append(title)
        if len(self.titles) == 1:  # A job that waits behind another changes nothing that the views show.
            self._changed.emit()
        self._queue(title, work, done, unlist)

    def fetch(self, read: Callable[[], T], done: Callable[[T], object]) -> None:
        """Queues a read that is too brief for the status bar to show."""
        self._queue("Reading", read, done, lambda: None)

    def post_progress(self, show: Callable[[], object]) -> None:
        """Has the UI thread call `show` for a job, unless it has yet to answer the last such call."""

        def answer() -> None:
            self._awaits_showing = False
            show()

        if not self._awaits_showing:
            self._awaits_showing = True
            self._post(answer)

    def after(self, then: Callable[[], object]) -> None:
        """Calls `then` on the UI thread, once the jobs submitted so far have been handed back."""
        self.submit(self.titles[-1] if self.titles else "Working", lambda: None, lambda _: then())

    def when_idle(self, then: Callable[[], object]) -> None:
        """Calls `then` once no job is left, nor any that the jobs have led to."""
        self._idle_callbacks.append(then)
        self._notify_idle()

    def cancel(self, user_files: Collection[str] = ()) -> None:
        """Ends each job so far that comes to a `cancellable` part, and any call that is stuck in one of those files."""
        epoch = self._epoch
        if self.titles:
            self._interrupter.cancel(self._submitted, user_files, lambda: self.titles and epoch == self._epoch)

    def abandon(self) -> None:
        """Forgets the waiting jobs, and the result of the one in progress."""
        self._epoch += 1
        self.titles.clear()
        self._changed.emit()

    def close(self, wait: bool) -> None:
        self._epoch += 1
        self._pool.shutdown(wait)

    def _queue(self, title: str, work: Callable[[], T], done: Callable[[T], object], then: Callable[[], None]) -> None:
        self._submitted += 1
        epoch, number = self._epoch, self._submitted

        def finish(outcome: Callable[[], object]) -> None:
            if epoch == self._epoch:
                outcome()
                then()

        def job() -> None:
            try:
                if epoch == self._epoch:
                    self._interrupter.begin(number)
                    result = work()
                    self._post(lambda: finish(lambda: done(result)))
            except Exception as error:
                problem = _as_problem(error, title)
                self._post(lambda: finish(lambda: self._report(problem)))

        self._pool.submit(job)

    def _notify_idle(self) -> None:
        while self._idle_callbacks and not self.titles:
            self._idle_callbacks.pop(0)()


def _as_problem(error: Exception, title: str) -> Problem:
    if isinstance(error, InputError):
        return error.problem
    if isinstance(error, Cancelled):
        return Problem(f"{title} was cancelled", severity="note")
    if isinstance(error, OSError):
        return Problem(error.strerror or str(error), str(error.filename or ""))
    traceback.print_exception(error)
    return Problem(f"{title} met a fault in IR Explorer itself: {error!r}")
