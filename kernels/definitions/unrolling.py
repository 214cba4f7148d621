"""Has the host decide each branch and each iteration, so that only the ops on the path that is taken are lowered."""

from collections.abc import Callable, Sequence

from kernels.definitions.context import LoweringContext
from kernels.definitions.values import Replicated, TracedValue, on_replica
from kernels.primitives.builders import constant, runtime_scalar
from kernels.primitives.dtypes import BOOL, Unsupported, is_integer
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

Body = Callable[[Sequence[TracedValue]], list[TracedValue]]  # This lowers a region or a callee on its arguments.
Test = Callable[[Sequence[TracedValue]], tuple[TracedValue, list[TracedValue]]]  # It also gives the body's arguments.


def branch_per_replica(context: LoweringContext, selector: Tensor | Replicated, count: int) -> list[int]:
    """Returns the branch that each replica takes, or just one branch if the selector is not replicated."""
    copies = selector.copies if isinstance(selector, Replicated) else [selector]
    return [context.select_branch(as_selector(copy), count) for copy in copies]


def as_selector(x: Tensor) -> Tensor:
    """Returns the scalar that selects a branch. A tensor that is no scalar counts by its size, as in TensorFlow."""
    is_scalar = x.rank == 0 or (x.size == 1 and x.dtype == BOOL)
    return x if is_scalar else constant(x.size)


def uniform_branch(context: LoweringContext, selector: Tensor | Replicated, count: int) -> int:
    """Returns the branch that is taken, which must be the same on all replicas."""
    branches = set(branch_per_replica(context, selector, count))
    if len(branches) > 1:
        raise Unsupported("the replicas take different paths")
    return branches.pop()


def reconverge(branches: list[int], results: dict[int, Sequence[TracedValue]]) -> list[TracedValue]:
    """Gives each replica its own copy of the results of the branch that it takes."""
    if len(set(branches)) == 1:
        return list(results[branches[0]])
    rows = [[on_replica(result, replica) for result in results[branch]] for replica, branch in enumerate(branches)]
    return [Replicated(copies) for copies in zip(*rows, strict=True)]


def while_loop(
    context: LoweringContext,
    initial: Sequence[TracedValue],
    test: Test,
    body: Body,
    may_diverge: bool = False,
    first_predicate: TracedValue = None,
) -> list[TracedValue]:
    """Unrolls a loop, and returns its last carried values. Given `first_predicate`, the first test has been made."""
    carried, predicate = _with_host_counters(initial), first_predicate

    def iterate() -> bool:
        nonlocal carried, predicate
        if predicate is None:
            predicate, carried = test(carried)
        branches = branch_per_replica(context, predicate, 2) if may_diverge else [uniform_branch(context, predicate, 2)]
        if not any(branches):
            return False
        carried, predicate = _with_host_counters(reconverge(branches, {0: carried, 1: body(carried)})), None
        return True

    context.unroll(iterate)
    return carried


def range_loop(
    context: LoweringContext,
    start: Tensor,
    stop: Tensor,
    step: Tensor,
    initial: Sequence[TracedValue],
    body: Callable[[Tensor, list[TracedValue]], list[TracedValue]],
) -> list[TracedValue]:
    def iterate(carried: Sequence[TracedValue]) -> list[TracedValue]:
        induction, *arguments = carried
        return [induction + step, *body(induction, arguments)]

    return while_loop(context, [start, *initial], lambda carried: (carried[0] < stop, list(carried)), iterate)[1:]


def _with_host_counters(carried: Sequence[TracedValue]) -> list[TracedValue]:
    """Moves a loop's counters to the host, which must know them anyway. Every iteration then has the same kernels."""
    return [runtime_scalar(concretize(value), value.dtype) if _is_counter(value) else value for value in carried]


def _is_counter(value: TracedValue) -> bool:
    return isinstance(value, Tensor) and value.is_fixed and not value.shape and is_integer(value.dtype)
