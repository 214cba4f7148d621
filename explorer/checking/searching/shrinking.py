"""Reduces an input on which a change fails to the simplest such input that can be found."""

from collections.abc import Iterator

import numpy as np

from explorer.checking.searching.coverage import Coverage
from explorer.checking.searching.search import Search, Witness
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Array, is_float

_MOST_ATTEMPTS = 400
_SECONDS = 0.15  # All the attempts together get about this long, counted in plain runs.


def on_smaller_shapes(witness: Witness) -> Witness:
    """Shrinks the shapes, if the rule fits any shape. Otherwise it might not fire on a smaller input."""
    paths = witness.search.paths
    if not paths.subject.fits_any_shape or not witness.finding.values:
        return witness
    for old in sorted({n for each in paths.inputs.by_role.values() for n in each.tensor.shape}, reverse=True):
        sizes = witness.search.paths.inputs.sizes
        for new in range(1, min(old, 5)):
            search = Search(paths.subject, sizes._replace(resized={**sizes.resized, old: new}), Coverage())
            path = search.start()
            if not (path.invalid or path.mismatch):
                search.run(0.02)
            if search.worst and search.has_fault and search.worst.finding.values:
                witness = search.worst
                break
    return witness


def simplified(witness: Witness) -> Witness:
    """Turns ever shorter runs of elements into 0, 1, -1 or a whole number, as long as the fault stays."""
    search, trial = witness.search, witness.trial
    paths = search.paths
    attempts = min(_MOST_ATTEMPTS, int(_SECONDS / max(search.judge_of(paths.taken_by(trial)).change.seconds, 1e-6)))

    def judged(candidate: Trial, is_hasty: bool = True) -> Witness | None:
        path = paths.taken_by(candidate)
        finding = None if path.invalid or path.type_error else search.judge_of(path)(candidate, is_hasty)
        if finding is None or finding.verdict != "differs" or finding.is_tentative:
            return None
        is_same_kind = bool(finding.values) == bool(witness.finding.values)
        return Witness(finding, search, candidate) if is_same_kind else None

    if attempts < 2 or not judged(trial):  # Some faults show only over several trials.
        return witness
    numbers = [k for k in trial.inputs if not paths.input_at(k).is_token]
    for number in sorted(numbers, key=lambda k: search.sampler.domain(k).bounds is None) * 2:  # Indices come first.
        is_index = search.sampler.domain(number).bounds is not None
        pending = [slice(0, trial.inputs[number].size)]
        while pending and attempts > 0:
            span = pending.pop()
            for simpler in _simpler(trial.inputs[number], span, is_index):
                attempts -= 1
                if found := judged(trial.with_inputs({number: search.sampler.admissible(number, simpler)})):
                    trial = found.trial
                    break
            else:
                if span.stop - span.start > 1 and trial.inputs[number].reshape(-1)[span].any():
                    middle = (span.start + span.stop) // 2
                    pending += [slice(span.start, middle), slice(middle, span.stop)]
    return judged(trial, is_hasty=False) or witness


def _simpler(array: Array, span: slice, is_index: bool) -> Iterator[Array]:
    present = array.reshape(-1)[span]
    choices: list[float | Array] = [0]
    if not is_index and array.dtype.kind not in "bc":
        choices.append(1)
        if present.size <= 1:
            choices += [2] if array.dtype.name.startswith("u") else [-1, 2, -2]
        if present.size == 1 and is_float(array.dtype):
            choices += [np.round(present.astype(float), digits) + 0.0 for digits in (0, 1)]
    for choice in choices:
        changed = array.flatten()
        changed[span] = np.asarray(choice).astype(array.dtype)
        if np.array_equal(changed[span], present):
            return  # It is already as simple as the rest.
        yield changed.reshape(array.shape)
