"""What is known of one trial: its values, their taint, and what they would be under other roundings."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from explorer.checking.judging import taint
from explorer.checking.judging.rounding import Rounding
from explorer.checking.tracing.paths import NEW, OLD
from explorer.checking.tracing.trial import Trial
from kernels.primitives.tensor import Array

# Where the original has one of these, the replacement may do as it likes.
EXCUSES = taint.POISON | taint.UNDEFINED | taint.WRAPPED | taint.NOT_FINITE | taint.MINUS_ZERO


class Finding(NamedTuple):
    """How the two sides part on a trial. It is "unchecked" if that may not matter, or may not be reachable."""

    verdict: str
    headline: str
    output: str = ""
    element: tuple[int, ...] = ()
    values: tuple[Array, Array] | None = None
    is_tentative: bool = False  # Rounding may have sent the sides different ways, so it counts only if it recurs.


class Evidence:
    """`unknown` has the inputs that stand for results of ops that cannot run, with the reason for each.

    A difference stands once `patience` pairs of nudged runs in a row have failed to explain it.
    """

    def __init__(self, rounding: Rounding, trial: Trial, unknown: Mapping[int, str], patience: int) -> None:
        self.rounding, self.trial, self.unknown, self.patience = rounding, trial, unknown, patience
        self.change, self.path = rounding.change, rounding.change.path
        self.fault = "edge" if trial.kind == "special" else "differs"  # the verdict on a difference with no excuse
        self.is_shaky = False

    @cached_property
    def taint(self) -> taint.Taint:
        return taint.Taint(self.change, self.trial, self.unknown)

    @cached_property
    def control_taint(self) -> int:
        """The flags of the conditions that led the original here, which bear on all that it gives."""
        flags = 0
        for guard in self.change.guards[OLD]:
            flags |= int(np.bitwise_or.reduce(self.taint[guard], None))
        return flags

    def in_f64(self, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]:
        """The run keeps to the trial's path, and `is_shaky` is set if its rounding would have taken another."""
        decisions, nodes = self.path.decisions, self.change.nodes
        values = self.rounding.run(self.trial, {*wanted, *(decision.node for decision in decisions)}, seed)
        for decision in decisions:
            value = values[decision.node].astype(nodes[decision.node].dtype)
            self.is_shaky |= decision.answer_to(value) != decision.answer_to(self.trial[decision.node])
        return values

    @property
    def may_be_astray(self) -> bool:
        """Whether the sides went different ways, and rounding may be all that parted them."""
        ways = ([decision.answer for decision in self.path.decisions if decision.side == side] for side in (OLD, NEW))
        return self.is_shaky and next(ways) != next(ways)

    def doubt_about(self, numbers: Iterable[int]) -> str:
        """Why these nodes may never have the values that they have here."""
        behind = self.change.numbering.behind(numbers) if self.unknown else ()
        return next((reason for k, reason in self.unknown.items() if k in behind), "")
