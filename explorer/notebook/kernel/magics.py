"""Defines the cells that hold IR or rules: `%%mlir [name]`, `%%graphdef [name]` and `%%rules [name] [-I DIR]...`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from explorer import command_words
from explorer.configuration import installed_dialects
from ir.files.formats import TEXT_FORMATS
from ir.files.modules import read_module
from ir.text.decoding import normalized
from ir.text.source import InputError, Problem, Source

# The types go by name, so that nothing is imported until such a value is shown.
_SHOWN = {
    ("ir.module", "Module"): "of_module",
    ("explorer.rewriting.trace", "Trace"): "of_trace",
    ("explorer.running.result", "Result"): "of_result",
    ("explorer.timing.comparison", "Comparison"): "of_comparison",
}


class CellError(InputError):
    def _render_traceback_(self) -> list[str]:
        """Gives IPython just the message. The error is in the cell's text, so Python's frames would only hide it."""
        return str(self).splitlines()


def install(shell: Any) -> None:
    for kind, (suffix, name, read) in _KINDS.items():
        shell.register_magic_function(partial(_run_cell, shell, suffix, name, read), "cell", kind)
    for type, function in _SHOWN.items():
        shell.display_formatter.mimebundle_formatter.for_type_by_name(*type, partial(_bundle, function))


def _bundle(function: str, value: object) -> dict[str, str]:
    from explorer.notebook.kernel import displays

    return getattr(displays, function)(value)


def _run_cell(shell: Any, suffix: str, name: str, read: Callable[..., object], line: str, text: str) -> object:
    try:
        words = command_words.split(line)
        if words and words[0] != "-I":
            name = words.pop(0)
        flags, folders = words[::2], words[1::2]
        allowed_flags = {"-I"} if suffix == "td" else set()
        if not name.isidentifier() or len(flags) != len(folders) or not allowed_flags.issuperset(flags):
            expected = "a variable's name, and then -I DIR" if allowed_flags else "a variable's name"
            raise InputError(Problem(f"expected {expected}: {line}"))
        value = shell.user_ns[name] = read(Source(normalized(text), f"<{name}>.{suffix}", first_line=2), folders)
    except InputError as error:
        raise CellError(error.problem) from None
    return value


def _read_module(source: Source, folders: list[str]) -> object:
    return read_module(source, dialects=installed_dialects())


def _read_rules(source: Source, folders: list[str]) -> object:
    from explorer.rewriting.loading import load_rules
    from ir.rewriting.rules import file_warnings

    rules = load_rules(source, folders)
    for warning in file_warnings(rules):
        print(warning)
    for rule in (rule for rule in rules if rule.missing):
        print(f"{rule.name} is left out of rewrites, as it needs {rule.needs}")
    return rules


_KINDS: dict[str, tuple[str, str, Callable[..., object]]] = {
    **{f.name: (f.suffixes[0][1:], "module", _read_module) for f in TEXT_FORMATS},
    "rules": ("td", "rules", _read_rules),
}
