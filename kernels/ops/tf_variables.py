"""Defines TensorFlow's ops that read and write resource variables."""

from ir.builtin.types import Type
from kernels.algebra.arrays import expand_dims
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import Variable
from kernels.ops import tf_indexing
from kernels.ops.elementwise_division import trap_zero_divisor
from kernels.ops.tf_slicing import STRIDED_SLICE_MASKS, strided_slice_update
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor

_DEFAULT_ROW_COUNT = 8  # A variable has this many rows if only a gather or a scatter says anything of its shape.


@lowers("tf.MlirLocalVarOp")
def local_variable() -> Variable:
    def refuse(_: Type) -> Tensor:
        raise ShapeError("a local variable is read before it is assigned")

    return Variable(refuse, is_local=True)


@lowers("tf.ReadVariableOp tfl.read_variable")
def read(variable: Variable, *, context: LoweringContext) -> Tensor:
    return variable.read(context.op.results[0].type)


@lowers("tf.AssignVariableOp tfl.assign_variable")
def assign(variable: Variable, value: Tensor, *, validate_shape: bool = False) -> None:
    if validate_shape and variable.value and variable.value.shape != value.shape:
        raise ShapeError(f"a variable of {variable.value} cannot be assigned {value} with validate_shape")
    variable.write(value)


@lowers("tf.AssignAddVariableOp tf.AssignSubVariableOp")
def assign_add_or_sub(variable: Variable, delta: Tensor, *, context: LoweringContext) -> None:
    value = variable.read_like(delta.shape, delta.dtype)
    if value.shape != delta.shape:
        raise ShapeError(f"a variable of {value} cannot be changed by {delta}")
    variable.write(value + delta if context.mnemonic == "AssignAddVariableOp" else value - delta)


@lowers("tf.ResourceGather")
def resource_gather(variable: Variable, indices: Tensor, *, context: LoweringContext, batch_dims: int = 0) -> Tensor:
    row_shape = context.shape()[indices.rank :] if context.op.results[0].type.is_static else ()
    value = variable.read_like((_DEFAULT_ROW_COUNT, *row_shape), context.dtype())
    return tf_indexing.gather(value, indices, context=context, batch_dims=batch_dims)


@lowers(*(f"tf.ResourceScatter{kind}" for kind in tf_indexing.SCATTER_COMBINERS))
def resource_scatter(variable: Variable, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> None:
    value = variable.read_like((_DEFAULT_ROW_COUNT, *updates.shape[indices.rank :]), updates.dtype)
    kind = context.mnemonic.removeprefix("ResourceScatter")
    if kind == "Div":
        trap_zero_divisor(updates, indices, context)
    variable.write(tf_indexing.checked_scatter(value, expand_dims(indices, indices.rank), updates, kind, context))


@lowers(*(f"tf.ResourceScatterNd{kind}" for kind in ("Update", "Add", "Sub", "Min", "Max")), reads="bad_indices_policy")
def resource_scatter_nd(variable: Variable, indices: Tensor, updates: Tensor, *, context: LoweringContext) -> None:
    indexed_shape = [_DEFAULT_ROW_COUNT] * indices.shape[-1]
    value = variable.read_like((*indexed_shape, *updates.shape[indices.rank - 1 :]), updates.dtype)
    kind = context.mnemonic.removeprefix("ResourceScatterNd")
    variable.write(tf_indexing.checked_scatter(value, indices, updates, kind, context))


@lowers("tf.VariableShape")
def variable_shape(variable: Variable, *, context: LoweringContext) -> Tensor:
    return constant(variable.read(Type.tensor(None, "f32")).shape, context.dtype())


@lowers("tf.ResourceStridedSliceAssign", reads=STRIDED_SLICE_MASKS)
def strided_slice_assign(
    variable: Variable, begin: Tensor, end: Tensor, strides: Tensor, update: Tensor, *, context: LoweringContext
) -> None:
    value = variable.read_like(update.shape, update.dtype)
    variable.write(strided_slice_update(value, begin, end, strides, update, context=context))
