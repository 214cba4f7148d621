"""Events for views, and lanes that keep slow work off the thread that they run on."""

import traceback
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from explorer.session.interrupting import Cancelled, Interrupter
from ir.text.source import InputError, Problem

T = TypeVar("T")
Post = Callable[[Callable[[], None]], None]  # has a function called on the views' thread


class Event:
    def __init__(self) -> None:
        self._listeners: list[Callable[[], object]] = []

    def subscribe(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def emit(self) -> None:
        for listener in self._listeners:
            listener()


class Events:
    def __init__(self) -> None:
        self.leaving = Event()  # the current document is about to be saved or left, so hand in any pending edit
        self.documents = Event()  # one opened or closed, or another became the current one
        self.scene = Event()
        self.text = Event()
        self.selection = Event()
        self.steps = Event()  # and rules and matches
        self.breakpoints = Event()
        self.chosen_rule = Event()
        self.rule_source = Event()
        self.attempts = Event()
        self.highlights = Event()
        self.passes = Event()
        self.result = Event()
        self.devices = Event()
        self.notebooks = Event()  # one is to be shown, or the last has closed
        self.notebook_places = Event()
        self.problems = Event()
        self.status = Event()


class Lane:
    """Runs jobs one after another on a thread of its own, and hands each result back to the views' thread."""

    def __init__(self, post: Post, changed: Event, report: Callable[[Problem], None]) -> None:
        self.titles: list[str] = []  # of the jobs that are not done yet
        self._post, self._changed, self._report = post, changed, report
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._epoch = self._submitted = 0
        self._interrupter = Interrupter()
        self.cancellable = self._interrupter.section
        self._awaiting: list[Callable[[], object]] = []

    def submit(self, title: str, work: Callable[[], T], done: Callable[[T], object]) -> None:
        epoch = self._epoch
        number = self._submitted = self._submitted + 1

        def finish(outcome: Callable[[], object]) -> None:
            if epoch == self._epoch:
                outcome()
                self.titles.remove(title)
                self._wake()
                self._changed.emit()

        def job() -> None:
            try:
                if epoch == self._epoch:
                    self._interrupter.begin(number)
                    result = work()
                    self._post(lambda: finish(lambda: done(result)))
            except Exception as error:
                problem = _as_problem(error, title)
                self._post(lambda: finish(lambda: self._report(problem)))

        self.titles.append(title)
        self._changed.emit()
        self._executor.submit(job)

    def after(self, then: Callable[[], object]) -> None:
        """Call `then` on the views' thread, once the jobs submitted so far have been handed back."""
        self.submit(self.titles[-1] if self.titles else "Working", lambda: None, lambda _: then())

    def when_idle(self, then: Callable[[], object]) -> None:
        """Call `then` once no job is left, nor any that the jobs have led to."""
        self._awaiting.append(then)
        self._wake()

    def _wake(self) -> None:
        while self._awaiting and not self.titles:
            self._awaiting.pop(0)()

    def cancel(self, user_files: Collection[str] = ()) -> None:
        """End each job so far that comes to a `cancellable` part, and any call that is stuck in one of those files."""
        epoch = self._epoch
        if self.titles:
            self._interrupter.cancel(self._submitted, user_files, lambda: self.titles and epoch == self._epoch)

    def abandon(self) -> None:
        """Forget the waiting jobs, and the result of the one in progress."""
        self._epoch += 1
        self.titles.clear()
        self._changed.emit()

    def close(self, wait: bool) -> None:
        self._epoch += 1
        self._executor.shutdown(wait)


def _as_problem(error: Exception, title: str) -> Problem:
    if isinstance(error, InputError):
        return error.problem
    if isinstance(error, Cancelled):
        return Problem(f"{title} was cancelled", severity="note")
    if isinstance(error, OSError):
        return Problem(error.strerror or str(error), str(error.filename or ""))
    traceback.print_exception(error)
    return Problem(f"{title} met a fault in IR Explorer itself: {error!r}")
