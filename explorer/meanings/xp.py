"""These are the functions that a meaning computes with. Each does what NumPy's function of that name does."""

import builtins
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from explorer.meanings.array import (
    Array,
    Axes,
    Operand,
    along_axis,
    axes_of,
    divided,
    host_constant,
    lifted,
    of_one_type,
)
from explorer.meanings.element_type import as_dtype
from kernels.algebra import arrays, contraction, index_checks, indexing, scans
from kernels.algebra import einsum as contractions
from kernels.ops import elementwise, elementwise_comparisons
from kernels.primitives import builders
from kernels.primitives.dtypes import BOOL, F32, I32, I64, ShapeError, is_signed

__all__ = [
    *("abs", "sign", "floor", "ceil", "round", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "erf"),
    *("sin", "cos", "tan", "tanh", "atan2", "maximum", "minimum", "clip", "fmod", "where"),
    *("isnan", "isinf", "isfinite"),
    *("sum", "prod", "mean", "max", "min", "any", "all", "argmax", "argmin", "cumsum", "matmul", "einsum"),
    *("reshape", "transpose", "swapaxes", "broadcast_to", "expand_dims", "squeeze", "flip"),
    *("concatenate", "stack", "pad", "take"),
    *("astype", "asarray", "arange", "full", "zeros", "ones", "full_like", "zeros_like", "ones_like"),
    *("pi", "inf", "nan"),
]

pi, inf, nan = np.pi, np.inf, np.nan

# Elementwise functions

abs = lifted("abs")
sign = lifted(elementwise.sign)
floor = lifted("floor")
ceil = lifted("ceil")
round = lifted(elementwise.round_nearest_even)
sqrt = lifted("sqrt")
rsqrt = lifted("rsqrt")
exp = lifted("exp")
expm1 = lifted("expm1")
log = lifted("log")
log1p = lifted("log1p")
erf = lifted("erf")
sin = lifted("sin")
cos = lifted("cos")
tan = lifted("tan")
tanh = lifted("tanh")
atan2 = lifted("atan2")
maximum = lifted("maximum")
minimum = lifted("minimum")
fmod = lifted(partial(divided, partial(builders.apply, "remainder")))
isnan = lifted(elementwise_comparisons.is_nan)


def isinf(x: Array) -> Array:
    return lifted(elementwise_comparisons.is_inf)(_inexact(x))


def isfinite(x: Array) -> Array:
    return lifted(elementwise_comparisons.is_finite)(_inexact(x))


def _inexact(x: Array) -> Array:
    """Returns integers and booleans as floats, all of which are finite, since their own types hold no infinity."""
    return x.astype(F32) if isinstance(x, Array) and x.dtype.kind in "biu" else x


def clip(x: Array, min: Operand = None, max: Operand = None) -> Array:
    raised = x if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


def where(condition: Operand, x: Operand, y: Operand) -> Array:
    if not (isinstance(x, Array) or isinstance(y, Array)):
        x = asarray(x, asarray(np.add(x, y)).dtype)
    return Array(arrays.where(asarray(condition, BOOL).tensor, *of_one_type(x, y)))


# Reductions and products

sum = Array.sum
prod = Array.prod
mean = Array.mean
max = Array.max
min = Array.min
any = Array.any
all = Array.all
argmax = Array.argmax
argmin = Array.argmin
matmul = lifted(contraction.matmul)


def cumsum(x: Array, axis: int | None = None) -> Array:
    if x.dtype == BOOL:
        raise TypeError("cumsum needs numbers; convert the booleans with astype")
    return Array(scans.cumulative("add", *along_axis(x, axis)))


def einsum(subscripts: str, *operands: Operand) -> Array:
    result = contractions.einsum(subscripts, of_one_type(*operands))
    return Array(result, view_of=operands[0] if len(operands) == 1 else None)


# Moving elements


def reshape(x: Array, shape: int | Sequence[int]) -> Array:
    return x.reshape(shape)


def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    return x.transpose(axes)


def swapaxes(x: Array, axis1: int, axis2: int) -> Array:
    axes = list(range(x.ndim))
    (first,), (second,) = axes_of(x, axis1), axes_of(x, axis2)
    axes[first], axes[second] = second, first
    return x.transpose(axes)


