"""Relates the operands of a structured op to its iteration space.

A tensor "over the space" has an axis for each loop, whose size is 1 if its elements are the same all along that loop.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ir.builtin.affine import AffineBinaryExpr, AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineOperator
from ir.builtin.attributes import Attribute
from kernels.algebra.affine import as_tensor, evaluate, linear
from kernels.primitives.builders import arange, reshape, restride, take
from kernels.primitives.dtypes import I64, Shape, ShapeError, row_major
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize


class LinearIndex(NamedTuple):
    """A LinearIndex is `offset` plus each loop's index times its coefficient, which is not 0."""

    coefficients: dict[int, int]
    offset: int


def _linear_index(expression: AffineExpr) -> LinearIndex | None:
    match expression:
        case AffineConstantExpr(value):
            return LinearIndex({}, value)
        case AffineDimExpr(position):
            return LinearIndex({position: 1}, 0)
        case AffineBinaryExpr(AffineOperator.ADD | AffineOperator.MUL as operator, lhs, rhs):
            a, b = _linear_index(lhs), _linear_index(rhs)
            if a is None or b is None or (operator is AffineOperator.MUL and a.coefficients and b.coefficients):
                return None
            a_scale, b_scale = (b.offset, a.offset) if operator is AffineOperator.MUL else (1, 1)
            sums = {
                loop: a.coefficients.get(loop, 0) * a_scale + b.coefficients.get(loop, 0) * b_scale
                for loop in a.coefficients | b.coefficients
            }
            offset = a.offset * b.offset if operator is AffineOperator.MUL else a.offset + b.offset
            return LinearIndex({loop: total for loop, total in sums.items() if total}, offset)
    return None


class Indexing:
    """An Indexing is an operand's indexing map, with what follows from it."""

    def __init__(self, map: AffineMap) -> None:
        if map.symbol_count:
            raise ShapeError(f"the indexing map {map} has symbols")
        self.map = map
        indices = [_linear_index(result) for result in map.results]
        linear_indices = [index for index in indices if index]
        self.linear = linear_indices if len(linear_indices) == len(indices) else None
        # This holds the loop that indexes each axis as it is, or else None.
        self.loops = [result.position if isinstance(result, AffineDimExpr) else None for result in map.results]
        self.is_identity = self.loops == list(range(map.dim_count))
        # Two iterations that differ along one of these loops never meet at an element.
        self.separating = {
            loop for index in linear_indices if len(index.coefficients) == 1 for loop in index.coefficients
        }

    def covers(self, shape: Shape) -> bool:
        """Says whether it only permutes some loops, and so reaches every element of an operand of this shape."""
        loops = [loop for loop in self.loops if loop is not None]
        others = [
            (result, size)
            for result, size, loop in zip(self.map.results, shape, self.loops, strict=True)
            if loop is None
        ]
        return len(set(loops)) == len(loops) and all(other == (AffineConstantExpr(0), 1) for other in others)


@lru_cache(maxsize=1024)
def parse_indexings(text: str) -> tuple[Indexing, ...]:
    """Parses an `indexing_maps` attribute."""
    maps = Attribute(text).elements
    if maps is None:
        raise ShapeError("its indexing_maps are not an array")
    return tuple(_parse_indexing(map.text) for map in maps)


@lru_cache(maxsize=1024)
def _parse_indexing(text: str) -> Indexing:
    try:
        return Indexing(AffineMap.parse(text))
    except ValueError as error:
        raise ShapeError(f"{text} is no indexing map: {error}") from None


