"""Reads what tosa's ops are given. Much that is an operand in TOSA 1.0 was an attribute before, and both are read."""

from collections.abc import Sequence
from functools import partial

from kernels.algebra.arrays import concrete_ints, convert
from kernels.algebra.windows import WindowDimension
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import Padding, constant, reshape
from kernels.primitives.dtypes import I64, DType, ShapeError, Unsupported, is_float
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

# tosa computes on the stored integers of a quantized type. Scales and zero points are operands where they matter.
lowers_tosa = partial(lowers, on_bits=True)


def stored_dtype(context: LoweringContext, result: int = 0) -> DType:
    """Returns the element type in which a result is stored."""
    type = context.op.results[result].type
    if (dtype := type.storage.dtype) is None:
        raise Unsupported(f"the type {type} cannot be run")
    return dtype


def refuse_i48(context: LoweringContext) -> None:
    """Refuses an op whose result depends on the width of its type, since an i48 is held in 64 bits."""
    if any(value.type.is_i48 for value in context.op.results):
        raise Unsupported("TOSA does not define it on i48")


def checked_axis(axis: int, x: Tensor) -> int:
    if axis not in range(x.rank):
        raise ShapeError(f"{x} has no axis {axis}")
    return axis


def operand_or_attribute(context: LoweringContext, operand: Tensor | None, name: str) -> Tensor:
    """Returns an operand or, if the op lacks it, the integers in the attribute that older versions have for it."""
    if operand is not None:
        return operand
    if name not in context.op.attributes:
        raise ShapeError(f"it has neither an operand nor an attribute for '{name}'")
    return constant(context.op.get(name), I64)


def shape_operand(context: LoweringContext, operand: Tensor | None, name: str, length: int | None = None) -> list[int]:
    """Concretizes a `!tosa.shape` or the attribute in its place, which must have `length` entries if that is given."""
    sizes = concrete_ints(operand_or_attribute(context, operand, name))
    if length is not None and len(sizes) != length:
        raise ShapeError(f"its {name} must have {length} entries, but is {sizes}")
    return sizes


def zero_point(context: LoweringContext, operand: Tensor | None, name: str) -> Tensor:
    """Returns a zero point as a scalar. Older versions have it in an attribute, or leave it out if it is 0."""
    if operand is not None:
        return reshape(operand, ())
    stated = context.op.get("quantization_info", {})
    if not isinstance(stated, dict):
        raise Unsupported(f"we do not know the quantization_info {stated}")
    return constant(context.op.get(name, stated.get(name, 0)), I64)


def is_known_zero(scalar: Tensor) -> bool:
    return scalar.is_fixed and not concretize(scalar).any()


def less_zero_point(x: Tensor, zero: Tensor, dtype: DType) -> Tensor:
    """Converts `x` to `dtype` and subtracts its zero point."""
    if is_known_zero(zero):
        return convert(x, dtype)
    if not is_float(x.dtype):
        return convert(x, dtype) - convert(zero, dtype)
    if zero.is_fixed:
        raise ShapeError(f"the zero point of {x} must be 0")
    return convert(x, dtype)


def spatial_window(
    rank: int, sizes: Sequence[int], stride: Sequence[int], pad: Sequence[int], dilation: Sequence[int] | None = None
) -> list[WindowDimension]:
    """Builds a window over `rank` spatial axes. `pad` has the padding before and after each of them."""
    dilation = [1] * rank if dilation is None else dilation
    if not len(sizes) == len(stride) == len(dilation) == rank or len(pad) != 2 * rank:
        raise ShapeError(f"its attributes do not describe a window over {rank} axes")
    paddings = map(Padding, pad[::2], pad[1::2])
    return list(map(WindowDimension, sizes, stride, dilation, paddings))
