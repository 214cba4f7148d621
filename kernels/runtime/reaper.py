"""Starts a small process that outlives this one, to end its children and remove its temporary files however it ends.

It reads their names from a pipe, which the system closes even if this process is killed.
"""

import json
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

_lock = threading.Lock()
_reaper: subprocess.Popen[bytes] | None = None


def watch(leftover: int | str) -> None:
    """Registers a child process by its id, or a temporary file or folder, to be cleaned up when this process ends."""
    global _reaper
    with _lock:
        _reaper = _reaper or subprocess.Popen(
            [sys.executable, "-P", __file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # A signal to this process's whole group must not reach it.
        )
        assert _reaper.stdin
        with suppress(OSError):  # Work goes on even if the user has killed the reaper.
            _reaper.stdin.write(f"{json.dumps(leftover)}\n".encode())


def reap() -> None:
    """Cleans up now and waits for that to end. Call this just before exiting."""
    with _lock:
        if _reaper:
            _reaper.communicate()


def kill_tree(process: Any) -> None:
    """Kills a `psutil.Process` and its descendants, since a tool may be a script that starts the real one."""
    import psutil

    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl+C to every process of the console.
    import psutil

    processes, paths = [], []
    for leftover in map(json.loads, sys.stdin):
        if isinstance(leftover, str):
            paths.append(Path(leftover))
        else:
            with suppress(psutil.NoSuchProcess):
                processes.append(psutil.Process(leftover))  # It will not take a later process of that id for this one.
    for process in processes:
        kill_tree(process)
    for path in paths:
        with suppress(OSError):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


if __name__ == "__main__":
    _serve()
