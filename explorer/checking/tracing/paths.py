"""Traces concolically: an input decides the branches and shapes, and the graph serves each input that agrees."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from explorer.checking.tracing.inputs import Input, SharedInputs, Sizes
from explorer.checking.tracing.numbering import Numbering
from explorer.checking.tracing.observations import Mismatch, TensorPair, pair_effects, pair_results, pair_until_failure
from explorer.checking.tracing.observer import AssertionFailed, ChangeSide, LimitExceeded, Observer, has_op_like
from explorer.checking.tracing.opaque import is_ordered
from explorer.checking.tracing.trial import Trial
from explorer.checking.tracing.uninterpreted import Binding
from ir.analysis.equivalence import structure
from ir.analysis.subgraph import constant_slice
from ir.core import Op
from ir.dialects.traits import Trait
from kernels.lowering.errors import LoweringError
from kernels.lowering.segments import branch_index
from kernels.primitives.dtypes import Array, ShapeError, Unsupported, is_integer
from kernels.primitives.tensor import Tensor

OLD, NEW = 0, 1
# A loop that the inputs decide may have between so many iterations. The constants in its IR set the limit.
_MIN_ITERATIONS, _MAX_ITERATIONS = 40, 2100
_MAX_SIZE = 1 << 16  # An input may ask for no larger size.


class TooSlow(Exception):
    """A search of the subject would take longer than the caller allows."""

    def __init__(self, traced: "tuple[Paths, TracedPath] | None" = None) -> None:
        self.traced = traced  # This has the first path, if it was short enough to trace.


class Counts(NamedTuple):
    """Counts are the integers that a size or a trip count may depend on."""

    stated: Sequence[int]  # These are in constants, or are the limits of types.
    changed: Sequence[int]  # Only one side has these.
    reads_sizes: bool  # This says whether some op converts a size to a value.
    in_code: Sequence[int] = ()  # These are in the code of Python meanings, and among the stated ones.
    has_code: bool = False  # This says whether a Python meaning takes part, which may do anything at another size.


@dataclass(frozen=True)
class Subject:
    """A Subject is what is checked: the old side and the new, with what their IR says of the inputs worth trying."""

    sides: tuple[ChangeSide, ChangeSide]
    replicas: int
    fits_any_shape: bool  # This says whether the same change would be made to inputs of other sizes.
    shapes: Sequence[tuple[int, ...]]  # Its types state these static sizes, which its dynamic sizes may have to equal.
    counts: Counts
    effort: float  # A search may take about so many seconds.
    cuts_loops_after: int | None = None  # If set, only so many iterations are traced, and the results mean nothing.


class Decision(NamedTuple):
    """A Decision is a point where tracing asked for a value: to select one of `ways` branches or, with 0, a shape."""

    side: int
    node: int
    branch_count: int
    answer: Hashable
    op: Op | None = None
    is_assertion: bool = False

    def answer_to(self, value: Array) -> Hashable:
        """Returns what would be decided if the node had this value."""
        return branch_index(value, self.branch_count) if self.branch_count else value.tobytes()


class Observation(NamedTuple):
    """An Observation is two nodes, one of each side, whose values should be equal."""

    name: str
    before: int
    after: int
    doubt: str = ""  # This says why a difference here might not matter.


@dataclass(eq=False)
class TracedPath:
    """A TracedPath is both sides traced under one set of decisions.

    One of `invalid`, `unchecked_reason` and `mismatch` may end it.
    """

    decisions: list[Decision] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    traps: tuple[dict[int, str], dict[int, str]] = field(default_factory=lambda: ({}, {}))
    stops: list[Op | None] = field(default_factory=lambda: [None, None])  # Each side fails this assertion.
    contractible: set[int] = field(default_factory=set)  # The rounding of these conversions may be left out.
    exact: set[int] = field(default_factory=set)  # These are the steps of a rounding that is specified to the bit.
    invalid: str = ""  # This says why the original cannot take these inputs.
    unchecked_reason: str = ""  # This says why the sides cannot be compared.
    mismatch: str = ""  # This says how they differ, if that needs no numbers.
    type_error: str = ""  # This describes a value of the original that is not of its stated type.
    is_crash: bool = False
    is_too_long: bool = False

    @property
    def is_identical(self) -> bool:
        """Says whether value numbering alone proves that the new side refines the old on this path."""
        if self.mismatch or self.unchecked_reason or any(self.stops):
            return False
        adds_no_trap = self.traps[NEW].keys() <= self.traps[OLD].keys()
        return adds_no_trap and all(each.before == each.after for each in self.observations)


@dataclass
class _Fork:
    """A _Fork is an inner node of the decision tree, whose leaves are paths."""

    decision: Decision
    branches: dict[Hashable, "_Fork | TracedPath"] = field(default_factory=dict)


class Paths:
    """Paths traces and caches the paths through a subject, at one choice of sizes."""

    def __init__(self, subject: Subject, sizes: Sizes) -> None:
        self.subject = subject
        self.numbering = Numbering()
        self.inputs = SharedInputs(sizes, subject.replicas)
        self.deciding: set[int] = set()  # These inputs decide a shape, or a trip count.
        self.traced = 0  # This is the work of all the tracing, in tensors. An op takes as long as four.
        # A loop that the inputs decide may have so many iterations.
        self.max_iterations = max([_MIN_ITERATIONS, *(n + 3 for n in subject.counts.stated if n < _MAX_ITERATIONS)])
        self.has_cut_loop = False  # This says whether some input would have run a loop of the original for longer.
        self.most_unrolled = math.inf  # Tracing raises `TooSlow` once unrolling has added so many ops to a side.
        self._tree: dict[Hashable, _Fork | TracedPath] = {}

    def allow_iterations(self, count: int) -> None:
        """Sets the limit on iterations, and drops the paths that were traced under the old one."""
        self.max_iterations = count
        self._tree = {}

    def input_at(self, number: int) -> Input:
        return self.inputs.by_role[self.numbering.role_of(number)]

    def key_of(self, decision: Decision) -> Hashable:
        """Returns the key by which a decision is forced. It is the same for both sides' branches on one condition."""
        op = decision.op
        if op is None or decision.node not in self.numbering.fixed:
            return decision.node
        # A condition that is constant here is known by how it is made, which a lowering of the branch leaves alone.
        condition = next((value.producer for value in op.operands[:1] if value.type.element == "i1"), None)
        producers = (value.producer for value in (condition.operands if condition else ()))
        return structure([condition or op, *filter(None, producers)], {})

    def taken_by(self, trial: Trial, forced: Mapping[Hashable, int] = {}) -> TracedPath:
        """Returns the path that a trial's inputs take. `forced` overrides branches, by the keys of their decisions."""
        if forced:
            return _PathTracer(self, trial, forced).path()
        found = self._tree.get(None)
        while isinstance(found, _Fork):
            found = found.branches.get(found.decision.answer_to(trial[found.decision.node]))
        if found is None:
            found = _PathTracer(self, trial, {}).path()
            self._remember(found)
        return found

    def _remember(self, path: TracedPath) -> None:
        branches = self._tree
        answer: Hashable = None
        for decision in path.decisions:
            fork = branches.setdefault(answer, _Fork(decision))
            assert isinstance(fork, _Fork)
            branches, answer = fork.branches, decision.answer
        branches[answer] = path


