"""Lowers the branches between blocks. Each says where it may go, and the tracer follows it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from kernels.definitions.jumps import Jump, Successor
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.ops.control import matching_case
from kernels.primitives.tensor import Tensor


def _successors(counts: Sequence[int]) -> list[Successor]:
    """Returns the successors of a branch whose first operand selects one, given how many operands each is passed."""
    bounds = pairwise(accumulate(counts, initial=1))
    return [Successor(number, slice(start, stop)) for number, (start, stop) in enumerate(bounds)]


@lowers("cf.br", raw=True)
def unconditional_branch(*_: TracedValue) -> Jump:
    return Jump(None, [Successor(0, slice(None))])


@lowers("cf.cond_br", raw=True, reads="branch_weights")
def conditional_branch(condition: Tensor, *_: TracedValue, operandSegmentSizes: Sequence[int]) -> Jump:
    on_true, on_false = _successors(operandSegmentSizes[1:])
    return Jump(condition, [on_false, on_true])


@lowers("cf.switch", raw=True)
def switch_branch(
    flag: Tensor,
    *_: TracedValue,
    operandSegmentSizes: Sequence[int],
    case_operand_segments: Sequence[int],
    case_values: Sequence[int] = (),
) -> Jump:
    return Jump(matching_case(flag, case_values), _successors([operandSegmentSizes[1], *case_operand_segments]))
