"""Branches and loops. The host decides each one, and only the ops of the path taken are lowered."""

from collections.abc import Callable, Sequence

import numpy as np

from ir.analysis.frames import ENDLESS, MOST_ITERATIONS
from kernels.algebra.arrays import convert, stack, unstack, where
from kernels.algebra.bits import to_bits
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Dead, Replicated, TracedValue
from kernels.primitives.builders import constant, step_number
from kernels.primitives.tensor import BOOL, I32, I64, Tensor, Unsupported, is_integer
from kernels.primitives.undefined import trap_where
from kernels.reference.concretize import concretize

Step = Callable[[Sequence[TracedValue]], list[TracedValue]]


def _ways(context: LoweringContext, selector: Tensor | Replicated, count: int) -> list[int]:
    """Gives the way that each replica takes, or just one if the selector is the same for all.

    An index out of range takes the last way. A tensor that is no scalar counts by its size, as in TensorFlow.
    """
    return [
        context.tracer.branch(
            context.op, x if x.rank == 0 or (x.size == 1 and x.dtype == BOOL) else constant(x.size), count
        )
        for x in (selector.copies if isinstance(selector, Replicated) else [selector])
    ]


def _way(context: LoweringContext, selector: Tensor | Replicated, count: int) -> int:
    ways = set(_ways(context, selector, count))
    if len(ways) > 1:
        raise Unsupported("the replicas take different paths")
    return ways.pop()


def _by_way(ways: list[int], outcomes: dict[int, Sequence[TracedValue]]) -> list[TracedValue]:
    """Gives each replica its own copy of the results of the way that it takes."""
    if len(set(ways)) == 1:
        return list(outcomes[ways[0]])
    rows = [
        [item.copies[replica] if isinstance(item, Replicated) else item for item in outcomes[way]]
        for replica, way in enumerate(ways)
    ]
    return [Replicated(copies) for copies in zip(*rows, strict=True)]


def _holds(context: LoweringContext, condition: Tensor | Replicated) -> bool:
    return _way(context, condition, 2) == 1


def _way_by_value(context: LoweringContext, flag: Tensor, cases: Sequence[int]) -> int:
    """The default is way 0, and the cases follow it."""
    way = constant(0, I32)
    for number, case in enumerate(cases, 1):
        way = where(flag.equals(case), constant(number, I32), way)
    return _way(context, way, len(cases) + 1)


def _counted(item: TracedValue) -> TracedValue:
    """The host keeps a loop's counter, since it must know it anyway. Every turn then has the same kernels."""
    is_counter = isinstance(item, Tensor) and item.is_fixed and not item.shape and is_integer(item.dtype)
    return step_number(concretize(item), item.dtype) if is_counter else item


def _loop(context: LoweringContext, state: Sequence[TracedValue], condition: Step, body: Step) -> list[TracedValue]:
    """`condition` gives its verdict and then, if it changes them, the values for the body."""
    state = list(map(_counted, state))
    for number in range(MOST_ITERATIONS):
        with context.tracer.iteration(context.op, number):
            verdict, *changed = condition(state)
            state = changed if changed or context.op.dialect == "scf" else state
            ways = _ways(context, verdict, 2) if context.op.dialect.endswith("hlo") else [_way(context, verdict, 2)]
            if not any(ways):
                return list(state)
            state = list(map(_counted, _by_way(ways, {0: state, 1: body(state)})))
        context.tracer.pace()
    raise Unsupported(ENDLESS)


