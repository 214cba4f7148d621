"""Runs the user's command on a candidate, with no shell and with a time limit, and tells one failure from another."""

import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from explorer import command_words
from ir.mlir.names import USE
from ir.text.decoding import normalized
from ir.text.source import InputError, Problem
from kernels.runtime import reaper

FILE = "%s"  # As in a lit test, it stands for the file's path.
_HEADLINES = (
    r"Assertion.*failed|UNREACHABLE|LLVM ERROR|Check failed|ERROR: \w+Sanitizer|panicked at",
    r"(?i)\berror\b|\w+(Error|Exception)\b",
)
_FRAME = re.compile(r"^\s*#?\d+\s+(?:\S+\s+)?0x[0-9a-f]+ (?:in )?([A-Za-z_][\w:]*)", re.MULTILINE)
_HANDLER = re.compile(r"llvm::sys::|Signal|^_*(restore_rt|raise|abort|pthread_kill|gsignal)")
_FRAMES = 3
# These change as the input shrinks: places, quoted text and types, names and numbers.
_INCIDENTAL = re.compile(rf"^\S*(?:\.mlir|<stdin>):[\d:]+|(?:tensor|memref|vector)<[^']*>|{USE}|0x[0-9a-f]+|\b\d+")


class Outcome(NamedTuple):
    status: int | None  # It is negative for a signal, and None if the time ran out.
    output: str
    errors: str
    seconds: float

    @property
    def headline(self) -> str:
        """Returns the line of the error output that best says what went wrong."""
        lines = self.errors.splitlines()
        telling = (line for pattern in _HEADLINES for line in lines if re.search(pattern, line))
        return next(telling, next(filter(str.strip, lines), "")).strip()

    @property
    def signature(self) -> tuple[object, ...]:
        """Returns what two runs share if they fail in the same way."""
        if self.status is None:
            return (None,)
        frames = [name for name in _FRAME.findall(self.errors) if not _HANDLER.search(name)]
        return self.status, _INCIDENTAL.sub("", self.headline), *frames[:_FRAMES]

    def __str__(self) -> str:
        if self.status is None:
            return f"it does not end within {self.seconds:.3g} s"
        ending = f"it exits with status {self.status}"
        with suppress(ValueError):
            ending = f"it is ended by {signal.Signals(-self.status).name}"
        return f"{ending}: {self.headline}" if self.headline else ending


class Command:
    """A Command gets a candidate as a file wherever a word has `%s`, and otherwise on its standard input."""

    def __init__(self, line: str | Sequence[str]) -> None:
        self.words = command_words.split(line) if isinstance(line, str) else list(line)
        if not self.words:
            raise InputError(Problem("expected a command, such as: mlir-opt --canonicalize"))

    def run(self, text: str, limit: float, is_stopped: Callable[[], bool]) -> Outcome:
        import psutil

        with tempfile.TemporaryDirectory(prefix="irx-reduce-") as folder:
            candidate, output, errors = (Path(folder, name) for name in ("input.mlir", "output", "errors"))
            candidate.write_text(text, encoding="utf-8", errors="replace")
            words = [word.replace(FILE, str(candidate)) for word in self.words]
            with candidate.open("rb") as stdin, output.open("wb") as stdout, errors.open("wb") as stderr:
                try:
                    process = psutil.Popen(words, stdin=stdin, stdout=stdout, stderr=stderr)
                except OSError as error:
                    raise InputError(Problem(f"it cannot be started: {error.strerror}", words[0])) from None
            reaper.watch(process.pid)
            start, status = time.monotonic(), None
            try:
                while status is None and time.monotonic() - start < limit and not is_stopped():
                    with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                        status = int(process.wait(0.02))
            finally:
                if status is None:
                    reaper.kill_tree(process)
                    process.wait()
            printed, logged = (normalized(path.read_bytes().decode(errors="replace")) for path in (output, errors))
        return Outcome(status, printed, logged.replace(str(candidate), candidate.name), time.monotonic() - start)
