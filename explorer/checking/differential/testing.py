"""Runs both sides of a subject on inputs of many styles, at several of their open sizes, and gives the verdict."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from explorer.checking.differential.comparing import Comparison
from explorer.checking.differential.lowering import InvalidSizes, LoweredPair, lowered_pair
from explorer.checking.differential.side import RunnableSide
from explorer.checking.differential.steering import steered_inputs
from explorer.checking.judging.evidence import Finding
from explorer.checking.judging.recurrence import Recurrence
from explorer.checking.judging.suspects import are_alike
from explorer.checking.searching import shapes
from explorer.checking.searching.sampler import admissible, constants_in, diluted
from explorer.checking.searching.styles import STYLES, TRAINED, ZEROS, Style, drawn
from explorer.checking.tracing.inputs import Sizes
from explorer.checking.tracing.observations import Mismatch
from explorer.checking.tracing.paths import Subject
from explorer.checking.verdict import EDGE, Check, Example, worst
from explorer.formatting import counted
from ir.analysis.equivalence import local_key
from kernels import devices
from kernels.primitives.dtypes import Array, Unsupported
from kernels.primitives.graph import nested_graphs
from kernels.runtime.cancellation import raise_if_cancelled
from kernels.runtime.inputs import domains

_OPEN_SIZES = ((5, 4, 2, 3), (3,), (17,), (1,), (33, 18, 7, 2), (8,), (64,), (2,))
_LARGEST_INPUT = 1 << 22  # Open sizes are not raised past so many elements.
_FEWEST_TRIALS = 3
_MOST_ROUNDS = 3  # A round goes through all the styles.
_SLOW_TRIAL = 0.1  # If both sides take the reference so many seconds, building kernels pays.
# A trial of under so many seconds gets so many pairs of nudged runs, which take ten times as long as plain ones.
_PATIENCE = ((0.001, 12), (0.02, 4), (0.16, 2), (math.inf, 1))
# A large program gets only the first few. Zeros show an offset that noise hides, and NaNs no more than an edge.
_STYLES = list(dict.fromkeys([*STYLES[:3], ZEROS, *sorted(STYLES, key=lambda style: style.kind == "special")]))


class Settings(NamedTuple):
    given: Mapping[Hashable, Array] = {}  # These are the user's own inputs, by role.
    device: str | None = None
    effort: float = 1  # It scales the effort that the subject asks for.


class DifferentialTest:
    """A DifferentialTest raises `Unsupported` if runs cannot show all that the sides do."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self._subject, self._settings = subject, settings

    def check(self) -> Check:
        checks, done = list[Check](), list[_Trials]()
        for trials in self._valid_sizes():
            if isinstance(trials, Check):
                return trials
            checks += trials.run(self._subject.effort / (4 if done else 1))
            if not done and not self._settings.given and all(check.verdict != "differs" for check in checks):
                checks += trials.run_on(steered_inputs(self._subject, trials.pair.inputs.sizes), self._subject.effort)
            done.append(trials)
            if checks and worst(checks).verdict == "differs":
                return worst(checks)
        return worst([*checks, *_misses(done), self._same(done)])

    def _valid_sizes(self) -> Iterator["_Trials | Check"]:
        axes = {
            (role, axis): size for role, array in self._settings.given.items() for axis, size in enumerate(array.shape)
        }
        ranks = {role: array.ndim for role, array in self._settings.given.items()}
        stated = [(size + 1,) for size in self._subject.counts.changed[:3]]
        tried, last, failure = set[object](), None, ""
        for pattern in (*_OPEN_SIZES, *stated, *filter(None, self._subject.shapes[:4])):
            sizes = Sizes(pattern, axes=axes, ranks=ranks)
            if last and (outline := shapes.shapes_at(sizes, last.inputs)):
                if outline in tried or sum(map(math.prod, outline)) > _LARGEST_INPUT:
                    continue
            try:
                last = lowered_pair(self._subject, sizes)
            except InvalidSizes as error:
                failure = failure or str(error)
                continue
            except Mismatch as error:
                yield Check("differs", str(error))
                return
            tried.add(shapes.shapes_at(sizes, last.inputs))
            yield _Trials(self._subject, last, self._settings)
            if not last.inputs.is_open:
                return
        if not last:
            raise Unsupported(failure)

    def _same(self, done: Sequence["_Trials"]) -> Check:
        count, inputs = sum(trials.count for trials in done), done[0].pair.inputs
        if not inputs.by_role:
            return Check("same", "equal on its constants")
        if self._settings.given.keys() >= inputs.by_role.keys():
            return Check("same", "equal on the given inputs")
        reason = f"equal in runs on {counted(count, 'generated input')}"
        if inputs.is_open:
            largest = max((size for trials in done for size in trials.pair.inputs.open_sizes), default=1)
            reason += f" at {counted(len(done), 'choice')} of its open sizes, up to {largest:,}"
        return Check("same", reason + (", with those that were given" if self._settings.given else ""))


def _misses(done: Sequence["_Trials"]) -> Iterator[Check]:
    """Yields the reasons why finding no difference is not enough."""
    if not any(trials.count for trials in done):
        yield Check(
            "unchecked", f"the original fails, or is undefined, on every input that was tried: {done[0].failure}"
        )
    for number, name in enumerate(done[0].pair.names):
        if not any(number in trials.alike for trials in done):
            yield Check("unchecked", f"on every input that was tried, {name} is undefined or lost in rounding")
    unvisited = [set.intersection(*(set(trials.sides[side].unvisited()) for trials in done)) for side in (0, 1)]
    old, new = (Counter(map(local_key, ops)) for ops in unvisited)
    if changed := (old - new) + (new - old):
        op = min((op for op in chain(*unvisited) if local_key(op) in changed), key=lambda op: op.preorder)
        yield Check(
            "unchecked", f"no input took the branch that holds {op.name}, and the two sides are not alike there"
        )