def broadcast_to(x: Operand, shape: int | Sequence[int]) -> Array:
    array = asarray(x)
    return Array(builders.broadcast_to(array.tensor, np.broadcast_shapes(shape)), view_of=array)


def expand_dims(x: Array, axis: int | Sequence[int]) -> Array:
    tensor = x.tensor
    for each in sorted(axes_of(x, axis, new_axes=np.size(axis))):
        tensor = arrays.expand_dims(tensor, each)
    return Array(tensor, view_of=x)


def squeeze(x: Array, axis: Axes = None) -> Array:
    axes = [k for k, size in enumerate(x.shape) if size == 1] if axis is None else axes_of(x, axis)
    return Array(arrays.squeeze(x.tensor, axes), view_of=x)


def flip(x: Array, axis: Axes = None) -> Array:
    return Array(arrays.reverse(x.tensor, axes_of(x, axis)), view_of=x)


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Array:
    tensors = of_one_type(*parts)
    return Array(builders.concatenate(tensors, arrays.normalize_axis(axis, tensors[0].rank)))


def stack(parts: Sequence[Operand], axis: int = 0) -> Array:
    tensors = of_one_type(*parts)
    return Array(arrays.stack(tensors, arrays.normalize_axis(axis, tensors[0].rank + 1)))


def pad(x: Array, pad_width: Any, *, constant_values: Operand = 0) -> Array:
    """Pads with one value. `pad_width` is a number, a `(before, after)` pair, or such a pair for each axis."""
    pairs = np.broadcast_to(pad_width, (x.ndim, 2)).astype(I64, casting="same_kind").tolist()
    if builtins.any(width < 0 for pair in pairs for width in pair):
        raise ShapeError(f"the paddings {pairs} must not be negative")
    tensor, fill = of_one_type(x, constant_values)
    return Array(builders.pad(tensor, fill, [builders.Padding(*pair) for pair in pairs]))


def take(x: Operand, indices: Operand, axis: int | None = None) -> Array:
    """Gathers along an axis. A negative index counts from the end, and one out of range makes the op undefined."""
    tensor, along = along_axis(asarray(x), axis)
    size = tensor.shape[along]
    given = builders.as_index(asarray(indices).tensor, size)
    positions = arrays.convert(given, I64)
    if is_signed(given.dtype):
        positions = arrays.where(positions < 0, positions + size, positions)
    index_checks.trap_outside(positions, size, "xp.take")
    return Array(indexing.gather_along(tensor, positions, along))


# Types and constants

astype = Array.astype


def asarray(value: Operand, dtype: Any = None) -> Array:
    """Makes an array. With no `dtype`, a NumPy array keeps its type, and Python's numbers become i32 or f32."""
    if isinstance(value, Array):
        return value if dtype is None or value.dtype == dtype else value.astype(dtype)
    if dtype is not None:
        return Array(builders.constant(value, as_dtype(dtype)))
    given = np.asarray(value)
    default = given.dtype if isinstance(value, np.ndarray) else {"i": I32, "f": F32}.get(given.dtype.kind, given.dtype)
    return Array(host_constant(value, as_dtype(default)))


def arange(start: int, stop: int | None = None, step: int = 1, dtype: Any = I32) -> Array:
    span = range(0, start, step) if stop is None else range(start, stop, step)
    return Array(builders.arange(len(span), I64) * span.step + span.start).astype(dtype)


def full(shape: int | Sequence[int], fill_value: Operand, dtype: Any = None) -> Array:
    return Array(broadcast_to(asarray(fill_value, dtype), shape).tensor)  # It is no view of `fill_value`.


def zeros(shape: int | Sequence[int], dtype: Any = F32) -> Array:
    return full(shape, 0, dtype)


def ones(shape: int | Sequence[int], dtype: Any = F32) -> Array:
    return full(shape, 1, dtype)


def full_like(x: Array, fill_value: Operand) -> Array:
    return full(x.shape, fill_value, x.dtype)


def zeros_like(x: Array) -> Array:
    return full_like(x, 0)


def ones_like(x: Array) -> Array:
    return full_like(x, 1)
