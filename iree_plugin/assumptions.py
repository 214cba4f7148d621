"""Reads what `util.assume.int` promises of an integer, and holds chosen values to that."""

import re
from typing import NamedTuple

from explorer.normalizing import Op, Unsupported, constant_integer, replace

_LARGEST_SIZE = (1 << 53) - 1  # IREE assumes this bound of every size.
_FIELD = re.compile(r"(umin|umax|udiv)\s*=\s*(\d+)")


class Assumption(NamedTuple):
    umin: int = 0
    umax: int = (1 << 64) - 1
    udiv: int = 1

    def allows(self, number: int) -> bool:
        number %= 1 << 64
        return self.umin <= number <= self.umax and number % self.udiv == 0

    def implies(self, other: "Assumption") -> bool:
        least, most = self.nearest(0), self.nearest(self.umax)
        return other.allows(least) and other.allows(most) and (least == most or self.udiv % other.udiv == 0)

    def nearest(self, wanted: int) -> int:
        """Returns an allowed value that is close to another, if any is allowed."""
        above = -(-max(wanted, self.umin) // self.udiv) * self.udiv
        return min(above, self.umax // self.udiv * self.udiv)


def assumptions_of(op: Op) -> list[list[Assumption]]:
    """Returns the rows of each operand. A dispatch that has several callers has a row for each."""

    def parse(text: str) -> Assumption:
        row = Assumption(**{name: int(number) for name, number in _FIELD.findall(text)})
        return row._replace(udiv=row.udiv or 1)

    columns = op.attributes["assumptions"].elements or []
    return [[parse(row.text) for row in column.elements or []] or [Assumption()] for column in columns]


def drop_assumptions(function: Op) -> None:
    """Erases the assumptions that are known to hold. A pass may rely on any other, so that is not ignored."""
    for op in [op for op in function.walk() if op.name == "util.assume.int" and not op.is_opaque]:
        for operand, rows in zip(op.operands, assumptions_of(op), strict=True):
            number = constant_integer(operand)
            samples = (0, 1, _LARGEST_SIZE) if number is None else (number,)
            is_size = operand.producer is not None and operand.producer.name == "tensor.dim"
            holds = any(all(map(row.allows, samples)) for row in rows)
            if not holds or (number is None and not is_size):
                raise Unsupported(f"it assumes of {operand.name} what only its callers can show to be true")
        replace(op, op.operands)
