"""Compares two runs, before and after a rewrite or on two devices."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from explorer.diff.matching import Matching
from explorer.formatting import duration_text
from explorer.timing.text import name_text, op_text, total_text
from ir.core import Op, Value

if TYPE_CHECKING:
    from explorer.timing.profile import Profile, Timing


class TimingPair(NamedTuple):
    """A TimingPair holds one op's timings in both runs, or in just one."""

    before: Timing | None
    after: Timing | None

    @property
    def either(self) -> Timing:
        timing = self.after or self.before
        assert timing
        return timing

    @property
    def change(self) -> float:
        """Returns how many seconds longer the op takes now."""
        return (self.after.seconds if self.after else 0) - (self.before.seconds if self.before else 0)

    @property
    def remark(self) -> str:
        if not (self.before and self.after):
            return "new" if self.after else "gone"
        return _verdict([self.before], [self.after])

    def cells(self) -> tuple[str, ...]:
        before, after = (duration_text(timing.seconds) if timing else "" for timing in self)
        sign = "+" if self.change > 0 else "−"
        change = sign + duration_text(abs(self.change)) if self.change else ""
        return before, after, change, self.remark, op_text(self.either), name_text(self.either)


class Comparison(list[TimingPair]):
    """A Comparison lists the largest change first. It pairs the ops of two modules as their diff does."""

    TITLES = ("before", "after", "change", "", "op", "name")

    def __init__(self, before: Profile, after: Profile) -> None:
        counterparts = {} if before.module is after.module else Matching(before.module, after.module).forward
        old = {tuple(counterparts.get(op, op) for op in (each.op, *each.callers)): each for each in before.timings}
        new: dict[tuple[Op | Value, ...], Timing] = {(each.op, *each.callers): each for each in after.timings}
        pairs = (TimingPair(old.get(key), new.get(key)) for key in old | new)
        super().__init__(sorted(pairs, key=lambda pair: -abs(pair.change)))
        self.verdict = _verdict(before.timings, after.timings)
        self.summary = f"before: {total_text(before)}\nafter:  {total_text(after)}\n{self.verdict}"

    def __repr__(self) -> str:
        return self.summary


def _verdict(old: list[Timing], new: list[Timing]) -> str:
    before, after = (sum(timing.seconds for timing in timings) for timings in (old, new))
    if not before or not after:
        return ""
    if abs(after - before) <= sum(timing.spread for timing in (*old, *new)) / 2:
        return "within the spread"
    return f"{before / after:.2f}× faster" if after <= before else f"{after / before:.2f}× slower"
