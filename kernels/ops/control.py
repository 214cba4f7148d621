"""Lowers branches and loops that have regions or callees, and the dataflow ops of TF1's."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kernels.algebra import iteration
from kernels.algebra.arrays import convert, move_axis, reverse, where
from kernels.algebra.bits import to_bits
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import branch, range_loop, while_loop
from kernels.definitions.registry import lowers
from kernels.definitions.unrolling import branch_per_replica, reconverge, uniform_branch
from kernels.definitions.values import Dead, Replicated, TracedValue
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import I32, I64
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where


def _is_true(context: LoweringContext, condition: Tensor | Replicated) -> bool:
    return uniform_branch(context, condition, 2) == 1


def matching_case(flag: Tensor, cases: Sequence[int]) -> Tensor:
    """Returns the branch that a switch takes. The default is branch 0, and the cases follow it."""
    number = constant(0, I32)
    for position, case in enumerate(cases, 1):
        number = where(flag.equals(case), constant(position, I32), number)
    return number


def _regions(context: LoweringContext) -> list[Callable[[], list[TracedValue]]]:
    """Returns a function that lowers each of the op's regions. An empty one gives nothing."""
    return [partial(context.region, k) if region.blocks else list for k, region in enumerate(context.op.regions)]


def _branch_on_each_replica(
    context: LoweringContext, selector: Tensor | Replicated, arms: list[Callable[[], list[TracedValue]]]
) -> list[TracedValue]:
    """Runs each arm that some replica takes on all of them, which is sound as no arm writes a variable."""
    if not isinstance(selector, Replicated):
        return branch(context, selector, arms)
    taken = branch_per_replica(context, selector, len(arms))
    return reconverge(taken, {number: arms[number]() for number in dict.fromkeys(taken)})


@lowers("hlo.if", raw=True)
def hlo_if(condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    """Runs the first region where the condition is true, and the second where it is false."""
    return _branch_on_each_replica(context, condition, _regions(context)[::-1])


@lowers("hlo.case", raw=True)
def hlo_case(index: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return _branch_on_each_replica(context, index, _regions(context))


@lowers("tf.IfRegion tfl.if scf.if", raw=True)
def if_regions(condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    on_true, on_false, *_ = [*_regions(context), list]
    return branch(context, condition, [on_false, on_true])


@lowers("tf.CaseRegion", raw=True)
def case_regions(index: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return branch(context, index, _regions(context))


@lowers("hlo.while", raw=True)
def hlo_while(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return while_loop(context, initial, partial(context.region, 0), partial(context.region, 1), may_diverge=True)


@lowers("scf.while", raw=True)
def scf_while(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return while_loop(context, initial, partial(context.region, 0), partial(context.region, 1), always_forwards=True)


@lowers("tf.WhileRegion tfl.while", raw=True)
def while_regions(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return while_loop(context, initial, partial(context.region, 0), partial(context.region, 1))


@lowers("tf.If tf.StatelessIf", raw=True)
def if_functions(
    condition: Tensor, *arguments: TracedValue, context: LoweringContext, then_branch: str, else_branch: str
) -> list[TracedValue]:
    return branch(context, condition, [partial(context.call, name, arguments) for name in (else_branch, then_branch)])


@lowers("tf.Case tf.StatelessCase", raw=True)
def case_functions(
    index: Tensor, *arguments: TracedValue, context: LoweringContext, branches: Sequence[str]
) -> list[TracedValue]:
    return branch(context, index, [partial(context.call, name, arguments) for name in branches])


@lowers("tf.While tf.StatelessWhile tf.XlaWhile", raw=True)
def while_functions(*initial: TracedValue, context: LoweringContext, cond: str, body: str) -> list[TracedValue]:
    return while_loop(context, initial, partial(context.call, cond), partial(context.call, body))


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

    def body(induction: Tensor, carried: list[TracedValue]) -> list[TracedValue]:
        return context.region(0, [convert(induction, dtype), *carried])

    return range_loop(context, start, stop, step, initial, body)


@lowers("scf.index_switch", raw=True)
def switch_regions(flag: Tensor, *, context: LoweringContext, cases: Sequence[int]) -> list[TracedValue]:
    return branch(context, matching_case(flag, cases), _regions(context))


@lowers("chlo.scan")
def scan(
    *operands: Tensor,
    context: LoweringContext,
    dimension: int,
    is_reverse: bool = False,
    operandSegmentSizes: Sequence[int] = (),
) -> list[TracedValue]:
    count = int(operandSegmentSizes[0])
    backward = [0] if is_reverse else []
    sequences = [reverse(move_axis(x, dimension, 0), backward) for x in operands[:count]]
    results = iteration.scan(sequences, operands[count:], lambda *arguments: context.region(0, arguments))
    output_count = len(results) - len(operands[count:])
    outputs = [move_axis(reverse(rows, backward), 0, dimension) for rows in results[:output_count]]
    return [*outputs, *results[output_count:]]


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
    taken = uniform_branch(context, index, num_outs)
    return [value if k == taken else Dead() for k in range(num_outs)]


@lowers("tf.Enter tf.Exit tf.LoopCond tf.ControlTrigger", raw=True)
@lowers("tf_executor.Enter tf_executor.Exit tf_executor.LoopCond tf_executor.ControlTrigger", raw=True)
def forward(*operands: TracedValue) -> list[TracedValue]:
    return list(operands)


lowers("tf_executor.NextIteration.Source")(lambda: [Dead(), None])
