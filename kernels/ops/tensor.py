"""Lowers the ops of the tensor and shape dialects."""

from kernels.algebra.arrays import broadcast_shapes, concrete_ints, normalize_axis, stack
from kernels.algebra.index_checks import trap_outside
from kernels.algebra.indexing import gather_along
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import broadcast_to, constant, reshape
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor

lowers("shape.shape_of")(lambda x: constant(x.shape, I64))
lowers("shape.broadcast")(lambda *shapes: constant(broadcast_shapes(*map(concrete_ints, shapes)), I64))
lowers("tensor.dim")(lambda x, axis: constant(x.shape[normalize_axis(axis, x.rank)], I64))


@lowers("tensor.from_elements")
def from_elements(*elements: Tensor, context: LoweringContext) -> Tensor:
    return reshape(stack(elements, 0), context.shape())


@lowers("tensor.splat")
def splat(element: Tensor, *, context: LoweringContext) -> Tensor:
    return broadcast_to(element, context.shape())


@lowers("tensor.extract")
def extract(x: Tensor, *position: Tensor) -> Tensor:
    if len(position) != x.rank or any(index.shape for index in position):
        raise ShapeError(f"{x} needs {x.rank} scalar indices")
    for index in position:
        trap_outside(index, x.shape[0], "tensor.extract")
        x = gather_along(x, index, 0)
    return x
