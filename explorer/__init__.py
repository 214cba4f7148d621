"""This is IR Explorer's Python API, which reads IR, rewrites it with checked steps, and runs it. See docs/api.md."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from explorer.loading import load, parse, passes, project_rules, reduce
from ir.module import Module
from ir.text.source import InputError

if TYPE_CHECKING:
    from explorer.naming import select
    from explorer.notebook.kernel.window import show, window
    from explorer.rewriting.loading import load_rules
    from explorer.rewriting.trace import rewrite
    from explorer.running.program import prepare, run

__all__ = ["InputError", "Module", "load", "load_rules", "parse", "passes", "prepare", "rewrite", "run"]
__all__ += ["project_rules", "reduce", "sample", "select", "show", "window"]

# These bring NumPy or IPython with them, which take longer to import than most files take to read.
_LAZY = {
    "prepare": "explorer.running.program",
    "run": "explorer.running.program",
    "rewrite": "explorer.rewriting.trace",
    "load_rules": "explorer.rewriting.loading",
    "select": "explorer.naming",
    "show": "explorer.notebook.kernel.window",
    "window": "explorer.notebook.kernel.window",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'explorer' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__


def sample(name: str) -> Path:
    """Returns the path of one of the files that come with the app."""
    import samples

    return samples.FOLDER / name


def load_ipython_extension(shell: Any) -> None:
    from explorer.notebook.kernel import magics

    magics.install(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
