"""Chooses the search for what the user gave, and holds its result."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from explorer.checking.subjects.programs import check_entry
from explorer.checking.verdict import Check, worst
from explorer.diff.changes import Diff
from explorer.reducing.commands import Command
from explorer.reducing.draft import reread, with_new_numbers
from explorer.reducing.failures import NothingToReduce
from explorer.reducing.lit_test import lit_test
from explorer.reducing.pair import PairSearch
from explorer.reducing.pass_flags import pass_flag, shows_options
from explorer.reducing.search import Case, Progress, Stopped, op_count
from explorer.reducing.single import CommandSearch
from explorer.rewriting.lit_test import dialect_options
from explorer.rewriting.logs.authors import NO_DUMP
from explorer.rewriting.logs.headers import is_inliner
from explorer.rewriting.logs.nesting import Nesting
from explorer.rewriting.passes import Timeline
from ir.analysis.symbols import renamed
from ir.files.modules import read_module
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.module import Module
from ir.text.source import InputError, Problem, Source


@dataclass
class Reduction:
    """A Reduction is a small case that still fails. `after` and `check` are None if the failure is a command's."""

    before: Module
    after: Module | None
    check: Check | None
    failure: str  # It says in one line what goes wrong.
    original_ops: int
    tries: int
    was_stopped: bool
    pass_name: str = ""
    command: Sequence[str] = ()
    inputs: Sequence[str] = field(default=(), repr=False)  # These files are never written.
    doubt: str = ""  # It says why the fault may not be in that pass, or why no pass is named.
    nesting: Nesting = field(default=Nesting(), repr=False)
    whole: tuple[Module, Module] | None = field(default=None, repr=False)  # The two sides were cut from these.

    @property
    def ops(self) -> int:
        """Counts the ops of the larger side, without modules, functions and terminators."""
        return max(op_count(module) for module in (self.before, self.after) if module)

    def to_text(self) -> str:
        """Returns a log of two dumps, or the one module."""
        if self.after is None:
            return self.before.source.text
        dumps = (("Before", self.before), ("After", self.after))
        name = self.pass_name or "Pipeline"
        if pass_flag(name) and not self.nesting.op_names:
            name += " ('builtin.module' operation)"  # A dump of a bare function would pass for that of a nested pass.
        return "\n".join(
            f"// -----// IR Dump {when} {name} //----- //\n{module.source.text.strip()}\n" for when, module in dumps
        )

    def save(self, path: str | Path) -> None:
        self._write(Path(path), self.to_text())

    def save_lit_test(self, path: str | Path, command: str | Sequence[str] | None = None) -> None:
        """Writes a lit test. `command` is the tool, to which the pass's flag is added, or the tool with its flags."""
        words = Command(command or self.command or "mlir-opt").words
        remarks = [f"EDIT the command if need be: {self.doubt}."] if self.doubt else []
        if len(words) == 1 and self.command:
            words += self.command[1:]
        elif len(words) == 1 and (flag := pass_flag(self.pass_name, self.nesting.op_names)):
            words.append(flag)
            if not shows_options(self.pass_name):
                remarks.append("EDIT the command: add the options that the pass ran with, if any. The log shows none.")
        is_own_output = bool(self.command) and words[1:] == list(self.command[1:])
        options = None if is_own_output else dialect_options(Path(path), self.before.dialects)
        before, after = self.before, self.after
        if self.whole and is_inliner(self.pass_name):
            before, after = self.whole
            remarks.append("The input is not reduced, since that inlines its calls. --pipeline can reduce it.")
        elif self.whole and (cut := _what_was_cut(self.whole[0], before)):
            remarks.append(f"If the test passes with the faulty tool, the pass may need {cut}: reduce with --pipeline.")
        given = self.nesting.wrapped(before.source.text.strip())
        wrong = self.nesting.wrapped(after.source.text.strip()) if after else None
        self._write(Path(path), lit_test(given, wrong, words, self.failure, options, remarks))

    def _write(self, path: Path, text: str) -> None:
        refuse_overwriting_inputs([path], self.inputs)
        write_atomically(path, text)


