"""Lowers branches and loops. The host decides each one, and only the ops of the path taken are lowered."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kernels.algebra.arrays import convert, stack, unstack, where
from kernels.algebra.bits import to_bits
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Dead, Replicated, TracedValue, on_replica
from kernels.primitives.builders import constant, runtime_scalar
from kernels.primitives.dtypes import BOOL, I32, I64, Unsupported, is_integer
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where
from kernels.reference.concretize import concretize

Body = Callable[[Sequence[TracedValue]], list[TracedValue]]  # This lowers a region or a callee on its arguments.


def _branch_per_replica(context: LoweringContext, selector: Tensor | Replicated, count: int) -> list[int]:
    """Returns the branch that each replica takes, or just one branch if the selector is not replicated."""
    copies = selector.copies if isinstance(selector, Replicated) else [selector]
    return [context.select_branch(_as_selector(copy), count) for copy in copies]


def _as_selector(x: Tensor) -> Tensor:
    """Returns the scalar that selects a branch. A tensor that is no scalar counts by its size, as in TensorFlow."""
    is_scalar = x.rank == 0 or (x.size == 1 and x.dtype == BOOL)
    return x if is_scalar else constant(x.size)


def _uniform_branch(context: LoweringContext, selector: Tensor | Replicated, count: int) -> int:
    """Returns the branch that is taken, which must be the same on all replicas."""
    branches = set(_branch_per_replica(context, selector, count))
    if len(branches) > 1:
        raise Unsupported("the replicas take different paths")
    return branches.pop()


def _is_true(context: LoweringContext, condition: Tensor | Replicated) -> bool:
    return _uniform_branch(context, condition, 2) == 1


def _matching_case(context: LoweringContext, flag: Tensor, cases: Sequence[int]) -> int:
    """Returns the branch that a switch takes. The default is branch 0, and the cases follow it."""
    branch = constant(0, I32)
    for number, case in enumerate(cases, 1):
        branch = where(flag.equals(case), constant(number, I32), branch)
    return _uniform_branch(context, branch, len(cases) + 1)


def _reconverge(branches: list[int], results: dict[int, Sequence[TracedValue]]) -> list[TracedValue]:
    """Gives each replica its own copy of the results of the branch that it takes."""
    if len(set(branches)) == 1:
        return list(results[branches[0]])
    rows = [[on_replica(result, replica) for result in results[branch]] for replica, branch in enumerate(branches)]
    return [Replicated(copies) for copies in zip(*rows, strict=True)]


def _with_host_counters(carried: Sequence[TracedValue]) -> list[TracedValue]:
    """Moves a loop's counters to the host, which must know them anyway. Every iteration then has the same kernels."""
    return [runtime_scalar(concretize(value), value.dtype) if _is_counter(value) else value for value in carried]


def _is_counter(value: TracedValue) -> bool:
    return isinstance(value, Tensor) and value.is_fixed and not value.shape and is_integer(value.dtype)


def _while_loop(
    context: LoweringContext,
    initial: Sequence[TracedValue],
    condition: Body,
    body: Body,
    *,
    always_forwards: bool = False,
    may_diverge: bool = False,
) -> list[TracedValue]:
    """Unrolls a loop, and returns the last of its loop-carried values.

    `condition` returns a predicate and then the body's arguments. Unless it `always_forwards`, it may leave those out
    to pass on its own. If the replicas `may_diverge`, those that are done keep their values while the others go on.
    """
    carried = _with_host_counters(initial)

    def iterate() -> bool:
        nonlocal carried
        predicate, *forwarded = condition(carried)
        if forwarded or always_forwards:
            carried = forwarded
        if may_diverge:
            branches = _branch_per_replica(context, predicate, 2)
        else:
            branches = [_uniform_branch(context, predicate, 2)]
        if not any(branches):
            return False
        carried = _with_host_counters(_reconverge(branches, {0: carried, 1: body(carried)}))
        return True

    context.unroll(iterate)
    return carried


def _run_branches(context: LoweringContext, regions: list[int]) -> list[TracedValue]:
    """Runs each region that some replica takes on all of them, which is sound as no region writes a variable."""
    return _reconverge(regions, {region: context.region(region) for region in dict.fromkeys(regions)})


