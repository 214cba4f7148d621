"""Runs comparisons ahead of need on every core, once there is enough work to repay starting processes."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from threading import Condition, Event, Thread
from typing import Any

from explorer.checking.verdict import Check
from explorer.rewriting.logs.comparisons import Comparer, Comparison
from kernels.runtime import reaper
from kernels.runtime.cancellation import cancellable

_FIRST_START = 1.5  # A worker takes about a second to be of use, so none starts until so many seconds have gone.
_NEXT_START = 0.1
_POLL_SECONDS = 0.05
_SPARE_MEMORY = 2  # One more worker starts only if this many times the largest one's memory is free.
_THREAD_LIMITS = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Stopped(Exception):
    """The user has cancelled the search."""


class _StopSignal(Event):
    def __init__(self, is_stopped: Callable[[], bool]) -> None:
        super().__init__()
        self._is_stopped = is_stopped

    def is_set(self) -> bool:
        return self._is_stopped()


class Pool:
    """A Pool runs each distinct comparison once: in this process until a worker is ready, and if one fails."""

    def __init__(self, comparer: Comparer, jobs: int | None, is_stopped: Callable[[], bool]) -> None:
        self._comparer, self._is_stopped = comparer, is_stopped
        self.jobs = jobs or _usable_cores()
        self._changed = Condition()  # It guards all that follows.
        self._queue: dict[Hashable, Comparison] = {}
        self._wanted: Hashable = None  # The caller is waiting for this.
        self._running: set[Hashable] = set()
        self._results: dict[Hashable, Check] = {}
        self._workers: list[subprocess.Popen[bytes]] = []
        self._ready = 0
        self._has_failed = False
        self._closed = Event()
        self._threads = [Thread(target=self._grow, name="pool")] if self.jobs > 1 else []

    def __enter__(self) -> Pool:
        for thread in list(self._threads):
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            for worker in self._workers:
                worker.kill()
        for thread in self._threads:
            thread.join()

    def prefetch(self, comparison: Comparison) -> None:
        key = comparison.key
        with self._changed:
            if key not in self._results and key not in self._running:
                self._queue.setdefault(key, comparison)
                self._changed.notify_all()

    def result(self, comparison: Comparison) -> Check:
        """Returns the verdict on a comparison, or raises `Stopped`."""
        key = comparison.key
        self.prefetch(comparison)
        with self._changed:
            self._wanted = key
            while key in self._running or (key in self._queue and self._ready):
                self.raise_if_stopped()
                self._changed.wait(_POLL_SECONDS)
            if key in self._results:
                return self._results[key]
            self._queue.pop(key, None)
        try:
            with cancellable(_StopSignal(self._is_stopped)):
                check = self._comparer.check(comparison)
        finally:
            self.raise_if_stopped()  # A check that was cut short has no verdict.
        with self._changed:
            self._results[key] = check
        return check

    def raise_if_stopped(self) -> None:
        if self._is_stopped():
            raise Stopped

    def _grow(self) -> None:
        """Starts one worker at a time while comparisons are waiting."""
        if self._closed.wait(_FIRST_START):
            return
        try:
            greeting = pickle.dumps(self._comparer.arguments, pickle.HIGHEST_PROTOCOL)
        except (AttributeError, TypeError, pickle.PicklingError):
            return  # A meaning that is in no file exists only in this process.
        while len(self._workers) < self.jobs and not self._closed.wait(_NEXT_START):
            with self._changed:
                if self._closed.is_set() or self._has_failed:
                    return
                if len(self._queue) > len(self._workers) - self._ready and self._has_spare_memory():
                    try:
                        self._workers.append(_start())
                    except OSError:
                        return
                    self._threads.append(Thread(target=self._feed, args=(self._workers[-1], greeting), name="pool"))
                    self._threads[-1].start()

    def _has_spare_memory(self) -> bool:
        import psutil

        with suppress(psutil.Error):
            processes = [psutil.Process(), *(psutil.Process(worker.pid) for worker in self._workers)]
            largest = max(process.memory_info().rss for process in processes)
            return bool(psutil.virtual_memory().available > _SPARE_MEMORY * largest)
        return False

    def _feed(self, worker: subprocess.Popen[bytes], greeting: bytes) -> None:
        """Gives a worker one comparison after another. What it fails on is left for this process to run."""

        def ask(request: bytes) -> Any:
            assert worker.stdin and worker.stdout
            worker.stdin.write(request)
            worker.stdin.flush()
            return pickle.load(worker.stdout)

        is_ready, key = False, None
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError), worker:
                ask(greeting)
                with self._changed:
                    is_ready = True
                    self._ready += 1
                while comparison := self._claim():
                    key = comparison.key
                    check = ask(pickle.dumps(comparison, pickle.HIGHEST_PROTOCOL))
                    with self._changed:
                        self._results[key] = check
                        self._running.remove(key)
                        self._changed.notify_all()
        finally:
            with self._changed:
                self._has_failed = True
                self._ready -= is_ready
                self._running.discard(key)
                self._changed.notify_all()

    def _claim(self) -> Comparison | None:
        """Waits for a comparison to run: the one that the caller waits for, or else the earliest."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed.is_set())
            if self._closed.is_set():
                return None
            key = self._wanted if self._wanted in self._queue else next(iter(self._queue))
            self._running.add(key)
            return self._queue.pop(key)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start() -> subprocess.Popen[bytes]:
    # With this process's path, a worker finds the same plug-ins. -P keeps the working folder off it.
    path = os.pathsep.join([str(Path(__file__).parents[3]), *filter(os.path.isabs, sys.path)])
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "explorer.rewriting.logs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_THREAD_LIMITS | os.environ | {"PYTHONPATH": path},
    )
    reaper.watch(worker.pid)
    return worker