def reduce_timeline(
    timeline: Timeline, timeout: float | None, progress: Progress | None, is_stopped: Callable[[], bool]
) -> Reduction:
    culprit = next((each for each in timeline.passes if each.verdict == "differs"), None)
    culprit = culprit or timeline.first_difference(is_stopped=is_stopped)
    if is_stopped() and culprit is None:
        raise InputError(Problem("it was cancelled before a pass that differs was found"))
    if culprit is None:
        raise NothingToReduce(_without_culprit(timeline))
    before, after = timeline.sides(culprit)
    entry, new_entry = timeline.entries(culprit) or ("", "")
    if entry not in before.functions() or new_entry not in after.functions():
        raise InputError(Problem("only ops that lie in a function can be reduced", timeline.dumps.name))
    if new_entry != entry:
        after = reread(renamed(after.source.text, {new_entry: entry, entry: new_entry}), after)
    reduction = _reduce_entry((_as_mlir(before), _as_mlir(after)), entry, culprit.check, timeout, progress, is_stopped)
    reduction.pass_name, reduction.nesting = culprit.author.name, timeline.nesting(culprit)
    reduction.doubt = culprit.author.doubt
    if not culprit.author.name:
        reduction.doubt = f"{NO_DUMP} made the change, before dump {culprit.number}"
    return reduction


def _without_culprit(timeline: Timeline) -> Check:
    """Returns the verdict on a log in which no pass differs."""
    if failed := next((each for each in timeline.passes if each.has_failed), None):
        reason = f"no pass differs, but {failed.author.name} failed in dump {failed.number}"
        return Check("unchecked", f"{reason}; to reduce that failure, give the tool's input with --pipeline")
    if timeline.problems:
        return Check("unchecked", f"no pass differs, but the log has a problem: {timeline.problems[0].message}")
    if unchecked := [each for each in timeline.passes if each.verdict == "unchecked" and not each.is_first]:
        return Check("unchecked", f"no pass differs, and {len(unchecked)} could not be checked")
    return Check("same", "no pass differs")


def _what_was_cut(whole: Module, small: Module) -> str:
    if op_count(whole) != op_count(small):
        return "an op that was cut"
    kinds = {change.kind for change in Diff(whole, small).changes}
    if kinds == {"changed"}:
        return "a size or an attribute that was reduced"
    return "an op that was replaced" if kinds else ""


def reduce_pair(
    before: Module, after: Module, timeout: float | None, progress: Progress | None, is_stopped: Callable[[], bool]
) -> Reduction:
    modules = _as_mlir(before), _as_mlir(after)
    return _reduce_entry(modules, *_differing_entry(*modules), timeout, progress, is_stopped)


def _reduce_entry(
    modules: tuple[Module, Module],
    entry: str,
    check: Check,
    timeout: float | None,
    progress: Progress | None,
    is_stopped: Callable[[], bool],
) -> Reduction:
    search = PairSearch(modules, entry, check, timeout, progress, is_stopped)
    search.run()
    case = search.result()
    (before, after), check = case.modules, case.check or check
    counts = max(map(op_count, modules)), search.tries, search.was_stopped
    return Reduction(before, after, check, check.reason, *counts, inputs=_files(*modules), whole=modules)


def reduce_input(
    module: Module,
    command: Command,
    compares: bool,
    timeout: float | None,
    jobs: int | None,
    progress: Progress | None,
    is_stopped: Callable[[], bool],
) -> Reduction:
    """Reduces a command's input. With `compares`, its output must have the results of its input."""
    search = CommandSearch(_as_mlir(module), command, compares, timeout, jobs, progress, is_stopped)
    search.run()
    case = search.best
    with suppress(Stopped):
        case = search.failing([Case((with_new_numbers(case.modules[0]),))]) or case
    failure = case.check.reason if case.check else str(search.failure)
    counts = (
        max(op_count(each) for each in (module, search.history[0].output) if each),
        search.tries,
        search.was_stopped,
    )
    return Reduction(case.modules[0], case.output, case.check, failure, *counts, "", command.words, _files(module))


def _differing_entry(before: Module, after: Module) -> tuple[str, Check]:
    shared = {name: op for name, op in before.functions().items() if name in after.functions()}
    checks = [Check("unchecked", "the two have no public function in common")]
    for name, function in shared.items():
        if function.get("sym_visibility", "public") == "public":
            checks.append(check_entry(before, after, name))
            if checks[-1].verdict == "differs":
                return name, checks[-1]
    raise NothingToReduce(worst(checks[1:] or checks))


def _as_mlir(module: Module) -> Module:
    """Returns a module whose source is its present text."""
    if not module.syntax.is_mlir:
        raise InputError(Problem("only MLIR can be reduced; `irx print --generic` converts this", module.source.name))
    if not module.is_edited:
        return module
    return read_module(Source(module.to_text(), module.source.name), dialects=module.dialects)


def _files(*modules: Module) -> list[str]:
    return [module.source.name for module in modules]
