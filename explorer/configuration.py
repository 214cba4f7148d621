"""Works out the dialects, include folders and rules of a file: from plug-ins, its project file and the user."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from explorer.project.file import Entry, Project
from explorer.project.trust import Question, is_agreed
from explorer.rewriting.installed import files_loader
from ir import plugins
from ir.dialects.registry import Extension, OpDefinition
from ir.files.decoding import read_source
from ir.files.stamps import Stamp, stamp_of
from ir.text.source import InputError, Problem, Source

if TYPE_CHECKING:
    from ir.dialects.meanings import Meaning
    from ir.rewriting.rules import Rule


@dataclass(frozen=True, kw_only=True)
class Options:
    """Options holds what the user asked for, and what the job at hand needs."""

    dialects: Sequence[str] = ()
    meanings: Sequence[Meaning] = ()  # The API takes these among the dialects, as they are in no file.
    include_dirs: Sequence[Path] = ()
    rules: Sequence[str] = ()  # Only so that the project need not ask about a file that the user has named.
    uses_project: bool = True
    trusts_project: bool = False
    needs_dialects: bool = True
    needs_meanings: bool = True  # A job that runs nothing leaves out the Python of plug-ins and of the project.
    needs_rules: bool = False


class Configuration:
    """A Configuration is what applies to one file, as the disk has it now. Making one runs nothing."""

    def __init__(self, path: str | Path | None, options: Options) -> None:
        self.path, self.options = path, options
        self.project = Project.around(path) if path is not None and options.uses_project else None
        self._used: list[Entry] = []
        self._withheld: list[Entry] = []
        self._failures: dict[str, Problem] = {}  # These go by the project's files that did not load.
        self._sources: list[Source] = []
        if self.project:
            self._sort_entries(self.project)
        self.include_dirs = list(dict.fromkeys([*options.include_dirs, *map(Path, self._origins("include_dirs"))]))
        self.rules = self._origins("rules")  # These are the project's.
        named = _resolved(options.dialects)
        self._project_dialects = [origin for origin in self._origins("dialects") if origin not in named]
        self.dialect_files = [*self._project_dialects, *options.dialects]
        self.stamps = self._stamps()  # They are from before the loading, so a save during it is seen.
        self.dialects: tuple[Extension, ...] = ()
        self.error: Problem | None = None
        self.question = Question(self.project, self._withheld) if self.project and self._withheld else None

    def load_dialects(self) -> Self:
        """Sets `dialects`, with the user's own last. A fault in one of those is the `error`; any other is a warning."""
        extensions = [*installed_dialects(self.options.needs_meanings), *self._load_leniently(self._project_dialects)]
        try:
            extensions += self._load([*self.options.dialects, *self.options.meanings])
        except InputError as error:
            self.error = error.problem
        self.dialects = tuple(extensions)
        self.stamps = {file: stamp_of(file) for file in self.included_files} | self.stamps
        return self

    def load_rules(self, origins: Iterable[str | Source]) -> list[Rule]:
        from explorer.rewriting.loading import load_rules

        sources = [
            origin if isinstance(origin, Source) else self.source_of(origin) for origin in dict.fromkeys(origins)
        ]
        return load_rules(sources, self.include_dirs)

    def source_of(self, origin: str) -> str | Source:
        """Reads a TableGen file, and confines its includes if the project names it. It returns any other as it is."""
        if not origin.endswith(".td"):
            return origin
        source = read_source(origin)
        if self.project and any(entry.origin == origin for entry in self._used) and not self._is_named(origin):
            source.confined_to = self.project.folder
        self._sources.append(source)
        return source

    def _stamps(self) -> dict[str, Stamp]:
        files = set(self.dialect_files)
        if self.project:
            files |= {str(self.project.file), *map(str, self.project.absent)}
            files |= {entry.origin for entry in self.project.entries if entry.is_python}
        return {file: stamp_of(file) for file in files}

    @property
    def included_files(self) -> set[str]:
        """Returns all that the TableGen files which it has loaded include."""
        files, pending = set(), list(self._sources)
        while pending:
            for included in pending.pop().includes.values():
                if included.name not in files:
                    files.add(included.name)
                    pending.append(included)
        return files

    def problems(self, advice: str) -> list[Problem]:
        """Says what of the project is used and what is not. `advice` says how to agree to the rest."""
        if not (project := self.project):
            return []
        problems = [*project.problems, *dict.fromkeys(self._failures.values())]
        for entry in self._withheld:
            reason = "is Python" if entry.is_python else "is outside the project's folder"
            message = f"{project.shown(entry)} is left out, as it {reason} and you have not agreed to it; {advice}"
            problems.append(replace(project.source.problem(entry.offset, message, "warning"), excerpt=""))
        if used := [entry for entry in self._used if entry.origin not in self._failures]:
            names = ", ".join(dict.fromkeys(map(project.shown, used)))
            problems.append(Problem(f"using {names}", str(project.file), severity="note"))
        return problems

    def _sort_entries(self, project: Project) -> None:
        options = self.options
        for entry in project.entries:
            if entry.key == "rules" and not options.needs_rules:
                continue
            if entry.key == "dialects" and not (
                options.needs_dialects and (options.needs_meanings or not entry.is_python)
            ):
                continue
            is_free = not entry.needs_agreement or options.trusts_project or self._is_named(entry.origin)
            (self._used if is_free or is_agreed(project, entry) else self._withheld).append(entry)

    def _is_named(self, origin: str) -> bool:
        return origin in _resolved([*self.options.dialects, *self.options.include_dirs, *self.options.rules])

    def _origins(self, key: str) -> list[str]:
        return [entry.origin for entry in self._used if entry.key == key]

    def _load_leniently(self, origins: Sequence[str]) -> list[Extension]:
        """Loads files together, as one may serve another. If that fails, it keeps each that loads alone."""
        try:
            return self._load(origins)
        except InputError as error:
            failure = error.problem
        if len(origins) == 1:
            message = f"{failure.message}; so {Path(origins[0]).name} is left out"
            self._failures[origins[0]] = replace(failure, message=message, severity="warning")
            return []
        known = len(self._failures)
        extensions = [extension for origin in origins for extension in self._load_leniently([origin])]
        if len(self._failures) > known:
            return extensions
        message = f"{failure.message}; so the project's dialects are left out"  # They are at odds with each other.
        self._failures |= dict.fromkeys(origins, replace(failure, message=message, severity="warning"))
        return []

    def _load(self, origins: Sequence[str | Meaning]) -> list[Extension]:
        if not origins:
            return []
        from explorer.rewriting.loading import load_dialects

        sources = [self.source_of(origin) if isinstance(origin, str) else origin for origin in origins]
        return load_dialects(sources, self.include_dirs)