@lowers("hlo.if hlo.case", raw=True)
def hlo_branch(selector: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    """No region writes a variable, so where replicas part, all of them run each way that any takes."""
    ways = _ways(context, selector, len(context.op.regions))
    if context.kind.startswith("if"):  # Its first region is the one for true.
        ways = [1 - way for way in ways]
    return _by_way(ways, {way: context.region(way) for way in dict.fromkeys(ways)})


@lowers("tf.IfRegion tfl.if scf.if", raw=True)
def if_regions(condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    taken = 0 if _holds(context, condition) else 1
    return context.region(taken) if taken < len(context.op.regions) and context.op.regions[taken].blocks else []


@lowers("tf.CaseRegion", raw=True)
def case_regions(index: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return context.region(_way(context, index, len(context.op.regions)))


@lowers("hlo.while tf.WhileRegion tfl.while scf.while", raw=True)
def while_regions(*state: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return _loop(context, state, lambda now: context.region(0, now), lambda now: context.region(1, now))


@lowers("tf.If tf.StatelessIf", raw=True)
def if_functions(
    condition: Tensor, *arguments: TracedValue, context: LoweringContext, then_branch: str, else_branch: str
) -> list[TracedValue]:
    return context.call(then_branch if _holds(context, condition) else else_branch, arguments)


@lowers("tf.Case tf.StatelessCase", raw=True)
def case_functions(
    index: Tensor, *arguments: TracedValue, context: LoweringContext, branches: Sequence[str]
) -> list[TracedValue]:
    return context.call(branches[_way(context, index, len(branches))], arguments)


@lowers("tf.While tf.StatelessWhile tf.XlaWhile", raw=True)
def while_functions(*state: TracedValue, context: LoweringContext, cond: str, body: str) -> list[TracedValue]:
    return _loop(context, state, lambda now: context.call(cond, now), lambda now: context.call(body, now))


@lowers("scf.for")
def for_region(
    start: Tensor, stop: Tensor, step: Tensor, *state: TracedValue, context: LoweringContext, unsignedCmp: bool = False
) -> list[TracedValue]:
    """The counter is kept in 64 bits, so that a narrow one that would wrap on its last step still ends the loop."""
    dtype = start.dtype
    wide = np.dtype("u8") if unsignedCmp else I64
    start, stop, step = (convert(to_bits(x) if unsignedCmp else x, wide) for x in (start, stop, step))
    trap_where(lambda: step <= 0, "the step of scf.for is not positive")

    def turn(now: Sequence[TracedValue]) -> list[TracedValue]:
        return [now[0] + step, *context.region(0, [convert(now[0], dtype), *now[1:]])]

    return _loop(context, [start, *state], lambda now: [now[0] < stop, *now], turn)[1:]


@lowers("scf.index_switch", raw=True)
def switch_regions(flag: Tensor, *, context: LoweringContext, cases: Sequence[int]) -> list[TracedValue]:
    return context.region(_way_by_value(context, flag, cases))


@lowers("cf.br", raw=True)
def jump(*arguments: TracedValue) -> list[TracedValue]:
    return [0, *arguments]


@lowers("cf.cond_br", raw=True)
def jump_if(
    condition: Tensor, *arguments: TracedValue, context: LoweringContext, operandSegmentSizes: Sequence[int]
) -> list[TracedValue]:
    count = operandSegmentSizes[1]
    return [0, *arguments[:count]] if _holds(context, condition) else [1, *arguments[count:]]


@lowers("cf.switch", raw=True)
def jump_by_value(
    flag: Tensor,
    *arguments: TracedValue,
    context: LoweringContext,
    operandSegmentSizes: Sequence[int],
    case_operand_segments: Sequence[int],
    case_values: Sequence[int] = (),
) -> list[TracedValue]:
    way = _way_by_value(context, flag, case_values)
    counts = [operandSegmentSizes[1], *case_operand_segments]
    first = sum(counts[:way])
    return [way, *arguments[first : first + counts[way]]]


@lowers("chlo.scan")
def scan(
    *operands: Tensor,
    context: LoweringContext,
    dimension: int,
    is_reverse: bool = False,
    operandSegmentSizes: Sequence[int] = (),
) -> list[TracedValue]:
    count = int(operandSegmentSizes[0])
    slices, carried = list(zip(*(unstack(x, dimension) for x in operands[:count]), strict=True)), list(operands[count:])
    emitted, order = [], -1 if is_reverse else 1
    for elements in slices[::order]:
        results = context.region(0, [*elements, *carried])
        emitted.append(results[: len(results) - len(carried)])
        carried = results[len(emitted[-1]) :]
    return [*(stack(column[::order], dimension) for column in zip(*emitted, strict=True)), *carried]


@lowers("tf.ToBool")
def to_bool(x: Tensor) -> Tensor:
    return constant(x.size > 0) if x.rank else ~x.equals(0)


@lowers("tf.Switch tf.RefSwitch tf_executor.Switch")
def switch(value: TracedValue, condition: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    return [Dead(), value] if _holds(context, condition) else [value, Dead()]


@lowers("tf.Merge tf.RefMerge tf_executor.Merge", raw=True)
def merge(*operands: TracedValue) -> list[TracedValue]:
    return next([item, constant(k, I32)] for k, item in enumerate(operands) if not isinstance(item, Dead))


@lowers("tf._SwitchN tf_executor._SwitchN")
def switch_among(value: TracedValue, index: Tensor, *, context: LoweringContext, num_outs: int) -> list[TracedValue]:
    taken = _way(context, index, num_outs)
    return [value if k == taken else Dead() for k in range(num_outs)]


@lowers(*(f"tf.{kind} tf_executor.{kind}" for kind in ("Enter", "Exit", "LoopCond", "ControlTrigger")), raw=True)
def hand_on(*operands: TracedValue) -> list[TracedValue]:
    return list(operands)


lowers("tf_executor.NextIteration.Source")(lambda: [Dead(), None])
