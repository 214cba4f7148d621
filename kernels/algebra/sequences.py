"""Along one axis: running totals, sorting, and picking by position."""

from collections.abc import Sequence

import numpy as np

from kernels.algebra.arrays import (
    convert,
    expand,
    fitted,
    fold,
    full,
    identity_of,
    iota,
    move_axis,
    sliced_along,
    where,
    widened,
)
from kernels.algebra.bits import total_order_key
from kernels.algebra.indexing import gather_along
from kernels.primitives.builders import (
    Combiner,
    Padding,
    apply,
    arange,
    constant,
    materialize,
    on_elements,
    pad,
    put,
    reshape,
    step_numbers,
    take,
)
from kernels.primitives.tensor import I64, ShapeError, Tensor, is_float
from kernels.reference.concretize import concretize


def shifted(x: Tensor, axis: int, distance: int, fill: Tensor) -> Tensor:
    """Toward the end of the axis or, if negative, toward its start."""
    return pad(x, fill, [Padding(distance, -distance) if k == axis else Padding(0, 0) for k in range(x.rank)])


def running(
    combine: Combiner, x: Tensor, axis: int, identity: Tensor, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """In rounds that each reach twice as far."""
    direction = -1 if reverse else 1
    total = shifted(x, axis, direction, identity) if exclusive else x
    for round in range(max(x.shape[axis] - 1, 0).bit_length()):
        combined = combine(shifted(total, axis, direction << round, identity), total)
        assert isinstance(combined, Tensor)
        total = materialize(combined)
    return total


def running_total(function: str, x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    wide = widened(x)
    total = running(
        lambda a, b: apply(function, a, b), wide, axis, identity_of(function, wide.dtype), exclusive, reverse
    )
    return convert(total, x.dtype)


def sort(xs: Sequence[Tensor], axis: int, precedes: Combiner) -> list[Tensor]:
    """Stable, by a bitonic network over positions. `precedes` takes two elements of each tensor in turn."""
    xs = [materialize(move_axis(x, axis, x.rank - 1)) for x in xs]
    *batch, length = xs[0].shape
    levels = max(length - 1, 0).bit_length() if xs[0].size else 0
    rows, padded = xs[0].size // max(length, 1), 1 << levels
    row, place = iota((rows, padded), 0, I64), iota((rows, padded), 1, I64)
    order = materialize(place)
    for level in range(1, levels + 1):
        for distance in reversed(range(level)):
            run, gap = step_numbers(1 << level, 1 << distance)
            other = take(order, row * padded + apply("xor", place, gap))
            first, second = apply("minimum", order, other), apply("maximum", order, other)
            pairs = [take(x, row * length + apply("minimum", at, length - 1)) for x in xs for at in (second, first)]
            is_reversed = on_elements(precedes, pairs) & (second < length)  # padding stays last
            wants_least = (place & gap).equals(0).equals((place & run).equals(0))
            order = materialize(where(wants_least.equals(is_reversed), second, first))
    if not levels:
        return [move_axis(x, x.rank - 1, axis) for x in xs]
    offsets = reshape(sliced_along(row * length + order, 1, range(length)), (*batch, length))
    return [move_axis(take(x, offsets), x.rank - 1, axis) for x in xs]


def could_swap(x: Tensor, ordered: Sequence[Tensor], axis: int, precedes: Combiner) -> Tensor:
    """Says where `x`, one of some sorted tensors, would change if an element swapped with a neighbour that it ties."""
    length = x.shape[axis]
    if length < 2:
        return constant(False)
    earlier, later = range(length - 1), range(1, length)
    pairs = [sliced_along(part, axis, span) for part in ordered for span in (earlier, later)]
    a, b = sliced_along(x, axis, earlier), sliced_along(x, axis, later)
    are_unlike = ~a.equals(b) & (a.equals(a) | b.equals(b))
    swaps = fitted(~on_elements(precedes, pairs) & are_unlike, axis, length)
    return swaps | shifted(swaps, axis, 1, constant(False))


def sort_key(x: Tensor) -> Tensor:
    return total_order_key(x) if is_float(x.dtype) else x


def top_k(x: Tensor, k: int, largest: bool = True) -> list[Tensor]:
    """The values and their positions along the last axis."""

    def precedes(a: Tensor, b: Tensor, *_: Tensor) -> Tensor:
        return sort_key(a) > sort_key(b) if largest else sort_key(a) < sort_key(b)

    last = x.rank - 1
    if not 0 <= k <= x.shape[last]:
        raise ShapeError(f"{x} has no top {k}")
    return [sliced_along(part, last, range(k)) for part in sort([x, iota(x.shape, last, I64)], last, precedes)]


def positions_of(mask: Tensor) -> Tensor:
    """Where a vector is true. How many there are must be known on the host."""
    counts = convert(mask, I64)
    total = int(concretize(fold("add", counts, [0])))
    slots = where(mask, running_total("add", counts, 0, exclusive=True), -1)
    return (
        put(full([total], 0, I64), expand(slots, 0), expand(arange(mask.size, I64), 0), lambda old, new: new)
        if total
        else full([0], 0, I64)
    )


def pick(x: Tensor, axis: int, positions: Sequence[int] | np.ndarray) -> Tensor:
    """By positions that follow from shapes alone."""
    return gather_along(x, constant(np.array(positions), I64), axis)


def count_below(sorted_rows: Tensor, values: Tensor, inclusive: bool) -> Tensor:
    """For each of [..., m] values, how many of the row's [..., n] elements are less or, if inclusive, no greater."""
    elements, limits = expand(sorted_rows, sorted_rows.rank - 1), expand(values, values.rank)
    is_below = ~(limits < elements) if inclusive else elements < limits
    return fold("add", convert(is_below, I64), [is_below.rank - 1])
