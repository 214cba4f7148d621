"""Folds an op on constants, with the same lowering that runs it."""

import math
from collections.abc import Sequence

from ir.analysis.constants import is_constant
from ir.builtin.dense import is_splat
from ir.core import Op, Value
from kernels.lowering.errors import LoweringError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.dtypes import Array, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import NeedsValues, concretize
from kernels.runtime.inputs import InputFeeder

_MAX_ELEMENTS = 1 << 20  # This bounds each operand and result.
_SMALL = 1024  # A result of more elements must be a splat, or no larger than the operands together.


def fold(op: Op) -> list[Array]:
    """Returns an op's results. It raises `Unsupported`, with the reason, if they are unknown or not worth keeping."""
    if any(value.type.quantization or value.type.dtype is None for value in (*op.operands, *op.results)):
        raise Unsupported("only plain numbers are folded")
    constants = [value.producer for value in op.operands if value.producer and is_constant(value.producer)]
    if any(_stated_size(constant) > _MAX_ELEMENTS for constant in constants):
        raise Unsupported(f"an operand has more than {_MAX_ELEMENTS:,} elements")
    arrays = evaluate([*dict.fromkeys(constants), op], op.results)
    operand_size = sum(map(_stated_size, constants))
    if any(array.size > max(_SMALL, operand_size) and not is_splat(array) for array in arrays):
        raise Unsupported("its result would be larger than its operands")
    return arrays


def evaluate(ops: Sequence[Op], values: Sequence[Value]) -> list[Array]:
    """Returns some results of ops that are in topological order, if those follow from constants."""
    recorder = StageRecorder()
    host = SegmentRunner(recorder)
    tracer = Tracer({}, FedInputs(InputFeeder()), host, recorder)
    try:
        tracer.run(ops)
        results = [tracer.lookup(value) for value in values]
        if host.is_random or not all(isinstance(result, Tensor) and result.is_fixed for result in results):
            raise Unsupported("its results do not follow from constants")
        if any(result.size > _MAX_ELEMENTS for result in results):
            raise Unsupported(f"a result has more than {_MAX_ELEMENTS:,} elements")
        return [concretize(result) for result in results]
    except LoweringError as error:
        raise Unsupported(error.located) from None
    except NeedsValues:
        raise Unsupported("it cannot run") from None


def _stated_size(constant: Op) -> int:
    shape = constant.results[0].type.shape or ()
    return math.prod(size or 0 for size in shape)
