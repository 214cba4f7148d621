"""Steps rules over a module, and keeps the history of steps with its branches."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from heapq import nlargest
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from explorer.checking.subjects.step import StepChecker
from explorer.checking.verdict import NOT_ASKED, Check
from explorer.formatting import op_label
from explorer.naming import OpKey, keys_of, select
from explorer.rewriting.folding_and_dce import FOLDING_AND_DCE
from explorer.rewriting.lit_test import write_lit_test
from explorer.rewriting.opaque_ops import opaque_warning, read_for
from ir.core import Op
from ir.module import Module, gc_paused
from ir.rewriting.driver import Driver, Rewrite
from ir.rewriting.patterns import NoMatch
from ir.rewriting.rules import Match, Rule
from ir.rewriting.worklist import RuleStatistics, sort_by_benefit
from ir.text.source import InputError, Problem
from kernels.lowering.type_inference import infer


@dataclass(eq=False, slots=True)
class Step:
    """A Step is one application of a rule, with the verdict on it once it is checked."""

    rewrite: Rewrite
    disabled: frozenset[str]  # These rules were switched off.
    picked_at: OpKey | None = None  # It names the root, if the match was picked out of order.
    check: Check = NOT_ASKED

    @property
    def rule(self) -> str:
        return self.rewrite.match.rule.name

    @property
    def op(self) -> Op:
        """Returns the root of its match."""
        return self.rewrite.match.root

    @property
    def verdict(self) -> str:
        return self.check.verdict

    def meets(self, breakpoints: Collection[str | Op]) -> bool:
        """Says whether it hits a breakpoint: a verdict, a rule's name, or a matched op, its op name or its label."""
        ops = self.rewrite.match.found.ops
        names = (self.verdict, self.rule, *ops, *(op.name for op in ops), *map(op_label, ops))
        return any(name in breakpoints for name in names)

    def __repr__(self) -> str:
        return f"<step {self.rule}: {self.verdict}>"


class Move(NamedTuple):
    """A Move is a call of one of a trace's methods."""

    method: str  # "advance", "disable" or "pick"
    arguments: tuple[Any, ...]


class Attempt(NamedTuple):
    """An Attempt is the outcome of trying a rule on an op."""

    rule: Rule
    op: Op
    outcome: Match | NoMatch
    reason: str  # It says why the rule does not fire there, or that it would.

    @property
    def progress(self) -> tuple[int, ...]:
        """Returns a sort key that grows with how far the rule got, and is greatest for a match."""
        return (1,) if isinstance(self.outcome, Match) else (0, *self.outcome.progress)

    def __repr__(self) -> str:
        return f"<{self.rule} at {self.op.name} {op_label(self.op)}: {self.reason}>"


