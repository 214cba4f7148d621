"""Exports what a plug-in's entry points are made of. See docs/plugins.md."""

from collections.abc import Iterable
from pathlib import Path

__all__ = ["Files"]


class Files:
    """Files lists the TableGen and Python files of a plug-in's dialect or pack, and where their includes are.

    A relative path starts from the folder of the module that the entry point names. The Python files among
    `parsers` are run even by a job that only reads.
    """

    def __init__(
        self, *paths: str | Path, parsers: Iterable[str | Path] = (), include_dirs: Iterable[str | Path] = ()
    ) -> None:
        self.paths = tuple(map(Path, paths))
        self.parsers = tuple(map(Path, parsers))
        self.include_dirs = tuple(map(Path, include_dirs))
