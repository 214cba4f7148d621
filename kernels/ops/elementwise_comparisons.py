"""Defines elementwise comparisons, tests for NaN and infinity, and select, under their names in every dialect."""

import math
from collections.abc import Sequence

from kernels.algebra import bits, signless
from kernels.algebra.arrays import align_ranks, full, where, widen
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import branch
from kernels.definitions.memory import MemRef
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import apply, broadcast_in_dim
from kernels.primitives.dtypes import BOOL, ShapeError, is_float
from kernels.primitives.scalars import kind_of
from kernels.primitives.tensor import Tensor

_COMPARISONS = {
    "EQ": "tf.Equal tfl.equal",
    "NE": "tf.NotEqual tfl.not_equal",
    "LT": "tf.Less tfl.less",
    "LE": "tf.LessEqual tfl.less_equal",
    "GT": "tf.Greater tfl.greater",
    "GE": "tf.GreaterEqual tfl.greater_equal",
}


@lowers("hlo.compare chlo.broadcast_compare")
def compare(
    x: Tensor,
    y: Tensor,
    *,
    comparison_direction: str,
    compare_type: str = "",
    broadcast_dimensions: Sequence[int] | None = None,
) -> Tensor:
    x, y = align_ranks(x, y, broadcast_dimensions)
    if compare_type == "TOTALORDER" and is_float(x.dtype):
        x, y = bits.total_order_key(x), bits.total_order_key(y)
    if compare_type in ("SIGNED", "UNSIGNED") and x.dtype == y.dtype and kind_of(x.dtype) in "bi":
        interpret = signless.signed if compare_type == "SIGNED" else signless.unsigned
        x, y = interpret(x), interpret(y)
    match comparison_direction:
        case "EQ":
            return x.equals(y)
        case "NE":
            return ~x.equals(y)
        case "LT":
            return x < y
        case "LE":
            return x <= y
        case "GT":
            return y < x
        case _:
            return y <= x


def _define_comparison(direction: str, op_names: str) -> None:
    @lowers(op_names)
    def lower(x: Tensor, y: Tensor, *, incompatible_shape_error: bool = True) -> Tensor:
        size_pairs = zip(reversed(x.shape), reversed(y.shape), strict=False)
        if not incompatible_shape_error and any(a != b and 1 not in (a, b) for a, b in size_pairs):
            return full((), direction == "NE", BOOL)
        return compare(x, y, comparison_direction=direction)


for _direction, _op_names in _COMPARISONS.items():
    _define_comparison(_direction, _op_names)


@lowers("tf.ApproximateEqual")
def approximate_equal(x: Tensor, y: Tensor, *, tolerance: float = 1e-5) -> Tensor:
    return apply("abs", x - y) <= tolerance


@lowers("hlo.is_finite tf.IsFinite math.isfinite")
def is_finite(x: Tensor) -> Tensor:
    return apply("abs", widen(x)) < math.inf


@lowers("chlo.is_inf tf.IsInf math.isinf")
def is_inf(x: Tensor) -> Tensor:
    return apply("abs", widen(x)).equals(math.inf)


@lowers("tf.IsNan math.isnan")
def is_nan(x: Tensor) -> Tensor:
    return ~x.equals(x)


lowers("chlo.is_pos_inf")(lambda x: widen(x).equals(math.inf))
lowers("chlo.is_neg_inf")(lambda x: widen(x).equals(-math.inf))


@lowers("hlo.select chlo.broadcast_select tf.SelectV2 tfl.select_v2")
def select(condition: Tensor, on_true: Tensor, on_false: Tensor) -> Tensor:
    return where(condition, on_true, on_false)


@lowers("arith.select")
def select_any(
    condition: Tensor, on_true: Tensor | MemRef, on_false: Tensor | MemRef, *, context: LoweringContext
) -> Tensor | list[TracedValue]:
    if isinstance(on_true, Tensor) and isinstance(on_false, Tensor):
        return where(condition, on_true, on_false)
    return branch(context, condition, [lambda: [on_false], lambda: [on_true]])


@lowers("tf.Select tfl.select")
def select_v1(condition: Tensor, on_true: Tensor, on_false: Tensor) -> Tensor:
    """Selects as `tf.SelectV2` does, except that a vector of conditions selects whole rows."""
    if on_true.shape != on_false.shape or condition.shape not in ((), on_true.shape[:1], on_true.shape):
        raise ShapeError(f"{condition} cannot select between {on_true} and {on_false}")
    return where(broadcast_in_dim(condition, on_true.shape, range(condition.rank)), on_true, on_false)
