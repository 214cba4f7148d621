"""Prints text, tables, JSON and progress for every command, and defines the exit statuses."""

import json
import math
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

SUCCESS, DIFFERENCE, BAD_INPUT, UNCHECKED = 0, 1, 2, 3  # A fault of our own exits as bad input does.

# A terminal acts on these: C0 and C1 controls but for tab and newline, line separators, and the bidirectional controls.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def _escaped(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _EscapingStream:
    """An _EscapingStream shows control characters as escapes, such as `\\x1b`."""

    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        self.unescaped.write(_escaped(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


@contextmanager
def escaped_output() -> Iterator[None]:
    """Escapes all that is printed, since any of it may quote a file. A pipe counts too: most end at a terminal."""
    with (
        redirect_stdout(cast(TextIO, _EscapingStream(sys.stdout))),
        redirect_stderr(cast(TextIO, _EscapingStream(sys.stderr))),
    ):
        yield


def _unescaped(stream: TextIO) -> TextIO:
    return getattr(stream, "unescaped", stream)


def print_ir(text: str) -> None:
    """Prints IR. A pipe or a file gets it unescaped, as another tool may read it."""
    stream = sys.stdout if sys.stdout.isatty() else _unescaped(sys.stdout)
    stream.write(text)


def print_problems(problems: Iterable[object]) -> None:
    for problem in problems:
        print(problem, file=sys.stderr)


def table_lines(rows: Iterable[Sequence[str]], alignments: str, indent: str = "") -> Iterator[str]:
    """Yields the lines of a table. `alignments` has a `<` or a `>` for each column."""
    rows = [[_escaped(cell).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True))
        yield indent + "  ".join(cells).rstrip()


def print_table(rows: Iterable[Sequence[str]], alignments: str, indent: str = "") -> None:
    for line in table_lines(rows, alignments, indent):
        print(line)


def print_json(data: Any) -> None:
    print(json.dumps(_as_json(data), indent=2))


def _as_json(data: Any) -> Any:
    """Turns arrays into lists. JSON has no NaN, infinity or complex number, so those become strings."""
    if hasattr(data, "tolist"):
        return _as_json(data.tolist())
    if isinstance(data, dict):
        return {key: _as_json(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_as_json(item) for item in data]
    if isinstance(data, complex) or (isinstance(data, float) and not math.isfinite(data)):
        return str(data)
    return data


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], object]]:
    """Gives a function that shows a terminal how much of a job is done. Nothing may be printed meanwhile."""
    terminal = _unescaped(sys.stderr)
    if not terminal.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    console = Console(file=terminal)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def progress(title: str | Callable[[], str]) -> Iterator[None]:
    """Counts the seconds of a long job on a terminal. Nothing may be printed meanwhile."""
    terminal = _unescaped(sys.stderr)
    if not terminal.isatty():
        yield
        return
    done = threading.Event()

    def count_seconds() -> None:
        seconds = width = 0
        while not done.wait(1):
            seconds += 1
            line = f"{title() if callable(title) else title}… {seconds} s"
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=terminal, flush=True)
        if seconds > 0:
            blank = " " * width
            print(f"\r{blank}\r", end="", file=terminal, flush=True)

    counter = threading.Thread(target=count_seconds)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()
