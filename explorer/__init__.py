"""IR Explorer's Python API: read IR, rewrite it with checked steps, and run it. See docs/api.md."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ir.files.decoding import normalized
from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.source import InputError, Source

if TYPE_CHECKING:
    from explorer.rewriting.loading import load_rules
    from explorer.rewriting.passes import passes
    from explorer.rewriting.trace import rewrite
    from explorer.running.program import prepare, run

__all__ = ["InputError", "Module", "load", "load_rules", "parse", "passes", "prepare", "rewrite", "run"]

# These bring NumPy with them, which takes longer to import than most files take to read.
_LAZY = {
    "prepare": "explorer.running.program",
    "run": "explorer.running.program",
    "rewrite": "explorer.rewriting.trace",
    "load_rules": "explorer.rewriting.loading",
    "passes": "explorer.rewriting.passes",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def load(path: str | Path) -> Sequence[Module]:
    """One module for each `// -----` part or pass dump of a file, or each file of a folder.

    Where there are several, each is read when first used.
    """
    modules = Modules.at(path)
    if len(modules) == 1:
        modules[0]  # so that its errors are raised here
    return modules


def parse(text: str) -> Module:
    return read_module(Source(normalized(text)))
