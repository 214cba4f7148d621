"""Sorts and searches along one axis."""

from collections.abc import Sequence

from kernels.algebra.arrays import (
    convert,
    expand_dims,
    full,
    iota,
    move_axis,
    pad_or_truncate,
    reduce_with,
    slice_in_dim,
    where,
)
from kernels.algebra.bits import total_order_key
from kernels.algebra.indexing import overwrite
from kernels.algebra.iteration import repeat
from kernels.algebra.scans import cumulative, shift
from kernels.primitives.builders import (
    Combiner,
    apply,
    arange,
    constant,
    materialize,
    on_elements,
    put,
    reshape,
    take,
)
from kernels.primitives.dtypes import I64, ShapeError, is_float
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize


def sort(operands: Sequence[Tensor], axis: int, comparator: Combiner) -> list[Tensor]:
    """Sorts tensors together and stably, with a bitonic network over their indices.

    As in `stablehlo.sort`, the comparator takes two elements of the first operand, then two of the second, and so on.
    """
    operands = [materialize(move_axis(x, axis, x.rank - 1)) for x in operands]
    *batch_shape, length = operands[0].shape
    if length < 2 or not operands[0].size:
        return [move_axis(x, x.rank - 1, axis) for x in operands]
    stage_count = (length - 1).bit_length()
    row_count, padded_length = operands[0].size // length, 1 << stage_count
    row, position = iota((row_count, padded_length), 0, I64), iota((row_count, padded_length), 1, I64)
    passes = [(1 << stage, 1 << step) for stage in range(1, stage_count + 1) for step in reversed(range(stage))]
    block_sizes, distances = (constant(column, I64) for column in zip(*passes, strict=True))

    def exchange(number: Tensor, permutation: Tensor) -> list[Tensor]:
        block_size, distance = take(block_sizes, number), take(distances, number)
        partner = take(permutation, row * padded_length + apply("xor", position, distance))
        # A pair swaps only if its later element is strictly less, which makes the sort stable.
        earlier, later = apply("minimum", permutation, partner), apply("maximum", permutation, partner)
        pair_offsets = [row * length + apply("minimum", index, length - 1) for index in (later, earlier)]
        arguments = [take(x, offsets) for x in operands for offsets in pair_offsets]
        later_is_less = on_elements(comparator, arguments) & (later < length)  # The padding stays last.
        is_lower_half, is_ascending = (position & distance).equals(0), (position & block_size).equals(0)
        takes_lesser = is_lower_half.equals(is_ascending)
        return [where(takes_lesser.equals(later_is_less), later, earlier)]

    (permutation,) = repeat(len(passes), [materialize(position)], exchange)
    offsets = reshape(slice_in_dim(row * length + permutation, 1, range(length)), (*batch_shape, length))
    return [move_axis(take(x, offsets), x.rank - 1, axis) for x in operands]


def depends_on_tie_order(x: Tensor, results: Sequence[Tensor], axis: int, comparator: Combiner) -> Tensor:
    """Marks the elements of `x`, one of a sort's `results`, that would change if two adjacent ties swapped."""
    length = x.shape[axis]
    if length < 2:
        return constant(False)
    earlier, later = range(length - 1), range(1, length)
    arguments = [slice_in_dim(result, axis, span) for result in results for span in (earlier, later)]
    is_tie = ~on_elements(comparator, arguments)
    a, b = slice_in_dim(x, axis, earlier), slice_in_dim(x, axis, later)
    differs = ~a.equals(b) & (a.equals(a) | b.equals(b))  # Two NaNs do not differ.
    swaps_with_next = pad_or_truncate(is_tie & differs, axis, length)
    return swaps_with_next | shift(swaps_with_next, axis, 1, constant(False))


def sort_key(x: Tensor) -> Tensor:
    """Returns keys whose order is total, even among NaNs and signed zeros."""
    return total_order_key(x) if is_float(x.dtype) else x


def top_k(x: Tensor, k: int, largest: bool = True) -> list[Tensor]:
    """Returns the `k` largest or smallest values along the last axis, and their indices."""

    def comparator(a: Tensor, b: Tensor, *_: Tensor) -> Tensor:
        return sort_key(a) > sort_key(b) if largest else sort_key(a) < sort_key(b)

    axis = x.rank - 1
    if not 0 <= k <= x.shape[axis]:
        raise ShapeError(f"{x} has no top {k}")
    values_and_indices = sort([x, iota(x.shape, axis, I64)], axis, comparator)
    return [slice_in_dim(result, axis, range(k)) for result in values_and_indices]


def nonzero(mask: Tensor) -> Tensor:
    """Returns the indices at which a vector is true. Their number is concretized, as it is the result's shape."""
    ones = convert(mask, I64)
    count = int(concretize(reduce_with("add", ones, [0])))
    result = full([count], 0, I64)
    if not count:
        return result
    destinations = where(mask, cumulative("add", ones, 0, exclusive=True), -1)
    return put(result, expand_dims(destinations, 0), expand_dims(arange(mask.size, I64), 0), overwrite)


def search_sorted(sorted_rows: Tensor, values: Tensor, inclusive: bool) -> Tensor:
    """Counts, for each of [..., m] values, the row's [..., n] elements that are less or, if inclusive, no greater."""
    elements, queries = expand_dims(sorted_rows, sorted_rows.rank - 1), expand_dims(values, values.rank)
    is_below = ~(queries < elements) if inclusive else elements < queries
    return reduce_with("add", convert(is_below, I64), [is_below.rank - 1])
