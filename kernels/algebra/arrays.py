"""Builds NumPy's basic array operations from the primitives: conversions, views and reductions."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

import kernels.primitives.complex  # noqa: F401  (It lets `apply` take complex numbers.)
from kernels.primitives import builders
from kernels.primitives.builders import Combiner, Padding, apply, broadcast_in_dim, constant, reshape, restride
from kernels.primitives.dtypes import I64, DType, Shape, ShapeError, is_float, is_integer, limits, row_major
from kernels.primitives.scalars import working_type
from kernels.primitives.tensor import Operand, Tensor
from kernels.reference.concretize import concretize

# One accumulator takes at most this many elements in a row. More would lose accuracy and parallelism.
_MAX_SEQUENTIAL_REDUCTION = 2048


def concrete_ints(x: Tensor) -> list[int]:
    """Concretizes `x`, and returns its elements as a flat list of Python ints."""
    return [int(item) for item in concretize(x).reshape(-1)]


def concrete_int(x: Tensor) -> int:
    """Concretizes a tensor of one element, and returns it as a Python int."""
    if x.size != 1:
        raise ShapeError(f"expected one number, found {x}")
    return concrete_ints(x)[0]


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        raise ShapeError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast") from None


def align_ranks(x: Tensor, y: Tensor, broadcast_dimensions: Sequence[int] | None) -> list[Tensor]:
    """Reshapes the operand of lower rank so that its axes lie at `broadcast_dimensions`, as chlo's ops do."""
    if broadcast_dimensions is None or not len(broadcast_dimensions):
        return [x, y]
    rank = max(x.rank, y.rank)
    if x.rank != y.rank and (len(broadcast_dimensions) != min(x.rank, y.rank) or max(broadcast_dimensions) >= rank):
        raise ShapeError(f"{x} and {y} do not broadcast along the axes {list(map(int, broadcast_dimensions))}")

    def align(operand: Tensor) -> Tensor:
        if operand.rank == rank:
            return operand
        sizes = dict(zip(broadcast_dimensions, operand.shape, strict=True))
        return reshape(operand, [sizes.get(axis, 1) for axis in range(rank)])

    return [align(x), align(y)]


def normalize_axis(axis: int | Tensor, rank: int) -> int:
    """Checks an axis against `rank`, and returns it counted from the front."""
    number = concrete_int(builders.as_index(axis, rank)) if isinstance(axis, Tensor) else axis
    if not -rank <= number < rank:
        raise ShapeError(f"there is no axis {number} at rank {rank}")
    return number % rank


def other_axes(x: Tensor, axis: int) -> list[int]:
    """Returns every axis of `x` but `axis`."""
    return [k for k in range(x.rank) if k != axis]


def convert(x: Tensor, dtype: DType) -> Tensor:
    """Converts each element to `dtype`. A complex number loses its imaginary part on the way to a real type."""
    if x.dtype == dtype:
        return x
    if dtype.kind == "c":
        part_type = np.finfo(dtype).dtype
        return builders.join_parts(*(convert(part, part_type) for part in builders.parts(x)))
    if x.dtype.kind == "c":
        real, _ = builders.parts(x)
        return convert(real, dtype)
    return apply("convert", x, dtype=dtype)


def widen(x: Tensor) -> Tensor:
    """Converts a float that is narrower than f32 to f32, in which sums are accumulated."""
    return convert(x, working_type(x.dtype)) if is_float(x.dtype) else x


def where(condition: Tensor, on_true: Operand, on_false: Operand) -> Tensor:
    return apply("select", condition, on_true, on_false)


