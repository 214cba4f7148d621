"""Reduces two versions of a function with no command to run, by making the same cuts in both.

A right rewrite may rely on what a cut takes away. So each candidate is judged on a witness, whose arrays came from a
run of the original pair, and an edit that changes the wrong value is allowed only around a lone changed op.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

import numpy as np

from explorer.checking.locating import first_divergence
from explorer.checking.subjects.programs import CheckOptions, check_entry
from explorer.checking.verdict import Check
from explorer.reducing import edits, shapes
from explorer.reducing.changes import Changes
from explorer.reducing.dead_code import erase_dead_ops, erase_dead_symbols
from explorer.reducing.deadline import LONGEST, checked_within, limit_after
from explorer.reducing.draft import Draft, drop_arguments, with_new_numbers
from explorer.reducing.failures import failure_kind
from explorer.reducing.printing import Inapplicable, has_plain_signature
from explorer.reducing.search import Case, Progress, Search, Site, apply
from explorer.reducing.slicing import Point, Slicer, agree
from ir.analysis.memory import uses_memory
from ir.core import Op
from ir.module import Module
from kernels.primitives.dtypes import Array

_CHEAP = 1 << 18  # A check of so many input elements takes little time.
_BOLD = 6  # So many of the boldest resizings are tried before the other edits.


class PairSearch(Search):
    passes = (
        *(edits.RESULTS, edits.EFFECTS, edits.BRANCHES, edits.FORWARDING, edits.REGIONS, edits.CONSTANTS),
        *(edits.TRIP_COUNTS, edits.TABLES, edits.DISCARDABLE_ATTRIBUTES),
    )

    def __init__(
        self,
        modules: tuple[Module, Module],
        entry: str,
        check: Check,
        timeout: float | None,
        progress: Progress | None,
        is_stopped: Callable[[], bool],
    ) -> None:
        arguments = modules[0].functions()[entry].body.arguments
        inputs = check.example.inputs if check.example else {}
        witness = [inputs[value.name] for value in arguments if value.name in inputs]
        super().__init__(Case(modules, witness if len(witness) == len(arguments) else [], check), progress, is_stopped)
        self._entry, self._changes, self._timeout = entry, cache(Changes), timeout
        self._is_slicing = False  # The present candidates compute what the original did, so their loops end.

    def result(self) -> Case:
        """Returns the smallest case in which a check finds the difference with no witness, as the user's will."""
        for case in reversed(self.history[1:]):
            before, after = map(with_new_numbers, case.modules)
            if (check := check_entry(before, after, self._entry)).verdict == "differs":
                return Case((before, after), check=check)
        return self.history[0]

    def cut(self) -> None:
        self._is_slicing = True
        with suppress(Inapplicable):
            if len(self.history) == 1:
                self._prepare()
            while self._slice():
                pass
        self._is_slicing = False
        # Small shapes make every later check cheap.
        self.attempt(partial(self.resized, each) for each in islice(shapes.resizings(self.best.modules), _BOLD))

    def _slice(self) -> bool:
        slicer = Slicer(self.best.modules, self._entry, self.best.witness)
        return self.attempt(partial(self._sliced, slicer, ends) for ends in self._ends(slicer)) >= 0

    def _prepare(self) -> None:
        """Inlines the calls, and looks for a witness on which few values are equal by chance."""
        start, drafts = self.best, [Draft(module) for module in self.best.modules]
        for draft in drafts:
            edits.inline_calls(draft, draft.function(self._entry))
        case = self._finished(drafts, start.witness)
        case.check = start.check
        # What is dead in memory is inferred from conventions, so it is confirmed by a run.
        if any(uses_memory(op) for module in start.modules for op in module.walk()) and not self.failing([case]):
            raise Inapplicable
        if sum(array.size for array in case.witness) < _CHEAP:
            random = np.random.default_rng(0)
            for kinds in ("fVi", "fV"):
                varied = Case(case.modules, [_varied(array, kinds, random) for array in case.witness])
                if self._differs(varied):
                    case = varied
                    break
        self.history.append(case)

    def _ends(self, slicer: Slicer) -> Iterator[tuple[Point, Point] | None]:
        """Yields where a slice may end. If there are several faults, no one value repairs the later side."""
        yield from slicer.ends(self.raise_if_stopped)
        (before, after), check = self.best.modules, self.best.check
        if check and failure_kind(check)[1]:
            yield from slicer.undefined_ends()
        found = first_divergence(before, after, self._entry, check) if check else None
        if found and (ends := slicer.points_at(found)):
            yield ends
        yield None

    def _sliced(self, slicer: Slicer, ends: tuple[Point, Point] | None) -> Case:
        case = self._finished(*slicer.sliced(ends))
        case.expected = slicer.arrays_at(ends) if ends else None
        return case

    def sites(self, edit: edits.Edit) -> list[Site]:
        changes = self._changes(*self.best.modules)

        def is_safe(op: Op) -> bool:
            """Says whether an op is the same in both sides, and no other change than the fault may rest on it."""
            if op not in changes.same:
                return False
            if edit is edits.CONSTANTS and op.results[0].type.element == "index":
                return False  # The iterations of a parallel loop would race.
            users = (user for each in (op, changes.same[op]) for value in each.results for user in value.users)
            return changes.is_lone or {*changes.old, *changes.new}.isdisjoint(users)

        sites = super().sites(edit)
        return [(op, variant) for op, variant in sites if is_safe(op) and variant in edit.sites(changes.same[op])]

    def edited(self, edit: edits.Edit, sites: Sequence[Site]) -> Case:
        same = self._changes(*self.best.modules).same
        before, after = drafts = [Draft(module) for module in self.best.modules]
        apply(edit, before, sites)
        apply(edit, after, [(same[op], variant) for op, variant in sites])
        return self._finished(drafts, self.best.witness)

    def resized(self, resizing: shapes.Resizing) -> Case:
        modules = tuple(shapes.resized(module, resizing) for module in self.best.modules)
        if not all(map(shapes.has_consistent_types, modules)):
            raise Inapplicable
        return Case(modules, [resizing.cropped(array) for array in self.best.witness])

    def _finished(self, drafts: Sequence[Draft], witness: Sequence[Array]) -> Case:
        """Erases what is dead, with the arguments that neither side uses."""
        functions = [draft.function(self._entry) for draft in drafts]
        for draft, function in zip(drafts, functions, strict=True):
            erase_dead_ops(function)
            erase_dead_symbols(draft, [self._entry])
        pairs = zip(*(function.body.arguments for function in functions), strict=False)
        unused = {k for k, (old, new) in enumerate(pairs) if not old.users and not new.users}
        if all(map(has_plain_signature, functions)) and not any(self._entry in draft.referenced for draft in drafts):
            for function in functions:
                drop_arguments(function, unused)
            witness = [array for k, array in enumerate(witness) if k not in unused]
        return Case(tuple(draft.finished() for draft in drafts), witness)

    def failing(self, candidates: Sequence[Case]) -> Case | None:
        return next((case for case in candidates if self._differs(case) and self._is_same_fault(case)), None)

    def _differs(self, case: Case) -> bool:
        assert self.best.check
        case.check = self._timed_check(case, self._limit())
        self.raise_if_stopped()
        return failure_kind(case.check) == failure_kind(self.best.check)

    def _limit(self) -> float:
        if self._timeout or self._is_slicing:
            return self._timeout or LONGEST
        if self.best.seconds is None:
            self._timed_check(self.best, LONGEST)
        return limit_after(self.best.seconds or 0, slack=1)

    def _timed_check(self, case: Case, limit: float) -> Check:
        before, after = case.modules
        options, start = CheckOptions(inputs=list(case.witness) or None, device="reference"), time.monotonic()
        check = checked_within(limit, self._is_stopped, partial(check_entry, before, after, self._entry, options))
        case.seconds = time.monotonic() - start
        return check

    def _is_same_fault(self, case: Case) -> bool:
        if self._is_slicing:
            return self._keeps_values(case)
        old, new = self._changes(*self.best.modules), self._changes(*case.modules)
        if old.is_lone and [op.name for op in (*old.old, *old.new)] == [op.name for op in (*new.old, *new.new)]:
            return True
        return _has_same_wrong_values(case.check, self.best.check)

    def _keeps_values(self, case: Case) -> bool:
        """Says whether a slice differs by the numbers that the whole had, and so not by something that was cut."""
        assert case.check
        example = case.check.example
        if failure_kind(case.check)[1] or not example or example.before is None or example.after is None:
            return True  # The failure is not one of numbers.
        if case.expected:
            return all(map(agree, (example.before, example.after), case.expected))
        return not case.witness or _has_same_wrong_values(case.check, self.best.check)


