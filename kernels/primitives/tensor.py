"""Defines `Tensor`, and the builders that its operators need: constants, views and element-wise functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kernels.primitives.dtypes import (
    BOOL,
    Array,
    DType,
    Shape,
    ShapeError,
    Unsupported,
    describe,
    is_row_major,
    row_major,
)
from kernels.primitives.nodes import PLACEHOLDER, RESHAPE, Constant, Map, Placeholder, Primitive, Reshape, Restride
from kernels.primitives.scalars import SCALAR_FUNCTIONS, kind_of

# `apply` expands these scalar functions of complex operands into real ones. The module `complex` fills the table.
COMPLEX_EXPANSIONS: dict[str, Callable[..., Tensor]] = {}
_MAPS = {function: Map(function) for function in SCALAR_FUNCTIONS}
next_serial = itertools.count().__next__


class Tensor:
    """A Tensor is a value that is not computed yet: one primitive applied to other tensors.

    Arithmetic broadcasts as in NumPy, and a Python number takes the type of the tensor beside it.
    """

    __slots__ = ("dtype", "is_fixed", "operands", "primitive", "serial", "shape", "value")

    def __init__(self, primitive: Primitive, operands: tuple[Tensor, ...], shape: Shape, dtype: DType) -> None:
        self.primitive = primitive
        self.operands = operands
        self.shape = shape
        self.dtype = dtype
        self.serial = next_serial()  # This tells what was made inside a loop's body from what was made before it.
        # A tensor is fixed if it follows from constants alone.
        self.is_fixed: bool = not isinstance(primitive, Placeholder) and all(x.is_fixed for x in operands)
        self.value: Array | None = None  # It is set once the host has the elements.

    def settle(self, value: Array) -> None:
        """Turns the tensor into an input with its computed value, so that what it was made from can be freed."""
        self.primitive, self.operands, self.value = PLACEHOLDER, (), value

    @property
    def is_input(self) -> bool:
        return isinstance(self.primitive, Placeholder)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.primitive, Constant)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return describe(self.dtype, self.shape)

    def __neg__(self) -> Tensor:
        return apply("negate", self)

    def __invert__(self) -> Tensor:
        return apply("not", self)

    def __add__(self, other: Operand) -> Tensor:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Tensor:
        return apply("subtract", self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> Tensor:
        """Divides each element. Integers divide toward zero."""
        return apply("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return apply("divide", other, self)

    def __and__(self, other: Operand) -> Tensor:
        return apply("and", self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return apply("xor", self, other)

    def __or__(self, other: Operand) -> Tensor:
        return apply("or", self, other)

    def __lt__(self, other: Operand) -> Tensor:
        return apply("less", self, other)

    def __le__(self, other: Operand) -> Tensor:
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> Tensor:
        return apply("less_equal", other, self)

    # `==` is left as identity, so that tensors can be keys.
    def equals(self, other: Operand) -> Tensor:
        return apply("equal", self, other)

    __radd__, __rmul__ = __add__, __mul__


Operand = Tensor | float


def checked_shape(sizes: Sequence[int]) -> Shape:
    if min(sizes, default=0) < 0:
        raise ShapeError(f"a shape cannot be {list(sizes)}")
    return tuple(map(int, sizes))


def constant(value: ArrayLike, dtype: DType | None = None) -> Tensor:
    """Makes a constant. An array that NumPy has broadcast from one element stays a broadcast."""
    with np.errstate(all="ignore"):
        array = np.asarray(value) if dtype is None else np.asarray(value).astype(dtype)
    if array.dtype == object:
        raise Unsupported("strings cannot be run")
    if array.size > 1 and not any(array.strides):
        return broadcast_to(constant(array.flat[0]), array.shape)
    return Tensor(Constant(array), (), array.shape, array.dtype)


def apply(function: str, *operands: Operand, dtype: DType | None = None) -> Tensor:
    """Applies one of `SCALAR_FUNCTIONS` to each element. `dtype` is the result's, for a conversion."""
    definition = SCALAR_FUNCTIONS[function]
    first_value = 1 if function == "select" else 0  # A select's condition has a type of its own.
    operand_type = next(operand.dtype for operand in operands[first_value:] if isinstance(operand, Tensor))
    tensors = [operand if isinstance(operand, Tensor) else constant(operand, operand_type) for operand in operands]
    if len(operands) != definition.arity:
        raise ShapeError(f"{function} takes {definition.arity} operands, not {len(operands)}")
    has_bad_condition = function == "select" and tensors[0].dtype != BOOL
    if has_bad_condition or any(tensor.dtype != operand_type for tensor in tensors[first_value:]):
        raise ShapeError(f"{function} needs operands of one element type, not {' and '.join(map(str, tensors))}")
    if kind_of(operand_type) not in definition.kinds:
        is_complex = operand_type.kind == "c"
        if is_complex and function in COMPLEX_EXPANSIONS:
            return COMPLEX_EXPANSIONS[function](*tensors)
        error = Unsupported if is_complex else ShapeError
        raise error(f"{function} is not defined on {operand_type.name}")
    try:
        shapes = {tensor.shape for tensor in tensors}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"the shapes of {' and '.join(map(str, tensors))} do not broadcast") from None
    result_type = dtype or (BOOL if definition.is_predicate else operand_type)
    return Tensor(_MAPS[function], tuple(broadcast_to(tensor, shape) for tensor in tensors), shape, result_type)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    shape = checked_shape(shape)
    if math.prod(shape) != x.size:
        raise ShapeError(f"{x} cannot be reshaped to {list(shape)}")
    if isinstance(x.primitive, Reshape):
        x = x.operands[0]
    return x if shape == x.shape else Tensor(RESHAPE, (x,), shape, x.dtype)


def restride(x: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
    """Element `i` is `x.flat[offset + i·strides]`: a broadcast, transpose, slice, reversal or sliding window."""
    shape = checked_shape(shape)
    if 0 in shape:
        return constant(np.zeros(shape, x.dtype))
    strides = tuple(int(stride) if size > 1 else 0 for size, stride in zip(shape, strides, strict=True))
    extents = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    lowest = offset + sum(min(extent, 0) for extent in extents)
    highest = offset + sum(max(extent, 0) for extent in extents)
    if lowest < 0 or highest >= x.size:
        raise ShapeError(f"a view of shape {list(shape)} reaches outside {x}")
    if math.prod(shape) == x.size and is_row_major(shape, strides):
        return reshape(x, shape)
    return Tensor(Restride(strides, int(offset)), (x,), shape, x.dtype)


def broadcast_in_dim(x: Tensor, shape: Sequence[int], axes: Sequence[int]) -> Tensor:
    """Axis `i` of `x` becomes axis `axes[i]` of the result."""
    strides = [0] * len(shape)
    for size, stride, axis in zip(x.shape, row_major(x.shape), axes, strict=True):
        if axis not in range(len(shape)) or size not in (1, shape[axis]):
            raise ShapeError(f"{x} does not broadcast to {list(shape)}")
        strides[axis] = stride if size > 1 else 0
    return restride(x, shape, strides)


def broadcast_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.shape == tuple(shape) else broadcast_in_dim(x, shape, range(len(shape) - x.rank, len(shape)))
