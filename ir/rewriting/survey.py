"""What a rule may ask about the whole module, answered without a walk over it."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from ir.analysis.equivalence import is_stated_constant, own_key
from ir.core import Block, Op, Value
from ir.module import Module

T = TypeVar("T")
_PREORDER = attrgetter("preorder")


class Survey:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._facts: dict[object, Any] = {}
        self._constants: dict[Block | None, dict[Hashable, list[Op]]] = {}  # of the blocks asked about so far
        self._users: dict[Value, dict[Hashable, list[Op]]] = {}  # by their first operand, for the values asked about
        self._alike: dict[Op, list[Op]] = {}

    @property
    def functions(self) -> dict[str, Op]:
        return self.recall(_functions)

    def recall(self, work_out: Callable[[Survey], T]) -> T:
        """A fact about functions and their calls, kept until a step adds or erases an op with regions."""
        if work_out not in self._facts:
            self._facts[work_out] = work_out(self)
        return self._facts[work_out]

    def constant_before(self, op: Op, like: Op) -> Op | None:
        """The first constant of the op's block that is spelled as `like` is, if that comes before the op."""
        if op.block not in self._constants:
            self._constants[op.block] = {}
            self._file(op.block or ())
        for other in self._alike.get(like) or self._constants[op.block].get(own_key(like), []):
            if other.precedes(op) or other.preorder > op.preorder:
                return other if other.preorder <= op.preorder else None
        return None

    def ops_like(self, op: Op) -> Sequence[Op]:
        """The ops of its block with its kind, attributes and operands, itself included, in the order of the text."""
        if (first := op.operands[0]) not in self._users:
            self._users[first] = {}
            self._file(first.users)
        return self._alike.get(op, ())

    def follow(self, gone: Sequence[Op], come: Sequence[Op]) -> None:
        for op in gone:
            if alike := self._alike.pop(op, None):
                del alike[alike.index(op, bisect_left(alike, op.preorder, key=_PREORDER))]
        self._file(come)
        if self._facts and any(op.regions for op in (*gone, *come)):
            self._facts = {}

    def _file(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if not op.operands and op.block in self._constants and is_stated_constant(op) and op not in self._alike:
                self._alike[op] = self._constants[op.block].setdefault(own_key(op), [])
                insort(self._alike[op], op, key=_PREORDER)
            elif op.operands and op.operands[0] in self._users and op not in self._alike:
                key = op.block, own_key(op), tuple(op.operands)
                self._alike[op] = self._users[op.operands[0]].setdefault(key, [])
                insort(self._alike[op], op, key=_PREORDER)


def _functions(survey: Survey) -> dict[str, Op]:
    return survey.module.functions()
