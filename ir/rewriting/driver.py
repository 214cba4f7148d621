"""Applies matches as reversible rewrites, and stops rules that never finish."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

from ir.core import Op, Value
from ir.module import Module, NameCounts
from ir.rewriting.builder import Builder, Infer
from ir.rewriting.edit import Edit
from ir.rewriting.rules import Match, Rule
from ir.rewriting.survey import Survey
from ir.rewriting.worklist import Worklist

_FUEL = 100  # rewrites of what was itself rewritten, with no other op drawn in


@dataclass(eq=False, slots=True)
class Rewrite:
    """A Rewrite is one applied match."""

    match: Match
    edit: Edit
    replaced: Mapping[Op, Sequence[Value | None]]  # the root and any other ops, with what took their results' places
    cause: Rewrite | None  # the rewrite that made the root
    fuel: int  # how often its own ops may be rewritten in turn

    @property
    def pairs(self) -> list[tuple[Value, Value]]:
        """Pairs each replaced value with its replacement."""
        return [
            (old, new) for op, news in self.replaced.items() for old, new in zip(op.results, news, strict=True) if new
        ]


class Driver:
    """The Driver is MLIR's greedy rewrite driver, taken one reversible step at a time."""

    def __init__(self, module: Module, rules: Sequence[Rule], infer: Infer, top_down: bool) -> None:
        module.use_extensions(extension for rule in rules for extension in rule.extensions)
        self.survey = Survey(module)
        self.worklist = Worklist(self.survey, top_down)
        self.worklist.use(rules)
        self.makers: dict[Op, Rewrite] = {}
        self._infer, self._taken = infer, NameCounts()

    def apply(self, match: Match) -> Rewrite:
        start = perf_counter()
        rule, found, root = match.rule, match.found, match.root
        builder = Builder(root, self.survey, self._infer, self._taken)
        edit, cause = builder.edit, self.makers.get(root)
        try:
            builder.replace(root, rule.build(found, builder))
            builder.erase_unused()
            fuel = self._fuel(edit)
            if fuel <= 0:
                raise rule.place.error(f"these rules never finish: {_cycle(rule.name, cause)}")
        except BaseException:
            edit.undo()
            raise
        rewrite = Rewrite(match, edit, builder.replaced, cause, fuel)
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

    def _fuel(self, edit: Edit) -> int:
        """Returns a rewrite's fuel, which is one less than its cause's unless it erases an original op.

        So a rule that moves an op down a chain never runs out. A rule may also take an op's operands one at a time,
        so each operand adds fuel.
        """

        def fuel_from(op: Op) -> int:
            maker = self.makers.get(op)
            return maker.fuel - 1 if maker else _FUEL + 2 * len(op.operands)

        return max(fuel_from(op) for op in edit.erased if op not in edit.added)

    def _follow(self, rewrite: Rewrite, erased: list[Op], added: list[Op]) -> None:
        # What a step made and dropped again is in both lists, and is not in the module before the step or after it.
        erased, added = _with_contents(erased), _with_contents([op for op in added if op.is_live])
        changed = [op for op in rewrite.edit.changed if op.is_live]
        self.survey.follow(erased + changed, added + changed)
        values = [value for op in erased + added for value in op.operands]
        values += [value for news in rewrite.replaced.values() for value in news if value]
        # A condition may count a value's uses, so the producers of what came or went have changed too.
        self.worklist.follow(erased, added, changed + [op for value in values if (op := value.producer) and op.is_live])


def _with_contents(ops: list[Op]) -> list[Op]:
    return [member for op in ops for member in (op.walk() if op.regions else (op,))]


def _cycle(name: str, cause: Rewrite | None) -> str:
    names = [name]
    while cause and cause.match.rule.name not in names:
        names.insert(0, cause.match.rule.name)
        cause = cause.cause
    return " → ".join([*names, names[0]])
