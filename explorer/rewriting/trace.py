"""A module under rules: its steps, their branches, and the place among them."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from heapq import nlargest
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from explorer.checking.subjects.step import StepChecker
from explorer.checking.verdict import NOT_ASKED, Check
from explorer.formatting import op_label
from explorer.naming import Key, keys_of, select
from explorer.rewriting.folding_and_dce import HOUSEKEEPING
from ir.core import Op
from ir.module import Module, collector_paused
from ir.rewriting.driver import Driver, Rewrite
from ir.rewriting.patterns import NoMatch
from ir.rewriting.rules import Match, Rule
from ir.rewriting.worklist import Tally, in_order_of_trial
from ir.text.source import InputError, Problem
from kernels.lowering.type_inference import infer


@dataclass(eq=False, slots=True)
class Step:
    rewrite: Rewrite
    disabled: frozenset[str]  # the rules that were off
    picked_at: Key | None = None  # if it was picked out of order
    check: Check = NOT_ASKED

    @property
    def rule(self) -> str:
        return self.rewrite.match.rule.name

    @property
    def op(self) -> Op:
        """The root of its match."""
        return self.rewrite.match.root

    @property
    def verdict(self) -> str:
        return self.check.verdict

    def meets(self, breakpoints: Collection[str | Op]) -> bool:
        """A breakpoint is a verdict, a rule's name, or a matched op: itself, its kind, or its name in the text."""
        ops = self.rewrite.match.found.ops
        names = (self.verdict, self.rule, *ops, *(op.name for op in ops), *map(op_label, ops))
        return any(name in breakpoints for name in names)

    def __repr__(self) -> str:
        return f"<step {self.rule}: {self.verdict}>"


class Move(NamedTuple):
    """A call of one of a trace's methods."""

    method: str  # "advance", "disable" or "pick"
    arguments: tuple[Any, ...]


class Attempt(NamedTuple):
    """A rule tried on an op."""

    rule: Rule
    op: Op
    outcome: Match | NoMatch
    reason: str  # why it does not fire there, or that it would

    @property
    def nearness(self) -> tuple[int, ...]:
        return (1,) if isinstance(self.outcome, Match) else (0, *self.outcome.nearness)

    def __repr__(self) -> str:
        return f"<{self.rule} at {self.op.name} {op_label(self.op)}: {self.reason}>"


