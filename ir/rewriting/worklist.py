"""Keeps track of which rules match where, at the cost of each edit and not of the module."""

import re
from bisect import insort
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter

from ir.core import Op
from ir.rewriting.rules import Match, Rule
from ir.rewriting.survey import Survey

_MANY_USERS = 8  # users of one value, past which a change in their number is left for the last pass to notice


@dataclass(slots=True)
class RuleStatistics:
    tries: int = 0
    hits: int = 0
    seconds: float = 0.0


def sort_by_benefit(rules: Iterable[Rule]) -> list[Rule]:
    """Sorts rules by benefit, and then as TableGen sorts its records: by name, with numbers as numbers."""

    def padded(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)

    return sorted(rules, key=lambda rule: (-rule.benefit, padded(rule.record or rule.name)))


class Worklist:
    """The worklist starts at the module's last op or, `top_down`, its first. Of a step's new ops, the last goes first.

    That is MLIR's order. It depends only on the module as it stands, so stepping back and forward repeats it.
    """

    def __init__(self, survey: Survey, top_down: bool) -> None:
        self.tallies: dict[Rule, RuleStatistics] = {}
        self.counts: Counter[Rule] = Counter()  # of the matches, once `matches` has been called
        self._survey, self._top_down = survey, top_down
        self._rules: list[Rule] = []
        self._rules_by_root: dict[str, list[tuple[Rule, RuleStatistics]]] = {}
        self._depth = 0
        self._serials: dict[Op, int] = {}
        self._queue: list[Op] = []  # the next to try is last
        self._matches: dict[Op, Sequence[Match] | None] = {}  # of each op in the queue; None until they are found
        self._untried: set[Op] = set()
        self._has_non_local_rule = self._may_have_missed = False

    def use(self, rules: Iterable[Rule]) -> None:
        self._rules = sort_by_benefit(rule for rule in rules if rule.pattern and not rule.missing)
        self.tallies = {rule: RuleStatistics() for rule in self._rules} | self.tallies
        self._rules_by_root = {}
        self._depth = max((rule.pattern.depth for rule in self._rules if rule.pattern), default=0)
        self._has_non_local_rule = any(rule.is_non_local for rule in self._rules)
        self._start_over()

    def next(self) -> Match | None:
        while True:
            while self._queue:
                op = self._queue[-1]
                if self._matches[op] != () and (matches := self._try(op, only_first=True)):
                    return matches[0]
                self._record(op, ())
                del self._matches[self._queue.pop()]
            if not self._may_have_missed:
                return None
            self._start_over()  # MLIR too goes on until a whole pass changes nothing.

    def matches(self) -> Iterator[Match]:
        """Yields every match there is now, the next to fire first."""
        self.next()
        for op in list(self._untried):
            self._record(op, self._try(op, only_first=False) or ())
        if len(self._queue) > 2 * self.counts.total() + 64:
            self._queue = [op for op in self._queue if self._matches[op]]
            self._matches = {op: self._matches[op] for op in self._queue}
        return (match for op in reversed(self._queue) for match in self._matches[op] or ())

    def follow(self, erased: Collection[Op], added: Collection[Op], changed: Collection[Op]) -> None:
        """Requeues each op whose pattern could reach an edit. `changed` may hold ops whose uses alone have changed."""
        for op in added:
            self._serials.setdefault(op, len(self._serials) + 1)
        nearby = {*added, *changed}
        frontier = nearby
        for _ in range(self._depth - 1):
            user_lists = [value.users for op in frontier for value in op.results]
            frontier = {user for users in user_lists if len(users) <= _MANY_USERS for user in users} - nearby
            self._may_have_missed |= any(len(users) > _MANY_USERS for users in user_lists)
            nearby = nearby | frontier
        self._may_have_missed |= self._has_non_local_rule
        for op in erased:
            if op in self._matches:
                self._record(op, ())
        for op in nearby.difference(erased):
            if op not in self._untried:
                if op not in self._matches:
                    self._enqueue(op)
                self._record(op, None)

    def _rank(self, op: Op) -> tuple[int, int]:
        return -op.preorder if self._top_down else op.postorder, self._serials.get(op, 0)

    def _enqueue(self, op: Op) -> None:
        if not self._queue or self._rank(op) >= self._rank(self._queue[-1]):
            self._queue.append(op)
        else:
            insort(self._queue, op, key=self._rank)

    def _start_over(self) -> None:
        self._queue = sorted(self._survey.module.walk(), key=self._rank)
        self._matches, self._untried = dict.fromkeys(self._queue), set(self._queue)
        self.counts, self._may_have_missed = Counter(), False

    def _record(self, op: Op, matches: Sequence[Match] | None) -> None:
        for match in self._matches.get(op) or ():
            self.counts[match.rule] -= 1
        for match in matches or ():
            self.counts[match.rule] += 1
        self._matches[op] = matches
        if matches is None:
            self._untried.add(op)
        else:
            self._untried.discard(op)

    def _try(self, op: Op, only_first: bool) -> list[Match]:
        if (rules := self._rules_by_root.get(op.name)) is None:
            rules = self._rules_by_root[op.name] = [(r, self.tallies[r]) for r in self._rules if r.admits(op.name)]
        matches = []
        for rule, tally in rules:
            tally.tries += 1
            if rule.pattern and (test := rule.pattern.test) and not test(op):
                continue  # The matcher would refuse too, but it takes time to put its reason into words.
            start = perf_counter()
            outcome = rule.match(op, self._survey)
            tally.seconds += perf_counter() - start
            if isinstance(outcome, Match):
                matches.append(outcome)
                if only_first:
                    break
        return matches
