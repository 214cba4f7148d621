"""StableHLO's reductions, products, linear algebra and transforms."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ir.analysis.explanations import dimension_numbers
from ir.builtin.types import Type
from kernels.algebra import arrays, linear, normalizing, sequences
from kernels.algebra.arrays import convert, transpose
from kernels.algebra.einsum import einsum
from kernels.algebra.fourier import transform
from kernels.algebra.products import Window, contract, convolve, select_and_scatter, windows
from kernels.algebra.rounding import as_components
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import Combiner, Padding, broadcast_in_dim, constant, on_elements, reshape
from kernels.primitives.tensor import ShapeError, Tensor, Unsupported
from kernels.reference.concretize import concretize

Ints = Sequence[int]
# vhlo spells each field of a structured attribute as an attribute of the op.
_DOT_FIELDS = "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions rhs_contracting_dimensions"
_ALGORITHM_FIELDS = (
    "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count "
    "num_primitive_operations allow_imprecise_accumulation"
)
_CONVOLUTION_FIELDS = (
    "input_batch_dimension input_feature_dimension input_spatial_dimensions "
    "kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions "
    "output_batch_dimension output_feature_dimension output_spatial_dimensions"
)


def _each(given: Ints | None, count: int, default: int = 1) -> list[int]:
    if given is not None and np.size(given) not in (1, count):
        raise ShapeError(f"{np.asarray(given).tolist()} does not have {count} entries")
    return [default] * count if given is None else np.broadcast_to(given, count).tolist()


def _paddings(padding: Any, dilations: list[int]) -> list[Padding]:
    if np.ndim(padding) == 2 and np.shape(padding) != (len(dilations), 2):
        raise ShapeError(f"its padding does not have {len(dilations)} pairs")
    pairs = np.broadcast_to(0 if padding is None else padding, (len(dilations), 2)).tolist()
    return [Padding(low, high, dilation - 1) for (low, high), dilation in zip(pairs, dilations, strict=True)]


def _as_result(context: LoweringContext, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """In the element type of the op's result, which may be wider."""
    dtype = context.dtype(default=a.dtype)
    return convert(a, dtype), convert(b, dtype)


def _reduced(operands: Sequence[Tensor], context: LoweringContext) -> tuple[list[Tensor], list[Tensor]]:
    """A reduction's inputs and initial values, in the types that its body accumulates in."""
    count = len(operands) // 2
    converted = [convert(x, context.dtype(k % count, x.dtype)) for k, x in enumerate(operands)]
    return converted[:count], converted[count:]


@lowers("hlo.reduce")
def reduce(*operands: Tensor, context: LoweringContext, dimensions: Ints) -> list[Tensor]:
    return arrays.reduce(*_reduced(operands, context), list(dimensions), context.combiner())


@lowers("hlo.reduce_window")
def reduce_window(
    *operands: Tensor,
    context: LoweringContext,
    window_dimensions: Ints,
    window_strides: Ints | None = None,
    base_dilations: Ints | None = None,
    window_dilations: Ints | None = None,
    padding: Any = None,
) -> list[Tensor]:
    xs, initials = _reduced(operands, context)
    rank = xs[0].rank
    columns = (_each(given, rank) for given in (window_dimensions, window_strides, window_dilations))
    slides = list(map(Window, *columns, _paddings(padding, _each(base_dilations, rank))))
    if len(xs) == 1 and (total := _as_running_total(xs[0], initials[0], slides, context.combiner())):
        return [total]
    patches = [windows(x, initial, slides) for x, initial in zip(xs, initials, strict=True)]
    return arrays.reduce(patches, initials, range(rank, 2 * rank), context.combiner())


def _as_running_total(x: Tensor, initial: Tensor, slides: list[Window], body: Combiner) -> Tensor | None:
    """JAX writes a cumulative sum as a window as long as its axis, which would take quadratic time."""
    sliding = [(axis, slide) for axis, slide in enumerate(slides) if slide != Window()]
    if len(sliding) != 1 or not initial.is_fixed:
        return None

    def combine(a: Tensor, b: Tensor) -> Tensor:
        return on_elements(body, [a, b])

    (axis, slide), n = sliding[0], x.shape[sliding[0][0]]
    forward, backward = Window(n, padding=Padding(n - 1, 0)), Window(n, padding=Padding(0, n - 1))
    if slide not in (forward, backward) or n <= 256 or concretize(combine(initial, initial)) != concretize(initial):
        return None
    return combine(sequences.running(combine, x, axis, initial, reverse=slide == backward), initial)


