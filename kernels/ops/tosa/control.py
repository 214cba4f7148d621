"""Defines tosa's branch and loop."""

from collections.abc import Sequence
from functools import partial

from kernels.definitions import control_flow
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import BOOL, ShapeError
from kernels.primitives.tensor import Tensor


def _checked_condition(condition: TracedValue) -> Tensor:
    if not isinstance(condition, Tensor) or condition.size != 1 or condition.dtype != BOOL:
        raise ShapeError(f"its condition must be one i1, not {condition}")
    return condition


def _check_regions(context: LoweringContext) -> None:
    regions = context.op.regions
    if len(regions) != 2 or not all(region.blocks for region in regions):
        raise ShapeError("it must have two regions with a block each")


@lowers("tosa.cond_if", raw=True)
def cond_if(condition: Tensor, *inputs: TracedValue, context: LoweringContext) -> list[TracedValue]:
    _check_regions(context)
    on_true, on_false = (partial(context.region, number, inputs) for number in range(2))
    return control_flow.branch(context, _checked_condition(condition), [on_false, on_true])


@lowers("tosa.while_loop", raw=True)
def while_loop(*initial: TracedValue, context: LoweringContext) -> list[TracedValue]:
    _check_regions(context)

    def condition(carried: Sequence[TracedValue]) -> list[TracedValue]:
        yielded = context.region(0, carried)
        return [_checked_condition(yielded[0] if len(yielded) == 1 else yielded)]

    return control_flow.while_loop(context, initial, condition, partial(context.region, 1))
