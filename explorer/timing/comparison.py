"""Two runs side by side: before and after a rewrite, or on two devices."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from explorer.formatting import duration_text, op_label

if TYPE_CHECKING:
    from explorer.running.result import Result, Timing


class Pair(NamedTuple):
    """One op in both runs, or in just one."""

    before: Timing | None
    after: Timing | None

    @property
    def either(self) -> Timing:
        timing = self.after or self.before
        assert timing
        return timing

    @property
    def change(self) -> float:
        """In seconds."""
        return (self.after.seconds if self.after else 0) - (self.before.seconds if self.before else 0)

    @property
    def remark(self) -> str:
        if not (self.before and self.after):
            return "new" if self.after else "gone"
        if abs(self.change) <= self.before.spread + self.after.spread:
            return "within the spread" if self.change else ""
        return ratio_text(self.before.seconds, self.after.seconds)

    def cells(self) -> tuple[str, str, str]:
        before, after = (duration_text(timing.seconds) if timing else "" for timing in self)
        return before, after, ("+" if self.change > 0 else "−") + duration_text(abs(self.change)) if self.change else ""


def paired(before: Result, after: Result) -> list[Pair]:
    """The largest change first. Ops are matched by kind and name, which a rewrite keeps for those that it leaves."""
    old, new = _by_name(before), _by_name(after)
    return sorted((Pair(old.get(key), new.get(key)) for key in old | new), key=lambda pair: -abs(pair.change))


def ratio_text(before: float, after: float) -> str:
    if not before or not after:
        return ""
    return f"{before / after:.2f}× faster" if after <= before else f"{after / before:.2f}× slower"


def _by_name(result: Result) -> dict[object, Timing]:
    seen, named = Counter[object](), dict[object, "Timing"]()
    for timing in result.timings:
        name = timing.op.name, *map(op_label, (timing.op, *timing.callers))
        seen[name] += 1  # regions may use a name again
        named[name, seen[name]] = timing
    return named
