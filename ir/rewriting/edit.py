"""A small, reversible change to a module."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.module import Module

# Each is its own inverse: an op goes in or out of its block, or `[op, position, other]` trades an operand for another.
# With no position, it trades the op's attributes.
_Change = Op | list[Any]


class Edit:
    """Each change is made at once, and recorded for `undo` and `redo`."""

    __slots__ = ("_changes", "added", "changed", "erased", "module")

    def __init__(self, module: Module) -> None:
        self.module = module
        self.added: list[Op] = []
        self.erased: list[Op] = []
        self.changed: list[Op] = []  # in place: their operands or attributes
        self._changes: list[_Change] = []

    def add(self, op: Op, after: Op) -> None:
        """`op` is new, and so already among the users of its operands."""
        assert after.block
        op.place_after(after)
        after.block.insert(op, after)
        self.module.added.add(op)
        self.added.append(op)
        self._changes.append(op)

    def erase(self, op: Op) -> None:
        self.erased.append(op)
        self._make(op)

    def replace_uses(self, old: Value, new: Value) -> None:
        written = self.module.written_operands
        for user in old.users[::-1]:
            if user is not new.producer:
                if user not in written:
                    written[user] = list(user.operands)
                self.changed.append(user)
                self._make([user, user.operands.index(old), new])

    def set_attributes(self, op: Op, attributes: Mapping[str, Attribute]) -> None:
        self.module.written_attributes.setdefault(op, op.attributes)
        self.changed.append(op)
        self._make([op, None, attributes])

    def undo(self) -> None:
        for change in reversed(self._changes):
            self._flip(change)

    def redo(self) -> None:
        for change in self._changes:
            self._flip(change)

    @contextmanager
    def undone(self) -> Iterator[None]:
        self.undo()
        try:
            yield
        finally:
            self.redo()

    @contextmanager
    def showing_erased(self) -> Iterator[None]:
        """Put the erased ops back beside the added ones for a while, so that one picture shows the whole change."""
        for op in reversed(self.erased):
            self._flip(op)
        try:
            yield
        finally:
            for op in self.erased:
                self._flip(op)

    def _make(self, change: _Change) -> None:
        self._flip(change)
        self._changes.append(change)

    def _flip(self, change: _Change) -> None:
        if isinstance(change, Op):
            return self._unlink(change) if change.is_linked else self._link(change)
        op, position, other = change
        if position is None:
            change[2], op.attributes = op.attributes, other
        else:
            change[2], op.operands[position] = op.operands[position], other
            change[2].drop_user(op)
            other.users.append(op)
        return None

    def _link(self, op: Op) -> None:
        assert op.block
        op.block.insert(op, after=op.previous)
        for member in op.walk() if op.regions else (op,):
            for operand in member.operands:
                operand.users.append(member)
        if op in self.module.erased:
            self.module.erased.remove(op)
        else:
            self.module.added.add(op)

    def _unlink(self, op: Op) -> None:
        assert op.block
        op.block.remove(op)
        for member in op.walk() if op.regions else (op,):
            for operand in member.operands:
                operand.drop_user(member)
        if op in self.module.added:
            self.module.added.remove(op)
        else:
            self.module.erased.add(op)