class Trace:
    """A Trace is the history of rewriting a module, which it changes in place.

    `steps` is the current branch, and goes on past `position` after a step back.
    """

    def __init__(
        self, module: Module, rules: Iterable[Rule], top_down: bool | None = None, checks: bool = False
    ) -> None:
        self.module = module
        self.checks = checks  # It says whether `advance` and `pick` check their steps.
        self.rules = list(dict.fromkeys([*rules, *FOLDING_AND_DCE]))
        self.steps: list[Step] = []
        self.branches = [self.steps]
        self.position = 0
        self.disabled: frozenset[str] = frozenset()
        self.top_down, self.order = _choose_order(self.rules, top_down)  # `order` says which it is, and why.
        self._driver = Driver(module, self.rules, infer, self.top_down)
        self._checker = StepChecker()
        self._worklist = self._driver.worklist
        self.missed: dict[Rule, dict[Op, None]] = {}  # A rule that lacks a helper has matched here in structure.
        # Nothing matches after these steps. They are kept, since finding that out takes a whole pass.
        self._fixed_points: list[Step | None] = []

    @property
    def last(self) -> Step | None:
        return self.steps[self.position - 1] if self.position else None

    @property
    def tallies(self) -> dict[Rule, RuleStatistics]:
        return self._worklist.tallies

    def __repr__(self) -> str:
        return f"<trace of {self.module!r}, at step {self.position} of {len(self.steps)}, {self.order}>"

    def rule_named(self, name: str) -> Rule:
        if rule := next((rule for rule in self.rules if rule.name == name), None):
            return rule
        near = get_close_matches(name, [rule.name for rule in self.rules], cutoff=0.5)
        hint = f"; the nearest are {', '.join(near)}" if near else ""
        raise InputError(Problem(f"there is no rule named {name}{hint}"))

    def matches(self) -> Iterator[Match]:
        """Yields every match that there is now, starting with the next to fire."""
        return self._worklist.matches() if self._next_match() else iter(())

    def match_counts(self) -> Counter[Rule]:
        """Counts the present matches of each rule that has any."""
        if next(self.matches(), None) is None:
            return Counter()
        return Counter({rule: count for rule, count in self._worklist.counts.items() if count > 0})

    # Stepping

    def forward(self, check: bool = False, match: Match | None = None) -> Step | None:
        """Redoes the step that was undone, or takes the next. Any other `match` starts a branch."""
        ahead = self.steps[self.position] if self.position < len(self.steps) else None
        if ahead and (match is None or _is_same_match(match, ahead.rewrite.match)):
            self._driver.redo(ahead.rewrite)
        elif match is None:
            first = self._next_match()
            if first is None:
                return None
            self.steps.append(Step(self._driver.apply(first), self.disabled))
        else:
            fresh = self._rematch(match)
            if not isinstance(fresh, Match):
                return None
            first = self._next_match()
            is_in_order = first is not None and _is_same_match(first, match)
            picked_at = None if is_in_order else keys_of(self.module, [match.root])[match.root]
            step = Step(self._driver.apply(fresh), self.disabled, picked_at)
            self._branch()
            self.steps.append(step)
        self.position += 1
        if check:
            self.check_last()
        return self.last

    def advance(self, count: int | None = None) -> None:
        """Takes a number of steps, or all that are left."""
        if count != 0:
            end = self.position + (count or 0)
            self.run(self.checks, until=lambda _: self.position == end)

    def pick(self, rule: str, at: OpKey) -> None:
        """Applies a rule at an op, whichever match is next."""
        attempt = self.why_not(rule, *select(self.module, at))
        if not isinstance(attempt.outcome, Match):
            raise self.module.error(attempt.op, f"{rule} does not match here: {attempt.reason}")
        self.forward(self.checks, attempt.outcome)

    def moves(self) -> list[Move]:
        """Returns the moves that bring a new trace of the same module and rules to this position."""

        def how_taken(step: Step) -> tuple[frozenset[str], OpKey | None, str | None]:
            return step.disabled, step.picked_at, step.rule if step.picked_at else None

        moves = []
        was_disabled: frozenset[str] = frozenset()
        for (disabled, picked_at, rule), run in groupby(self.steps[: self.position], how_taken):
            if disabled != was_disabled:
                moves.append(Move("disable", (sorted(disabled),)))
                was_disabled = disabled
            if picked_at:
                moves += [Move("pick", (rule, picked_at)) for _ in run]
            else:
                moves.append(Move("advance", (len(list(run)),)))
        if self.disabled != was_disabled:
            moves.append(Move("disable", (sorted(self.disabled),)))
        return moves

    def repeat(self, moves: Iterable[Move]) -> None:
        """Makes the moves that `moves` gave for another trace."""
        methods: dict[str, Callable[..., None]] = {"advance": self.advance, "disable": self.disable, "pick": self.pick}
        for method, arguments in moves:
            methods[method](*arguments)

    @contextmanager
    def visiting(self) -> Iterator[None]:
        """Returns to the present position when the `with` block ends."""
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
        """Steps until nothing matches, or until a step has been taken for which `until` holds."""
        with gc_paused(not check):
            while step := self.forward(check):
                if until and until(step):
                    break

    def switch_to(self, branch: int) -> None:
        """Goes to the end of another branch."""
        other = self.branches[branch]
        self.go_to(min(self.position, _shared_steps(self.steps, other)))
        self.steps = other
        self.go_to(len(other))

    def fork_of(self, branch: int) -> int:
        """Returns how many steps a branch shares with those before it."""
        return max((_shared_steps(other, self.branches[branch]) for other in self.branches[:branch]), default=0)

    def disable(self, names: Iterable[str]) -> None:
        """Switches off just these rules. Any steps ahead were taken under other rules, so they are left as a branch."""
        self.disabled = frozenset(self.rule_named(name).name for name in names)
        self._worklist.use(rule for rule in self.rules if rule.name not in self.disabled)
        self._fixed_points = []
        self._branch()

    def replay(self, steps: Iterable[Step], check: bool = False) -> None:
        """Takes as many steps as another trace did, and picks the matches that it picked, as long as they are there."""
        for step in steps:
            picked = None
            if step.picked_at:
                wanted = (step.rule, op_label(step.op))
                picked = next(
                    (each for each in self.matches() if (each.rule.name, op_label(each.root)) == wanted), None
                )
            if not self.forward(check, picked):
                return

    def check_last(self) -> None:
        """Checks the last step, unless it has its verdict already."""
        step = self.last
        if step and step.check is NOT_ASKED:
            step.check = self._checker.check(step.rewrite)
            self.note_missed(op for op in (*step.rewrite.edit.added, *step.rewrite.edit.changed) if op.is_live)

    def note_missed(self, ops: Iterable[Op] | None = None) -> None:
        """Records where the rules that lack a helper match in structure: at some ops, or else in the whole module."""
        rules = [rule for rule in self.rules if rule.missing and rule.name not in self.disabled]
        if not rules:
            return
        for op in self.module.walk() if ops is None else ops:
            for rule in rules:
                if rule.admits(op.name) and rule.would_match(op, self._driver.survey):
                    self.missed.setdefault(rule, {})[op] = None

    def _next_match(self) -> Match | None:
        if self._fixed_points and self.last in self._fixed_points:
            return None
        if not (match := self._worklist.next()):
            self._fixed_points.append(self.last)
        return match

    def _rematch(self, match: Match) -> Match | NoMatch | None:
        """Matches again, since a view may still offer a match that a step or a change of rules has made stale."""
        is_current = match.root.is_live and match.rule in self.rules
        return match.rule.match(match.root, self._driver.survey) if is_current else None

    def _branch(self) -> None:
        """Starts a new branch at the present position, if there are steps ahead of it."""
        if self.position < len(self.steps):
            self.steps = self.steps[: self.position]
            self.branches.append(self.steps)

    def save_test(
        self,
        path: str | Path,
        step: Step | None = None,
        origins: Sequence[str] = (),
        include_dirs: Sequence[Path] = (),
    ) -> None:
        """Writes a lit test of a step that differs, by default the first. Its rules come from any `origins`."""
        step = step or next((each for each in self.steps if each.verdict == "differs"), None)
        if step is None:
            raise InputError(Problem("no step differs, so there is no test to export"))
        if step.verdict != "differs" or step not in self.steps:
            raise InputError(Problem("only a step that differs can be exported as a test"))
        with self.visiting():
            self.go_to(self.steps.index(step) + 1)
            write_lit_test(Path(path), self.module, step.rewrite, step.check, origins, include_dirs)

    # Diagnostics

    def opaque_warning(self) -> Problem | None:
        """Says that ops are opaque to the rules, if none of the given rules has fired or matches now."""
        matches = chain((step.rewrite.match for step in self.steps), self.matches())
        if any(match.rule not in FOLDING_AND_DCE for match in matches):
            return None
        return opaque_warning(self.module, [rule for rule in self.rules if rule.name not in self.disabled])

    def maker_of(self, op: Op) -> int | None:
        """Returns the number of the step that made an op, counted from 1."""
        rewrite = self._driver.makers.get(op)
        if rewrite is None:
            return None
        return next((number for number, step in enumerate(self.steps, 1) if step.rewrite is rewrite), None)

    def eraser_of(self, op: Op) -> int | None:
        """Returns the number of the step that replaced or erased an op, among those taken so far."""
        enclosing = {op, *op.ancestors()}
        for number, step in enumerate(self.steps, 1):
            if not enclosing.isdisjoint(step.rewrite.edit.erased):
                return number
        return None

    def why_not(self, rule: Rule | str, op: Op) -> Attempt:
        """Tries a rule on an op, and says why it fails, or which rule fires there before it."""
        rule = self.rule_named(rule) if isinstance(rule, str) else rule
        outcome = rule.match(op, self._driver.survey)
        if isinstance(outcome, NoMatch):
            return Attempt(rule, op, outcome, outcome.reason)
        if rule.name in self.disabled:
            return Attempt(rule, op, outcome, "it matches, but is switched off")
        enabled = (other for other in self.rules if other.admits(op.name) and other.name not in self.disabled)
        rivals = sort_by_benefit(enabled)
        first = next((other for other in rivals if isinstance(other.match(op, self._driver.survey), Match)), rule)
        reason = "it matches" if first is rule else f"it matches, but {first} is tried first"
        return Attempt(rule, op, outcome, reason)

    def attempts_on(self, op: Op) -> list[Attempt]:
        """Tries each rule that is rooted at such an op, and returns the attempts, nearest first."""
        attempts = [self.why_not(rule, op) for rule in sort_by_benefit(self.rules) if rule.admits(op.name)]
        # Folding and DCE are rooted at every op, so they are of interest only if they got past their first test.
        relevant = [each for each in attempts if each.rule not in FOLDING_AND_DCE or each.progress > (0, 0, 0, 0)]
        return sorted(relevant, key=lambda attempt: attempt.progress, reverse=True)

    def nearest_misses(self, rule: Rule | str, count: int = 10) -> list[Attempt]:
        """Returns the attempts in which a rule got furthest without matching."""
        rule = self.rule_named(rule) if isinstance(rule, str) else rule
        outcomes = ((op, rule.match(op, self._driver.survey)) for op in self.module.walk() if rule.admits(op.name))
        misses = (
            Attempt(rule, op, outcome, outcome.reason) for op, outcome in outcomes if isinstance(outcome, NoMatch)
        )
        return nlargest(count, misses, key=lambda attempt: attempt.progress)


