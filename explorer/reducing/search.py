"""Searches for a smaller case that still fails, by delta debugging over each kind of edit in turn."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from explorer.checking.verdict import Check
from explorer.reducing import shapes
from explorer.reducing.draft import Draft
from explorer.reducing.edits import Edit, is_statement
from explorer.reducing.printing import Inapplicable, with_names
from ir.analysis.constants import is_constant
from ir.core import Op
from ir.module import Module
from kernels.primitives.dtypes import Array

Progress = Callable[[int, int], None]  # It is given the candidates tried so far, and the ops that are left.
Site = tuple[Op, object]


class Stopped(Exception):
    """The user has ended the search."""


@dataclass(eq=False)
class Case:
    """A Case is one module or a pair, with what is known of its failure."""

    modules: tuple[Module, ...]
    witness: Sequence[Array] = ()  # A pair differs on these arguments, which came from a run of the original.
    check: Check | None = None
    output: Module | None = None  # A pipeline made this of the module.
    expected: tuple[Array, Array] | None = None  # The two sides of a slice must give these, as they did before it.
    seconds: float | None = None  # Its check took so long.

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(module.source.text for module in self.modules)

    @cached_property
    def cost(self) -> tuple[int, ...]:
        """Orders cases by size. Every accepted candidate lowers it, so the search ends."""
        ops = [op for module in self.modules for op in module.walk()]
        branches = sum(len(op.successors) for op in ops)
        text = with_names("".join(self.texts), lambda name: "%")
        arguments = sum(len(block.arguments) for op in ops for block in op.blocks())
        numbers = sum(map(int, re.findall(r"(?<![\w.])\d{1,9}(?![\d.])|(?<=\dx)\d+(?=x)", text)))
        return sum(not is_constant(op) for op in ops) + branches, len(ops), arguments, numbers, len(text)


def op_count(module: Module) -> int:
    """Counts the ops that do work: all but modules, functions and terminators."""
    return sum(map(is_statement, module.walk()))


class Search(ABC):
    """A Search holds the smallest case so far. A subclass makes the candidates, and says which still fail."""

    passes: Sequence[Edit]
    jobs = 1

    def __init__(self, start: Case, progress: Progress | None, is_stopped: Callable[[], bool]) -> None:
        self.history = [start]
        self.tries = 0
        self.was_stopped = False
        self._progress, self._is_stopped = progress, is_stopped
        self._rejected: set[Hashable] = set()

    @property
    def best(self) -> Case:
        return self.history[-1]

    @abstractmethod
    def failing(self, candidates: Sequence[Case]) -> Case | None:
        """Returns the first candidate that fails as the original did."""

    @abstractmethod
    def edited(self, edit: Edit, sites: Sequence[Site]) -> Case: ...

    @abstractmethod
    def resized(self, resizing: shapes.Resizing) -> Case: ...

    def sites(self, edit: Edit) -> list[Site]:
        """Lists where an edit applies. Users come before their producers, which they may leave unused."""
        return [(op, variant) for op in reversed(list(self.best.modules[0].walk())) for variant in edit.sites(op)]

    def cut(self) -> None:
        """Makes the large cuts that a subclass knows of, before each round of edits."""
        return

    def run(self) -> None:
        try:
            known = 0
            while known < len(self.history):
                known = len(self.history)
                self.cut()
                for edit in self.passes:
                    self._bisect(edit)
                while self.attempt(partial(self.resized, each) for each in shapes.resizings(self.best.modules)) >= 0:
                    pass
        except (Stopped, KeyboardInterrupt):
            self.was_stopped = True

    def _bisect(self, edit: Edit) -> None:
        """Tries an edit at all of its sites, then at each half of them, and so on down to single sites."""
        sites = self.sites(edit)
        size = len(sites)
        while size:
            position = 0
            while position < len(sites):
                chunks = [sites[start : start + size] for start in range(position, len(sites), size)]
                taken = self.attempt(partial(self.edited, edit, chunk) for chunk in chunks)
                if taken < 0:
                    break
                position, sites = position + taken * size, self.sites(edit)
            size = min(size // 2, len(sites))

    def attempt(self, makers: Iterable[Callable[[], Case]]) -> int:
        """Keeps the first candidate that is smaller and still fails. Returns its number, or -1."""
        candidates = self._candidates(makers)
        while batch := dict(islice(candidates, self.jobs)):
            self.tries += len(batch)
            if found := self.failing(list(batch)):
                self.history.append(found)
            else:
                self._rejected.update(hash(case.texts) for case in batch)
            self.report()
            if found:
                return batch[found]
        return -1

    def _candidates(self, makers: Iterable[Callable[[], Case]]) -> Iterator[tuple[Case, int]]:
        for number, make in enumerate(makers):
            self.raise_if_stopped()
            with suppress(Inapplicable):
                case = make()
                if case.cost < self.best.cost and hash(case.texts) not in self._rejected:
                    yield case, number

    def raise_if_stopped(self) -> None:
        if self._is_stopped():
            raise Stopped

    def report(self) -> None:
        if self._progress:
            self._progress(self.tries, max(map(op_count, self.best.modules)))


def apply(edit: Edit, draft: Draft, sites: Iterable[Site]) -> None:
    """Makes an edit at each site that is still there, and where it is possible."""
    for op, variant in sites:
        if draft.ops[op].is_live:
            with suppress(Inapplicable):
                edit.apply(draft, draft.ops[op], variant)
