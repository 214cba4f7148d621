"""Chooses the sizes and ranks to try where the IR leaves them open."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations
from typing import Any

from explorer.checking.tracing.inputs import SharedInputs, Sizes
from explorer.checking.tracing.paths import Subject

_UNEQUAL = (5, 4, 2, 3)
FIRST = Sizes(_UNEQUAL)
_RANKS = (2, 1, 3, 4, 0, 5)
_LARGEST = 1 << 17  # No larger size is tried, even if a constant names it.
_MOST_FROM_TYPES = 16
_LARGEST_SIDE = 64  # A number in a meaning is tried on all axes at once up to this.


def starting_sizes(subject: Subject, inputs: SharedInputs) -> Iterator[Sizes]:
    """Yields sizes that the original is likely to accept. `inputs` says what was open on a first attempt."""
    ranks = _RANKS if inputs.unranked else _RANKS[:1]
    stated = dict.fromkeys(size for shape in subject.shapes for size in shape)
    for pattern in (_UNEQUAL, (3,)):
        yield from (Sizes(pattern, rank) for rank in ranks)
    yield from (Sizes(shape, len(shape)) for shape in subject.shapes[:6] if shape)
    for size in dict.fromkeys([2, 1, *list(stated)[:8], 4, 6, 8, 12, 16, *subject.counts.stated[:6]]):
        yield from (Sizes((size,), rank) for rank in ranks if 0 < size <= _LARGEST)
    yield from islice(_as_some_type_says(subject, inputs), _MOST_FROM_TYPES)


def _as_some_type_says(subject: Subject, inputs: SharedInputs) -> Iterator[Sizes]:
    """Yields sizes at which one input has the shape of a type on either side, and the others have room for it."""
    types = (value.type for side in subject.sides for op in side.reached for value in op.results)
    for shape in dict.fromkeys(type.shape for type in types if type.shape and any(type.shape)):
        room = 2 * max(filter(None, shape)) + 4
        for role, stated in inputs.stated.items():
            if stated and len(stated) == len(shape) and None in stated and room <= _LARGEST_SIDE:
                yield Sizes((room,), axes={(role, axis): size or 2 for axis, size in enumerate(shape)})


def variations(subject: Subject, inputs: SharedInputs) -> Iterator[Sizes]:
    """Yields departures from sizes that the original accepts, those that find the most first."""
    sizes, axes = inputs.sizes, list(inputs.open_axes)
    yield from (sizes._replace(pattern=pattern) for pattern in ((1,), _UNEQUAL, (2,), (3,), (17,)))
    if inputs.unranked:
        yield from (sizes._replace(rank=rank, pattern=pattern) for pattern in (_UNEQUAL, (3,)) for rank in _RANKS)
    yield from (sizes._replace(axes={axis: size}) for size in (1, 7) for axis in axes[:8])
    yield from _for_code(sizes, axes, subject.counts.in_code)
    stated = dict.fromkeys([*subject.counts.stated, *(size for shape in subject.shapes for size in shape)])
    near = (size + step for size in stated for step in (1, 0, -1))
    for size in islice((size for size in dict.fromkeys([0, *near, 33, 70, 300]) if 0 <= size <= _LARGEST), 40):
        # With every axis long, a tensor of several would be huge. So like axes of all the inputs grow together.
        if size > 8 or size == 0:
            ranks = {role: len(each.tensor.shape) for role, each in inputs.by_role.items()}
            for from_last in (1, 2, 3, 4):
                grown = [(role, axis) for role, axis in axes if axis == ranks[role] - from_last]
                yield sizes._replace(axes=dict.fromkeys(grown, size))
        yield sizes._replace(pattern=(size,))
    if len(inputs.by_role) > 1:
        for role in inputs.unranked[:4]:
            yield from (sizes._replace(ranks={role: rank}) for rank in _RANKS[:5])
    yield from (sizes._replace(axes=dict.fromkeys(pair, 7)) for pair in islice(combinations(axes, 2), 15))
    if subject.counts.reads_sizes:
        yield from _for_arithmetic(sizes, subject.counts.stated[:4])


def _for_code(sizes: Sizes, axes: Sequence[Any], counts: Sequence[int]) -> Iterator[Sizes]:
    """Yields sizes at and past each number in a meaning, which may compare it with any axis or with their product."""
    for size in (count + step for count in sorted(counts) for step in (0, 1) if count <= _LARGEST):
        if size <= _LARGEST_SIDE:
            yield sizes._replace(pattern=(size,))
        for position in dict.fromkeys(position for _, position in axes):
            yield sizes._replace(pattern=(1,), axes={axis: size for axis in axes if axis[1] == position})
        yield from (sizes._replace(pattern=(1,), axes={axis: size}) for axis in axes[:4])


def _for_arithmetic(sizes: Sizes, counts: Sequence[int]) -> Iterator[Sizes]:
    """Yields sizes for a program that computes with them, and so may hinge on a remainder, a square or a pair."""
    small = [n for n in counts if n <= 64]
    yield from (sizes._replace(pattern=pair) for pair in permutations(small, 2))
    derived = [size for n in counts for size in (math.isqrt(n) + 1, 2 * n, 2 * n + 2, 3 * n + 1)]
    yield from (sizes._replace(pattern=(size,)) for size in (*derived, *range(4, 37)) if size <= _LARGEST)


def shapes_at(sizes: Sizes, inputs: SharedInputs) -> tuple[tuple[int, ...], ...]:
    """Returns the shapes that the inputs would have, so that sizes which come to the same are tried once."""
    return tuple(sizes.shape(role, stated) for role, stated in inputs.stated.items())