def _choose_order(rules: Sequence[Rule], top_down: bool | None) -> tuple[bool, str]:
    """Returns whether the first op is tried first, and words that say so and why."""
    if top_down is not None:
        return top_down, f"{'top-down' if top_down else 'bottom-up'}, as asked"
    for rule in rules:
        if (file := Path(rule.place.source.name)).stem == "canonicalize":
            return True, f"top-down, as {file.name} is named for MLIR's canonicalize pass"
    return False, "bottom-up, as in MLIR's greedy driver"


def _is_same_match(a: Match, b: Match) -> bool:
    return (a.rule, a.root) == (b.rule, b.root)


def _shared_steps(first: list[Step], second: list[Step]) -> int:
    """Counts the steps that two branches share, which are all at their start."""
    return bisect_left(range(min(len(first), len(second))), True, key=lambda k: first[k] is not second[k])


def rewrite(
    module: Module, rules: Iterable[Rule], check: bool = False, top_down: bool | None = None, steps: int | None = None
) -> Trace:
    """Applies rules to a copy of `module` until none matches, or for a number of `steps`."""
    with gc_paused(not check):
        rules = list(rules)
        trace = Trace(read_for(module, rules).clone(), rules, top_down, check)
        trace.advance(steps)
    if steps is None and (warning := trace.opaque_warning()):
        warning.log()
    return trace
