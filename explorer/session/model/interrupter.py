"""Stops an executor's job from outside, by raising an exception in its thread."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import FrameType

_POLL = 0.05  # seconds
_PATIENCE = 10  # For so many polls, one call of a user's rule may go on after a cancel.


class Cancelled(Exception):
    pass


class Interrupter:
    """An Interrupter raises only in a `section`, which must change nothing that outlives it, or in a stuck rule."""

    def __init__(self) -> None:
        # An interrupted section can stay open until it is collected, which may happen while the watcher holds the lock.
        self._lock, self._thread = threading.RLock(), 0
        self._job = self._cancelled_up_to = 0
        self._is_in_section = False

    def begin(self, job: int) -> None:
        self._thread, self._job, self._is_in_section = threading.get_ident(), job, False

    @contextmanager
    def section(self) -> Iterator[None]:
        try:
            self._is_in_section = True
            if self._job <= self._cancelled_up_to:
                raise Cancelled
            yield
        finally:
            with self._lock:
                self._is_in_section = False

    def cancel(self, up_to: int, user_files: Collection[str], is_busy: Callable[[], object]) -> None:
        def watch() -> None:
            suspect, polls = None, 0
            while is_busy():
                with self._lock:
                    frames = _stack_of(self._thread)
                    call = next((frame for frame in frames if frame.f_code.co_filename in user_files), None)
                    polls = polls + 1 if call and call is suspect else 0
                    suspect = call
                    is_due = (self._is_in_section and self._job <= up_to) or polls > _PATIENCE
                    # A module that is stopped halfway may never import again.
                    if is_due and not any("importlib" in frame.f_code.co_filename for frame in frames):
                        _raise_in(self._thread)
                time.sleep(_POLL)

        self._cancelled_up_to = up_to
        threading.Thread(target=watch, daemon=True).start()


def _stack_of(thread: int) -> list[FrameType]:
    """Returns the thread's frames, the outermost first."""
    innermost = sys._current_frames().get(thread)
    return [frame for frame, _ in traceback.walk_stack(innermost)][::-1] if innermost else []


def _raise_in(thread: int) -> None:
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))
