"""Defines StableHLO's convolution."""

import re
from collections.abc import Sequence
from typing import Any

from ir.analysis import explanations
from kernels.algebra.arrays import convert, move_axis, reverse, transpose
from kernels.algebra.convolution import convolve
from kernels.algebra.windows import WindowDimension, hlo_paddings, per_dimension
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

Ints = Sequence[int]

# vhlo spells each field of the dimension numbers as an attribute of the op.
_CONVOLUTION_FIELDS = (
    "input_batch_dimension input_feature_dimension input_spatial_dimensions "
    "kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions "
    "output_batch_dimension output_feature_dimension output_spatial_dimensions"
)
_ACTIVATION_ROLES = {"b": "batch", "f": "feature"}
_KERNEL_ROLES = {"i": "input_feature", "o": "output_feature"}


def _layouts(context: LoweringContext) -> list[list[str]]:
    """Returns the labels of the input's, the kernel's and the output's axes, as in `[b, 0, 1, f]x[0, 1, i, o]`."""
    is_tf, attribute = context.op.dialect == "tf", context.op.get("dimension_numbers")
    if not is_tf and isinstance(attribute, str):
        return [re.findall(r"\w+", layout) for layout in re.findall(r"\[(.*?)\]", attribute)]
    fields: dict[str, Any] = (
        explanations.dimension_numbers(context.op) if is_tf else context.fields("dimension_numbers")
    )
    layouts = []
    for tensor, roles in (("input", _ACTIVATION_ROLES), ("kernel", _KERNEL_ROLES), ("output", _ACTIVATION_ROLES)):
        labels = {fields.get(f"{tensor}_{role}_dimension", 0): label for label, role in roles.items()}
        labels |= {axis: str(k) for k, axis in enumerate(fields.get(f"{tensor}_spatial_dimensions", []))}
        layouts.append([labels[axis] for axis in range(len(labels))])
    return layouts


def _relayout(x: Tensor, source: Sequence[str], destination: Sequence[str]) -> Tensor:
    return transpose(x, [source.index(label) for label in destination])


def _batch_groups_to_features(x: Tensor, group_count: int) -> Tensor:
    """Moves the groups of the batch into the feature axis, where they act as feature groups."""
    batch, *spatial_sizes, features = x.shape
    grouped = reshape(x, (group_count, batch // group_count, *spatial_sizes, features))
    return reshape(move_axis(grouped, 0, x.rank - 1), (batch // group_count, *spatial_sizes, group_count * features))


@lowers("hlo.convolution hlo.dynamic_conv", reads=f"dimension_numbers {_CONVOLUTION_FIELDS}")
def convolution(
    x: Tensor,
    kernel: Tensor,
    dynamic_padding: Tensor | None = None,
    *,
    context: LoweringContext,
    window_strides: Ints | None = None,
    padding: Any = None,
    lhs_dilation: Ints | None = None,
    rhs_dilation: Ints | None = None,
    window_reversal: Ints | None = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
) -> Tensor:
    layouts = _layouts(context)
    if len(layouts) != 3:
        raise ShapeError("its dimension numbers do not give three layouts")
    if any(len(layout) != x.rank for layout in layouts):
        raise ShapeError(f"its dimension numbers do not have the rank of {x}")
    input_layout, kernel_layout, output_layout = layouts
    spatial_rank = x.rank - 2
    spatial_labels = [str(axis) for axis in range(spatial_rank)]
    features_last = ("b", *spatial_labels, "f")

    dtype = context.dtype(default=x.dtype)
    x = _relayout(convert(x, dtype), input_layout, features_last)
    kernel = _relayout(convert(kernel, dtype), kernel_layout, (*spatial_labels, "i", "o"))
    reversal = per_dimension(window_reversal, spatial_rank, default=0)
    kernel = reverse(kernel, [axis for axis, is_reversed in enumerate(reversal) if is_reversed])
    if batch_group_count > 1:
        x = _batch_groups_to_features(x, batch_group_count)

    if dynamic_padding:
        padding = concretize(dynamic_padding).reshape(-1, 2)
    paddings = hlo_paddings(padding, per_dimension(lhs_dilation, spatial_rank))
    strides, dilations = per_dimension(window_strides, spatial_rank), per_dimension(rhs_dilation, spatial_rank)
    window = list(map(WindowDimension, kernel.shape, strides, dilations, paddings))
    result = convolve(x, kernel, window, feature_group_count * batch_group_count)
    return _relayout(result, features_last, output_layout)


@lowers("tf.XlaConv tf.XlaConvV2", reads="dimension_numbers")
def xla_convolution(
    x: Tensor,
    kernel: Tensor,
    strides: Tensor,
    padding: Tensor,
    *rest: Tensor,
    context: LoweringContext,
    batch_group_count: int = 1,
) -> Tensor:
    lhs_dilation, rhs_dilation, feature_group_count = (concretize(operand).tolist() for operand in rest)
    return convolution(
        x,
        kernel,
        padding,
        context=context,
        window_strides=concretize(strides).tolist(),
        lhs_dilation=lhs_dilation,
        rhs_dilation=rhs_dilation,
        feature_group_count=feature_group_count,
        batch_group_count=batch_group_count,
    )
