"""Reads the IR of a command with its dialects and its project file, and prints what was used and what was wrong."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import typer

from explorer.cli.output import BAD_INPUT, print_problems, progress
from explorer.configuration import Configuration, Options
from ir.files.modules import Modules
from ir.module import Module
from ir.text.source import InputError, Problem

_ADVICE = "--trust-project uses it"


class Reader:
    """A Reader asks about a project file once and says once that it used it, however many files are read."""

    def __init__(
        self,
        dialects: Iterable[str] | None,
        include_dirs: Iterable[Path] | None,
        trust: bool | None,
        runs: bool = False,
    ) -> None:
        """Takes None for `trust` to ask about the project file, and False to ignore it."""
        self.options = Options(
            dialects=tuple(dialects or ()),
            include_dirs=tuple(include_dirs or ()),
            uses_project=trust is not False,
            trusts_project=bool(trust),
            needs_meanings=runs,
        )
        self._configurations: dict[tuple[Path | None, Options], Configuration] = {}
        self._said: set[object] = set()

    def configuration(self, file: str, rules: Iterable[str] | None = None) -> Configuration:
        """Loads a file's dialects. `rules` are those that the user named; if it is empty, the project's are wanted."""
        options = self.options
        if rules is not None:
            options = replace(options, rules=tuple(rules), needs_rules=not rules)
        found = Configuration(file, options)
        key = found.project.file if found.project else None, options
        if key in self._configurations:
            return self._configurations[key]
        if found.question and found.question.digests not in self._said and _can_ask():
            self._said.add(found.question.digests)
            print(f"{found.question.text}\nAgree? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() in ("y", "yes"):
                found.question.agree()
                found = Configuration(file, options)
        with progress("Loading dialects"):
            found.load_dialects()
        problems = [problem for problem in found.problems(_ADVICE) if problem not in self._said]
        self._said.update(problems)
        print_problems(problems)
        if found.error:
            raise InputError(found.error)
        self._configurations[key] = found
        return found

    def open(self, file: str) -> Modules:
        return Modules.at(file, self.configuration(file).dialects)

    def read(self, file: str, part: int | None) -> list[Module]:
        return read_parts(self.open(file), part)


def read_parts(modules: Modules, part: int | None) -> list[Module]:
    """Reads one part of a file, or all. It prints the problems of each, and then exits if any could not be read."""
    if part is not None and part not in range(len(modules)):
        raise InputError(Problem(f"there is no part {part}; the parts are 0 to {len(modules) - 1}", modules.name))
    chosen = []
    numbers = range(len(modules)) if part is None else [part]
    for number in numbers:
        try:
            with progress("Reading"):
                chosen.append(modules[number])
            problems = chosen[-1].problems
        except InputError as error:
            problems = [error.problem]
        print_problems(problems)
    if len(chosen) < len(numbers):
        raise typer.Exit(BAD_INPUT)
    return chosen


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
