"""Makes memrefs that are laid out as their types say, and holds other memrefs to such types."""

import math
from collections.abc import Sequence

import numpy as np

from ir.builtin.affine import AffineBinaryExpr, AffineDimExpr, AffineExpr, AffineMap, AffineOperator
from ir.builtin.layouts import StridedLayout
from ir.builtin.types import Type
from kernels.algebra.affine import Index, apply_map, as_tensor, static
from kernels.algebra.arrays import iota
from kernels.definitions.memory import Buffer, MemRef
from kernels.primitives.builders import broadcast_to
from kernels.primitives.dtypes import I64, DType, Shape, ShapeError, Unsupported, is_row_major, row_major
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import uninitialized
from kernels.reference.concretize import concretize


def element_of(type: Type) -> tuple[DType, Shape]:
    """Returns the scalar type of a memref's elements, and their shape, which is () unless they are vectors."""
    element = Type.of(type.element)
    if element.dtype is None or element.container not in ("", "vector") or not element.is_static:
        raise Unsupported(f"the type {type} cannot be run")
    return element.dtype, element.constant_shape()


def allocate(type: Type, shape: Shape, reason: str, symbols: Sequence[Index] = ()) -> MemRef:
    """Makes a memref with no values yet. `symbols` are its layout's, and are chosen here if there are none."""
    dtype, element_shape = element_of(type)
    offset, strides = _placement(type, shape, [static(symbol) for symbol in symbols])
    extents = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    count = 0
    if math.prod(shape):
        if offset + sum(min(extent, 0) for extent in extents) < 0:
            raise Unsupported(f"the layout of {type} puts elements before the start of its buffer")
        count = offset + sum(max(extent, 0) for extent in extents) + 1
    width = math.prod(element_shape)
    is_dense = count == math.prod(shape) and is_row_major(shape, strides)  # Then reports can give its indices.
    buffer = Buffer(uninitialized(shape + element_shape if is_dense else [count * width], dtype, reason))
    return MemRef(buffer, offset * width, shape, tuple(stride * width for stride in strides), element_shape)


def holding(
    type: Type, x: Tensor, is_global: bool = False, is_constant: bool = False, symbols: Sequence[Index] = ()
) -> MemRef:
    """Puts a tensor in a new memref of a type. The tensor's last axes are those of a vector element."""
    dtype, element_shape = element_of(type)
    shape = x.shape[: x.rank - len(element_shape)]
    if x.dtype != dtype or x.shape != shape + element_shape or not type.admits(shape):
        raise ShapeError(f"{type} cannot hold {x}")
    if type.layout is None:
        return MemRef.of(x, len(element_shape), is_global, is_constant)
    ref = allocate(type, shape, f"it lies between the elements of a {type}", symbols)
    if not ref.is_injective():
        raise Unsupported(f"{type} cannot hold an array, as its layout may put two elements in one place")
    ref.write(x, "the layout")
    buffer = Buffer(ref.buffer.contents, is_global, is_constant)
    return MemRef(buffer, ref.offset, shape, ref.strides, element_shape)


def stated_layout(type: Type) -> StridedLayout | None:
    """Returns the strides and the offset that a type states in so many words, or by having no layout."""
    if type.shape is None or type.layout is not None:
        return type.layout if isinstance(type.layout, StridedLayout) else None
    inner = [type.shape[axis + 1 :] for axis in range(len(type.shape))]
    return StridedLayout(tuple(None if None in sizes else math.prod(size or 0 for size in sizes) for sizes in inner))


def _placement(type: Type, shape: Shape, symbols: list[int]) -> tuple[int, Shape]:
    """Returns the offset and the strides, in elements."""
    layout = type.layout
    if isinstance(layout, str):
        raise Unsupported(f"we do not know the layout {layout}")
    if isinstance(layout, StridedLayout):
        return _strided_placement(layout, shape, symbols)
    if isinstance(layout, AffineMap):
        return _mapped_placement(layout, shape, symbols)
    return 0, row_major(shape)


def _strided_placement(layout: StridedLayout, shape: Shape, symbols: list[int]) -> tuple[int, Shape]:
    numbers = [layout.offset, *layout.strides]
    if len(layout.strides) != len(shape) or len(symbols) not in (0, numbers.count(None)):
        raise ShapeError(f"{layout} does not suit rank {len(shape)} and {len(symbols)} symbols")
    if symbols:
        given = iter(symbols)
        offset, *strides = (next(given) if number is None else number for number in numbers)
        return offset, tuple(strides)
    # Each dynamic stride steps over all that the static ones, and those after it, reach.
    strides = [stride or 0 for stride in layout.strides]
    for axis in reversed(range(len(shape))):
        if layout.strides[axis] is None:
            strides[axis] = 1 + sum(abs(stride) * max(size - 1, 0) for size, stride in zip(shape, strides, strict=True))
    backward = sum(-stride * max(size - 1, 0) for size, stride in zip(shape, strides, strict=True) if stride < 0)
    return backward if layout.offset is None else layout.offset, tuple(strides)


def _mapped_placement(layout: AffineMap, shape: Shape, symbols: list[int]) -> tuple[int, Shape]:
    """Places the elements by a map. No op can see where a map that is not strided puts them, so any place will do."""
    if layout.dim_count != len(shape):
        raise ShapeError(f"{layout} does not suit rank {len(shape)}")
    if layout.symbol_count and not symbols:
        return 0, row_major(shape)
    if len(layout.results) == 1 and _is_linear(layout.results[0]):
        origin = [0] * len(shape)
        units = [[int(axis == other) for other in range(len(shape))] for axis in range(len(shape))]
        offset, *steps = (static(apply_map(layout, [*point, *symbols])[0]) for point in (origin, *units))
        return offset, tuple(step - offset for step in steps)
    if math.prod(shape) > 1:
        mapped = apply_map(layout, [*(iota(shape, axis, I64) for axis in range(len(shape))), *symbols])
        places = np.stack([concretize(broadcast_to(as_tensor(index), shape)).ravel() for index in mapped], axis=1)
        if len(np.unique(places, axis=0)) < len(places):
            raise Unsupported(f"the layout {layout} puts two elements in one place")
    return 0, row_major(shape)


def _is_linear(expression: AffineExpr) -> bool:
    """Says whether an expression has no dimension under a division."""
    if not isinstance(expression, AffineBinaryExpr):
        return True
    if expression.operator in (AffineOperator.ADD, AffineOperator.MUL):
        return _is_linear(expression.lhs) and _is_linear(expression.rhs)
    return not _has_dimension(expression)


def _has_dimension(expression: AffineExpr) -> bool:
    if isinstance(expression, AffineBinaryExpr):
        return _has_dimension(expression.lhs) or _has_dimension(expression.rhs)
    return isinstance(expression, AffineDimExpr)
