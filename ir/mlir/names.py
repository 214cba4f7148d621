"""A ValueScope knows which value each SSA name means at the parser's position."""

from collections.abc import Iterator
from contextlib import contextmanager

from ir.builtin.types import UNKNOWN
from ir.core import Op, Value
from ir.text.source import InputError, Source

NAME = r"%[\w$.-]++"
USE = rf"{NAME}(?:#\d++)?+"


def omits_dialect(op: Op) -> bool:
    """Says whether MLIR prints an op's name without its dialect, as it does `return` directly inside a function."""
    return op.parent is not None and op.parent.name == "func.func" and op.dialect == "func"


class ValueScope:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.visible: dict[str, Value] = {}
        self._shadowed: dict[str, Value | None] = {}  # The current region's own names meant these outside it.
        self._region_start = 0
        # A use that precedes its definition gets a placeholder value of its own, which is kept with its offset.
        self._forward_references: dict[str, list[tuple[int, Value]]] = {}
        self._positions: dict[Value, int] = {}  # Each placeholder is this operand of its user.
        self.redefinitions: list[tuple[int, str]] = []

    def use(self, name: str, offset: int) -> Value:
        name = name.removesuffix("#0")
        if found := self.visible.get(name):
            return found
        reference = Value(UNKNOWN, name)
        self._forward_references.setdefault(name, []).append((offset, reference))
        return reference

    def define(self, value: Value, offset: int) -> None:
        name = value.name.removesuffix("#0")
        if name in self._shadowed:
            self.redefinitions.append((offset, name))
        else:
            self._shadowed[name] = self.visible.get(name)
        self.visible[name] = value
        if references := self._forward_references.get(name):
            while references and references[-1][0] >= self._region_start:
                self.resolve(references.pop()[1], value)

    @contextmanager
    def region(self, start: int) -> Iterator[None]:
        outer = self._shadowed, self._region_start
        self._shadowed, self._region_start = {}, start
        try:
            yield
        finally:
            for name, shadowed in self._shadowed.items():
                if shadowed:
                    self.visible[name] = shadowed
                else:
                    del self.visible[name]
            self._shadowed, self._region_start = outer

    def undefined(self) -> Iterator[tuple[list[Value], InputError]]:
        """Yields the forward references to each name that nothing defined, and its error, in text order."""
        for offset, name in sorted((uses[0][0], name) for name, uses in self._forward_references.items() if uses):
            message = f"expected a value that is defined in scope, but nothing defines {name}"
            error = self._source.error(self._source.text.find(name, offset), message)
            yield [reference for _, reference in self._forward_references[name]], error

    def resolve(self, reference: Value, value: Value) -> None:
        """Puts a value in the place of a forward reference, which has one use."""
        for user in reference.users:
            if reference not in self._positions:
                self._positions.update((operand, position) for position, operand in enumerate(user.operands))
            user.operands[self._positions[reference]] = value
        value.users += reference.users
