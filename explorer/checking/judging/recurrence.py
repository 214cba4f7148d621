"""Finds a systematic loss of accuracy. Rounding may explain it on one input, but not on most ordinary inputs."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from explorer.checking.judging.evidence import Finding
from explorer.checking.judging.rounding import unit_roundoff, widened
from explorer.checking.judging.suspects import finding_at
from explorer.checking.tracing.paths import Observation, Subject
from explorer.checking.tracing.precision import settles_precision
from kernels.primitives.dtypes import Array, Shape, first_true_index

_LOST = 0.1  # A value has lost its accuracy if it is off by this share.
_FEWEST_TRIALS = 3
_FAULTY_SHARE = 0.3  # It is a fault if elements lose their accuracy on this share of the trials, on average.
_FEWEST_LOSSES = 6  # Fewer losses than this may be chance.
_DOUBTFUL_SHARE = 0.15  # Past this share of losses, more trials are run, up to `_MOST_TRIALS`.
_MOST_TRIALS = 16


Trial = TypeVar("Trial")  # This is whatever the caller knows a trial by.


class Compared(NamedTuple):
    """Compared has an observation's two values on one trial, and what computes values by their numbers in f64."""

    observation: Observation
    before: Array
    after: Array
    in_f64: Callable[[Collection[int]], dict[int, Array]]


@dataclass
class _Losses(Generic[Trial]):
    """_Losses count how often each element of a value has lost its accuracy, and keep the trial on which most did."""

    counts: Array
    lost: Array
    trial: Trial
    values: tuple[Array, Array]


class Recurrence(Generic[Trial]):
    """A Recurrence counts suspicious results over trials.

    One fault that it finds is a replacement that is right over the reals, but loses nearly all accuracy.
    The other is a difference after a loop whose length rounding decides, such as one that runs until it converges.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._trials = 0
        self._losses: dict[tuple[int, str, Shape], _Losses[Trial]] = {}
        self._tentative: list[tuple[Trial, Finding]] = []

    def add(self, trial: Trial, values: Iterable[Compared], finding: Finding | None = None) -> None:
        self._trials += 1
        if finding and finding.is_tentative:
            self._tentative.append((trial, finding))
        for position, each in enumerate(values):
            if (lost := _lost(each)).any():
                latest, name = (
                    _Losses(lost.astype(np.int32), lost, trial, (each.before, each.after)),
                    each.observation.name,
                )
                if earlier := self._losses.get((position, name, lost.shape)):
                    counts = earlier.counts + latest.counts
                    latest = max(earlier, latest, key=lambda losses: int(losses.lost.sum()))
                    latest.counts = counts
                self._losses[position, name, lost.shape] = latest

    @property
    def is_in_doubt(self) -> bool:
        """Says whether accuracy was lost often, but on too few trials to tell."""
        is_frequent = any(each.counts.mean() > _DOUBTFUL_SHARE * self._trials for each in self._losses.values())
        return is_frequent and self._trials < _MOST_TRIALS

    def fault(self, is_exhaustive: bool = False) -> tuple[Trial, Finding] | None:
        """Returns a fault that has recurred, with its trial. If there are no inputs, one trial `is_exhaustive`."""
        if self._trials < _FEWEST_TRIALS and not is_exhaustive:
            return None
        if 2 * len(self._tentative) > self._trials:
            return self._tentative[0]
        for (_, name, _), losses in self._losses.items():
            is_widespread = (
                losses.counts.mean() > _FAULTY_SHARE * self._trials and losses.counts.sum() >= _FEWEST_LOSSES
            )
            is_steady = np.asarray((losses.counts == self._trials) & (self._trials >= _FEWEST_LOSSES or is_exhaustive))
            if is_widespread or is_steady.any():
                element = first_true_index(losses.lost if is_widespread else is_steady)
                is_allowed = settles_precision(self._subject)
                finding = finding_at("edge" if is_allowed else "differs", name, element, *losses.values)
                cause = "the replacement rounds away nearly all accuracy"
                cause += ", in a sum whose precision the original leaves open" if is_allowed else ""
                return losses.trial, finding._replace(headline=f"{finding.headline}, as {cause}")
        return None


def _lost(compared: Compared) -> Array:
    each, before, after = compared.observation, widened(compared.before), widened(compared.after)
    if not unit_roundoff(before.dtype):
        return np.zeros((), bool)
    with np.errstate(all="ignore"):
        lost = np.asarray((np.abs(after - before) > _LOST * np.abs(before)) & (before != 0) & np.isfinite(after))
        if not lost.any():
            return lost
        exact = compared.in_f64([each.before, each.after])
        # The original must be accurate there, and the replacement far from its own exact value.
        was_accurate = np.abs(exact[each.before] - before) < _LOST / 10 * np.abs(before)
        return np.asarray(lost & was_accurate & (np.abs(exact[each.after] - after) > _LOST / 2 * np.abs(before)))