class _PathTracer:
    """A _PathTracer traces one path. It is the oracle of both sides' observers, and answers from one trial's values."""

    def __init__(self, paths: Paths, trial: Trial, forced: Mapping[Hashable, int]) -> None:
        self._paths, self._trial, self._forced = paths, trial, forced
        self._path, self._side = TracedPath(), OLD
        self._seen: dict[Tensor, int] = {}
        self._decided: dict[tuple[int, int, int], int] = {}
        self._iterations = Counter[tuple[int, Op]]()
        self._was_forced: set[tuple[int, Hashable]] = set()
        self._max_iterations = paths.max_iterations

    def path(self) -> TracedPath:
        path, subject = self._path, self._paths.subject
        old, new = (
            Observer(side, self._paths.inputs, self, subject.replicas, is_original=side is subject.sides[OLD])
            for side in subject.sides
        )
        if subject.cuts_loops_after:
            for observer in (old, new):
                observer.cut_loops_after(subject.cuts_loops_after)
        try:
            self._trace(old, new)
        except (LoweringError, MemoryError, Mismatch, ShapeError, LimitExceeded, Unsupported) as error:
            self._end_path(error, old, new)
        self._paths.traced += len(self._seen) + 4 * (old.op_count + new.op_count)
        return path

    def _end_path(self, error: Exception, old: Observer, new: Observer) -> None:
        """Records what it means for the check that tracing failed."""
        path = self._path
        reason = error.located if isinstance(error, LoweringError) else str(error) or "there is not enough memory"
        path.is_crash = isinstance(error, LoweringError) and error.is_crash
        path.is_too_long = isinstance(error, LimitExceeded)
        is_invalid = isinstance(error, ShapeError) or (isinstance(error, LoweringError) and error.is_invalid)
        if isinstance(error, LoweringError) and error.place:  # A user's meaning may cover less than its op does.
            is_invalid = False
        if self._side == OLD:
            path.invalid = reason
        elif not (is_invalid or isinstance(error, Mismatch)):
            path.unchecked_reason = reason
        elif doubt := path.unchecked_reason or self._guessed_shape(old, new):
            path.unchecked_reason = doubt
        else:
            path.mismatch = f"the replacement is not valid: {reason}" if is_invalid else reason

    @staticmethod
    def _guessed_shape(old: Observer, new: Observer) -> str:
        """Returns why an op cannot run whose result types we had to guess, as a mismatch may then be of our making."""
        for effect in (*old.effects, *new.effects):
            if not all(value.type.is_static and value.type.dtype for value in effect.op.results):
                return effect.reason
        return ""

    def _trace(self, old: Observer, new: Observer) -> None:
        path = self._path
        olds = self._observed(old)
        path.type_error = old.type_error
        self._side = NEW
        self._max_iterations += 8 * len(path.decisions)
        news = self._observed(new)
        if new.type_error:
            raise ShapeError(new.type_error)
        path.contractible = {self.number(tensor) for tensor in (*old.contractible, *new.contractible)}
        path.exact = {self.number(tensor) for tensor in (*old.exact, *new.exact)}
        pairs: list[TensorPair] = []
        if all(path.stops):
            if all(stop.has_trait(Trait.ASSERTION) and is_ordered(stop) for stop in path.stops if stop):
                pairs += pair_until_failure(old, new)
        elif any(path.stops):
            # An op that we cannot run may be what has taken over an assertion.
            stopped, going = (old, new) if path.stops[OLD] else (new, old)
            path.unchecked_reason = next(
                (effect.reason for effect in going.effects if not has_op_like(stopped.side, effect.op)), ""
            )
        else:
            try:
                pairs += pair_effects(old, new)
            except Unsupported as error:  # What does not depend on that op can still show a fault.
                path.unchecked_reason = str(error)
            pairs += pair_results(old, new, olds, news)
        path.observations = [Observation(name, self.number(a), self.number(b), doubt) for name, a, b, doubt in pairs]

    def _observed(self, observer: Observer) -> list[Binding]:
        try:
            return observer.observe()
        except AssertionFailed as stop:
            self._path.stops[self._side] = stop.op
            return []
        finally:
            self._path.traps[self._side].update((self.number(trap.condition), trap.reason) for trap in observer.traps)

    def number(self, tensor: Tensor) -> int:
        return self._paths.numbering.number(tensor, self._seen)

    def note_unrolled(self, op_count: int) -> None:
        if op_count > self._paths.most_unrolled:
            raise TooSlow

    def is_on_both_sides(self, op: Op) -> bool:
        return all(has_op_like(side, op) for side in self._paths.subject.sides)

    def evaluate(self, tensor: Tensor) -> Array:
        node = self.number(tensor)
        value = self._trial[node]
        self._path.decisions.append(Decision(self._side, node, 0, value.tobytes()))
        self._note_deciding(node)
        if is_integer(value.dtype) and value.size and np.abs(value.astype(float)).max() > _MAX_SIZE:
            raise LimitExceeded("an input asks for too large a shape")
        return value

    def select_branch(self, op: Op, selector: Tensor, count: int, is_assertion: bool) -> int:
        node, side = self.number(selector), self._side
        branch = branch_index(self._trial[node], count)
        if node in self._paths.numbering.fixed:
            if is_assertion or not self._may_vary(op):
                return branch
        else:
            self._count_iteration(op, node, branch)
            if (side, node, count) in self._decided:  # The other branches cannot be taken from here.
                return self._decided[side, node, count]
        decision = Decision(side, node, count, branch, op, is_assertion)
        if self._forced:
            key = self._paths.key_of(decision)
            if key in self._forced and (side, key) not in self._was_forced:
                self._was_forced.add((side, key))
                branch = self._forced[key]
        self._decided[side, node, count] = branch
        self._path.decisions.append(decision._replace(answer=branch))
        return branch

    def _may_vary(self, op: Op) -> bool:
        """Says whether a condition that is constant here may follow from a dynamic size, or from a trip count."""
        if not (self._paths.inputs.is_open or self._path.decisions):
            return False
        return not constant_slice(op.operands[:1])

    def _count_iteration(self, op: Op, node: int, branch: int) -> None:
        """Raises `LimitExceeded` once a loop, or a branch between blocks, has gone on for too long."""
        if not op.successors and not op.has_trait(Trait.LOOP_LIKE):
            return
        loop = self._side, op
        has_ended = branch == 0 and not op.successors
        self._iterations[loop] = 0 if has_ended else self._iterations[loop] + 1
        if self._iterations[loop] > self._max_iterations:
            if self._paths.most_unrolled < math.inf and not self._paths.numbering.inputs_behind(node):
                raise TooSlow  # No input would end it sooner, but a run can follow it to its end.
            self._note_deciding(node)
            if self._side == OLD:
                self._paths.has_cut_loop = True
            raise LimitExceeded(f"{op.name} is still looping after {self._max_iterations:,} iterations")

    def _note_deciding(self, node: int) -> None:
        self._paths.deciding.update(self._paths.numbering.inputs_behind(node))