def clamp(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return apply("minimum", apply("maximum", x, low), high)


def full(shape: Sequence[int], value: float, dtype: DType) -> Tensor:
    return builders.broadcast_to(constant(value, dtype), shape)


def iota(shape: Sequence[int], axis: int, dtype: DType) -> Tensor:
    axis = normalize_axis(axis, len(shape))
    return broadcast_in_dim(builders.arange(shape[axis], dtype), shape, [axis])


def transpose(x: Tensor, permutation: Sequence[int]) -> Tensor:
    if sorted(permutation) != list(range(x.rank)):
        raise ShapeError(f"{list(permutation)} is not a permutation of the axes of {x}")
    strides = row_major(x.shape)
    return restride(x, [x.shape[axis] for axis in permutation], [strides[axis] for axis in permutation])


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    others = other_axes(x, source)
    return transpose(x, [*others[:destination], source, *others[destination:]])


def slice_ranges(x: Tensor, ranges: Sequence[range]) -> Tensor:
    """Takes one range of indices along each axis."""
    if len(ranges) != x.rank:
        raise ShapeError(f"{x} cannot be sliced along {len(ranges)} axes")
    strides, offset = [], 0
    for span, size, stride in zip(ranges, x.shape, row_major(x.shape), strict=True):
        if span and not (0 <= span[0] < size and 0 <= span[-1] < size):
            raise ShapeError(f"the slice {span.start}:{span.stop} reaches outside {x}")
        strides.append(span.step * stride)
        offset += span.start * stride
    return restride(x, [len(span) for span in ranges], strides, offset)


def slice_in_dim(x: Tensor, axis: int, span: range) -> Tensor:
    """Takes a range of indices along one axis, and all of every other axis."""
    return slice_ranges(x, [span if k == axis else range(size) for k, size in enumerate(x.shape)])


def reverse(x: Tensor, axes: Sequence[int]) -> Tensor:
    if len(set(axes) & set(range(x.rank))) != len(axes):
        raise ShapeError(f"{list(axes)} are not distinct axes of {x}")
    return slice_ranges(x, [range(size)[::-1] if axis in axes else range(size) for axis, size in enumerate(x.shape)])


def expand_dims(x: Tensor, axis: int) -> Tensor:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    if any(x.shape[axis] != 1 for axis in axes):
        raise ShapeError(f"axes {list(axes)} of {x} do not all have size 1")
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def stack(xs: Sequence[Tensor], axis: int) -> Tensor:
    return builders.concatenate([expand_dims(x, axis) for x in xs], axis)


def split(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise ShapeError(f"axis {axis} of {x} cannot be split into {list(sizes)}")
    return [slice_in_dim(x, axis, range(*bounds)) for bounds in pairwise(accumulate(sizes, initial=0))]


def unstack(x: Tensor, axis: int) -> list[Tensor]:
    return [squeeze(part, [axis]) for part in split(x, axis, [1] * x.shape[axis])]


def pad_or_truncate(x: Tensor, axis: int, length: int) -> Tensor:
    """Truncates `x` to `length` along an axis, or pads it to that length with zeros."""
    paddings = [Padding(0, length - size if k == axis else 0) for k, size in enumerate(x.shape)]
    return builders.pad(x, constant(0, x.dtype), paddings)


def reduce(
    operands: Sequence[Tensor], init_values: Sequence[Tensor], axes: Sequence[int], combine: Combiner
) -> list[Tensor]:
    """Reduces tensors of one shape along `axes`, as `stablehlo.reduce` does."""
    kept = [axis for axis in range(operands[0].rank) if axis not in axes]
    operands = [transpose(x, [*kept, *sorted(axes)]) for x in operands]
    if math.prod(operands[0].shape[len(kept) :]) <= _MAX_SEQUENTIAL_REDUCTION:
        return builders.reduce(operands, init_values, len(axes), combine)
    return _reduce_in_tiles(operands, init_values, len(kept), combine)


def _reduce_in_tiles(
    operands: Sequence[Tensor], init_values: Sequence[Tensor], result_rank: int, combine: Combiner
) -> list[Tensor]:
    """Reduces the axes from `result_rank` on as a tree: it tiles one axis, reduces each tile, and then the partials.

    Each tile starts from the init value, which StableHLO allows.
    """
    shape = operands[0].shape
    budget = _MAX_SEQUENTIAL_REDUCTION // 2
    tiled_axis = max(axis for axis in range(result_rank, len(shape)) if math.prod(shape[axis:]) > budget)
    length, inner_shape = shape[tiled_axis], shape[tiled_axis + 1 :]
    # A tile size that divides the axis needs no padding.
    largest = budget // math.prod(inner_shape)
    tile_size = next((size for size in range(largest, largest // 4, -1) if length % size == 0), largest)
    shortfall = -length % tile_size
    paddings = [Padding(0, shortfall if axis == tiled_axis else 0) for axis in range(len(shape))]
    tiled_shape = (*shape[:tiled_axis], (length + shortfall) // tile_size, tile_size, *inner_shape)
    # The axes that the second pass reduces go first, so that the result's axes are innermost among the partials.
    outer_axes, tile_axes = range(result_rank, tiled_axis + 1), range(tiled_axis + 1, len(tiled_shape))
    permutation = [*outer_axes, *range(result_rank), *tile_axes]
    tiles = [
        transpose(reshape(builders.pad(x, init_value, paddings), tiled_shape), permutation)
        for x, init_value in zip(operands, init_values, strict=True)
    ]
    partials = builders.reduce(tiles, init_values, len(tile_axes), combine)
    return reduce(partials, init_values, range(len(outer_axes)), combine)


def identity_of(function: str, dtype: DType) -> Tensor:
    """Returns the identity element of a scalar function, which a reduction starts from."""
    low, high = limits(dtype)
    return constant({"add": 0, "or": 0, "multiply": 1, "and": 1, "maximum": low, "minimum": high}[function], dtype)


def reduce_with(function: str, x: Tensor, axes: Sequence[int], keep_dims: bool = False) -> Tensor:
    """Reduces `x` along `axes` with a scalar function such as `add`. Narrow floats accumulate in f32."""
    wide = widen(x)
    (result,) = reduce([wide], [identity_of(function, wide.dtype)], axes, lambda a, b: apply(function, a, b))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)] if keep_dims else result.shape
    return reshape(convert(result, x.dtype), shape)


def reduce_mean(x: Tensor, axes: Sequence[int], keep_dims: bool = False) -> Tensor:
    wide = convert(x, I64) if is_integer(x.dtype) else widen(x)
    total = reduce_with("add", wide, axes, keep_dims)
    return convert(total / math.prod(x.shape[axis] for axis in axes), x.dtype)


def arg_extremum(x: Tensor, axis: int, is_max: bool) -> Tensor:
    """Returns the argmax or the argmin along an axis. The first index wins a tie."""

    def keep_best(best: Tensor, best_index: Tensor, value: Tensor, index: Tensor) -> list[Tensor]:
        is_better = value > best if is_max else value < best
        wins = is_better | (value.equals(best) & (index < best_index))
        return [where(wins, value, best), where(wins, index, best_index)]

    init_values = [identity_of("maximum" if is_max else "minimum", x.dtype), constant(0, I64)]
    _, indices = reduce([x, iota(x.shape, axis, I64)], init_values, [axis], keep_best)
    return indices
