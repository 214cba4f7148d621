"""A quantized op means what it does on the real numbers that its operands stand for, with its results rounded."""

from ir.analysis.subgraph import is_control
from ir.builtin.types import Type
from kernels.algebra import quantized
from kernels.definitions.context import LoweringContext
from kernels.definitions.dialects import semantics_of
from kernels.definitions.registry import OpLowering
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import Unsupported, is_float
from kernels.primitives.tensor import Tensor


def apply_dequantized(lowering: OpLowering, context: LoweringContext, operands: list[TracedValue]) -> list[TracedValue]:
    """Dequantizes an op's operands, applies its lowering, and quantizes its results. Plain values pass through."""
    op = context.op
    if any(value.type.is_i48 for value in op.operands):  # It is held in an i64, at whose width it would wrap.
        raise Unsupported("only tosa's ops can be run on i48")
    if any(value.type.quantization for value in op.operands):
        types = [value.type for value in op.operands if not is_control(value)]
        operands = [dequantized(operand, type) for operand, type in zip(operands, types, strict=True)]
    results = list(lowering.apply(context, operands))
    for position, value in enumerate(op.results[: len(results)]):
        scheme, result = value.type.quantization, results[position]
        if scheme and isinstance(result, Tensor) and is_float(result.dtype):
            results[position] = quantized.quantize(result, scheme, semantics_of(op.name).rounds_ties_away)
    return results


def dequantized(traced: TracedValue, type: Type) -> TracedValue:
    """Returns the real numbers that a tensor of a quantized type stands for, and any other value as it is."""
    if type.quantization and isinstance(traced, Tensor):
        return quantized.dequantize(traced, type.quantization)
    return traced
