"""Another compiler's passes as a timeline: which dumps changed the IR, and which first changed the results."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from explorer.checking import verdict
from explorer.checking.programs import ProgramPair
from explorer.checking.verdict import NOT_ASKED, Check
from explorer.rewriting.pipeline import INPUT, run_pipeline
from explorer.running.reach import reached
from ir.core import Op
from ir.files.modules import Modules, read_module
from ir.module import Module
from ir.source import InputError, Problem, Source
from ir.terms import STRING

_ALIAS = re.compile(r"^([#!][\w$.-]+) = (.*)$", re.MULTILINE)
_STRING_OR_ALIAS = re.compile(rf"{STRING}|[#!][\w$.-]+")
_REST = ""  # the key of all in a module that is no function
_SEVERITY = ("differs", "unchecked", "edge", "same")

_UNTOUCHED = Check("same", "it changed nothing that an entry point runs")

Pieces = Mapping[str, str]  # the text of each function, by its name


@dataclass(eq=False)
class Pass:
    name: str
    number: int  # of its dump
    changed: list[str]  # the functions that it changed; "" stands for the rest of the module
    check: Check = NOT_ASKED
    _dumped: Sequence[str] = field(default=(), repr=False)  # the functions in its dump, if that is not the whole module
    _before: Pieces = field(default_factory=dict, repr=False)
    _after: Pieces = field(default_factory=dict, repr=False)

    @property
    def verdict(self) -> str:
        return self.check.verdict

    @property
    def was_checked(self) -> bool:
        return self.check is not NOT_ASKED

    @property
    def is_first(self) -> bool:
        """Whether no earlier dump shows what it changed."""
        return all(key not in self._before for key in self._dumped or self._after)


class Timeline:
    """A nested pass dumps one function at a time, so each dump is laid over the module as the earlier ones left it."""

    def __init__(
        self, dumps: Modules, problems: Sequence[Problem] = (), is_stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self.dumps, self.problems = dumps, list(problems)
        self.every_pass: list[Pass] = []
        has_afters = any(part.name.startswith("After") for part in dumps.parts)
        state: Pieces = {}
        printed: set[str] = set()  # by the tool, whose spelling of the input is no change
        known: dict[int, tuple[Pieces, bool]] = {}  # most dumps repeat an earlier one, and need not be read
        for number, part in enumerate(dumps.parts):
            if is_stopped():
                self.problems.append(
                    Problem(f"the listing was cancelled at dump {number}", dumps.name, severity="note")
                )
                break
            try:
                source = part.read()
                key = hash(source.text.partition("\n")[2] if "IR Dump" in source.text[:40] else source.text)
                pieces, is_whole = known[key] = known.get(key) or _pieces(read_module(source))
            except InputError as error:
                self.problems.append(error.problem)
                continue
            after = pieces if is_whole else {**state, **pieces}
            changed = [name for name in {**state, **after} if not _are_alike(state.get(name), after.get(name))]
            is_reprint = has_afters and part.name.startswith("Before") and state and printed.isdisjoint(changed)
            printed.update(pieces if part.name != INPUT else ())
            if not is_reprint:
                self.every_pass.append(
                    Pass(part.name, number, changed, NOT_ASKED, () if is_whole else [*pieces], state, after)
                )
            state = after

    @property
    def passes(self) -> list[Pass]:
        """Those that changed something."""
        return [each for each in self.every_pass if each.changed]

    def sides(self, of: Pass) -> tuple[Module, Module]:
        """What its dump holds, before and after it."""
        names = of._dumped
        before, after = ({k: v for k, v in side.items() if k in names or not names} for side in (of._before, of._after))
        return self._module(after if of.is_first else before), self._module(after)

    def first_difference(self, is_stopped: Callable[[], bool] = lambda: False) -> Pass | None:
        """Checks the passes in order, since a later one may hide a fault again, or leave ops that cannot run."""
        runnable: dict[str, Module] = {}  # the last module in which each entry point could be checked
        for each in self.passes:
            if is_stopped():
                break
            checks = list(self._checks(each, runnable))
            nothing = Check(
                "unchecked", "no earlier dump shows it" if each.is_first else "no dump shows an entry point"
            )
            each.check = min(
                checks, key=lambda check: (_SEVERITY.index(check.verdict), check is _UNTOUCHED), default=nothing
            )
            if each.verdict == "differs":
                return each
        return None

    def _checks(self, of: Pass, runnable: dict[str, Module]) -> Iterator[Check]:
        """A private function may be specialized to its callers, so only the public ones are held to their results."""
        if of.is_first:
            return
        before, after = self._module(of._before), self._module(of._after)
        functions = after.functions()
        public = [name for name, op in functions.items() if op.get("sym_visibility", "public") == "public"]
        for name in ["main"] if after.syntax.name == "graphdef" or not functions else public:
            if name in of._after and (name not in of._before or not _reaches(functions[name], functions, of.changed)):
                yield _UNTOUCHED
                continue
            for baseline in dict.fromkeys([before, runnable.setdefault(name, before)]):
                try:
                    check = verdict.check(ProgramPair(baseline, after, name))
                except InputError as error:
                    check = Check("unchecked", error.problem.message)
                if check.verdict != "unchecked":
                    runnable[name] = after
                    break
            yield Check(check.verdict, f"in @{name}, {check.reason}", check.example) if name in functions else check

    def _module(self, pieces: Pieces) -> Module:
        return read_module(Source("\n".join(filter(None, pieces.values())) + "\n", self.dumps.name), salvage=True)


def _pieces(module: Module) -> tuple[Pieces, bool]:
    """With whether they are a whole module. Aliases are numbered anew in each dump, so they are spelled out."""
    text = module.source.text
    if module.syntax.name == "graphdef":
        return {_REST: text}, True
    aliases: dict[str, str] = {}

    def standalone(piece: str) -> str:
        return _STRING_OR_ALIAS.sub(lambda word: aliases.get(word[0], word[0]), piece) if aliases else piece

    for name, meaning in _ALIAS.findall(text):
        aliases[name] = "unknown" if meaning.startswith("loc(") else standalone(meaning)
    pieces = {_REST: ""}
    for op in _top_level(module.op):
        indent = text[text.rfind("\n", 0, op.start) + 1 : op.start]
        own = standalone(text[op.start : op.end]).replace(f"\n{indent}", "\n")
        key = str(op.get("sym_name", _REST))
        pieces[key] = f"{pieces[key]}\n{own}".strip() if key in pieces else own
    is_whole = module.op.is_written or len(pieces) != 2
    return {key: piece for key, piece in pieces.items() if piece}, is_whole


def _top_level(holder: Op) -> Iterator[Op]:
    for op in holder.children():
        yield from _top_level(op) if op.name == "builtin.module" else [op]


def _are_alike(first: str | None, second: str | None) -> bool:
    return first == second or (first is not None and second is not None and first.split() == second.split())


def _reaches(function: Op, functions: dict[str, Op], names: list[str]) -> bool:
    holders = {holder for op, _ in reached([function], functions) for holder in (op, *op.ancestors())}
    return any(name == _REST or functions.get(name) in holders for name in names)


def passes(source: str | Path | Module, pipeline: str | Sequence[str] | None = None) -> Timeline:
    """The timeline of a pass log or a folder of dumps or, with `pipeline`, of that command run on a module."""
    if pipeline is not None:
        return Timeline(*run_pipeline(source if isinstance(source, Module) else Modules.at(source)[0], pipeline))
    if isinstance(source, Module) or not (dumps := Modules.at(source)).are_dumps:
        raise InputError(Problem("expected a log of IR dumps, or a folder of them", str(source)))
    return Timeline(dumps)
