"""Exports a step of a trace as a lit test."""

from collections.abc import Sequence
from pathlib import Path

from explorer.rewriting.trace import Step, Trace


def save_lit_test(path: Path, trace: Trace, step: Step, origins: Sequence[str], include_dirs: Sequence[Path]) -> None:
    trace.save_test(path, step, origins, include_dirs)