class _Trials:
    """_Trials compare the sides at one choice of sizes."""

    def __init__(self, subject: Subject, pair: LoweredPair, settings: Settings) -> None:
        self._subject, self.pair, self._settings = subject, pair, settings
        self.sides = [RunnableSide(side, len(pair.names)) for side in pair.sides]
        self.count = 0
        self.failure = ""
        self.alike: set[int] = set()  # On some input these values were both defined and about equal.
        self._random = np.random.default_rng(0)
        graphs = [side.graph for side in self.sides]
        self._domains, others = map(domains, graphs)
        for domain, other in zip(self._domains, others, strict=True):
            domain.narrow(other)
        regions = (each for graph in graphs for each in (graph, *nested_graphs(graph)))
        self._constants = constants_in(node for region in regions for node in region.nodes)
        self._seconds = self._place()

    def run(self, effort: float) -> Iterator[Check]:
        is_free = bool(self.pair.inputs.by_role.keys() - self._settings.given.keys())
        # Explaining rounding may not take all the effort.
        fewest = max(_FEWEST_TRIALS, effort / 4 / (self._seconds + 1e-4))
        recurrence = Recurrence[Comparison](self._subject)
        for number, style in enumerate(_STYLES * _MOST_ROUNDS if is_free else _STYLES[:1]):
            rounds = 1 + number // len(_STYLES)  # A later round finds less, and so is given less time.
            if self._spent * rounds**2 > effort and (self.count >= fewest or rounds > 1):
                break
            kind = style.kind if is_free else "ordinary"
            comparison, checks = self._compare(self._drawn(style, self._settings.given), kind)
            yield from checks
            if any(check.verdict == "differs" for check in checks):
                return
            if comparison.is_compared and kind == "ordinary":
                recurrence.add(comparison, comparison.compared())
        if fault := recurrence.fault(is_exhaustive=not is_free):
            yield self._verdict_of(fault[1], fault[0])

    def run_on(self, choices: Iterable[Mapping[Hashable, Array]], effort: float) -> Iterator[Check]:
        """Tries some choices of inputs, by role. The inputs that they leave out are ordinary."""
        limit = self._spent + effort
        for number, chosen in enumerate(choices):
            if number >= _FEWEST_TRIALS and self._spent > limit:
                return
            _, checks = self._compare(self._drawn(TRAINED, chosen), "unusual")
            yield from checks
            if any(check.verdict == "differs" for check in checks):
                return

    @property
    def _spent(self) -> float:
        return sum(side.spent for side in self.sides)

    def _compare(self, inputs: list[Array], kind: str) -> tuple[Comparison, list[Check]]:
        raise_if_cancelled()
        patience = next(count for most, count in _PATIENCE if self._seconds < most)
        comparison = Comparison(self.sides, self.pair.names, inputs, kind, patience)
        with np.errstate(all="ignore"):
            checks = [self._verdict_of(finding, comparison) for finding in comparison.findings()]
            self._tally(comparison)
        return comparison, checks

    def _place(self) -> float:
        """Chooses the device, and returns the seconds that a trial takes. Only the reference can end a long loop."""
        seconds = sum(side.work.seconds for side in self.sides)
        is_wanted = self._settings.device is not None or seconds > _SLOW_TRIAL
        if is_wanted and all(side.work.is_bounded for side in self.sides):
            for side in self.sides:
                side.device = devices.choose(self._settings.device)
            return sum(side.work.seconds_on_device for side in self.sides)
        return seconds

    def _drawn(self, style: Style, chosen: Mapping[Hashable, Array]) -> list[Array]:
        sources, arrays = self.pair.inputs.by_role, []
        for (role, source), domain in zip(sources.items(), self._domains, strict=True):
            if (array := chosen.get(role)) is None:
                raise_if_cancelled()
                shape, dtype = source.tensor.shape, source.tensor.dtype
                own = diluted(style, len(sources), dtype, self._random)
                array = admissible(source.value, drawn(own, shape, dtype, domain, self._constants, self._random))
            arrays.append(array)
        return arrays

    def _tally(self, comparison: Comparison) -> None:
        self.failure = self.failure or comparison.failure
        if comparison.is_compared:
            self.count += 1
            for number, each in enumerate(comparison.observations):
                before, after = comparison.value(each.before), comparison.value(each.after)
                if not before.size or (are_alike(before, after) & comparison.is_defined(each)).any():
                    self.alike.add(number)

    def _verdict_of(self, finding: Finding, comparison: Comparison) -> Check:
        if finding.verdict == "unchecked":
            return Check("unchecked", finding.headline)
        sources = self.pair.inputs.by_role.values()
        values = {source.value: array for source, array in zip(sources, comparison.inputs, strict=True)}
        before, after = finding.values or (None, None)
        inputs = {value.name: array for value, array in values.items()}
        example = Example(inputs, finding.output, finding.element, before, after, values)
        is_edge = finding.verdict == "edge"
        return Check(finding.verdict, f"{EDGE}: {finding.headline}" if is_edge else finding.headline, example)
