"""Reads another compiler's passes as a timeline: which dumps changed the IR, and which first changed the results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

from explorer.checking.subjects.programs import CheckOptions, check_entry
from explorer.checking.verdict import NOT_ASKED, Check, worst
from explorer.rewriting.lit_test import dialect_options
from explorer.rewriting.pipeline import INPUT, run_pipeline
from explorer.rewriting.snapshots import ModuleSnapshot, SymbolUsers
from explorer.rewriting.symbol_texts import (
    UNNAMED,
    Symbols,
    SymbolText,
    device_attributes,
    module_text,
    reachable_symbols,
    split_into_symbols,
)
from explorer.running.targets import Inputs
from ir.files.modules import Modules, read_module
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.module import Module
from ir.text.source import InputError, Problem, Source

_CACHED_SIDES = 8
_HOW_TO_START = "dump with --mlir-print-ir-before-all as well, or give the input with --pipeline"
_START = Check("unchecked", "it shows the IR that the passes start from")
_ONLY_UNUSED = Check("same", "it only added or erased symbols that no entry point leads to")


@dataclass(eq=False)
class Pass:
    """A Pass is one dump of a log, with what it changed and the verdict on that."""

    name: str
    number: int  # It counts the dumps from 0.
    changed: list[str]  # These are the functions that it changed; "" stands for the rest of the module.
    check: Check = NOT_ASKED
    is_first: bool = False  # No earlier dump shows any of what it shows.
    _is_after: bool = field(default=True, repr=False)  # Its dump shows what a pass has left.
    _unseen: Sequence[str] = field(default=(), repr=False)  # These symbols may have been there, but were never dumped.
    _dumped: Sequence[str] = field(default=(), repr=False)  # A dump of less than the module has these symbols.
    _before: Symbols = field(default_factory=dict, repr=False)
    _after: Symbols = field(default_factory=dict, repr=False)
    _baseline: Symbols = field(default_factory=dict, repr=False)  # It differs from this, if not from `_before`.
    _sides: tuple[Module, Module] | None = field(default=None, repr=False)

    @property
    def verdict(self) -> str:
        return self.check.verdict

    @property
    def was_checked(self) -> bool:
        return self.check is not NOT_ASKED

    @property
    def is_start(self) -> bool:
        """Says whether it only shows what the passes were given, so that there is nothing to check."""
        return self.is_first and not self._is_after


class Timeline:
    """A Timeline is the passes of a log.

    A nested pass dumps one function at a time, so each dump updates the module as the earlier ones left it.
    """

    def __init__(
        self, dumps: Modules, problems: Sequence[Problem] = (), is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.dumps = dumps
        self.problems = list(problems)
        self.every_pass: list[Pass] = []
        self._device_attributes = ""
        self._users = SymbolUsers()
        self._ambiguous: set[str] = set()  # Several nested modules define each of these names.
        self._options = CheckOptions()
        self._recent_sides = lru_cache(_CACHED_SIDES)(self._parse_sides)
        self._list_passes(is_stopped)

    def _read_dumps(self, is_stopped: Callable[[], bool]) -> Iterator[tuple[int, Source, Symbols, bool]]:
        """Yields each readable dump's number, its text, its symbols, and whether they are a whole module."""
        cache: dict[int, tuple[Symbols, bool]] = {}  # Most dumps repeat an earlier one, and need not be parsed.
        for number, part in enumerate(self.dumps.parts):
            if is_stopped():
                message = f"the listing was cancelled at dump {number}"
                self.problems.append(Problem(message, self.dumps.name, severity="note"))
                return
            try:
                source = part.read()
                has_banner = "IR Dump" in source.text[:40]
                key = hash(source.text.partition("\n")[2] if has_banner else source.text)
                if key not in cache:
                    module = read_module(source, dialects=self.dumps.dialects)
                    cache[key] = split_into_symbols(module)
                    self._device_attributes = self._device_attributes or device_attributes(module)
            except InputError as error:
                self.problems.append(error.problem)
            else:
                yield number, source, *cache[key]

    def _list_passes(self, is_stopped: Callable[[], bool]) -> None:
        has_after_dumps = any(part.name.startswith("After") for part in self.dumps.parts)
        before = ModuleSnapshot({})
        printed: set[str] = set()  # The tool has printed these symbols. How it first prints the input is no change.
        has_seen_whole = False
        for number, source, symbols, is_whole in self._read_dumps(is_stopped):
            name = self.dumps.parts[number].name
            after = ModuleSnapshot(symbols) if is_whole else before.updated(symbols)
            changed = self._record_changes(before, symbols, is_whole)
            is_before_dump = has_after_dumps and name.startswith("Before")
            is_reprint = is_before_dump and self.every_pass and printed.isdisjoint(changed)
            if name != INPUT:
                printed.update(symbols)
            if not is_reprint:
                is_after = "IR Dump After" in source.text.partition("\n")[0]
                unseen = [] if has_seen_whole and is_whole else [symbol for symbol in symbols if symbol not in before]
                listed = Pass(
                    name,
                    number,
                    changed,
                    is_first=not has_seen_whole and len(unseen) == len(symbols),
                    _is_after=is_after,
                    _unseen=unseen if is_after else (),
                    _dumped=() if is_whole else list(symbols),
                    _before=before,
                    _after=after,
                )
                self.every_pass.append(listed)
            before = after
            has_seen_whole = has_seen_whole or is_whole

    def _record_changes(self, before: Symbols, dumped: Symbols, is_whole: bool) -> list[str]:
        """Returns the symbols that a dump added, changed or erased, and records what they refer to."""
        changed = [name for name, symbol in dumped.items() if not symbol.is_equivalent(before.get(name))]
        for name in changed:
            self._users.add(name, dumped[name])
            if "::" in name:
                self._ambiguous.add(name.split("::")[-1])
        if is_whole:
            changed += [name for name in before if name not in dumped]
        return changed

    @property
    def passes(self) -> list[Pass]:
        """Returns the passes that changed something."""
        return [each for each in self.every_pass if each.changed]

    def sides(self, of: Pass) -> tuple[Module, Module]:
        """Returns what a pass's dump holds as two modules: before the pass, and after it.

        The pass that differs and the last few that were asked for give the same modules each time.
        """
        if of.verdict == "differs" and of._sides is None:
            of._sides = self._recent_sides(of)
        return of._sides or self._recent_sides(of)

    def _parse_sides(self, of: Pass) -> tuple[Module, Module]:
        def dumped(symbols: Symbols) -> Module:
            return self._parse(symbols[name] for name in of._dumped or symbols if name in symbols)

        return dumped(of._after if of.is_first else of._before), dumped(of._after)

    def first_difference(
        self,
        is_stopped: Callable[[], bool] = lambda: False,
        progress: Callable[[int, int], object] = lambda done, total: None,
        inputs: Inputs = None,
        device: str | None = None,
        jobs: int | None = None,
    ) -> Pass | None:
        """Checks the passes in order, since a later one may hide a fault again, or leave ops that cannot run."""
        last_checked: dict[str, Symbols] = {}  # It has the last snapshot in which each entry point could be checked.
        self._options, passes = CheckOptions(inputs, device), self.passes
        for done, each in enumerate(passes):
            if is_stopped():
                break
            progress(done, len(passes))
            each.check = _START if each.is_start else worst([*self._checks(each, last_checked), _ONLY_UNUSED])
            if each.verdict == "differs":
                return each
        return None

    def save_test(self, path: str | Path) -> None:
        """Writes a lit test of the first pass that differs, which is a log of the two dumps around it."""
        culprit = next((each for each in self.passes if each.verdict == "differs"), None)
        if culprit is None:
            raise InputError(Problem("no pass differs, so there is no test to export"))
        refuse_overwriting_inputs([Path(path)], [self.dumps.name])
        name = " ".join(culprit.name.removeprefix("After ").replace("RUN:", "RUN").split())
        options = [*dialect_options(Path(path), self.dumps.dialects), "--check"]
        text = f"// RUN: irx rewrite %s {' '.join(options)}\n"
        for moment, symbols in (("Before", culprit._baseline or culprit._before), ("After", culprit._after)):
            body = module_text(symbols.values(), self._device_attributes)
            text += f"// -----// IR Dump {moment} {name} //----- //\n"
            text += body if self._device_attributes else f"module {{\n{body}}}\n"
        write_atomically(Path(path), text)

    def _parse(self, symbols: Iterable[SymbolText]) -> Module:
        source = Source(module_text(symbols, self._device_attributes), self.dumps.name)
        return read_module(source, recover=True, dialects=self.dumps.dialects)

    def _checks(self, of: Pass, last_checked: dict[str, Symbols]) -> Iterator[Check]:
        """Yields a check for each entry point that a pass affects, and for each change that no entry point covers.

        A private function may be specialized to its callers, so only the public ones are held to their results.
        """
        before, after, changed = of._before, of._after, set(of.changed)
        if of._unseen or of.is_first:
            what = "the IR" if of.is_first and not of._dumped else f"@{(of._unseen or of.changed)[0]}"
            if not self._ambiguous.isdisjoint(of._unseen):
                yield Check("unchecked", f"several modules have {what}; dump with --mlir-print-ir-module-scope")
            yield Check("unchecked", f"no dump shows {what} before this pass; {_HOW_TO_START}")
        if of.is_first:
            return
        if not any(symbol.is_function for symbol in chain(before.values(), after.values())):
            yield self._check_entry(of, UNNAMED, last_checked)
            return
        covered: set[str] = set()
        for name in self._users.transitive_users(of.changed):
            if name not in before or not before[name].is_public:
                continue
            if loss := _how_entry_was_lost(before[name], after.get(name)):
                yield Check("unchecked", f"@{name} was an entry point, and {loss}")
            elif before[name].is_function:
                reachable = {*reachable_symbols(name, before), *reachable_symbols(name, after)}
                if not changed.isdisjoint(reachable):
                    covered |= reachable
                    yield self._check_entry(of, name, last_checked)
        for name in of.changed:
            if name not in before or name not in after:
                continue
            if not (before[name].is_function and after[name].is_function):
                what = f"@{name}" if name else "ops"
                yield Check("unchecked", f"it changed {what}, outside any function that we can run")
            elif name not in covered:
                check = self._check_entry(of, name, last_checked)
                if check.verdict == "differs":
                    reason = f"{check.reason}; but it is private, and no entry point that the log shows calls it"
                    check = Check("unchecked", reason, check.example)
                yield check

    def _check_entry(self, of: Pass, name: str, last_checked: dict[str, Symbols]) -> Check:
        """Checks a function against the dump before a pass or, failing that, the last one that could be checked."""

        def module(symbols: Symbols) -> Module:
            names = reachable_symbols(name, symbols) if name else symbols
            return self._parse(symbols[each] for each in names)

        entry = name or "main"
        after = module(of._after)
        baseline = last_checked.setdefault(name, of._before)
        check = check_entry(module(of._before), after, entry, self._options)
        if check.verdict == "unchecked" and baseline is not of._before:
            fallback = check_entry(module(baseline), after, entry, self._options)
            if fallback.verdict != "unchecked":
                check = replace(fallback, reason=f"{fallback.reason}, against the last dump that could be checked")
            if fallback.verdict == "differs":
                of._baseline = baseline
        if check.verdict != "unchecked":
            last_checked[name] = of._after
        return replace(check, reason=f"in @{name}, {check.reason}") if name else check


def _how_entry_was_lost(before: SymbolText, after: SymbolText | None) -> str:
    """Says why a public symbol is no longer an entry point, or returns "" if it still is one."""
    if after is None:
        return "is now deleted or renamed"
    if not after.is_public:
        return "is now private, or has no body"
    if before.is_function and not after.is_function:
        return "is no longer a function that we can run"
    return ""


def timeline_of(source: Module | Modules, pipeline: str | Sequence[str] | None) -> Timeline:
    """Returns the timeline of some dumps or, with `pipeline`, of that command run on a module."""
    if pipeline is not None:
        return Timeline(*run_pipeline(source if isinstance(source, Module) else source[0], pipeline))
    if isinstance(source, Module) or not source.are_dumps:
        raise InputError(Problem("expected a log of IR dumps, or a folder of them", source.name))
    return Timeline(source)
