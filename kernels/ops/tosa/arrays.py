"""Defines tosa's constants, and its ops that move elements."""

import numpy as np

from ir.analysis.constants import literal_of
from ir.builtin.attributes import Attribute
from kernels.algebra import arrays
from kernels.algebra.index_checks import trap_outside, violates_unique_indices
from kernels.algebra.indexing import DimensionNumbers, gather_along, overwrite, scatter
from kernels.definitions.context import LoweringContext
from kernels.ops import tf_arrays
from kernels.ops.tosa.operands import (
    checked_axis,
    lowers_tosa,
    operand_or_attribute,
    shape_operand,
    stored_dtype,
    zero_point,
)
from kernels.primitives import builders
from kernels.primitives.builders import Padding
from kernels.primitives.dtypes import Array, ShapeError, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import trap_where

_SCATTER_DIMENSIONS = DimensionNumbers(
    window_dims=[2],
    collapsed_dims=[1],
    start_index_map=[1],
    index_vector_dim=2,
    operand_batching_dims=[0],
    indices_batching_dims=[0],
)


@lowers_tosa("tosa.const tosa.const_shape", reads=None)
def constant(*, context: LoweringContext) -> Tensor:
    literal = literal_of(context.op)
    if literal is None:
        raise ShapeError("it lacks the attribute 'values'")
    values = _decode_i48(literal) if context.op.results[0].type.is_i48 else literal.value
    if not isinstance(values, np.ndarray):
        raise Unsupported("its values are not written as numbers")
    dtype = stored_dtype(context)
    # A quantized type's values are written in a plain one, which may differ in its sign.
    return builders.constant(values, None if values.dtype == dtype else dtype)


def _decode_i48(literal: Attribute) -> Array:
    """Decodes a constant as i64. In hex, an element has six bytes."""
    term = literal.text.rpartition(" : ")[0]
    if literal.type is None or not term.startswith("dense<"):
        raise Unsupported("we read constants of i48 only from dense<...>")
    is_hex = term.startswith('dense<"0x')
    if is_hex:
        digits = term.removeprefix('dense<"0x').removesuffix('">')
        padded = "".join(f"{digits[start : start + 12]}0000" for start in range(0, len(digits), 12))
        term = f'dense<"0x{padded}">'
    values: Array = Attribute(f"{term} : {literal.type.storage}").value
    return np.asarray(values << 16 >> 16)


lowers_tosa("tosa.identity")(lambda x: x)


@lowers_tosa("tosa.reshape", reads="new_shape")
def reshape(x: Tensor, shape: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    return tf_arrays.tf_reshape(x, operand_or_attribute(context, shape, "new_shape"))


@lowers_tosa("tosa.tile", reads="multiples")
def tile(x: Tensor, multiples: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    return tf_arrays.tile(x, operand_or_attribute(context, multiples, "multiples"))


@lowers_tosa("tosa.transpose", reads="perms")
def transpose(x: Tensor, permutation: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    return arrays.transpose(x, shape_operand(context, permutation, "perms"))


@lowers_tosa("tosa.reverse")
def reverse(x: Tensor, *, axis: int) -> Tensor:
    return arrays.reverse(x, [axis])


@lowers_tosa("tosa.concat")
def concatenate(first: Tensor, *rest: Tensor, axis: int) -> Tensor:
    return builders.concatenate([first, *rest], checked_axis(axis, first))


@lowers_tosa("tosa.slice", reads="start size")
def slice_block(
    x: Tensor, starts: Tensor | None = None, sizes: Tensor | None = None, *, context: LoweringContext
) -> Tensor:
    """Takes a block of `x`. A size of -1 reaches to the end of its axis."""
    first, counts = shape_operand(context, starts, "start", x.rank), shape_operand(context, sizes, "size", x.rank)
    if min(counts, default=0) < -1:
        raise ShapeError(f"its size cannot be {counts}")
    spans = zip(first, counts, x.shape, strict=True)
    return arrays.slice_ranges(x, [range(start, end if count == -1 else start + count) for start, count, end in spans])


@lowers_tosa("tosa.pad", reads="quantization_info input_zp")
def pad(x: Tensor, padding: Tensor, fill: Tensor | None = None, *, context: LoweringContext) -> Tensor:
    amounts = shape_operand(context, padding, "padding", 2 * x.rank)
    if min(amounts, default=0) < 0:
        raise ShapeError(f"its padding {amounts} is negative")
    fill = arrays.convert(zero_point(context, fill, "input_zp"), x.dtype)
    return builders.pad(x, fill, list(map(Padding, amounts[::2], amounts[1::2])))


@lowers_tosa("tosa.gather")
def gather(values: Tensor, indices: Tensor) -> Tensor:
    trap_outside(indices, values.shape[1], "tosa.gather")
    return gather_along(values, indices, axis=1, batch_rank=1)


@lowers_tosa("tosa.scatter")
def scatter_rows(values: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    trap_outside(indices, values.shape[1], "tosa.scatter")
    trap_where(
        lambda: violates_unique_indices(values, indices, updates, _SCATTER_DIMENSIONS),
        "tosa.scatter is given an index twice",
    )
    return scatter(values, indices, updates, _SCATTER_DIMENSIONS, overwrite)
