"""The results of an op on constants, from the same definition that runs it."""

import math

from ir.analysis.constants import is_constant
from ir.builtin.dense import is_splat
from ir.core import Op
from kernels.lowering.tracer import LoweringError, Tracer
from kernels.primitives.tensor import Array, Tensor, Unsupported
from kernels.reference.concretize import NeedsValues, concretize
from kernels.runtime.inputs import Feeder

MOST_ELEMENTS = 1 << 20  # of any operand or result
_SMALL = 1024  # elements; a larger result must be a splat, or no larger than the operands together


def fold(op: Op) -> list[Array]:
    """Raises `Unsupported`, with the reason, if the results are not worth keeping or cannot be had."""
    values = [*op.operands, *op.results]
    if any(value.type.quantization or value.type.dtype is None for value in values):
        raise Unsupported("only plain numbers are folded")
    constants = [producer for value in op.operands if (producer := value.producer) and is_constant(producer)]
    if any(math.prod(n or 0 for n in c.results[0].type.shape or ()) > MOST_ELEMENTS for c in constants):
        raise Unsupported(f"an operand has more than {MOST_ELEMENTS:,} elements")
    tracer = Tracer({}, Feeder())
    try:
        tracer.run([*dict.fromkeys(constants), op])
        tensors = [item for result in op.results if isinstance(item := tracer.item(result), Tensor) and item.is_fixed]
        if len(tensors) < len(op.results) or tracer.draws:
            raise Unsupported("its results do not follow from constants")
        if any(tensor.size > MOST_ELEMENTS for tensor in tensors):
            raise Unsupported(f"a result has more than {MOST_ELEMENTS:,} elements")
        arrays = [concretize(tensor) for tensor in tensors]
    except (LoweringError, NeedsValues) as error:
        raise Unsupported(str(error) or "it cannot run") from None
    given = sum(tensor.size for constant in constants for tensor in tracer.tensors(constant.results[0]))
    if any(array.size > max(_SMALL, given) and not is_splat(array) for array in arrays):
        raise Unsupported("its result would be larger than its operands")
    return arrays
