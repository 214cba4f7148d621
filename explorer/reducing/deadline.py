"""Limits the time that a candidate takes. An edit easily makes a loop endless, as by forwarding its counter."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from explorer.checking.verdict import Check
from ir.text.source import InputError
from kernels.runtime.cancellation import cancellable

LONGEST = 60.0  # A first run may take so many seconds, unless the user gives a limit.


class Deadline(Event):
    """A Deadline cancels a run once some seconds have passed, or once the user stops the search."""

    def __init__(self, seconds: float, is_stopped: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self._end, self._is_stopped = time.monotonic() + seconds, is_stopped

    def is_set(self) -> bool:
        return time.monotonic() > self._end or self._is_stopped()


def limit_after(seconds: float, slack: float) -> float:
    """Returns the limit for a candidate, given what a case that is no smaller took."""
    return min(LONGEST, slack + 10 * seconds)


def checked_within(seconds: float, is_stopped: Callable[[], bool], check: Callable[[], Check]) -> Check:
    with suppress(InputError), cancellable(Deadline(seconds, is_stopped)):
        return check()
    return Check("unchecked", "the check was cancelled")
