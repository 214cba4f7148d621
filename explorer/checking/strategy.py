"""Chooses how two versions of a program are checked.

A search of the unrolled sides finds the most, as it steers inputs onto boundaries and into branches, but it costs a
step for each op of each iteration. Past a size, both sides are run as they are instead.
"""

from contextlib import suppress

from explorer.checking import refinement
from explorer.checking.differential.testing import DifferentialTest, Settings
from explorer.checking.tracing.paths import Subject
from explorer.checking.verdict import Check
from ir.dialects.traits import Trait
from kernels.primitives.dtypes import Unsupported

_MOST_UNROLLED = 3000  # A side of more nodes is not unrolled, if it can be run.
_SLOWEST_TRIAL = 0.05  # A search goes on only if a trial takes at most so many seconds, or the sides cannot be run.


def check(subject: Subject, settings: Settings) -> Check:
    if settings.given:
        return DifferentialTest(subject, settings).check()
    has_loops = any(op.has_trait(Trait.LOOP_LIKE) or op.successors for side in subject.sides for op in side.reached)
    if has_loops:
        with suppress(Unsupported):
            if (test := DifferentialTest(subject, settings)).unrolled_size > _MOST_UNROLLED:
                return test.check()
    with suppress(refinement.TooSlow):
        return refinement.check(subject, _SLOWEST_TRIAL)
    with suppress(Unsupported):
        return DifferentialTest(subject, settings).check()
    return refinement.check(subject)
