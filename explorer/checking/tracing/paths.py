"""Concolic tracing: an input decides the branches and shapes, and the graph serves each input that decides alike."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.checking.tracing.inputs import Input, Inputs, Sizes
from explorer.checking.tracing.numbering import Numbering
from explorer.checking.tracing.observations import Mismatch, Pair, paired, paired_effects, paired_until_stop
from explorer.checking.tracing.observer import Observer, Side, Stopped, TooLong, has_like
from explorer.checking.tracing.opaque import is_ordered
from explorer.checking.tracing.trial import Trial
from ir.analysis.equivalence import structure
from ir.analysis.subgraph import constants_behind
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.values import TracedValue
from kernels.lowering.tracer import LoweringError, way_of
from kernels.primitives.tensor import Array, ShapeError, Tensor, Unsupported, is_integer

OLD, NEW = 0, 1
_FEWEST_TURNS, _MOST_ITERATIONS = 40, 2100  # that a loop may take where the inputs decide; its constants set the limit
_LARGEST_SIZE = 1 << 16  # that an input may ask for


class Counts(NamedTuple):
    """The whole numbers that a size or a trip count may hinge on."""

    stated: Sequence[int]  # in constants, or as the limits of types
    changed: Sequence[int]  # those of them that only one side has
    reads_sizes: bool  # whether some op turns a size into a number


@dataclass(frozen=True)
class Subject:
    """What is checked: the old side and the new, with what their IR says of the inputs that are worth trying."""

    sides: tuple[Side, Side]
    replicas: int
    fits_any_shape: bool  # whether the same change would be made to inputs of other sizes
    shapes: Sequence[tuple[int, ...]]  # the static sizes that its types state, which its open sizes may have to be
    counts: Counts
    effort: float  # about how many seconds a search may take


class Decision(NamedTuple):
    """A place where the tracing asked for a value: to pick one of several `ways` or, with none, for a shape."""

    side: int
    node: int
    ways: int
    answer: Hashable
    op: Op | None = None
    is_assertion: bool = False

    def answer_to(self, value: Array) -> Hashable:
        return way_of(value, self.ways) if self.ways else value.tobytes()


class Observation(NamedTuple):
    name: str
    before: int
    after: int
    doubt: str = ""  # why a difference here might not matter


@dataclass(eq=False)
class Path:
    """Both sides along one path. At most one of `invalid`, `miss` and `mismatch` is set, and it ends the path."""

    decisions: list[Decision] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    traps: tuple[dict[int, str], dict[int, str]] = field(default_factory=lambda: ({}, {}))
    stops: list[Op | None] = field(default_factory=lambda: [None, None])  # the assertion that each side fails
    contractible: set[int] = field(default_factory=set)  # conversions whose rounding may be left out
    exact: set[int] = field(default_factory=set)  # the steps of a rounding that the IR states to the bit
    invalid: str = ""  # why the original cannot take these inputs
    miss: str = ""  # why the sides cannot be compared
    mismatch: str = ""  # how they differ, if that needs no numbers
    misfit: str = ""  # a value of the original that is not of its stated type
    is_crash: bool = False
    is_too_long: bool = False

    @property
    def is_identical(self) -> bool:
        is_alike = all(each.before == each.after for each in self.observations)
        stops_alike = bool(self.stops[OLD]) == bool(self.stops[NEW]) and not all(self.stops)
        return (
            is_alike
            and stops_alike
            and self.traps[NEW].keys() <= self.traps[OLD].keys()
            and not (self.mismatch or self.miss)
        )


@dataclass
class _Fork:
    decision: Decision
    branches: dict[Hashable, "_Fork | Path"] = field(default_factory=dict)


class Paths:
    """The paths through a subject at one choice of sizes."""

    def __init__(self, subject: Subject, sizes: Sizes) -> None:
        self.subject, self.numbering, self.inputs = subject, Numbering(), Inputs(sizes, subject.replicas)
        self.deciding: set[int] = set()  # the inputs that decide a shape, or how long a loop is
        self.traced = 0  # the work of all the tracing, in tensors; an op takes as long as four
        self.patience = max([_FEWEST_TURNS, *(n + 3 for n in subject.counts.stated if n < _MOST_ITERATIONS)])
        self.has_cut_loop = False  # whether some input would have run a loop of the original for longer than that
        self._tree: dict[Hashable, _Fork | Path] = {}

    def allow_turns(self, count: int) -> None:
        self.patience, self._tree = count, {}

    def input_at(self, number: int) -> Input:
        return self.inputs.by_role[self.numbering.role_of(number)]

    def key_of(self, decision: Decision) -> Hashable:
        """Forcing a key to some way forces each side's branch on that condition."""
        op = decision.op
        if op is None or decision.node not in self.numbering.fixed:
            return decision.node
        # A condition that is constant here is known by how it is made, which a lowering of the branch leaves alone.
        condition = next((value.producer for value in op.operands[:1] if value.type.element == "i1"), None)
        makers = (value.producer for value in (condition.operands if condition else ()))
        return structure([condition or op, *filter(None, makers)], {})

    def taken_by(self, trial: Trial, forced: Mapping[Hashable, int] = {}) -> Path:
        if forced:
            return _Tracing(self, trial, forced).path()
        found = self._tree.get(None)
        while isinstance(found, _Fork):
            found = found.branches.get(found.decision.answer_to(trial[found.decision.node]))
        if found is None:
            found = _Tracing(self, trial, {}).path()
            self._remember(found)
        return found

    def _remember(self, path: Path) -> None:
        branches = self._tree
        answer: Hashable = None
        for decision in path.decisions:
            fork = branches.setdefault(answer, _Fork(decision))
            assert isinstance(fork, _Fork)
            branches, answer = fork.branches, decision.answer
        branches[answer] = path


