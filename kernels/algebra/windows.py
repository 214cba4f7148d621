"""Builds sliding windows as strided views, and pooling on top of them.

A window is a list with one `WindowDimension` for each axis, as in XLA.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kernels.algebra.arrays import convert, full, identity_of, reduce, reduce_with, where, widen
from kernels.algebra.indexing import flat_offsets, scatter_flat
from kernels.primitives.builders import Combiner, Padding, broadcast_to, constant, on_elements, pad, restride
from kernels.primitives.dtypes import I64, DType, ShapeError, row_major
from kernels.primitives.tensor import Tensor


class WindowDimension(NamedTuple):
    """A WindowDimension says how a window slides along one axis. The default one leaves the axis as it is."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: Padding = Padding(0, 0)

    def output_size(self, input_size: int) -> int:
        """Returns the number of positions at which the window fits along an axis."""
        low, high, interior = self.padding
        padded_size = low + input_size + max(input_size - 1, 0) * interior + high
        dilated_size = (self.size - 1) * self.dilation + 1
        return max(0, (padded_size - dilated_size) // self.stride + 1)


def per_dimension(attribute: Sequence[int] | None, rank: int, default: int = 1) -> list[int]:
    """Expands one of StableHLO's window attributes, which may be absent or a splat, to an entry for each axis."""
    if attribute is None:
        return [default] * rank
    if np.size(attribute) not in (1, rank):
        raise ShapeError(f"{np.asarray(attribute).tolist()} does not have {rank} entries")
    entries: list[int] = np.broadcast_to(attribute, rank).tolist()
    return entries


def hlo_paddings(padding: Any, base_dilations: Sequence[int]) -> list[Padding]:
    """Combines StableHLO's `padding` attribute with the base dilations, which are interior padding."""
    rank = len(base_dilations)
    if np.ndim(padding) == 2 and np.shape(padding) != (rank, 2):
        raise ShapeError(f"its padding does not have {rank} pairs")
    pairs = np.broadcast_to(0 if padding is None else padding, (rank, 2)).tolist()
    return [Padding(low, high, dilation - 1) for (low, high), dilation in zip(pairs, base_dilations, strict=True)]


def tf_window(
    shape: Sequence[int],
    sizes: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
) -> list[WindowDimension]:
    """Builds a window over `shape` from TensorFlow's attributes. `padding` is SAME, VALID or EXPLICIT."""
    if not len(shape) == len(sizes) == len(strides) == len(dilations) or any(stride < 1 for stride in strides):
        raise ShapeError(f"a window of {list(sizes)} cannot slide over {list(shape)} by {list(strides)}")
    if padding == "EXPLICIT" and len(explicit_paddings) != 2 * len(shape):
        raise ShapeError(f"the explicit paddings {list(explicit_paddings)} are not two for each axis of {list(shape)}")
    window = []
    for axis, (length, size, stride, dilation) in enumerate(zip(shape, sizes, strides, dilations, strict=True)):
        dilated_size = (size - 1) * dilation + 1
        if padding == "SAME":
            last_start = (length - 1) // stride * stride
            total = max(0, last_start + dilated_size - length)
            low, high = total // 2, total - total // 2
        else:
            low, high = explicit_paddings[2 * axis : 2 * axis + 2] if padding == "EXPLICIT" else (0, 0)
            if dilated_size >= low + length + high + 2 * stride:
                raise ShapeError(f"a window of {list(sizes)} is too large for {list(shape)}")
        window.append(WindowDimension(size, stride, dilation, Padding(low, high)))
    return window


def transpose_window(
    window: Sequence[WindowDimension], input_shape: Sequence[int], output_shape: Sequence[int]
) -> list[WindowDimension]:
    """Returns the window over the output that covers, for each input element, the outputs that it went into."""
    transposed = []
    for dim, input_size, output_size in zip(window, input_shape, output_shape, strict=True):
        low = (dim.size - 1) * dim.dilation - dim.padding.low
        high = input_size + dim.padding.low - (output_size - 1) * dim.stride - 1
        transposed.append(WindowDimension(dim.size, 1, dim.dilation, Padding(low, high, dim.stride - 1)))
    return transposed


def check_gradient_shape(gradient: Tensor, input_shape: Sequence[int], window: Sequence[WindowDimension]) -> None:
    """Checks that the leading axes of a gradient have the sizes of the window's output."""
    expected = tuple(dim.output_size(size) for dim, size in zip(window, input_shape, strict=False))
    if gradient.shape[: len(expected)] != expected:
        raise ShapeError(f"an input of {list(input_shape)} gives an output of {list(expected)}, not {gradient}")


def sliding_windows(x: Tensor, padding_value: Tensor, window: Sequence[WindowDimension]) -> Tensor:
    """Returns a view of twice the rank of `x`. The first axes position the window, and the rest index within it."""
    if any(min(dim.size, dim.stride, dim.dilation) < 1 for dim in window):
        raise ShapeError("a window's sizes, strides and dilations must be positive")
    padded = pad(x, padding_value, [dim.padding for dim in window])
    strides = row_major(padded.shape)
    output_shape = [dim.output_size(size) for dim, size in zip(window, x.shape, strict=True)]
    output_strides = [stride * dim.stride for stride, dim in zip(strides, window, strict=True)]
    inner_strides = [stride * dim.dilation for stride, dim in zip(strides, window, strict=True)]
    return restride(padded, output_shape + [dim.size for dim in window], output_strides + inner_strides)


def pool(function: str, x: Tensor, window: Sequence[WindowDimension]) -> Tensor:
    """Reduces each window with a scalar function such as `maximum`."""
    patches = sliding_windows(x, identity_of(function, x.dtype), window)
    return reduce_with(function, patches, range(x.rank, 2 * x.rank))


def window_counts(shape: Sequence[int], window: Sequence[WindowDimension], dtype: DType) -> Tensor:
    """Counts the elements of each window that are not padding. An axis that is not pooled has size 1."""
    pooled_shape = [1 if dim == WindowDimension() else size for size, dim in zip(shape, window, strict=True)]
    return pool("add", full(pooled_shape, 1, dtype), window)


def average_pool(x: Tensor, window: Sequence[WindowDimension]) -> Tensor:
    wide = widen(x)
    return convert(pool("add", wide, window) / window_counts(x.shape, window, wide.dtype), x.dtype)


def selected_offsets(x: Tensor, window: Sequence[WindowDimension], select: Combiner) -> Tensor:
    """Returns the flat offset in `x` of the element that each window selects. `select(a, b)` is true to keep `a`."""

    def keep_selected(best: Tensor, best_offset: Tensor, value: Tensor, offset: Tensor) -> list[Tensor]:
        is_padding = offset < 0
        keeps_best = is_padding | ((best_offset >= 0) & on_elements(select, [best, value]))
        return [where(keeps_best, best, value), where(keeps_best, best_offset, offset)]

    no_value, no_offset = constant(0, x.dtype), constant(-1, I64)
    patches = [sliding_windows(x, no_value, window), sliding_windows(flat_offsets(x.shape), no_offset, window)]
    _, offsets = reduce(patches, [no_value, no_offset], range(x.rank, 2 * x.rank), keep_selected)
    return offsets


def select_and_scatter(
    x: Tensor,
    source: Tensor,
    init_value: Tensor,
    window: Sequence[WindowDimension],
    select: Combiner,
    combine: Combiner,
) -> Tensor:
    """Combines each element of `source` into the position that its window over `x` selects."""
    offsets = selected_offsets(x, window, select)
    if source.shape != offsets.shape:
        raise ShapeError(f"{x} has windows of {list(offsets.shape)}, which do not fit {source}")
    lanes = x.shape[-1] if x.rank and window[-1] == WindowDimension() else 1
    return scatter_flat(broadcast_to(init_value, x.shape), offsets, source, combine, lanes)