class IterationSpace:
    """An IterationSpace has the trip count of each loop, which it takes from an axis that the loop indexes."""

    def __init__(self, indexings: Sequence[Indexing], shapes: Sequence[Shape]) -> None:
        if len(indexings) != len(shapes) or len({indexing.map.dim_count for indexing in indexings}) != 1:
            raise ShapeError(f"it needs an indexing map over the same loops for each of its {len(shapes)} operands")
        sizes: dict[int, int] = {}
        for indexing, shape in zip(indexings, shapes, strict=True):
            if len(indexing.loops) != len(shape):
                raise ShapeError(f"{indexing.map} cannot index an operand of shape {list(shape)}")
            for loop, size in zip(indexing.loops, shape, strict=True):
                if loop is not None and sizes.setdefault(loop, size) != size:
                    raise ShapeError(f"its operands give loop {loop} the sizes {sizes[loop]} and {size}")
        self.rank = indexings[0].map.dim_count
        if unbounded := [loop for loop in range(self.rank) if loop not in sizes]:
            raise ShapeError(f"no operand gives the size of loop {unbounded[0]}")
        self.sizes = tuple(sizes[loop] for loop in range(self.rank))
        self.is_empty = not math.prod(self.sizes)
        for indexing, shape in zip(indexings, shapes, strict=True):
            if None in indexing.loops and not self.is_empty:
                self._check_bounds(indexing, shape)

    def _check_bounds(self, indexing: Indexing, shape: Shape) -> None:
        for axis, size in enumerate(shape):
            if indexing.linear:
                coefficients, offset = indexing.linear[axis]
                extents = [(self.sizes[loop] - 1) * coefficient for loop, coefficient in coefficients.items()]
                low = offset + sum(extent for extent in extents if extent < 0)
                high = offset + sum(extent for extent in extents if extent > 0)
            else:
                indices = concretize(as_tensor(evaluate(indexing.map.results[axis], self.indices())))
                low, high = indices.min(), indices.max()
            if low < 0 or high >= size:
                index = low if low < 0 else high
                raise ShapeError(f"{indexing.map} reaches index {index} on axis {axis} of the shape {list(shape)}")

    def index(self, loop: int) -> Tensor:
        """Returns a loop's index over the space."""
        return reshape(arange(self.sizes[loop], I64), [size if k == loop else 1 for k, size in enumerate(self.sizes)])

    def indices(self) -> list[Tensor]:
        return [self.index(loop) for loop in range(self.rank)]

    def view(self, x: Tensor, indexing: Indexing) -> Tensor:
        """Returns an operand's elements over the space."""
        if indexing.is_identity:
            return x
        if indexing.linear is None:
            indices = [evaluate(result, self.indices()) for result in indexing.map.results]
            offsets = as_tensor(linear(indices, row_major(x.shape)))
            return take(x, self.over_space(offsets))
        shape, strides, start = [1] * self.rank, [0] * self.rank, 0
        for (coefficients, offset), stride in zip(indexing.linear, row_major(x.shape), strict=True):
            start += offset * stride
            for loop, coefficient in coefficients.items():
                shape[loop] = self.sizes[loop]
                strides[loop] += coefficient * stride
        return restride(x, shape, strides, start)

    def over_space(self, x: Tensor) -> Tensor:
        """Gives a single element an axis for each loop. Any other tensor has those already."""
        return reshape(x, [1] * self.rank) if x.size == 1 else x

    def arrange(self, x: Tensor, loops: Sequence[int | None], x_loops: Sequence[int] | None = None) -> Tensor:
        """Broadcasts and transposes `x` so that its axes run along `loops`, where None stands for an axis of size 1.

        The axes of `x` run along `x_loops`, or else it is over the space. Along any other loop, it gives the last.
        """
        if x_loops is None and x.shape == self.sizes and list(loops) == list(range(self.rank)):
            return x
        axes = zip(range(x.rank) if x_loops is None else x_loops, x.shape, row_major(x.shape), strict=True)
        strides: dict[int | None, int] = {loop: stride for loop, size, stride in axes if size > 1}
        last = sum((self.sizes[loop] - 1) * strides.get(loop, 0) for loop in range(self.rank) if loop not in loops)
        shape = [1 if loop is None else self.sizes[loop] for loop in loops]
        return restride(x, shape, [strides.get(loop, 0) for loop in loops], last)

    def slides(self, indexing: Indexing) -> bool:
        """Says whether several loops move along one axis of an operand, as those of a convolution do."""
        return any(sum(self.sizes[loop] > 1 for loop in index.coefficients) > 1 for index in indexing.linear or ())

    def repeating_loops(self, indexing: Indexing) -> list[int]:
        """Returns the loops along which an operand's element may be met again. For an output, they are reduced."""
        return [loop for loop, size in enumerate(self.sizes) if size > 1 and loop not in indexing.separating]
