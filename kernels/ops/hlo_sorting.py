"""Defines StableHLO's sort and chlo's top_k."""

from functools import partial

from kernels.algebra import sorting
from kernels.algebra.arrays import convert, normalize_axis
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.dtypes import I32
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where


@lowers("hlo.sort")
def sort(*operands: Tensor, context: LoweringContext, dimension: int = -1, is_stable: bool = False) -> list[Tensor]:
    """Sorts stably in any case. Without `is_stable`, a result that depends on the order of ties is poison."""
    axis, comparator = normalize_axis(dimension, operands[0].rank), context.combiner()
    results = sorting.sort(operands, axis, comparator)
    if is_stable:
        return results
    reason = f"{context.op.name} may put ties in any order without is_stable"
    return [
        poison_where(partial(sorting.depends_on_tie_order, result, results, axis, comparator), result, reason)
        for result in results
    ]


@lowers("tf.XlaSort tf.XlaKeyValueSort")
def xla_sort(*operands: Tensor) -> list[Tensor]:
    def comparator(a: Tensor, b: Tensor, *_: Tensor) -> Tensor:
        return sorting.sort_key(a) < sorting.sort_key(b)

    return sorting.sort(operands, operands[0].rank - 1, comparator)


@lowers("tf.XlaVariadicSort")
def xla_variadic_sort(*operands: Tensor, context: LoweringContext, comparator: str) -> list[Tensor]:
    inputs, dimension = operands[:-1], operands[-1]
    return sorting.sort(inputs, normalize_axis(dimension, operands[0].rank), context.function(comparator))


@lowers("chlo.top_k mhlo.topk")
def top_k(x: Tensor, *, k: int, largest: bool = True) -> list[Tensor]:
    values, indices = sorting.top_k(x, k, largest)
    return [values, convert(indices, I32)]
