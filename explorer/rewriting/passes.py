"""Reads another compiler's passes as a timeline: which dumps changed the IR, and which first changed the results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.checking.subjects.programs import CheckOptions
from explorer.checking.verdict import NOT_ASKED
from explorer.rewriting.lit_test import dialect_options
from explorer.rewriting.logs.authors import NO_DUMP
from explorer.rewriting.logs.comparisons import Comparer, parse
from explorer.rewriting.logs.entries import EntryPair, Version
from explorer.rewriting.logs.headers import Header, read_header
from explorer.rewriting.logs.listing import Lister, Pass
from explorer.rewriting.logs.nesting import Nesting, nesting_of
from explorer.rewriting.logs.pool import Pool, Stopped
from explorer.rewriting.logs.search import Search
from explorer.rewriting.logs.snapshots import Snapshot
from explorer.rewriting.logs.splitting import Splitter
from explorer.rewriting.logs.symbol_texts import UNNAMED, SymbolPath, holds
from explorer.rewriting.pipeline import run_pipeline
from explorer.running.array_files import save_named
from explorer.running.targets import Entry, Inputs, entry_block
from ir.dialects.traits import Trait
from ir.files.modules import Modules
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.module import Module
from ir.text.source import InputError, Problem
from kernels import devices

if TYPE_CHECKING:
    from explorer.checking.locating import Divergence
    from explorer.rewriting.following import Follower, Trail
    from ir.core import Op

__all__ = ["Pass", "Timeline", "timeline_of"]

_THOROUGH_PASSES = 25  # In a log of more passes, they share the time that so many would get.
_LEAST_EFFORT = 0.1

_CACHED_SIDES = 8


@dataclass
class _Fault:
    """A _Fault is the first pass that differs, with what has been worked out about it."""

    culprit: Pass
    pair: EntryPair
    runnable: Callable[[Version], Module]

    @cached_property
    def sides(self) -> tuple[Module, Module]:
        return self.runnable(self.pair.before), self.runnable(self.pair.after)

    @cached_property
    def divergence(self) -> Divergence | None:
        from explorer.checking.locating import first_divergence

        return first_divergence(*self.sides, self.pair.before.entry, self.culprit.check, self.pair.after.entry)


class Timeline:
    """A Timeline is the passes of a log.

    A nested pass dumps one function or inner module at a time, so each dump updates the module as others left it.
    """

    def __init__(
        self, dumps: Modules, problems: Sequence[Problem] = (), is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.dumps = dumps
        self.problems = list(problems)
        self.every_pass: list[Pass] = []
        self._device_attributes = ""
        self._fault: _Fault | None = None
        self._recent_sides = lru_cache(_CACHED_SIDES)(self._parse_sides)
        self._list_passes(is_stopped)

    def _list_passes(self, is_stopped: Callable[[], bool]) -> None:
        splitter = Splitter(self.dumps.dialects)
        lister = Lister(has_after_dumps=any(part.name.startswith("After") for part in self.dumps.parts))
        for number, part in enumerate(self.dumps.parts):
            if is_stopped():
                message = f"the listing was cancelled at dump {number}"
                self.problems.append(Problem(message, self.dumps.name, severity="note"))
                break
            header = read_header(part.name) or Header("", part.name)
            try:
                source = part.read()
                if "IR Dump" in (first_line := source.text[: source.text.find("\n")]):
                    header = read_header(first_line) or header
                dump = splitter.split(source)
            except InputError as error:
                if header.has_failed:
                    self.problems.append(Problem(f"{header.pass_name} failed in dump {number}", self.dumps.name))
                self.problems.append(error.problem)
                continue
            self._device_attributes = self._device_attributes or dump.device_attributes
            lister.add(part.name, number, dump, header)
        self.every_pass = lister.passes()

    @property
    def passes(self) -> list[Pass]:
        """Returns the passes that changed something, or failed."""
        return [each for each in self.every_pass if each.is_notable]

    def sides(self, of: Pass) -> tuple[Module, Module]:
        """Returns what a pass's dump holds as two modules: before the pass, and after it.

        For the pass that differs they are the versions that were compared, with all that is needed to run them.
        That pass and the last few that were asked for give the same modules each time.
        """
        return self._fault.sides if self._fault and self._fault.culprit is of else self._recent_sides(of)

    def divergence(self, of: Pass) -> Divergence | None:
        """Returns where in `sides` a pass that differs first goes wrong, or None if we cannot tell."""
        return self._fault.divergence if self._fault and self._fault.culprit is of else None

    def entries(self, of: Pass) -> tuple[str, str] | None:
        """Returns the name in each of `sides` of the entry point on which a pass differs, if it does."""
        if self._fault and self._fault.culprit is of:
            return self._fault.pair.before.entry, self._fault.pair.after.entry
        return None

    def nesting(self, of: Pass) -> Nesting:
        """Returns where the pass that differs ran, and what `sides` leaves out around its entry point."""
        if self._fault and self._fault.culprit is of:
            return nesting_of(of.author.place, self._fault.pair.before, of.changes[0].after)
        return Nesting()

    def changed_sides(self, of: Pass) -> tuple[Module, Module]:
        """Returns only the symbols that a pass changed, before it and after it."""
        before, after, _, paths, _ = of.changes[0]
        return self._parse(self._text(before, paths)), self._parse(self._text(after, paths))

    def follow(self, ops: Op | Iterable[Op], start: Pass) -> Trail:
        """Returns the way through all the passes of some ops, which are in the sides or the dump of one of them."""
        return self.follower.follow(ops, start)

    @cached_property
    def follower(self) -> Follower:
        from explorer.rewriting.following import Follower

        return Follower(self)

    def first_difference(
        self,
        is_stopped: Callable[[], bool] = lambda: False,
        progress: Callable[[int, int], object] = lambda done, total: None,
        inputs: Inputs = None,
        device: str | None = None,
        jobs: int | None = None,
    ) -> Pass | None:
        """Checks the passes in order, and returns the first that changes the results.

        `inputs` are for the entry point as the log first shows it. `jobs` limits the processes, one a core by default.
        """
        if device is not None:
            devices.choose(device)  # It refuses an unknown name before any work.
        given_entries, inputs = self._fitted(inputs) if inputs else (set(), None)
        self.forget_verdicts()
        effort = max(_THOROUGH_PASSES / max(len(self.passes), _THOROUGH_PASSES), _LEAST_EFFORT)
        comparer = Comparer(self.dumps.name, self.dumps.dialects, CheckOptions(inputs, device, effort))
        with suppress(Stopped), Pool(comparer, jobs, is_stopped) as pool:
            if found := Search(pool, self._entry_text, given_entries).first_difference(self.every_pass, progress):
                culprit, pair = found
                self._fault = _Fault(culprit, pair, partial(self._runnable, culprit.changes[0].place))
        return self._fault.culprit if self._fault else None

    def forget_verdicts(self) -> None:
        self._fault = None
        for each in self.every_pass:
            each.check, each.suspects = NOT_ASKED, []

    def save_test(self, path: str | Path) -> None:
        """Writes a lit test of the first pass that differs, which is a log of the two dumps around it."""
        if self._fault is None:
            raise InputError(Problem("no pass differs, so there is no test to export"))
        refuse_overwriting_inputs([Path(path)], [self.dumps.name])
        name = " ".join((self._fault.culprit.author.name or NO_DUMP).replace("RUN:", "RUN").split())
        options = [*dialect_options(Path(path), self.dumps.dialects), "--check"]
        text = f"// RUN: irx rewrite %s {' '.join(options)}\n"
        for moment, version in (("Before", self._fault.pair.before), ("After", self._fault.pair.after)):
            scope = version.path[:-1]
            body = self._text(version.snapshot, version.snapshot.within(scope), scope)
            text += f"// -----// IR Dump {moment} {name} //----- //\n"
            text += body if self._device_attributes else f"module {{\n{body}}}\n"
        write_atomically(Path(path), text)

    def save_inputs(self, path: str | Path) -> None:
        """Writes the inputs on which the first pass differs as an `.npz` file, by their names before that pass."""
        example = self._fault.culprit.check.example if self._fault else None
        if example is None:
            raise InputError(Problem("no pass differs on some input, so there are no inputs to save"))
        refuse_overwriting_inputs([Path(path)], [self.dumps.name])
        save_named(Path(path), example.inputs.items())

    def _fitted(self, inputs: Inputs) -> tuple[set[SymbolPath], Inputs]:
        """Finds the entry point that some inputs are for, and lists them by position, since passes rename arguments."""
        failure = InputError(Problem("the log has no entry point to give the inputs to", self.dumps.name))
        for number, version in enumerate(self._first_versions()):
            module = self._parse(self._entry_text(version))
            try:
                given = Entry(module, version.entry).given(inputs)
            except InputError as error:
                failure = failure if number else error
                continue
            for value in given:
                if value.producer and not value.producer.has_trait(Trait.GRAPH_INPUT):
                    message = f"{value.name} is no input of @{version.entry}, and a pass need not keep it"
                    raise InputError(Problem(message, self.dumps.name))
            arguments = entry_block(module, version.entry).arguments
            if not given.keys() <= set(arguments):
                return {version.path}, inputs  # A graph's nodes keep their names.
            count = 1 + max(map(arguments.index, given), default=-1)
            return {version.path}, [given.get(value) for value in arguments[:count]]
        raise failure

    def _first_versions(self) -> list[Version]:
        """Returns each entry point as the log first shows it, with `main` first."""
        versions: dict[SymbolPath, Version] = {}
        for change in (each.changes[0] for each in self.passes):
            for path in change.paths:
                symbol = change.after.get(path)
                if symbol and (path[-1] == UNNAMED or (symbol.is_function and symbol.is_public)):
                    versions.setdefault(path, Version(change.after, path))
        return sorted(versions.values(), key=lambda version: version.path[-1] != "main")

    def _parse_sides(self, of: Pass) -> tuple[Module, Module]:
        change = of.changes[0]

        def dumped(snapshot: Snapshot) -> Module:
            paths = [change.place, *snapshot.within(change.place)]
            return self._parse(self._text(snapshot, paths, change.place[:-1]))

        return dumped(change.after if of.is_first else change.before), dumped(change.after)

    def _runnable(self, place: SymbolPath, version: Version) -> Module:
        """Parses an entry point with what it needs, and with whatever else of its module a dump showed."""
        snapshot, scope = version.snapshot, version.path[:-1]
        needed = set(version.paths())
        paths = (path for path in snapshot.within(scope) if path in needed or holds(place, path))
        return self._parse(self._text(snapshot, paths, scope))

    def _entry_text(self, version: Version) -> str:
        return self._text(version.snapshot, version.paths(), version.path[:-1])

    def _text(self, snapshot: Snapshot, paths: Iterable[SymbolPath], scope: SymbolPath = ()) -> str:
        """Prints some symbols as a module, which is left implicit if it has no attributes."""
        body = snapshot.text(paths, scope)
        return f"module attributes {{{self._device_attributes}}} {{\n{body}}}\n" if self._device_attributes else body

    def _parse(self, text: str) -> Module:
        return parse(text, self.dumps.name, self.dumps.dialects)


def timeline_of(source: Module | Modules, pipeline: str | Sequence[str] | None) -> Timeline:
    """Returns the timeline of some dumps or, with `pipeline`, of that command run on a module."""
    if pipeline is not None:
        return Timeline(*run_pipeline(source if isinstance(source, Module) else source[0], pipeline))
    if isinstance(source, Module) or not source.are_dumps:
        raise InputError(Problem("expected a log of IR dumps, or a folder of them", source.name))
    return Timeline(source)
