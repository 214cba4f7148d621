"""Finds the entry points of installed plug-ins, and imports one when it is first needed. See docs/plugins.md.

`importlib.metadata` would add a sixth to the start of every command, and fails for all packages if one's metadata is
damaged. So this module reads the `entry_points.txt` files itself.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from ir.text.source import InputError, Problem

Group = Literal["dialects", "packs", "helpers", "formats"]
GROUPS: tuple[Group, ...] = get_args(Group)
T = TypeVar("T")

_failures: list[Problem] = []


@dataclass(frozen=True)
class EntryPoint:
    """An EntryPoint is one thing that an installed package offers."""

    group: Group
    name: str
    target: str  # It has the form `module:attribute`.
    package: str

    def load(self, use: Callable[[Any], T]) -> T:
        """Imports the target and passes it to `use`. Any failure of either is an error that names the plug-in."""
        from pkgutil import resolve_name

        try:
            return use(resolve_name(self.target))
        except InputError as error:
            raise InputError(self.problem(f"cannot be loaded: {error}")) from None
        except (Exception, SystemExit) as error:
            raise InputError(self.problem(f"cannot be loaded: {error!r}")) from None

    def load_or_warn(self, use: Callable[[Any], T]) -> T | None:
        """Loads what the user did not ask for by name, so that the work goes on without it if it is broken."""
        try:
            return self.load(use)
        except InputError as error:
            warn(Problem(error.problem.message, severity="warning"))
            return None

    def problem(self, finding: str, severity: str = "error") -> Problem:
        entry = f"{self.name} = {self.target} in ir_explorer.{self.group}"
        return Problem(f"the plug-in {self.package} ({entry}) {finding}", severity=severity)


def as_function(target: Any) -> Callable[..., Any]:
    if not callable(target):
        raise InputError(Problem(f"expected a function, not {type(target).__name__}", severity=""))
    return target


def warn(problem: Problem) -> None:
    """Logs a plug-in's failure once."""
    if problem not in _failures:
        _failures.append(problem)
        problem.log()


def failures() -> list[Problem]:
    """Returns all that `warn` has been told."""
    return list(_failures)


def entry_points(group: Group) -> Mapping[str, EntryPoint]:
    """Returns a group's entry points by name, and imports none."""
    return _installed(tuple(sys.path))[group]


@cache
def _installed(folders: tuple[str, ...]) -> dict[Group, dict[str, EntryPoint]]:
    found: dict[Group, dict[str, EntryPoint]] = {group: {} for group in GROUPS}
    for package, text in _declarations(folders):
        for entry in _parse(package, text):
            first = found[entry.group].setdefault(entry.name, entry)
            if first.package != package:
                warn(entry.problem(f"is left out, as {first.package} has the same name", "warning"))
    return found


def _declarations(folders: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields the name and the `entry_points.txt` of each package that is a plug-in."""
    seen = set()
    for folder in filter(os.path.isabs, folders):  # The working folder may be anybody's checkout.
        names = []
        with suppress(OSError):
            names = sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info")))  # noqa: PTH208
        for name in names:
            package = name.rpartition(".")[0].partition("-")[0].replace("_", "-")
            if package not in seen:
                seen.add(package)
                with suppress(OSError):
                    text = Path(folder, name, "entry_points.txt").read_bytes().decode(errors="replace")
                    if any(f"[ir_explorer.{group}]" in text for group in GROUPS):
                        yield package, text


def _parse(package: str, text: str) -> list[EntryPoint]:
    import configparser

    parser = configparser.ConfigParser(delimiters="=", interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(text)
    except configparser.Error:
        warn(Problem(f"the plug-in {package} is left out, as its entry_points.txt is damaged", severity="warning"))
        return []
    return [
        EntryPoint(group, name, target, package)
        for group in GROUPS
        if parser.has_section(f"ir_explorer.{group}")
        for name, target in parser.items(f"ir_explorer.{group}")
    ]
