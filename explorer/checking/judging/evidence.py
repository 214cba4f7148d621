"""Gathers what is known of one trial: its values, their taint, and what they would be under other roundings."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explorer.checking.judging import taint
from explorer.checking.judging.rounding import Rounding
from explorer.checking.tracing.paths import NEW, OLD
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Array

# Where the original has one of these, the replacement may do as it likes.
EXCUSES = taint.POISON | taint.UNDEFINED | taint.WRAPPED | taint.NOT_FINITE | taint.MINUS_ZERO


class Finding(NamedTuple):
    """A Finding says how the sides diverge on a trial. It is "unchecked" if that may not matter or be reachable."""

    verdict: str
    headline: str
    output: str = ""
    element: tuple[int, ...] = ()
    values: tuple[Array, Array] | None = None
    is_tentative: bool = False  # Rounding may have sent the sides different ways, so it counts only if it recurs.


class Evidence:
    """Evidence holds one trial, and computes what judging it needs on demand.

    `unknown` has the inputs that stand for results of ops that cannot run, with the reason for each.
    A difference stands once `patience` pairs of nudged runs in a row have failed to explain it.
    """

    def __init__(self, rounding: Rounding, trial: Trial, unknown: Mapping[int, str], patience: int) -> None:
        self.rounding, self.trial, self.unknown, self.patience = rounding, trial, unknown, patience
        self.change, self.path = rounding.change, rounding.change.path
        self.fault = "edge" if trial.kind == "special" else "differs"  # A difference with no excuse gets this verdict.
        self.kind, self.can_explain = trial.kind, rounding.can_explain
        self.is_shaky = False

    def flags(self, number: int) -> Array:
        return self.taint[number]

    @cached_property
    def taint(self) -> taint.Taint:
        return taint.Taint(self.change, self.trial, self.unknown)

    @cached_property
    def control_taint(self) -> int:
        """Returns the flags of the conditions that led the original here, which bear on all that it gives."""
        flags = 0
        for guard in self.change.guards[OLD]:
            flags |= int(np.bitwise_or.reduce(self.taint[guard], None))
        return flags

    def in_f64(self, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]:
        """Runs the trial's path again in f64, and sets `is_shaky` if that rounding would have taken another path."""
        decisions, nodes = self.path.decisions, self.change.nodes
        values = self.rounding.run(self.trial, {*wanted, *(decision.node for decision in decisions)}, seed)
        for decision in decisions:
            value = values[decision.node].astype(nodes[decision.node].dtype)
            self.is_shaky |= decision.answer_to(value) != decision.answer_to(self.trial[decision.node])
        return values

    @property
    def may_be_astray(self) -> bool:
        """Says whether the sides took different branches, and rounding may be the only cause."""
        if not self.is_shaky:
            return False
        old, new = ([each.answer for each in self.path.decisions if each.side == side] for side in (OLD, NEW))
        return old != new

    def doubt_about(self, numbers: Iterable[int]) -> str:
        """Returns why these nodes may never have the values that they have here, or "" if there is no doubt."""
        behind = self.change.numbering.backward_slice(numbers) if self.unknown else ()
        return next((reason for k, reason in self.unknown.items() if k in behind), "")
