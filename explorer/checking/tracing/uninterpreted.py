"""Treats an op that cannot run as an uninterpreted function, so that it blocks only a check of changes to itself."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from explorer.checking.tracing import opaque
from explorer.checking.tracing.inputs import SharedInputs
from explorer.checking.tracing.memory import final_contents
from explorer.checking.tracing.reachable import ReachableMemory
from explorer.checking.tracing.variables import Variables
from ir.analysis import subgraph
from ir.analysis.equivalence import has_elided_values
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from kernels.definitions.address_space import AddressSpace
from kernels.definitions.values import TracedValue, Variable
from kernels.primitives.tensor import Tensor

_NOT_DATA = ("token", ".control", "none", UNKNOWN.element)

Binding = tuple[Value, TracedValue]  # This is an SSA value with what it was traced to.


@dataclass(frozen=True)
class OpaqueValue:
    """An OpaqueValue holds no numbers of its own, like a string or a pointer. Only its identity can be compared."""

    token: Tensor
    reason: str = ""  # This says why the op that makes it cannot run. It is empty for a real input.


class Effect(NamedTuple):
    """An Effect is one execution of an op that cannot run. Its operands are observed, and its results are inputs."""

    op: Op
    key: Hashable  # It shares this with its counterpart on the other side.
    reason: str
    is_visible: bool
    operands: list[Binding]
    state: dict[Hashable, Binding]  # This has the variables and the memory that it may reach by other ways.


class Equivalences(Protocol):
    """Equivalences tells what the two sides of a change have in common."""

    def number(self, tensor: Tensor) -> int:
        """Returns a tensor's value number, which it shares with all that are computed alike."""

    def is_on_both_sides(self, op: Op) -> bool:
        """Says whether each side has an op like this one."""


class UninterpretedOps:
    """UninterpretedOps stands in for one side's ops that cannot run, and lists them in `effects`."""

    def __init__(
        self,
        module: Module,
        inputs: SharedInputs,
        variables: Variables,
        space: AddressSpace,
        equivalences: Equivalences,
    ) -> None:
        self.effects: list[Effect] = []
        self._module = module
        self._inputs = inputs
        self._variables = variables
        self._memory = ReachableMemory(module, inputs, space)
        self._equivalences = equivalences
        self._occurrences = Counter[Hashable]()
        self._pure_results: dict[Hashable, list[TracedValue]] = {}

    def apply(self, op: Op, operands: list[Binding], reason: str) -> list[TracedValue]:
        """Returns an op's results as new inputs. A pure op gives the same ones again for the same operands."""
        roles = {variable: role for role, (_, variable) in self._variables.by_role.items()}
        variable_roles = tuple(roles.get(operand) for _, operand in operands if isinstance(operand, Variable))
        function = opaque.identity(op, self._module), variable_roles
        is_pure = opaque.is_effect_free(op, self._module) and all(isinstance(x, Tensor) for _, x in operands)
        # Two ops whose values were left out of the file look alike, but need not be the same function.
        if not is_pure or any(map(has_elided_values, op.walk())):
            return self._execute(op, function, operands, reason)
        application = function, tuple(self._equivalences.number(operand) for _, operand in operands)
        if application not in self._pure_results:
            self._pure_results[application] = self._execute(op, function, operands, reason)
        return self._pure_results[application]

    def _execute(self, op: Op, function: Hashable, operands: list[Binding], reason: str) -> list[TracedValue]:
        """Records an effect, clobbers the variables and the memory that the op can reach, and makes its results."""
        self._occurrences[function] += 1
        key = function, self._occurrences[function]
        is_visible = opaque.is_visible(op, self._module)
        reaches_shared = opaque.may_find_variables(op, self._module)
        observed = [(value, _contents(operand)) for value, operand in operands]
        state = self._variables.written_shared() if reaches_shared else {}
        indirect = self._memory.reached_indirectly(op, any(isinstance(x, OpaqueValue) for _, x in operands))
        state |= {role: (value, _contents(held, is_whole=True)) for role, (value, held) in indirect.items()}
        self.effects.append(Effect(op, key, reason, is_visible, observed, state))

        if reaches_shared:
            self._variables.clobber_all_shared(key, reason)
        variables = [(handle, operand) for handle, operand in operands if isinstance(operand, Variable)]
        for position, (handle, variable) in enumerate(variables):
            self._variables.clobber(variable, handle, (key, "variable", position), reason)

        # An external function that both sides call may return anything, so its results are as good as real inputs.
        is_external = is_visible and op.has_trait(Trait.SYMBOL_CALL) and self._equivalences.is_on_both_sides(op)
        doubt = "" if is_external else reason
        self._memory.clobber(op, key, operands, doubt)
        self._memory.clobber_indirectly(op, key, indirect, reason)
        results = [value for value in op.results if not subgraph.is_control(value)]
        if any(is_opaque_type(value.type) for value in results):
            self._memory.let_escape(key, operands)
        return [self._unknown((key, position), value, doubt) for position, value in enumerate(results)]

    def _unknown(self, role: Hashable, value: Value, reason: str) -> TracedValue:
        if value.type.is_resource:
            return self._variables.get(role, value, reason)
        if value.type.dtype is None or is_opaque_type(value.type):
            return OpaqueValue(self._inputs.token(role, value, reason), reason)
        return self._inputs.tensor(role, value, value.type, reason)


def is_opaque_type(type: Type) -> bool:
    """Says whether the values of a type are data that we have no numbers for."""
    return type.container == "memref" or (type.dtype is None and not type.element.endswith(_NOT_DATA))


def _contents(operand: TracedValue, is_whole: bool = False) -> TracedValue:
    """Returns what an op can see of an operand. Of a variable, that is what has been written to it, if anything."""
    if isinstance(operand, Variable):
        return operand.value if operand.writes or is_whole else None
    return final_contents(operand)
