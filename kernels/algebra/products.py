"""Contractions, sliding windows and convolutions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernels.algebra.arrays import convert, fold, full, identity_of, reduce, reverse, transpose, where, widened
from kernels.algebra.indexing import numbered, put_back
from kernels.primitives.builders import (
    Combiner,
    Padding,
    broadcast_to,
    constant,
    matmul,
    on_elements,
    pad,
    reshape,
    restride,
    row_major,
)
from kernels.primitives.tensor import F32, I64, DType, ShapeError, Tensor

Axes = Sequence[int]


class Window(NamedTuple):
    """How a window slides along one axis."""

    size: int = 1
    stride: int = 1
    dilation: int = 1
    padding: Padding = Padding(0, 0)

    def places(self, length: int) -> int:
        """Says at how many places the window fits along an axis."""
        padded = self.padding.low + length + max(length - 1, 0) * self.padding.interior + self.padding.high
        return max(0, (padded - (self.size - 1) * self.dilation - 1) // self.stride + 1)


def contract(a: Tensor, b: Tensor, summed: tuple[Axes, Axes], batch: tuple[Axes, Axes] = ((), ())) -> Tensor:
    """The result's axes are the batch, then the rest of `a`, then the rest of `b`."""

    def sizes(x: Tensor, axes: Axes) -> list[int]:
        return [x.shape[axis] for axis in axes]

    def as_matrices(x: Tensor, *groups: Axes) -> Tensor:
        ordered = transpose(x, [axis for group in groups for axis in group])
        return reshape(ordered, [math.prod(sizes(x, group)) for group in groups])

    for side, x in enumerate((a, b)):
        if any(axis not in range(x.rank) for axis in (*summed[side], *batch[side])):
            raise ShapeError(f"{x} lacks one of the axes {[*summed[side], *batch[side]]}")
    if sizes(a, summed[0]) != sizes(b, summed[1]) or sizes(a, batch[0]) != sizes(b, batch[1]):
        raise ShapeError(f"axes {list(summed[0])} of {a} cannot be contracted with axes {list(summed[1])} of {b}")
    free = [[k for k in range(x.rank) if k not in (*summed[side], *batch[side])] for side, x in enumerate((a, b))]
    left, right = as_matrices(a, batch[0], free[0], summed[0]), as_matrices(b, batch[1], summed[1], free[1])
    if 1 in (left.shape[1], right.shape[2]) and a.dtype == b.dtype == F32:  # with a vector, there is nothing to reuse
        product = fold("add", left * transpose(right, [0, 2, 1]), [2])
    else:
        product = matmul(left, right)
    return reshape(product, [*sizes(a, batch[0]), *sizes(a, free[0]), *sizes(b, free[1])])


def windows(x: Tensor, fill: Tensor, slides: Sequence[Window]) -> Tensor:
    """At twice the rank of `x`: the axes that place a window, then the axes within it."""
    if any(min(slide.size, slide.stride, slide.dilation) < 1 for slide in slides):
        raise ShapeError("a window's sizes, strides and dilations must be positive")
    padded = pad(x, fill, [slide.padding for slide in slides])
    axes = list(zip(row_major(padded.shape), slides, strict=True))
    places = [slide.places(length) for slide, length in zip(slides, x.shape, strict=True)]
    steps = [step * w.stride for step, w in axes] + [step * w.dilation for step, w in axes]
    return restride(padded, places + [slide.size for slide in slides], steps)


def group_count(features: int, depth: int) -> int:
    """Says how many groups an input's features fall into, for a kernel that reads `depth` of them."""
    if not depth or not features or features % depth:
        raise ShapeError(f"a kernel of depth {depth} does not fit {features} features")
    return features // depth


def check_output(given: Tensor, shape: Sequence[int], slides: Sequence[Window]) -> None:
    """Holds a gradient to the shape of the output, along the leading axes, for an input of `shape`."""
    wanted = tuple(slide.places(length) for slide, length in zip(slides, shape, strict=False))
    if given.shape[: len(wanted)] != wanted:
        raise ShapeError(f"an input of {list(shape)} gives an output of {list(wanted)}, not {given}")


