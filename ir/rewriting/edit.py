"""Records a small change to a module, so that it can be undone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.module import Module


@dataclass(slots=True)
class _OperandSwap:
    op: Op
    position: int
    other: Value


@dataclass(slots=True)
class _AttributeSwap:
    op: Op
    other: Mapping[str, Attribute]


# Each change is its own inverse: an op goes in or out of its block, or trades what it has for the `other`.
_Change = Op | _OperandSwap | _AttributeSwap


class Edit:
    """An Edit makes each change at once, and records it for `undo` and `redo`."""

    __slots__ = ("_changes", "added", "changed", "erased", "module")

    def __init__(self, module: Module) -> None:
        self.module = module
        self.added: list[Op] = []
        self.erased: list[Op] = []
        self.changed: list[Op] = []  # in place: their operands or attributes
        self._changes: list[_Change] = []

    def add(self, op: Op, after: Op) -> None:
        """Inserts a new op, which is already among the users of its operands."""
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
                self._make(_OperandSwap(user, user.operands.index(old), new))

    def set_attributes(self, op: Op, attributes: Mapping[str, Attribute]) -> None:
        self.module.written_attributes.setdefault(op, op.attributes)
        self.changed.append(op)
        self._make(_AttributeSwap(op, attributes))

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
        """Puts the erased ops back beside the added ones for a while, so that one picture shows the whole change."""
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
        if isinstance(change, _OperandSwap):
            op, old, new = change.op, change.op.operands[change.position], change.other
            op.operands[change.position], change.other = new, old
            old.drop_user(op)
            new.users.append(op)
        elif isinstance(change, _AttributeSwap):
            change.other, change.op.attributes = change.op.attributes, change.other
        elif change.is_linked:
            self._unlink(change)
        else:
            self._link(change)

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