def _has_same_wrong_values(check: Check | None, earlier: Check | None) -> bool:
    """Says whether each wrong element of a check's example had the same two values in an earlier one."""
    new, old = _wrong_values(check), _wrong_values(earlier)
    return bool(new) and new <= old


def _wrong_values(check: Check | None) -> set[tuple[str, str]]:
    example = check.example if check else None
    if not example or example.before is None or example.after is None or example.before.shape != example.after.shape:
        return set()
    before, after = example.before.astype(complex), example.after.astype(complex)
    with np.errstate(all="ignore"):
        is_wrong = np.asarray(~np.isclose(before, after, rtol=1e-4, atol=1e-6, equal_nan=True))
    is_wrong[example.element] = True
    pairs = zip(before[is_wrong][:_CHEAP], after[is_wrong][:_CHEAP], strict=True)
    return {(f"{old:.4g}", f"{new:.4g}") for old, new in pairs}


def _varied(array: Array, kinds: str, random: np.random.Generator) -> Array:
    """Returns an array like another, with ordinary values if its elements are of one of some NumPy kinds."""
    if array.dtype.kind not in kinds:
        return array
    values = random.integers(0, 100, array.shape) if array.dtype.kind == "i" else random.normal(size=array.shape)
    return np.asarray(values).astype(array.dtype)
