"""TensorFlow's resource variables."""

from ir.builtin.types import Type
from kernels.algebra.arrays import expand
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Variable
from kernels.ops.elementwise import trap_zero_divisor
from kernels.ops.tf_arrays import MASKS, update_strided_slice
from kernels.ops.tf_indexing import COMBINERS, checked_scatter, gather
from kernels.primitives.builders import apply, constant
from kernels.primitives.tensor import ShapeError, Tensor

_ROWS = 8  # of a variable that nothing gives a shape but the rows scattered into it


@lowers("tf.MlirLocalVarOp")
def local_variable() -> Variable:
    def refuse(_: Type) -> Tensor:
        raise ShapeError("a local variable is read before it is assigned")

    return Variable(refuse)


@lowers("tf.ReadVariableOp tfl.read_variable")
def read(variable: Variable, *, context: LoweringContext) -> Tensor:
    return variable.read(context.op.results[0].type)


@lowers("tf.AssignVariableOp tfl.assign_variable")
def assign(variable: Variable, value: Tensor, *, validate_shape: bool = False) -> None:
    if validate_shape and variable.value and variable.value.shape != value.shape:
        raise ShapeError(f"a variable of {variable.value} cannot be assigned {value} with validate_shape")
    variable.write(value)


@lowers("tf.AssignAddVariableOp tf.AssignSubVariableOp")
def assign_change(variable: Variable, change: Tensor, *, context: LoweringContext) -> None:
    value = variable.read_like(change.shape, change.dtype)
    if value.shape != change.shape:
        raise ShapeError(f"a variable of {value} cannot be changed by {change}")
    variable.write(apply("add" if "Add" in context.op.name else "subtract", value, change))


@lowers("tf.ResourceGather")
def resource_gather(variable: Variable, indices: Tensor, *, context: LoweringContext, batch_dims: int = 0) -> Tensor:
    row = context.shape()[indices.rank :] if context.op.results[0].type.is_static else ()
    return gather(variable.read_like((_ROWS, *row), context.dtype()), indices, context=context, batch_dims=batch_dims)


@lowers(*(f"tf.ResourceScatter{kind}" for kind in COMBINERS))
def resource_scatter(variable: Variable, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> None:
    value = variable.read_like((_ROWS, *updates.shape[indices.rank :]), updates.dtype)
    kind = context.op.name.removeprefix("tf.ResourceScatter")
    if kind == "Div":
        trap_zero_divisor(updates, indices, context)
    variable.write(checked_scatter(value, expand(indices, indices.rank), updates, kind, context))


@lowers(*(f"tf.ResourceScatterNd{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")), reads="bad_indices_policy")
def resource_scatter_nd(variable: Variable, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> None:
    value = variable.read_like((*[_ROWS] * indices.shape[-1], *updates.shape[indices.rank - 1 :]), updates.dtype)
    variable.write(
        checked_scatter(value, indices, updates, context.op.name.removeprefix("tf.ResourceScatterNd"), context)
    )


@lowers("tf.VariableShape")
def variable_shape(variable: Variable, *, context: LoweringContext) -> Tensor:
    return constant(variable.read(Type.tensor(None, "f32")).shape, context.dtype())


@lowers("tf.ResourceStridedSliceAssign", reads=MASKS)
def assign_slice(
    variable: Variable, begin: Tensor, end: Tensor, strides: Tensor, update: Tensor, *, context: LoweringContext
) -> None:
    variable.write(
        update_strided_slice(
            variable.read_like(update.shape, update.dtype), begin, end, strides, update, context=context
        )
    )
