"""Loads the files that a plug-in's entry point lists for a dialect or a pack."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from explorer.plugins import Files
from ir.plugins import EntryPoint
from ir.text.source import InputError, Problem

T = TypeVar("T")


def files_loader(
    entry: EntryPoint, load: Callable[[Sequence[Path], Sequence[Path]], T], needs_meanings: bool = True
) -> Callable[[object], T]:
    """Returns a function of the entry point's target, which calls `load` with its files and its include folders."""

    def load_files(files: object) -> T:
        if not isinstance(files, Files):
            raise InputError(Problem(f"expected explorer.plugins.Files, not {type(files).__name__}", severity=""))
        module = sys.modules[entry.target.partition(":")[0].strip()]
        folder = Path(module.__file__ or "").parent
        paths = [*files.parsers, *(path for path in files.paths if needs_meanings or path.suffix != ".py")]
        return load(tuple(folder / path for path in paths), tuple(folder / path for path in files.include_dirs))

    return load_files