class _Tracing:
    """Guides an observer down each side, by the values of one trial."""

    def __init__(self, paths: Paths, trial: Trial, forced: Mapping[Hashable, int]) -> None:
        self._paths, self._trial, self._forced = paths, trial, forced
        self._path, self._side = Path(), OLD
        self._seen: dict[Tensor, int] = {}
        self._decided: dict[tuple[int, int, int], int] = {}
        self._turns = Counter[tuple[int, Op]]()
        self._was_forced: set[tuple[int, Hashable]] = set()
        self._patience = paths.patience

    def path(self) -> Path:
        path, subject = self._path, self._paths.subject
        old, new = (Observer(side, self._paths.inputs, self, subject.replicas) for side in subject.sides)
        try:
            self._trace(old, new)
        except (LoweringError, MemoryError, Mismatch, ShapeError, TooLong, Unsupported) as error:
            reason = str(error) or "there is not enough memory"
            path.is_crash = isinstance(error, LoweringError) and error.is_crash
            path.is_too_long = isinstance(error, TooLong)
            is_invalid = isinstance(error, ShapeError) or (isinstance(error, LoweringError) and error.is_invalid)
            if self._side == OLD:
                path.invalid = reason
            elif not (is_invalid or isinstance(error, Mismatch)):
                path.miss = reason
            elif doubt := path.miss or self._guessed_shape(old, new):
                path.miss = doubt
            else:
                path.mismatch = f"the replacement is not valid: {reason}" if is_invalid else reason
        self._paths.traced += len(self._seen) + 4 * (old.lowered + new.lowered)
        return path

    @staticmethod
    def _guessed_shape(old: Observer, new: Observer) -> str:
        """A misfit may be of our own making, if an op that cannot run has results whose types say too little."""
        for effect in (*old.effects, *new.effects):
            if not all(value.type.is_static and value.type.dtype for value in effect.op.results):
                return effect.reason
        return ""

    def _trace(self, old: Observer, new: Observer) -> None:
        path = self._path
        olds = self._observed(old)
        path.misfit = old.misfit
        self._side = NEW
        self._patience += 8 * len(path.decisions)
        news = self._observed(new)
        if new.misfit:
            raise ShapeError(new.misfit)
        path.contractible = {self.number(tensor) for tensor in (*old.contractible, *new.contractible)}
        path.exact = {self.number(tensor) for tensor in (*old.exact, *new.exact)}
        pairs: list[Pair] = []
        if all(path.stops):
            if all(stop.has_trait(Trait.ASSERTION) and is_ordered(stop) for stop in path.stops if stop):
                pairs += paired_until_stop(old, new)
        elif any(path.stops):
            # An op that we cannot run may be what has taken over an assertion.
            stopped, going = (old, new) if path.stops[OLD] else (new, old)
            path.miss = next((effect.reason for effect in going.effects if not has_like(stopped.side, effect.op)), "")
        else:
            try:
                pairs += paired_effects(old, new)
            except Unsupported as error:  # What does not depend on that op can still show a fault.
                path.miss = str(error)
            pairs += paired(old, new, olds, news)
        path.observations = [Observation(name, self.number(a), self.number(b), doubt) for name, a, b, doubt in pairs]

    def _observed(self, observer: Observer) -> list[tuple[Value, TracedValue]]:
        try:
            return observer.observe()
        except Stopped as stop:
            self._path.stops[self._side] = stop.op
            return []
        finally:
            self._path.traps[self._side].update((self.number(trap.condition), trap.reason) for trap in observer.traps)

    def number(self, tensor: Tensor) -> int:
        return self._paths.numbering.number(tensor, self._seen)

    def is_on_both_sides(self, op: Op) -> bool:
        return all(has_like(side, op) for side in self._paths.subject.sides)

    def value(self, tensor: Tensor) -> Array:
        node = self.number(tensor)
        value = self._trial[node]
        self._path.decisions.append(Decision(self._side, node, 0, value.tobytes()))
        self._note_deciding(node)
        if is_integer(value.dtype) and value.size and np.abs(value.astype(float)).max() > _LARGEST_SIZE:
            raise TooLong("an input asks for too large a shape")
        return value

    def way(self, op: Op, selector: Tensor, count: int, is_assertion: bool) -> int:
        node, side = self.number(selector), self._side
        way = way_of(self._trial[node], count)
        if node in self._paths.numbering.fixed:
            if is_assertion or not self._may_vary(op):
                return way
        else:
            self._count_turn(op, node, way)
            if (side, node, count) in self._decided:  # The other ways cannot be taken from here.
                return self._decided[side, node, count]
        decision = Decision(side, node, count, way, op, is_assertion)
        if (
            self._forced
            and (key := self._paths.key_of(decision)) in self._forced
            and (side, key) not in self._was_forced
        ):
            self._was_forced.add((side, key))
            way = self._forced[key]
        self._decided[side, node, count] = way
        self._path.decisions.append(decision._replace(answer=way))
        return way

    def _may_vary(self, op: Op) -> bool:
        """A condition that is constant here may follow from a size, or from the turn of a loop that could be longer."""
        return (self._paths.inputs.is_open or bool(self._path.decisions)) and not constants_behind(op.operands[:1])

    def _count_turn(self, op: Op, node: int, way: int) -> None:
        if op.successors or op.has_trait(Trait.LOOP_LIKE):
            has_ended = way == 0 and not op.successors
            self._turns[self._side, op] = 0 if has_ended else self._turns[self._side, op] + 1
            if self._turns[self._side, op] > self._patience:
                self._note_deciding(node)
                self._paths.has_cut_loop |= self._side == OLD
                raise TooLong(f"{op.name} is still looping after {self._patience:,} turns")

    def _note_deciding(self, node: int) -> None:
        numbering = self._paths.numbering
        self._paths.deciding.update(numbering.inputs_behind(node))
