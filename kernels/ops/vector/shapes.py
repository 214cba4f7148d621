"""Lowers the vector ops that only build, move or reinterpret elements."""

import math
import operator
from collections.abc import Sequence
from functools import reduce

from ir.mlir.directives import DYNAMIC
from kernels.algebra import bits
from kernels.algebra.arrays import (
    convert,
    full,
    iota,
    slice_in_dim,
    slice_ranges,
    stack,
    transpose,
    unstack,
    where,
)
from kernels.algebra.index_checks import is_outside
from kernels.algebra.indexing import flat_offsets, gather_static
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.vector.common import lowers_fixed_length
from kernels.primitives import builders
from kernels.primitives.builders import Padding, broadcast_in_dim, broadcast_to, constant, reshape, restride
from kernels.primitives.dtypes import BOOL, I64, ShapeError, Unsupported, bit_width, row_major
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import undefined_where

_POISON_INDEX = -1


@lowers_fixed_length("vector.broadcast vector.splat")
def broadcast(x: Tensor, *, context: LoweringContext) -> Tensor:
    return broadcast_to(x, context.shape())


@lowers_fixed_length("vector.shape_cast")
def shape_cast(x: Tensor, *, context: LoweringContext) -> Tensor:
    return reshape(x, context.shape())


@lowers_fixed_length("vector.transpose")
def permute(x: Tensor, *, permutation: Sequence[int]) -> Tensor:
    return transpose(x, permutation)


@lowers_fixed_length("vector.step")
def step(*, context: LoweringContext) -> Tensor:
    return iota(context.shape(), 0, context.dtype())


@lowers_fixed_length("vector.from_elements")
def from_elements(first: Tensor, *others: Tensor, context: LoweringContext) -> Tensor:
    return reshape(stack([first, *others], 0), context.shape())


@lowers_fixed_length("vector.to_elements")
def to_elements(x: Tensor) -> list[Tensor]:
    return unstack(reshape(x, [x.size]), 0)


