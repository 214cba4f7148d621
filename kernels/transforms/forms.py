"""Represents an integer as a linear form in symbols, and bounds it. All arithmetic here is exact, and never wraps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

PER_ELEMENT = 1 << 30  # This is the level of a symbol that differs between the elements of a tensor.
_MOST_TRIES = 48  # One bound takes at most so many substitutions.
_next_serial = itertools.count().__next__


class Symbol:
    """A Symbol is an unknown integer from `low` to `high`. It changes only in the loops that nest up to `level` deep.

    Each `(scale, form)` of `uppers` says that `scale * symbol <= form`, and each of `lowers` the reverse. Those forms
    hold only older symbols, so substitution ends. Where a boolean is `k`, each form of `implied[k]` is at most 0.
    """

    __slots__ = ("high", "implied", "level", "low", "lowers", "serial", "uppers")

    def __init__(
        self,
        low: int,
        high: int,
        level: int,
        lowers: Sequence[tuple[int, Form]] = (),
        uppers: Sequence[tuple[int, Form]] = (),
    ) -> None:
        self.low, self.high, self.level, self.serial = low, max(low, high), level, _next_serial()
        self.lowers = [bound for bound in lowers if bound[1].terms]
        self.uppers = [bound for bound in uppers if bound[1].terms]
        self.implied: tuple[Sequence[Form], Sequence[Form]] = ((), ())

    @property
    def form(self) -> Form:
        return Form(self.low) if self.low == self.high else Form(0, ((self, 1),))


Terms = tuple[tuple[Symbol, int], ...]
Facts = Mapping[Terms, int]  # Each sum of terms is known to be at most its number.
NO_FACTS: Facts = MappingProxyType({})


class Form(NamedTuple):
    """A Form is a constant plus multiples of symbols, the oldest first."""

    constant: int
    terms: Terms = ()

    def plus(self, other: Form, factor: int = 1) -> Form:
        """Returns `self + factor * other`."""
        constant = self.constant + factor * other.constant
        if not other.terms:
            return Form(constant, self.terms)
        sums = dict(self.terms)
        for symbol, coefficient in other.terms:
            sums[symbol] = sums.get(symbol, 0) + factor * coefficient
        return Form(constant, tuple(sorted((term for term in sums.items() if term[1]), key=_age)))

    def minus(self, other: Form) -> Form:
        return self.plus(other, -1)

    def times(self, factor: int) -> Form:
        terms = tuple([(symbol, coefficient * factor) for symbol, coefficient in self.terms]) if factor else ()
        return Form(self.constant * factor, terms)

    def shifted(self, amount: int) -> Form:
        return Form(self.constant + amount, self.terms)

    @property
    def value(self) -> int | None:
        return None if self.terms else self.constant

    def implied(self, is_true: bool) -> Sequence[Form]:
        """Returns forms that are at most 0 where this one, which is 0 or 1, has the given value."""
        if len(self.terms) != 1 or (self.constant, self.terms[0][1]) not in ((0, 1), (1, -1)):
            return ()
        return self.terms[0][0].implied[is_true != self.constant]

    @property
    def level(self) -> int:
        return max((symbol.level for symbol, _ in self.terms), default=0)

    def interval(self) -> tuple[int, int]:
        """Returns bounds that take each symbol by itself, which is quick but may be loose."""
        low = high = self.constant
        for symbol, coefficient in self.terms:
            low += coefficient * (symbol.low if coefficient > 0 else symbol.high)
            high += coefficient * (symbol.high if coefficient > 0 else symbol.low)
        return low, high

    def highest(self, facts: Facts) -> int:
        return _highest(self, facts, iter(range(_MOST_TRIES)))

    def lowest(self, facts: Facts) -> int:
        return -self.times(-1).highest(facts)

    def is_within(self, low: int, high: int, facts: Facts) -> bool:
        least, most = self.interval()
        return (least >= low or self.lowest(facts) >= low) and (most <= high or self.highest(facts) <= high)


def strided(offset: int, shape: Sequence[int], strides: Sequence[int]) -> Form:
    """Returns `offset + i·strides`, for any index `i` of a tensor."""
    form = Form(offset)
    for size, stride in zip(shape, strides, strict=True):
        form = form.plus(Symbol(0, size - 1, PER_ELEMENT).form, stride)
    return form


def _age(term: tuple[Symbol, int]) -> int:
    return term[0].serial


def _highest(form: Form, facts: Facts, tries: Iterator[int]) -> int:
    """Eliminates the newest symbol by each of its bounds in turn, and takes the best result."""
    best = form.interval()[1]
    if not form.terms or not (facts or any(symbol.uppers or symbol.lowers for symbol, _ in form.terms)):
        return best
    if form.terms in facts:
        best = min(best, facts[form.terms] + form.constant)
    if next(tries, None) is not None:
        rest, (symbol, coefficient) = Form(form.constant, form.terms[:-1]), form.terms[-1]
        for scale, bound in symbol.uppers if coefficient > 0 else symbol.lowers:
            best = min(best, _highest(rest.times(scale).plus(bound, coefficient), facts, tries) // scale)
        sign, extreme = (1, symbol.high) if coefficient > 0 else (-1, -symbol.low)
        extreme = min(extreme, facts.get(((symbol, sign),), extreme))
        best = min(best, _highest(rest, facts, tries) + abs(coefficient) * extreme)
    return best - (best - form.constant) % math.gcd(*(coefficient for _, coefficient in form.terms))
