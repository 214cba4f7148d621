"""Gives each pass of a log its verdict, in order, until one changes the results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from explorer.checking.verdict import Check, worst
from explorer.formatting import listed
from explorer.rewriting.logs.comparisons import Comparison
from explorer.rewriting.logs.entries import EntryPair, Version, changed_helpers, obligations
from explorer.rewriting.logs.listing import Change, Pass
from explorer.rewriting.logs.pool import Pool
from explorer.rewriting.logs.symbol_texts import SymbolPath, name_of

_HOW_TO_START = "dump with --mlir-print-ir-before-all as well, or give the input with --pipeline"
_START = Check("unchecked", "it shows the IR that the passes start from")
_ONLY_UNUSED = Check("same", "it changed only symbols that no entry point leads to")
_FAILED = Check("unchecked", "the pass failed, so its dump is not a finished result")
_PASSES_AHEAD = 4  # So many passes for each job are prepared ahead of the one whose verdict is due.
_MOST_BASELINES = 2
_MOST_PLACES = 8  # A dump that may belong at more places is checked at none.


class _Job(NamedTuple):
    pair: EntryPair
    comparison: Comparison


class _Plan(NamedTuple):
    """A _Plan is what there is to check of a pass."""

    helpers: Sequence[_Job] = ()  # If these are all proved, their callers need no check, however large they are.
    places: Sequence[Sequence[_Job | Check]] = ()  # There is one for each place that its dump may belong at.


class _Outcome(NamedTuple):
    check: Check
    pair: EntryPair | None = None
    earlier: Sequence[Pass] = ()  # The check spans these passes too.


@dataclass
class _Gap:
    """A _Gap is a run of passes that could not be checked on one entry point."""

    baseline: Version  # This is from before the first of them.
    passes: list[Pass]
    excuse: str
    is_open: bool = True  # No pass since could be checked.


class Search:
    """A Search goes in order, since a later pass may hide a fault again, or leave ops that cannot run."""

    def __init__(self, pool: Pool, text_of: Callable[[Version], str], given_entries: set[SymbolPath]) -> None:
        self._pool, self._text_of = pool, text_of
        self._given_entries = set(given_entries)  # The user's inputs are for these.
        self._gaps: dict[SymbolPath, list[_Gap]] = {}
        self._unplaced: dict[SymbolPath, list[Pass]] = {}  # These passes may have changed each symbol.

    def first_difference(
        self, every_pass: Sequence[Pass], progress: Callable[[int, int], object]
    ) -> tuple[Pass, EntryPair] | None:
        done, total = 0, sum(each.is_notable for each in every_pass)
        progress(done, total)
        for each, plan in self._planned(every_pass):
            if not each.is_notable:
                self._note_unplaced(each)
                continue
            outcome = _Outcome(_FAILED) if each.has_failed else self._outcome(each, plan)
            each.check = outcome.check
            done += 1
            progress(done, total)
            if outcome.pair and each.verdict == "differs":
                each.suspects = [*outcome.earlier, each]
                if each.author.doubt:
                    each.check = replace(each.check, reason=f"{each.check.reason}; {each.author.doubt}")
                return each, outcome.pair
        return None

    def _planned(self, every_pass: Sequence[Pass]) -> Iterator[tuple[Pass, _Plan]]:
        """Yields each pass with its plan, having given the pool those of the next few."""
        ahead, pending = deque[tuple[Pass, _Plan]](), 0
        for each in every_pass:
            ahead.append((each, self._plan(each)))
            pending += bool(each.changed)
            while pending > _PASSES_AHEAD * self._pool.jobs:
                pending -= bool(ahead[0][0].changed)
                yield ahead.popleft()
        yield from ahead

    def _plan(self, of: Pass) -> _Plan:
        if not of.changed or of.has_failed:
            return _Plan()
        if len(of.changes) > _MOST_PLACES:
            return _Plan(places=[[_unplaced_check(of)]] * len(of.changes))
        if len(of.changes) == 1 and (helpers := changed_helpers(of.changes[0])):
            return _Plan(helpers=list(map(self._job, helpers)))
        return _Plan(places=[list(self._items(of, change)) for change in of.changes])

    def _items(self, of: Pass, change: Change) -> Iterator[_Job | Check]:
        if of.is_start:
            yield _START
        elif change.unseen or of.is_first:
            what = "the IR" if of.is_first and not change.place else f"@{name_of((change.unseen or change.paths)[0])}"
            yield Check("unchecked", f"no dump shows {what} before this pass; {_HOW_TO_START}")
        for each in () if of.is_first else obligations(change):
            yield each if isinstance(each, Check) else self._job(each)

    def _job(self, pair: EntryPair) -> _Job:
        self._pool.raise_if_stopped()
        if pair.before.path in self._given_entries:
            self._given_entries.add(pair.after.path)
        job = _Job(pair, self._comparison(pair.before, pair.after))
        self._pool.prefetch(job.comparison)
        return job

    def _comparison(self, before: Version, after: Version) -> Comparison:
        texts = self._text_of(before), self._text_of(after)
        return Comparison(*texts, before.entry, after.entry, before.path in self._given_entries)

    def _outcome(self, of: Pass, plan: _Plan) -> _Outcome:
        if len(plan.places) > 1:
            return self._outcome_in_any_place(of, plan)
        if plan.helpers and all(self._pool.result(job.comparison).reason.startswith("proved:") for job in plan.helpers):
            outcome = self._direct(plan.helpers[0])
        else:
            items = plan.places[0] if plan.places else list(self._items(of, of.changes[0]))
            outcome = _worst(item if isinstance(item, Check) else self._bridging(of, item) for item in items)
        unplaced = [each for path in of.changes[0].paths for each in self._unplaced.pop(path, ())]
        if outcome.check.verdict != "differs":
            return outcome
        earlier = sorted({*outcome.earlier, *unplaced}, key=lambda each: each.number)
        if not earlier:
            return outcome
        numbers = [str(each.number) for each in earlier]
        which = f"pass {numbers[0]}" if len(numbers) == 1 else f"one of passes {listed(numbers, most=12)}"
        reason = f"{outcome.check.reason}; the fault is in this pass or in {which}, which could not be checked"
        return _Outcome(replace(outcome.check, reason=reason), outcome.pair, earlier)

    def _outcome_in_any_place(self, of: Pass, plan: _Plan) -> _Outcome:
        """Gives a verdict only if it holds wherever the dump belongs, and blames no pass on a guess."""
        outcomes = [
            _worst(item if isinstance(item, Check) else self._direct(item) for item in items) for items in plan.places
        ]
        verdicts = {outcome.check.verdict for outcome in outcomes}
        if verdicts <= {"same", "edge"}:
            return _worst(outcomes)
        is_first_doubt = not any(path in self._unplaced for change in of.changes for path in change.paths)
        if verdicts == {"differs"} and is_first_doubt:
            check, pair, _ = outcomes[0]
            reason = f"{check.reason}; the dump may be of another module, and differs in each"
            return _Outcome(replace(check, reason=reason), pair)
        self._note_unplaced(of)
        return outcomes[0] if verdicts == {"unchecked"} else _Outcome(_unplaced_check(of))

    def _note_unplaced(self, of: Pass) -> None:
        if len(of.changes) > 1 and (of.changed or not of.changes[0].paths):
            for path in (path for change in of.changes for path in change.paths):
                self._unplaced.setdefault(path, []).append(of)

    def _direct(self, job: _Job) -> _Outcome:
        return _Outcome(_about(job.pair, self._pool.result(job.comparison)), job.pair)

    def _bridging(self, of: Pass, job: _Job) -> _Outcome:
        """Checks an entry point against the dump before a pass or, failing that, one from before a gap."""
        pair, check = job.pair, self._pool.result(job.comparison)
        outcome = _Outcome(_about(pair, check), pair)
        gaps = self._gaps[pair.after.path] = self._gaps.pop(pair.before.path, [])
        if check.verdict == "differs":
            gaps.clear()  # If the difference is excused, older versions need not agree with newer ones.
        elif check.verdict != "unchecked":
            for gap in gaps:
                gap.is_open = False
        else:
            for gap in gaps:
                gap.excuse = gap.excuse or pair.excuse
            if bridged := self._bridged(pair, gaps):
                return bridged
            if not (gaps and gaps[-1].is_open):
                gaps.append(_Gap(pair.before, [], pair.excuse))
                del gaps[:-_MOST_BASELINES]
            for gap in gaps:
                gap.passes.append(of)
        return outcome

    def _bridged(self, pair: EntryPair, gaps: list[_Gap]) -> _Outcome | None:
        """Closes the latest gap across which an entry point can be checked."""
        for number, gap in reversed(list(enumerate(gaps))):
            check = self._pool.result(self._comparison(gap.baseline, pair.after))
            if check.verdict != "unchecked":
                del gaps[0 if check.verdict == "differs" else number :]
                for older in gaps:
                    older.is_open = False
                spanning = pair._replace(before=gap.baseline, excuse=gap.excuse)
                check = replace(check, reason=f"{check.reason}, against the IR before pass {gap.passes[0].number}")
                return _Outcome(_about(spanning, check), spanning, gap.passes)
        return None


def _unplaced_check(of: Pass) -> Check:
    name = name_of(of.changes[0].paths[0])
    return Check("unchecked", f"several modules have @{name}; dump with --mlir-print-ir-module-scope")


def _about(pair: EntryPair, check: Check) -> Check:
    """Names the entry point in a verdict, and withdraws a difference that it has an excuse for."""
    reason = f"in {pair.label}, {check.reason}" if pair.label else check.reason
    if check.verdict == "differs" and pair.excuse:
        return Check("unchecked", f"{reason}; but {pair.excuse}", check.example)
    return replace(check, reason=reason)


def _worst(found: Iterable[_Outcome | Check]) -> _Outcome:
    """Returns the worst outcome, and asks for none after one that differs."""
    outcomes = []
    for each in found:
        outcomes.append(_Outcome(each) if isinstance(each, Check) else each)
        if outcomes[-1].check.verdict == "differs":
            break
    outcomes.append(_Outcome(_ONLY_UNUSED))
    check = worst(outcome.check for outcome in outcomes)
    return next(outcome for outcome in outcomes if outcome.check is check)
