"""Another compiler's passes as a timeline: which dumps changed the IR, and which first changed the results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from explorer.checking.subjects.programs import check_entry
from explorer.checking.verdict import NOT_ASKED, Check, worst
from explorer.rewriting.overlay import Overlay, Users
from explorer.rewriting.pieces import REST, Piece, Pieces, devices_of, pieces_of, reach, text_of
from explorer.rewriting.pipeline import INPUT, run_pipeline
from ir.files.modules import Modules, read_module
from ir.files.writing import spare_inputs, write_whole
from ir.module import Module
from ir.text.source import InputError, Problem, Source

_HOW_TO_START = "dump with --mlir-print-ir-before-all as well, or give the input with --pipeline"
_START = Check("unchecked", "it shows the IR that the passes start from")
_ONLY_UNUSED = Check("same", "it only added or erased symbols that no entry point leads to")


@dataclass(eq=False)
class Pass:
    name: str
    number: int  # of its dump
    changed: list[str]  # the functions that it changed; "" stands for the rest of the module
    check: Check = NOT_ASKED
    is_first: bool = False  # whether no earlier dump shows any of what it shows
    _is_after: bool = field(default=True, repr=False)  # whether its dump shows what a pass has left
    _unseen: Sequence[str] = field(default=(), repr=False)  # what it shows that may have been there, but not dumped
    _dumped: Sequence[str] = field(default=(), repr=False)  # the functions in its dump, if that is not the whole module
    _before: Pieces = field(default_factory=dict, repr=False)
    _after: Pieces = field(default_factory=dict, repr=False)
    _baseline: Pieces = field(default_factory=dict, repr=False)  # what it differs from, if that is not `_before`

    @property
    def verdict(self) -> str:
        return self.check.verdict

    @property
    def was_checked(self) -> bool:
        return self.check is not NOT_ASKED

    @property
    def is_start(self) -> bool:
        """Whether it only shows what the passes were given, so that there is nothing to check."""
        return self.is_first and not self._is_after


class Timeline:
    """A nested pass dumps one function at a time, so each dump is laid over the module as the earlier ones left it."""

    def __init__(
        self, dumps: Modules, problems: Sequence[Problem] = (), is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.dumps, self.problems = dumps, list(problems)
        self.every_pass: list[Pass] = []
        self._devices, self._users = "", Users()
        self._ambiguous: set[str] = set()  # the names that several nested modules have
        has_afters = any(part.name.startswith("After") for part in dumps.parts)
        state = Overlay({})
        printed: set[str] = set()  # by the tool, whose spelling of the input is no change
        known: dict[int, tuple[Pieces, bool]] = {}  # most dumps repeat an earlier one, and need not be read
        was_whole = False
        for number, part in enumerate(dumps.parts):
            if is_stopped():
                self.problems.append(
                    Problem(f"the listing was cancelled at dump {number}", dumps.name, severity="note")
                )
                break
            try:
                source = part.read()
                key = hash(source.text.partition("\n")[2] if "IR Dump" in source.text[:40] else source.text)
                if key not in known:
                    known[key] = pieces_of(module := read_module(source))
                    self._devices = self._devices or devices_of(module)
                pieces, is_whole = known[key]
            except InputError as error:
                self.problems.append(error.problem)
                continue
            after = Overlay(pieces) if is_whole else state.under(pieces)
            changed = [name for name, piece in pieces.items() if not piece.is_like(state.get(name))]
            for name in changed:
                self._users.add(name, pieces[name])
                self._ambiguous.update(name.split("::")[1:][-1:])
            changed += [name for name in state if name not in pieces] if is_whole else []
            is_reprint = (
                has_afters and part.name.startswith("Before") and self.every_pass and printed.isdisjoint(changed)
            )
            printed.update(pieces if part.name != INPUT else ())
            if not is_reprint:
                is_after = "IR Dump After" in source.text.partition("\n")[0]
                unseen = [] if was_whole and is_whole else [name for name in pieces if name not in state]
                is_first = not was_whole and len(unseen) == len(pieces)
                shown = is_first, is_after, unseen if is_after else (), () if is_whole else [*pieces]
                self.every_pass.append(Pass(part.name, number, changed, NOT_ASKED, *shown, state, after))
            state, was_whole = after, was_whole or is_whole

    @property
    def passes(self) -> list[Pass]:
        """Those that changed something."""
        return [each for each in self.every_pass if each.changed]

    def sides(self, of: Pass) -> tuple[Module, Module]:
        """What its dump holds, before and after it."""
        before, after = ({k: side[k] for k in of._dumped or side if k in side} for side in (of._before, of._after))
        sides = (after if of.is_first else before, after)
        return self._module(sides[0].values()), self._module(sides[1].values())

    def first_difference(self, is_stopped: Callable[[], bool] = lambda: False) -> Pass | None:
        """Checks the passes in order, since a later one may hide a fault again, or leave ops that cannot run."""
        runnable: dict[str, Pieces] = {}  # the last state in which each entry point could be checked
        for each in self.passes:
            if is_stopped():
                break
            each.check = _START if each.is_start else worst([*self._checks(each, runnable), _ONLY_UNUSED])
            if each.verdict == "differs":
                return each
        return None

    def save_test(self, path: str | Path) -> None:
        """A lit test of the first pass that differs, which is a log of the two dumps around it."""
        if not (culprit := next((each for each in self.passes if each.verdict == "differs"), None)):
            raise InputError(Problem("no pass differs, so there is no test to export"))
        spare_inputs([Path(path)], [self.dumps.name])
        name = " ".join(culprit.name.removeprefix("After ").replace("RUN:", "RUN").split())
        text = "// RUN: irx rewrite %s --check\n"
        for moment, pieces in (("Before", culprit._baseline or culprit._before), ("After", culprit._after)):
            body = text_of(pieces.values(), self._devices)
            text += f"// -----// IR Dump {moment} {name} //----- //\n"
            text += body if self._devices else f"module {{\n{body}}}\n"
        write_whole(Path(path), text)

    def _module(self, pieces: Iterable[Piece]) -> Module:
        return read_module(Source(text_of(pieces, self._devices), self.dumps.name), salvage=True)

    def _checks(self, of: Pass, runnable: dict[str, Pieces]) -> Iterator[Check]:
        """A private function may be specialized to its callers, so only the public ones are held to their results."""
        before, after, changed = of._before, of._after, set(of.changed)
        if of._unseen or of.is_first:
            names = "the IR" if of.is_first and not of._dumped else f"@{(of._unseen or of.changed)[0]}"
            if not self._ambiguous.isdisjoint(of._unseen):
                yield Check("unchecked", f"several modules have {names}; dump with --mlir-print-ir-module-scope")
            yield Check("unchecked", f"no dump shows {names} before this pass; {_HOW_TO_START}")
        if of.is_first:
            return
        if not any(piece.is_function for piece in chain(before.values(), after.values())):
            yield self._check_entry(of, REST, runnable)
            return
        covered: set[str] = set()
        for name in (name for name in self._users.leading_to(of.changed) if name in before):
            piece = before[name]
            if piece.is_public and (loss := _loss_of_entry(piece, after.get(name))):
                yield Check("unchecked", f"@{name} was an entry point, and {loss}")
            elif piece.is_public and piece.is_function:
                reached = {*reach(name, before), *reach(name, after)}
                if not changed.isdisjoint(reached):
                    covered |= reached
                    yield self._check_entry(of, name, runnable)
        for name in (name for name in of.changed if name in before and name in after):
            if not (before[name].is_function and after[name].is_function):
                yield Check(
                    "unchecked", f"it changed {f'@{name}' if name else 'ops'}, outside any function that we can run"
                )
            elif name not in covered:
                check = self._check_entry(of, name, runnable)
                doubt = f"{check.reason}; but it is private, and no entry point that the log shows calls it"
                yield Check("unchecked", doubt, check.example) if check.verdict == "differs" else check

    def _check_entry(self, of: Pass, name: str, runnable: dict[str, Pieces]) -> Check:
        def module(pieces: Pieces) -> Module:
            names = reach(name, pieces) if name else pieces
            return self._module(pieces[each] for each in names)

        after, earlier = module(of._after), runnable.setdefault(name, of._before)
        check = check_entry(module(of._before), after, name or "main")
        if check.verdict == "unchecked" and earlier is not of._before:
            if (bridged := check_entry(module(earlier), after, name or "main")).verdict != "unchecked":
                check = replace(bridged, reason=f"{bridged.reason}, against the last dump that could be checked")
                of._baseline = earlier if bridged.verdict == "differs" else of._baseline
        if check.verdict != "unchecked":
            runnable[name] = of._after
        return replace(check, reason=f"in @{name}, {check.reason}") if name else check


def _loss_of_entry(before: Piece, after: Piece | None) -> str:
    if after is None:
        return "is now deleted or renamed"
    if not after.is_public:
        return "is now private, or has no body"
    return "is no longer a function that we can run" if before.is_function and not after.is_function else ""


def passes(source: str | Path | Module, pipeline: str | Sequence[str] | None = None) -> Timeline:
    """The timeline of a pass log or a folder of dumps or, with `pipeline`, of that command run on a module."""
    if pipeline is not None:
        return Timeline(*run_pipeline(source if isinstance(source, Module) else Modules.at(source)[0], pipeline))
    if isinstance(source, Module) or not (dumps := Modules.at(source)).are_dumps:
        raise InputError(Problem("expected a log of IR dumps, or a folder of them", str(source)))
    return Timeline(dumps)
