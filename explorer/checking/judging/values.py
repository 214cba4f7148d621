"""Judges differences in the values of a traced path."""

from collections.abc import Iterator, Sequence

import numpy as np

from explorer.checking.judging import taint
from explorer.checking.judging.evidence import Evidence, Finding
from explorer.checking.judging.rounding import is_narrow, unit_roundoff, widened
from explorer.checking.judging.suspects import Suspects, edges, new_poison, unexplained
from explorer.checking.tracing.paths import NEW, OLD, Observation
from kernels.primitives.dtypes import Array

_ORDINARY = 100  # No ordinary number is larger.


def differences(evidence: Evidence, observations: Sequence[Observation], may_poison: bool) -> Iterator[Finding]:
    everything = [Suspects(each, evidence.trial[each.before], evidence.trial[each.after]) for each in observations]
    poisoned = taint.Taint(evidence.change, evidence.trial, {}, only_poison=True) if may_poison else None
    for each in everything:
        is_poisoned = poisoned and (poisoned[each.observation.after] & taint.POISON).any()
        if is_poisoned and (poison := new_poison(evidence, each)).any():
            outcome = f"poison, as {evidence.taint.poison_reason(each.observation.after)}"
            yield _fault(evidence, each, poison, outcome)
        if (signs := each.zeros_of_another_sign()).any():
            yield each.finding("edge", signs)
    unequal = [each for each in everything if each.mask.any()]
    if faults := unexplained(evidence, unequal):
        yield from (_fault(evidence, each, each.mask)._replace(is_tentative=evidence.may_be_astray) for each in faults)
        return
    for each in unequal:
        if (poles := _poles(evidence, each)).any():
            yield _fault(evidence, each, poles)
            return
    for each in unequal:
        if (far := edges(evidence, each)).any():
            yield each.finding("edge", far)
            return


def _poles(evidence: Evidence, each: Suspects) -> Array:
    """Marks where a formula cancels to a NaN or an infinity on ordinary inputs, and the original is accurate.

    A sum is left out, since any order of its terms can cancel.
    """
    change, trial, nothing = evidence.change, evidence.trial, np.zeros((), bool)
    if not each.is_float or is_narrow(each.dtype):
        return nothing
    lost = np.isfinite(each.before) & ~np.isfinite(each.after)
    if not lost.any():
        return nothing
    starts = [widened(trial[k]) for k in change.reads[OLD] | change.reads[NEW] if unit_roundoff(trial[k].dtype)]
    if not starts or any(change.nodes[k].primitive.accumulates for k in change.changed):
        return nothing
    for x in starts:
        is_ordinary = np.abs(x) <= _ORDINARY
        lost = lost & (is_ordinary if x.shape == lost.shape else is_ordinary.all())
    if not lost.any():
        return nothing
    old, new = (evidence.taint[k] for k in each.numbers)
    lost = lost & (old | evidence.control_taint == 0) & (new == taint.NOT_FINITE)
    for seed in (None, 0, 1, 2, 3):
        if lost.any():
            nudged = evidence.in_f64(each.numbers[:1], seed)[each.numbers[OLD]]
            lost = lost & (np.abs(nudged - each.before) < 1e-3 * np.abs(each.before))
    return np.asarray(lost)


def _fault(evidence: Evidence, each: Suspects, mask: Array, outcome: str = "") -> Finding:
    """Reports a difference. It is "unchecked" if it needs the result of an op that cannot run, or only goes to one."""
    name, doubt = each.observation.name, each.observation.doubt
    if evidence.unknown and not doubt:
        old, new = (evidence.taint[k] for k in each.numbers)
        is_known = mask & ((old | new) & taint.UNKNOWN == 0)
        guards = [*evidence.change.guards[OLD], *evidence.change.guards[NEW]]
        reason = evidence.doubt_about([*guards, *(() if is_known.any() else each.numbers)])
        if reason:
            doubt = f"{reason}, so we cannot tell whether {name} is kept"
        if is_known.any():
            mask = is_known
    if doubt and evidence.fault == "differs":
        return Finding("unchecked", doubt)
    return each.finding(evidence.fault, mask, outcome)
