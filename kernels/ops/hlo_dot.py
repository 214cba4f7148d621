"""Defines StableHLO's contractions: dot_general, dot, einsum and ragged_dot."""

from typing import Any

from ir.analysis import explanations
from ir.builtin.types import Type
from kernels.algebra.arrays import convert, iota, slice_in_dim, stack, unstack, where
from kernels.algebra.contraction import Axes, contract
from kernels.algebra.einsum import einsum
from kernels.algebra.rounding import round_to_components
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import broadcast_in_dim, constant, reshape
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor

# vhlo spells each field of a structured attribute as an attribute of the op.
_DOT_FIELDS = "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions"
_ALGORITHM_FIELDS = (
    "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count "
    "num_primitive_operations allow_imprecise_accumulation"
)


def _promote(lhs: Tensor, rhs: Tensor, context: LoweringContext) -> tuple[Tensor, Tensor]:
    """Converts both operands to the element type of the op's result, which may be wider."""
    dtype = context.dtype(default=lhs.dtype)
    return convert(lhs, dtype), convert(rhs, dtype)


def _contracting_and_batching(dimension_numbers: dict[str, Any]) -> tuple[tuple[Axes, Axes], tuple[Axes, Axes]]:
    """Returns the contracting dimensions of both operands, and then their batching dimensions."""
    get = dimension_numbers.get
    contracting = get("lhs_contracting_dimensions", []), get("rhs_contracting_dimensions", [])
    batching = get("lhs_batching_dimensions", []), get("rhs_batching_dimensions", [])
    return contracting, batching


@lowers("hlo.dot_general", reads=f"dot_dimension_numbers {_DOT_FIELDS} algorithm {_ALGORITHM_FIELDS}")
def dot_general(lhs: Tensor, rhs: Tensor, *, context: LoweringContext) -> Tensor:
    """Contracts the operands. An `algorithm` rounds them to its precisions, and sums in its accumulation type."""
    contracting, batching = _contracting_and_batching(context.fields("dot_dimension_numbers"))
    algorithm = context.fields("algorithm")
    accumulator = algorithm.get("accumulation_type")
    if accumulator is None or "none" in str(accumulator):
        return contract(*_promote(lhs, rhs, context), contracting, batching)
    if not isinstance(accumulator, Type) or accumulator.dtype is None or "c" in (lhs.dtype.kind, rhs.dtype.kind):
        raise Unsupported(f"its algorithm cannot sum the products of {lhs} and {rhs} in {accumulator}")
    left = round_to_components(lhs, algorithm["lhs_precision_type"], algorithm["lhs_component_count"])
    right = round_to_components(rhs, algorithm["rhs_precision_type"], algorithm["rhs_component_count"])
    total = contract(convert(left, accumulator.dtype), convert(right, accumulator.dtype), contracting, batching)
    return convert(total, context.dtype(default=lhs.dtype))


@lowers("tf.XlaDot tf.XlaDotV2", reads="dimension_numbers")
def xla_dot(lhs: Tensor, rhs: Tensor, *, context: LoweringContext) -> Tensor:
    contracting, batching = _contracting_and_batching(explanations.dimension_numbers(context.op))
    return contract(*_promote(lhs, rhs, context), contracting, batching)


@lowers("hlo.dot")
def dot(lhs: Tensor, rhs: Tensor, *, context: LoweringContext) -> Tensor:
    return contract(*_promote(lhs, rhs, context), ([lhs.rank - 1], [0]))


@lowers("hlo.einsum hlo.unary_einsum")
def hlo_einsum(*operands: Tensor, einsum_config: str) -> Tensor:
    return einsum(einsum_config, operands)


@lowers("chlo.ragged_dot mhlo.ragged_dot", reads="ragged_dot_dimension_numbers")
def ragged_dot(lhs: Tensor, rhs: Tensor, group_sizes: Tensor, *, context: LoweringContext) -> Tensor:
    """Contracts once for each group, with the other groups masked out along the ragged axis of `lhs`."""
    dimension_numbers = context.fields("ragged_dot_dimension_numbers")
    (ragged_axis,) = dimension_numbers["lhs_ragged_dimensions"]
    rhs_group_axes = dimension_numbers.get("rhs_group_dimensions", [])
    # mhlo nests the dot's own dimension numbers, and chlo lists them beside the others.
    dot_dimension_numbers = dimension_numbers.get("dot_dimension_numbers", dimension_numbers)
    contracting, batching = _contracting_and_batching(dot_dimension_numbers)
    lhs_contracting, lhs_batching = contracting[0], batching[0]
    lhs, rhs = _promote(lhs, rhs, context)
    if ragged_axis in lhs_batching:
        return contract(lhs, rhs, contracting, batching)

    # The sizes may vary along the batching axes, and along the earlier axes that have the ragged axis's role.
    same_role = [
        axis
        for axis in range(ragged_axis)
        if axis not in lhs_batching and (axis in lhs_contracting) == (ragged_axis in lhs_contracting)
    ]
    size_axes = [*lhs_batching, *same_role]
    index = iota(lhs.shape, ragged_axis, group_sizes.dtype)
    start = constant(0, group_sizes.dtype)
    results = []
    for group, size in enumerate(unstack(group_sizes, group_sizes.rank - 1)):
        end = start + broadcast_in_dim(size, lhs.shape, size_axes[: size.rank])
        group_lhs = where((start <= index) & (index < end), lhs, 0)
        group_rhs = slice_in_dim(rhs, rhs_group_axes[0], range(group, group + 1)) if rhs_group_axes else rhs
        results.append(contract(group_lhs, group_rhs, contracting, batching))
        start = end
    if rhs_group_axes:
        return reshape(sum(results[1:], results[0]), context.shape())
    return stack(results, 0)
