"""Applies matches as reversible rewrites, and stops rules that never finish."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

from ir.core import Op, Value
from ir.module import Module, Taken
from ir.rewriting.builder import Builder, Infer
from ir.rewriting.edit import Edit
from ir.rewriting.rules import Match
from ir.rewriting.survey import Survey
from ir.rewriting.worklist import Worklist

_PATIENCE = 100  # rewrites of what was itself rewritten, with no other op drawn in


@dataclass(eq=False, slots=True)
class Rewrite:
    match: Match
    edit: Edit
    replaced: Mapping[Op, Sequence[Value | None]]  # the root and any other ops, with what took their results' places
    cause: Rewrite | None  # the rewrite that made the root
    patience: int

    @property
    def pairs(self) -> list[tuple[Value, Value]]:
        """Each replaced value, with its replacement."""
        return [
            (old, new) for op, news in self.replaced.items() for old, new in zip(op.results, news, strict=True) if new
        ]


class Driver:
    def __init__(self, module: Module, infer: Infer, top_down: bool) -> None:
        self.survey = Survey(module)
        self.worklist = Worklist(self.survey, top_down)
        self.makers: dict[Op, Rewrite] = {}
        self._infer, self._taken = infer, Taken()

    def apply(self, match: Match) -> Rewrite:
        start, (rule, found), root = perf_counter(), match, match.root
        builder = Builder(root, self.survey, self._infer, self._taken)
        edit, cause = builder.edit, self.makers.get(root)
        try:
            builder.replace(root, rule.build(found, builder))
            builder.erase_unused()
            patience = self._patience(edit)
            if patience <= 0:
                raise rule.place.error(f"these rules never finish: {_cycle(rule.name, cause)}")
        except BaseException:
            edit.undo()
            raise
        rewrite = Rewrite(match, edit, builder.replaced, cause, patience)
        if edit.added:
            self.makers.update(dict.fromkeys(_with_contents(edit.added), rewrite))
        self._follow(rewrite, edit.erased, edit.added)
        tally = self.worklist.tallies[rule]
        tally.hits += 1
        tally.seconds += perf_counter() - start
        return rewrite

    def undo(self, rewrite: Rewrite) -> None:
        rewrite.edit.undo()
        self._follow(rewrite, rewrite.edit.added, rewrite.edit.erased)

    def redo(self, rewrite: Rewrite) -> None:
        rewrite.edit.redo()
        self._follow(rewrite, rewrite.edit.erased, rewrite.edit.added)

    def _patience(self, edit: Edit) -> int:
        """Moving an op down a chain draws a new op in each time, and peeling off operands takes a step for each."""
        older = (op for op in edit.erased if op not in edit.added)
        return max(m.patience - 1 if (m := self.makers.get(op)) else _PATIENCE + 2 * len(op.operands) for op in older)

    def _follow(self, rewrite: Rewrite, gone: list[Op], come: list[Op]) -> None:
        # What a step made and dropped again is in both lists, and is not in the module before the step or after it.
        gone, come = _with_contents(gone), _with_contents([op for op in come if op.is_live])
        changed = [op for op in rewrite.edit.changed if op.is_live]
        self.survey.follow(gone + changed, come + changed)
        values = [value for op in gone + come for value in op.operands]
        values += [value for news in rewrite.replaced.values() for value in news if value]
        # A condition may count a value's uses, so the producers of what came or went have changed too.
        self.worklist.follow(gone, come, changed + [op for value in values if (op := value.producer) and op.is_live])


def _with_contents(ops: list[Op]) -> list[Op]:
    return [member for op in ops for member in (op.walk() if op.regions else (op,))]


def _cycle(name: str, cause: Rewrite | None) -> str:
    names = [name]
    while cause and cause.match.rule.name not in names:
        names.insert(0, cause.match.rule.name)
        cause = cause.cause
    return " → ".join([*names, names[0]])