def _resolved(paths: Iterable[str | Path]) -> set[str]:
    return {str(Path(path).resolve()) for path in paths}


def installed_dialects(needs_meanings: bool = True) -> tuple[Extension, ...]:
    """Returns an extension that loads a plug-in's dialect on meeting one of its ops, or none if none is installed."""
    return (_InstalledDialects(needs_meanings),) if plugins.entry_points("dialects") else ()


class _InstalledDialects:
    def __init__(self, needs_meanings: bool) -> None:
        self._needs_meanings = needs_meanings
        self._entries = plugins.entry_points("dialects")
        self._extensions_of = cache(self._load)

    def __call__(self, definition: OpDefinition) -> OpDefinition:
        for extension in self._extensions_of(definition.name.partition(".")[0]):
            definition = extension(definition)
        return definition

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        """Has another process load the plug-ins for itself."""
        return _InstalledDialects, (self._needs_meanings,)

    def _load(self, dialect: str) -> Sequence[Extension]:
        if not (entry := self._entries.get(dialect)):
            return ()
        return entry.load_or_warn(files_loader(entry, _load_installed, self._needs_meanings)) or ()


@cache
def _load_installed(paths: Sequence[Path], include_dirs: Sequence[Path]) -> list[Extension]:
    from explorer.rewriting.loading import load_dialects

    return load_dialects(paths, include_dirs)
