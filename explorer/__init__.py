"""This is IR Explorer's Python API, which reads IR, rewrites it with checked steps, and runs it. See docs/api.md."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.text.decoding import normalized
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from explorer.naming import select
    from explorer.notebook.kernel.window import show, window
    from explorer.rewriting.loading import load_rules
    from explorer.rewriting.passes import passes
    from explorer.rewriting.trace import rewrite
    from explorer.running.program import prepare, run

__all__ = ["InputError", "Module", "load", "load_rules", "parse", "passes", "prepare", "rewrite", "run"]
__all__ += ["sample", "select", "show", "window"]

# These bring NumPy or IPython with them, which take longer to import than most files take to read.
_LAZY = {
    "prepare": "explorer.running.program",
    "run": "explorer.running.program",
    "rewrite": "explorer.rewriting.trace",
    "load_rules": "explorer.rewriting.loading",
    "passes": "explorer.rewriting.passes",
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


def load(path: str | Path) -> Sequence[Module]:
    """Returns one module for each `// -----` part or pass dump of a file, or each file of a folder.

    Where there are several, each is read when first used.
    """
    modules = Modules.at(path)
    if len(modules) == 1:
        modules[0]  # It is read now, so that its errors are raised here.
    return modules


def parse(text: object) -> Module:
    """Reads MLIR or GraphDef text, or what has it: `jax.jit(f).lower(x)`, a JAX export, an MLIR module, a GraphDef."""
    return read_module(Source(normalized(_text_of(text))))


def sample(name: str) -> Path:
    """Returns the path of one of the files that come with the app."""
    import samples

    return samples.FOLDER / name


def load_ipython_extension(shell: Any) -> None:
    from explorer.notebook.kernel import magics

    magics.install(shell)


def _text_of(holder: Any) -> str:
    if hasattr(holder, "compiler_ir"):  # Only with its locations does JAX's text have names to group by.
        return holder.as_text(debug_info=True)
    if hasattr(holder, "mlir_module"):
        return _text_of(holder.mlir_module() if callable(holder.mlir_module) else holder.mlir_module)
    if hasattr(holder, "operation"):
        return holder.operation.get_asm(enable_debug_info=True)
    if isinstance(holder, Module):
        return holder.to_text()
    if isinstance(holder, str) or hasattr(holder, "SerializeToString"):
        return str(holder)
    raise InputError(Problem(f"expected IR as text, or an object that has it, not {type(holder).__name__}"))


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
