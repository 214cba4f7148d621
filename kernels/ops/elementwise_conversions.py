"""Defines the ops that change the element type or the precision, under their names in every dialect."""

from kernels.algebra import bits
from kernels.algebra.arrays import convert, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.ops.elementwise_comparisons import is_nan
from kernels.primitives.builders import parts
from kernels.primitives.dtypes import BOOL, bit_width, is_float, type_info
from kernels.primitives.tensor import Tensor


@lowers("hlo.convert hlo.uniform_quantize hlo.uniform_dequantize tf.Cast tfl.cast tfl.quantize tfl.dequantize")
@lowers("arith.extf quant.qcast quant.dcast")
def cast(x: TracedValue, *, context: LoweringContext, Truncate: bool = False) -> TracedValue:
    if not isinstance(x, Tensor):
        # A cast of a resource handle or of a list changes only its declared type.
        return x
    dtype = context.dtype()
    if Truncate and is_float(x.dtype) and is_float(dtype):
        x = _truncate_mantissa(x, type_info(dtype).nmant)
    if dtype == BOOL and x.dtype.kind == "c" and context.op.dialect in ("tf", "tfl"):
        real, _ = parts(x)
        return ~real.equals(0)
    return convert(x, dtype)


def _truncate_mantissa(x: Tensor, mantissa_bits: int) -> Tensor:
    """Clears all but the leading `mantissa_bits` of each mantissa. A NaN stays as it is."""
    dropped = max(type_info(x.dtype).nmant - mantissa_bits, 0)
    mask = (1 << bit_width(x.dtype)) - (1 << dropped)
    return where(is_nan(x), x, bits.from_bits(bits.to_bits(x) & mask, x.dtype))


@lowers("hlo.bitcast_convert tf.Bitcast tfl.bitcast arith.bitcast complex.bitcast quant.scast", on_bits=True)
def bitcast(x: Tensor, *, context: LoweringContext) -> Tensor:
    return bits.bitcast(x, context.op.results[0].type.dtype or context.dtype())


@lowers("hlo.reduce_precision")
def reduce_precision(x: Tensor, *, exponent_bits: int, mantissa_bits: int) -> Tensor:
    return bits.reduce_precision(x, exponent_bits, mantissa_bits)
