"""Starts the worker process, and sends it requests through a pipe."""

import atexit
import os
import pickle
import select
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ir.text.source import InputError, Problem
from kernels.runtime import reaper
from kernels.runtime.cancellation import raise_if_cancelled

_POLL_MILLISECONDS = 50


class DeviceError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__(Problem(message))


class Worker:
    """A Worker is the app's handle on the worker process, which it starts again whenever that has died."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.loaded: set[int] = set()  # These are the keys of the programs that the present process holds.
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: str, *arguments: Any, timeout: float | None = None) -> Any:
        """Calls a method of the worker's `RequestHandlers`, and returns its result."""
        with self.lock:
            if self._process is None:
                self._process = _start()
            process = self._process
            assert process.stdin and process.stdout
            timer = threading.Timer(timeout, process.kill) if timeout else None
            try:
                if timer:
                    timer.start()
                pickle.dump((request, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                # Windows cannot poll a pipe, so there only `interrupt` ends a request.
                while sys.platform != "win32" and not _has_replied(process.stdout):
                    raise_if_cancelled()
                succeeded, reply = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                self.close()
                raise DeviceError(f"the OpenCL driver stopped (exit status {process.returncode})") from None
            except BaseException:  # A message may be half sent, so the pipe cannot be trusted.
                self.close()
                raise
            finally:
                if timer:
                    timer.cancel()
        if not succeeded:
            raise DeviceError(f"OpenCL failed: {reply}")
        return reply

    def holds(self, key: int) -> bool:
        if self._process and self._process.poll() is not None:  # It died while idle.
            self.close()
        return key in self.loaded

    def interrupt(self) -> None:
        """Ends the request in progress, from any thread. The next request starts a new process."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
        elif process := self._process:
            process.kill()
            process.wait()  # Otherwise the next request might still find it alive.

    def close(self) -> None:
        process, self._process = self._process, None
        self.loaded.clear()
        if process:
            process.kill()
            with suppress(OSError, ValueError):
                process.communicate()
            process.wait()


def _has_replied(pipe: IO[bytes]) -> bool:
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(_POLL_MILLISECONDS))


def _start() -> subprocess.Popen[bytes]:
    # -P keeps the working folder, which may hold anybody's `kernels` or `numpy.py`, off the worker's path.
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "kernels.opencl.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path},
    )
    reaper.watch(process.pid)  # In a long kernel or a hung driver, it would not notice that its pipe has closed.
    return process


WORKER = Worker()
atexit.register(WORKER.close)
