"""Lowers the ops that use a module's globals. A global whose values the file does not have is an input."""

from typing import Any

import numpy as np

from ir.builtin.dense import ElidedError
from ir.builtin.types import Type
from ir.core import Op
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.memref_types import element_of, holding
from kernels.definitions.registry import lowers
from kernels.definitions.shaped_types import sizes_of
from kernels.definitions.values import TracedValue, Variable
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import uninitialized


def _initial_value(declaration: Op, attribute: str) -> Any:
    """Returns an attribute's value, or None if the file leaves it out."""
    try:
        return declaration.get(attribute)
    except ElidedError:
        return None


@lowers("memref.get_global")
def get_global(*, context: LoweringContext, name: str) -> MemRef:
    space, result = context.address_space, context.op.results[0]
    declaration = space.declaration(context.op, name)
    if declaration.get("type") != result.type:
        raise ShapeError(f"@{name} is {declaration.get('type')}, not {result.type}")
    if declaration not in space.globals:
        value = _initial_value(declaration, "initial_value")
        if value is None:
            x = space.make_input(result).read(context.op.name)
        elif isinstance(value, np.ndarray):
            x = constant(value)
        elif value is True:
            dtype, element_shape = element_of(result.type)
            x = uninitialized(sizes_of(result.type, ()) + element_shape, dtype, f"@{name} is uninitialized")
        else:
            raise Unsupported(f"the initial value of @{name} is not written as numbers")
        space.globals[declaration] = holding(result.type, x, True, is_constant="constant" in declaration.attributes)
        space.globals[declaration].buffer.owner = declaration
    ref: MemRef = space.globals[declaration]
    return ref


def _declaration(context: LoweringContext) -> Op:
    return context.address_space.declaration(context.op, context.op.get("global"))


def _variable(context: LoweringContext) -> Variable:
    declaration = _declaration(context)
    return global_variable(context, declaration, declaration.get("type"), "value", is_read="load" in context.mnemonic)


def global_variable(context: LoweringContext, declaration: Op, type: Any, attribute: str, is_read: bool) -> Variable:
    """Returns a global tensor. It has the value of `attribute` from the start, unless that has to be an input."""
    space = context.address_space
    if declaration not in space.globals:
        name = declaration.get("sym_name")
        if not isinstance(type, Type) or type.dtype is None or type.container == "memref":
            raise Unsupported(f"a global of type {type} cannot be run")
        value = _initial_value(declaration, attribute)
        x: Tensor | None = None
        if isinstance(value, np.ndarray | int | float | complex):
            x = constant(value, type.dtype)
        elif attribute in declaration.attributes:
            if value is not None and not str(value).startswith("#ml_program.extern"):
                raise Unsupported(f"the initial value of @{name} is not written as numbers")
            x = space.make_input(context.op.results[0]) if is_read else None
        elif type.is_static:
            x = uninitialized(type.constant_shape(), type.dtype, f"@{name} is uninitialized")

        def make_initial(_: Type) -> Tensor:
            if x is None:
                raise ShapeError(f"it reads @{name}, which has no value yet")
            return x

        space.globals[declaration] = Variable(make_initial)
        if x is not None:
            space.globals[declaration].read(type)
    variable: Variable = space.globals[declaration]
    return variable


@lowers("ml_program.global_load ml_program.global_load_const ml_program.global_load_graph", reads="global")
def global_load(*_tokens: TracedValue, context: LoweringContext) -> list[TracedValue]:
    value, *tokens = context.op.results
    return [_variable(context).read(value.type), *(None for _ in tokens)]


@lowers("ml_program.global_store ml_program.global_store_graph", reads="global")
def global_store(x: Tensor, *_tokens: TracedValue, context: LoweringContext) -> list[TracedValue]:
    if "is_mutable" not in _declaration(context).attributes:
        raise ShapeError(f"it writes to @{context.op.get('global')}, which is not mutable")
    _variable(context).write(x)
    return [None for _ in context.op.results]


lowers("ml_program.token")(lambda: [None])
