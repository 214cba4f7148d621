"""Tests whether two accesses, made in different iterations of a loop, can reach the same offset."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from kernels.transforms.forms import Facts, Form, Symbol

_MOST_TRIES = 256  # After so many values, an equation is taken to have a solution.


class Offsets(NamedTuple):
    """Offsets are the places that an access may reach. The facts hold wherever it does."""

    form: Form
    facts: Facts

    @property
    def key(self) -> Hashable:
        return self.form, id(self.facts)

    def moves_in(self, depth: int) -> bool:
        """Says whether the places may differ between the iterations of the loop at this depth."""
        return any(symbol.level >= depth for symbol, _ in self.form.terms)

    def bounds(self) -> tuple[int, int]:
        return self.form.lowest(self.facts), self.form.highest(self.facts)

    def split(self, modulus: int) -> tuple["Offsets", "Offsets"] | None:
        """Returns the quotient and the remainder, if each term is sure to add to only one of them."""
        low = Form(self.form.constant, tuple(term for term in self.form.terms if term[1] % modulus))
        carry = low.lowest(self.facts) // modulus
        if low.highest(self.facts) // modulus != carry:
            return None
        high = Form(carry, tuple((symbol, each // modulus) for symbol, each in self.form.terms if not each % modulus))
        return Offsets(high, self.facts), Offsets(low.shifted(-carry * modulus), self.facts)


class _Unknown(NamedTuple):
    coefficient: int
    low: int
    high: int


def may_collide(a: Offsets, b: Offsets, counter: Symbol) -> bool:
    """Says False only if `a` in one iteration is never `b` in another. Inner loops may be at any iteration in each."""
    if not _may_be_equal(a, b, counter):
        return False
    # A partial tile stays inside its row by a bound on a sum, which shows only when the axes are taken one by one.
    for modulus in sorted({abs(each) for _, each in a.form.terms + b.form.terms if abs(each) > 1}, reverse=True):
        if (a_parts := a.split(modulus)) and (b_parts := b.split(modulus)):
            if not _may_be_equal(a_parts[0], b_parts[0], counter):
                return False
            a, b = a_parts[1], b_parts[1]
            if not _may_be_equal(a, b, counter):
                return False
    return True


def _may_be_equal(a: Offsets, b: Offsets, counter: Symbol) -> bool:
    """Solves `a(i) = b(i + distance)`, where the distance is not 0, with each symbol bounded by itself."""
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    if a_high < b_low or b_high < a_low:
        return False

    def is_shared(symbol: Symbol) -> bool:
        return symbol is counter or symbol.level < counter.level

    shared = [Form(0, tuple(term for term in each.form.terms if is_shared(term[0]))) for each in (a, b)]
    unknowns = [_Unknown(each, symbol.low, symbol.high) for symbol, each in shared[0].minus(shared[1]).terms]
    for offsets, sign in ((a, 1), (b, -1)):
        for symbol, each in offsets.form.terms:
            if not is_shared(symbol):
                unknowns.append(_Unknown(sign * each, *Offsets(symbol.form, offsets.facts).bounds()))
    stride, total = dict(b.form.terms).get(counter, 0), b.form.constant - a.form.constant
    tries = iter(range(_MOST_TRIES))
    return any(
        _has_solution(_merged([*unknowns, _Unknown(sign * stride, 1, counter.high)]), total, tries) for sign in (1, -1)
    )


def _merged(unknowns: list[_Unknown]) -> list[_Unknown]:
    """Returns one unknown for each positive coefficient, the largest first."""
    sums: dict[int, tuple[int, int]] = {}
    for coefficient, low, high in unknowns:
        if coefficient:
            least, most = sums.get(abs(coefficient), (0, 0))
            sums[abs(coefficient)] = (least + low, most + high) if coefficient > 0 else (least - high, most - low)
    return [_Unknown(coefficient, *sums[coefficient]) for coefficient in sorted(sums, reverse=True)]


def _has_solution(unknowns: list[_Unknown], total: int, tries: Iterator[int]) -> bool:
    """Says whether the unknowns, times their coefficients, may add up to `total`."""
    if not unknowns:
        return total == 0
    if total % math.gcd(*(unknown.coefficient for unknown in unknowns)):
        return False
    (coefficient, low, high), *rest = unknowns
    least, most = sum(each.coefficient * each.low for each in rest), sum(each.coefficient * each.high for each in rest)
    values = range(max(low, -((most - total) // coefficient)), min(high, (total - least) // coefficient) + 1)
    return any(next(tries, None) is None or _has_solution(rest, total - coefficient * x, tries) for x in values)
