"""Treats each element that is unequal as a suspect, until rounding or an excuse clears it."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from explorer.checking.judging import taint
from explorer.checking.judging.evidence import EXCUSES, Finding
from explorer.checking.judging.rounding import F64, half_ulp, is_narrow, unit_roundoff, widened
from explorer.checking.tracing.paths import Observation
from explorer.formatting import element_text
from kernels.primitives.dtypes import Array, first_true_index, type_info


class Explainer(Protocol):
    """An Explainer knows of one trial what may clear a suspect. `Evidence` says what each member means."""

    patience: int

    @property
    def kind(self) -> str: ...
    @property
    def can_explain(self) -> bool: ...
    @property
    def may_be_astray(self) -> bool: ...
    @property
    def control_taint(self) -> int: ...
    def flags(self, number: int) -> Array: ...
    def in_f64(self, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]: ...


class Suspects:
    """Suspects are the elements of one observed value that are unequal, and not yet explained."""

    def __init__(self, observation: Observation, before: Array, after: Array) -> None:
        self.observation, self.numbers = observation, (observation.before, observation.after)
        self.before, self.after = before, after
        self.dtype, self.is_float = self.before.dtype, bool(unit_roundoff(self.before.dtype))
        self.unequal = self.mask = _are_unequal(self.before, self.after)
        self._gap = self._slack = np.zeros(())  # The run in f64 with no nudges sets these.

    def keep(self, where: Array) -> bool:
        """Clears all other elements, and says whether any is left."""
        self.mask = self.mask & where
        return bool(self.mask.any())

    def keep_beyond_last_place(self) -> bool:
        before, after = widened(self.before), widened(self.after)
        return not self.is_float or self.keep(~(np.abs(after - before) <= 2 * self._half_ulp(before)))

    def keep_apart_in_f64(self, exact: dict[int, Array]) -> bool:
        """Clears what f64 arithmetic brings within the last place of the result, as that was rounding or overflow."""
        before, after = (exact[k] for k in self.numbers)
        self._gap, self._slack = _gap(before, after), self._half_ulp(before)
        return self.keep(np.abs(self._gap) > self._slack)

    def keep_steady(self, nudged: dict[int, Array]) -> bool:
        """Keeps each gap that a nudged run moves by much less than its size, since such a gap is real."""
        gap = _gap(*(nudged[k] for k in self.numbers))
        noise = (1.25 if is_narrow(self.dtype) else 1.5) * np.abs(gap - self._gap)
        return self.keep(np.where(np.isinf(self._gap), np.isinf(gap), np.abs(self._gap) > noise + self._slack))

    def zeros_of_another_sign(self) -> Array:
        if not self.is_float or self.dtype.kind == "c":
            return np.zeros((), bool)
        return np.asarray((self.before == 0) & (self.after == 0) & (np.signbit(self.before) != np.signbit(self.after)))

    def finding(self, verdict: str, mask: Array, outcome: str = "") -> Finding:
        element = first_true_index(np.broadcast_to(mask, self.before.shape))
        return finding_at(verdict, self.observation.name, element, self.before, self.after, outcome)

    def _half_ulp(self, x: Array) -> Array:
        return np.where(np.isfinite(x), half_ulp(x, self.dtype), 0) if self.is_float else np.zeros(())


def unexplained(evidence: Explainer, suspects: list[Suspects]) -> list[Suspects]:
    """Returns the suspects that neither rounding nor an excuse clears. It tries the cheap explanations first."""
    if not evidence.can_explain:
        return [each for each in suspects if each.keep(~_is_excused(evidence, each))]
    suspects = [each for each in suspects if each.keep_beyond_last_place()]
    exact = evidence.in_f64([k for each in suspects for k in each.numbers]) if suspects else {}
    suspects = [each for each in suspects if each.keep_apart_in_f64(exact) and each.keep(~_is_excused(evidence, each))]
    seed = idle = 0
    while suspects and idle < 2 * evidence.patience:
        if evidence.may_be_astray and evidence.kind != "ordinary":
            return []
        count, nudged = _count(suspects), evidence.in_f64([k for each in suspects for k in each.numbers], seed)
        suspects = [each for each in suspects if each.keep_steady(nudged)]
        seed += 1
        idle = idle + 1 if _count(suspects) > 0.9 * count else 0  # If only a few of many go, the rest will stay.
    return suspects


def _count(suspects: list[Suspects]) -> int:
    return sum(int(each.mask.sum()) for each in suspects)


def new_poison(evidence: Explainer, each: Suspects) -> Array:
    """Marks the poison that only the replacement has. A signed overflow excuses a different number, but not poison."""
    old, new = (evidence.flags(k) for k in each.numbers)
    was_undefined = (old | evidence.control_taint) & (taint.POISON | taint.UNDEFINED | taint.NOT_FINITE)
    return np.asarray((new & taint.POISON != 0) & (was_undefined == 0))


def _is_excused(evidence: Explainer, each: Suspects) -> Array:
    old, new = (evidence.flags(k) for k in each.numbers)
    flags = (old | evidence.control_taint) & EXCUSES | new & taint.MINUS_ZERO
    if not each.is_float:
        return np.asarray(flags != 0)
    before, after = widened(each.before), widened(each.after)
    # An original that guards against its own NaN is defined there, and the replacement must not let one out.
    flags = np.where(np.isfinite(before) & ~np.isfinite(after), flags & ~np.uint8(taint.NOT_FINITE), flags)
    tiny = float(type_info(each.dtype).tiny)
    return np.asarray((flags != 0) | ((np.abs(before) < tiny) & (np.abs(after) < tiny)))


def edges(evidence: Explainer, each: Suspects) -> Array:
    """Marks the elements that were cleared, but are far apart for another reason than rounding."""
    far = each.unequal
    if each.is_float:
        before, after = widened(each.before), widened(each.after)
        if (is_lost := far & ~(np.isfinite(before) & np.isfinite(after))).any():
            return is_lost
        far = far & (np.abs(after - before) > 0.25 * np.abs(before))
    if not far.any():
        return far
    old, new = (evidence.flags(k) for k in each.numbers)
    return far & ((old | new | evidence.control_taint) & ~np.uint8(taint.UNKNOWN) != 0)


def finding_at(
    verdict: str, name: str, element: tuple[int, ...], before: Array, after: Array, outcome: str = ""
) -> Finding:
    """Reports one element, with as many digits as it takes to tell its two values apart."""
    texts = [(element_text(before[element], digits), element_text(after[element], digits)) for digits in (7, 10, 17)]
    old, new = next((pair for pair in texts if pair[0] != pair[1]), texts[0])
    headline = f"{name}{list(element) if element else ''} was {old} and is now {outcome or new}"
    return Finding(verdict, headline, name, element, (before, after))


def _are_unequal(before: Array, after: Array) -> Array:
    return np.asarray((before != after) & ((before == before) | (after == after)))


def _gap(before: Array, after: Array) -> Array:
    """Returns `after - before`. It is infinite where only one is NaN, and at least 1 between unequal integers."""
    if not unit_roundoff(before.dtype):
        gap = after.astype(F64) - before.astype(F64)
        return np.where((gap == 0) & (before != after), 1.0, gap)
    gap = np.where(_are_unequal(before, after), after - before, 0)
    return np.where(np.isfinite(gap), gap, np.inf)


def are_alike(before: Array, after: Array) -> Array:
    """Marks the elements that are finite and about equal. Sides that never have one have not been compared."""
    if not unit_roundoff(before.dtype):
        return np.asarray(before == after)
    before, after = widened(before), widened(after)
    with np.errstate(all="ignore"):
        return np.asarray(np.isfinite(before) & (np.abs(after - before) <= 0.2 * np.abs(before) + 1e-5))
