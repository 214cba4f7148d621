"""Answers what a rule may ask about the whole module, without a walk over it."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from ir.analysis.equivalence import is_stated_constant, local_key
from ir.core import Block, Op, Value
from ir.module import Module

T = TypeVar("T")
_PREORDER = attrgetter("preorder")


class Survey:
    """A Survey caches analyses of a module and keeps them valid through edits, like MLIR's `AnalysisManager`."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._facts: dict[object, Any] = {}
        self._constants: dict[Block | None, dict[Hashable, list[Op]]] = {}  # of the blocks asked about so far
        self._users: dict[Value, dict[Hashable, list[Op]]] = {}  # by their first operand, for the values asked about
        self._alike: dict[Op, list[Op]] = {}

    @property
    def functions(self) -> dict[str, Op]:
        return self.recall(_functions)

    def recall(self, analysis: Callable[[Survey], T]) -> T:
        """Caches a fact about functions and their calls, until a step adds or erases an op with regions."""
        if analysis not in self._facts:
            self._facts[analysis] = analysis(self)
        return self._facts[analysis]

    def constant_before(self, op: Op, like: Op) -> Op | None:
        """Returns the first constant of the op's block that equals `like`, if that comes before the op."""
        if op.block not in self._constants:
            self._constants[op.block] = {}
            self._index(op.block or ())
        for other in self._alike.get(like) or self._constants[op.block].get(local_key(like), []):
            if other.precedes(op):
                return other
            if other.preorder > op.preorder:  # They are sorted, though new ops that share a preorder are not.
                break
        return None

    def ops_like(self, op: Op) -> Sequence[Op]:
        """Returns the ops of an op's block with its name, attributes and operands, itself included, in order."""
        if (first := op.operands[0]) not in self._users:
            self._users[first] = {}
            self._index(first.users)
        return self._alike.get(op, ())

    def follow(self, erased: Sequence[Op], added: Sequence[Op]) -> None:
        for op in erased:
            if alike := self._alike.pop(op, None):
                del alike[alike.index(op, bisect_left(alike, op.preorder, key=_PREORDER))]
        self._index(added)
        if self._facts and any(op.regions for op in (*erased, *added)):
            self._facts = {}

    def _index(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if not op.operands and op.block in self._constants and is_stated_constant(op) and op not in self._alike:
                self._alike[op] = self._constants[op.block].setdefault(local_key(op), [])
                insort(self._alike[op], op, key=_PREORDER)
            elif op.operands and op.operands[0] in self._users and op not in self._alike:
                key = op.block, local_key(op), tuple(op.operands)
                self._alike[op] = self._users[op.operands[0]].setdefault(key, [])
                insort(self._alike[op], op, key=_PREORDER)


def _functions(survey: Survey) -> dict[str, Op]:
    return survey.module.functions()
