"""Lowers a convolution and its gradients to contractions over a sliding-window view.

An input is laid out as [batch, *spatial, features], and a kernel as [*spatial, input features / groups, output
features]. The kernel's input feature count is called its depth. A window covers the spatial axes only.
"""

from collections.abc import Sequence

from kernels.algebra.arrays import convert, move_axis, reduce_with, reverse, transpose, widen
from kernels.algebra.contraction import contract
from kernels.algebra.windows import WindowDimension, check_gradient_shape, sliding_windows, transpose_window
from kernels.primitives.builders import constant, reshape
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


def group_count(features: int, depth: int) -> int:
    """Returns the feature group count for an input with `features` and a kernel of `depth`."""
    if not depth or not features or features % depth:
        raise ShapeError(f"a kernel of depth {depth} does not fit {features} features")
    return features // depth


def convolve(x: Tensor, kernel: Tensor, window: Sequence[WindowDimension], groups: int = 1) -> Tensor:
    *kernel_sizes, depth, features = kernel.shape
    if x.rank != kernel.rank or groups < 1 or x.shape[-1] != depth * groups or features % groups:
        raise ShapeError(f"{x} cannot be convolved with {kernel} in {groups} groups")
    rank, group_axis = x.rank, x.rank - 1
    patches = _patches(x, window)
    output_sizes = patches.shape[:group_axis]  # These are the batch and spatial sizes.
    patches = reshape(patches, (*output_sizes, groups, depth, *kernel_sizes))
    kernel = reshape(kernel, (*kernel_sizes, depth, groups, features // groups))
    depth_axis, window_axes = rank, list(range(rank + 1, patches.rank))
    if depth == 1 and groups > 1:
        # A depthwise convolution is too thin to be worth a matmul.
        weights = transpose(kernel, [group_axis, rank, *range(group_axis)])
        terms = widen(patches) * widen(reshape(weights, (groups, features // groups, *kernel_sizes)))
        result = convert(reduce_with("add", terms, window_axes), x.dtype)
    else:
        contracting = ([*window_axes, depth_axis], range(group_axis))
        by_group = contract(patches, kernel, contracting, batching=([group_axis], [group_axis]))
        result = move_axis(by_group, 0, group_axis)
    return reshape(result, (*output_sizes, features))


def convolution_input_gradient(
    gradient: Tensor, kernel: Tensor, input_shape: Sequence[int], window: Sequence[WindowDimension]
) -> Tensor:
    """Computes the gradient of `convolve` with respect to its input, which is a transposed convolution."""
    *kernel_sizes, depth, features = kernel.shape
    groups, spatial_rank = group_count(input_shape[-1], depth), len(kernel_sizes)
    spatial_axes = range(spatial_rank)
    grouped = reshape(reverse(kernel, spatial_axes), (*kernel_sizes, depth, groups, features // groups))
    # Within each group, the input and output features change places.
    exchanged = transpose(grouped, [*spatial_axes, spatial_rank + 2, spatial_rank + 1, spatial_rank])
    flipped = reshape(exchanged, (*kernel_sizes, features // groups, input_shape[-1]))
    return convolve(gradient, flipped, transpose_window(window, input_shape[1:-1], gradient.shape[1:-1]), groups)


def convolution_kernel_gradient(
    x: Tensor, gradient: Tensor, kernel_shape: Sequence[int], window: Sequence[WindowDimension]
) -> Tensor:
    """Computes the gradient of `convolve` with respect to its kernel."""
    *kernel_sizes, depth, features = kernel_shape
    groups = group_count(x.shape[-1], depth)
    check_gradient_shape(gradient, x.shape, [WindowDimension(), *window])
    if gradient.shape[-1] != features:
        raise ShapeError(f"{gradient} is not the gradient of {features} features")
    output_sizes = gradient.shape[:-1]
    output_axes, group_axis = range(x.rank - 1), x.rank - 1
    patches = reshape(_patches(x, window), (*output_sizes, groups, depth, *kernel_sizes))
    grouped = reshape(gradient, (*output_sizes, groups, features // groups))
    # This is laid out as [groups, depth, *kernel_sizes, features / groups].
    result = contract(patches, grouped, (output_axes, output_axes), batching=([group_axis], [group_axis]))
    return reshape(transpose(result, [*range(2, x.rank), 1, 0, x.rank]), kernel_shape)


def _patches(x: Tensor, window: Sequence[WindowDimension]) -> Tensor:
    return sliding_windows(x, constant(0, x.dtype), [WindowDimension(), *window, WindowDimension()])
