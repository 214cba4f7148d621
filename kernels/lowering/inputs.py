"""Makes the traced values of a program's inputs: its arguments, placeholders, variables and elided constants."""

from collections.abc import Callable
from typing import Protocol

from ir.analysis import subgraph
from ir.analysis.constants import is_constant, literal_of
from ir.builtin.dense import ElidedError
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.memory import MemRef
from kernels.definitions.memref_types import holding
from kernels.definitions.values import TracedValue, Variable
from kernels.lowering.replicas import split_input
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor

# This makes the input tensor of a value. It is given the value's type or, for a variable, a guess at what it holds.
Feed = Callable[[Value, Type], Tensor]


class InputSource(Protocol):
    """An InputSource gives a tracer the values that the lowered ops use but do not compute."""

    def supplies(self, op: Op) -> bool:
        """Says whether an op's results are inputs, so that the op is not lowered."""

    def input(self, value: Value) -> TracedValue:
        """Returns the traced value of an input. The tracer asks when the input is first used."""


class FedInputs:
    """FedInputs makes each input from a `Feed`. If it `shares_variables`, handles with one name are one variable."""

    def __init__(self, feed: Feed, replicas: int = 1, shares_variables: bool = True) -> None:
        self._feed = feed
        self._replicas = replicas
        self._shares_variables = shares_variables
        self._shared: dict[str, Variable] = {}
        self._memrefs: dict[Value, MemRef] = {}  # Several scopes may ask for one, and must see each other's writes.

    def supplies(self, op: Op) -> bool:
        return is_input_op(op)

    def input(self, value: Value) -> TracedValue:
        if value.type.is_resource:
            return self._variable(value)
        if subgraph.is_control(value) or value.type.element.endswith("token") or value.type.text == "none":
            return None
        if value.type.container == "memref":
            return self._memref(value)
        return split_input(self._feed(value, value.type), value.type, self._replicas)

    def _memref(self, value: Value) -> MemRef:
        if self._replicas > 1:
            raise Unsupported("a memref cannot be an input of several replicas")
        if value not in self._memrefs:
            self._memrefs[value] = holding(value.type, self._feed(value, value.type), is_global=True)
        return self._memrefs[value]

    def _variable(self, handle: Value) -> Variable:
        variable = Variable(lambda hint: self._feed(handle, hint))
        if self._shares_variables and handle.producer and (name := handle.producer.get("shared_name")):
            return self._shared.setdefault(name, variable)
        return variable


def is_input_op(op: Op) -> bool:
    """Says whether an op only stands for an input."""
    return op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.VARIABLE_HANDLE) or is_elided(op)


def is_elided(op: Op) -> bool:
    """Says whether an op is a constant whose values the file leaves out."""
    try:
        if is_constant(op) and (literal := literal_of(op)):
            _ = literal.value
    except ElidedError:
        return True
    except ValueError:  # Lowering it will say why it cannot be read.
        return False
    return False
