"""Works out the shapes that the twin ops of the tensor and memref dialects give."""

import math
from collections.abc import Sequence

from ir.builtin.types import Type
from kernels.algebra.affine import Index, mixed_indices, static
from kernels.primitives.dtypes import Shape, ShapeError
from kernels.primitives.tensor import Tensor, checked_shape

Reassociation = Sequence[Sequence[int]]  # Each group lists the axes of the wider shape that make one of the narrower.


def ranked_shape(type: Type) -> Sequence[int | None]:
    if type.shape is None:
        raise ShapeError("its result must be ranked")
    return type.shape


def sizes_of(type: Type, dynamic_sizes: Sequence[Index]) -> Shape:
    """Returns a type's shape, with the given sizes in the place of each `?`."""
    stated = ranked_shape(type)
    if stated.count(None) != len(dynamic_sizes):
        raise ShapeError(f"its type has {stated.count(None)} dynamic sizes, but it is given {len(dynamic_sizes)}")
    given = map(static, dynamic_sizes)
    return checked_shape([next(given) if size is None else size for size in stated])


def kept_axes(static_sizes: Sequence[int], type: Type) -> list[int]:
    """Returns the axes that a slice keeps in a type of lower rank. Any axis of size 1 is as good as another."""
    stated, kept = ranked_shape(type), list[int]()
    for axis, size in enumerate(static_sizes):
        is_wanted = len(kept) < len(stated) and stated[len(kept)] == 1
        if size != 1 or is_wanted or len(stated) == len(static_sizes):
            kept.append(axis)
    if len(kept) != len(stated):
        raise ShapeError(f"its sizes do not give {type} when axes of size 1 are dropped")
    return kept


def collapsed(shape: Sequence[int], reassociation: Reassociation) -> Shape:
    """Returns the size of each group. With no groups, every axis must have size 1."""
    axes = [axis for group in reassociation for axis in group]
    is_whole = axes == list(range(len(shape))) if reassociation else math.prod(shape) == 1
    if not is_whole or not all(reassociation):
        raise ShapeError(f"{reassociation} does not group the axes of {list(shape)} in order")
    return tuple(math.prod(shape[axis] for axis in group) for group in reassociation)


def expanded(
    shape: Shape, reassociation: Reassociation, type: Type, static_sizes: Sequence[int], sizes: Sequence[Tensor]
) -> Shape:
    """Returns the shape that `expand_shape` gives. An older syntax has no sizes, and at most one `?` in each group."""
    if static_sizes:
        result = list(map(static, mixed_indices([static_sizes], sizes)[0]))
    else:
        stated = ranked_shape(type)
        result = [1 if size is None else size for size in stated]
        for group, size, known in zip(reassociation, shape, collapsed(result, reassociation), strict=False):
            for axis in group:
                if stated[axis] is None and known:
                    result[axis] = size // known
    if collapsed(result, reassociation) != shape:
        raise ShapeError(f"the shape {list(shape)} cannot be expanded to {result}")
    return checked_shape(result)
