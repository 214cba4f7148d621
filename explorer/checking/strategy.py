"""Chooses how two versions of a program are checked.

A search of the unrolled sides finds the most, as it steers inputs onto boundaries and into branches, but it costs a
step for each op of each iteration. Past a size, both sides are run as they are instead.
"""

from contextlib import suppress

from explorer.checking import refinement
from explorer.checking.differential.testing import DifferentialTest, Settings
from explorer.checking.tracing.paths import Subject, TooSlow
from explorer.checking.verdict import Check
from kernels.primitives.dtypes import Unsupported

_SEARCH = refinement.Budget(seconds=0.05, unrolled=3000)


def check(subject: Subject, settings: Settings) -> Check:
    if settings.given:
        return DifferentialTest(subject, settings).check()
    with suppress(TooSlow):
        return refinement.check(subject, _SEARCH)
    with suppress(Unsupported):
        return DifferentialTest(subject, settings).check()
    return refinement.check(subject)