@lowers("hlo.if", raw=True)
def hlo_if(condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    """Runs the first region where the condition is true, and the second where it is false."""
    branches = _branch_per_replica(context, condition, len(context.op.regions))
    return _run_branches(context, [1 - branch for branch in branches])


@lowers("hlo.case", raw=True)
def hlo_case(index: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return _run_branches(context, _branch_per_replica(context, index, len(context.op.regions)))


@lowers("tf.IfRegion tfl.if scf.if", raw=True)
def if_regions(condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    taken = 0 if _is_true(context, condition) else 1
    regions = context.op.regions
    is_present = taken < len(regions) and regions[taken].blocks
    return context.region(taken) if is_present else []


@lowers("tf.CaseRegion", raw=True)
def case_regions(index: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return context.region(_uniform_branch(context, index, len(context.op.regions)))


@lowers("hlo.while", raw=True)
def hlo_while(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return _while_loop(context, initial, partial(context.region, 0), partial(context.region, 1), may_diverge=True)


@lowers("scf.while", raw=True)
def scf_while(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return _while_loop(context, initial, partial(context.region, 0), partial(context.region, 1), always_forwards=True)


@lowers("tf.WhileRegion tfl.while", raw=True)
def while_regions(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return _while_loop(context, initial, partial(context.region, 0), partial(context.region, 1))


@lowers("tf.If tf.StatelessIf", raw=True)
def if_functions(
    condition: Tensor, *arguments: TracedValue, context: LoweringContext, then_branch: str, else_branch: str
) -> list[TracedValue]:
    return context.call(then_branch if _is_true(context, condition) else else_branch, arguments)


@lowers("tf.Case tf.StatelessCase", raw=True)
def case_functions(
    index: Tensor, *arguments: TracedValue, context: LoweringContext, branches: Sequence[str]
) -> list[TracedValue]:
    return context.call(branches[_uniform_branch(context, index, len(branches))], arguments)


@lowers("tf.While tf.StatelessWhile tf.XlaWhile", raw=True)
def while_functions(*initial: TracedValue, context: LoweringContext, cond: str, body: str) -> list[TracedValue]:
    return _while_loop(context, initial, partial(context.call, cond), partial(context.call, body))


@lowers("scf.for", forwards=True)
def for_region(
    start: Tensor,
    stop: Tensor,
    step: Tensor,
    *initial: TracedValue,
    context: LoweringContext,
    unsignedCmp: bool = False,
) -> list[TracedValue]:
    """Keeps the induction variable in 64 bits, so that a narrow one that would wrap on its last step still ends."""
    dtype = start.dtype
    wide = np.dtype("u8") if unsignedCmp else I64
    start, stop, step = (convert(to_bits(x) if unsignedCmp else x, wide) for x in (start, stop, step))
    trap_where(lambda: step <= 0, "the step of scf.for is not positive")

    def condition(carried: Sequence[TracedValue]) -> list[TracedValue]:
        return [carried[0] < stop]

    def body(carried: Sequence[TracedValue]) -> list[TracedValue]:
        induction, *arguments = carried
        return [induction + step, *context.region(0, [convert(induction, dtype), *arguments])]

    return _while_loop(context, [start, *initial], condition, body)[1:]


@lowers("scf.index_switch", raw=True)
def switch_regions(flag: Tensor, *, context: LoweringContext, cases: Sequence[int]) -> list[TracedValue]:
    return context.region(_matching_case(context, flag, cases))


@lowers("cf.br", raw=True)
def unconditional_branch(*arguments: TracedValue) -> list[TracedValue]:
    """Returns the index of the successor and then its arguments, as the lowering of every `cf` branch does."""
    return [0, *arguments]


@lowers("cf.cond_br", raw=True)
def conditional_branch(
    condition: Tensor, *arguments: TracedValue, context: LoweringContext, operandSegmentSizes: Sequence[int]
) -> list[TracedValue]:
    count = operandSegmentSizes[1]
    return [0, *arguments[:count]] if _is_true(context, condition) else [1, *arguments[count:]]


@lowers("cf.switch", raw=True)
def switch_branch(
    flag: Tensor,
    *arguments: TracedValue,
    context: LoweringContext,
    operandSegmentSizes: Sequence[int],
    case_operand_segments: Sequence[int],
    case_values: Sequence[int] = (),
) -> list[TracedValue]:
    taken = _matching_case(context, flag, case_values)
    counts = [operandSegmentSizes[1], *case_operand_segments]
    first = sum(counts[:taken])
    return [taken, *arguments[first : first + counts[taken]]]


@lowers("chlo.scan")
def scan(
    *operands: Tensor,
    context: LoweringContext,
    dimension: int,
    is_reverse: bool = False,
    operandSegmentSizes: Sequence[int] = (),
) -> list[TracedValue]:
    count = int(operandSegmentSizes[0])
    slices = list(zip(*(unstack(x, dimension) for x in operands[:count]), strict=True))
    carried = list(operands[count:])
    direction = -1 if is_reverse else 1
    emitted = []
    for elements in slices[::direction]:
        results = context.region(0, [*elements, *carried])
        output_count = len(results) - len(carried)
        emitted.append(results[:output_count])
        carried = results[len(emitted[-1]) :]
    outputs = [stack(column[::direction], dimension) for column in zip(*emitted, strict=True)]
    return [*outputs, *carried]


@lowers("tf.ToBool")
def to_bool(x: Tensor) -> Tensor:
    return constant(x.size > 0) if x.rank else ~x.equals(0)


@lowers("tf.Switch tf_executor.Switch", forwards=True)
@lowers("tf.RefSwitch")
def switch(value: TracedValue, condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return [Dead(), value] if _is_true(context, condition) else [value, Dead()]


@lowers("tf.Merge tf.RefMerge tf_executor.Merge", raw=True)
def merge(*operands: TracedValue) -> list[TracedValue]:
    """Returns the first live operand, and its index."""
    index = next(k for k, operand in enumerate(operands) if not isinstance(operand, Dead))
    return [operands[index], constant(index, I32)]


@lowers("tf._SwitchN tf_executor._SwitchN")
def switch_n(value: TracedValue, index: Tensor, *, context: LoweringContext, num_outs: int) -> list[TracedValue]:
    taken = _uniform_branch(context, index, num_outs)
    return [value if k == taken else Dead() for k in range(num_outs)]


@lowers("tf.Enter tf.Exit tf.LoopCond tf.ControlTrigger", raw=True)
@lowers("tf_executor.Enter tf_executor.Exit tf_executor.LoopCond tf_executor.ControlTrigger", raw=True)
def forward(*operands: TracedValue) -> list[TracedValue]:
    return list(operands)


lowers("tf_executor.NextIteration.Source")(lambda: [Dead(), None])
