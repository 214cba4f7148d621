"""Defines TensorFlow's reductions and scans."""

import numpy as np

from kernels.algebra.arrays import arg_extremum, concrete_ints, convert, normalize_axis, reduce_mean, reduce_with, where
from kernels.algebra.scans import associative_scan, cumulative
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, as_index, constant
from kernels.primitives.complex import conjugate
from kernels.primitives.dtypes import I64, ShapeError, is_float, is_integer
from kernels.primitives.tensor import Tensor

_REDUCTIONS = {
    "tf.Sum": "add",
    "tf.Prod": "multiply",
    "tf.Max": "maximum",
    "tf.Min": "minimum",
    "tf.All": "and",
    "tf.Any": "or",
    "tfl.sum": "add",
    "tfl.reduce_prod": "multiply",
    "tfl.reduce_max": "maximum",
    "tfl.reduce_min": "minimum",
    "tfl.reduce_all": "and",
    "tfl.reduce_any": "or",
}


def _reduction_axes(x: Tensor, axes: Tensor, context: LoweringContext) -> list[int]:
    if not x.rank and context.op.dialect == "tfl":  # LiteRT reduces a scalar along any axes.
        return []
    return sorted({normalize_axis(axis, x.rank) for axis in concrete_ints(as_index(axes, x.rank))})


@lowers(*_REDUCTIONS)
def reduction(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    return reduce_with(_REDUCTIONS[context.op.name], x, _reduction_axes(x, axes, context), keep_dims)


@lowers("tf.Mean")
def mean(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    if not x.size and not is_float(x.dtype):  # Only a float's mean of nothing is NaN.
        return reduce_with("add", x, _reduction_axes(x, axes, context), keep_dims)
    return reduce_mean(x, _reduction_axes(x, axes, context), keep_dims)


@lowers("tf.EuclideanNorm")
def euclidean_norm(x: Tensor, axes: Tensor, *, context: LoweringContext, keep_dims: bool = False) -> Tensor:
    squares = reduce_with("add", x * conjugate(x), _reduction_axes(x, axes, context), keep_dims)
    if is_integer(x.dtype):  # The sum wraps, and its root is rounded down.
        return convert(apply("sqrt", convert(squares, np.dtype("f8"))), x.dtype)
    return apply("sqrt", squares)


@lowers("tf.L2Loss")
def l2_loss(x: Tensor) -> Tensor:
    return reduce_with("add", x * x, range(x.rank)) / 2


def _arg_extremum(x: Tensor, dimension: Tensor, context: LoweringContext, is_max: bool) -> Tensor:
    axis = normalize_axis(dimension, x.rank)
    if not x.shape[axis]:
        raise ShapeError(f"axis {axis} of {x} is empty")
    return convert(arg_extremum(x, axis, is_max), context.dtype(default=I64))


@lowers("tf.ArgMax tfl.arg_max")
def arg_max(x: Tensor, dimension: Tensor, *, context: LoweringContext) -> Tensor:
    return _arg_extremum(x, dimension, context, is_max=True)


@lowers("tf.ArgMin tfl.arg_min")
def arg_min(x: Tensor, dimension: Tensor, *, context: LoweringContext) -> Tensor:
    return _arg_extremum(x, dimension, context, is_max=False)


@lowers("tf.Cumsum tfl.cumsum")
def cumsum(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return cumulative("add", x, normalize_axis(axis, x.rank), exclusive, reverse)


@lowers("tf.Cumprod")
def cumprod(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return cumulative("multiply", x, normalize_axis(axis, x.rank), exclusive, reverse)


@lowers("tf.CumulativeLogsumexp")
def cumulative_logsumexp(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    def log_add_exp(a: Tensor, b: Tensor) -> Tensor:
        # Two equal infinities would have a difference of NaN.
        difference = where(a.equals(b), 0, -apply("abs", a - b))
        return apply("maximum", a, b) + apply("log1p", apply("exp", difference))

    return associative_scan(
        log_add_exp, x, normalize_axis(axis, x.rank), constant(-np.inf, x.dtype), exclusive, reverse
    )