class Trace:
    """Changes `module` in place. `steps` is the current branch, and goes on past `position` after a step back."""

    def __init__(
        self, module: Module, rules: Iterable[Rule], top_down: bool | None = None, checks: bool = False
    ) -> None:
        self.module, self.checks = module, checks  # whether `advance` and `pick` check their steps
        self.rules = list(dict.fromkeys([*rules, *HOUSEKEEPING]))
        self.steps: list[Step] = []
        self.branches = [self.steps]
        self.position = 0
        self.disabled: frozenset[str] = frozenset()
        is_canonicalization = any(Path(rule.place.source.name).stem == "canonicalize" for rule in self.rules)
        self.top_down = is_canonicalization if top_down is None else top_down
        self._driver, self._checker = Driver(module, infer, self.top_down), StepChecker()
        self._worklist = self._driver.worklist
        self._worklist.use(self.rules)
        self.missed: dict[Rule, dict[Op, None]] = {}  # where the structure of a rule that is left out has matched
        self._final: list[Step | None] = []  # the steps after which nothing matches, which takes a whole pass to know

    @property
    def last(self) -> Step | None:
        return self.steps[self.position - 1] if self.position else None

    @property
    def tallies(self) -> dict[Rule, Tally]:
        return self._worklist.tallies

    def __repr__(self) -> str:
        return f"<trace of {self.module!r}, at step {self.position} of {len(self.steps)}>"

    def rule_named(self, name: str) -> Rule:
        if rule := next((rule for rule in self.rules if rule.name == name), None):
            return rule
        near = get_close_matches(name, [rule.name for rule in self.rules], cutoff=0.5)
        raise InputError(
            Problem(f"there is no rule named {name}" + f"; the nearest are {', '.join(near)}" * bool(near))
        )

    def matches(self) -> Iterator[Match]:
        """Every match there is now, the next to fire first."""
        return self._worklist.matches() if self._next() else iter(())

    def match_counts(self) -> Counter[Rule]:
        return +self._worklist.counts if next(self.matches(), None) else Counter()

    # Moving

    def forward(self, check: bool = False, match: Match | None = None) -> Step | None:
        """Repeat the step that was taken back, or take the next. Any other match starts a branch."""
        ahead = self.steps[self.position] if self.position < len(self.steps) else None
        if ahead and (match is None or (match.rule, match.root) == (ahead.rewrite.match.rule, ahead.op)):
            self._driver.redo(ahead.rewrite)
        elif match is None:
            if not (first := self._next()):
                return None
            self.steps.append(Step(self._driver.apply(first), self.disabled))
        elif isinstance(fresh := self._again(match), Match):
            was_picked = (first := self._next()) is None or (first.rule, first.root) != (match.rule, match.root)
            key = keys_of(self.module, [match.root])[match.root] if was_picked else None
            step = Step(self._driver.apply(fresh), self.disabled, key)
            self._branch()
            self.steps.append(step)
        else:
            return None
        self.position += 1
        if check:
            self.check_last()
        return self.last

    def advance(self, count: int | None = None) -> None:
        """So many steps, or to the end."""
        if count != 0:
            end = self.position + (count or 0)
            self.run(self.checks, until=lambda _: self.position == end)

    def pick(self, rule: str, at: Key) -> None:
        """Take the step of this rule at this op, whichever is next."""
        attempt = self.why_not(rule, *select(self.module, at))
        if not isinstance(attempt.outcome, Match):
            raise self.module.error(attempt.op, f"{rule} does not match here: {attempt.reason}")
        self.forward(self.checks, attempt.outcome)

    def moves(self) -> list[Move]:
        """What brings a new trace of the same module and rules to this place."""
        moves, disabled = list[Move](), frozenset[str]()
        for (off, key, rule), run in groupby(
            self.steps[: self.position], lambda s: (s.disabled, s.picked_at, s.picked_at and s.rule)
        ):
            count = len(list(run))
            moves += [Move("disable", (sorted(off),))] * (off != disabled)
            moves += [Move("pick", (rule, key))] * count if key else [Move("advance", (count,))]
            disabled = off
        return moves + [Move("disable", (sorted(self.disabled),))] * (self.disabled != disabled)

    def repeat(self, moves: Iterable[Move]) -> None:
        methods: dict[str, Callable[..., None]] = {"advance": self.advance, "disable": self.disable, "pick": self.pick}
        for method, arguments in moves:
            methods[method](*arguments)

    @contextmanager
    def visiting(self) -> Iterator[None]:
        """It comes back to this place afterwards."""
        here = self.position
        try:
            yield
        finally:
            self.go_to(here)

    def back(self) -> None:
        if step := self.last:
            self._driver.undo(step.rewrite)
            self.position -= 1

    def go_to(self, position: int) -> None:
        while self.position > max(position, 0):
            self.back()
        while self.position < position and self.forward():
            pass

    def run(self, check: bool = False, until: Callable[[Step], bool] | None = None) -> None:
        """Step until nothing matches, or until a step has been taken for which `until` holds."""
        with collector_paused(not check):
            while (step := self.forward(check)) and not (until and until(step)):
                pass

    def switch_to(self, branch: int) -> None:
        """Go to the end of another branch."""
        other = self.branches[branch]
        self.go_to(min(self.position, _shared_steps(self.steps, other)))
        self.steps = other
        self.go_to(len(other))

    def fork_of(self, branch: int) -> int:
        """How many steps a branch shares with those before it."""
        return max((_shared_steps(other, self.branches[branch]) for other in self.branches[:branch]), default=0)

    def disable(self, names: Iterable[str]) -> None:
        """Switch off just these rules. Any steps ahead were taken under other rules, so they are left as a branch."""
        self.disabled = frozenset(self.rule_named(name).name for name in names)
        self._worklist.use(rule for rule in self.rules if rule.name not in self.disabled)
        self._final = []
        self._branch()

    def replay(self, steps: Iterable[Step], check: bool = False) -> None:
        """Take as many steps as another trace did, and pick the matches that it picked, as long as they are there."""
        for step in steps:
            alike = (m for m in self.matches() if (m.rule.name, op_label(m.root)) == (step.rule, op_label(step.op)))
            if not self.forward(check, next(alike, None) if step.picked_at else None):
                return

    def check_last(self) -> None:
        if (step := self.last) and step.check is NOT_ASKED:
            step.check = self._checker.check(step.rewrite)
            self.note_missed(op for op in (*step.rewrite.edit.added, *step.rewrite.edit.changed) if op.is_live)

    def note_missed(self, ops: Iterable[Op] | None = None) -> None:
        """Adds to `missed` any matches at these ops, or else in the whole module."""
        rules = [rule for rule in self.rules if rule.missing and rule.name not in self.disabled]
        for op in () if not rules else self.module.walk() if ops is None else ops:
            for rule in rules:
                if rule.admits(op.name) and rule.would_match(op, self._driver.survey):
                    self.missed.setdefault(rule, {})[op] = None

    def _next(self) -> Match | None:
        if self._final and self.last in self._final:
            return None
        if not (match := self._worklist.next()):
            self._final.append(self.last)
        return match

    def _again(self, match: Match) -> Match | NoMatch | None:
        """A view may still offer a match that a step, or a change of rules, has since done away with."""
        is_current = match.root.is_live and match.rule in self.rules
        return match.rule.match(match.root, self._driver.survey) if is_current else None

    def _branch(self) -> None:
        if self.position < len(self.steps):
            self.steps = self.steps[: self.position]
            self.branches.append(self.steps)

    def save_test(self, path: str | Path) -> None:
        """A lit test of the first step that differs."""
        from explorer.rewriting.lit_test import save_lit_test  # which is built on this module

        if not (step := next((step for step in self.steps if step.verdict == "differs"), None)):
            raise InputError(Problem("no step differs, so there is no test to export"))
        save_lit_test(Path(path), self, step)

    # Asking

    def maker_of(self, op: Op) -> int | None:
        """The number of the step that made an op, counted from 1."""
        rewrite = self._driver.makers.get(op)
        return next((n for n, step in enumerate(self.steps, 1) if step.rewrite is rewrite), None) if rewrite else None

    def eraser_of(self, op: Op) -> int | None:
        """The number of the step that replaced or erased an op, among those taken so far."""
        holders = {op, *op.ancestors()}
        return next(
            (n for n, step in enumerate(self.steps, 1) if not holders.isdisjoint(step.rewrite.edit.erased)), None
        )

    def why_not(self, rule: Rule | str, op: Op) -> Attempt:
        rule = self.rule_named(rule) if isinstance(rule, str) else rule
        outcome = rule.match(op, self._driver.survey)
        if isinstance(outcome, NoMatch):
            return Attempt(rule, op, outcome, outcome.reason)
        if rule.name in self.disabled:
            return Attempt(rule, op, outcome, "it matches, but is switched off")
        rivals = in_order_of_trial(r for r in self.rules if r.admits(op.name) and r.name not in self.disabled)
        first = next((r for r in rivals if isinstance(r.match(op, self._driver.survey), Match)), rule)
        return Attempt(rule, op, outcome, "it matches" + f", but {first} is tried first" * (first is not rule))

    def attempts_on(self, op: Op) -> list[Attempt]:
        """Of each rule that is rooted at such an op, the nearest first."""
        attempts = [self.why_not(rule, op) for rule in in_order_of_trial(self.rules) if rule.admits(op.name)]
        told = [a for a in attempts if a.rule not in HOUSEKEEPING or a.nearness > (0, 0, 0, 0)]
        return sorted(told, key=lambda attempt: attempt.nearness, reverse=True)

    def nearest_misses(self, rule: Rule | str, count: int = 10) -> list[Attempt]:
        """The ops on which a rule got furthest without matching."""
        rule = self.rule_named(rule) if isinstance(rule, str) else rule
        outcomes = ((op, rule.match(op, self._driver.survey)) for op in self.module.walk() if rule.admits(op.name))
        misses = (
            Attempt(rule, op, outcome, outcome.reason) for op, outcome in outcomes if isinstance(outcome, NoMatch)
        )
        return nlargest(count, misses, key=lambda attempt: attempt.nearness)


def _shared_steps(first: list[Step], second: list[Step]) -> int:
    """How many steps two branches share, which are all at their start."""
    return bisect_left(range(min(len(first), len(second))), True, key=lambda k: first[k] is not second[k])


def rewrite(
    module: Module, rules: Iterable[Rule], check: bool = False, top_down: bool | None = None, steps: int | None = None
) -> Trace:
    """Apply rules to a copy of `module` until none matches, or for so many `steps`."""
    with collector_paused(not check):
        trace = Trace(module.clone(), rules, top_down, check)
        trace.advance(steps)
    return trace
