"""An Array gives a traced tensor NumPy's operators and methods, and refuses what NumPy would answer differently."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

from explorer.meanings.element_type import ElementType, as_dtype
from ir.builtin.types import element_of
from kernels.algebra import arrays, indexing
from kernels.algebra.contraction import matmul
from kernels.ops.elementwise_division import floor_divide, floor_modulo
from kernels.primitives import builders
from kernels.primitives.builders import apply
from kernels.primitives.dtypes import BOOL, I64, DType, Shape, ShapeError, is_integer, is_signed, limits
from kernels.primitives.scalars import kind_of
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where
from kernels.reference.concretize import concretize

Operand = Any  # This is an Array, or what the host knows: a number, a list or a NumPy array.
Axes = int | Sequence[int] | None
_KINDS = "bifc"  # A value of one kind fits the types of its own kind, and of those after it.
# An operator with a NumPy array on its left calls one of these functions, and so one of our methods.
_REFLECTED = {
    np.add: "radd",
    np.subtract: "rsub",
    np.multiply: "rmul",
    np.true_divide: "rtruediv",
    np.power: "rpow",
    np.floor_divide: "rfloordiv",
    np.remainder: "rmod",
    np.matmul: "rmatmul",
    np.bitwise_and: "rand",
    np.bitwise_or: "ror",
    np.bitwise_xor: "rxor",
    np.left_shift: "rlshift",
    np.right_shift: "rrshift",
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "gt",
    np.less_equal: "ge",
    np.greater: "lt",
    np.greater_equal: "le",
}


def host_constant(value: Operand, dtype: DType) -> Tensor:
    """Makes a constant of the type of the array that a host value is used with, if the value fits that type."""
    given = np.asarray(value)
    if kind_of(given.dtype) not in _KINDS:
        raise TypeError(f"expected an array or a number, found {value!r}")
    is_narrowing = _KINDS.index(kind_of(given.dtype)) > _KINDS.index(kind_of(dtype))
    if given.size and not is_narrowing and is_integer(dtype):
        low, high = limits(dtype)
        is_narrowing = int(given.min()) < low or int(given.max()) > high
    if given.size and is_narrowing:
        raise TypeError(f"{value} does not fit an array of {element_of(dtype)}; convert the array with astype")
    return builders.constant(given, dtype)


def of_one_type(*operands: Operand) -> list[Tensor]:
    """Returns the tensors of some operands. The arrays among them must have one type, which the others take."""
    dtypes = list(dict.fromkeys(operand.tensor.dtype for operand in operands if isinstance(operand, Array)))
    if not dtypes:
        raise TypeError("expected an array; use Python's math on plain numbers, or make an array with xp.asarray")
    if len(dtypes) > 1:
        raise TypeError(f"arrays of {' and '.join(map(element_of, dtypes))} are not promoted; convert one with astype")
    return [x.tensor if isinstance(x, Array) else host_constant(x, dtypes[0]) for x in operands]


def lifted(function: str | Callable[..., Tensor]) -> Callable[..., Array]:
    """Makes a function of arrays from one of tensors, or from the name of a scalar function."""
    on_tensors = partial(apply, function) if isinstance(function, str) else function
    return lambda *operands: Array(on_tensors(*of_one_type(*operands)))


def _with_reflection(function: str | Callable[..., Tensor]) -> tuple[Callable[..., Array], Callable[..., Array]]:
    """Returns a binary operator's method, and the one for when the array is on the right."""
    method = lifted(function)
    return method, lambda right, left: method(left, right)


def _true_divide(x: Tensor, y: Tensor) -> Tensor:
    if kind_of(x.dtype) in "bi":
        raise TypeError("/ needs floats; use // on integers, or convert them with astype")
    return x / y


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if not is_integer(x.dtype):
        raise TypeError("// needs integers; use xp.floor(x / y) on floats")
    return divided(floor_divide, x, y)


