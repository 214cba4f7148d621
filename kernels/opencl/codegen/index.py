"""Represents flat indices as sums of loop variables, so that most divisions by a shape cancel at build time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kernels.primitives.dtypes import Shape, row_major

LANE = "lane"  # This variable counts the elements of a vector.


class Term(NamedTuple):
    """A Term is `variable / divisor % limit * factor`. Unless it `wraps`, the quotient is below `limit` anyway."""

    variable: str
    factor: int
    limit: int
    divisor: int = 1
    wraps: bool = False

    def cut_at(self, unit: int) -> tuple[Term, ...]:
        """Splits the term into a multiple of `unit` and a remainder, if it runs evenly past `unit`."""
        ratio, rest = divmod(unit, self.factor)
        if rest or not 1 < ratio < self.limit or (self.wraps and self.limit % ratio) or self.variable == LANE:
            return (self,)
        high = Term(self.variable, unit, -(-self.limit // ratio), self.divisor * ratio, self.wraps)
        return high, Term(self.variable, self.factor, ratio, self.divisor, wraps=True)

    def __str__(self) -> str:
        text = self.variable
        if self.divisor > 1:
            text += f" / {self.divisor}"
        if self.wraps:
            text += f" % {self.limit}"
        if self.factor != 1:
            text += f" * {self.factor}"
        return text


class Index(NamedTuple):
    """An Index is the sum of its terms and its offset. It prints as a C expression."""

    terms: tuple[Term, ...] = ()
    offset: int = 0

    @staticmethod
    def variable(expression: str, limit: int) -> Index:
        """Makes an index of a C expression that is at least 0 and below `limit`."""
        return Index((Term(expression, 1, limit),) if limit > 1 else ())

    @staticmethod
    def combine(indices: Iterable[Index], factors: Iterable[int], offset: int = 0) -> Index:
        """Returns a linear combination of indices. It joins neighbouring parts of a variable that was split."""
        parts: list[Term] = []
        for index, factor in zip(indices, factors, strict=True):
            offset += index.offset * factor
            parts += [Term(t.variable, t.factor * factor, t.limit, t.divisor, t.wraps) for t in index.terms if factor]
        terms: list[Term] = []
        for low in sorted(parts, key=lambda term: -term.divisor):
            if low.wraps:
                above = low.variable, low.factor * low.limit, low.divisor * low.limit
                if high := next((t for t in terms if (t.variable, t.factor, t.divisor) == above), None):
                    terms.remove(high)
                    low = low._replace(limit=high.limit * low.limit, wraps=high.wraps)
            terms.append(low)
        return Index(tuple(terms), offset)

    @staticmethod
    def at(coordinates: Iterable[Index], shape: Shape) -> Index:
        """Linearizes coordinates in a row-major tensor."""
        return Index.combine(coordinates, row_major(shape))

    def scaled(self, factor: int, plus: Index) -> Index:
        """Returns `self * factor + plus`."""
        return Index.combine([self, plus], [factor, 1])

    @property
    def lane_step(self) -> int | None:
        """Returns how far apart a vector's elements are, or None if they are not evenly spaced."""
        terms = [term for term in self.terms if LANE in term.variable]
        return sum(term.factor for term in terms) if all(term.variable == LANE for term in terms) else None

    @property
    def first_lane(self) -> Index:
        return Index(tuple(term for term in self.terms if term.variable != LANE), self.offset)

    def is_multiple_of(self, unit: int) -> bool:
        return self.offset % unit == 0 and all(term.factor % unit == 0 for term in self.terms)

    def coordinates(self, shape: Shape) -> list[Index]:
        """Delinearizes this index into a tensor of `shape`, giving one index for each axis."""
        is_plain = self.offset >= 0 and all(term.factor > 0 for term in self.terms)
        rest = self if is_plain else Index.variable(f"({self})", self._greatest + 1)
        found = []
        for size in shape[:0:-1]:
            rest, coordinate = rest._divided(size) if size > 1 else (rest, Index())
            found.append(coordinate)
        if shape:
            found.append(rest if shape[0] > 1 else Index())
        return found[::-1]

    @property
    def _greatest(self) -> int:
        return self.offset + sum(term.factor * (term.limit - 1) for term in self.terms if term.factor > 0)

    def _divided(self, unit: int) -> tuple[Index, Index]:
        """Returns the quotient and the remainder."""
        terms = [part for term in self.terms for part in term.cut_at(unit)]
        high = tuple(term._replace(factor=term.factor // unit) for term in terms if term.factor % unit == 0)
        low = Index(tuple(term for term in terms if term.factor % unit), self.offset % unit)
        if (greatest := low._greatest) < unit:
            return Index(high, self.offset // unit), low
        carry = Term(f"({low})", 1, greatest // unit + 1, unit)
        return Index((*high, carry), self.offset // unit), Index((Term(f"({low})", 1, unit, wraps=True),))

    def __str__(self) -> str:
        parts = list(map(str, self.terms))
        return " + ".join([*parts, str(self.offset)] if self.offset or not parts else parts)