@lowers_fixed_length("vector.bitcast")
def bitcast(x: Tensor, *, context: LoweringContext) -> Tensor:
    dtype = context.dtype()
    old_width, new_width = bit_width(x.dtype), bit_width(dtype)
    if old_width % new_width and new_width % old_width:
        raise Unsupported(f"elements of {old_width} bits cannot be regrouped into {new_width}")
    if new_width > old_width:
        x = reshape(x, (*context.shape(), new_width // old_width))
    return reshape(bits.bitcast(x, dtype), context.shape())


def _position(x: Tensor, static: Sequence[int], dynamic: Sequence[Tensor]) -> list[Tensor]:
    """Returns an index for each of the leading axes that a position names."""
    is_dynamic = [index == int(DYNAMIC) for index in static]
    if len(static) > x.rank or sum(is_dynamic) != len(dynamic) or any(index.shape for index in dynamic):
        raise ShapeError(f"{x} has no position of {len(static)} indices, of which {len(dynamic)} are dynamic")
    for index, size in zip(static, x.shape, strict=False):
        if index not in (int(DYNAMIC), _POISON_INDEX) and index not in range(size):
            raise ShapeError(f"the index {index} is outside {x}")
    given = iter(dynamic)
    return [
        convert(next(given), I64) if is_given else constant(index, I64)
        for index, is_given in zip(static, is_dynamic, strict=True)
    ]


def _is_plain(static: Sequence[int]) -> bool:
    """Says whether a position has neither a dynamic index nor a poison one."""
    return all(index >= 0 for index in static)


def _poison_outside(result: Tensor, position: Sequence[Tensor], x: Tensor, context: LoweringContext) -> Tensor:
    return undefined_where(
        lambda: reduce(operator.or_, map(is_outside, position, x.shape)),
        result,
        f"{context.op.name} is given a position outside its vector",
    )


@lowers_fixed_length("vector.extract")
def extract(x: Tensor, *dynamic: Tensor, context: LoweringContext, static_position: Sequence[int]) -> Tensor:
    position, strides = _position(x, static_position, dynamic), row_major(x.shape)
    shape = x.shape[len(position) :]
    if _is_plain(static_position):
        part = restride(x, shape, row_major(shape), sum(map(operator.mul, static_position, strides)))
    else:
        offsets = sum(map(operator.mul, position, strides), flat_offsets(shape))
        part = _poison_outside(builders.take(x, offsets), position, x, context)
    # Older versions let a vector of one element stand for a scalar.
    return reshape(part, context.shape()) if part.size == 1 else part


@lowers_fixed_length("vector.insert")
def insert(
    part: Tensor, x: Tensor, *dynamic: Tensor, context: LoweringContext, static_position: Sequence[int]
) -> Tensor:
    position = _position(x, static_position, dynamic)
    if part.shape != x.shape[len(position) :]:
        raise ShapeError(f"{part} does not fit into {x} at a position of {len(position)} indices")
    matches = [iota(x.shape, axis, I64).equals(index) for axis, index in enumerate(position)]
    result = where(reduce(operator.and_, matches), part, x) if matches else part
    return result if _is_plain(static_position) else _poison_outside(result, position, x, context)


@lowers_fixed_length("vector.extractelement")
def extract_element(x: Tensor, *position: Tensor, context: LoweringContext) -> Tensor:
    return extract(x, *map(bits.to_bits, position), context=context, static_position=[int(DYNAMIC)] * x.rank)


@lowers_fixed_length("vector.insertelement")
def insert_element(element: Tensor, x: Tensor, *position: Tensor, context: LoweringContext) -> Tensor:
    return insert(element, x, *map(bits.to_bits, position), context=context, static_position=[int(DYNAMIC)] * x.rank)


def _require_unit_strides(strides: Sequence[int], count: int) -> None:
    if list(strides) != [1] * count:
        raise ShapeError(f"its strides must be {[1] * count}, not {list(strides)}")


@lowers_fixed_length("vector.extract_strided_slice")
def extract_slice(x: Tensor, *, offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]) -> Tensor:
    _require_unit_strides(strides, len(offsets))
    if len(offsets) != len(sizes):
        raise ShapeError(f"it has {len(offsets)} offsets, but {len(sizes)} sizes")
    leading = [range(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True)]
    return slice_ranges(x, [*leading, *map(range, x.shape[len(leading) :])])


@lowers_fixed_length("vector.insert_strided_slice")
def insert_slice(part: Tensor, x: Tensor, *, offsets: Sequence[int], strides: Sequence[int]) -> Tensor:
    _require_unit_strides(strides, part.rank)
    sizes = (1,) * (x.rank - part.rank) + part.shape
    paddings = [Padding(low, whole - low - size) for low, size, whole in zip(offsets, sizes, x.shape, strict=False)]
    if not len(offsets) == len(sizes) == x.rank or any(min(padding) < 0 for padding in paddings):
        raise ShapeError(f"{part} does not fit into {x} at {list(offsets)}")
    is_inside = builders.pad(full(sizes, True, BOOL), constant(False), paddings)
    return where(is_inside, builders.pad(reshape(part, sizes), constant(0, x.dtype), paddings), x)


@lowers_fixed_length("vector.shuffle")
def shuffle(first: Tensor, second: Tensor, *, mask: Sequence[int]) -> Tensor:
    rows = builders.concatenate([reshape(x, x.shape or (1,)) for x in (first, second)], 0)
    if any(index not in range(_POISON_INDEX, rows.shape[0]) for index in mask):
        raise ShapeError(f"{first} and {second} do not have all the rows {list(mask)}")
    result = gather_static(rows, 0, [max(index, 0) for index in mask])
    if _POISON_INDEX not in mask:
        return result
    is_poison = broadcast_in_dim(constant([index == _POISON_INDEX for index in mask]), result.shape, [0])
    return undefined_where(lambda: is_poison, result, "vector.shuffle has -1 in its mask")


@lowers_fixed_length("vector.interleave")
def interleave(even: Tensor, odd: Tensor) -> Tensor:
    return reshape(stack([even, odd], even.rank), (*even.shape[:-1], 2 * math.prod(even.shape[-1:])))


@lowers_fixed_length("vector.deinterleave")
def deinterleave(x: Tensor) -> list[Tensor]:
    if not x.rank or x.shape[-1] % 2:
        raise ShapeError(f"the last axis of {x} must have an even size")
    return [slice_in_dim(x, x.rank - 1, range(start, x.shape[-1], 2)) for start in (0, 1)]


@lowers("vector.print", reads=None)
def show(*_: Tensor) -> None:
    """Does nothing, as a run gives only its results. A check compares what is printed."""