def divided(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """Returns a quotient or a remainder. Where an integer divisor is zero, that element is poison, and runs as 0."""
    if not is_integer(y.dtype):
        return function(x, y)
    result = arrays.where(y.equals(0), 0, function(x, y))
    return poison_where(lambda: y.equals(0), result, "an op's meaning divides an integer by zero")


def _in_place(method: Callable[..., Array]) -> Callable[..., Array]:
    """Returns the method of an operator such as `+=`. The arrays that NumPy would change with it become unreadable."""

    def update(target: Array, other: Operand) -> Array:
        result = method(target, other)
        target._memory.writes += 1
        return Array(result.tensor, view_of=target)

    return update


def _shift_right(x: Tensor, y: Tensor) -> Tensor:
    return apply("shift_right_arithmetic" if is_signed(x.dtype) else "shift_right_logical", x, y)


@dataclass
class _Memory:
    """A _Memory stands for the elements that NumPy would share between an array and its views."""

    writes: int = 0


class Array:
    """An Array is an operand of a meaning, or a value computed from one. It has a shape and a type, but no elements."""

    def __init__(self, tensor: Tensor, view_of: Array | None = None) -> None:
        self._tensor = tensor
        self._memory: _Memory = _Memory() if view_of is None else view_of._memory
        self._writes = self._memory.writes

    @property
    def tensor(self) -> Tensor:
        if self._writes != self._memory.writes:
            raise TypeError(
                "an array is used after an in-place operator changed it through another name or a view; "
                "write `a = a + b` for `a += b`"
            )
        return self._tensor

    @property
    def shape(self) -> Shape:
        return self._tensor.shape

    @property
    def dtype(self) -> ElementType:
        return ElementType(self._tensor.dtype)

    @property
    def ndim(self) -> int:
        return self._tensor.rank

    @property
    def size(self) -> int:
        return self._tensor.size

    @property
    def T(self) -> Array:
        return self.transpose()

    def __repr__(self) -> str:
        return f"<array of {self._tensor}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an array has no truth value, as its elements are not known yet; "
            "use xp.where for `if`, xp.maximum for `max`, and & | ~ for `and`, `or` and `not`"
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("NumPy cannot read an array whose elements are not known yet; use the functions of xp")

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Operand, **options: object) -> Array:
        if "out" in options:
            raise TypeError("a NumPy array cannot be changed in place by an array; write `a = a + b` for `a += b`")
        if function not in _REFLECTED or method != "__call__" or options or operands[1] is not self:
            self.__array__()
        reflected: Callable[[Operand], Array] = getattr(self, f"__{_REFLECTED[function]}__")
        return reflected(operands[0])

    def __float__(self) -> NoReturn:
        raise TypeError("an array is not a Python number; use the functions of xp, or tolist() for a shape or an axis")

    __index__ = __float__

    __add__, __radd__ = _with_reflection("add")
    __sub__, __rsub__ = _with_reflection("subtract")
    __mul__, __rmul__ = _with_reflection("multiply")
    __truediv__, __rtruediv__ = _with_reflection(_true_divide)
    __floordiv__, __rfloordiv__ = _with_reflection(_floor_divide)
    __mod__, __rmod__ = _with_reflection(partial(divided, floor_modulo))
    __pow__, __rpow__ = _with_reflection("power")
    __matmul__, __rmatmul__ = _with_reflection(matmul)
    __and__, __rand__ = _with_reflection("and")
    __or__, __ror__ = _with_reflection("or")
    __xor__, __rxor__ = _with_reflection("xor")
    __lshift__, __rlshift__ = _with_reflection("shift_left")
    __rshift__, __rrshift__ = _with_reflection(_shift_right)
    __lt__, __gt__ = _with_reflection("less")
    __le__, __ge__ = _with_reflection("less_equal")
    __neg__ = lifted("negate")
    __invert__ = lifted("not")
    __abs__ = lifted("abs")

    __iadd__ = _in_place(__add__)
    __isub__ = _in_place(__sub__)
    __imul__ = _in_place(__mul__)
    __itruediv__ = _in_place(__truediv__)
    __ifloordiv__ = _in_place(__floordiv__)
    __imod__ = _in_place(__mod__)
    __ipow__ = _in_place(__pow__)
    __imatmul__ = _in_place(__matmul__)
    __iand__ = _in_place(__and__)
    __ior__ = _in_place(__or__)
    __ixor__ = _in_place(__xor__)
    __ilshift__ = _in_place(__lshift__)
    __irshift__ = _in_place(__rshift__)

    def __eq__(self, other: Operand) -> Array:  # type: ignore[override]
        return lifted("equal")(self, other)

    def __ne__(self, other: Operand) -> Array:  # type: ignore[override]
        return Array(~(self == other).tensor)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, index: Any) -> Array:
        items = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, Array | list | tuple | np.ndarray | bool | np.bool_) for item in items):
            raise TypeError("an index may hold only integers, slices, None and ...; use xp.take or xp.where")
        return Array(indexing.basic_index(self.tensor, items), view_of=self)

    def tolist(self) -> Any:
        """Returns the elements as Python numbers. Unless they are constant, a run stops here to compute them."""
        return concretize(self.tensor).tolist()

    def astype(self, dtype: Any) -> Array:
        return Array(arrays.convert(self.tensor, as_dtype(dtype)))

    def reshape(self, *shape: Any) -> Array:
        sizes = _integers(shape[0] if len(shape) == 1 else shape)
        known = math.prod(size for size in sizes if size != -1)
        if sizes.count(-1) == 1 and known:
            sizes[sizes.index(-1)] = self.size // known
        return Array(builders.reshape(self.tensor, sizes), view_of=self)

    def transpose(self, *axes: Any) -> Array:
        given = axes[0] if len(axes) == 1 else axes or None
        permutation = range(self.ndim)[::-1] if given is None else axes_of(self, given)
        return Array(arrays.transpose(self.tensor, permutation), view_of=self)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("add", self._numbers("sum"), axes_of(self, axis), keepdims))

    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("multiply", self._numbers("prod"), axes_of(self, axis), keepdims))

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("maximum", self.tensor, axes_of(self, axis), keepdims))

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("minimum", self.tensor, axes_of(self, axis), keepdims))

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("or", self.astype(BOOL).tensor, axes_of(self, axis), keepdims))

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        return Array(arrays.reduce_with("and", self.astype(BOOL).tensor, axes_of(self, axis), keepdims))

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Array:
        if self.dtype.kind in "biu":
            raise TypeError("mean needs floats; convert the array with astype")
        return Array(arrays.reduce_mean(self.tensor, axes_of(self, axis), keepdims))

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Array:
        return self._arg_extremum(axis, keepdims, is_max=True)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Array:
        return self._arg_extremum(axis, keepdims, is_max=False)

    def _arg_extremum(self, axis: int | None, keepdims: bool, is_max: bool) -> Array:
        x, along = along_axis(self, axis)
        found = arrays.arg_extremum(x, along, is_max)
        if kind_of(x.dtype) == "f":  # In NumPy, the first NaN wins.
            is_nan = ~x.equals(x)
            first_nan = arrays.arg_extremum(arrays.convert(is_nan, I64), along, is_max=True)
            found = arrays.where(arrays.reduce_with("or", is_nan, [along]), first_nan, found)
        reduced = axes_of(self, axis)
        kept_shape = [1 if k in reduced else size for k, size in enumerate(self.shape)]
        return Array(builders.reshape(found, kept_shape) if keepdims else found)

    def _numbers(self, function: str) -> Tensor:
        if self.dtype == BOOL:
            raise TypeError(f"{function} needs numbers; convert the booleans with astype")
        return self.tensor


def _integers(given: Any) -> list[int]:
    return [operator.index(item) for item in (given if np.ndim(given) else [given])]


def axes_of(x: Array, axis: Axes, new_axes: int = 0) -> list[int]:
    """Returns one axis, several or, for None, all of them, counted from the front."""
    if axis is None:
        return list(range(x.ndim))
    axes = [arrays.normalize_axis(each, x.ndim + new_axes) for each in _integers(axis)]
    if len(set(axes)) < len(axes):
        raise ShapeError(f"the axes {axes} repeat")
    return axes


def along_axis(x: Array, axis: int | None) -> tuple[Tensor, int]:
    """Returns a tensor and the axis to work along. With no axis, that is the only one of the flattened array."""
    if axis is None:
        return builders.reshape(x.tensor, [x.size]), 0
    return x.tensor, arrays.normalize_axis(operator.index(axis), x.ndim)
