"""Looks for a data race in the first iterations of each loop, for a program that is too large to unroll.

A run takes the iterations of a parallel loop in order, so it cannot show that a pass was wrong to make it parallel.
"""

from explorer.checking.tracing.inputs import SharedInputs, Sizes
from explorer.checking.tracing.observer import AssertionFailed, ChangeSide, LimitExceeded, Observer
from explorer.checking.tracing.paths import Subject
from ir.analysis.memory import uses_memory
from ir.core import Op
from ir.dialects.traits import Trait
from kernels.definitions.races import RACE
from kernels.lowering.errors import LoweringError
from kernels.lowering.segments import branch_index
from kernels.primitives.dtypes import Array, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

ITERATIONS = 2


def parallel_loop_count(side: ChangeSide) -> int:
    """Counts the parallel loops that use memory, and so could race."""
    return sum(op.has_trait(Trait.PARALLEL_LOOP) and any(map(uses_memory, op.walk())) for op in side.reached)


def new_race(subject: Subject) -> str:
    """Describes a race that the replacement has on every input, unless the original has one too."""
    inputs = SharedInputs(Sizes(), subject.replicas)
    old, new = subject.sides
    race = _first_race(new, inputs, subject.replicas)
    return race if race and not _first_race(old, inputs, subject.replicas) else ""


def _first_race(side: ChangeSide, inputs: SharedInputs, replicas: int) -> str:
    observer = Observer(side, inputs, _InputFreeOracle(), replicas, is_original=False)
    observer.cut_loops_after(ITERATIONS)
    try:
        observer.observe()
    except (AssertionFailed, LimitExceeded, LoweringError, ShapeError, Unsupported) as error:  # Earlier races stand.
        if isinstance(error, LoweringError) and error.is_crash:
            raise
    races = (trap for trap in observer.traps if trap.reason.endswith(RACE) and trap.condition.is_fixed)
    return next((trap.reason for trap in races), "")


class _InputFreeOracle:
    """An _InputFreeOracle follows the path that all inputs take, and gives up where they part."""

    def select_branch(self, op: Op, selector: Tensor, count: int, is_assertion: bool) -> int:
        if op.has_trait(Trait.LOOP_LIKE) and any(value.type.text == "index" for value in op.results):
            raise Unsupported("a loop that is cut short would give the wrong index")
        return 1 if is_assertion else branch_index(self.evaluate(selector), count)

    def evaluate(self, tensor: Tensor) -> Array:
        if not tensor.is_fixed:
            raise Unsupported("it depends on the inputs")
        return concretize(tensor)

    def note_unrolled(self, op_count: int) -> None:
        """Allows any amount, as the loops are cut short."""

    def number(self, tensor: Tensor) -> int:
        return tensor.serial

    def is_on_both_sides(self, op: Op) -> bool:
        return False
