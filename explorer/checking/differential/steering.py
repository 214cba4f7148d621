"""Steers inputs for sides that are too large to unroll, by unrolling only the first iterations of each loop.

Such a trace says nothing of the results. It does show which inputs meet a condition that chance would not.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from explorer.checking.judging.judge import Judge
from explorer.checking.searching.sampler import Sampler
from explorer.checking.searching.steering import Steering
from explorer.checking.tracing.inputs import Sizes
from explorer.checking.tracing.paths import Paths, Subject, TooSlow
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Array

_ITERATIONS = 2
_MOST_UNROLLED = 3000
_SLOW_TRIAL = 0.05
_MOST_AIMS = 12


def steered_inputs(subject: Subject, sizes: Sizes) -> Iterator[dict[Hashable, Array]]:
    """Yields values for some of the inputs, by role."""
    paths = Paths(replace(subject, cuts_loops_after=_ITERATIONS), sizes)
    paths.most_unrolled = _MOST_UNROLLED
    try:
        for trial in filter(None, _steered_trials(paths)):
            yield {paths.numbering.role_of(number): array for number, array in trial.inputs.items()}
    except TooSlow:
        return


def _steered_trials(paths: Paths) -> Iterator[Trial | None]:
    sampler = Sampler(paths)
    trial = sampler.trial(0)
    path = paths.taken_by(trial)
    judge = Judge(paths, path)
    if path.invalid or judge.change.seconds > _SLOW_TRIAL:
        return
    steering = Steering(judge, sampler)
    others = ((each.node, way) for each in path.decisions for way in range(each.branch_count) if way != each.answer)
    for node, way in islice(dict.fromkeys(others), _MOST_AIMS):
        yield steering.solved(trial, [(node, np.asarray(way), np.asarray(True))])
    one_sided = [k for k in steering.targets if not judge.change.is_shared(k)]
    for _ in range(min(6 * len(one_sided), _MOST_AIMS)):
        yield steering.steered(trial)
