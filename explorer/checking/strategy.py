"""Chooses how two versions of a program are checked.

A search of the unrolled sides finds the most, as it steers inputs onto boundaries and into branches, but it costs a
step for each op of each iteration. Past a size, each changed region is searched alone, and if that does not settle it
both sides are run as they are.
"""

from contextlib import suppress
from dataclasses import replace

from explorer.checking import refinement
from explorer.checking.differential.testing import DifferentialTest, Settings
from explorer.checking.sweeping.sweep import Sweep
from explorer.checking.tracing import race_probe
from explorer.checking.tracing.paths import Subject, TooSlow
from explorer.checking.tracing.precision import accumulating_as_needed
from explorer.checking.verdict import Check
from kernels.definitions.races import reversed_order
from kernels.primitives.dtypes import Unsupported

_SEARCH = refinement.Budget(seconds=0.05, unrolled=3000)


def check(subject: Subject, settings: Settings) -> Check:
    subject = replace(subject, effort=subject.effort * settings.effort)
    with accumulating_as_needed(subject):
        return _by_running(subject, settings) if settings.given else _by_searching(subject, settings)


def _by_searching(subject: Subject, settings: Settings) -> Check:
    try:
        return refinement.check(subject, _SEARCH)
    except TooSlow as error:
        traced = error.traced
    if traced is None:
        return _whole(subject, settings)
    sweep = Sweep(*traced)
    return sweep.verdict() or sweep.qualified(_whole(subject, settings))


def _whole(subject: Subject, settings: Settings) -> Check:
    with suppress(Unsupported):
        return _by_running(subject, settings)
    return refinement.check(subject)


def _by_running(subject: Subject, settings: Settings) -> Check:
    check = DifferentialTest(subject, settings).check()
    old_loops, new_loops = map(race_probe.parallel_loop_count, subject.sides)
    if check.verdict == "differs" or not new_loops:
        return check
    if race := race_probe.new_race(subject):
        return Check("differs", f"the replacement is undefined where the original is not: {race}")
    if check.verdict == "unchecked" or new_loops <= old_loops:
        return check
    backward = _in_reversed_order(subject, settings)
    if backward.verdict == "differs":
        reason = f"a parallel loop has a data race: with its iterations in reverse order, {backward.reason}"
        return replace(backward, reason=reason)
    if backward.verdict == "unchecked":
        return Check("unchecked", f"its new parallel loops could not be tried in another order: {backward.reason}")
    return replace(check, reason=f"{check.reason}; its parallel loops were tried in two orders")


def _in_reversed_order(subject: Subject, settings: Settings) -> Check:
    try:
        with reversed_order():
            return DifferentialTest(replace(subject, effort=subject.effort / 4), settings).check()
    except Unsupported as error:
        return Check("unchecked", str(error))
