"""Conversions, views and reductions."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from kernels.primitives import builders
from kernels.primitives.builders import (
    Combiner,
    Padding,
    apply,
    broadcast_in_dim,
    constant,
    reshape,
    restride,
    row_major,
)
from kernels.primitives.scalars import working_type
from kernels.primitives.tensor import I64, DType, Operand, Shape, ShapeError, Tensor, is_float, is_integer, limits
from kernels.reference.concretize import concretize

_LONGEST_RUN = 2048  # elements that one accumulator takes in a row; more would lose accuracy and parallelism


def integers(x: Tensor) -> list[int]:
    return [int(item) for item in concretize(x).reshape(-1)]


def integer(x: Tensor) -> int:
    if x.size != 1:
        raise ShapeError(f"expected one number, found {x}")
    return integers(x)[0]


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        raise ShapeError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast") from None


def axis_in(axis: int | Tensor, rank: int) -> int:
    number = integer(builders.as_index(axis, rank)) if isinstance(axis, Tensor) else axis
    if not -rank <= number < rank:
        raise ShapeError(f"there is no axis {number} at rank {rank}")
    return number % rank


def convert(x: Tensor, dtype: DType) -> Tensor:
    """A complex number loses its imaginary part on the way to a real type."""
    if x.dtype == dtype:
        return x
    if dtype.kind == "c":
        return builders.join_parts(*(convert(part, np.finfo(dtype).dtype) for part in builders.parts(x)))
    return convert(builders.parts(x)[0], dtype) if x.dtype.kind == "c" else apply("convert", x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    """A narrow float as f32, in which sums are accumulated."""
    return convert(x, working_type(x.dtype)) if is_float(x.dtype) else x


def where(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    return apply("select", condition, chosen, other)


def clamp(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return apply("minimum", apply("maximum", x, low), high)


def full(shape: Sequence[int], value: float, dtype: DType) -> Tensor:
    return builders.broadcast_to(constant(value, dtype), shape)


def iota(shape: Sequence[int], axis: int, dtype: DType) -> Tensor:
    axis = axis_in(axis, len(shape))
    return broadcast_in_dim(builders.arange(shape[axis], dtype), shape, [axis])


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    if sorted(order) != list(range(x.rank)):
        raise ShapeError(f"{list(order)} is not a permutation of the axes of {x}")
    steps = row_major(x.shape)
    return restride(x, [x.shape[axis] for axis in order], [steps[axis] for axis in order])


def sliced(x: Tensor, ranges: Sequence[range]) -> Tensor:
    if len(ranges) != x.rank:
        raise ShapeError(f"{x} cannot be sliced along {len(ranges)} axes")
    for span, size in zip(ranges, x.shape, strict=True):
        if span and not (0 <= span[0] < size and 0 <= span[-1] < size):
            raise ShapeError(f"the slice {span.start}:{span.stop} reaches outside {x}")
    steps = list(zip(ranges, row_major(x.shape), strict=True))
    return restride(x, list(map(len, ranges)), [r.step * s for r, s in steps], sum(r.start * s for r, s in steps))


def sliced_along(x: Tensor, axis: int, span: range) -> Tensor:
    return sliced(x, [span if k == axis else range(size) for k, size in enumerate(x.shape)])


def reverse(x: Tensor, axes: Sequence[int]) -> Tensor:
    if len(set(axes) & set(range(x.rank))) != len(axes):
        raise ShapeError(f"{list(axes)} are not distinct axes of {x}")
    return sliced(x, [range(size)[:: -1 if axis in axes else 1] for axis, size in enumerate(x.shape)])


def expand(x: Tensor, axis: int) -> Tensor:
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def squeeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    if any(x.shape[axis] != 1 for axis in axes):
        raise ShapeError(f"axes {list(axes)} of {x} do not all have size 1")
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def reduce(xs: Sequence[Tensor], initials: Sequence[Tensor], axes: Sequence[int], combine: Combiner) -> list[Tensor]:
    kept = [axis for axis in range(xs[0].rank) if axis not in axes]
    xs = [transpose(x, [*kept, *sorted(axes)]) for x in xs]
    shape, count = xs[0].shape, len(kept)
    if math.prod(shape[count:]) <= _LONGEST_RUN:
        return builders.reduce(xs, initials, len(axes), combine)
    # One axis is cut into runs. Each starts from the initial value, which StableHLO allows.
    cut = max(axis for axis in range(count, len(shape)) if math.prod(shape[axis:]) > _LONGEST_RUN // 2)
    most = _LONGEST_RUN // 2 // math.prod(shape[cut + 1 :])
    run = next((size for size in range(most, most // 4, -1) if shape[cut] % size == 0), most)
    paddings = [Padding(0, -size % run * (axis == cut)) for axis, size in enumerate(shape)]
    sizes = (*shape[:cut], -(-shape[cut] // run), run, *shape[cut + 1 :])
    order = [*range(count, cut + 1), *range(count), *range(cut + 1, len(sizes))]  # results stay the innermost
    runs = [
        transpose(reshape(builders.pad(x, fill, paddings), sizes), order) for x, fill in zip(xs, initials, strict=True)
    ]
    return reduce(builders.reduce(runs, initials, len(shape) - cut, combine), initials, range(cut + 1 - count), combine)


def identity_of(function: str, dtype: DType) -> Tensor:
    low, high = limits(dtype)
    return constant({"add": 0, "or": 0, "multiply": 1, "and": 1, "maximum": low, "minimum": high}[function], dtype)


def fold(function: str, x: Tensor, axes: Sequence[int], keep_dims: bool = False) -> Tensor:
    """Reduce with one of the scalar functions."""
    wide = widened(x)
    (result,) = reduce([wide], [identity_of(function, wide.dtype)], axes, lambda a, b: apply(function, a, b))
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)] if keep_dims else result.shape
    return reshape(convert(result, x.dtype), shape)


def move_axis(x: Tensor, axis: int, to: int) -> Tensor:
    others = [k for k in range(x.rank) if k != axis]
    return transpose(x, [*others[:to], axis, *others[to:]])


def stack(xs: Sequence[Tensor], axis: int) -> Tensor:
    return builders.concatenate([expand(x, axis) for x in xs], axis)


def split(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise ShapeError(f"axis {axis} of {x} cannot be split into {list(sizes)}")
    return [sliced_along(x, axis, range(*bounds)) for bounds in pairwise(accumulate(sizes, initial=0))]


def unstack(x: Tensor, axis: int) -> list[Tensor]:
    return [squeeze(part, [axis]) for part in split(x, axis, [1] * x.shape[axis])]


def fitted(x: Tensor, axis: int, length: int) -> Tensor:
    """Cut short along an axis, or padded with zeros."""
    paddings = [Padding(0, length - size if k == axis else 0) for k, size in enumerate(x.shape)]
    return builders.pad(x, constant(0, x.dtype), paddings)


def average(x: Tensor, axes: Sequence[int], keep_dims: bool = False) -> Tensor:
    wide = convert(x, I64) if is_integer(x.dtype) else widened(x)
    return convert(fold("add", wide, axes, keep_dims) / math.prod(x.shape[axis] for axis in axes), x.dtype)


def position_of_extreme(x: Tensor, axis: int, is_max: bool) -> Tensor:
    """The first, where several tie."""

    def better(best: Tensor, at: Tensor, value: Tensor, position: Tensor) -> list[Tensor]:
        wins = (value > best if is_max else value < best) | (value.equals(best) & (position < at))
        return [where(wins, value, best), where(wins, position, at)]

    initials = [identity_of("maximum" if is_max else "minimum", x.dtype), constant(0, I64)]
    return reduce([x, iota(x.shape, axis, I64)], initials, [axis], better)[1]
