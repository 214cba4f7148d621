"""Defines StableHLO's ops that apply a scalar region: reduce, reduce_window, select_and_scatter and map."""

from collections.abc import Sequence
from typing import Any

from kernels.algebra import arrays, windows
from kernels.algebra.arrays import convert
from kernels.algebra.scans import associative_scan
from kernels.algebra.windows import WindowDimension, hlo_paddings, per_dimension, sliding_windows
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives import builders
from kernels.primitives.builders import Combiner, Padding, on_elements
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import concretize

Ints = Sequence[int]

_MAX_QUADRATIC_SCAN = 256  # Up to this length, a cumulative window is reduced like any other.


def _inputs_and_init_values(operands: Sequence[Tensor], context: LoweringContext) -> tuple[list[Tensor], list[Tensor]]:
    """Splits a reduction's operands, and converts them to the types that its body accumulates in."""
    count = len(operands) // 2
    converted = [convert(x, context.dtype(k % count, x.dtype)) for k, x in enumerate(operands)]
    return converted[:count], converted[count:]


@lowers("hlo.reduce")
def reduce(*operands: Tensor, context: LoweringContext, dimensions: Ints) -> list[Tensor]:
    inputs, init_values = _inputs_and_init_values(operands, context)
    return arrays.reduce(inputs, init_values, list(dimensions), context.combiner())


@lowers("tf.XlaReduce tf.XlaVariadicReduce tf.XlaVariadicReduceV2")
def xla_reduce(*operands: Tensor, context: LoweringContext, dimensions_to_reduce: Ints, reducer: str) -> list[Tensor]:
    inputs, init_values = _inputs_and_init_values(operands, context)
    return arrays.reduce(inputs, init_values, list(dimensions_to_reduce), context.function(reducer))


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
    inputs, init_values = _inputs_and_init_values(operands, context)
    rank, body = inputs[0].rank, context.combiner()
    paddings = hlo_paddings(padding, per_dimension(base_dilations, rank))
    sizes = per_dimension(window_dimensions, rank)
    strides = per_dimension(window_strides, rank)
    dilations = per_dimension(window_dilations, rank)
    window = list(map(WindowDimension, sizes, strides, dilations, paddings))
    if len(inputs) == 1 and (scan := _as_scan(inputs[0], init_values[0], window, body)):
        return [scan]
    patches = [sliding_windows(x, init_value, window) for x, init_value in zip(inputs, init_values, strict=True)]
    return arrays.reduce(patches, init_values, range(rank, 2 * rank), body)


def _as_scan(x: Tensor, init_value: Tensor, window: list[WindowDimension], body: Combiner) -> Tensor | None:
    """Lowers a cumulative reduce_window as a scan, or returns None if this is not one.

    JAX writes a cumulative sum as a window as long as its axis, which would take quadratic time.
    """
    sliding_axes = [axis for axis, dim in enumerate(window) if dim != WindowDimension()]
    if len(sliding_axes) != 1 or not init_value.is_fixed:
        return None
    (axis,) = sliding_axes
    length = x.shape[axis]
    forward = WindowDimension(length, padding=Padding(length - 1, 0))
    backward = WindowDimension(length, padding=Padding(0, length - 1))
    if window[axis] not in (forward, backward) or length <= _MAX_QUADRATIC_SCAN:
        return None

    def combine(a: Tensor, b: Tensor) -> Tensor:
        return on_elements(body, [a, b])

    # The scan combines the init value a different number of times, which must not matter.
    if concretize(combine(init_value, init_value)) != concretize(init_value):
        return None
    return combine(associative_scan(combine, x, axis, init_value, reverse=window[axis] == backward), init_value)


@lowers("tf.XlaReduceWindow")
def xla_reduce_window(
    x: Tensor, init_value: Tensor, *window_operands: Tensor, context: LoweringContext, computation: str
) -> list[Tensor]:
    sizes, strides, base_dilations, dilations, padding = (concretize(operand).tolist() for operand in window_operands)
    window = list(map(WindowDimension, sizes, strides, dilations, hlo_paddings(padding, base_dilations)))
    patches = sliding_windows(x, init_value, window)
    return arrays.reduce([patches], [init_value], range(x.rank, 2 * x.rank), context.function(computation))


@lowers("hlo.select_and_scatter")
def select_and_scatter(
    x: Tensor,
    source: Tensor,
    init_value: Tensor,
    *,
    context: LoweringContext,
    window_dimensions: Ints | None = None,
    window_strides: Ints | None = None,
    padding: Any = None,
) -> Tensor:
    sizes, strides = per_dimension(window_dimensions, x.rank), per_dimension(window_strides, x.rank)
    no_dilations = [1] * x.rank
    window = list(map(WindowDimension, sizes, strides, no_dilations, hlo_paddings(padding, no_dilations)))
    dtype = context.dtype(default=source.dtype)
    select, scatter = context.combiner(0), context.combiner(1)
    return windows.select_and_scatter(x, convert(source, dtype), convert(init_value, dtype), window, select, scatter)


@lowers("hlo.map")
def hlo_map(*operands: Tensor, context: LoweringContext) -> Tensor:
    return builders.on_elements(context.combiner(), operands)
