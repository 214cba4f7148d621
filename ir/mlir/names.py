"""SSA names: what each one means at the reader's position."""

from collections.abc import Iterator
from contextlib import contextmanager

from ir.builtin.types import UNKNOWN
from ir.core import Value
from ir.text.source import InputError, Source

NAME = r"%[\w$.-]++"
USE = rf"{NAME}(?:#\d++)?+"


class Names:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.visible: dict[str, Value] = {}
        self._hidden: dict[str, Value | None] = {}  # what the current region's own names meant outside it
        self._region_start = 0
        self._awaited: dict[str, list[tuple[int, Value]]] = {}  # stand-ins for uses that precede their definition
        self._positions: dict[Value, int] = {}  # of each stand-in, among the operands of its user
        self.redefinitions: list[tuple[int, str]] = []

    def use(self, name: str, offset: int) -> Value:
        name = name.removesuffix("#0")
        if found := self.visible.get(name):
            return found
        stand_in = Value(UNKNOWN, name)
        self._awaited.setdefault(name, []).append((offset, stand_in))
        return stand_in

    def define(self, value: Value, offset: int) -> None:
        name = value.name.removesuffix("#0")
        if name in self._hidden:
            self.redefinitions.append((offset, name))
        else:
            self._hidden[name] = self.visible.get(name)
        self.visible[name] = value
        if awaited := self._awaited.get(name):
            while awaited and awaited[-1][0] >= self._region_start:
                self.settle(awaited.pop()[1], value)

    @contextmanager
    def region(self, start: int) -> Iterator[None]:
        outer = self._hidden, self._region_start
        self._hidden, self._region_start = {}, start
        try:
            yield
        finally:
            for name, hidden in self._hidden.items():
                if hidden:
                    self.visible[name] = hidden
                else:
                    del self.visible[name]
            self._hidden, self._region_start = outer

    def undefined(self) -> Iterator[tuple[list[Value], InputError]]:
        """The stand-ins for each name that nothing defined, in the order of the text."""
        for offset, name in sorted((uses[0][0], name) for name, uses in self._awaited.items() if uses):
            message = f"expected a value that is defined in scope, but nothing defines {name}"
            error = self._source.error(self._source.text.find(name, offset), message)
            yield [stand_in for _, stand_in in self._awaited[name]], error

    def settle(self, stand_in: Value, value: Value) -> None:
        """Puts a value in the place of a stand-in, which stands for one use."""
        for user in stand_in.users:
            if stand_in not in self._positions:
                self._positions.update((operand, position) for position, operand in enumerate(user.operands))
            user.operands[self._positions[stand_in]] = value
        value.users += stand_in.users
