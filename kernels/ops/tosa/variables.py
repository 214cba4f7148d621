"""Defines the ops that read and write a `tosa.variable`, which each run starts from its initial value."""

from ir.analysis.memory import global_type
from ir.builtin.types import Type
from kernels.definitions.context import LoweringContext
from kernels.definitions.values import Variable
from kernels.ops.memory.globals import global_variable
from kernels.ops.tosa.operands import lowers_tosa
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.tensor import Tensor


def _variable(context: LoweringContext, name: str, used_as: Type) -> Variable:
    declaration = context.address_space.declaration(context.op, name)
    type = global_type(declaration)
    if type is None or not type.container:
        raise ShapeError(f"@{name} does not state its shape and element type")
    if not type.is_compatible(used_as):
        raise ShapeError(f"@{name} is {type}, not {used_as}")
    return global_variable(context, declaration, type, "initial_value", is_read=bool(context.op.results))


@lowers_tosa("tosa.variable_read tosa.variable.read")
def read(*, context: LoweringContext, name: str) -> Tensor:
    type = context.op.results[0].type
    return _variable(context, name, type).read(type)


@lowers_tosa("tosa.variable_write tosa.variable.write")
def write(x: Tensor, *, context: LoweringContext, name: str) -> None:
    _variable(context, name, context.op.operands[0].type).write(x)
