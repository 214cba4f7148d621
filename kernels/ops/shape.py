"""Lowers the ops of the shape dialect, which guard and compute the broadcasts of a program with dynamic shapes.

A shape is a vector of i64, a size is an i64, and a witness is a boolean.
"""

import math

from kernels.algebra.arrays import broadcast_shapes, concrete_int, concrete_ints, reduce_with, stack
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.definitions.values import TracedValue
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor

lowers("shape.shape_of")(lambda x: constant(x.shape, I64))
lowers("shape.broadcast")(lambda *shapes: constant(broadcast_shapes(*map(concrete_ints, shapes)), I64))
lowers("shape.concat")(lambda head, tail: constant(concrete_ints(head) + concrete_ints(tail), I64))
lowers("shape.from_extents")(lambda *sizes: constant([concrete_int(size) for size in sizes], I64))
lowers("shape.num_elements")(lambda shape: constant(math.prod(concrete_ints(shape)), I64))
lowers("shape.rank")(lambda shape: constant(shape.size, I64))
lowers("shape.from_extent_tensor shape.index_to_size shape.size_to_index")(lambda x: x)
ignore_attributes("shape.broadcast", "error")


@lowers("shape.const_size")
def const_size(*, value: int) -> Tensor:
    return constant(value, I64)


@lowers("shape.get_extent")
def get_extent(shape: Tensor, axis: Tensor) -> Tensor:
    sizes, position = concrete_ints(shape), concrete_int(axis)
    if position not in range(len(sizes)):
        raise ShapeError(f"the shape {sizes} has no axis {position}")
    return constant(sizes[position], I64)


@lowers("shape.split_at")
def split_at(shape: Tensor, axis: Tensor) -> list[Tensor]:
    sizes, position = concrete_ints(shape), concrete_int(axis)
    if abs(position) > len(sizes):
        raise ShapeError(f"the shape {sizes} cannot be split at {position}")
    return [constant(sizes[:position], I64), constant(sizes[position:], I64)]


@lowers("shape.shape_eq")
def shape_eq(*shapes: Tensor) -> Tensor:
    return constant(len({tuple(concrete_ints(shape)) for shape in shapes}) <= 1)


@lowers("shape.is_broadcastable")
def is_broadcastable(*shapes: Tensor) -> Tensor:
    try:
        broadcast_shapes(*map(concrete_ints, shapes))
    except ShapeError:
        return constant(False)
    return constant(True)


@lowers("shape.const_witness")
def const_witness(*, passing: bool) -> Tensor:
    return constant(bool(passing))


@lowers("shape.cstr_require")
def cstr_require(condition: Tensor, *, context: LoweringContext, msg: str) -> Tensor:
    """Stops the program unless the condition holds, as the assertion that MLIR makes of each constraint does."""
    context.require(condition, msg)
    return constant(True)


@lowers("shape.cstr_eq")
def cstr_eq(*shapes: Tensor, context: LoweringContext) -> Tensor:
    return cstr_require(shape_eq(*shapes), context=context, msg="its shapes differ on these inputs")


@lowers("shape.cstr_broadcastable")
def cstr_broadcastable(*shapes: Tensor, context: LoweringContext) -> Tensor:
    return cstr_require(is_broadcastable(*shapes), context=context, msg="its shapes do not broadcast on these inputs")


@lowers("shape.assuming_all")
def assuming_all(first: Tensor, *others: Tensor) -> Tensor:
    return reduce_with("and", stack([first, *others], 0), [0])


@lowers("shape.assuming")
def assuming(witness: Tensor, *, context: LoweringContext) -> list[TracedValue]:
    context.require(witness, "its witness is false")
    return context.region(0)
