"""Chooses how two versions of a program are checked.

A search of the unrolled sides finds the most, as it steers inputs onto boundaries and into branches, but it costs a
step for each op of each iteration. Past a size, each changed region is searched alone, and if that does not settle it
both sides are run as they are.
"""

from contextlib import suppress

from explorer.checking import refinement
from explorer.checking.differential.testing import DifferentialTest, Settings
from explorer.checking.sweeping.sweep import Sweep
from explorer.checking.tracing.paths import Subject, TooSlow
from explorer.checking.verdict import Check
from kernels.primitives.dtypes import Unsupported

_SEARCH = refinement.Budget(seconds=0.05, unrolled=3000)


def check(subject: Subject, settings: Settings) -> Check:
    if settings.given:
        return DifferentialTest(subject, settings).check()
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
        return DifferentialTest(subject, settings).check()
    return refinement.check(subject)