@lowers("hlo.select_and_scatter")
def select_then_scatter(
    x: Tensor,
    source: Tensor,
    initial: Tensor,
    *,
    context: LoweringContext,
    window_dimensions: Ints | None = None,
    window_strides: Ints | None = None,
    padding: Any = None,
) -> Tensor:
    ones = [1] * x.rank
    slides = list(
        map(Window, _each(window_dimensions, x.rank), _each(window_strides, x.rank), ones, _paddings(padding, ones))
    )
    source, initial = _as_result(context, source, initial)
    return select_and_scatter(x, source, initial, slides, context.combiner(0), context.combiner(1))


def _contraction(numbers: dict[str, Ints]) -> list[tuple[Ints, Ints]]:
    """The summed axes of both sides, then their batch axes."""
    roles = ("contracting", "batching")
    return [(numbers.get(f"lhs_{role}_dimensions", []), numbers.get(f"rhs_{role}_dimensions", [])) for role in roles]


@lowers("hlo.dot_general", reads=f"dot_dimension_numbers {_DOT_FIELDS} algorithm {_ALGORITHM_FIELDS}")
def dot_general(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    """An algorithm rounds the operands to its precisions, and sums their products in its accumulation type."""
    axes = _contraction(context.fields("dot_dimension_numbers"))
    algorithm = context.fields("algorithm")
    accumulator = algorithm.get("accumulation_type")
    if accumulator is None or "none" in str(accumulator):
        return contract(*_as_result(context, a, b), *axes)
    if not isinstance(accumulator, Type) or accumulator.dtype is None or "c" in (a.dtype.kind, b.dtype.kind):
        raise Unsupported(f"its algorithm cannot sum the products of {a} and {b} in {accumulator}")
    left = as_components(a, algorithm["lhs_precision_type"], algorithm["lhs_component_count"])
    right = as_components(b, algorithm["rhs_precision_type"], algorithm["rhs_component_count"])
    total = contract(convert(left, accumulator.dtype), convert(right, accumulator.dtype), *axes)
    return convert(total, context.dtype(default=a.dtype))


@lowers("hlo.dot")
def dot(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    return contract(*_as_result(context, a, b), ([a.rank - 1], [0]))


@lowers("hlo.einsum hlo.unary_einsum")
def hlo_einsum(*operands: Tensor, einsum_config: str) -> Tensor:
    return einsum(einsum_config, operands)


def _layouts(context: LoweringContext) -> list[list[str]]:
    """The names of the axes of a convolution's input, kernel and output."""
    is_tf = context.op.dialect == "tf"
    if not is_tf and isinstance(text := context.op.get("dimension_numbers"), str):
        return [re.findall(r"\w+", layout) for layout in re.findall(r"\[(.*?)\]", text)]
    numbers: dict[str, Any] = dimension_numbers(context.op) if is_tf else context.fields("dimension_numbers")
    layouts = []
    plain, kernel = {"b": "batch", "f": "feature"}, {"i": "input_feature", "o": "output_feature"}
    for side, roles in (("input", plain), ("kernel", kernel), ("output", plain)):
        names = {numbers.get(f"{side}_{role}_dimension", 0): letter for letter, role in roles.items()}
        names |= {axis: str(k) for k, axis in enumerate(numbers.get(f"{side}_spatial_dimensions", []))}
        layouts.append([names[axis] for axis in range(len(names))])
    return layouts


@lowers("hlo.convolution hlo.dynamic_conv", reads=f"dimension_numbers {_CONVOLUTION_FIELDS}")
def convolution(
    x: Tensor,
    kernel: Tensor,
    amounts: Tensor | None = None,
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
    layouts, count = _layouts(context), x.rank - 2
    if len(layouts) != 3:
        raise ShapeError("its dimension numbers do not give three layouts")
    if any(len(layout) != x.rank for layout in layouts):
        raise ShapeError(f"its dimension numbers do not have the rank of {x}")
    space = [str(axis) for axis in range(count)]
    x, kernel = _as_result(context, x, kernel)
    x = transpose(x, [layouts[0].index(name) for name in ("b", *space, "f")])
    kernel = transpose(kernel, [layouts[1].index(name) for name in (*space, "i", "o")])
    kernel = arrays.reverse(kernel, [axis for axis, flag in enumerate(_each(window_reversal, count, 0)) if flag])
    if batch_group_count > 1:  # groups of the batch act as groups of the features
        grouped = reshape(x, (batch_group_count, x.shape[0] // batch_group_count, *x.shape[1:]))
        x = reshape(arrays.move_axis(grouped, 0, count + 1), (*grouped.shape[1:-1], batch_group_count * x.shape[-1]))
    paddings = _paddings(concretize(amounts).reshape(-1, 2) if amounts else padding, _each(lhs_dilation, count))
    slides = list(map(Window, kernel.shape, _each(window_strides, count), _each(rhs_dilation, count), paddings))
    result = convolve(x, kernel, slides, feature_group_count * batch_group_count)
    return transpose(result, [("b", *space, "f").index(name) for name in layouts[2]])


@lowers("hlo.cholesky")
def cholesky(a: Tensor, *, lower: bool = False) -> Tensor:
    return linear.cholesky(a) if lower else linear.adjoint(linear.cholesky(linear.adjoint(a)))


@lowers("hlo.triangular_solve")
def triangular_solve(
    a: Tensor, b: Tensor, *, left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: str
) -> Tensor:
    if transpose_a != "NO_TRANSPOSE":
        a, lower = linear.adjoint(a) if transpose_a == "ADJOINT" else linear.swapped(a), not lower
    if left_side:
        return linear.solve_triangular(a, b, lower, unit_diagonal)
    return linear.swapped(linear.solve_triangular(linear.swapped(a), linear.swapped(b), not lower, unit_diagonal))


@lowers("hlo.fft")
def fft(x: Tensor, *, fft_type: str, fft_length: Ints) -> Tensor:
    lengths = np.reshape(fft_length, -1).tolist()
    if not 0 < len(lengths) <= x.rank:
        raise ShapeError(f"{x} has no transform of lengths {lengths}")
    return transform(x, lengths, fft_type)


@lowers("hlo.batch_norm_inference")
def batch_norm(
    x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float, feature_index: int
) -> Tensor:
    return normalizing.normalize(x, scale, offset, mean, variance, epsilon, feature_index)


@lowers("hlo.batch_norm_training")
def batch_norm_training(
    x: Tensor, scale: Tensor, offset: Tensor, *, epsilon: float, feature_index: int
) -> list[Tensor]:
    moments = normalizing.moments(x, feature_index)
    return [normalizing.normalize(x, scale, offset, *moments, epsilon, feature_index), *moments]


@lowers("hlo.batch_norm_grad")
def batch_norm_gradients(
    x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, gradient: Tensor, *, epsilon: float, feature_index: int
) -> list[Tensor]:
    return normalizing.gradients(x, scale, mean, variance, gradient, epsilon, feature_index)


@lowers("chlo.ragged_dot mhlo.ragged_dot", reads="ragged_dot_dimension_numbers")
def ragged_dot(a: Tensor, b: Tensor, sizes: Tensor, *, context: LoweringContext) -> Tensor:
    """One product for each group, with the rest of the ragged axis of `a` masked out."""
    numbers = context.fields("ragged_dot_dimension_numbers")
    (ragged,), grouped = numbers["lhs_ragged_dimensions"], numbers.get("rhs_group_dimensions", [])
    summed, batch = _contraction(numbers)
    a, b = _as_result(context, a, b)
    if ragged in batch[0]:
        return contract(a, b, summed, batch)
    outer = [*batch[0], *(k for k in range(ragged) if k not in batch[0] and (k in summed[0]) == (ragged in summed[0]))]
    place, start, products = arrays.iota(a.shape, ragged, sizes.dtype), constant(0, sizes.dtype), []
    for group, size in enumerate(arrays.unstack(sizes, sizes.rank - 1)):
        end = start + broadcast_in_dim(size, a.shape, outer[: size.rank])
        own = arrays.sliced_along(b, grouped[0], range(group, group + 1)) if grouped else b
        products.append(contract(arrays.where((start <= place) & (place < end), a, 0), own, summed, batch))
        start = end
    return reshape(sum(products[1:], products[0]), context.shape()) if grouped else arrays.stack(products, 0)


@lowers("tf.XlaDot tf.XlaDotV2", reads="dimension_numbers")
def xla_dot(a: Tensor, b: Tensor, *, context: LoweringContext) -> Tensor:
    numbers: dict[str, Any] = dimension_numbers(context.op)
    return contract(*_as_result(context, a, b), *_contraction(numbers))


@lowers("tf.XlaReduce tf.XlaVariadicReduce tf.XlaVariadicReduceV2")
def xla_reduce(*operands: Tensor, context: LoweringContext, dimensions_to_reduce: Ints, reducer: str) -> list[Tensor]:
    return arrays.reduce(*_reduced(operands, context), list(dimensions_to_reduce), context.function(reducer))


@lowers("tf.XlaReduceWindow")
def xla_reduce_window(
    x: Tensor, initial: Tensor, *how: Tensor, context: LoweringContext, computation: str
) -> list[Tensor]:
    sizes, strides, base_dilations, dilations, padding = (concretize(part).tolist() for part in how)
    patches = windows(x, initial, list(map(Window, sizes, strides, dilations, _paddings(padding, base_dilations))))
    return arrays.reduce([patches], [initial], range(x.rank, 2 * x.rank), context.function(computation))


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
    base, dilations, groups = (concretize(part).tolist() for part in rest)
    return convolution(
        x,
        kernel,
        padding,
        context=context,
        window_strides=concretize(strides).tolist(),
        lhs_dilation=base,
        rhs_dilation=dilations,
        feature_group_count=groups,
        batch_group_count=batch_group_count,
    )