def convolve(x: Tensor, kernel: Tensor, slides: Sequence[Window], groups: int = 1) -> Tensor:
    """[batch, *space, in] with [*space, in / groups, out], to [batch, *space, out]."""
    *extent, depth, features = kernel.shape
    if x.rank != kernel.rank or groups < 1 or x.shape[-1] != depth * groups or features % groups:
        raise ShapeError(f"{x} cannot be convolved with {kernel} in {groups} groups")
    patches = windows(x, constant(0, x.dtype), [Window(), *slides, Window()])
    places, rank = patches.shape[: x.rank - 1], x.rank
    patches = reshape(patches, (*places, groups, depth, *extent))
    kernel = reshape(kernel, (*extent, depth, groups, features // groups))
    within = list(range(rank + 1, patches.rank))
    if depth == 1 and groups > 1:  # depthwise: too thin to be worth a matrix product
        weights = transpose(kernel, [rank - 1, rank, *range(rank - 1)])
        terms = widened(patches) * widened(reshape(weights, (groups, features // groups, *extent)))
        return reshape(convert(fold("add", terms, within), x.dtype), (*places, features))
    product = contract(patches, kernel, ([*within, rank], range(rank - 1)), batch=([rank - 1], [rank - 1]))
    return reshape(transpose(product, [*range(1, rank), 0, rank]), (*places, features))


def selected_places(x: Tensor, slides: Sequence[Window], prefers: Combiner) -> Tensor:
    """The offset in `x` of the element that each window selects."""

    def choose(best: Tensor, at: Tensor, value: Tensor, position: Tensor) -> list[Tensor]:
        stays = (position < 0) | ((at >= 0) & on_elements(prefers, [best, value]))
        return [where(stays, best, value), where(stays, at, position)]

    fills = [constant(0, x.dtype), constant(-1, I64)]
    patches = [windows(tensor, fill, slides) for tensor, fill in zip((x, numbered(x.shape)), fills, strict=True)]
    return reduce(patches, fills, range(x.rank, 2 * x.rank), choose)[1]


def select_and_scatter(
    x: Tensor, source: Tensor, initial: Tensor, slides: Sequence[Window], prefers: Combiner, combine: Combiner
) -> Tensor:
    chosen = selected_places(x, slides, prefers)
    if source.shape != chosen.shape:
        raise ShapeError(f"{x} has windows of {list(chosen.shape)}, which do not fit {source}")
    lanes = x.shape[-1] if x.rank and slides[-1] == Window() else 1
    return put_back(broadcast_to(initial, x.shape), chosen, source, combine, lanes)


def convolve_for_input(gradient: Tensor, kernel: Tensor, shape: Sequence[int], slides: Sequence[Window]) -> Tensor:
    """The transpose of `convolve`, as a function of an input of `shape`."""
    *extent, depth, features = kernel.shape
    groups, space = group_count(shape[-1], depth), len(extent)
    grouped = reshape(reverse(kernel, range(space)), (*extent, depth, groups, features // groups))
    flipped = reshape(
        transpose(grouped, [*range(space), space + 2, space + 1, space]), (*extent, features // groups, shape[-1])
    )
    return convolve(gradient, flipped, reversed_slides(slides, shape[1:-1], gradient.shape[1:-1]), groups)


def reversed_slides(slides: Sequence[Window], inputs: Axes, outputs: Axes) -> list[Window]:
    """The windows over the outputs that hold, for each input, the outputs that it went into."""
    back = []
    for slide, length, given in zip(slides, inputs, outputs, strict=True):
        low = (slide.size - 1) * slide.dilation - slide.padding.low
        high = length + slide.padding.low - (given - 1) * slide.stride - 1
        back.append(Window(slide.size, 1, slide.dilation, Padding(low, high, slide.stride - 1)))
    return back


def convolve_for_kernel(x: Tensor, gradient: Tensor, shape: Sequence[int], slides: Sequence[Window]) -> Tensor:
    """The transpose of `convolve`, as a function of a kernel of `shape`."""
    *extent, depth, features = shape
    groups, rank = group_count(x.shape[-1], depth), x.rank
    check_output(gradient, x.shape, [Window(), *slides])
    if gradient.shape[-1] != features:
        raise ShapeError(f"{gradient} is not the gradient of {features} features")
    patches = reshape(
        windows(x, constant(0, x.dtype), [Window(), *slides, Window()]), (*gradient.shape[:-1], groups, depth, *extent)
    )
    grouped = reshape(gradient, (*gradient.shape[:-1], groups, features // groups))
    product = contract(patches, grouped, (range(rank - 1), range(rank - 1)), ([rank - 1], [rank - 1]))
    return reshape(transpose(product, [*range(2, rank), 1, 0, rank]), shape)


def slides_for(
    shape: Axes, sizes: Axes, strides: Axes, dilations: Axes, padding: str, explicit: Axes = ()
) -> list[Window]:
    """One for each axis, from TensorFlow's kinds of padding."""
    if not len(shape) == len(sizes) == len(strides) == len(dilations) or min([1, *strides]) < 1:
        raise ShapeError(f"a window of {list(sizes)} cannot slide over {list(shape)} by {list(strides)}")
    if padding == "EXPLICIT" and len(explicit) != 2 * len(shape):
        raise ShapeError(f"the explicit paddings {list(explicit)} are not two for each axis of {list(shape)}")
    slides = []
    for axis, (length, size, stride, dilation) in enumerate(zip(shape, sizes, strides, dilations, strict=True)):
        needed = (
            max(0, (length - 1) // stride * stride + (size - 1) * dilation + 1 - length) if padding == "SAME" else 0
        )
        amounts = explicit[2 * axis : 2 * axis + 2] if padding == "EXPLICIT" else (needed // 2, needed - needed // 2)
        if (size - 1) * dilation + 1 >= length + sum(amounts) + 2 * stride and padding != "SAME":
            raise ShapeError(f"a window of {list(sizes)} is too large for {list(shape)}")
        slides.append(Window(size, stride, dilation, Padding(*amounts)))
    return slides


def pool(function: str, x: Tensor, slides: Sequence[Window]) -> Tensor:
    return fold(function, windows(x, identity_of(function, x.dtype), slides), range(x.rank, 2 * x.rank))


def window_counts(shape: Axes, slides: Sequence[Window], dtype: DType) -> Tensor:
    """How many elements each window holds, padding aside. It broadcasts along the axes that are not pooled."""
    return pool(
        "add", full([1 if slide == Window() else n for n, slide in zip(shape, slides, strict=True)], 1, dtype), slides
    )


def average_pool(x: Tensor, slides: Sequence[Window]) -> Tensor:
    return convert(pool("add", widened(x), slides) / window_counts(x.shape, slides, widened(x).dtype), x.dtype)
