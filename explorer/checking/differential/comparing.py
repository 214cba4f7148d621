"""Judges the two sides' runs on one trial."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from explorer.checking.differential.side import RunnableSide, Undefined
from explorer.checking.judging import suspects, taint
from explorer.checking.judging.evidence import Finding
from explorer.checking.judging.recurrence import Compared
from explorer.checking.judging.suspects import Suspects
from explorer.checking.tracing.paths import NEW, OLD, Observation
from kernels.primitives.dtypes import Array, Unsupported

_KEYS = np.random.default_rng(0).integers(0, 1 << 62, 256) * 2 + 1


class Comparison:
    """A Comparison is the evidence of one trial. Value `2k` is the old side's output `k`, and `2k + 1` the new's."""

    can_explain, may_be_astray, control_taint = True, False, 0

    def __init__(
        self, sides: Sequence[RunnableSide], names: Sequence[str], inputs: list[Array], kind: str, patience: int
    ) -> None:
        self.inputs, self.kind, self.patience = inputs, kind, patience
        self.observations = [Observation(name, 2 * k, 2 * k + 1) for k, name in enumerate(names)]
        self.is_compared = False  # The original was defined, and the replacement came to an end.
        self.failure = ""  # If the original fails or is undefined, this says why.
        self._sides = sides
        self._outputs: list[list[Array]] = []
        self._undefined: list[Undefined] = []

    def value(self, number: int) -> Array:
        return self._outputs[number % 2][number // 2]

    def flags(self, number: int) -> Array:
        flags = taint.flag(taint.POISON, self._undefined[number % 2].tags[number // 2] != 0)
        if number % 2 == OLD and self._needs_excuses:
            is_excused = (self._excused.tags[number // 2] != 0) | bool(self._excused.misuse)
            flags = flags | taint.flag(taint.NOT_FINITE, is_excused)
        return flags

    def in_f64(self, wanted: Collection[int], seed: int | None = None) -> dict[int, Array]:
        """Seeds 2n and 2n + 1 nudge in opposite ways. Each side has a key of its own."""
        if seed is None:
            outputs = self._exact
        else:
            keys = [_KEYS[(seed // 2 * 2 + side) % len(_KEYS)] for side in (OLD, NEW)]
            direction = 1 - 2 * (seed % 2)
            outputs = [side.nudged(self.inputs, direction, key) for side, key in zip(self._sides, keys, strict=True)]
        return {number: outputs[number % 2][number // 2] for number in wanted}

    @cached_property
    def _exact(self) -> list[list[Array]]:
        return [side.in_f64(self.inputs) for side in self._sides]

    @cached_property
    def _excused(self) -> Undefined:
        return self._sides[OLD].excused(self.inputs)

    @property
    def _needs_excuses(self) -> bool:
        return self.kind != "special"

    def compared(self) -> Iterator[Compared]:
        for each in self.observations:
            yield Compared(each, self.value(each.before), self.value(each.after), self.in_f64)

    def is_defined(self, each: Observation) -> Array:
        return np.asarray(self._undefined[OLD].tags[each.before // 2] == 0)

    def findings(self) -> Iterator[Finding]:
        """Runs both sides, and yields how they differ."""
        old, new = self._sides
        try:
            befores, fault = old.run(self.inputs)
            self._undefined = [old.undefined(self.inputs)]
        except Unsupported as error:
            self.failure = str(error)
            return
        self.failure = fault.describe() if fault else self._undefined[OLD].misuse
        if self.failure and not (fault and fault.site.is_assertion):
            return
        verdict = "edge" if self.kind == "special" else "differs"
        try:
            afters, new_fault = new.run(self.inputs)
        except Unsupported:
            if self.kind == "ordinary":
                yield Finding("unchecked", "the replacement is still looping, long after the original has ended")
            return
        if fault:
            if not new_fault:
                yield Finding(verdict, f"only before the change, {fault.describe()}")
            return
        self._outputs, self.is_compared = [befores, afters], True
        self._undefined.append(new.undefined(self.inputs))
        if failure := new_fault.describe() if new_fault else self._undefined[NEW].misuse:
            is_excused = self._needs_excuses and bool(self._excused.misuse)
            yield Finding("edge" if is_excused else verdict, f"only after the change, {failure}")
        else:
            yield from self._differences(verdict)

    def _differences(self, verdict: str) -> Iterator[Finding]:
        everything = [Suspects(each, self.value(each.before), self.value(each.after)) for each in self.observations]
        for each in everything:
            tags = self._undefined[NEW].tags[each.observation.after // 2]
            if (self.is_defined(each.observation) & (tags != 0)).any():
                poison = np.broadcast_to(suspects.new_poison(self, each), each.before.shape)
                if poison.any():
                    reason = self._sides[NEW].reason_for(int(np.broadcast_to(tags, poison.shape)[poison][0]))
                    yield each.finding(verdict, poison, f"poison, as {reason}")
                    return
            each.unequal = each.mask = each.mask & self.is_defined(each.observation)
        unequal = [each for each in everything if each.mask.any()]
        if faults := suspects.unexplained(self, unequal):
            yield faults[0].finding(verdict, faults[0].mask)
            return
        for each in everything:
            if (edges := each.zeros_of_another_sign() | suspects.edges(self, each)).any():
                yield each.finding("edge", edges)
